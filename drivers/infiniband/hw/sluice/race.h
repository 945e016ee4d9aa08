/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Timing two ways of doing one job, so as to keep the one that is faster on this machine. */
#ifndef SLUICE_RACE_H
#define SLUICE_RACE_H

#include <linux/ktime.h>

/* The best of several short runs, which leaves out interrupts and cold caches. */
static inline u64 sluice_best_time(void (*job)(void *sample), void *sample)
{
	u64 best = U64_MAX;
	int round, i;

	for (round = 0; round < 16; round++) {
		u64 start = ktime_get_ns();

		for (i = 0; i < 8; i++)
			job(sample);
		best = min(best, ktime_get_ns() - start);
	}
	return best;
}

#endif
