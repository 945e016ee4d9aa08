// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer's errors, flushes, drains and purges. */
#include "consumer-rig.h"
#include "transport/cq.h"

static void post_receives(struct rig *rig, struct ib_qp *qp, u32 first, u32 count)
{
	while (count--)
		KUNIT_ASSERT_EQ(rig->test, rig_receive(rig, qp, first++, NULL), 0);
}

static void post_sends(struct rig *rig, struct ib_qp *qp, u32 first, u32 count, int flags)
{
	while (count--)
		KUNIT_ASSERT_EQ(rig->test, rig_send(rig, qp, first++, NULL, flags), 0);
}

static void the_failing_wr_completes_first(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cq *cq = rig_pooled_cq(rig, 0, IB_POLL_SOFTIRQ);
	struct rig_pair pair = rig_connect(rig, cq, cq, NULL, 8);
	struct ib_sge sge;
	struct ib_rdma_wr write = {
		.wr = { .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_RDMA_WRITE },
		.rkey = rig->pd->local_dma_lkey,
	};
	u8 *buffer = rig_buffer(rig, 16, &sge);

	/* The local key reaches all memory, so it must be worth nothing to a peer. */
	buffer[0] = 1;
	sge.length = 8;
	write.remote_addr = sge.addr + 8;
	post_receives(rig, pair.a, 10, 4);
	post_sends(rig, pair.a, 0, 1, 0);
	KUNIT_ASSERT_EQ(test, rig_post(rig, pair.a, 1, &write.wr), 0);
	post_sends(rig, pair.a, 2, 2, 0);
	post_sends(rig, pair.a, 4, 2, IB_SEND_SIGNALED);
	post_receives(rig, pair.b, 20, 1);

	rig_expect_run(rig, 2, 4, IB_WC_WR_FLUSH_ERR);
	rig_expect_run(rig, 10, 4, IB_WC_WR_FLUSH_ERR);
	KUNIT_EXPECT_LT(test, rig_expect(rig, 1, IB_WC_REM_ACCESS_ERR)->order,
			min(rig->results[2].order, rig->results[10].order));
	KUNIT_EXPECT_PTR_EQ(test, rig->results[2].wc.qp, pair.a);
	KUNIT_EXPECT_EQ(test, rig->results[0].times, 0);
	KUNIT_EXPECT_EQ(test, buffer[8], 0);
	rig_await(rig, test_bit(IB_EVENT_QP_ACCESS_ERR, &rig->events));
}

static void an_overrun_fails_the_qp_but_lets_it_drain(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cq *roomy = rig_cq(rig, 32, IB_POLL_SOFTIRQ);
	struct ib_cq *small = rig_cq(rig, 4, IB_POLL_DIRECT);
	struct rig_pair pair = rig_connect(rig, roomy, small, NULL, 8);

	post_receives(rig, pair.b, 0, 7);
	post_sends(rig, pair.a, 10, 5, 0);
	rig_await(rig, test_bit(IB_EVENT_QP_FATAL, &rig->events));
	ib_drain_qp(pair.b);
	rig_expect_run(rig, 0, 5, IB_WC_SUCCESS);
	rig_expect_run(rig, 5, 2, IB_WC_WR_FLUSH_ERR);
}

static void draining_returns_after_the_last_flush(struct kunit *test)
{
	static const enum ib_poll_context contexts[] = {
		IB_POLL_SOFTIRQ, IB_POLL_WORKQUEUE, IB_POLL_DIRECT
	};
	struct rig *rig = test->priv;
	struct rig_pair pair;
	struct ib_cq *cq;
	u32 i, first;

	for (i = 0; i < ARRAY_SIZE(contexts); i++) {
		first = 14 * i;
		cq = rig_cq(rig, 32, contexts[i]);
		pair = rig_connect(rig, cq, cq, NULL, 8);
		post_sends(rig, pair.a, first, 7, 0);
		post_receives(rig, pair.a, first + 7, 7);
		ib_drain_qp(pair.a);
		KUNIT_ASSERT_EQ(test, atomic_read(&rig->completions), first + 14);
		rig_expect_run(rig, first, 7, IB_WC_WR_FLUSH_ERR);
		rig_expect_run(rig, first + 7, 7, IB_WC_WR_FLUSH_ERR);
		ib_drain_qp(pair.a);
		KUNIT_EXPECT_EQ(test, atomic_read(&rig->completions), first + 14);
	}
}

static void draining_leaves_an_srq_its_receives(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cq *cq = rig_pooled_cq(rig, 0, IB_POLL_WORKQUEUE);
	struct ib_srq *srq = rig_srq(rig, 8);
	struct rig_pair drained = rig_connect(rig, cq, cq, srq, 8);
	struct rig_pair other = rig_connect(rig, cq, cq, srq, 8);
	unsigned long deadline;

	post_receives(rig, drained.b, 0, 4);
	post_sends(rig, drained.a, 10, 1, IB_SEND_SIGNALED);
	rig_expect(rig, 10, IB_WC_SUCCESS);
	post_sends(rig, drained.b, 20, 2, 0);

	/* The core gives up on the event after a minute. */
	deadline = jiffies + RIG_PATIENCE;
	ib_drain_qp(drained.b);
	KUNIT_EXPECT_TRUE(test, time_before(jiffies, deadline));
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->completions), 4);
	rig_await(rig, test_bit(IB_EVENT_QP_LAST_WQE_REACHED, &rig->events));
	rig_expect_run(rig, 20, 2, IB_WC_WR_FLUSH_ERR);

	rig_destroy_qp(rig, drained.b);
	post_sends(rig, other.a, 30, 3, 0);
	rig_expect_run(rig, 0, 4, IB_WC_SUCCESS);
	KUNIT_EXPECT_PTR_EQ(test, rig->results[1].wc.qp, other.b);
}

/* Three receivers take turns in a CQ that nobody polls, and two of them go away. */
static void destroy_and_reset_purge_only_their_own(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cq *senders = rig_pooled_cq(rig, 0, IB_POLL_SOFTIRQ);
	struct ib_cq *cq = rig_cq(rig, 32, IB_POLL_DIRECT);
	struct rig_pair pairs[3];
	u32 i, round;

	for (i = 0; i < 3; i++)
		pairs[i] = rig_connect(rig, senders, cq, NULL, 8);
	for (round = 0; round < 5; round++)
		for (i = 0; i < 3; i++) {
			post_receives(rig, pairs[i].b, 10 * i + round, 1);
			post_sends(rig, pairs[i].a, 100 + 10 * i + round, 1, IB_SEND_SIGNALED);
			rig_expect(rig, 100 + 10 * i + round, IB_WC_SUCCESS);
		}
	post_receives(rig, pairs[0].b, 5, 3);
	rig_move(rig, pairs[0].b, IB_QPS_ERR);
	rig_destroy_qp(rig, pairs[0].b);
	rig_move(rig, pairs[2].b, IB_QPS_RESET);

	KUNIT_EXPECT_EQ(test, ib_process_cq_direct(cq, -1), 5);
	rig_expect_run(rig, 10, 5, IB_WC_SUCCESS);
}

/* The handlers are held up while the QPs get more completions than their CQ has room for. */
static void overfill_a_pooled_cq(struct kunit *test, enum ib_wc_status status)
{
	enum { PAIRS = 6, DEPTH = 512, TOTAL = 2 * PAIRS * DEPTH };
	struct rig *rig = test->priv;
	struct ib_cq *cq = rig_pooled_cq(rig, 0, IB_POLL_WORKQUEUE);
	struct rig_pair pairs[PAIRS];
	u32 i, first;

	KUNIT_ASSERT_LT(test, cq->cqe, TOTAL - DEPTH);
	for (i = 0; i < PAIRS; i++)
		pairs[i] = rig_connect(rig, cq, cq, NULL, DEPTH);
	reinit_completion(&rig->gate);
	for (i = 0; i < PAIRS; i++) {
		first = 2 * i * DEPTH;
		post_receives(rig, status ? pairs[i].a : pairs[i].b, first, DEPTH);
		post_sends(rig, pairs[i].a, first + DEPTH, DEPTH, status ? 0 : IB_SEND_SIGNALED);
		if (status)
			rig_move(rig, pairs[i].a, IB_QPS_ERR);
	}
	rig_await(rig, !list_empty(&to_sluice_cq(cq)->waiters));
	complete_all(&rig->gate);

	for (first = 0; first < TOTAL; first += DEPTH)
		rig_expect_run(rig, first, DEPTH, status);
	for (i = 0; i < PAIRS; i++)
		ib_drain_qp(pairs[i].a);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->completions), TOTAL);
	KUNIT_EXPECT_EQ(test, rig->events, 0);
}

static void a_mass_flush_into_a_pooled_cq_loses_nothing(struct kunit *test)
{
	overfill_a_pooled_cq(test, IB_WC_WR_FLUSH_ERR);
}

static void traffic_waits_for_room_in_a_pooled_cq(struct kunit *test)
{
	overfill_a_pooled_cq(test, IB_WC_SUCCESS);
}

static struct kunit_case consumer_flush_cases[] = {
	KUNIT_CASE_PARAM(the_failing_wr_completes_first, rig_links),
	KUNIT_CASE_PARAM(an_overrun_fails_the_qp_but_lets_it_drain, rig_links),
	KUNIT_CASE_PARAM(draining_returns_after_the_last_flush, rig_links),
	KUNIT_CASE_PARAM(draining_leaves_an_srq_its_receives, rig_links),
	KUNIT_CASE_PARAM(destroy_and_reset_purge_only_their_own, rig_links),
	KUNIT_CASE_PARAM_ATTR(a_mass_flush_into_a_pooled_cq_loses_nothing, rig_links,
			      { .speed = KUNIT_SPEED_SLOW }),
	KUNIT_CASE_PARAM_ATTR(traffic_waits_for_room_in_a_pooled_cq, rig_links,
			      { .speed = KUNIT_SPEED_SLOW }),
	{}
};

static struct kunit_suite consumer_flush_suite = {
	.name = "sluice-consumer-flush",
	.init = rig_init,
	.test_cases = consumer_flush_cases,
};

kunit_test_suite(consumer_flush_suite);
