// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/rq.h"

struct orphan {
	struct list_head node;
	struct sluice_cqe cqe;
	bool solicited;
};

int sluice_rq_create(struct sluice_rq *rq, u32 max_wr, u32 max_sge, struct ib_ucontext *owner)
{
	spin_lock_init(&rq->post_lock);
	rq->max_sge = max(max_sge, 1U);
	return sluice_ring_create(&rq->ring, max_wr, sluice_rq_stride(rq->max_sge), owner);
}

/**
 * sluice_rq_take() - move the oldest WQE out of the ring
 * @rq: the queue
 * @receive: gets a copy; has room for @rq->max_sge SGEs
 * @least: a WQE with room for fewer bytes stays in the ring
 *
 * Return: how many WQEs there were, with this one; 0 if none; -EMSGSIZE; or -EIO.
 */
int sluice_rq_take(struct sluice_rq *rq, struct sluice_receive *receive, u32 least)
{
	int filled = sluice_ring_filled(&rq->ring, rq->taken);
	const struct sluice_recv_wqe *wqe;
	u64 capacity = 0;
	u32 count, i;

	if (filled <= 0)
		return filled;

	wqe = sluice_ring_entry(&rq->ring, rq->taken);
	count = READ_ONCE(wqe->num_sge);
	receive->wr_id = READ_ONCE(wqe->wr_id);
	receive->malformed = count > rq->max_sge;
	if (receive->malformed)
		count = 0;
	memcpy(receive->sge, wqe + 1, count * sizeof(*receive->sge));

	for (i = 0; i < count; i++)
		capacity += receive->sge[i].length;
	receive->capacity = min_t(u64, capacity, U32_MAX);
	if (capacity < least && !receive->malformed)
		return -EMSGSIZE;

	sluice_ring_set_consumer(&rq->ring, ++rq->taken);
	return filled;
}

static void free_orphan(struct sluice_srq *srq, struct orphan *orphan)
{
	list_del(&orphan->node);
	srq->orphan_count--;
	kfree(orphan);
}

static bool deliver_orphan(struct sluice_srq *srq)
{
	struct orphan *orphan;

	guard(spinlock_bh)(&srq->lock);
	orphan = list_first_entry_or_null(&srq->orphans, struct orphan, node);
	if (!orphan || sluice_cq_push(to_sluice_cq(srq->ibsrq.ext.cq), &orphan->cqe,
				      orphan->solicited, &srq->source) == -EAGAIN)
		return false;

	free_orphan(srq, orphan);
	return true;
}

/*
 * Take over a completion for an XRC SRQ's CQ. Bottom halves must be off.
 *
 * Return: false for want of memory, or if the owner has posted more than it has slots for.
 */
bool sluice_srq_adopt(struct sluice_srq *srq, const struct sluice_cqe *cqe, bool solicited)
{
	struct orphan *orphan;

	guard(spinlock)(&srq->lock);
	if (srq->orphan_count >= srq->rq.ring.size)
		return false;

	orphan = kmalloc(sizeof(*orphan), GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);
	if (!orphan)
		return false;

	*orphan = (struct orphan){ .cqe = *cqe, .solicited = solicited };
	list_add_tail(&orphan->node, &srq->orphans);
	srq->orphan_count++;
	sluice_defer(&srq->work);
	return true;
}

/* No target has the XRC SRQ any more. On return its CQ will not queue its work. */
void sluice_srq_drop_orphans(struct sluice_srq *srq)
{
	struct orphan *orphan, *next;

	guard(spinlock_bh)(&srq->lock);
	list_for_each_entry_safe(orphan, next, &srq->orphans, node)
		free_orphan(srq, orphan);
	sluice_cq_stop_waiting(to_sluice_cq(srq->ibsrq.ext.cq), &srq->source);
}

static void run_srq_work(struct sluice_work *work)
{
	struct sluice_srq *srq = container_of(work, struct sluice_srq, work);
	struct ib_event event = { .device = srq->ibsrq.device, .element.srq = &srq->ibsrq };
	unsigned long events = xchg(&srq->events, 0);
	unsigned int type;

	while (deliver_orphan(srq))
		cond_resched();
	for_each_set_bit(type, &events, BITS_PER_LONG) {
		event.event = type;
		if (srq->ibsrq.event_handler)
			srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
	}
}

static void queue_event(struct sluice_srq *srq, enum ib_event_type type)
{
	set_bit(type, &srq->events);
	sluice_defer(&srq->work);
}

void sluice_srq_init(struct sluice_srq *srq)
{
	spin_lock_init(&srq->lock);
	INIT_LIST_HEAD(&srq->targets);
	sluice_work_init(&srq->work, run_srq_work);
	INIT_LIST_HEAD(&srq->orphans);
	INIT_LIST_HEAD(&srq->source.node);
	srq->source.work = &srq->work;
	sluice_ring_set_state(&srq->rq.ring, SLUICE_RING_OPEN);
}

/* As sluice_rq_take(). Bottom halves must be off. */
int sluice_srq_take(struct sluice_srq *srq, struct sluice_receive *receive, u32 least)
{
	int filled;

	guard(spinlock)(&srq->lock);
	if (srq->failed)
		return -EIO;

	filled = sluice_rq_take(&srq->rq, receive, least);
	if (filled == -EMSGSIZE)
		return filled;
	if (filled < 0) {
		srq->failed = true;
		sluice_ring_set_state(&srq->rq.ring, SLUICE_RING_FAILED);
		queue_event(srq, IB_EVENT_SRQ_ERR);
	} else if (srq->limit && filled <= srq->limit) {
		srq->limit = 0;
		queue_event(srq, IB_EVENT_SRQ_LIMIT_REACHED);
	}
	return filled;
}
