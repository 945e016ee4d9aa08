// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Rings: their counts wrap, and a corrupt record never leads outside the ring. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "memory/ring.h"
#include "transport/rq.h"

static void size_is_the_next_power_of_two(struct kunit *test)
{
	static const u32 sizes[][2] = { { 0, 1 }, { 1, 1 }, { 3, 4 }, { 64, 64 }, { 65, 128 } };
	struct sluice_ring ring;
	int i;

	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		KUNIT_ASSERT_EQ(test, sluice_ring_create(&ring, sizes[i][0], 16, NULL), 0);
		KUNIT_EXPECT_EQ(test, ring.size, sizes[i][1]);
		KUNIT_EXPECT_EQ(test, ring.record->state, SLUICE_RING_CLOSED);
		sluice_ring_destroy(&ring);
	}
}

static void entries_keep_their_order_across_wrap_and_resize(struct kunit *test)
{
	u32 produced = U32_MAX - 100, consumed = produced;
	struct sluice_ring ring, other;
	struct rnd_state random;
	int step;

	prandom_seed_state(&random, 1);
	KUNIT_ASSERT_EQ(test, sluice_ring_create(&ring, 8, sizeof(u32), NULL), 0);
	sluice_ring_set_producer(&ring, produced);
	sluice_ring_set_consumer(&ring, consumed);

	for (step = 0; step < 2000; step++) {
		u32 choice = prandom_u32_state(&random) % 32;
		u32 held = produced - consumed;

		KUNIT_EXPECT_EQ(test, sluice_ring_filled(&ring, consumed), held);
		KUNIT_EXPECT_EQ(test, sluice_ring_used(&ring, produced), held);
		if (!choice) {
			KUNIT_ASSERT_EQ(test, sluice_ring_create(&other, held + step % 9,
								 sizeof(u32), NULL), 0);
			sluice_ring_copy(&other, &ring, consumed, held);
			swap(ring, other);
			sluice_ring_destroy(&other);
		} else if (choice & 1 && held < ring.size) {
			*(u32 *)sluice_ring_entry(&ring, produced) = produced;
			sluice_ring_set_producer(&ring, ++produced);
		} else if (held) {
			KUNIT_EXPECT_EQ(test, *(u32 *)sluice_ring_entry(&ring, consumed), consumed);
			sluice_ring_set_consumer(&ring, ++consumed);
		}
	}
	KUNIT_EXPECT_LT(test, consumed, 2000);
	sluice_ring_destroy(&ring);
}

static void a_corrupt_record_is_noticed(struct kunit *test)
{
	struct sluice_ring ring;

	KUNIT_ASSERT_EQ(test, sluice_ring_create(&ring, 8, 16, NULL), 0);
	ring.record->producer = 8;
	KUNIT_EXPECT_EQ(test, sluice_ring_filled(&ring, 0), 8);
	ring.record->producer = 9;
	KUNIT_EXPECT_EQ(test, sluice_ring_filled(&ring, 0), -EIO);
	ring.record->producer = U32_MAX;
	KUNIT_EXPECT_EQ(test, sluice_ring_filled(&ring, 0), -EIO);
	ring.record->consumer = 1;
	KUNIT_EXPECT_EQ(test, sluice_ring_used(&ring, 0), 8);
	sluice_ring_destroy(&ring);
}

static void a_receive_is_copied_within_its_limits(struct kunit *test)
{
	struct sluice_receive *receive = kunit_kzalloc(test, struct_size(receive, sge, 2),
						       GFP_KERNEL);
	struct sluice_recv_wqe *wqe;
	struct sluice_rq rq = {};
	struct sluice_sge *sge;

	KUNIT_ASSERT_NOT_NULL(test, receive);
	KUNIT_ASSERT_EQ(test, sluice_rq_create(&rq, 2, 2, NULL), 0);
	KUNIT_EXPECT_EQ(test, sluice_rq_take(&rq, receive, 0), 0);

	wqe = sluice_ring_entry(&rq.ring, 0);
	sge = (struct sluice_sge *)(wqe + 1);
	*wqe = (struct sluice_recv_wqe){ .wr_id = 7, .num_sge = 2 };
	sge[0].length = U32_MAX;
	sge[1].length = 2;
	wqe = sluice_ring_entry(&rq.ring, 1);
	*wqe = (struct sluice_recv_wqe){ .wr_id = 8, .num_sge = 3 };
	sluice_ring_set_producer(&rq.ring, 2);

	KUNIT_EXPECT_EQ(test, sluice_rq_take(&rq, receive, 0), 2);
	KUNIT_EXPECT_EQ(test, receive->wr_id, 7);
	KUNIT_EXPECT_EQ(test, receive->capacity, U32_MAX);
	KUNIT_EXPECT_FALSE(test, receive->malformed);
	KUNIT_EXPECT_EQ(test, sluice_rq_take(&rq, receive, 0), 1);
	KUNIT_EXPECT_EQ(test, receive->capacity, 0);
	KUNIT_EXPECT_TRUE(test, receive->malformed);
	KUNIT_EXPECT_EQ(test, rq.ring.record->consumer, 2);
	sluice_ring_destroy(&rq.ring);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(size_is_the_next_power_of_two),
	KUNIT_CASE(entries_keep_their_order_across_wrap_and_resize),
	KUNIT_CASE(a_corrupt_record_is_noticed),
	KUNIT_CASE(a_receive_is_copied_within_its_limits),
	{}
};

static struct kunit_suite suite = { .name = "sluice-ring", .test_cases = cases };
kunit_test_suite(suite);
