// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Batches against posters that mix rounds which gain with rounds which stall. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "transport/thrift.h"

/* Return: the time for @posts that take @cost each when run at once, and a quarter otherwise. */
static u64 play_round(struct sluice_thrift *thrift, u32 posts, u32 cost, u32 stall)
{
	u64 time = 0;

	while (posts--) {
		time += cost;
		if (sluice_thrift_wants_timing(thrift))
			sluice_thrift_time(thrift, cost);
		if (sluice_thrift_tries(thrift)) {
			sluice_thrift_judge(thrift, posts, stall);
			return time + (posts ? posts * cost / 4 + stall : 0);
		}
	}
	return time;
}

static void no_pattern_takes_twice_as_long(struct kunit *test)
{
	struct rnd_state random;
	int pattern, round;

	prandom_seed_state(&random, 9);
	for (pattern = 0; pattern < 200; pattern++) {
		u32 cost = 200 << prandom_u32_state(&random) % 8;
		u32 stall = SLUICE_LONGEST_WAIT_NS * (1 + prandom_u32_state(&random) % 4);
		u32 most = 2 << prandom_u32_state(&random) % 7;
		u32 period = 1 + prandom_u32_state(&random) % 20;
		u64 with = 0, without = 0;
		struct sluice_thrift thrift;

		sluice_thrift_start(&thrift);
		for (round = 0; round < 2000; round++) {
			u32 posts = 1 + prandom_u32_state(&random) % most;

			with += play_round(&thrift, posts, cost, round % period ? 0 : stall);
			without += posts * cost;
		}
		KUNIT_ASSERT_LE_MSG(test, with, without * 3 / 2 + stall, "pattern %d", pattern);
	}
}

static void a_poster_that_never_stalls_keeps_its_gain(struct kunit *test)
{
	struct sluice_thrift thrift;
	u64 time = 0;
	int round;

	sluice_thrift_start(&thrift);
	for (round = 0; round < 1000; round++)
		time += play_round(&thrift, 16, 1000, round == 100 ? SLUICE_LONGEST_WAIT_NS : 0);
	KUNIT_EXPECT_LT(test, time, 1000 * 16 * 1000 / 3);
}

static void rounds_of_any_length_come_to_gather(struct kunit *test)
{
	struct sluice_thrift lonely, thrift;
	u32 posts, round;

	sluice_thrift_start(&lonely);
	for (round = 0; round < 5000; round++)
		play_round(&lonely, 1, 1000, 0);

	for (posts = 3; posts <= 130; posts++) {
		thrift = lonely;
		for (round = 0; round < 5000 / posts + 2; round++)
			play_round(&thrift, posts, 1000, 0);
		KUNIT_ASSERT_LT_MSG(test, play_round(&thrift, posts, 1000, 0), posts * 1000ULL,
				    "rounds of %u", posts);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(no_pattern_takes_twice_as_long),
	KUNIT_CASE(a_poster_that_never_stalls_keeps_its_gain),
	KUNIT_CASE(rounds_of_any_length_come_to_gather),
	{}
};

static struct kunit_suite suite = { .name = "sluice-thrift", .test_cases = cases };
kunit_test_suite(suite);
