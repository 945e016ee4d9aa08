// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/unaligned.h>

#include "memory/copy.h"
#include "memory/cursor.h"
#include "memory/protection.h"

/* The most that is copied before a waiting invalidation gets its turn. */
#define CHUNK	SZ_32K

static bool is_dma_key(const struct sluice_domain *domain, const struct sluice_sge *range,
		       u32 access)
{
	return range->lkey == SLUICE_DMA_LKEY && domain->kernel &&
	       !(access & SLUICE_ACCESS_REMOTE);
}

/* An empty range names no memory, so its key does not matter. */
bool sluice_range_allowed(const struct sluice_domain *domain, const struct sluice_sge *range,
			  u32 access)
{
	struct sluice_region *region;

	if (!range->length || is_dma_key(domain, range, access))
		return true;

	region = sluice_region_lock(domain, range, access);
	if (region)
		sluice_region_unlock(region);
	return region;
}

static void release(struct sluice_cursor *cursor)
{
	if (cursor->region)
		sluice_region_unlock(cursor->region);
	cursor->region = NULL;
}

/*
 * The memory at the cursor, with @length cut to what is contiguous there. NULL if
 * the key refuses, or if it names an integrity region.
 */
static __always_inline void *span(struct sluice_cursor *cursor, u32 *length)
{
	const struct sluice_sge *sge = cursor->sge;
	u64 iova;

	if (!cursor->domain) {
		u32 piece = cursor->offset >> cursor->shift;

		if (cursor->shift)
			*length = min(*length, ((piece + 1) << cursor->shift) - cursor->offset);
		return cursor->flat + cursor->offset + piece * cursor->gap;
	}

	while (cursor->offset >= sge->length) {
		release(cursor);
		cursor->offset -= sge->length;
		cursor->sge = ++sge;
	}
	*length = min(*length, sge->length - cursor->offset);
	iova = sge->addr + cursor->offset;

	if (is_dma_key(cursor->domain, sge, cursor->access))
		return (void *)(uintptr_t)iova;

	if (!cursor->region) {
		cursor->region = sluice_region_lock(cursor->domain, sge, cursor->access);
		if (!cursor->region) {
			cursor->faulted = true;
			return NULL;
		}
	}
	return (void *)sluice_region_address(cursor->region, iova, length);
}

/*
 * Programs poll on the last bytes of a message and then reuse them, whereas
 * memcpy() stores in any order and may store a byte twice.
 */
static void copy_end_last(void *to, const void *from, u32 length)
{
	u32 body = length - min_t(u32, length, sizeof(u64));
	u32 i;

	sluice_copy(to, from, body);
	/* Pairs with the polling program's read of the message's end. */
	smp_wmb();
	if (length >= sizeof(u64)) {
		put_unaligned(get_unaligned((const u64 *)(from + body)), (u64 *)(to + body));
		return;
	}
	for (i = 0; i < length; i++)
		WRITE_ONCE(((u8 *)to)[i], ((const u8 *)from)[i]);
}

/* These two are for a cursor that span() has just found no memory for. */
static struct sluice_protection *protection_at(const struct sluice_cursor *cursor)
{
	return cursor->region ? cursor->region->protection : NULL;
}

static u64 wire_offset(const struct sluice_cursor *cursor)
{
	return cursor->sge->addr + cursor->offset - cursor->region->grant.iova;
}

static int copy_chunk(struct sluice_cursor *to, struct sluice_cursor *from, u32 length,
		      bool ends_message)
{
	while (length) {
		u32 bytes = length;
		const void *source;
		void *destination;
		__be64 tuple;

		source = span(from, &bytes);
		if (unlikely(!source)) {
			if (!protection_at(from))
				return -EFAULT;
			source = sluice_protection_produce(protection_at(from), wire_offset(from),
							   &bytes, &tuple);
		}

		destination = span(to, &bytes);
		if (unlikely(!destination)) {
			if (!protection_at(to))
				return -EFAULT;
			sluice_protection_place(protection_at(to), wire_offset(to), source, &bytes);
		} else if (ends_message && bytes == length) {
			copy_end_last(destination, source, bytes);
		} else {
			sluice_copy(destination, source, bytes);
		}
		length -= bytes;
		sluice_cursor_skip(from, bytes);
		sluice_cursor_skip(to, bytes);
	}
	return 0;
}

/**
 * sluice_cursor_copy() - copy between two payloads and advance both cursors
 * @to: the destination
 * @from: the source
 * @length: bytes to copy
 * @ends_message: the last of them must become visible last
 *
 * Return: 0, or -EFAULT with the cursor at fault marked.
 */
int sluice_cursor_copy(struct sluice_cursor *to, struct sluice_cursor *from, u32 length,
		       bool ends_message)
{
	int err = 0;

	while (length && !err) {
		u32 chunk = min_t(u32, length, CHUNK);

		length -= chunk;
		err = copy_chunk(to, from, chunk, ends_message && !length);
		release(to);
		release(from);
	}
	return err;
}

int sluice_cursor_read(struct sluice_cursor *from, void *buffer, u32 length)
{
	struct sluice_cursor to = sluice_cursor_flat(buffer);

	return sluice_cursor_copy(&to, from, length, false);
}

/**
 * sluice_cursor_atomic() - change the eight bytes at a cursor with a CPU atomic
 * @word: where they are
 * @operation: what to do
 * @operand: the value to swap in, add or store
 * @compare: the value that SLUICE_ATOMIC_CMP_SWAP expects
 * @original: receives the value that was there
 *
 * Return: 0, -EFAULT if the key refuses, or -EINVAL if the memory is not one aligned word.
 */
int sluice_cursor_atomic(struct sluice_cursor *word, enum sluice_atomic operation, u64 operand,
			 u64 compare, u64 *original)
{
	u32 length = sizeof(u64);
	atomic64_t *target = span(word, &length);
	int err = 0;

	if (!target)
		err = -EFAULT;
	else if (length != sizeof(u64) || !IS_ALIGNED((uintptr_t)target, sizeof(u64)))
		err = -EINVAL;
	else if (operation == SLUICE_ATOMIC_CMP_SWAP)
		*original = atomic64_cmpxchg(target, compare, operand);
	else if (operation == SLUICE_ATOMIC_ADD)
		*original = atomic64_fetch_add(operand, target);
	else
		*original = atomic64_xchg(target, operand);

	release(word);
	return err;
}
