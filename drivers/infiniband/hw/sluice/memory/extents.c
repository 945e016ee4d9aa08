// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/scatterlist.h>
#include <linux/slab.h>

#include "memory/extents.h"

int sluice_extents_init(struct sluice_extents *extents, u32 capacity)
{
	*extents = (struct sluice_extents){
		.live.pieces = kmalloc_array(capacity, sizeof(struct sluice_extent), GFP_KERNEL),
		.staged.pieces = kmalloc_array(capacity, sizeof(struct sluice_extent), GFP_KERNEL),
		.capacity = capacity,
	};
	if (extents->live.pieces && extents->staged.pieces)
		return 0;

	sluice_extents_destroy(extents);
	return -ENOMEM;
}

void sluice_extents_destroy(struct sluice_extents *extents)
{
	kfree(extents->staged.pieces);
	kfree(extents->live.pieces);
}

/**
 * sluice_extents_stage() - set the memory of the next registration
 * @extents: the memory, whose live part stays as it is
 * @list: a scatterlist whose DMA addresses are kernel addresses
 * @nents: its length, perhaps 0
 * @offset: bytes to leave out of the first entry
 *
 * Return: how many entries fitted, or -EINVAL.
 */
int sluice_extents_stage(struct sluice_extents *extents, struct scatterlist *list, int nents,
			 unsigned int offset)
{
	struct sluice_extent_list *staged = &extents->staged;
	unsigned long follows = 0;
	struct scatterlist *sg;
	u64 end = 0;
	int i;

	if (nents < 0 || (nents && offset > sg_dma_len(list)))
		return -EINVAL;

	staged->count = 0;
	for_each_sg(list, sg, nents, i) {
		unsigned long address = sg_dma_address(sg) + offset;
		u32 bytes = sg_dma_len(sg) - offset;

		if (!staged->count || address != follows) {
			if (staged->count == extents->capacity)
				break;
			staged->pieces[staged->count++].address = address;
		}
		end += bytes;
		staged->pieces[staged->count - 1].end = end;
		follows = address + bytes;
		offset = 0;
	}
	extents->restaged = true;
	return i;
}

/* How many bytes would be live after sluice_extents_commit(). */
u64 sluice_extents_next_length(const struct sluice_extents *extents)
{
	const struct sluice_extent_list *list = extents->restaged ? &extents->staged :
								    &extents->live;

	return list->count ? list->pieces[list->count - 1].end : 0;
}

/* No copy may be using the live memory. */
void sluice_extents_commit(struct sluice_extents *extents)
{
	if (extents->restaged)
		swap(extents->live, extents->staged);
	extents->restaged = false;
}
