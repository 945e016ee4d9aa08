/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Page faults of on-demand regions. Workers serve them, and nothing ever waits for a worker. */
#ifndef SLUICE_MEMORY_PAGER_H
#define SLUICE_MEMORY_PAGER_H

#include "memory/paged.h"

struct ib_uverbs_file;
struct sluice_page_fault;

/**
 * struct sluice_waiter - one who may have to wait for a page
 * @fault: what it waits for now
 * @refused: one more than the number of a page that cannot be had, until the next miss
 * @wake: called when a wait ends, with bottom halves off
 * @context: for @wake
 */
struct sluice_waiter {
	struct sluice_page_fault *fault;
	unsigned long refused;
	void (*wake)(void *context);
	void *context;
};

static inline bool sluice_waits(const struct sluice_waiter *waiter)
{
	return SLUICE_HAS_PAGING && READ_ONCE(waiter->fault);
}

struct sluice_paged *sluice_pager_open(unsigned long start, unsigned long length, bool persistent);
void sluice_pager_close(struct sluice_paged *paged);
void sluice_pager_exit(void);

bool sluice_pager_miss(struct sluice_paged *paged, struct sluice_waiter *waiter,
		       unsigned long address, u32 length, bool write);
int sluice_pager_prefetch(struct sluice_paged *paged, unsigned long address, u32 length,
			  unsigned int flags, struct ib_uverbs_file *caller);
void __sluice_pager_give_up(struct sluice_waiter *waiter);

/* On return @waiter is as new, and is not being woken. */
static inline void sluice_pager_give_up(struct sluice_waiter *waiter)
{
	if (SLUICE_HAS_PAGING)
		__sluice_pager_give_up(waiter);
}

/* A copy has met all its pages. A refusal that it did not run into must not hit a later one. */
static inline void sluice_waiter_served(struct sluice_waiter *waiter)
{
	if (SLUICE_HAS_PAGING && unlikely(READ_ONCE(waiter->refused)))
		sluice_pager_give_up(waiter);
}

#endif
