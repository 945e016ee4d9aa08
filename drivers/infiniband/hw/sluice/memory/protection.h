/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * T10 protection information: what makes a fast region an integrity region.
 *
 * Memory keeps blocks and their 8-byte tuples apart, the wire has each tuple behind
 * its block, and either side may have no tuples. Offsets count wire bytes.
 */
#ifndef SLUICE_MEMORY_PROTECTION_H
#define SLUICE_MEMORY_PROTECTION_H

#include <linux/spinlock.h>
#include <rdma/signature.h>

#include "memory/extents.h"

/**
 * struct sluice_tuple_rules - the tuples of memory or of the wire
 * @present: that side has tuples
 * @dif: what they should hold
 * @checked: the bits that are compared when data comes from that side
 */
struct sluice_tuple_rules {
	bool present;
	struct ib_t10_dif_domain dif;
	u64 checked;
};

/**
 * struct sluice_signature - one registration's attributes
 * @memory: the tuples in memory
 * @wire: those on the wire
 * @passed: the bits of a tuple that cross unchanged; the others are generated
 * @block_size: data bytes in a block
 * @stride: wire bytes in a block
 * @corrupt: an injected fault spoils the first block's guard on the wire
 */
struct sluice_signature {
	struct sluice_tuple_rules memory;
	struct sluice_tuple_rules wire;
	u64 passed;
	u32 block_size;
	u32 stride;
	bool corrupt;
};

/**
 * struct sluice_protection - the state of an integrity region
 * @data: the region's blocks
 * @tuples: their tuples in memory
 * @live: the attributes that copies use
 * @staged: those of the next registration
 * @partial: a tuple that is arriving in pieces
 * @lock: protects the rest, from any context
 * @failed: @error has not been read yet
 * @error: the first one
 */
struct sluice_protection {
	const struct sluice_extents *data;
	struct sluice_extents tuples;
	struct sluice_signature live;
	struct sluice_signature staged;
	__be64 partial;
	spinlock_t lock; /* a leaf, taken with IRQs off */
	bool failed;
	struct ib_sig_err error;
};

struct sluice_protection *sluice_protection_create(const struct sluice_extents *data, u32 capacity);
void sluice_protection_destroy(struct sluice_protection *protection);
int sluice_protection_stage(struct sluice_protection *protection, const struct ib_sig_attrs *attrs);
u64 sluice_protection_next_length(const struct sluice_protection *protection);
bool sluice_protection_take_error(struct sluice_protection *protection, struct ib_sig_err *error);

/* Under the region's write lock. */
void sluice_protection_commit(struct sluice_protection *protection, u32 key);

/* Under its read lock, and within the registered length. */
const void *sluice_protection_produce(struct sluice_protection *protection, u64 offset, u32 *length,
				      __be64 *tuple);
void sluice_protection_place(struct sluice_protection *protection, u64 offset, const void *from,
			     u32 *length);

#endif
