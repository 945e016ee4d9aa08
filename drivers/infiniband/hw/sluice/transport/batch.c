// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Work that is done as soon as it is posted never queues up, so each message pays
 * for a system call, an skb, an ACK and its wake-ups by itself. Hardware is slower
 * to start, and its users get batches for nothing.
 *
 * So a busy RC QP now and then lets its posts wait, until the poster turns to
 * waiting itself. A program shows that by polling an empty CQ, and its provider
 * then kicks. A kernel consumer gives up its CPU, which lets a thread run that
 * never preempts. A timer covers all other cases. thrift.c decides when to try.
 */
#include <linux/delay.h>
#include <linux/smpboot.h>
#include <uapi/linux/sched/types.h>

#include "transport/qp.h"

enum {
	/* More would keep a consumer on another CPU idle for longer, and save little. */
	MOST_POSTS = 16,
	/* On the direct link such a copy costs more than company could save. */
	LONG_POST = SZ_32K,
};

/**
 * struct sluice_waiting_room - the QPs whose posts are gathering on one CPU
 * @lock: protects @qps. Taken with IRQs off.
 * @qps: their batches
 * @timer: runs from the arrival of the first
 */
struct sluice_waiting_room {
	spinlock_t lock; /* see above */
	struct list_head qps;
	struct hrtimer timer;
};

static DEFINE_PER_CPU(struct sluice_waiting_room, rooms);
static DEFINE_PER_CPU(struct task_struct *, threads);

static bool should_try(struct sluice_qp *qp)
{
	return sluice_thrift_tries(&qp->sq.batch.thrift) && sluice_qp_is(qp, SLUICE_RELIABLE) &&
	       sluice_qp_may(qp, SLUICE_FETCH) && READ_ONCE(qp->dev->settings.batch) &&
	       !sluice_qp_is_strict(qp);
}

static void run_now(struct sluice_qp *qp, enum sluice_runner runner)
{
	struct sluice_thrift *thrift = &qp->sq.batch.thrift;
	u64 began = sluice_thrift_wants_timing(thrift) ? ktime_get_ns() : 0;

	sluice_qp_kick(qp, runner);
	if (began)
		sluice_thrift_time(thrift, ktime_get_ns() - began);
}

/* Another CPU may be quicker. Either way the QP will be run. */
static void enter(struct sluice_batch *batch)
{
	struct sluice_waiting_room *room = raw_cpu_ptr(&rooms);

	guard(spinlock_irqsave)(&room->lock);
	if (cmpxchg(&batch->room, NULL, room))
		return;

	batch->timed_out = false;
	WRITE_ONCE(batch->since, ktime_get_ns());
	if (list_empty(&room->qps))
		hrtimer_start(&room->timer, SLUICE_LONGEST_WAIT_NS, HRTIMER_MODE_REL_PINNED);
	list_add_tail(&batch->node, &room->qps);
}

static void judge(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	struct sluice_batch *batch = &sq->batch;
	u32 posts = sq->ring.mapping ? READ_ONCE(sq->ring.record->producer) - batch->start :
				       READ_ONCE(batch->posts);
	u64 stall = batch->timed_out ? ktime_get_ns() - READ_ONCE(batch->since) : 0;

	posts = min(posts, sq->ring.size);
	if (posts) {
		sluice_count(qp->dev, SLUICE_BATCHES);
		sluice_count_add(qp->dev, SLUICE_BATCHED_POSTS, posts);
		sluice_count_add(qp->dev, SLUICE_BATCH_TIMEOUTS, !!stall);
	}
	sluice_thrift_judge(&batch->thrift, posts, stall);
	WRITE_ONCE(batch->posts, 0);
}

/*
 * End the batch, if there is one. The caller then runs the QP, whose last look at
 * the ring follows a full barrier, and so finds every post that has seen the batch.
 */
void sluice_batch_end(struct sluice_qp *qp)
{
	struct sluice_batch *batch = &qp->sq.batch;
	struct sluice_waiting_room *room = READ_ONCE(batch->room);

	if (!room)
		return;

	guard(spinlock_irqsave)(&room->lock);
	if (READ_ONCE(batch->room) != room)
		return;

	judge(qp);
	list_del_init(&batch->node);
	/* Pairs with the cmpxchg() in enter(), after which another room uses the batch. */
	smp_store_release(&batch->room, NULL);
	if (list_empty(&room->qps))
		hrtimer_try_to_cancel(&room->timer);
}

/* The QP's owner is about to change it, and may count on what it posted having begun. */
void sluice_batch_hurry(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	unsigned long end;

	sluice_batch_end(qp);
	/* It may have just begun on a batch. */
	sluice_work_await(&qp->work);
	if (READ_ONCE(sq->next) == READ_ONCE(sq->ring.record->producer))
		return;

	/* The link refuses packets that would overtake those in another CPU's backlog. */
	end = jiffies + HZ / 10;
	while (sluice_order_pending(&qp->flow.order[false]) && time_before(jiffies, end))
		fsleep(50);
	sluice_qp_kick(qp, SLUICE_RUN_WORK);
	/* If a program's work began meanwhile, the kick has left the job to it. */
	sluice_work_await(&qp->work);
}

/* The QP is new or in RESET. On return no room will queue its work. */
void sluice_batch_reset(struct sluice_qp *qp)
{
	sluice_batch_end(qp);
	sluice_thrift_start(&qp->sq.batch.thrift);
}

/* Return: true if the QP will be run later. */
static bool gathers(struct sluice_qp *qp)
{
	struct sluice_batch *batch = &qp->sq.batch;
	u32 posts;

	if (!READ_ONCE(batch->room)) {
		/* A consumer that polls for itself would never give up its CPU. */
		if (qp->sq.cq->ibcq.poll_ctx == IB_POLL_DIRECT || !should_try(qp))
			return false;
		enter(batch);
		wake_up_process(raw_cpu_read(threads));
	}
	posts = READ_ONCE(batch->posts) + 1;
	WRITE_ONCE(batch->posts, posts);
	if (posts % MOST_POSTS)
		return sluice_qp_may(qp, SLUICE_FETCH);

	WRITE_ONCE(batch->since, ktime_get_ns());
	return false;
}

/* A kernel consumer has posted @bytes, and the ring asks for a kick. */
void sluice_batch_post(struct sluice_qp *qp, u64 bytes)
{
	if (bytes >= LONG_POST && !READ_ONCE(qp->sq.wired))
		sluice_qp_kick(qp, SLUICE_RUN_ATOMIC);
	else if (!gathers(qp))
		run_now(qp, SLUICE_RUN_ATOMIC);
}

/* A program's kick: run the QP, and perhaps let the provider put off its next. */
void sluice_batch_kick(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	sluice_batch_end(qp);
	run_now(qp, SLUICE_RUN_PROGRAM);
	if (!should_try(qp))
		return;

	/* The run that follows the wait takes the lock, and asks for prompt kicks again. */
	guard(spinlock_bh)(&sq->lock);
	if (sluice_qp_may(qp, SLUICE_FETCH) && READ_ONCE(sq->ring.record->kick)) {
		sq->batch.start = sq->fetched;
		enter(&sq->batch);
		WRITE_ONCE(sq->ring.record->kick, SLUICE_KICK_BEFORE_WAITING);
	}
}

static void release_all(struct sluice_waiting_room *room, bool timed_out)
{
	struct sluice_qp *qp, *next;

	guard(spinlock_irqsave)(&room->lock);
	list_for_each_entry_safe(qp, next, &room->qps, sq.batch.node) {
		list_del_init(&qp->sq.batch.node);
		qp->sq.batch.timed_out = timed_out;
		sluice_defer(&qp->work);
	}
}

static enum hrtimer_restart waited_enough(struct hrtimer *timer)
{
	release_all(container_of(timer, struct sluice_waiting_room, timer), true);
	return HRTIMER_NORESTART;
}

/* A batch task does not preempt when it wakes, but gets its turn as others do. */
static void set_up_thread(unsigned int cpu)
{
	const struct sched_attr attr = { .sched_policy = SCHED_BATCH };

	sched_setattr_nocheck(current, &attr);
}

static int is_occupied(unsigned int cpu)
{
	return !list_empty(&per_cpu(rooms, cpu).qps);
}

static void cpu_is_free(unsigned int cpu)
{
	release_all(&per_cpu(rooms, cpu), false);
}

static struct smp_hotplug_thread thread = {
	.store = &threads,
	.thread_comm = "sluice/%u",
	.setup = set_up_thread,
	.thread_should_run = is_occupied,
	.thread_fn = cpu_is_free,
};

int sluice_batches_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct sluice_waiting_room *room = &per_cpu(rooms, cpu);

		spin_lock_init(&room->lock);
		INIT_LIST_HEAD(&room->qps);
		hrtimer_setup(&room->timer, waited_enough, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED);
	}
	return smpboot_register_percpu_thread(&thread);
}

void sluice_batches_exit(void)
{
	int cpu;

	smpboot_unregister_percpu_thread(&thread);
	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu(rooms, cpu).timer);
}
