// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The target's receive pool, on a pretend device whose SRQ can refuse, fail and lose receives. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "pool.h"

#define CAPACITY 1024
#define LARGE_CAP 4096

struct rig {
	struct ib_device device;
	struct ib_pd pd;
	struct ib_srq srq;
	struct ib_qp qp;
	struct nvs_counters counters;
	struct nvs_consumer consumer;
	struct nvs_pool pool;
	struct list_head held;
	u32 held_count;

	spinlock_t lock; /* guards the rest, which the pool's worker reaches too */
	struct ib_cqe *ring[CAPACITY];
	u32 head, tail;
	u32 limit;
	u32 posts;
	/* Receives that the device takes before it refuses; negative for any number. */
	int allowance;
};

static int rig_post(struct rig *rig, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	spin_lock(&rig->lock);
	rig->posts++;
	for (; wr && rig->allowance && rig->tail - rig->head < CAPACITY; wr = wr->next) {
		rig->ring[rig->tail++ % CAPACITY] = wr->wr_cqe;
		rig->allowance -= rig->allowance > 0;
	}
	spin_unlock(&rig->lock);
	*bad = wr;
	return wr ? -ENOMEM : 0;
}

static int rig_post_srq_recv(struct ib_srq *srq, const struct ib_recv_wr *wr,
			     const struct ib_recv_wr **bad)
{
	return rig_post(container_of(srq, struct rig, srq), wr, bad);
}

static int rig_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad)
{
	return rig_post(container_of(qp, struct rig, qp), wr, bad);
}

static int rig_modify_srq(struct ib_srq *srq, struct ib_srq_attr *attr,
			  enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct rig *rig = container_of(srq, struct rig, srq);

	spin_lock_irq(&rig->lock);
	rig->limit = attr->srq_limit;
	spin_unlock_irq(&rig->lock);
	return 0;
}

static void rig_hold(struct nvs_consumer *consumer, struct nvs_buffer *buffer,
		     enum ib_wc_status status)
{
	struct rig *rig = container_of(consumer, struct rig, consumer);

	list_add_tail(&buffer->link, &rig->held);
	rig->held_count++;
}

static void rig_allow(struct rig *rig, int allowance)
{
	spin_lock_irq(&rig->lock);
	rig->allowance = allowance;
	spin_unlock_irq(&rig->lock);
}

/* Run the pool's worker now if it is due at any time, and wait for it. */
static void rig_settle(struct rig *rig)
{
	flush_delayed_work(&rig->pool.tend);
}

/* A message takes the oldest receive. NULL stands for an RNR NAK. */
static struct ib_cqe *rig_take(struct rig *rig)
{
	struct ib_cqe *cqe = NULL;

	spin_lock_irq(&rig->lock);
	if (rig->head != rig->tail)
		cqe = rig->ring[rig->head++ % CAPACITY];
	if (cqe && rig->tail - rig->head < rig->limit) {
		rig->limit = 0;
		nvs_pool_limit_reached(&rig->pool);
	}
	spin_unlock_irq(&rig->lock);
	return cqe;
}

static void rig_complete(struct rig *rig, struct ib_cqe *cqe, enum ib_wc_status status)
{
	struct ib_wc wc = { .wr_cqe = cqe, .status = status, .qp = &rig->qp, .byte_len = 64 };

	cqe->done(NULL, &wc);
}

static void rig_receive(struct kunit *test, u32 count)
{
	struct rig *rig = test->priv;
	struct ib_cqe *cqe;

	while (count--) {
		cqe = rig_take(rig);
		KUNIT_ASSERT_NOT_NULL(test, cqe);
		rig_complete(rig, cqe, IB_WC_SUCCESS);
		rig_settle(rig);
	}
}

static void rig_put(struct rig *rig, u32 count)
{
	struct nvs_buffer *buffer;

	for (; count && rig->held_count; count--, rig->held_count--) {
		buffer = list_first_entry(&rig->held, struct nvs_buffer, link);
		list_del(&buffer->link);
		nvs_buffer_put(buffer);
	}
}

static void rig_pass(struct kunit *test, u32 count)
{
	while (count--) {
		rig_receive(test, 1);
		rig_put(test->priv, 1);
	}
}

static u32 rig_count(struct rig *rig, enum nvs_buffer_state state)
{
	u32 count[NVS_BUFFER_STATES] = {};

	nvs_pool_census(&rig->pool, count);
	return count[state];
}

/* The pool's books must agree with what the device and the consumer hold. Returns the total. */
static u32 rig_audit(struct kunit *test, u32 taken)
{
	u32 count[NVS_BUFFER_STATES], in_device, spares = 0;
	struct rig *rig = test->priv;
	struct list_head *entry;

	spin_lock_irq(&rig->pool.lock);
	memcpy(count, rig->pool.count, sizeof(count));
	in_device = rig->tail - rig->head + taken;
	list_for_each(entry, &rig->pool.lists[NVS_BUFFER_SPARE])
		spares++;
	spin_unlock_irq(&rig->pool.lock);

	KUNIT_ASSERT_EQ(test, count[NVS_BUFFER_POSTED] + count[NVS_BUFFER_OVERDUE], in_device);
	KUNIT_ASSERT_EQ(test, count[NVS_BUFFER_IN_USE], rig->held_count);
	KUNIT_ASSERT_EQ(test, count[NVS_BUFFER_SPARE], spares);
	return in_device + rig->held_count + spares;
}

static struct rig *rig_share(struct kunit *test, u32 promised, u32 cap)
{
	struct rig *rig = test->priv;

	KUNIT_ASSERT_EQ(test, nvs_pool_start_shared(&rig->pool, &rig->srq, CAPACITY), 0);
	nvs_pool_promise(&rig->pool, promised, cap);
	rig_settle(rig);
	return rig;
}

static int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);

	if (!rig)
		return -ENOMEM;
	rig->device.ops.post_srq_recv = rig_post_srq_recv;
	rig->device.ops.post_recv = rig_post_recv;
	rig->device.ops.modify_srq = rig_modify_srq;
	rig->pd.device = &rig->device;
	rig->srq.device = &rig->device;
	rig->qp.device = &rig->device;
	rig->qp.qp_context = &rig->consumer;
	rig->consumer.receive = rig_hold;
	rig->allowance = -1;
	INIT_LIST_HEAD(&rig->held);
	spin_lock_init(&rig->lock);
	nvs_pool_init(&rig->pool, &rig->pd, &rig->counters, SZ_4K);
	test->priv = rig;
	return 0;
}

static void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;

	if (!rig)
		return;
	nvs_pool_stop(&rig->pool);
	rig_put(rig, U32_MAX);
	nvs_pool_destroy(&rig->pool);
}

static void starts_small_and_reposts_in_batches(struct kunit *test)
{
	struct rig *rig = rig_share(test, 1000, LARGE_CAP);

	KUNIT_EXPECT_EQ(test, rig_audit(test, 0), NVS_POOL_FLOOR);
	KUNIT_EXPECT_EQ(test, rig->limit, NVS_POOL_FLOOR / 2);

	rig->posts = 0;
	rig_pass(test, 20 * NVS_POOL_BATCH);
	KUNIT_EXPECT_EQ(test, rig->posts, 20);
	KUNIT_EXPECT_EQ(test, rig_audit(test, 0), NVS_POOL_FLOOR);
}

static void doubles_on_the_limit_event(struct kunit *test)
{
	struct rig *rig = rig_share(test, 500, LARGE_CAP);
	u32 taken, burst = NVS_POOL_FLOOR / 2 + 1;

	/* A burst that no handler has seen yet: only the event can tell. */
	for (taken = 0; taken < burst; taken++)
		KUNIT_ASSERT_NOT_NULL(test, rig_take(rig));
	rig_settle(rig);

	KUNIT_EXPECT_EQ(test, atomic64_read(&rig->counters.limit_events), 1);
	KUNIT_EXPECT_EQ(test, rig_audit(test, taken), 2 * NVS_POOL_FLOOR);
	KUNIT_EXPECT_EQ(test, rig->limit, NVS_POOL_FLOOR);
}

static void keeps_its_promise_and_no_more(struct kunit *test)
{
	struct rig *rig = rig_share(test, 300, LARGE_CAP);

	rig_receive(test, 300);
	KUNIT_EXPECT_EQ(test, rig_audit(test, 0), 300 + NVS_POOL_FLOOR);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_POSTED), NVS_POOL_FLOOR);

	/* Once grown, it takes the whole load again without the worker's help. */
	rig_put(rig, 300);
	KUNIT_EXPECT_GE(test, rig_count(rig, NVS_BUFFER_POSTED), 300);
}

static void stops_at_the_cap(struct kunit *test)
{
	struct rig *rig = rig_share(test, 1000, 250);

	rig_receive(test, 250);
	KUNIT_EXPECT_NULL(test, rig_take(rig));
	KUNIT_EXPECT_EQ(test, rig_audit(test, 0), 250);
	rig_put(rig, 1);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_POSTED), 1);
}

static void shrinks_only_when_quiet(struct kunit *test)
{
	struct rig *rig = rig_share(test, 300, LARGE_CAP);

	rig_receive(test, 300);
	rig_put(rig, 300);
	nvs_pool_review(&rig->pool, 300);
	KUNIT_EXPECT_EQ(test, nvs_pool_surplus(&rig->pool), 0);

	nvs_pool_review(&rig->pool, 0);
	KUNIT_EXPECT_EQ(test, nvs_pool_surplus(&rig->pool), 300);
	rig_pass(test, 300);
	nvs_pool_review(&rig->pool, 0);
	KUNIT_EXPECT_EQ(test, rig_audit(test, 0), NVS_POOL_FLOOR);
}

static void keeps_what_the_device_refuses(struct kunit *test)
{
	struct rig *rig = rig_share(test, 1000, LARGE_CAP);

	rig_allow(rig, 5);
	rig_pass(test, NVS_POOL_BATCH);
	KUNIT_EXPECT_GT(test, atomic64_read(&rig->counters.post_failures), 0);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_POSTED),
			NVS_POOL_FLOOR - NVS_POOL_BATCH + 5);
	rig_audit(test, 0);

	/* No further traffic comes to its help. */
	rig_allow(rig, -1);
	rig_settle(rig);
	rig_settle(rig);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_POSTED), NVS_POOL_FLOOR);
}

static void retries_failed_allocations(struct kunit *test)
{
	struct rig *rig = rig_share(test, 1000, LARGE_CAP);

	/* The page allocator has no block of this size. */
	WRITE_ONCE(rig->pool.data_size, SZ_1G);
	rig_receive(test, NVS_POOL_FLOOR);
	KUNIT_EXPECT_GT(test, atomic64_read(&rig->counters.alloc_failures), 0);
	KUNIT_EXPECT_EQ(test, rig_audit(test, 0), NVS_POOL_FLOOR);

	WRITE_ONCE(rig->pool.data_size, SZ_4K);
	rig_settle(rig);
	rig_settle(rig);
	KUNIT_EXPECT_GE(test, rig_count(rig, NVS_BUFFER_POSTED), NVS_POOL_FLOOR);
}

static void replaces_a_receive_that_the_device_keeps(struct kunit *test)
{
	struct rig *rig = rig_share(test, 1000, LARGE_CAP);
	struct ib_cqe *kept = rig_take(rig);

	rig_pass(test, 1);
	nvs_pool_review(&rig->pool, 0);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_OVERDUE), 0);
	nvs_pool_review(&rig->pool, 0);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_OVERDUE), 1);
	KUNIT_EXPECT_EQ(test, rig->tail - rig->head, NVS_POOL_FLOOR);

	rig_complete(rig, kept, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_OVERDUE), 0);
	rig_audit(test, 0);
}

static void private_pool_reposts_until_its_qp_fails(struct kunit *test)
{
	struct rig *rig = test->priv;

	KUNIT_ASSERT_EQ(test, nvs_pool_start_private(&rig->pool, &rig->qp, 32), 0);
	rig_receive(test, 32);
	rig_put(rig, 31);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_POSTED), 31);

	rig_complete(rig, rig_take(rig), IB_WC_WR_FLUSH_ERR);
	rig_put(rig, 2);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_POSTED), 30);
	KUNIT_EXPECT_EQ(test, rig_audit(test, 0), 32);
}

static void balances_its_books_under_any_history(struct kunit *test)
{
	const u32 promised = 300, cap = 500;
	struct rig *rig = rig_share(test, promised, cap);
	struct rnd_state seed;
	struct ib_cqe *cqe;
	u32 step, n;

	prandom_seed_state(&seed, 0x5eed);
	for (step = 0; step < 1000; step++) {
		n = prandom_u32_state(&seed) % 64;
		switch (prandom_u32_state(&seed) % 8) {
		case 0 ... 2:
			while (n-- && rig->held_count < promised && (cqe = rig_take(rig)))
				rig_complete(rig, cqe, n % 7 ? IB_WC_SUCCESS : IB_WC_WR_FLUSH_ERR);
			break;
		case 3 ... 5:
			rig_put(rig, n);
			break;
		case 6:
			rig_allow(rig, n % 2 ? -1 : n / 2);
			break;
		default:
			nvs_pool_review(&rig->pool, 4 * n);
		}
		KUNIT_ASSERT_LE(test, rig_audit(test, 0), promised + NVS_POOL_FLOOR);
	}

	rig_allow(rig, -1);
	rig_put(rig, U32_MAX);
	nvs_pool_review(&rig->pool, 0);
	KUNIT_EXPECT_GE(test, rig_count(rig, NVS_BUFFER_POSTED), NVS_POOL_FLOOR);
	KUNIT_EXPECT_EQ(test, rig_count(rig, NVS_BUFFER_OVERDUE), 0);
}

static struct kunit_case target_pool_cases[] = {
	KUNIT_CASE(starts_small_and_reposts_in_batches),
	KUNIT_CASE(doubles_on_the_limit_event),
	KUNIT_CASE(keeps_its_promise_and_no_more),
	KUNIT_CASE(stops_at_the_cap),
	KUNIT_CASE(shrinks_only_when_quiet),
	KUNIT_CASE(keeps_what_the_device_refuses),
	KUNIT_CASE(retries_failed_allocations),
	KUNIT_CASE(replaces_a_receive_that_the_device_keeps),
	KUNIT_CASE(private_pool_reposts_until_its_qp_fails),
	KUNIT_CASE(balances_its_books_under_any_history),
	{}
};

static struct kunit_suite target_pool_suite = {
	.name = "target-pool",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = target_pool_cases,
};

kunit_test_suite(target_pool_suite);
