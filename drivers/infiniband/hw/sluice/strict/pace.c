// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * When a strict QP's work happens. A post is looked at in the poster's own call, and is then
 * held until the poster turns to waiting: by then it has made its mistake, however slow it is.
 * From there each step takes a tick of a timer: the start, a READ's answer, the completion.
 *
 * Whatever holds something back starts the timer, under a side's lock and never in RESET.
 */
#include <linux/delay.h>
#include <linux/jhash.h>

#include "strict/strict.h"
#include "transport/dispatch.h"
#include "transport/psn.h"
#include "transport/responder.h"

enum {
	SHORTEST_TICK = 20 * NSEC_PER_USEC,
	LONGEST_TICK = 200 * NSEC_PER_USEC,
	MOST_PATIENCE = 100 * NSEC_PER_MSEC,
	LEAST_PATIENCE = 500 * NSEC_PER_USEC,
	/* A turn is good for at least 256 KiB. */
	MOST_HURRIED_TURNS = 128,
};

static void start_timer(struct sluice_strict *strict)
{
	u32 draw;

	if (hrtimer_is_queued(&strict->timer))
		return;

	draw = jhash_1word(atomic_inc_return(&strict->ticks), strict->seed);
	hrtimer_start(&strict->timer,
		      SHORTEST_TICK + reciprocal_scale(draw, LONGEST_TICK - SHORTEST_TICK),
		      HRTIMER_MODE_REL);
}

static enum hrtimer_restart strict_tick(struct hrtimer *timer)
{
	struct sluice_strict *strict = container_of(timer, struct sluice_strict, timer);

	WRITE_ONCE(strict->answerable, READ_ONCE(strict->qp->responder.msn));
	WRITE_ONCE(strict->due, true);
	sluice_defer(&strict->qp->work);
	return HRTIMER_NORESTART;
}

void sluice_strict_pace_init(struct sluice_strict *strict)
{
	hrtimer_setup(&strict->timer, strict_tick, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	strict->patience = MOST_PATIENCE;
}

/* The QP has entered RESET. On return the timer will not queue its work. */
void sluice_strict_reset(struct sluice_qp *qp)
{
	hrtimer_cancel(&qp->strict->timer);
	WRITE_ONCE(qp->strict->answerable, 0);
	WRITE_ONCE(qp->strict->polled, READ_ONCE(qp->sq.retired));
}

/* A flush or a reset moves the send side's counts past ours. */
static void keep_within(u32 *count, u32 first, u32 last)
{
	if (*count - first > last - first)
		*count = first;
}

static void catch_up(struct sluice_qp *qp)
{
	struct sluice_strict *strict = qp->strict;
	const struct sluice_sq *sq = &qp->sq;

	lockdep_assert_held(&sq->lock);
	keep_within(&strict->seen, sq->fetched, sq->retired + sq->ring.size);
	keep_within(&strict->startable, sq->fetched, strict->seen);
	keep_within(&strict->awaited, sq->retired, strict->seen);
	keep_within(&strict->checked, sq->retired, sq->acked);
	keep_within(&strict->completable, strict->checked, sq->acked);
}

static bool poster_sleeps(const struct sluice_strict *strict)
{
	struct task_struct *poster;

	guard(rcu)();
	poster = pid_task(strict->poster, PIDTYPE_PID);
	return !poster || (READ_ONCE(poster->__state) & TASK_INTERRUPTIBLE);
}

static bool has_polled(const struct sluice_qp *qp)
{
	return qp->work.backlog && READ_ONCE(qp->work.backlog->waits) != qp->strict->waits;
}

/* A program that only watches its memory is never seen to wait, and soon not given time to. */
static bool has_waited(struct sluice_qp *qp)
{
	struct sluice_strict *strict = qp->strict;

	if (qp->domain.kernel || atomic_read(&strict->hurried) || has_polled(qp) ||
	    (strict->poster && poster_sleeps(strict)))
		return true;
	if (ktime_before(ktime_get(), strict->deadline))
		return false;

	strict->patience = max_t(u32, strict->patience / 4, LEAST_PATIENCE);
	return true;
}

/* Let each WQE take its next step, if it has been waited for. */
static void release_work(struct sluice_qp *qp)
{
	struct sluice_strict *strict = qp->strict;
	const struct sluice_sq *sq = &qp->sq;

	if (strict->awaited != strict->seen && has_waited(qp))
		strict->awaited = strict->seen;
	if (strict->awaited - sq->retired > strict->startable - sq->retired)
		strict->startable = strict->awaited;
	strict->completable = sq->retired + min(strict->awaited - sq->retired,
						sq->acked - sq->retired);
	keep_within(&strict->completable, strict->checked, sq->acked);
}

/* To be late would give the peer time to post its receive, and hide that it had none. */
static bool must_be_prompt(const struct sluice_qp *qp, const struct sluice_send_wqe *wqe)
{
	return sluice_wqe_needs_receive(wqe) && sluice_qp_is(qp, SLUICE_RELIABLE) &&
	       !qp->attr.rnr_retry;
}

static bool has_new_post(const struct sluice_qp *qp)
{
	const struct sluice_sq *sq = &qp->sq;

	return sluice_ring_filled(&sq->ring, sq->retired) > (int)(qp->strict->seen - sq->retired);
}

static u32 see_post(struct sluice_qp *qp)
{
	struct sluice_strict *strict = qp->strict;
	struct sluice_sq *sq = &qp->sq;
	struct sluice_send_wqe *wqe = sluice_sq_wqe(sq, strict->seen);
	u32 cost;

	if (has_polled(qp)) {
		strict->awaited = strict->seen;
		strict->waits = READ_ONCE(qp->work.backlog->waits);
	}
	if (strict->awaited == strict->seen)
		strict->deadline = ktime_add_ns(ktime_get(), strict->patience);

	if (sq->ring.mapping)
		sluice_wqe_copy(wqe, sluice_ring_entry(&sq->ring, strict->seen), &sq->limits);
	strict->last_wr_id = wqe->wr_id;
	cost = sluice_strict_check_post(qp, strict->seen++);
	if (must_be_prompt(qp, wqe))
		strict->startable = strict->seen;
	return cost;
}

/* Look at one post, or else at one completion. Return: the work done, or 0 if there was none. */
static u32 take_step(struct sluice_qp *qp)
{
	struct sluice_strict *strict = qp->strict;
	struct sluice_sq *sq = &qp->sq;

	guard(spinlock_bh)(&sq->lock);
	if (!sluice_qp_may(qp, SLUICE_TRANSMIT))
		return 0;

	catch_up(qp);
	if (has_new_post(qp))
		return see_post(qp);

	if (xchg(&sq->ring.record->starved, 0))
		sluice_finding_add(qp, SLUICE_FOUND_NOTHING_SIGNALLED, strict->last_wr_id,
				   "depth=%u", sq->ring.size);
	if (xchg(&strict->due, false) || atomic_read(&strict->hurried))
		release_work(qp);
	if (strict->checked != strict->completable)
		return sluice_strict_check_completion(qp, strict->checked++);

	if (strict->startable != strict->seen || strict->checked != sq->acked)
		start_timer(strict);
	return 0;
}

static void note_poster(struct sluice_qp *qp)
{
	struct pid *poster = get_pid(task_pid(current));

	scoped_guard(spinlock_bh, &qp->sq.lock)
		swap(qp->strict->poster, poster);
	put_pid(poster);
}

/* The requester is about to run. */
void sluice_strict_run(struct sluice_qp *qp, enum sluice_runner runner)
{
	u32 budget = runner == SLUICE_RUN_PROGRAM ? SZ_256M : SZ_512K, spent = 0, cost;

	if (runner == SLUICE_RUN_PROGRAM)
		note_poster(qp);

	while ((cost = take_step(qp))) {
		spent += cost;
		if (spent >= budget) {
			guard(spinlock_bh)(&qp->sq.lock);
			if (sluice_qp_may(qp, SLUICE_TRANSMIT))
				sluice_defer(&qp->work);
			return;
		}
		if (runner != SLUICE_RUN_ATOMIC)
			cond_resched();
	}
}

/* Return: how many more WQEs may begin. */
u32 sluice_strict_startable(struct sluice_qp *qp)
{
	catch_up(qp);
	return qp->strict->startable - qp->sq.fetched;
}

/* Must the oldest WQE, which has succeeded, wait for its completion? */
bool sluice_strict_holds_completion(struct sluice_qp *qp)
{
	if (!sluice_qp_may(qp, SLUICE_TRANSMIT))
		return false;

	catch_up(qp);
	if (qp->strict->checked != qp->sq.retired)
		return false;

	start_timer(qp->strict);
	return true;
}

/* A peer that repeats itself would seem to be sending until its retries had run out. */
void sluice_strict_note_request(struct sluice_qp *qp, const struct sluice_burst *burst)
{
	const struct sluice_responder *responder = &qp->responder;

	lockdep_assert_held(&responder->lock);
	if (!responder->unsent_replies ||
	    sluice_psn_before(sluice_psn_widen(burst->psn, responder->psn), responder->psn))
		qp->strict->urged = responder->msn;
}

/* The requests behind a READ are executed while its answer waits, and so overtake it. */
bool sluice_strict_holds_answer(struct sluice_qp *qp, const struct sluice_reply *reply)
{
	struct sluice_strict *strict = qp->strict;

	if (reply->op != SLUICE_OP_READ || atomic_read(&strict->hurried))
		return false;
	/* A tick may fall between two requests that were released together. */
	if ((s32)(reply->msn - READ_ONCE(strict->answerable)) <= 0 &&
	    ((s32)(reply->msn - strict->urged) <= 0 ||
	     !sluice_qp_peer_is_sending(qp, reply->psn + reply->next)))
		return false;

	start_timer(strict);
	return true;
}

/* Is there a post or a completion that waits for nothing but this host? */
static bool is_behind(struct sluice_qp *qp)
{
	const struct sluice_strict *strict = qp->strict;
	struct sluice_sq *sq = &qp->sq;

	guard(spinlock_bh)(&sq->lock);
	if (!sluice_qp_may(qp, SLUICE_TRANSMIT))
		return false;

	catch_up(qp);
	return sq->owned || sq->nudged || sq->unfinished || has_new_post(qp) ||
	       strict->startable != strict->seen || strict->checked != sq->acked;
}

/* The owner is about to change the QP. Hardware would not have lost what it has posted. */
void sluice_strict_hurry(struct sluice_qp *qp)
{
	unsigned long end = jiffies + HZ / 10;
	int turns = MOST_HURRIED_TURNS, calm = 0;

	if (!qp->strict)
		return;

	atomic_inc(&qp->strict->hurried);
	/* A tick's work on another CPU can be caught between two steps, so one look is too few. */
	while (turns && calm < 2) {
		sluice_qp_kick(qp, SLUICE_RUN_WORK);
		/* The kick leaves the job to a CPU that is already at it. */
		sluice_work_await(&qp->work);
		if ((READ_ONCE(qp->sq.owned) || sluice_order_pending(&qp->flow.order[false])) &&
		    time_before(jiffies, end))
			fsleep(50);
		else
			turns--;
		cond_resched();
		calm = is_behind(qp) ? 0 : calm + 1;
	}
	sluice_responder_resume(qp);
	atomic_dec(&qp->strict->hurried);
}

/* Likewise for a CQ, whose owner may count on the entries that it has by now. */
void sluice_strict_hurry_feeders(struct sluice_cq *cq)
{
	struct sluice_feeder *feeder;

	guard(mutex)(&cq->feeders.lock);
	list_for_each_entry(feeder, &cq->feeders.qps, node) {
		sluice_strict_hurry(feeder->qp);
		cond_resched();
	}
}
