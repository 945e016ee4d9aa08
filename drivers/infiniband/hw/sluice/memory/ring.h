/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Rings with doorbell records, private to the kernel or mapped into a program. */
#ifndef SLUICE_MEMORY_RING_H
#define SLUICE_MEMORY_RING_H

#include <rdma/ib_verbs.h>
#include <uapi/rdma/sluice-abi.h>

struct sluice_mapping;

/**
 * struct sluice_ring - the kernel's view of a ring
 * @record: the doorbell record. A program can write all of it, and the entries.
 * @size: number of entries, a power of two; 0 if there is no ring
 * @stride: bytes from one entry to the next
 * @mapping: set if the ring belongs to a program
 *
 * The count that the kernel owns is kept by the ring's user and only ever
 * written to the record.
 */
struct sluice_ring {
	struct sluice_ring_record *record;
	u32 size;
	u32 stride;
	struct sluice_mapping *mapping;
};

int sluice_ring_create(struct sluice_ring *ring, u32 entries, u32 stride,
		       struct ib_ucontext *owner);
void sluice_ring_destroy(struct sluice_ring *ring);
struct sluice_ring_info sluice_ring_describe(const struct sluice_ring *ring);
void sluice_ring_copy(struct sluice_ring *to, const struct sluice_ring *from, u32 first, u32 count);

static inline size_t sluice_ring_offset(const struct sluice_ring *ring, u32 count)
{
	return (size_t)(count & (ring->size - 1)) * ring->stride;
}

static inline void *sluice_ring_entry(const struct sluice_ring *ring, u32 count)
{
	return (void *)(ring->record + 1) + sluice_ring_offset(ring, count);
}

/* Entries written beyond @consumer, or -EIO if the record cannot be right. */
static inline int sluice_ring_filled(const struct sluice_ring *ring, u32 consumer)
{
	/* Pairs with the producer's release: the entries are read after the count. */
	u32 filled = smp_load_acquire(&ring->record->producer) - consumer;

	return filled <= ring->size ? filled : -EIO;
}

/* Entries before @producer that are not consumed. A corrupt record counts as full. */
static inline u32 sluice_ring_used(const struct sluice_ring *ring, u32 producer)
{
	/* Pairs with the consumer's release: it has finished with the entries. */
	u32 used = producer - smp_load_acquire(&ring->record->consumer);

	return min(used, ring->size);
}

static inline void sluice_ring_set_producer(struct sluice_ring *ring, u32 producer)
{
	/* Pairs with the acquire in sluice_ring_filled(), or the provider's. */
	smp_store_release(&ring->record->producer, producer);
}

static inline void sluice_ring_set_consumer(struct sluice_ring *ring, u32 consumer)
{
	/* Pairs with the acquire in sluice_ring_used(), or the provider's. */
	smp_store_release(&ring->record->consumer, consumer);
}

static inline void sluice_ring_set_state(struct sluice_ring *ring, enum sluice_ring_state state)
{
	/* Whoever sees a CQ fail also sees the entries that came before. */
	smp_store_release(&ring->record->state, state);
}

/* The caller must look at the other side's count again afterwards. */
static inline void sluice_ring_ask_kick(struct sluice_ring *ring)
{
	/* Pairs with the fence in sluice_ring_wants_kick(), or the provider's. */
	smp_store_mb(ring->record->kick, SLUICE_KICK_NOW);
}

/* Only while somebody is sure to look at the ring again. */
static inline void sluice_ring_refuse_kick(struct sluice_ring *ring)
{
	WRITE_ONCE(ring->record->kick, SLUICE_KICK_NEVER);
}

static inline bool sluice_ring_wants_kick(const struct sluice_ring *ring)
{
	/* Orders the caller's new count before the read; see sluice_ring_ask_kick(). */
	smp_mb();
	return READ_ONCE(ring->record->kick);
}

#endif
