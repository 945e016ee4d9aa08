// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Copies and sums, against the kernel's. Only a real CPU takes the ways with vectors. */
#include <kunit/test.h>
#include <linux/crc32.h>
#include <linux/prandom.h>

#include "link/buffer.h"
#include "memory/copy.h"
#include "memory/crc.h"

enum { ALIGNMENTS = 64, MARGIN = 64, ROOM = 4 * SZ_4K, UNTOUCHED = 0xa5 };

struct ends {
	u8 *from;
	u8 *to;
};

static struct ends make_ends(struct kunit *test)
{
	struct ends ends = {
		kunit_kmalloc(test, ROOM, GFP_KERNEL), kunit_kmalloc(test, ROOM, GFP_KERNEL),
	};
	struct rnd_state random;

	KUNIT_ASSERT_TRUE(test, ends.from && ends.to);
	prandom_seed_state(&random, 6);
	prandom_bytes_state(&random, ends.from, ROOM);
	memset(ends.to, UNTOUCHED, ROOM);
	return ends;
}

/* Also makes @to as it was. */
static bool was_copied(u8 *to, const u8 *from, u32 length)
{
	bool right = !memcmp(to, from, length) && !memchr_inv(to - MARGIN, UNTOUCHED, MARGIN) &&
		     !memchr_inv(to + length, UNTOUCHED, MARGIN);

	memset(to, UNTOUCHED, length);
	return right;
}

/* With registers of at most @width bytes, or with none. */
static bool sums_right(u8 *to, const u8 *from, u32 length, u32 width)
{
	u32 seed = length * 0x9e3779b9, expected = crc32_le(seed, from, length), summed;
	struct sluice_crc crc = {};

	local_bh_disable();
	if (width)
		sluice_crc_start(&crc, true);
	crc.width = min(crc.width, width);
	crc.value = seed;
	sluice_crc_add(&crc, from, length);
	summed = crc.value;
	crc.value = seed;
	sluice_crc_copy(&crc, to, from, length);
	sluice_crc_stop(&crc);
	local_bh_enable();
	return summed == expected && crc.value == expected && was_copied(to, from, length);
}

static void a_sum_is_the_kernels_at_every_length_and_alignment(struct kunit *test)
{
	struct ends ends = make_ends(test);
	u32 length, offset, width, widest;
	struct sluice_crc crc;

	sluice_crc_start(&crc, true);
	widest = crc.width;
	sluice_crc_stop(&crc);
	kunit_info(test, "registers of up to %u bytes\n", widest);

	for (length = 0; length <= SLUICE_MAX_DATAGRAM; length++) {
		/* Without vectors the alignment matters only to the kernel's own routine. */
		for (offset = 0; offset < ALIGNMENTS; offset += widest ? 1 : ALIGNMENTS) {
			const u8 *from = ends.from + (offset + length) % ALIGNMENTS;
			u8 *to = ends.to + MARGIN + (3 * offset + length / 5) % ALIGNMENTS;

			for (width = offset ? 16 : 0; width <= widest; width += 16)
				KUNIT_ASSERT_TRUE_MSG(test, sums_right(to, from, length, width),
						      "%u bytes at %u, width %u", length, offset,
						      width);
		}
		cond_resched();
	}
}

static void a_copy_is_exact_at_every_distance(struct kunit *test)
{
	struct ends ends = make_ends(test);
	struct rnd_state random;
	u32 round;

	prandom_seed_state(&random, 8);
	for (round = 0; round < 2 * SZ_4K; round++) {
		u32 length = prandom_u32_state(&random) % (round % 3 ? 200 : SZ_4K);
		u32 start = MARGIN + prandom_u32_state(&random) % ALIGNMENTS;
		u8 *to = ends.to + start + (round < SZ_4K ? round : round % 33);

		sluice_copy(to, ends.from + start, length);
		KUNIT_ASSERT_TRUE_MSG(test, was_copied(to, ends.from + start, length),
				      "round %u", round);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(a_sum_is_the_kernels_at_every_length_and_alignment),
	KUNIT_CASE_SLOW(a_copy_is_exact_at_every_distance),
	{}
};

static struct kunit_suite suite = { .name = "sluice-copy", .test_cases = cases };
kunit_test_suite(suite);
