// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A target borrows the queue, the CQ and the PD of one SRQ at a time, and keeps them until
 * a request names another. The rest of the responder then sees a QP like any on an SRQ.
 *
 * The SRQ may be another process's, and go at any time. So it lists its targets, and takes
 * itself from each under that one's lock. The lock of the device's table protects the lists.
 */
#include <linux/rcupdate_wait.h>

#include "transport/receive.h"
#include "transport/xrc.h"

/* Numbers go round, so late packets rarely find a successor. */
int sluice_xrc_publish(struct sluice_srq *srq)
{
	struct sluice_device *dev = to_sluice(srq->ibsrq.device);
	int err;

	err = xa_alloc_cyclic_bh(&dev->xrc_srqs, &srq->ibsrq.ext.xrc.srq_num, srq,
				 XA_LIMIT(1, SLUICE_SRQ_NUMBER_MASK), &dev->next_xrc_srq,
				 GFP_KERNEL);
	return min(err, 0);
}

static struct sluice_srq *find_srq(const struct sluice_qp *qp, u32 srq_number)
{
	struct sluice_srq *srq = xa_load(&qp->dev->xrc_srqs, srq_number);

	lockdep_assert_held(&qp->dev->xrc_srqs.xa_lock);
	return srq && srq->ibsrq.ext.xrc.xrcd == qp->responder.xrcd ? srq : NULL;
}

static void borrow_srq(struct sluice_qp *qp, struct sluice_srq *srq)
{
	struct sluice_responder *responder = &qp->responder;

	lockdep_assert_held(&qp->dev->xrc_srqs.xa_lock);
	if (responder->srq) {
		sluice_cq_stop_waiting(responder->cq, &responder->source);
		list_del(&responder->at_srq);
	}
	if (srq)
		list_add(&responder->at_srq, &srq->targets);

	responder->srq = srq;
	responder->srq_number = srq ? srq->ibsrq.ext.xrc.srq_num : 0;
	responder->cq = srq ? to_sluice_cq(srq->ibsrq.ext.cq) : NULL;
	responder->domain.pd = srq ? srq->ibsrq.pd : NULL;
	qp->domain.pd = responder->domain.pd;
}

/* Return: false if the domain has no such SRQ, or if the message began with another. */
bool sluice_xrc_select(struct sluice_qp *qp, u32 srq_number)
{
	struct sluice_responder *responder = &qp->responder;
	struct sluice_srq *srq;

	if (responder->srq && responder->srq_number == srq_number)
		return true;
	if (responder->op != SLUICE_OP_NONE || responder->has_receive)
		return false;

	guard(spinlock)(&qp->dev->xrc_srqs.xa_lock);
	srq = find_srq(qp, srq_number);
	borrow_srq(qp, srq);
	return srq;
}

/* For the answer to an earlier request. Return: NULL, which no key has, if the SRQ has gone. */
const struct ib_pd *sluice_xrc_pd(struct sluice_qp *qp, u32 srq_number)
{
	struct sluice_srq *srq;

	if (qp->responder.srq_number == srq_number)
		return qp->domain.pd;

	guard(spinlock)(&qp->dev->xrc_srqs.xa_lock);
	srq = find_srq(qp, srq_number);
	return srq ? srq->ibsrq.pd : NULL;
}

static void return_srq(struct sluice_qp *qp)
{
	qp->responder.has_receive = false;
	qp->responder.cqe_waits = false;

	guard(spinlock)(&qp->dev->xrc_srqs.xa_lock);
	borrow_srq(qp, NULL);
}

/* The target is about to be reset. The SRQ's owner may know nothing of that, and is told. */
void sluice_xrc_leave(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;

	if (responder->has_receive)
		sluice_receive_fail(qp, IB_WC_WR_FLUSH_ERR);
	if (!sluice_receive_deliver(qp) &&
	    !sluice_srq_adopt(responder->srq, &responder->cqe, responder->cqe_solicited)) {
		guard(spinlock_irqsave)(&responder->cq->lock);
		sluice_cq_overrun(responder->cq);
	}
	return_srq(qp);
}

/* Under RCU. */
static struct sluice_qp *any_target(struct sluice_srq *srq)
{
	guard(spinlock_bh)(&to_sluice(srq->ibsrq.device)->xrc_srqs.xa_lock);
	return list_first_entry_or_null(&srq->targets, struct sluice_qp, responder.at_srq);
}

/* On return no target uses @srq. The rest of a message for it will be refused. May sleep. */
void sluice_xrc_withdraw(struct sluice_srq *srq)
{
	struct sluice_qp *qp;

	/* One that was never published may bear another's number. */
	xa_cmpxchg_bh(&to_sluice(srq->ibsrq.device)->xrc_srqs, srq->ibsrq.ext.xrc.srq_num, srq,
		      NULL, 0);

	guard(rcu)();
	for (; (qp = any_target(srq)); cond_resched_rcu()) {
		guard(spinlock_bh)(&qp->responder.lock);
		if (qp->responder.srq != srq)
			continue;

		return_srq(qp);
		/* The target may have been waiting for the owner's CQ, or for one of its pages. */
		sluice_pager_give_up(&qp->responder.waiters[SLUICE_INCOMING]);
		sluice_defer(&qp->work);
	}
	sluice_srq_drop_orphans(srq);
}
