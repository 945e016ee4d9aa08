// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A guard is always computed from a whole block in memory, never carried from one
 * copy to the next. Sending therefore keeps no state, and may be split or repeated
 * anywhere. Receiving needs each block's bytes in order, as the transport places them.
 *
 * A tuple is handled as one number, so that fields and masks are bits of it.
 */
#include <linux/bitfield.h>
#include <linux/crc-t10dif.h>
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <net/checksum.h>

#include "memory/protection.h"

#define TUPLE_SIZE	8U
#define TUPLE_GUARD	GENMASK_ULL(63, 48)
#define TUPLE_APP	GENMASK_ULL(47, 32)
#define TUPLE_REF	GENMASK_ULL(31, 0)

/* Return: protection for @data, with @capacity extents of tuples, or NULL. */
struct sluice_protection *sluice_protection_create(const struct sluice_extents *data, u32 capacity)
{
	struct sluice_protection *protection = kzalloc(sizeof(*protection), GFP_KERNEL);

	if (!protection || sluice_extents_init(&protection->tuples, capacity)) {
		kfree(protection);
		return NULL;
	}
	protection->data = data;
	spin_lock_init(&protection->lock);
	return protection;
}

void sluice_protection_destroy(struct sluice_protection *protection)
{
	sluice_extents_destroy(&protection->tuples);
	kfree(protection);
}

static bool is_supported(const struct ib_sig_domain *domain, u32 block_size)
{
	const struct ib_t10_dif_domain *dif = &domain->sig.dif;

	if (domain->sig_type != IB_SIG_TYPE_T10_DIF)
		return domain->sig_type == IB_SIG_TYPE_NONE;
	return dif->pi_interval == block_size &&
	       (dif->bg_type == IB_T10DIF_CRC || dif->bg_type == IB_T10DIF_CSUM);
}

static struct sluice_tuple_rules rules_of(const struct ib_sig_domain *domain, u8 check_mask)
{
	struct sluice_tuple_rules rules = { .present = true, .dif = domain->sig.dif };
	u32 byte;

	if (domain->sig_type == IB_SIG_TYPE_NONE)
		return (struct sluice_tuple_rules){};

	for (byte = 0; byte < TUPLE_SIZE; byte++)
		if (check_mask & BIT(byte))
			rules.checked |= 0xffULL << byte * BITS_PER_BYTE;
	rules.checked &= ~TUPLE_APP | FIELD_PREP(TUPLE_APP, rules.dif.apptag_check_mask);
	return rules;
}

static u64 fields_alike(const struct ib_t10_dif_domain *a, const struct ib_t10_dif_domain *b)
{
	return (a->bg_type == b->bg_type && a->bg == b->bg ? TUPLE_GUARD : 0) |
	       (a->app_tag == b->app_tag ? TUPLE_APP : 0) |
	       (a->ref_tag == b->ref_tag && a->ref_remap == b->ref_remap ? TUPLE_REF : 0);
}

/* Set the next registration's attributes. Return: 0, or -EINVAL with nothing changed. */
int sluice_protection_stage(struct sluice_protection *protection, const struct ib_sig_attrs *attrs)
{
	struct sluice_signature next = {
		.memory = rules_of(&attrs->mem, attrs->check_mask),
		.wire = rules_of(&attrs->wire, attrs->check_mask),
	};
	u32 size = next.wire.present ? next.wire.dif.pi_interval : next.memory.dif.pi_interval;

	if (size < SZ_512 || size > SZ_4K || !is_power_of_2(size) ||
	    !is_supported(&attrs->mem, size) || !is_supported(&attrs->wire, size))
		return -EINVAL;

	next.block_size = size;
	next.stride = size + (next.wire.present ? TUPLE_SIZE : 0);
	if (next.memory.present && next.wire.present)
		next.passed = fields_alike(&next.memory.dif, &next.wire.dif);
	protection->staged = next;
	return 0;
}

/* The wire bytes of the next registration, or 0 if its memory does not fit its attributes. */
u64 sluice_protection_next_length(const struct sluice_protection *protection)
{
	const struct sluice_signature *next = &protection->staged;
	u64 blocks;
	u32 rest;

	if (!next->block_size)
		return 0;

	blocks = div_u64_rem(sluice_extents_next_length(protection->data), next->block_size, &rest);
	if (rest || (next->memory.present &&
		     sluice_extents_next_length(&protection->tuples) < blocks * TUPLE_SIZE))
		return 0;
	return blocks * next->stride;
}

/* An unread error goes too: a late duplicate READ may have found it again after it was read. */
void sluice_protection_commit(struct sluice_protection *protection, u32 key)
{
	sluice_extents_commit(&protection->tuples);
	protection->live = protection->staged;

	guard(spinlock_irqsave)(&protection->lock);
	protection->failed = false;
	protection->error.key = key;
}

/* Return: true, with the first error since the last call or the registration, if there is one. */
bool sluice_protection_take_error(struct sluice_protection *protection, struct ib_sig_err *error)
{
	guard(spinlock_irqsave)(&protection->lock);
	if (!protection->failed)
		return false;

	*error = protection->error;
	protection->failed = false;
	return true;
}

static void record_error(struct sluice_protection *protection, u64 block, u64 wrong, u64 expected,
			 u64 actual)
{
	struct ib_sig_err *error = &protection->error;
	u64 field;

	guard(spinlock_irqsave)(&protection->lock);
	if (protection->failed)
		return;

	if (wrong & TUPLE_GUARD) {
		error->err_type = IB_SIG_BAD_GUARD;
		field = TUPLE_GUARD;
	} else if (wrong & TUPLE_REF) {
		error->err_type = IB_SIG_BAD_REFTAG;
		field = TUPLE_REF;
	} else {
		error->err_type = IB_SIG_BAD_APPTAG;
		field = TUPLE_APP;
	}
	error->expected = (expected & field) >> __ffs64(field);
	error->actual = (actual & field) >> __ffs64(field);
	/* Consumers divide by this to find the block, even if the wire has no tuples. */
	error->sig_err_offset = block * (protection->live.block_size + TUPLE_SIZE);
	protection->failed = true;
}

static u16 guard_of(const struct sluice_protection *protection, const struct ib_t10_dif_domain *dif,
		    u64 block)
{
	u32 size = protection->live.block_size;
	__wsum sum = (__force __wsum)cpu_to_be16(dif->bg);
	u16 crc = dif->bg;
	u32 done, bytes;

	for (done = 0; done < size; done += bytes) {
		const void *data;

		bytes = size - done;
		data = sluice_extents_at(protection->data, block * size + done, &bytes);
		if (dif->bg_type == IB_T10DIF_CRC)
			crc = crc_t10dif_update(crc, data, bytes);
		else
			sum = csum_block_add(sum, csum_partial(data, bytes, 0), done);
	}
	return dif->bg_type == IB_T10DIF_CRC ? crc : be16_to_cpu((__force __be16)csum_fold(sum));
}

/* The tuple that @block should have. Its guard costs a pass, and is 0 unless among @needed. */
static u64 right_tuple(const struct sluice_protection *protection,
		       const struct ib_t10_dif_domain *dif, u64 block, u64 needed)
{
	u16 guard = needed & TUPLE_GUARD ? guard_of(protection, dif, block) : 0;
	u32 ref = dif->ref_tag + (dif->ref_remap ? block : 0);

	return FIELD_PREP(TUPLE_GUARD, guard) | FIELD_PREP(TUPLE_APP, dif->app_tag) | ref;
}

/* Return: the checked bits of @tuple that are wrong. */
static u64 check(struct sluice_protection *protection, const struct sluice_tuple_rules *rules,
		 u64 block, u64 tuple)
{
	u64 escape = TUPLE_APP | (rules->dif.ref_escape ? TUPLE_REF : 0);
	u64 expected, wrong;

	if (rules->dif.app_escape && (tuple & escape) == escape)
		return 0;

	expected = right_tuple(protection, &rules->dif, block, rules->checked);
	wrong = (tuple ^ expected) & rules->checked;
	if (wrong)
		record_error(protection, block, wrong, expected, tuple);
	return wrong;
}

/*
 * Check the tuple that @block has on one side, and return the one it gets on the
 * other. What was wrong stays wrong, so that no conversion makes a bad block good.
 */
static __be64 hand_over(struct sluice_protection *protection, const struct sluice_tuple_rules *from,
			const struct sluice_tuple_rules *to, u64 block, __be64 tuple)
{
	u64 passed = protection->live.passed;
	u64 given = be64_to_cpu(tuple);
	u64 wrong = from->present ? check(protection, from, block, given) : 0;
	u64 made = to->present ? right_tuple(protection, &to->dif, block, ~passed) : 0;

	return cpu_to_be64((given & passed) | ((made ^ wrong) & ~passed));
}

/* Even a tuple in memory may lie in pieces. */
static void copy_tuple(const struct sluice_protection *protection, u64 block, void *tuple,
		       bool to_memory)
{
	u32 done, bytes;

	for (done = 0; done < TUPLE_SIZE; done += bytes) {
		void *memory;

		bytes = TUPLE_SIZE - done;
		memory = sluice_extents_at(&protection->tuples, block * TUPLE_SIZE + done, &bytes);
		memcpy(to_memory ? memory : tuple + done, to_memory ? tuple + done : memory, bytes);
	}
}

/* It adds, so that the damage of a sender and of its receiver cannot cancel. */
static __be64 on_wire(const struct sluice_signature *live, u64 block, __be64 tuple)
{
	if (likely(!live->corrupt) || block)
		return tuple;
	return cpu_to_be64(be64_to_cpu(tuple) + FIELD_PREP(TUPLE_GUARD, 1));
}

static __be64 send_block(struct sluice_protection *protection, u64 block)
{
	const struct sluice_signature *live = &protection->live;
	__be64 tuple = 0;

	if (live->memory.present)
		copy_tuple(protection, block, &tuple, false);
	tuple = hand_over(protection, &live->memory, &live->wire, block, tuple);
	return on_wire(live, block, tuple);
}

static void receive_block(struct sluice_protection *protection, u64 block, __be64 tuple)
{
	const struct sluice_signature *live = &protection->live;

	tuple = on_wire(live, block, tuple);
	tuple = hand_over(protection, &live->wire, &live->memory, block, tuple);
	if (live->memory.present)
		copy_tuple(protection, block, &tuple, true);
}

static void *block_data(const struct sluice_protection *protection, u64 block, u32 within,
			u32 *length)
{
	u32 size = protection->live.block_size;

	*length = min(*length, size - within);
	return sluice_extents_at(protection->data, block * size + within, length);
}

/**
 * sluice_protection_produce() - find what the wire carries at an offset
 * @protection: the source
 * @offset: the offset
 * @length: the bytes wanted; is cut to those that the result has
 * @tuple: room for a tuple, into which the result may point
 *
 * Return: the bytes.
 */
const void *sluice_protection_produce(struct sluice_protection *protection, u64 offset, u32 *length,
				      __be64 *tuple)
{
	const struct sluice_signature *live = &protection->live;
	u32 within;
	u64 block = div_u64_rem(offset, live->stride, &within);

	if (within < live->block_size) {
		/* With no tuple to send, a block is checked as it begins. */
		if (!within && !live->wire.present)
			send_block(protection, block);
		return block_data(protection, block, within, length);
	}

	*tuple = send_block(protection, block);
	*length = min(*length, live->stride - within);
	return (void *)tuple + (within - live->block_size);
}

/**
 * sluice_protection_place() - take bytes from the wire
 * @protection: the destination
 * @offset: where they belong
 * @from: the bytes
 * @length: their number; is cut to those that were taken
 */
void sluice_protection_place(struct sluice_protection *protection, u64 offset, const void *from,
			     u32 *length)
{
	const struct sluice_signature *live = &protection->live;
	u32 within;
	u64 block = div_u64_rem(offset, live->stride, &within);
	void *to;

	if (within < live->block_size) {
		to = block_data(protection, block, within, length);
	} else {
		to = (void *)&protection->partial + (within - live->block_size);
		*length = min(*length, live->stride - within);
	}
	memcpy(to, from, *length);
	if (within + *length == live->stride)
		receive_block(protection, block, protection->partial);
}
