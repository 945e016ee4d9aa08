// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A batch that only its timer ends may have stalled its poster all that time. Each post
 * earns half of what the cheapest one costs without batches, and stalls are paid for from
 * that. So no pattern of posts loses more than half its time, but for a stall or two, on
 * a machine of any speed.
 */
#include <linux/math64.h>
#include <linux/minmax.h>

#include "transport/thrift.h"

enum {
	/* The posts that make a wait worth its while, and one that ran its full time. */
	WORTH_A_WAIT = 2,
	WORTH_A_TIMEOUT = 8,
	FIRST_SKIP = 32,
	LONGEST_BACKOFF = 1023,
	/* A stall can seem long because the machine stood still. */
	LONGEST_SKIP = 1 << 16,
	MOST_SAVINGS = 2 * SLUICE_LONGEST_WAIT_NS,
	LEAST_COST = 100,
	TIMED_POSTS = 4,
};

void sluice_thrift_start(struct sluice_thrift *thrift)
{
	*thrift = (struct sluice_thrift){ .skip = FIRST_SKIP };
}

/* Reading the clock costs, so only the last few posts before a try are timed. */
bool sluice_thrift_wants_timing(const struct sluice_thrift *thrift)
{
	return READ_ONCE(thrift->skip) - 1 < TIMED_POSTS;
}

void sluice_thrift_time(struct sluice_thrift *thrift, u64 nanoseconds)
{
	u32 cost = clamp_t(u64, nanoseconds, LEAST_COST, SLUICE_LONGEST_WAIT_NS);

	WRITE_ONCE(thrift->cost, min_not_zero(READ_ONCE(thrift->cost), cost));
}

/* A post has come while none gathers. Return: whether to begin a batch. */
bool sluice_thrift_tries(struct sluice_thrift *thrift)
{
	u32 skip = READ_ONCE(thrift->skip);

	if (skip)
		WRITE_ONCE(thrift->skip, skip - 1);
	return !skip;
}

/*
 * A try late in a poster's round gathers nothing, and with tries evenly spaced the next one
 * can be just as late. So the longest backoff takes turns with one that is a little shorter.
 */
static u32 next_backoff(u32 backoff)
{
	if (backoff == LONGEST_BACKOFF)
		return backoff - WORTH_A_WAIT;
	return min_t(u32, 2 * backoff + 1, LONGEST_BACKOFF);
}

/* A batch has ended. @stall is how long it waited if its timer ended it, and otherwise 0. */
void sluice_thrift_judge(struct sluice_thrift *thrift, u32 posts, u64 stall)
{
	u32 wage = max_t(u32, READ_ONCE(thrift->cost), LEAST_COST) / 2;
	s64 balance = thrift->savings + (u64)posts * wage - (posts ? stall : 0);
	bool paid = posts >= (stall ? WORTH_A_TIMEOUT : WORTH_A_WAIT);
	u32 skip = balance < 0 ? min_t(u64, div_u64(-balance, wage) + 1, LONGEST_SKIP) : 0;

	WRITE_ONCE(thrift->skip, max(skip, paid ? 0 : thrift->backoff));
	thrift->backoff = paid ? 0 : next_backoff(thrift->backoff);
	thrift->savings = clamp_t(s64, balance, 0, MOST_SAVINGS);
}
