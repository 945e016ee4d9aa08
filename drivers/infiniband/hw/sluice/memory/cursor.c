// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/libnvdimm.h>

#include "memory/copy.h"
#include "memory/cursor.h"
#include "memory/protection.h"

/* The most that is copied before a waiting invalidation gets its turn. */
#define CHUNK	SZ_32K
/* So much at the end of a message is moved one aligned value at a time. */
#define ENDING	64U

static noinline void *paged_span(struct sluice_cursor *cursor, u64 iova, u32 *length)
{
	const struct sluice_grant *grant = &cursor->region->grant;
	unsigned long address = grant->base + (iova - grant->iova);
	bool write = cursor->access & SLUICE_ACCESS_WRITE;
	void *memory = sluice_paged_at(grant->paged, address, write, length);
	u32 needed;

	if (likely(memory))
		return memory;

	needed = clamp(-cursor->beyond, *length, cursor->sge->length - cursor->offset);
	cursor->faulted = cursor->waiter &&
			  sluice_pager_miss(grant->paged, cursor->waiter, address, needed, write) ?
			  SLUICE_NOT_YET : SLUICE_REFUSED;
	return NULL;
}

/*
 * The memory at the cursor, with @length cut to what is contiguous there. NULL if
 * the cursor has faulted, or if its key names an integrity region.
 */
static __always_inline void *span(struct sluice_cursor *cursor, u32 *length)
{
	const struct sluice_sge *sge = cursor->sge;
	u64 iova;

	if (!cursor->domain) {
		u32 within = cursor->offset & (BIT(cursor->shift) - 1);

		if (!cursor->shift)
			return cursor->flat + cursor->offset;
		*length = min_t(u32, *length, BIT(cursor->shift) - within);
		return (void *)cursor->pieces[cursor->offset >> cursor->shift] + within;
	}

	while (cursor->offset >= sge->length) {
		sluice_cursor_release(cursor);
		cursor->offset -= sge->length;
		cursor->sge = ++sge;
	}
	*length = min(*length, sge->length - cursor->offset);
	iova = sge->addr + cursor->offset;

	if (sluice_is_dma_key(cursor->domain, sge, cursor->access))
		return (void *)(uintptr_t)iova;

	if (!cursor->region) {
		cursor->region = sluice_region_lock(cursor->domain, sge, cursor->access);
		if (!cursor->region) {
			cursor->faulted = SLUICE_REFUSED;
			return NULL;
		}
		if (SLUICE_HAS_PAGING && unlikely(cursor->region->grant.paged))
			sluice_paged_enter();
	}
	if (SLUICE_HAS_PAGING && unlikely(cursor->region->grant.paged))
		return paged_span(cursor, iova, length);
	return (void *)sluice_region_address(cursor->region, iova, length);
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

static int copy_chunk(struct sluice_cursor *to, struct sluice_cursor *from, u32 length)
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
			/* The guards' CRC may want the vector registers. */
			if (from->crc)
				sluice_crc_stop(from->crc);
			source = sluice_protection_produce(protection_at(from), wire_offset(from),
							   &bytes, &tuple);
		}

		destination = span(to, &bytes);
		if (unlikely(!destination)) {
			if (!protection_at(to))
				return -EFAULT;
			sluice_protection_place(protection_at(to), wire_offset(to), source, &bytes);
		} else {
			sluice_copy(destination, source, bytes);
		}
		length -= bytes;
		sluice_cursor_skip(from, bytes);
		sluice_cursor_skip(to, bytes);
	}
	return 0;
}

/* The regions of the last chunk are still held on return. */
static int copy_body(struct sluice_cursor *to, struct sluice_cursor *from, u32 length)
{
	for (; length > CHUNK; length -= CHUNK) {
		if (copy_chunk(to, from, CHUNK))
			return -EFAULT;
		sluice_cursor_release(to);
		sluice_cursor_release(from);
	}
	return copy_chunk(to, from, length);
}

/* Like copy_chunk(), where memcpy() could tear a value. @buffer is nobody else's. */
static __always_inline int load_values(struct sluice_cursor *from, void *buffer, u32 length)
{
	while (length) {
		u32 bytes = length;
		const void *source = span(from, &bytes);

		if (unlikely(!source)) {
			struct sluice_cursor to = sluice_cursor_flat(buffer);

			return from->faulted ? -EFAULT : copy_chunk(&to, from, length);
		}
		sluice_load_values(buffer, source, bytes);
		sluice_cursor_skip(from, bytes);
		buffer += bytes;
		length -= bytes;
	}
	return 0;
}

/* Likewise, for the end of a message. */
static __always_inline int store_values(struct sluice_cursor *to, const void *buffer, u32 length)
{
	while (length) {
		u32 bytes = length;
		void *destination = span(to, &bytes);

		if (unlikely(!destination)) {
			struct sluice_cursor from = sluice_cursor_flat(buffer);

			return to->faulted ? -EFAULT : copy_chunk(to, &from, length);
		}
		sluice_store_values(destination, buffer, bytes);
		sluice_cursor_skip(to, bytes);
		buffer += bytes;
		length -= bytes;
	}
	return 0;
}

/* Bytes that two packets share are read from memory once, as the first of them is built. */
static int load_across_seam(struct sluice_cursor *from, void *buffer, u32 length)
{
	struct sluice_seam *seam = from->seam;
	u32 left = -from->beyond, before;
	int err;

	if (left - length >= sizeof(u64) || (left < sizeof(u64) && !seam->kept))
		return load_values(from, buffer, length);

	before = left - min_t(u32, left, sizeof(u64));
	err = load_values(from, buffer, before);
	if (!err && !seam->kept) {
		struct sluice_cursor ahead = *from;

		from->region = NULL;
		err = load_values(&ahead, seam->bytes, sizeof(u64));
		sluice_cursor_release(&ahead);
		from->faulted = ahead.faulted;
		seam->kept = !err;
	}
	if (err)
		return err;

	memcpy(buffer + before, seam->bytes + sizeof(u64) - (left - before), length - before);
	sluice_cursor_skip(from, length - before);
	return 0;
}

static __always_inline int load_ending(struct sluice_cursor *from, void *buffer, u32 length)
{
	return unlikely(from->seam) ? load_across_seam(from, buffer, length) :
				      load_values(from, buffer, length);
}

/* How many of the next @length bytes are for load_ending(). */
static u32 ending_within(const struct sluice_cursor *from, u32 length)
{
	return -from->beyond - length < sizeof(u64) ? min(length, ENDING) : 0;
}

/* Return: 0, or -EFAULT with the cursor marked. */
int sluice_cursor_read(struct sluice_cursor *from, void *buffer, u32 length)
{
	struct sluice_cursor to = sluice_cursor_flat(buffer);
	u32 ending = ending_within(from, length);
	int err;

	err = copy_body(&to, from, length - ending) ?:
	      load_ending(from, buffer + length - ending, ending);
	sluice_cursor_release(from);
	return err;
}

/*
 * Likewise, and add the bytes to @crc. The region may stay held, so that a run of packets
 * looks its key up once; sluice_cursor_release() ends the run.
 */
int sluice_cursor_sum(struct sluice_cursor *from, void *buffer, u32 length, struct sluice_crc *crc)
{
	u32 ending = ending_within(from, length);
	int err;

	while (length > ending) {
		u32 bytes = length - ending;
		const void *source = span(from, &bytes);

		if (unlikely(!source))
			break;
		sluice_crc_copy(crc, buffer, source, bytes);
		sluice_cursor_skip(from, bytes);
		buffer += bytes;
		length -= bytes;
	}
	if (!length)
		return 0;

	from->crc = crc;
	err = from->faulted ? -EFAULT : sluice_cursor_read(from, buffer, length);
	from->crc = NULL;
	if (err)
		return err;

	if (!crc->width)
		sluice_crc_start(crc, false);
	sluice_crc_add(crc, buffer, length);
	return 0;
}

static int visit(struct sluice_cursor *cursor, u32 length, bool write_back)
{
	while (length && !cursor->faulted) {
		u32 bytes = length;
		void *memory = span(cursor, &bytes);

		if (memory && write_back)
			arch_wb_cache_pmem(memory, bytes);
		sluice_cursor_skip(cursor, bytes);
		length -= bytes;
	}
	sluice_cursor_release(cursor);
	return cursor->faulted ? -EFAULT : 0;
}

/* Fault as sluice_cursor_read() would, but stay put. */
int sluice_cursor_probe(struct sluice_cursor *from, u32 length)
{
	struct sluice_cursor ahead = *from;
	int err = visit(&ahead, length, false);

	from->faulted = ahead.faulted;
	return err;
}

/* Move what was written there from the CPUs' caches into persistent memory. */
int sluice_cursor_write_back(struct sluice_cursor *range, u32 length)
{
	int err = visit(range, length, true);

	pmem_wmb();
	return err;
}

/* Go back to where the cursor had that value of @beyond. */
void sluice_cursor_rewind(struct sluice_cursor *cursor, u32 beyond)
{
	u32 bytes = cursor->beyond - beyond;

	while (cursor->domain && cursor->offset < bytes)
		cursor->offset += (--cursor->sge)->length;
	sluice_cursor_skip(cursor, -bytes);
}

/**
 * sluice_cursor_place() - put a burst's payload where it belongs
 * @to: a new cursor, skipped to where the burst begins in its message
 * @from: the payload, which is advanced
 * @length: its size
 * @following: the bytes of the message after these, or SLUICE_MORE_TO_COME
 * @seam: carries bytes from one burst of the message to the next
 *
 * Programs poll on the end of a message, so that is stored last, once, and in whole values.
 *
 * Return: 0, or -EFAULT with the cursor at fault marked and @seam as it was.
 */
int sluice_cursor_place(struct sluice_cursor *to, struct sluice_cursor *from, u32 length,
			u32 following, struct sluice_seam *seam)
{
	u32 kept = to->offset && seam->kept ? sizeof(u64) : 0;
	struct sluice_cursor carried = sluice_cursor_flat(seam->bytes);
	u8 buffer[sizeof(u64) + ENDING];
	u32 ending = min(length, ENDING);
	int err = 0;

	if (following)
		ending = following < sizeof(u64) && length >= sizeof(u64) ? sizeof(u64) : 0;

	to->offset -= kept;
	to->beyond = -(kept + length + following);
	if (length != ending || following) {
		err = copy_chunk(to, &carried, kept) ?: copy_body(to, from, length - ending);
		kept = 0;
	}
	put_unaligned(seam->word, (u64 *)buffer);
	err = err ?: load_ending(from, buffer + kept, ending);
	if (!err && !following)
		err = store_values(to, buffer, kept + ending);
	if (!err) {
		seam->word = get_unaligned((u64 *)buffer);
		seam->kept = following && ending;
	}
	sluice_cursor_release(to);
	sluice_cursor_release(from);
	return err;
}

/**
 * sluice_cursor_atomic() - change the eight bytes at a cursor with a CPU atomic
 * @word: where they are
 * @operation: what to do
 * @operand: the value to swap in, add or store
 * @compare: the value that SLUICE_ATOMIC_CMP_SWAP expects
 * @original: receives the value that was there
 *
 * Return: 0, -EFAULT with the cursor marked, or -EINVAL if the memory is not one aligned word.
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

	sluice_cursor_release(word);
	return err;
}
