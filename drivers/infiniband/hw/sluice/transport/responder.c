// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/delay.h>

#include "transport/datagram.h"
#include "transport/execute.h"
#include "transport/psn.h"
#include "transport/receive.h"
#include "transport/reply.h"
#include "transport/responder.h"
#include "transport/strict.h"

/* Parked work is measured in payload bytes, and done so much at a time. */
enum {
	UNPARK_BYTES = SZ_256K,
	HEADERS_COST = SZ_1K,
};

/* How each fatal verdict reaches the requester, and the owner: by a receive, or else an event. */
static const struct {
	u8 syndrome;
	u8 status;
	u8 event;
} failures[] = {
	[SLUICE_BAD_OPCODE] = { SLUICE_AETH_NAK_INVALID, IB_WC_REM_INV_REQ_ERR,
				IB_EVENT_QP_REQ_ERR },
	[SLUICE_BAD_SRQ] = { SLUICE_AETH_NAK_INVALID, IB_WC_REM_INV_REQ_ERR, IB_EVENT_QP_REQ_ERR },
	[SLUICE_INVALID] = { SLUICE_AETH_NAK_INVALID, IB_WC_REM_INV_REQ_ERR,
			     IB_EVENT_QP_ACCESS_ERR },
	[SLUICE_DENIED] = { SLUICE_AETH_NAK_ACCESS, IB_WC_LOC_ACCESS_ERR, IB_EVENT_QP_ACCESS_ERR },
	[SLUICE_TOO_LONG] = { SLUICE_AETH_NAK_INVALID, IB_WC_LOC_LEN_ERR },
	/* Class J has no NAK, so only the earlier requests are answered. */
	[SLUICE_BAD_INVALIDATION] = { SLUICE_AETH_ACK, IB_WC_MW_BIND_ERR },
	[SLUICE_BAD_RECEIVE] = { SLUICE_AETH_NAK_OPERATION, IB_WC_LOC_PROT_ERR },
	[SLUICE_BROKEN] = { SLUICE_AETH_NAK_OPERATION, IB_WC_LOC_QP_OP_ERR, IB_EVENT_QP_FATAL },
};

/* Fail the receive in hand. Return: the event to raise for want of one, or SLUICE_NO_EVENT. */
static int report(struct sluice_qp *qp, enum sluice_verdict verdict)
{
	if (!qp->responder.has_receive)
		return failures[verdict].event;

	sluice_receive_fail(qp, failures[verdict].status);
	return SLUICE_NO_EVENT;
}

static enum sluice_verdict execute(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;

	if (!responder->established && READ_ONCE(qp->state) == IB_QPS_RTR)
		sluice_qp_raise(qp, IB_EVENT_COMM_EST);
	responder->established = true;
	return sluice_execute(qp, burst);
}

/* This and the next three return false if @burst has to wait for a page. */
static bool receive_expected(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;
	enum sluice_verdict verdict = execute(qp, burst);

	switch (verdict) {
	case SLUICE_DONE:
	case SLUICE_PAGING:
		/* A NAK that is still unsent has been overtaken. */
		responder->nak_sent = false;
		responder->syndrome = SLUICE_AETH_ACK;
		if (verdict == SLUICE_PAGING)
			return false;
		if (sluice_op_wants_data(burst->op))
			responder->ack_due = false;
		else if (burst->flags & SLUICE_BURST_ACK_REQ)
			responder->ack_due = true;
		break;
	case SLUICE_WITHDRAWN:
		break;
	case SLUICE_NOT_READY:
		sluice_count(qp->dev, SLUICE_RNR_NAKS_SENT);
		sluice_reply_nak(qp, SLUICE_AETH_KIND_RNR | qp->attr.min_rnr_timer);
		break;
	case SLUICE_INVALID:
	case SLUICE_DENIED:
		/* A longer burst fails at its first packet, which has no immediate data. */
		if ((burst->flags & SLUICE_BURST_IMM) && burst->packets == 1)
			sluice_receive_take(qp);
		fallthrough;
	default:
		sluice_reply_fail(qp, failures[verdict].syndrome, report(qp, verdict));
	}
	return true;
}

static bool receive_reliable(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;
	u32 psn = sluice_psn_widen(burst->psn, responder->psn);
	u32 behind = responder->psn - psn;
	bool repeat = false, done = true;

	if (burst->flags & SLUICE_BURST_CONGESTED)
		sluice_reply_congested(qp);

	if (sluice_psn_before(responder->psn, psn)) {
		if (!responder->nak_sent) {
			sluice_count(qp->dev, SLUICE_SEQ_NAKS_SENT);
			sluice_reply_nak(qp, SLUICE_AETH_NAK_SEQUENCE);
		}
	} else if (behind >= burst->packets) {
		repeat = true;
		sluice_count_add(qp->dev, SLUICE_DUPLICATE_REQUESTS, burst->packets);
		sluice_reply_repeat(qp, burst->op, psn);
		if (!sluice_op_wants_data(burst->op) &&
		    (burst->flags & (SLUICE_BURST_ACK_REQ | SLUICE_BURST_LAST)))
			responder->ack_due = true;
	} else {
		if (behind)
			sluice_burst_trim(burst, behind);
		done = receive_expected(qp, burst);
	}
	if (responder->ack_due || responder->unsent_replies)
		sluice_reply_run(qp);
	if (repeat && responder->unsent_replies)
		sluice_reply_busy(qp, burst, true);
	return done;
}

/* UC drops a faulty message in silence, and keeps the receive in hand for the next. */
static bool receive_unreliable(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;
	u32 psn = sluice_psn_widen(burst->psn, responder->psn);
	enum sluice_verdict verdict = SLUICE_INVALID;

	if (burst->flags & SLUICE_BURST_FIRST) {
		responder->op = SLUICE_OP_NONE;
		responder->psn = psn;
	}
	if (psn == responder->psn)
		verdict = execute(qp, burst);

	if (verdict == SLUICE_BAD_RECEIVE || verdict == SLUICE_BROKEN) {
		sluice_qp_fail(qp, report(qp, verdict), "a receive has failed");
	} else if (verdict != SLUICE_DONE && verdict != SLUICE_PAGING &&
		   burst->payload->faulted != SLUICE_NOT_YET) {
		responder->op = SLUICE_OP_NONE;
		sluice_count_add(qp->dev, SLUICE_UNRELIABLE_DROPS, burst->packets);
	}
	return verdict != SLUICE_PAGING;
}

/* Nothing more is executed, but what came before the failure still gets its answers. */
static void receive_failing(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;

	if (responder->unsent_replies)
		sluice_reply_repeat(qp, burst->op, sluice_psn_widen(burst->psn, responder->psn));
	sluice_reply_run(qp);
	if (responder->unsent_replies)
		sluice_reply_busy(qp, burst, false);
}

static bool receive_request(struct sluice_qp *qp, struct sluice_burst *burst)
{
	if (qp->responder.failing) {
		receive_failing(qp, burst);
		return true;
	}

	/* An RNR NAK would be fatal to some consumers, whereas all survive a loss. */
	if (qp->responder.cqe_waits && !sluice_receive_deliver(qp)) {
		sluice_count_add(qp->dev, SLUICE_CQ_FULL_DROPS, burst->packets);
		return true;
	}

	if (sluice_qp_is(qp, SLUICE_RELIABLE))
		return receive_reliable(qp, burst);
	return sluice_qp_is(qp, SLUICE_CONNECTED) ? receive_unreliable(qp, burst) :
						    sluice_datagram_receive(qp, burst);
}

static void park(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_parking *parking = &qp->responder.parking;
	bool repeat;

	if (!sluice_qp_is(qp, SLUICE_RELIABLE)) {
		if (sluice_park(parking, burst) == -ENOBUFS)
			sluice_count_add(qp->dev, SLUICE_UNRELIABLE_DROPS, burst->packets);
		return;
	}

	repeat = sluice_parking_absorb(parking, burst) || sluice_park(parking, burst) == -ENOBUFS;
	if (repeat || (burst->flags & SLUICE_BURST_ACK_REQ))
		sluice_reply_busy(qp, burst, repeat);
}

/* Execute one turn's worth of what is parked, unless its page is still on its way. */
static noinline_for_stack void unpark(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;
	struct sluice_waiter *waiter = &responder->waiters[SLUICE_INCOMING];
	struct sluice_parking *parking = &responder->parking;
	struct sluice_cursor payload;
	struct sluice_burst burst;
	u32 spent = 0;

	if (sluice_waits(waiter))
		return;

	while (sluice_parking_peek(parking, &burst, &payload)) {
		if (spent >= UNPARK_BYTES) {
			sluice_defer(&qp->work);
			return;
		}
		spent += sluice_op_wants_data(burst.op) ? SLUICE_TURN_BYTES :
							  HEADERS_COST + burst.length;
		if (!sluice_qp_may(qp, SLUICE_RESPOND) || !receive_request(qp, &burst))
			return;
		sluice_parking_pop(parking);
		sluice_waiter_served(waiter);
		responder->reminders = 0;
		/* The rest must not pass for the copies that the NAK asks for. */
		if (responder->nak_sent)
			sluice_parking_clear(parking);
	}

	if (parking->overflowed && sluice_qp_is(qp, SLUICE_RELIABLE) && !responder->nak_sent &&
	    !responder->failing) {
		sluice_count(qp->dev, SLUICE_SEQ_NAKS_SENT);
		sluice_reply_nak(qp, SLUICE_AETH_NAK_SEQUENCE);
		sluice_reply_run(qp);
	}
	parking->overflowed = false;
}

/* Return: true if @burst has been dealt with, as it must not overtake what is parked. */
static bool holds_back(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;
	u32 end = sluice_psn_widen(burst->psn + burst->packets, responder->psn);

	unpark(qp);
	if (!sluice_qp_may(qp, SLUICE_RESPOND))
		return true;
	if (!sluice_parking_in_use(&responder->parking) ||
	    (sluice_qp_is(qp, SLUICE_RELIABLE) && !sluice_psn_before(responder->psn, end)))
		return false;

	park(qp, burst);
	return true;
}

/* Every request of every link enters here. */
void sluice_responder_receive(struct sluice_qp *qp, struct sluice_burst *burst)
{
	u32 end = burst->payload->beyond + burst->length;

	if (sluice_qp_is_strict(qp)) {
		sluice_strict_hear(qp, burst);
		sluice_strict_note_request(qp, burst);
	}
	if (unlikely(sluice_parking_in_use(&qp->responder.parking)) && holds_back(qp, burst))
		return;

	if (likely(receive_request(qp, burst))) {
		if (!burst->payload->faulted)
			sluice_waiter_served(&qp->responder.waiters[SLUICE_INCOMING]);
		return;
	}
	sluice_cursor_rewind(burst->payload, end - burst->length);
	park(qp, burst);
}

/* Go on with what had to wait for a CQ, a link, a page or the next turn. */
void sluice_responder_resume(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;

	guard(spinlock_bh)(&responder->lock);
	if (sluice_qp_may(qp, SLUICE_RESPOND)) {
		if (!responder->failing)
			sluice_receive_deliver(qp);
		sluice_reply_run(qp);
		if (sluice_parking_in_use(&responder->parking))
			unpark(qp);
	} else if (responder->failing && !responder->unsent_replies) {
		/* The NAK that took the QP to ERR may have found no room. */
		sluice_reply_run(qp);
	}
}

/* The QP's owner is about to change it, and may have polled a receive whose ACK still waits. */
void sluice_responder_hurry(struct sluice_qp *qp)
{
	unsigned long end = jiffies + HZ / 10;

	if (!READ_ONCE(qp->responder.ack_due))
		return;

	while (sluice_order_pending(&qp->flow.order[true]) && time_before(jiffies, end))
		fsleep(50);
	sluice_responder_resume(qp);
}

/* Discard all that was posted, and forget the peer. */
void sluice_responder_reset(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;
	struct sluice_rq *rq = &responder->rq;

	sluice_pager_give_up(&responder->waiters[SLUICE_OUTGOING]);
	sluice_pager_give_up(&responder->waiters[SLUICE_INCOMING]);
	sluice_parking_clear(&responder->parking);
	kfree(responder->replies);
	memset_startat(responder, 0, psn);
	if (responder->srq)
		return;

	rq->taken = READ_ONCE(rq->ring.record->producer);
	sluice_ring_set_consumer(&rq->ring, rq->taken);
	sluice_ring_refuse_kick(&rq->ring);
}
