// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer in strict mode. */
#include "consumer-rig.h"
#include "device.h"
#include "strict/findings.h"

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
	KUNIT_CASE_PARAM(kinds_are_named_as_users_type_them, rig_links),
	{}
};

static struct kunit_suite consumer_strict_suite = {
	.name = "sluice-consumer-strict",
	.init = rig_init,
	.test_cases = consumer_strict_cases,
};

kunit_test_suite(consumer_strict_suite);
