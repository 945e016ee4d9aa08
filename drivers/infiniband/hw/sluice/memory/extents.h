/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The memory of a fast registration. A consumer stages the next one while the last
 * may still be in use, and the work request that registers it makes it live.
 */
#ifndef SLUICE_MEMORY_EXTENTS_H
#define SLUICE_MEMORY_EXTENTS_H

#include <linux/minmax.h>
#include <linux/types.h>

struct scatterlist;

/* A contiguous piece, which ends at offset @end. */
struct sluice_extent {
	unsigned long address;
	u64 end;
};

struct sluice_extent_list {
	struct sluice_extent *pieces;
	u32 count;
};

/**
 * struct sluice_extents - scattered kernel memory, addressed by offset
 * @live: what copies use
 * @staged: what the next registration will make live
 * @capacity: room in each of the two lists
 * @restaged: @staged is newer than @live
 */
struct sluice_extents {
	struct sluice_extent_list live;
	struct sluice_extent_list staged;
	u32 capacity;
	bool restaged;
};

int sluice_extents_init(struct sluice_extents *extents, u32 capacity);
void sluice_extents_destroy(struct sluice_extents *extents);
int sluice_extents_stage(struct sluice_extents *extents, struct scatterlist *list, int nents,
			 unsigned int offset);
u64 sluice_extents_next_length(const struct sluice_extents *extents);
void sluice_extents_commit(struct sluice_extents *extents);

/* The live memory at @offset, which must be in it. Cuts @length to what is contiguous. */
static inline void *sluice_extents_at(const struct sluice_extents *extents, u64 offset, u32 *length)
{
	const struct sluice_extent *pieces = extents->live.pieces;
	u32 low = 0, high = extents->live.count - 1;

	while (low < high) {
		u32 middle = (low + high) / 2;

		if (pieces[middle].end <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	*length = min_t(u64, *length, pieces[low].end - offset);
	return (void *)pieces[low].address + (offset - (low ? pieces[low - 1].end : 0));
}

#endif
