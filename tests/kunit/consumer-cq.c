// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Where and how a kernel consumer's completions are handled. */
#include <linux/random.h>
#include <linux/smp.h>

#include "consumer-rig.h"

/* One message, with the ids @id for the send and @id + 1 for the receive. */
struct exchange {
	struct rig *rig;
	struct rig_pair pair;
	u32 id;
	struct ib_sge from, to;
	void *source, *target;
	int error;
};

static void exchange_init(struct exchange *exchange, struct rig *rig, struct ib_cq *cq,
			  struct ib_srq *srq, u32 size)
{
	*exchange = (struct exchange){ .rig = rig };
	exchange->source = rig_buffer(rig, size, &exchange->from);
	exchange->target = rig_buffer(rig, size, &exchange->to);
	exchange->pair = rig_connect(rig, cq, cq, srq, 4);
	get_random_bytes(exchange->source, size);
}

static int exchange_post(void *data)
{
	struct exchange *ex = data;

	return rig_receive(ex->rig, ex->pair.b, ex->id + 1, &ex->to) ?:
	       rig_send(ex->rig, ex->pair.a, ex->id, &ex->from, IB_SEND_SIGNALED);
}

/* Returns the receive's result, and makes ready for the next message. */
static const struct rig_result *exchange_check(struct exchange *ex)
{
	const struct rig_result *sent = rig_expect(ex->rig, ex->id, IB_WC_SUCCESS);
	const struct rig_result *received = rig_expect(ex->rig, ex->id + 1, IB_WC_SUCCESS);
	struct kunit *test = ex->rig->test;

	KUNIT_EXPECT_PTR_EQ(test, sent->wc.qp, ex->pair.a);
	KUNIT_EXPECT_EQ(test, sent->wc.opcode, IB_WC_SEND);
	KUNIT_EXPECT_PTR_EQ(test, received->wc.qp, ex->pair.b);
	KUNIT_EXPECT_EQ(test, received->wc.opcode, IB_WC_RECV);
	KUNIT_EXPECT_EQ(test, received->wc.byte_len, ex->from.length);
	KUNIT_EXPECT_EQ(test, memcmp(ex->target, ex->source, ex->from.length), 0);
	memset(ex->target, 0, ex->to.length);
	ex->id += 2;
	return received;
}

static void check_pool(struct kunit *test, enum ib_poll_context context)
{
	struct rig *rig = test->priv;
	const struct rig_result *result;
	struct exchange exchange;
	int vector, cpu;
	u32 id = 0;

	KUNIT_ASSERT_GT(test, num_online_cpus(), 1);
	KUNIT_ASSERT_EQ(test, rig->ibdev->num_comp_vectors, num_online_cpus());
	for (vector = 0; vector < rig->ibdev->num_comp_vectors; vector++) {
		exchange_init(&exchange, rig, rig_pooled_cq(rig, vector, context), NULL, SZ_4K);
		exchange.id = id;
		for_each_online_cpu(cpu) {
			exchange.error = smp_call_on_cpu(cpu, exchange_post, &exchange, false);
			KUNIT_ASSERT_EQ(test, exchange.error, 0);
			result = exchange_check(&exchange);
			KUNIT_EXPECT_EQ_MSG(test, result->cpu, vector, "posted on CPU %d", cpu);
			KUNIT_EXPECT_EQ(test, result->softirq, context == IB_POLL_SOFTIRQ);
		}
		id = exchange.id;
	}
}

static void softirq_handlers_run_on_their_vectors_cpu(struct kunit *test)
{
	check_pool(test, IB_POLL_SOFTIRQ);
}

static void workqueue_handlers_run_on_their_vectors_cpu(struct kunit *test)
{
	check_pool(test, IB_POLL_WORKQUEUE);
}

static void a_direct_cq_waits_to_be_polled(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cq *cq = rig_cq(rig, 16, IB_POLL_DIRECT);
	struct exchange exchange;

	exchange_init(&exchange, rig, cq, NULL, SZ_4K);
	KUNIT_ASSERT_EQ(test, exchange_post(&exchange), 0);
	rig_await(rig, !memcmp(exchange.target, exchange.source, SZ_4K));
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->completions), 0);
	rig->polled = cq;
	KUNIT_EXPECT_FALSE(test, exchange_check(&exchange)->softirq);
}

static void post_and_poll_in_interrupt(void *data)
{
	struct exchange *exchange = data;
	struct ib_wc wc;

	exchange->error = ib_poll_cq(exchange->rig->polled, 1, &wc) ?: exchange_post(exchange);
}

/* On the caller's CPU the function runs with interrupts off, on the others in an interrupt. */
static void posting_and_polling_work_with_irqs_off(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct exchange exchange;
	unsigned long flags;
	int shared, cpu;
	u32 id = 0;

	rig->polled = rig_cq(rig, 16, IB_POLL_DIRECT);
	for (shared = 0; shared < 2; shared++) {
		exchange_init(&exchange, rig, rig->polled, shared ? rig_srq(rig, 4) : NULL,
			      SZ_128K);
		exchange.id = id;
		for_each_online_cpu(cpu) {
			smp_call_function_single(cpu, post_and_poll_in_interrupt, &exchange, true);
			KUNIT_ASSERT_EQ(test, exchange.error, 0);
			exchange_check(&exchange);
		}
		local_irq_save(flags);
		exchange.error = exchange_post(&exchange);
		local_irq_restore(flags);
		KUNIT_ASSERT_EQ(test, exchange.error, 0);
		exchange_check(&exchange);
		id = exchange.id;
	}
}

/* The kernel lends a CPU to starving tasks once a second, too seldom for this many rounds. */
static void deferred_work_leaves_a_cpu_that_its_poster_keeps(struct kunit *test)
{
	unsigned long flags, deadline = jiffies + RIG_PATIENCE / 2;
	struct rig *rig = test->priv;
	struct exchange exchange;

	rig->polled = rig_cq(rig, 16, IB_POLL_DIRECT);
	exchange_init(&exchange, rig, rig->polled, NULL, SZ_4K);
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(0)), 0);
	sched_set_fifo(current);
	for (; exchange.id < 80 && !exchange.error; exchange.id += 2) {
		local_irq_save(flags);
		exchange.error = exchange_post(&exchange);
		local_irq_restore(flags);
		while (atomic_read(&rig->completions) < exchange.id + 2 &&
		       time_before(jiffies, deadline))
			ib_process_cq_direct(rig->polled, -1);
	}
	sched_set_normal(current, 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig->completions), 80);
}

static struct kunit_case consumer_cq_cases[] = {
	KUNIT_CASE_PARAM(softirq_handlers_run_on_their_vectors_cpu, rig_links),
	KUNIT_CASE_PARAM(workqueue_handlers_run_on_their_vectors_cpu, rig_links),
	KUNIT_CASE_PARAM(a_direct_cq_waits_to_be_polled, rig_links),
	KUNIT_CASE_PARAM(posting_and_polling_work_with_irqs_off, rig_links),
	KUNIT_CASE_PARAM(deferred_work_leaves_a_cpu_that_its_poster_keeps, rig_links),
	{}
};

static struct kunit_suite consumer_cq_suite = {
	.name = "sluice-consumer-cq",
	.init = rig_init,
	.test_cases = consumer_cq_cases,
};

kunit_test_suite(consumer_cq_suite);
