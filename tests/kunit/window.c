// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Congestion control, against a path that is only a number of packets and a round trip. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <linux/sizes.h>

#include "transport/window.h"

#define TRIP_US	40000

/* One round trip with the window full, on a path without loss that holds @capacity packets. */
static void fill_path(struct sluice_window *window, u32 capacity)
{
	u32 flight = window->size, i;

	sluice_window_time(window, div_u64((u64)TRIP_US * max(flight, capacity), capacity), 0);
	for (i = 0; i < flight; i += 16)
		sluice_window_grow(window, min(flight - i, 16U), window->size);
}

static void it_grows_to_fill_a_path_and_not_much_further(struct kunit *test)
{
	struct sluice_window window;
	u32 capacity, trip;

	for (capacity = 100; capacity < SLUICE_LARGEST_WINDOW; capacity *= 3) {
		sluice_window_start(&window, 1024);
		for (trip = 0; trip < 20; trip++)
			fill_path(&window, capacity);
		KUNIT_EXPECT_GE(test, window.size, capacity);
		KUNIT_EXPECT_LE(test, window.size, 4 * capacity);
	}
}

static void it_does_not_grow_while_it_is_not_used(struct kunit *test)
{
	struct sluice_window window;
	int i;

	sluice_window_start(&window, 1024);
	for (i = 0; i < 1000; i++)
		sluice_window_grow(&window, 4, 7);
	KUNIT_EXPECT_EQ(test, window.size, 32);
}

static void a_path_that_has_become_longer_is_filled_too(struct kunit *test)
{
	struct sluice_window window;
	int trip;

	sluice_window_start(&window, 1024);
	sluice_window_time(&window, 10, -(unsigned long)(60 * HZ));
	for (trip = 0; trip < 20; trip++)
		fill_path(&window, 5000);
	KUNIT_EXPECT_GE(test, window.size, 5000);
}

static void any_history_keeps_it_in_range(struct kunit *test)
{
	struct sluice_window window;
	struct rnd_state random;
	int step;

	prandom_seed_state(&random, 1);
	sluice_window_start(&window, 4096);
	for (step = 0; step < 20000; step++) {
		u32 value = prandom_u32_state(&random) >> prandom_u32_state(&random) % 32;
		u32 before = window.size;

		if (step % 3 == 0) {
			sluice_window_time(&window, value, step);
			KUNIT_ASSERT_GE(test, sluice_window_patience(&window), 2 * window.smoothed);
			KUNIT_ASSERT_GT(test, window.smoothed, 0);
		} else if (value % 32 == 1) {
			sluice_window_halve(&window);
			KUNIT_ASSERT_LE(test, window.size, before);
		} else {
			sluice_window_grow(&window, value % SZ_8M, value % SZ_8M);
			KUNIT_ASSERT_GE(test, window.size, before);
		}
		KUNIT_ASSERT_GE(test, window.size, SLUICE_SMALLEST_WINDOW);
		KUNIT_ASSERT_LE(test, window.size, SLUICE_LARGEST_WINDOW);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(it_grows_to_fill_a_path_and_not_much_further),
	KUNIT_CASE(it_does_not_grow_while_it_is_not_used),
	KUNIT_CASE(a_path_that_has_become_longer_is_filled_too),
	KUNIT_CASE(any_history_keeps_it_in_range),
	{}
};

static struct kunit_suite suite = { .name = "sluice-window", .test_cases = cases };

kunit_test_suite(suite);
