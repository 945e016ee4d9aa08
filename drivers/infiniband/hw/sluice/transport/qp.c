// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's states, its deferred work and its way back to RESET. */
#include "transport/flush.h"
#include "transport/reply.h"
#include "transport/requester.h"
#include "transport/responder.h"
#include "transport/retry.h"
#include "transport/strict.h"
#include "transport/trace.h"
#include "transport/xrc.h"

enum {
	SHORTEST_PAUSE_US = 50,
	LONGEST_PAUSE_US = 3200,
};

static enum sluice_ring_state ring_state(const struct sluice_qp *qp, enum sluice_permit post)
{
	return sluice_qp_may(qp, post) ? SLUICE_RING_OPEN : SLUICE_RING_CLOSED;
}

static void publish_state(struct sluice_qp *qp, enum ib_qp_state state, const char *cause)
{
	lockdep_assert_held(&qp->state_lock);
	if (state != qp->state)
		trace_sluice_qp_state(qp, state, cause);
	WRITE_ONCE(qp->state, state);
	sluice_ring_set_state(&qp->sq.ring, ring_state(qp, SLUICE_POST_SEND));
	if (!qp->responder.srq)
		sluice_ring_set_state(&qp->responder.rq.ring, ring_state(qp, SLUICE_POST_RECV));
}

/* Between sluice_qp_lock() and sluice_qp_unlock(). */
void sluice_qp_set_state(struct sluice_qp *qp, enum ib_qp_state state)
{
	guard(spinlock)(&qp->state_lock);
	publish_state(qp, state, "its owner asked");
}

/* One side's lock must be held, with the QP not in RESET. So for the next three. */
void sluice_qp_raise(struct sluice_qp *qp, enum ib_event_type event)
{
	set_bit(event, &qp->events);
	sluice_defer(&qp->work);
}

/**
 * sluice_qp_fail() - take a QP to ERR, unless it is there already
 * @qp: the QP, whose own work will flush it
 * @event: the event to raise, or SLUICE_NO_EVENT if a completion tells of the error
 * @cause: why, for debugging
 */
void sluice_qp_fail(struct sluice_qp *qp, int event, const char *cause)
{
	scoped_guard(spinlock, &qp->state_lock) {
		if (qp->state == IB_QPS_ERR)
			return;
		publish_state(qp, IB_QPS_ERR, cause);
	}

	ibdev_dbg(&qp->dev->ibdev, "QP %u fails: %s\n", qp->qpn, cause);
	sluice_count(qp->dev, SLUICE_QP_ERRORS);
	if (event != SLUICE_NO_EVENT)
		set_bit(event, &qp->events);
	sluice_defer(&qp->work);
}

/* A send has failed. An unreliable QP goes on receiving. */
void sluice_qp_fail_sends(struct sluice_qp *qp, enum ib_wc_status status)
{
	if (sluice_qp_is(qp, SLUICE_RELIABLE)) {
		sluice_qp_fail(qp, SLUICE_NO_EVENT, ib_wc_status_msg(status));
		return;
	}

	guard(spinlock)(&qp->state_lock);
	if (sluice_qp_may(qp, SLUICE_TRANSMIT)) {
		publish_state(qp, IB_QPS_SQE, ib_wc_status_msg(status));
		sluice_defer(&qp->work);
	}
}

/* A local queue is full. Try again about as often as it makes room. */
void sluice_qp_pause(struct sluice_qp *qp, bool progressed)
{
	u32 pause = READ_ONCE(qp->pause);

	if (hrtimer_is_queued(&qp->pause_timer))
		return;

	pause = clamp_t(u32, progressed ? pause / 2 : pause * 2, SHORTEST_PAUSE_US,
			LONGEST_PAUSE_US);
	WRITE_ONCE(qp->pause, pause);
	sluice_count(qp->dev, SLUICE_TX_PAUSES);
	hrtimer_start(&qp->pause_timer, pause * NSEC_PER_USEC, HRTIMER_MODE_REL);
}

/* Return: 0 if @cqe is dealt with, or -EAGAIN if it must wait for room. */
int sluice_qp_complete(struct sluice_qp *qp, struct sluice_cq *cq, struct sluice_cq_source *source,
		       struct sluice_cqe *cqe, bool solicited)
{
	int err;

	cqe->qpn = qp->qpn;
	cqe->kernel[SLUICE_CQE_QP] = (uintptr_t)qp->ibqp;
	err = sluice_cq_push(cq, cqe, solicited, source);
	if (!err)
		trace_sluice_completion(qp, cqe);
	if (unlikely(READ_ONCE(cq->overrun))) {
		if (err && sluice_qp_is_strict(qp))
			sluice_strict_check_overrun(qp, cq, cqe);
		sluice_qp_fail(qp, IB_EVENT_QP_FATAL, "its CQ has overrun");
	}
	return err == -EAGAIN ? err : 0;
}

/* Look at the rings again. With IRQs off, nothing is copied before this returns. */
void sluice_qp_kick(struct sluice_qp *qp, enum sluice_runner runner)
{
	if (irqs_disabled() || in_hardirq())
		sluice_defer(&qp->work);
	else if (sluice_qp_may(qp, SLUICE_FLUSH_SENDS))
		sluice_flush(qp);
	else
		sluice_requester_run(qp, runner);
}

static void raise_events(struct sluice_qp *qp)
{
	struct ib_qp *ibqp = qp->ibqp;
	unsigned long events = xchg(&qp->events, 0);
	unsigned int type;

	for_each_set_bit(type, &events, BITS_PER_LONG) {
		/* The core's handler for a shared QP overwrites the element. */
		struct ib_event event = {
			.device = ibqp->device, .element.qp = ibqp, .event = type,
		};

		if (ibqp->event_handler)
			ibqp->event_handler(&event, ibqp->qp_context);
	}
}

static void run_deferred(struct sluice_work *work)
{
	struct sluice_qp *qp = container_of(work, struct sluice_qp, work);

	sluice_batch_end(qp);
	sluice_responder_resume(qp);
	sluice_qp_kick(qp, work->backlog ? SLUICE_RUN_ATOMIC : SLUICE_RUN_WORK);
	if (READ_ONCE(qp->events))
		raise_events(qp);
}

static enum hrtimer_restart pause_expired(struct hrtimer *timer)
{
	sluice_defer(&container_of(timer, struct sluice_qp, pause_timer)->work);
	return HRTIMER_NORESTART;
}

/*
 * Stop both sides, and with them the state. A burst that is with a link is waited
 * for, which is short: its sender has bottom halves off.
 */
void sluice_qp_lock(struct sluice_qp *qp)
	__acquires(&qp->responder.lock) __acquires(&qp->sq.lock)
{
	for (;;) {
		spin_lock_bh(&qp->responder.lock);
		spin_lock(&qp->sq.lock);
		if (!qp->sq.sending)
			return;

		/* The burst may be for this very QP, so let go of both sides. */
		qp->sq.yield = true;
		sluice_qp_unlock(qp);
		while (READ_ONCE(qp->sq.sending))
			cpu_relax();
	}
}

void sluice_qp_unlock(struct sluice_qp *qp)
	__releases(&qp->sq.lock) __releases(&qp->responder.lock)
{
	spin_unlock(&qp->sq.lock);
	spin_unlock_bh(&qp->responder.lock);
}

/*
 * Bring a QP back to how it was created, with no completion for what it held.
 * On return no timer, work item or copy of it is running or pending.
 */
void sluice_qp_reset(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;

	sluice_qp_lock(qp);
	if (responder->xrcd)
		sluice_xrc_leave(qp);
	sluice_qp_set_state(qp, IB_QPS_RESET);
	memset(&qp->attr, 0, sizeof(qp->attr));
	sluice_flow_reroute(&qp->flow);
	sluice_requester_reset(qp);
	sluice_responder_reset(qp);
	sluice_qp_unlock(qp);

	/* Nothing starts these in RESET. Each of them can queue the work, so that goes last. */
	sluice_retry_stop(qp);
	sluice_batch_reset(qp);
	hrtimer_cancel(&qp->pause_timer);
	if (qp->sq.cq)
		sluice_cq_forget(qp->sq.cq, qp->qpn, &qp->sq.source);
	if (responder->cq)
		sluice_cq_forget(responder->cq, qp->qpn, &responder->source);
	if (sluice_qp_is_strict(qp))
		sluice_strict_reset(qp);
	sluice_work_cancel(&qp->work);
	qp->events = 0;
}

static void init_source(struct sluice_qp *qp, struct sluice_cq_source *source)
{
	INIT_LIST_HEAD(&source->node);
	source->work = &qp->work;
}

static void wake_for_page(void *work)
{
	sluice_defer(work);
}

/* The rings exist already. A program's QP comes with the @backlog of its context or domain. */
void sluice_qp_init(struct sluice_qp *qp, struct sluice_backlog *backlog)
{
	struct sluice_waiter waiter = { .wake = wake_for_page, .context = &qp->work };
	int direction;

	spin_lock_init(&qp->state_lock);
	spin_lock_init(&qp->sq.lock);
	spin_lock_init(&qp->sq.post_lock);
	spin_lock_init(&qp->responder.lock);
	sluice_work_init(&qp->work, run_deferred);
	qp->work.backlog = backlog;
	qp->work.bells[0] = qp->sq.cq ? &qp->sq.cq->bell : NULL;
	qp->work.bells[1] = qp->responder.cq ? &qp->responder.cq->bell : NULL;
	hrtimer_setup(&qp->pause_timer, pause_expired, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	init_source(qp, &qp->sq.source);
	init_source(qp, &qp->responder.source);
	qp->sq.source.ring = &qp->sq.ring;
	for (direction = 0; direction < SLUICE_DIRECTIONS; direction++) {
		qp->sq.waiters[direction] = waiter;
		qp->responder.waiters[direction] = waiter;
	}
	INIT_LIST_HEAD(&qp->responder.parking.bursts);
	sluice_retry_init(qp);
	sluice_batch_reset(qp);
	sluice_ring_ask_kick(&qp->sq.ring);
}
