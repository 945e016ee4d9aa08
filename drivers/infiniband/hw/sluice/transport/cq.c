// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "compat/bh-work.h"
#include "device.h"
#include "transport/cq.h"
#include "transport/vector.h"

static void call_handlers(struct sluice_cq *cq, u32 events, bool overrun)
{
	struct ib_cq *ibcq = &cq->ibcq;
	struct ib_event event = {
		.device = ibcq->device, .element.cq = ibcq, .event = IB_EVENT_CQ_ERR,
	};

	for (; events && ibcq->comp_handler; events--) {
		sluice_vector_count(cq->vector, SLUICE_VECTOR_NOTIFICATIONS);
		ibcq->comp_handler(ibcq, ibcq->cq_context);
	}
	if (overrun && ibcq->event_handler)
		ibcq->event_handler(&event, ibcq->cq_context);
}

static void notify_consumer(struct work_struct *work)
{
	struct sluice_cq *cq = container_of(work, struct sluice_cq, notify);
	bool overrun = false;
	u32 events = 0;

	guard(bh_work)();
	scoped_guard(spinlock_irqsave, &cq->lock) {
		swap(events, cq->events);
		swap(overrun, cq->overrun_unreported);
	}
	call_handlers(cq, events, overrun);
}

/* A program's handlers are the core's, which only queue the event and never call back. */
static void interrupt(struct sluice_cq *cq, bool overrun)
{
	lockdep_assert_held(&cq->lock);
	if (cq->ring.mapping) {
		call_handlers(cq, !overrun, overrun);
		return;
	}
	cq->events += !overrun;
	cq->overrun_unreported |= overrun;
	sluice_vector_raise(cq->vector, &cq->notify);
}

static void raise_event(struct sluice_cq *cq)
{
	cq->held = 0;
	interrupt(cq, false);
}

static enum hrtimer_restart moderation_expired(struct hrtimer *timer)
{
	struct sluice_cq *cq = container_of(timer, struct sluice_cq, moderation_timer);

	guard(spinlock_irqsave)(&cq->lock);
	if (cq->held)
		raise_event(cq);
	return HRTIMER_NORESTART;
}

/* Disarms the CQ if it was armed for this kind of completion. */
static bool take_arm(struct sluice_cq *cq, bool solicited)
{
	u32 wanted = SLUICE_CQ_ARM_NEXT | (solicited ? SLUICE_CQ_ARM_SOLICITED : 0);

	/* A kernel consumer arms under the lock. */
	if (cq->ring.mapping)
		smp_mb(); /* pairs with the provider's fence between arming and polling */
	return (READ_ONCE(cq->ring.record->arm) & wanted) && xchg(&cq->ring.record->arm, 0);
}

/* Raise the event for a completion, if the CQ is armed for it. */
void sluice_cq_announce(struct sluice_cq *cq, bool solicited)
{
	lockdep_assert_held(&cq->lock);
	if (!cq->held && !take_arm(cq, solicited))
		return;

	if (++cq->held == cq->moderation_count || !cq->moderation_period)
		raise_event(cq);
	else if (cq->held == 1)
		hrtimer_start(&cq->moderation_timer, cq->moderation_period * NSEC_PER_USEC,
			      HRTIMER_MODE_REL);
}

/* In a pooled CQ, flushes leave the last eighth to the QPs that are alive. */
static bool has_room(struct sluice_cq *cq, bool flush)
{
	u32 used = sluice_ring_used(&cq->ring, cq->produced);
	u32 spare = flush && cq->ibcq.shared ? cq->ring.size / 8 : 0;

	if (cq->has_flushes && cq->produced - cq->flush_mark >= used)
		cq->has_flushes = false;
	return used < cq->ring.size - spare;
}

/*
 * Fail the CQ for good. Producers that wait for room in it learn of that too.
 *
 * A program's CQ discards all that comes later. The kernel's goes on taking entries
 * as there is room, since its consumer waits for each of them, as in ib_drain_qp().
 */
void sluice_cq_overrun(struct sluice_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	if (cq->overrun)
		return;

	WRITE_ONCE(cq->overrun, true);
	sluice_ring_set_state(&cq->ring, SLUICE_RING_FAILED);
	sluice_count(to_sluice(cq->ibcq.device), SLUICE_CQ_OVERRUNS);
	interrupt(cq, true);
	sluice_cq_wake(cq);
}

/*
 * Nobody sizes a CQ for the flush of unsignalled work, and the core's pool
 * reserves too little by design. Only a consumer whose own completions fill its
 * own CQ has overrun it.
 */
static int make_room(struct sluice_cq *cq, bool flush, struct sluice_cq_source *source)
{
	if (!flush && !cq->has_flushes && !cq->ibcq.shared) {
		if (!cq->overrun)
			WRITE_ONCE(cq->overflowed, true);
		sluice_cq_overrun(cq);
		if (cq->ring.mapping)
			return -EOVERFLOW;
	}

	sluice_ring_ask_kick(&cq->ring);
	if (has_room(cq, flush))
		return 0;
	if (list_empty(&source->node))
		list_add_tail(&source->node, &cq->waiters);
	return -EAGAIN;
}

/**
 * sluice_cq_push() - add a completion
 * @cq: the CQ
 * @cqe: the completion
 * @solicited: its message asked for an event
 * @source: the producer
 *
 * Return: 0; -EAGAIN if the producer must try again when @source is woken; or
 * -EOVERFLOW if a program's CQ has overrun and the completion is lost.
 */
int sluice_cq_push(struct sluice_cq *cq, const struct sluice_cqe *cqe, bool solicited,
		   struct sluice_cq_source *source)
{
	bool has_channel = sluice_cq_has_channel(cq);
	bool flush = cqe->status == IB_WC_WR_FLUSH_ERR;
	struct sluice_cqe *entry;
	int err;

	guard(spinlock_irqsave)(&cq->lock);
	if (cq->overrun && cq->ring.mapping)
		return -EOVERFLOW;
	if (!has_room(cq, flush)) {
		err = make_room(cq, flush, source);
		if (err)
			return err;
	}

	entry = sluice_ring_entry(&cq->ring, cq->produced);
	if (cq->ring.mapping)
		memcpy(entry, cqe, offsetof(struct sluice_cqe, kernel));
	else
		*entry = *cqe;
	if (cq->timestamps)
		entry->timestamp = ktime_get_ns();
	if (source->ring)
		sluice_ring_set_consumer(source->ring, source->consumer);
	if (has_channel)
		WRITE_ONCE(cq->ring.record->announcing, 1);
	sluice_ring_set_producer(&cq->ring, ++cq->produced);

	if (flush) {
		cq->flush_mark = cq->produced;
		cq->has_flushes = true;
	}
	sluice_vector_count(cq->vector, SLUICE_VECTOR_COMPLETIONS);
	sluice_cq_announce(cq, solicited || cqe->status != IB_WC_SUCCESS);
	if (has_channel) {
		/* Pairs with the provider's acquire: the event is on the channel. */
		smp_store_release(&cq->ring.record->announcing, 0);
	}
	return 0;
}

/* Entries were consumed. Waiters go on once half is free, so that they get far. */
void sluice_cq_wake(struct sluice_cq *cq)
{
	struct sluice_cq_source *source, *next;

	lockdep_assert_held(&cq->lock);
	if (!cq->overrun && !list_empty(&cq->waiters) &&
	    sluice_ring_used(&cq->ring, cq->produced) > cq->ring.size / 2)
		return;

	sluice_ring_refuse_kick(&cq->ring);
	list_for_each_entry_safe(source, next, &cq->waiters, node) {
		list_del_init(&source->node);
		sluice_defer(source->work);
	}
}

void sluice_cq_stop_waiting(struct sluice_cq *cq, struct sluice_cq_source *source)
{
	guard(spinlock_irqsave)(&cq->lock);
	list_del_init(&source->node);
}

/*
 * A QP that produces no more leaves the CQ. Its entries go from a kernel CQ, and
 * the others keep their order; in a program's CQ the provider does the same.
 */
void sluice_cq_forget(struct sluice_cq *cq, u32 qpn, struct sluice_cq_source *source)
{
	struct sluice_ring *ring = &cq->ring;
	u32 from, to;

	guard(spinlock_irqsave)(&cq->lock);
	list_del_init(&source->node);
	/* The entries that stay move towards the producer, flushes among them. */
	cq->flush_mark = cq->produced;
	if (ring->mapping)
		return;

	for (from = cq->produced, to = from; from != ring->record->consumer;) {
		const struct sluice_cqe *entry = sluice_ring_entry(ring, --from);

		if (entry->qpn != qpn && --to != from)
			memcpy(sluice_ring_entry(ring, to), entry, sizeof(*entry));
	}
	sluice_ring_set_consumer(ring, to);
	sluice_cq_wake(cq);
}

/* The ring exists already. */
void sluice_cq_init(struct sluice_cq *cq, struct sluice_vector *vector)
{
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->waiters);
	mutex_init(&cq->feeders.lock);
	INIT_LIST_HEAD(&cq->feeders.qps);
	INIT_WORK(&cq->notify, notify_consumer);
	hrtimer_setup(&cq->moderation_timer, moderation_expired, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	cq->vector = vector;
	cq->bell.word = &cq->ring.record->work;
	sluice_ring_set_state(&cq->ring, SLUICE_RING_OPEN);
}

/* No QP uses the CQ any more. No handler is running on return, nor will one. */
void sluice_cq_silence(struct sluice_cq *cq)
{
	hrtimer_cancel(&cq->moderation_timer);
	cancel_work_sync(&cq->notify);
}
