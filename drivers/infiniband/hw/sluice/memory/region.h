/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Regions: what a key names, be it an MR or a memory window.
 *
 * A region is found under RCU and used under its read lock, for one chunk of a
 * copy at a time. Whatever takes memory away from a region takes the write lock,
 * and so ends only after the copies that use it. Readers always run with bottom
 * halves off, where a read lock does not queue behind a waiting writer; a copy
 * may therefore hold two regions in either order.
 */
#ifndef SLUICE_MEMORY_REGION_H
#define SLUICE_MEMORY_REGION_H

#include <linux/rhashtable-types.h>
#include <rdma/ib_verbs.h>
#include <uapi/rdma/sluice-abi.h>

#include "memory/extents.h"

struct sluice_paged;
struct sluice_protection;

/* Reaches all kernel memory, for kernel QPs alone. No region has its index. */
#define SLUICE_DMA_LKEY		0x01

#define SLUICE_ACCESS_FLUSH	(IB_ACCESS_FLUSH_GLOBAL | IB_ACCESS_FLUSH_PERSISTENT)
#define SLUICE_ACCESS_REMOTE	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
				 IB_ACCESS_REMOTE_ATOMIC | SLUICE_ACCESS_FLUSH)
#define SLUICE_ACCESS_WRITE \
	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

enum sluice_region_kind {
	SLUICE_REGION_FIXED,
	SLUICE_REGION_FAST,
	SLUICE_REGION_WINDOW1,
	SLUICE_REGION_WINDOW2,
};

/**
 * struct sluice_grant - what a valid region allows
 * @pd: the protection domain, used only as an identity
 * @iova: first address, as work requests name it
 * @length: size in bytes
 * @base: kernel address of the first byte, unless the region has extents
 * @paged: set if the memory is paged on demand. @base is then the program's address.
 * @access: IB_ACCESS_* bits
 */
struct sluice_grant {
	const struct ib_pd *pd;
	u64 iova;
	u64 length;
	unsigned long base;
	struct sluice_paged *paged;
	u32 access;
};

/**
 * struct sluice_region - the part of an MR or MW that the data path sees
 * @node: in the device's key table
 * @index: the upper 24 bits of the key, drawn at random
 * @kind: what may be done to the region
 * @lock: see the top of this file
 * @valid: the key gives access; also read without the lock, to let a writer in
 * @key: the whole current key
 * @grant: what the key allows
 * @protection: makes a fast region an integrity region, whose addresses count wire bytes
 * @extents: a fast region's memory
 * @parent: the MR that a window is bound to
 * @qp_id: the QP that a type 2 window is bound through
 * @windows: number of windows bound to this MR
 * @rcu: for freeing
 */
struct sluice_region {
	struct rhash_head node;
	u32 index;
	enum sluice_region_kind kind;
	rwlock_t lock;
	bool valid;
	u32 key;
	struct sluice_grant grant;
	struct sluice_protection *protection;
	struct sluice_extents extents;
	struct sluice_region *parent;
	u64 qp_id;
	atomic_t windows;
	struct rcu_head rcu;
};

/**
 * struct sluice_domain - on whose behalf a key is used
 * @keys: the device's key table
 * @pd: the PD of the QP or SRQ
 * @qp_id: names the QP, and is never used again
 * @kernel: the queue belongs to the kernel
 */
struct sluice_domain {
	struct rhashtable *keys;
	const struct ib_pd *pd;
	u64 qp_id;
	bool kernel;
};

int sluice_keys_init(struct rhashtable *keys);

struct sluice_region *sluice_region_create(struct rhashtable *keys, enum sluice_region_kind kind,
					   const struct ib_pd *pd, u32 capacity);
int sluice_region_destroy(struct rhashtable *keys, struct sluice_region *region);
int sluice_region_grant(struct sluice_region *region, const struct sluice_grant *grant);
int sluice_region_protect(struct sluice_region *region, u32 capacity);

/* The rest need bottom halves off. */
struct sluice_region *sluice_region_lock(const struct sluice_domain *domain,
					 const struct sluice_sge *range, u32 access);
bool sluice_range_allowed(const struct sluice_domain *domain, const struct sluice_sge *range,
			  u32 access);
bool sluice_key_extent(const struct sluice_domain *domain, u32 key, u32 access, u64 *iova,
		       u64 *length);

static inline bool sluice_is_dma_key(const struct sluice_domain *domain,
				     const struct sluice_sge *range, u32 access)
{
	return range->lkey == SLUICE_DMA_LKEY && domain->kernel &&
	       !(access & SLUICE_ACCESS_REMOTE);
}

/*
 * The kernel address of @iova in a locked region, with @length cut to what is
 * contiguous. An integrity region has no such address, and gives 0. A paged one
 * gives the program's.
 */
static inline unsigned long sluice_region_address(const struct sluice_region *region, u64 iova,
						  u32 *length)
{
	u64 offset = iova - region->grant.iova;

	if (region->kind != SLUICE_REGION_FAST)
		return region->grant.base + offset;
	if (unlikely(region->protection))
		return 0;
	return (unsigned long)sluice_extents_at(&region->extents, offset, length);
}

static inline void sluice_region_unlock(struct sluice_region *region)
{
	read_unlock(&region->lock);
}

int sluice_key_register(const struct sluice_domain *domain, const struct sluice_send_wqe *wqe);
int sluice_key_bind(const struct sluice_domain *domain, const struct sluice_send_wqe *wqe);
int sluice_key_invalidate(const struct sluice_domain *domain, u32 key);

#endif
