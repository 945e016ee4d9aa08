// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Pages come from get_user_pages_remote(). Unlike hmm_range_fault() it lets go of the
 * mmap lock while it waits, serves userfaultfd, can be killed, refuses secret memory,
 * and dirties what it gets for writing. Whatever cleans a page invalidates it first.
 */
#include <linux/cred.h>
#include <linux/memcontrol.h>
#include <linux/pagemap.h>
#include <linux/sched/mm.h>

#include "compat/gup.h"
#include "memory/paged.h"
#include "memory/persistent.h"

enum {
	/* In an entry, whose other bits are half the page's address. */
	WRITABLE = 1,
	PAGES_PER_FETCH = 32,
	PAGES_PER_PAUSE = 1024,
};

/* Pages that are being looked up. An invalidation moves @end back to the first that it hits. */
struct fetch {
	struct list_head node;
	unsigned long first;
	unsigned long end;
};

/*
 * A lock for each CPU, which its copies hold. With one for each region, copies on
 * several CPUs could keep an invalidation out for ever.
 */
struct copier {
	spinlock_t lock; /* see above */
	unsigned int depth;
};

static DEFINE_PER_CPU(struct copier, copiers);

int sluice_paged_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		spin_lock_init(&per_cpu(copiers, cpu).lock);
	return 0;
}

void sluice_paged_enter(void)
{
	struct copier *copier = this_cpu_ptr(&copiers);

	if (!copier->depth++)
		spin_lock(&copier->lock);
}

void sluice_paged_leave(void)
{
	struct copier *copier = this_cpu_ptr(&copiers);

	if (!--copier->depth)
		spin_unlock(&copier->lock);
}

static void await_copies(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		spin_lock_bh(&per_cpu(copiers, cpu).lock);
		spin_unlock_bh(&per_cpu(copiers, cpu).lock);
	}
}

static bool entry_allows(const void *entry, bool write)
{
	return xa_is_value(entry) && (!write || (xa_to_value(entry) & WRITABLE));
}

/* The kernel's address for a program's, with @length cut to what is contiguous. NULL if absent. */
void *sluice_paged_at(struct sluice_paged *paged, unsigned long address, bool write, u32 *length)
{
	XA_STATE(xas, &paged->pages, PFN_DOWN(address) - paged->first);
	u32 offset = offset_in_page(address), span = PAGE_SIZE;
	unsigned long value;
	void *entry;

	guard(rcu)();
	do {
		entry = xas_load(&xas);
	} while (xas_retry(&xas, entry));
	if (!entry_allows(entry, write))
		return NULL;

	value = xa_to_value(entry);
	while (span - offset < *length && xas_next(&xas) == xa_mk_value(value + span / 2))
		span += PAGE_SIZE;
	*length = min(*length, span - offset);
	return (void *)((value & ~WRITABLE) * 2) + offset;
}

/* Return: the pages from @first up to @end that were there. */
static unsigned long erase_pages(struct sluice_paged *paged, unsigned long first, unsigned long end,
				 bool may_sleep)
{
	XA_STATE(xas, &paged->pages, first - paged->first);
	unsigned long count = 0;
	void *entry;

	xas_for_each(&xas, entry, end - 1 - paged->first) {
		xas_store(&xas, NULL);
		if (++count % PAGES_PER_PAUSE == 0 && may_sleep) {
			xas_pause(&xas);
			cond_resched_lock(&paged->pages.xa_lock);
		}
	}
	return count;
}

/* This runs in reclaim too, so it neither allocates nor waits for a fault. */
static bool invalidate_pages(struct mmu_interval_notifier *notifier,
			     const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct sluice_paged *paged = container_of(notifier, struct sluice_paged, notifier);
	unsigned long first = max(PFN_DOWN(range->start), paged->first);
	unsigned long end = PFN_DOWN(range->end - 1) + 1, count;
	struct fetch *fetch;

	xa_lock(&paged->pages);
	mmu_interval_set_seq(notifier, sequence);
	list_for_each_entry(fetch, &paged->fetches, node)
		if (end > fetch->first)
			fetch->end = clamp(first, fetch->first, fetch->end);

	paged->draining++;
	count = erase_pages(paged, first, end, mmu_notifier_range_blockable(range));
	paged->counts[SLUICE_PAGES_INVALIDATED] += count;
	/* Another invalidation may have erased the same pages, which a copy still uses. */
	if (count || paged->draining > 1) {
		xa_unlock(&paged->pages);
		await_copies();
		xa_lock(&paged->pages);
	}
	paged->draining--;
	xa_unlock(&paged->pages);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = {
	.invalidate = invalidate_pages,
};

/* Return: 0; -EAGAIN if @page may no longer be the program's page @number; or another error. */
static int enter_page(struct sluice_paged *paged, const struct fetch *fetch, unsigned long number,
		      struct page *page, unsigned int flags)
{
	XA_STATE(xas, &paged->pages, number - paged->first);
	bool write = flags & SLUICE_FETCH_WRITE;
	void *entry = xa_mk_value((unsigned long)page_address(page) / 2 | (write ? WRITABLE : 0));

	/* What a DAX file has never had written reads as the zero page. */
	if (write && paged->persistent &&
	    !sluice_is_persistent(PFN_PHYS(page_to_pfn(page)), PAGE_SIZE))
		return -EFAULT;

	do {
		xas_lock(&xas);
		if (number >= fetch->end) {
			xas_set_err(&xas, -EAGAIN);
		} else if (!entry_allows(xas_load(&xas), write)) {
			xas_store(&xas, entry);
			paged->counts[flags & SLUICE_FETCH_AHEAD ? SLUICE_PAGES_PREFETCHED :
				      SLUICE_PAGES_FAULTED] += !xas_error(&xas);
		}
		xas_unlock(&xas);
	} while (xas_nomem(&xas, GFP_KERNEL));
	return xas_error(&xas);
}

/* Return: how many of these pages lie in the DAX mapping that has the first. */
static unsigned long pages_of_dax(struct mm_struct *mm, unsigned long first, unsigned long count)
{
	struct vm_area_struct *vma = vma_lookup(mm, first << PAGE_SHIFT);

	return vma && vma_is_dax(vma) ? min(count, PFN_DOWN(vma->vm_end) - first) : 0;
}

static long get_pages(struct sluice_paged *paged, unsigned long first, unsigned long count,
		      unsigned int flags, struct page **pages)
{
	struct mm_struct *mm = paged->notifier.mm;
	unsigned int how = (flags & SLUICE_FETCH_WRITE ? FOLL_WRITE : 0) |
			   (flags & SLUICE_FETCH_PRESENT ? FOLL_NOFAULT : 0);
	int locked = 1;
	long got;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	if (paged->persistent)
		count = pages_of_dax(mm, first, count);
	got = get_user_pages_remote(mm, first << PAGE_SHIFT, count, how, pages, &locked);
	if (locked)
		mmap_read_unlock(mm);
	return got ?: -EFAULT;
}

/**
 * sluice_paged_fetch() - bring in the first few of a run of pages
 * @paged: the memory, whose address space the caller holds
 * @first: the number of the first page
 * @end: that of the one after the last
 * @flags: enum sluice_fetch_flags
 *
 * Return: how many are there now, which is 0 if an invalidation got in the way, or the
 * error of the first.
 */
long sluice_paged_fetch(struct sluice_paged *paged, unsigned long first, unsigned long end,
			unsigned int flags)
{
	unsigned long count = min_t(unsigned long, end - first, PAGES_PER_FETCH);
	struct fetch fetch = { .first = first, .end = first + count };
	struct page *pages[PAGES_PER_FETCH];
	long got, done = 0;
	int err = 0;

	if (entry_allows(xa_load(&paged->pages, first - paged->first), flags & SLUICE_FETCH_WRITE))
		return 1;

	scoped_guard(spinlock, &paged->pages.xa_lock)
		list_add(&fetch.node, &paged->fetches);
	/* Waits for the invalidations that began too early to see @fetch. */
	mmu_interval_read_begin(&paged->notifier);

	got = get_pages(paged, first, count, flags, pages);
	while (done < got && !err) {
		err = enter_page(paged, &fetch, first + done, pages[done], flags);
		done += !err;
	}
	scoped_guard(spinlock, &paged->pages.xa_lock)
		list_del(&fetch.node);
	if (got < 0)
		return got;

	release_pages(pages, got);
	return done || err == -EAGAIN ? done : err;
}

/* For a range of the caller's address space, which is not empty and has no tagged address. */
struct sluice_paged *sluice_paged_create(unsigned long start, unsigned long length, bool persistent)
{
	struct sluice_paged *paged = kzalloc(sizeof(*paged), GFP_KERNEL_ACCOUNT);
	int err;

	if (!paged)
		return ERR_PTR(-ENOMEM);

	xa_init_flags(&paged->pages, XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&paged->fetches);
	INIT_LIST_HEAD(&paged->faults);
	kref_init(&paged->references);
	paged->first = PFN_DOWN(start);
	paged->persistent = persistent;
	err = mmu_interval_notifier_insert(&paged->notifier, current->mm, start, length,
					   &notifier_ops);
	if (err) {
		kfree(paged);
		return ERR_PTR(err);
	}
	paged->cred = get_current_cred();
	paged->memcg = get_mem_cgroup_from_mm(current->mm);
	return paged;
}

static void free_paged(struct kref *references)
{
	struct sluice_paged *paged = container_of(references, struct sluice_paged, references);

	mmu_interval_notifier_remove(&paged->notifier);
	xa_destroy(&paged->pages);
	mem_cgroup_put(paged->memcg);
	put_cred(paged->cred);
	kfree_rcu(paged, rcu);
}

void sluice_paged_put(struct sluice_paged *paged)
{
	kref_put(&paged->references, free_paged);
}
