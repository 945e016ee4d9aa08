/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A program's memory that is paged on demand: a sparse copy of its page table, which
 * an MMU notifier keeps true. The pages carry no reference. A copy may use what it has
 * looked up until sluice_paged_leave(), and an invalidation waits for that.
 */
#ifndef SLUICE_MEMORY_PAGED_H
#define SLUICE_MEMORY_PAGED_H

#include <linux/kref.h>
#include <linux/mmu_notifier.h>
#include <linux/xarray.h>

struct sluice_pager;

#define SLUICE_HAS_PAGING	IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING)

enum sluice_paging_count {
	SLUICE_PAGES_FAULTED,
	SLUICE_PAGES_INVALIDATED,
	SLUICE_PAGES_PREFETCHED,
	SLUICE_PAGING_COUNTS
};

enum sluice_fetch_flags {
	SLUICE_FETCH_WRITE = BIT(0),
	/* Nothing needs the pages yet. */
	SLUICE_FETCH_AHEAD = BIT(1),
	/* Take only those that the program has. */
	SLUICE_FETCH_PRESENT = BIT(2),
};

/**
 * struct sluice_paged - the memory of an on-demand region
 * @notifier: on the program's address space
 * @pages: their kernel addresses, by distance from @first. Its lock protects the next three.
 * @fetches: those in progress
 * @draining: invalidations that are waiting for copies
 * @counts: in pages
 * @first: the number of the first page
 * @persistent: other memory is refused
 * @memcg: pays for all of this
 * @cred: a file system sees these rights and quotas in its faults
 * @pager: serves those
 * @faults: the pager's: those that are wanted and have not ended
 * @closed: the pager's: there will be no more
 * @references: the region's, and one for each fault
 * @rcu: @counts may be read under RCU
 */
struct sluice_paged {
	struct mmu_interval_notifier notifier;
	struct xarray pages;
	struct list_head fetches;
	unsigned int draining;
	u64 counts[SLUICE_PAGING_COUNTS];
	unsigned long first;
	bool persistent;
	struct mem_cgroup *memcg;
	const struct cred *cred;
	struct sluice_pager *pager;
	struct list_head faults;
	bool closed;
	struct kref references;
	struct rcu_head rcu;
};

int sluice_paged_init(void);

/* These may sleep. */
struct sluice_paged *sluice_paged_create(unsigned long start, unsigned long length,
					 bool persistent);
void sluice_paged_put(struct sluice_paged *paged);
long sluice_paged_fetch(struct sluice_paged *paged, unsigned long first, unsigned long end,
			unsigned int flags);

/* These need bottom halves off. The first two nest. */
void sluice_paged_enter(void);
void sluice_paged_leave(void);
void *sluice_paged_at(struct sluice_paged *paged, unsigned long address, bool write, u32 *length);

#endif
