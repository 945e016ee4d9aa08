// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "memory/mapping.h"
#include "memory/ring.h"

/**
 * sluice_ring_create() - allocate an empty, closed ring
 * @ring: the ring to fill in
 * @entries: the least number of entries
 * @stride: size of an entry
 * @owner: the program that may map it, or NULL
 *
 * Return: 0 or a negative errno.
 */
int sluice_ring_create(struct sluice_ring *ring, u32 entries, u32 stride,
		       struct ib_ucontext *owner)
{
	u32 size = roundup_pow_of_two(max(entries, 1U));
	size_t bytes = sizeof(*ring->record) + (size_t)size * stride;
	struct sluice_mapping *mapping = NULL;
	void *memory;

	if (owner) {
		mapping = sluice_mapping_create(owner, bytes);
		if (IS_ERR(mapping))
			return PTR_ERR(mapping);
		memory = mapping->memory;
	} else {
		memory = kvzalloc(bytes, GFP_KERNEL_ACCOUNT);
		if (!memory)
			return -ENOMEM;
	}

	*ring = (struct sluice_ring){
		.record = memory, .size = size, .stride = stride, .mapping = mapping,
	};
	return 0;
}

void sluice_ring_destroy(struct sluice_ring *ring)
{
	if (ring->mapping) {
		sluice_ring_set_state(ring, SLUICE_RING_GONE);
		rdma_user_mmap_entry_remove(&ring->mapping->entry);
	} else {
		kvfree(ring->record);
	}
}

struct sluice_ring_info sluice_ring_describe(const struct sluice_ring *ring)
{
	if (!ring->mapping)
		return (struct sluice_ring_info){};

	return (struct sluice_ring_info){
		.mmap_offset = rdma_user_mmap_get_offset(&ring->mapping->entry),
		.mmap_size = sluice_mapping_size(ring->mapping),
		.entries = ring->size,
		.stride = ring->stride,
	};
}

/* Make @to an open ring that holds @count entries of @from, under the same counts. */
void sluice_ring_copy(struct sluice_ring *to, const struct sluice_ring *from, u32 first, u32 count)
{
	u32 i;

	for (i = first; i != first + count; i++)
		memcpy(sluice_ring_entry(to, i), sluice_ring_entry(from, i), to->stride);
	sluice_ring_set_consumer(to, first);
	sluice_ring_set_producer(to, first + count);
	sluice_ring_set_state(to, SLUICE_RING_OPEN);
}
