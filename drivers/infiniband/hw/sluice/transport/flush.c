// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The order is: what succeeded and the WR that failed, then the receives, then
 * the sends. With the receives first, a consumer that drains the send queue of a
 * QP on an SRQ has seen all of the QP's completions when that drain ends.
 *
 * A flush that has to stop is taken up again by whatever stopped it: the CQ when
 * it has room, or the sender of a burst when its link returns.
 */
#include "transport/completer.h"
#include "transport/fetch.h"
#include "transport/flush.h"
#include "transport/receive.h"

/* Completions of one turn, which has bottom halves off. */
#define TURN	1024

static bool next_receive(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;

	if (responder->srq || responder->xrcd || (qp->lacks & SLUICE_RECEIVE_SIDE))
		return responder->has_receive;
	if (!sluice_receive_take(qp))
		return true;

	sluice_ring_ask_kick(&responder->rq.ring);
	return !sluice_receive_take(qp);
}

/* Return: 1 after a completion, 0 if none is left, or -EAGAIN. */
static int flush_receive(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;

	if (next_receive(qp)) {
		sluice_receive_fail(qp, IB_WC_WR_FLUSH_ERR);
		return sluice_receive_deliver(qp) ? 1 : -EAGAIN;
	}

	if ((responder->srq || responder->xrcd) && !responder->last_wqe_raised) {
		responder->last_wqe_raised = true;
		sluice_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	}
	return 0;
}

/* Likewise. */
static int flush_send(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	if (sq->retired == sq->fetched) {
		if (sluice_sq_peek(qp) <= 0)
			return 0;
		sq->fetched++;
	}
	if (sluice_completer_retire_one(qp, IB_WC_WR_FLUSH_ERR))
		return -EAGAIN;

	sq->acked = sq->retired;
	sq->next = sq->retired;
	return 1;
}

static void flush_locked(struct sluice_qp *qp)
{
	bool both = sluice_qp_may(qp, SLUICE_FLUSH_RECVS);
	int receives = both, sends = 1, budget = TURN;

	if (both && !sluice_receive_deliver(qp))
		receives = -EAGAIN;
	if (!sluice_completer_retire(qp))
		sends = -EAGAIN;

	/* A full CQ holds up the other queue only if it is that queue's CQ too. */
	if (qp->sq.sending || (qp->sq.cq == qp->responder.cq && min(receives, sends) < 0))
		return;

	while (receives > 0 && --budget)
		receives = flush_receive(qp);
	if (receives < 0 && qp->sq.cq == qp->responder.cq)
		return;

	while (sends > 0 && budget && --budget)
		sends = flush_send(qp);
	if (!budget)
		sluice_defer(&qp->work);
}

/* Any number of callers may come at once. IRQs must be on. */
void sluice_flush(struct sluice_qp *qp)
{
	spin_lock_bh(&qp->responder.lock);
	spin_lock(&qp->sq.lock);
	if (sluice_qp_may(qp, SLUICE_FLUSH_SENDS))
		flush_locked(qp);
	sluice_qp_unlock(qp);
}

/* Between sluice_qp_lock() and sluice_qp_unlock(): try to finish, so that SQE can end. */
bool sluice_flush_sends_done(struct sluice_qp *qp)
{
	flush_locked(qp);
	return qp->sq.retired == qp->sq.fetched && sluice_sq_peek(qp) <= 0;
}
