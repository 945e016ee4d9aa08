// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "memory/protection.h"
#include "memory/region.h"

/* An index is drawn at random, and so is its own hash. */
static u32 hash_index(const void *index, u32 length, u32 seed)
{
	return *(const u32 *)index;
}

static int differs(struct rhashtable_compare_arg *wanted, const void *region)
{
	return *(const u32 *)wanted->key != ((const struct sluice_region *)region)->index;
}

static const struct rhashtable_params key_table = {
	.head_offset = offsetof(struct sluice_region, node),
	.key_offset = offsetof(struct sluice_region, index),
	.key_len = sizeof_field(struct sluice_region, index),
	.hashfn = hash_index,
	.obj_cmpfn = differs,
	.automatic_shrinking = true,
};

int sluice_keys_init(struct rhashtable *keys)
{
	return rhashtable_init(keys, &key_table);
}

static __always_inline struct sluice_region *find(const struct sluice_domain *domain, u32 key)
{
	u32 index = key >> 8;

	return rhashtable_lookup(domain->keys, &index, key_table);
}

static bool is_window(const struct sluice_region *region)
{
	return region->kind == SLUICE_REGION_WINDOW1 || region->kind == SLUICE_REGION_WINDOW2;
}

static u32 key_with_tag(const struct sluice_region *region, u32 key)
{
	return region->index << 8 | (key & 0xff);
}

/* Keys are random, so that a peer cannot work one out from those it was given. */
static int publish(struct rhashtable *keys, struct sluice_region *region)
{
	int err;

	do {
		region->key = get_random_u32();
		region->index = region->key >> 8;
		if (region->index == SLUICE_DMA_LKEY >> 8)
			err = -EEXIST;
		else
			err = rhashtable_lookup_insert_fast(keys, &region->node, key_table);
	} while (err == -EEXIST);
	return err;
}

/**
 * sluice_region_create() - make a region with a fresh key that allows nothing yet
 * @keys: the device's key table
 * @kind: the kind of region
 * @pd: its protection domain
 * @capacity: the most extents that a fast region may have, otherwise 0
 *
 * Return: the region or an ERR_PTR().
 */
struct sluice_region *sluice_region_create(struct rhashtable *keys, enum sluice_region_kind kind,
					   const struct ib_pd *pd, u32 capacity)
{
	struct sluice_region *region;
	int err;

	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return ERR_PTR(-ENOMEM);

	rwlock_init(&region->lock);
	region->kind = kind;
	region->grant.pd = pd;
	err = sluice_extents_init(&region->extents, capacity);
	if (err)
		goto free;
	err = publish(keys, region);
	if (err)
		goto destroy_extents;
	return region;

destroy_extents:
	sluice_extents_destroy(&region->extents);
free:
	kfree(region);
	return ERR_PTR(err);
}

/* Make a new fast region an integrity region, with at most @capacity extents of tuples. */
int sluice_region_protect(struct sluice_region *region, u32 capacity)
{
	region->protection = sluice_protection_create(&region->extents, capacity);
	return region->protection ? 0 : -ENOMEM;
}

static void unbind(struct sluice_region *window)
{
	lockdep_assert_held_write(&window->lock);
	/* Fully ordered: the parent may be freed as soon as its count drops. */
	if (window->parent)
		atomic_dec_return(&window->parent->windows);
	window->parent = NULL;
}

/* Return: 0, or -EBUSY with nothing changed if a window is bound to the region. */
int sluice_region_destroy(struct rhashtable *keys, struct sluice_region *region)
{
	/* With no PD the region matches no queue, so nothing can revive it. */
	static const struct sluice_grant nothing;
	int err;

	err = sluice_region_grant(region, &nothing);
	if (err)
		return err;

	rhashtable_remove_fast(keys, &region->node, key_table);
	if (region->protection)
		sluice_protection_destroy(region->protection);
	sluice_extents_destroy(&region->extents);
	kfree_rcu(region, rcu);
	return 0;
}

/*
 * Replace what the region's key allows. No copy uses the old memory on return.
 *
 * Return: 0, or -EBUSY with nothing changed if a window is bound to the region.
 */
int sluice_region_grant(struct sluice_region *region, const struct sluice_grant *grant)
{
	int err = -EBUSY;

	if (atomic_read(&region->windows))
		return -EBUSY;

	/* Turn new readers away, or a stream of them could keep the lock for ever. */
	WRITE_ONCE(region->valid, false);

	write_lock_bh(&region->lock);
	if (!atomic_read_acquire(&region->windows)) {
		unbind(region);
		region->grant = *grant;
		err = 0;
	}
	WRITE_ONCE(region->valid, !!region->grant.pd);
	write_unlock_bh(&region->lock);
	return err;
}

static bool covers(const struct sluice_grant *grant, u64 iova, u64 length)
{
	return iova >= grant->iova && length <= grant->length &&
	       iova - grant->iova <= grant->length - length;
}

static bool belongs(const struct sluice_region *region, const struct sluice_domain *domain, u32 key)
{
	return region->valid && region->key == key && region->grant.pd == domain->pd;
}

/* A type 2 window serves only the QP that bound it. */
static bool serves(const struct sluice_region *region, const struct sluice_domain *domain)
{
	return region->kind != SLUICE_REGION_WINDOW2 || region->qp_id == domain->qp_id;
}

static __always_inline bool allows(const struct sluice_region *region,
				   const struct sluice_domain *domain,
				   const struct sluice_sge *range, u32 access)
{
	if (!belongs(region, domain, range->lkey) || (access & ~region->grant.access))
		return false;
	if (is_window(region) && !(access & SLUICE_ACCESS_REMOTE))
		return false;
	return serves(region, domain) && covers(&region->grant, range->addr, range->length);
}

static __always_inline struct sluice_region *lock(const struct sluice_domain *domain,
						  const struct sluice_sge *range, u32 access)
{
	struct sluice_region *region;

	lockdep_assert_in_softirq();

	guard(rcu)();
	region = find(domain, range->lkey);
	if (!region || !READ_ONCE(region->valid))
		return NULL;

	read_lock(&region->lock);
	if (!allows(region, domain, range, access)) {
		read_unlock(&region->lock);
		return NULL;
	}
	return region;
}

/**
 * sluice_region_lock() - check an access and hold its region
 * @domain: who asks
 * @range: the key, address and length
 * @access: the IB_ACCESS_* bits needed; 0 for a local read
 *
 * Return: the region, to be given to sluice_region_unlock(), or NULL.
 */
struct sluice_region *sluice_region_lock(const struct sluice_domain *domain,
					 const struct sluice_sge *range, u32 access)
{
	return lock(domain, range, access);
}

/* An empty range names no memory, so its key does not matter. */
bool sluice_range_allowed(const struct sluice_domain *domain, const struct sluice_sge *range,
			  u32 access)
{
	struct sluice_region *region;

	if (!range->length || sluice_is_dma_key(domain, range, access))
		return true;

	region = lock(domain, range, access);
	if (region)
		sluice_region_unlock(region);
	return region;
}

/* Find all that @key covers. Return: false if it does not allow @access. */
bool sluice_key_extent(const struct sluice_domain *domain, u32 key, u32 access, u64 *iova,
		       u64 *length)
{
	struct sluice_region *region;

	guard(rcu)();
	region = find(domain, key);
	if (!region || !READ_ONCE(region->valid))
		return false;

	guard(read_lock)(&region->lock);
	*iova = region->grant.iova;
	*length = region->grant.length;
	return allows(region, domain, &(struct sluice_sge){ .addr = *iova, .lkey = key }, access);
}

static bool can_register(const struct sluice_region *region, const struct sluice_domain *domain,
			 u64 length)
{
	u64 most;

	if (region->kind != SLUICE_REGION_FAST || region->valid || region->grant.pd != domain->pd)
		return false;

	most = region->protection ? sluice_protection_next_length(region->protection) :
				    sluice_extents_next_length(&region->extents);
	return most && length <= most;
}

/* Execute a REG_MR work request. */
int sluice_key_register(const struct sluice_domain *domain, const struct sluice_send_wqe *wqe)
{
	struct sluice_region *region;

	guard(rcu)();
	region = find(domain, wqe->rkey);
	if (!region)
		return -EINVAL;

	guard(write_lock)(&region->lock);
	if (!can_register(region, domain, wqe->bind.length))
		return -EINVAL;

	sluice_extents_commit(&region->extents);
	if (region->protection)
		sluice_protection_commit(region->protection, wqe->rkey);
	region->key = wqe->rkey;
	region->grant.iova = wqe->remote_addr;
	region->grant.length = wqe->bind.length;
	region->grant.access = wqe->bind.access;
	WRITE_ONCE(region->valid, true);
	return 0;
}

/* Count a window on the MR that @wqe binds to, and give @grant its memory. */
static struct sluice_region *hold_parent(const struct sluice_domain *domain,
					 const struct sluice_send_wqe *wqe,
					 struct sluice_grant *grant)
{
	struct sluice_region *mr = find(domain, wqe->bind.mr_lkey);
	u32 needed = IB_ACCESS_MW_BIND | (wqe->bind.access & SLUICE_ACCESS_FLUSH);

	if (!mr || mr->kind != SLUICE_REGION_FIXED)
		return NULL;
	if (wqe->bind.access & (IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC))
		needed |= IB_ACCESS_LOCAL_WRITE;

	guard(read_lock)(&mr->lock);
	if (!belongs(mr, domain, wqe->bind.mr_lkey) || (needed & ~mr->grant.access) ||
	    !covers(&mr->grant, wqe->remote_addr, wqe->bind.length))
		return NULL;

	atomic_inc(&mr->windows);
	grant->base = mr->grant.base + (wqe->remote_addr - mr->grant.iova);
	grant->paged = mr->grant.paged;
	return mr;
}

/* Execute a bind. A type 1 bind without a length unbinds the window. */
int sluice_key_bind(const struct sluice_domain *domain, const struct sluice_send_wqe *wqe)
{
	bool type1 = wqe->opcode == SLUICE_WQE_BIND_MW1;
	bool zero_based = wqe->bind.access & IB_ZERO_BASED;
	struct sluice_region *window, *parent = NULL;
	struct sluice_grant grant = {
		.pd = domain->pd,
		.iova = zero_based ? 0 : wqe->remote_addr,
		.length = wqe->bind.length,
		.access = wqe->bind.access & SLUICE_ACCESS_REMOTE,
	};

	guard(rcu)();
	window = find(domain, wqe->bind.mw_rkey);
	if (!window || window->kind != (type1 ? SLUICE_REGION_WINDOW1 : SLUICE_REGION_WINDOW2))
		return -EINVAL;
	if (type1 ? zero_based : !grant.length)
		return -EINVAL;
	if (READ_ONCE(window->grant.pd) != domain->pd)
		return -EINVAL;

	if (grant.length) {
		parent = hold_parent(domain, wqe, &grant);
		if (!parent)
			return -EINVAL;
	}

	/* The old key dies either way; see sluice_region_grant() for why it dies early. */
	if (type1)
		WRITE_ONCE(window->valid, false);

	guard(write_lock)(&window->lock);
	if (window->grant.pd != domain->pd || (!type1 && window->parent)) {
		if (parent)
			atomic_dec(&parent->windows);
		return -EINVAL;
	}

	unbind(window);
	window->parent = parent;
	window->qp_id = domain->qp_id;
	window->key = key_with_tag(window, wqe->rkey);
	window->grant = grant;
	WRITE_ONCE(window->valid, !!parent);
	return 0;
}

/*
 * Invalidate a fast region or a type 2 window, for a LOCAL_INV or a peer's
 * SEND_INV. One that is already invalid stays so, and that is no error.
 */
int sluice_key_invalidate(const struct sluice_domain *domain, u32 key)
{
	struct sluice_region *region;

	guard(rcu)();
	region = find(domain, key);
	if (!region ||
	    (region->kind != SLUICE_REGION_FAST && region->kind != SLUICE_REGION_WINDOW2))
		return -EINVAL;

	scoped_guard(read_lock, &region->lock) {
		if (region->grant.pd != domain->pd)
			return -EINVAL;
		if (region->valid && (region->key != key || !serves(region, domain)))
			return -EINVAL;
		WRITE_ONCE(region->valid, false);
	}

	guard(write_lock)(&region->lock);
	if (!region->valid)
		unbind(region);
	return 0;
}
