/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an RC requester has learnt of its path: the round trip, and how much fits into it. */
#ifndef SLUICE_TRANSPORT_WINDOW_H
#define SLUICE_TRANSPORT_WINDOW_H

#include <linux/types.h>

/* In PSNs. */
enum {
	SLUICE_SMALLEST_WINDOW = 2,
	/* Beyond this it grows only while the round trip does not. */
	SLUICE_USUAL_WINDOW = 256,
	SLUICE_LARGEST_WINDOW = 1 << 16,
};

/**
 * struct sluice_window - congestion control
 * @size: the most PSNs in flight, as requests or as the answers to READs
 * @threshold: up to here @size doubles each round trip
 * @former_size: @size before it was last halved
 * @former_threshold: likewise
 * @growth: progress towards the next PSN more, above @threshold
 * @smoothed: the round-trip time in microseconds; 0 until one has been timed
 * @deviation: its mean deviation
 * @shortest: the shortest of late
 * @shortest_at: when that was, in jiffies
 * @queueing: the latest took over twice as long
 */
struct sluice_window {
	u32 size;
	u32 threshold;
	u32 former_size;
	u32 former_threshold;
	u32 growth;
	u32 smoothed;
	u32 deviation;
	u32 shortest;
	unsigned long shortest_at;
	bool queueing;
};

void sluice_window_start(struct sluice_window *window, u32 mtu);
void sluice_window_grow(struct sluice_window *window, u32 acknowledged, u32 in_flight);
void sluice_window_halve(struct sluice_window *window);
void sluice_window_restore(struct sluice_window *window);
void sluice_window_time(struct sluice_window *window, u32 microseconds, unsigned long now);
u32 sluice_window_patience(const struct sluice_window *window);

#endif
