// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/jiffies.h>
#include <linux/minmax.h>
#include <linux/sizes.h>

#include "transport/window.h"

enum {
	FIRST_WINDOW_BYTES = SZ_32K,
	/* Above its threshold a window grows by this part of itself each round trip. */
	GROWTH_DIVISOR = 32,
	LONGEST_TRIP_US = 10 * USEC_PER_SEC,
	/* A path can become longer, so its shortest round trip is forgotten after this. */
	MEMORY_SECONDS = 10,
};

void sluice_window_start(struct sluice_window *window, u32 mtu)
{
	*window = (struct sluice_window){
		.size = FIRST_WINDOW_BYTES / mtu,
		.threshold = SLUICE_LARGEST_WINDOW,
	};
}

/*
 * Of @in_flight PSNs, some are @acknowledged. A window that was not in use has proved
 * nothing. Small messages ask for an ACK at each quarter of it.
 */
void sluice_window_grow(struct sluice_window *window, u32 acknowledged, u32 in_flight)
{
	u32 limit = window->queueing ? SLUICE_USUAL_WINDOW : SLUICE_LARGEST_WINDOW;
	u32 cost = min_t(u32, window->size, GROWTH_DIVISOR);

	if (in_flight < window->size / 4 || window->size >= limit)
		return;

	if (window->size < window->threshold) {
		window->size = min3(window->size + acknowledged, window->threshold, limit);
		return;
	}
	window->growth += acknowledged;
	window->size = min(window->size + window->growth / cost, limit);
	window->growth %= cost;
}

void sluice_window_halve(struct sluice_window *window)
{
	window->former_size = window->size;
	window->former_threshold = window->threshold;
	window->size = max_t(u32, window->size / 2, SLUICE_SMALLEST_WINDOW);
	window->threshold = window->size;
	window->growth = 0;
}

/* It was halved in error. */
void sluice_window_restore(struct sluice_window *window)
{
	window->size = window->former_size;
	window->threshold = window->former_threshold;
}

/* A round trip has ended @now, in jiffies. The averages are those of RFC 6298. */
void sluice_window_time(struct sluice_window *window, u32 microseconds, unsigned long now)
{
	u32 trip = clamp_t(u32, microseconds, 1, LONGEST_TRIP_US);

	if (!window->smoothed || trip <= window->shortest ||
	    time_after(now, window->shortest_at + MEMORY_SECONDS * HZ)) {
		window->shortest = trip;
		window->shortest_at = now;
	}
	window->queueing = trip > 2 * window->shortest;

	if (!window->smoothed) {
		window->smoothed = trip;
		window->deviation = trip / 2;
		return;
	}
	window->deviation = (3 * window->deviation + abs((s32)(trip - window->smoothed))) / 4;
	window->smoothed = (7 * window->smoothed + trip) / 8;
}

/* The microseconds of silence that suggest a loss. */
u32 sluice_window_patience(const struct sluice_window *window)
{
	if (!window->smoothed)
		return USEC_PER_SEC;
	return window->smoothed + max(window->smoothed, 4 * window->deviation);
}
