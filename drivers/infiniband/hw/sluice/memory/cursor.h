/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A cursor walks a payload: flat kernel memory, or a list of keyed ranges.
 *
 * Keys are checked anew for each chunk, and between calls a cursor holds neither a lock
 * nor an address, except after sluice_cursor_sum(). All functions need bottom halves off.
 */
#ifndef SLUICE_MEMORY_CURSOR_H
#define SLUICE_MEMORY_CURSOR_H

#include "memory/crc.h"
#include "memory/pager.h"
#include "memory/region.h"

/**
 * struct sluice_seam - eight bytes of a message that a packet's end may cut through
 * @bytes: a sender's copy of the message's last, or those that a receiver has yet to store
 * @word: all of them
 * @kept: @bytes is valid
 */
struct sluice_seam {
	union {
		u8 bytes[sizeof(u64)];
		u64 word;
	} __packed;
	bool kept;
};

/* Why a copy has stopped. */
enum sluice_cursor_fault {
	/* By its key, or as the program has no such page. */
	SLUICE_REFUSED = 1,
	/* A page is on its way. The cursor's waiter will be woken to do the whole copy again. */
	SLUICE_NOT_YET,
};

/**
 * struct sluice_cursor - a position in a payload
 * @domain: on whose behalf keys are used; NULL for flat memory
 * @flat: the start of flat memory
 * @pieces: the starts of its pieces, if it has a @shift
 * @sge: the current range
 * @offset: distance from the start of @flat or @sge, perhaps beyond the latter
 * @beyond: minus the bytes that are known to be left of the message. It rises as they pass.
 * @seam: the message's, if its last packet has only a part of its last eight bytes
 * @shift: if not 0, flat memory comes in pieces of 2^@shift bytes
 * @access: the IB_ACCESS_* bits needed
 * @region: held only during a copy
 * @crc: while sluice_cursor_sum() runs
 * @waiter: waits for the pages that are absent; without one, they are refused
 * @faulted: 0, or an enum sluice_cursor_fault
 *
 * The creator makes sure that the payload is as long as what is copied.
 */
struct sluice_cursor {
	const struct sluice_domain *domain;
	union {
		void *flat;
		const void *const *pieces;
		const struct sluice_sge *sge;
	};
	u32 offset;
	u32 beyond;
	struct sluice_seam *seam;
	u32 shift;
	u32 access;
	struct sluice_region *region;
	struct sluice_crc *crc;
	struct sluice_waiter *waiter;
	u8 faulted;
};

static inline struct sluice_cursor sluice_cursor_flat(const void *memory)
{
	return (struct sluice_cursor){ .flat = (void *)memory };
}

static inline struct sluice_cursor sluice_cursor_keyed(const struct sluice_domain *domain,
						       const struct sluice_sge *sge, u32 access,
						       struct sluice_waiter *waiter)
{
	return (struct sluice_cursor){
		.domain = domain, .sge = sge, .access = access, .waiter = waiter,
	};
}

static inline void sluice_cursor_skip(struct sluice_cursor *cursor, u32 bytes)
{
	cursor->offset += bytes;
	cursor->beyond += bytes;
}

static inline void sluice_cursor_release(struct sluice_cursor *cursor)
{
	if (!cursor->region)
		return;

	if (SLUICE_HAS_PAGING && unlikely(cursor->region->grant.paged))
		sluice_paged_leave();
	sluice_region_unlock(cursor->region);
	cursor->region = NULL;
}

/* @cursor is at the start of a message to be sent. @seam stays the same for retransmissions. */
static inline void sluice_cursor_frame(struct sluice_cursor *cursor, u32 length, u32 mtu,
				       struct sluice_seam *seam)
{
	cursor->beyond = -length;
	if (length > mtu && ((length - 1) & (mtu - 1)) < sizeof(u64) - 1)
		cursor->seam = seam;
}

/* What may follow a burst of a message whose length is not known. */
#define SLUICE_MORE_TO_COME	1

int sluice_cursor_place(struct sluice_cursor *to, struct sluice_cursor *from, u32 length,
			u32 following, struct sluice_seam *seam);
int sluice_cursor_read(struct sluice_cursor *from, void *buffer, u32 length);
int sluice_cursor_sum(struct sluice_cursor *from, void *buffer, u32 length, struct sluice_crc *crc);
int sluice_cursor_probe(struct sluice_cursor *from, u32 length);
int sluice_cursor_write_back(struct sluice_cursor *range, u32 length);
void sluice_cursor_rewind(struct sluice_cursor *cursor, u32 beyond);

enum sluice_atomic {
	SLUICE_ATOMIC_CMP_SWAP,
	SLUICE_ATOMIC_ADD,
	SLUICE_ATOMIC_STORE,
};

int sluice_cursor_atomic(struct sluice_cursor *word, enum sluice_atomic operation, u64 operand,
			 u64 compare, u64 *original);

#endif
