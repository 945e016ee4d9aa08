// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer in strict mode. */
#include "consumer-rig.h"
#include "device.h"
#include "strict/strict.h"
#include "transport/dispatch.h"
#include "verbs/qp.h"

static struct rig_pair connect_strictly(struct rig *rig, struct ib_cq *cq, u32 depth)
{
	WRITE_ONCE(to_sluice(rig->ibdev)->settings.strict, true);
	return rig_connect(rig, cq, rig_cq(rig, 64, IB_POLL_SOFTIRQ), NULL, depth);
}

static void a_slot_comes_back_with_a_polled_completion(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rig_pair pair = connect_strictly(rig, rig_cq(rig, 8, IB_POLL_DIRECT), 4);
	u32 id;

	for (id = 0; id < 4; id++) {
		KUNIT_ASSERT_EQ(test, rig_receive(rig, pair.b, 10 + id, NULL), 0);
		KUNIT_ASSERT_EQ(test, rig_send(rig, pair.a, id, NULL,
					       id == 2 ? IB_SEND_SIGNALED : 0), 0);
	}
	rig_expect_run(rig, 10, 4, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, rig_send(rig, pair.a, 4, NULL, 0), -ENOMEM);

	rig->polled = pair.a->send_cq;
	rig_expect(rig, 2, IB_WC_SUCCESS);
	for (id = 4; id < 7; id++)
		KUNIT_EXPECT_EQ(test, rig_send(rig, pair.a, id, NULL, IB_SEND_SIGNALED), 0);
	KUNIT_EXPECT_EQ(test, rig_send(rig, pair.a, 7, NULL, 0), -ENOMEM);
	rig_move(rig, pair.a, IB_QPS_ERR);
	rig_expect_run(rig, 4, 3, IB_WC_WR_FLUSH_ERR);
}

static void a_post_with_irqs_off_is_done_and_drained(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rig_pair pair = connect_strictly(rig, rig_cq(rig, 16, IB_POLL_SOFTIRQ), 8);
	struct ib_sge from, to;
	u8 *sent = rig_buffer(rig, 3000, &from), *received = rig_buffer(rig, 3000, &to);
	int err;

	memset(sent, 0x5a, from.length);
	KUNIT_ASSERT_EQ(test, rig_receive(rig, pair.b, 10, &to), 0);
	local_irq_disable();
	err = rig_send(rig, pair.a, 0, &from, IB_SEND_SIGNALED);
	local_irq_enable();
	KUNIT_ASSERT_EQ(test, err, 0);
	rig_expect(rig, 0, IB_WC_SUCCESS);
	KUNIT_EXPECT_MEMEQ(test, sent, received, from.length);

	KUNIT_ASSERT_EQ(test, rig_send(rig, pair.a, 1, &from, 0), 0);
	ib_drain_qp(pair.a);
	rig_expect(rig, 1, IB_WC_WR_FLUSH_ERR);
}

static void let_go_of_queue(void *sender)
{
	struct sluice_qp *qp = sender;

	guard(spinlock_bh)(&qp->sq.lock);
	WRITE_ONCE(qp->sq.owned, false);
}

static bool take_idle_queue(struct sluice_qp *qp)
{
	guard(spinlock_bh)(&qp->sq.lock);
	if (qp->sq.owned || sluice_order_pending(&qp->flow.order[false]))
		return false;

	WRITE_ONCE(qp->sq.owned, true);
	return true;
}

/* Until the case ends, @qp looks like one that is never done with sending. */
static void feign_sending(struct rig *rig, struct sluice_qp *qp)
{
	rig_await(rig, take_idle_queue(qp));
	KUNIT_ASSERT_EQ(rig->test, kunit_add_action_or_reset(rig->test, let_go_of_queue, qp), 0);
}

/* An empty READ, with the connection's first PSN. */
static void receive_read(struct sluice_qp *qp)
{
	struct sluice_cursor nothing = sluice_cursor_flat(NULL);
	struct sluice_burst read = {
		.path = &qp->attr.path,
		.payload = &nothing,
		.service = qp->service,
		.op = SLUICE_OP_READ,
		.flags = SLUICE_BURST_ONLY,
		.pkey = sluice_qp_pkey(qp),
		.qpn = qp->qpn,
		.packets = 1,
		.mtu = qp->attr.mtu,
	};

	guard(rcu)();
	local_bh_disable();
	sluice_qp_receive(qp, &read);
	local_bh_enable();
}

static bool has_answered(struct sluice_qp *qp)
{
	guard(spinlock_bh)(&qp->responder.lock);
	return qp->responder.msn && !qp->responder.unsent_replies;
}

static void a_read_waits_for_its_sender_until_it_is_repeated(struct kunit *test)
{
	struct ib_rdma_wr read = {
		.wr = { .opcode = IB_WR_RDMA_READ, .send_flags = IB_SEND_SIGNALED },
	};
	struct rig *rig = test->priv;
	struct sluice_qp *a, *b;
	struct rig_pair pair;

	rig->timeout = 0;
	pair = connect_strictly(rig, rig_cq(rig, 8, IB_POLL_SOFTIRQ), 4);
	a = to_sluice_qp(pair.a);
	b = to_sluice_qp(pair.b);

	/* The real request is lost, so that the case can choose when its copies come. */
	rig_move(rig, pair.b, IB_QPS_RESET);
	KUNIT_ASSERT_EQ(test, rig_post(rig, pair.a, 0, &read.wr), 0);
	rig_await(rig, READ_ONCE(a->sq.sent_psn));
	feign_sending(rig, a);
	rig_connect_qp(rig, pair.b, pair.a->qp_num);

	receive_read(b);
	rig_await(rig, atomic_read(&b->strict->ticks) > 10 || has_answered(b));
	KUNIT_ASSERT_FALSE(test, has_answered(b));
	receive_read(b);
	rig_expect(rig, 0, IB_WC_SUCCESS);
}

/* The READ is from another host, whose QP has the number of a busy one here. */
static void a_read_waits_for_no_other_sender(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rig_pair pair = connect_strictly(rig, rig_cq(rig, 8, IB_POLL_SOFTIRQ), 4);

	feign_sending(rig, to_sluice_qp(pair.a));
	receive_read(to_sluice_qp(pair.b));
	rig_await(rig, has_answered(to_sluice_qp(pair.b)));
}

static void kinds_are_named_as_users_type_them(struct kunit *test)
{
	static const char *const wrong[] = {
		"buffer", "no-receive,x", "no-receives", "1", "a-word-longer-than-that-of-any-kind",
	};
	unsigned int kinds = 0;
	int i;

	KUNIT_EXPECT_EQ(test, sluice_finding_kinds_parse(" cq-overrun, no-receive,\n", &kinds), 0);
	for (i = 0; i < ARRAY_SIZE(wrong); i++)
		KUNIT_EXPECT_EQ(test, sluice_finding_kinds_parse(wrong[i], &kinds), -EINVAL);
	KUNIT_EXPECT_EQ(test, kinds, BIT(SLUICE_FOUND_CQ_OVERRUN) | BIT(SLUICE_FOUND_NO_RECEIVE));
	KUNIT_EXPECT_EQ(test, sluice_finding_kinds_parse("\n", &kinds), 0);
	KUNIT_EXPECT_EQ(test, kinds, 0);
}

static struct kunit_case consumer_strict_cases[] = {
	KUNIT_CASE_PARAM(a_slot_comes_back_with_a_polled_completion, rig_links),
	KUNIT_CASE_PARAM(a_post_with_irqs_off_is_done_and_drained, rig_links),
	KUNIT_CASE_PARAM(a_read_waits_for_its_sender_until_it_is_repeated, rig_links),
	KUNIT_CASE_PARAM(a_read_waits_for_no_other_sender, rig_links),
	KUNIT_CASE_PARAM(kinds_are_named_as_users_type_them, rig_links),
	{}
};

static struct kunit_suite consumer_strict_suite = {
	.name = "sluice-consumer-strict",
	.init = rig_init,
	.test_cases = consumer_strict_cases,
};

kunit_test_suite(consumer_strict_suite);
