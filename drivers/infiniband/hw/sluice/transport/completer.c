// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/allowance.h"
#include "transport/completer.h"
#include "transport/requester.h"
#include "transport/retry.h"
#include "transport/strict.h"
#include "transport/trace.h"

static enum sluice_op op_of(const struct sluice_sq *sq, u32 count)
{
	return sluice_wqe_kind(sluice_sq_wqe(sq, count))->op;
}

/*
 * Take the oldest WQE out of the ring, with a CQE if it needs one.
 *
 * Return: 0, or -EAGAIN if the CQ has no room yet.
 */
int sluice_completer_retire_one(struct sluice_qp *qp, enum ib_wc_status status)
{
	struct sluice_sq *sq = &qp->sq;
	const struct sluice_send_wqe *wqe = sluice_sq_wqe(sq, sq->retired);

	lockdep_assert_held(&sq->lock);
	/* The provider keeps the slot of a signalled WQE until it has polled the CQE. */
	if (status != IB_WC_SUCCESS && sq->ring.mapping) {
		struct sluice_send_wqe *posted = sluice_ring_entry(&sq->ring, sq->retired);

		posted->flags |= SLUICE_WQE_SIGNALED;
	}
	if (status != IB_WC_SUCCESS || sq->signal_all || (wqe->flags & SLUICE_WQE_SIGNALED)) {
		struct sluice_cqe cqe = {
			.wr_id = wqe->wr_id,
			.status = status,
			.opcode = sluice_wqe_kind(wqe)->completion,
			.byte_len = status ? 0 : sluice_sq_send(sq, sq->retired)->length,
			.sq_count = sq->retired + 1,
		};

		sq->source.consumer = sq->retired + 1;
		if (sluice_qp_complete(qp, sq->cq, &sq->source, &cqe, false))
			return -EAGAIN;
	}
	sluice_ring_set_consumer(&sq->ring, ++sq->retired);
	return 0;
}

/*
 * Retire the WQEs that have succeeded, and then one that has failed the queue.
 *
 * Return: true if nothing is left that must come before a flush.
 */
bool sluice_completer_retire(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	while (sq->retired != sq->acked) {
		if (sq->sending && sq->retired == sq->sending_wqe)
			return false;
		if (sluice_qp_is_strict(qp) && sluice_strict_holds_completion(qp))
			return false;
		if (sluice_completer_retire_one(qp, sluice_sq_send(sq, sq->retired)->status))
			return false;
	}

	if (sq->draining && sq->retired == sq->fetched) {
		sq->draining = false;
		if (qp->attr.notify_drained && READ_ONCE(qp->state) == IB_QPS_SQD)
			sluice_qp_raise(qp, IB_EVENT_SQ_DRAINED);
	}
	return !sq->sending;
}

/* The oldest WQE in flight has failed. The state changes before its CQE shows. */
void sluice_completer_fail(struct sluice_qp *qp, enum ib_wc_status status)
{
	struct sluice_sq *sq = &qp->sq;

	if (sluice_qp_is_strict(qp))
		sluice_strict_check_failure(qp, status);
	sluice_sq_send(sq, sq->acked)->status = status;
	sq->next = ++sq->acked;
	sluice_qp_fail_sends(qp, status);
	sluice_completer_retire(qp);
}

/* Move over the WQEs whose PSNs are all acknowledged, up to one that has failed. */
static void pass_acknowledged(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	while (sq->acked != sq->fetched && sluice_qp_may(qp, SLUICE_TRANSMIT)) {
		const struct sluice_send *send = sluice_sq_send(sq, sq->acked);

		if (send->status != IB_WC_SUCCESS) {
			sluice_completer_fail(qp, send->status);
			return;
		}
		if (sluice_psn_before(sq->acked_psn, send->psn + send->psns))
			return;

		sq->reads -= sluice_op_wants_data(op_of(sq, sq->acked));
		if (sq->next == sq->acked++)
			sq->next++;
	}
}

/* Something has happened that needs no reply: local work, or a local error. */
void sluice_completer_settle(struct sluice_qp *qp)
{
	pass_acknowledged(qp);
	sluice_completer_retire(qp);
}

static void advance(struct sluice_qp *qp, u32 psn)
{
	struct sluice_sq *sq = &qp->sq;

	if (sluice_psn_before(sq->next_psn, psn))
		sq->next_psn = psn;
	sq->acked_psn = psn;
	pass_acknowledged(qp);
}

/* A link has returned. On an unreliable service, what it took is thereby complete. */
void sluice_completer_sent(struct sluice_qp *qp)
{
	if (!sluice_qp_is(qp, SLUICE_RELIABLE))
		qp->sq.acked_psn = qp->sq.next_psn;
	sluice_completer_settle(qp);
}

/*
 * The responder has had every request before @psn. That does not stand in for the
 * answer to a READ or an atomic, so this stops at one that lacks it.
 *
 * Return: true if @psn was reached and the QP still runs.
 */
static bool acknowledge(struct sluice_qp *qp, u32 psn)
{
	struct sluice_sq *sq = &qp->sq;

	while (sluice_psn_before(sq->acked_psn, psn) && sluice_qp_may(qp, SLUICE_TRANSMIT)) {
		const struct sluice_send *send = sluice_sq_send(sq, sq->acked);
		u32 end = send->psn + send->psns;

		if (sluice_op_wants_data(op_of(sq, sq->acked)))
			return false;
		advance(qp, sluice_psn_before(psn, end) ? psn : end);
	}
	return sluice_qp_may(qp, SLUICE_TRANSMIT);
}

static enum ib_wc_status nak_status(u8 syndrome)
{
	switch (syndrome) {
	case SLUICE_AETH_NAK_INVALID:
		return IB_WC_REM_INV_REQ_ERR;
	case SLUICE_AETH_NAK_ACCESS:
		return IB_WC_REM_ACCESS_ERR;
	case SLUICE_AETH_NAK_OPERATION:
		return IB_WC_REM_OP_ERR;
	default:
		return IB_WC_BAD_RESP_ERR;
	}
}

static void receive_nak(struct sluice_qp *qp, u8 syndrome)
{
	trace_sluice_nak_received(qp, qp->sq.acked_psn, syndrome);
	if ((syndrome & SLUICE_AETH_KIND) == SLUICE_AETH_KIND_RNR) {
		sluice_count(qp->dev, SLUICE_RNR_NAKS_RECEIVED);
		sluice_retry_rnr(qp, syndrome & SLUICE_AETH_VALUE);
	} else if (syndrome == SLUICE_AETH_NAK_SEQUENCE) {
		sluice_count(qp->dev, SLUICE_SEQ_NAKS_RECEIVED);
		sluice_retry_lost(qp);
	} else {
		sluice_count(qp->dev, SLUICE_ERROR_NAKS_RECEIVED);
		sluice_completer_fail(qp, nak_status(syndrome));
	}
}

/* Does @burst, which starts @done PSNs into the oldest WQE, have the right kind and size? */
static bool answers(struct sluice_qp *qp, const struct sluice_burst *burst, u32 done)
{
	const struct sluice_send *send = sluice_sq_send(&qp->sq, qp->sq.acked);
	enum sluice_op op = op_of(&qp->sq, qp->sq.acked);
	u32 left = sluice_query_left(&qp->sq, qp->sq.acked_psn);

	if (burst->op == SLUICE_OP_ATOMIC_ACK)
		return op == SLUICE_OP_CMP_SWAP || op == SLUICE_OP_FETCH_ADD;
	if (op == SLUICE_OP_ATOMIC_WRITE || op == SLUICE_OP_FLUSH)
		return burst->packets == 1 && !burst->length;
	return op == SLUICE_OP_READ && burst->packets <= left &&
	       !(burst->flags & SLUICE_BURST_LAST) == (burst->packets < left) &&
	       burst->length == min(send->length - done * qp->attr.mtu,
				    burst->packets * qp->attr.mtu);
}

/* Return: false if a page of the destination is absent. */
static bool receive_data(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_sq *sq = &qp->sq;
	const struct sluice_send_wqe *wqe = sluice_sq_wqe(sq, sq->acked);
	struct sluice_cursor to = sluice_cursor_keyed(&qp->domain, sluice_wqe_sges(wqe),
						      IB_ACCESS_LOCAL_WRITE,
						      &sq->waiters[SLUICE_INCOMING]);
	struct sluice_cursor original = sluice_cursor_flat(&burst->operand);
	struct sluice_send *send = sluice_sq_send(sq, sq->acked);
	u32 done = sq->acked_psn - send->psn;
	u32 offset = done * qp->attr.mtu;
	int err = 0;

	if (!answers(qp, burst, done)) {
		bool missized = burst->op == SLUICE_OP_READ_DATA &&
				op_of(sq, sq->acked) == SLUICE_OP_READ;

		sluice_completer_fail(qp, missized ? IB_WC_LOC_LEN_ERR : IB_WC_BAD_RESP_ERR);
		return true;
	}

	sluice_cursor_skip(&to, offset);
	if (burst->op == SLUICE_OP_ATOMIC_ACK)
		err = sluice_cursor_place(&to, &original, sizeof(burst->operand), 0, &send->seam);
	else if (burst->length)
		err = sluice_cursor_place(&to, burst->payload, burst->length,
					  send->length - offset - burst->length, &send->seam);

	/* If it is the peer's memory that faulted, on the direct link, the peer deals with that. */
	if (to.faulted == SLUICE_REFUSED) {
		sluice_completer_fail(qp, IB_WC_LOC_PROT_ERR);
	} else if (!err) {
		sluice_waiter_served(to.waiter);
		advance(qp, sq->acked_psn + burst->packets);
		sluice_queries_retire(sq);
	}
	return to.faulted != SLUICE_NOT_YET;
}

static bool is_fatal(u8 syndrome)
{
	return (syndrome & SLUICE_AETH_KIND) == SLUICE_AETH_KIND_NAK &&
	       syndrome != SLUICE_AETH_NAK_SEQUENCE;
}

/* A READ fails with a NAK for any of its PSNs, however much of its answer has come. */
static bool fails_oldest(const struct sluice_sq *sq, u32 psn, u8 syndrome)
{
	const struct sluice_send *send = sluice_sq_send(sq, sq->acked);

	return is_fatal(syndrome) && sq->acked_psn != sq->sent_psn && psn - send->psn < send->psns;
}

/* A reply has come for @psn, but not the answer to an earlier READ or atomic. */
static void receive_beyond_gap(struct sluice_qp *qp, u32 psn, u8 syndrome)
{
	if (fails_oldest(&qp->sq, psn, syndrome))
		receive_nak(qp, syndrome);
	else if (!sluice_retry_made_gap(&qp->sq.retry, psn))
		sluice_retry_lost(qp);
	/* The responder has failed, so it is no use asking again for one that was dropped here. */
	else if (is_fatal(syndrome))
		sluice_completer_fail(qp, IB_WC_RETRY_EXC_ERR);
}

static void receive_reply(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_sq *sq = &qp->sq;
	u32 psn = sluice_psn_widen(burst->psn, sq->acked_psn);
	u32 acked_psn = sq->acked_psn, next_psn = sq->next_psn;
	bool is_ack = burst->op == SLUICE_OP_ACK;
	bool is_nak = is_ack && (burst->syndrome & SLUICE_AETH_KIND) != SLUICE_AETH_KIND_ACK;
	bool reached, placed = true;

	if (is_nak && sluice_psn_before(psn, acked_psn) && fails_oldest(sq, psn, burst->syndrome))
		psn = acked_psn;
	/* Two copies of an answer need not come in the same bursts. */
	if (unlikely(psn != acked_psn && acked_psn - psn < burst->packets)) {
		sluice_burst_trim(burst, acked_psn - psn);
		psn = acked_psn;
	}
	/* Late, repeated or invented. */
	if (sluice_psn_before(psn, sq->acked_psn) || !sluice_psn_before(psn, sq->sent_psn))
		return;

	reached = acknowledge(qp, is_ack && !is_nak ? psn + 1 : psn);
	if (reached && !is_ack)
		placed = receive_data(qp, burst);
	if (sq->acked_psn != acked_psn)
		sluice_retry_progress(qp, acked_psn, next_psn);

	if (unlikely(!placed))
		sluice_retry_unplaced(qp);
	else if (reached && is_nak)
		receive_nak(qp, burst->syndrome);
	else if (!reached && sluice_qp_may(qp, SLUICE_TRANSMIT))
		receive_beyond_gap(qp, psn, is_nak ? burst->syndrome : SLUICE_AETH_ACK);
}

/* Does @burst say that the responder is busy? If so, it is made an ACK of what came before. */
static bool take_busy_mark(struct sluice_burst *burst)
{
	u8 kind = burst->syndrome & SLUICE_AETH_KIND;

	if (likely(!(burst->flags & SLUICE_BURST_BUSY)) || burst->op != SLUICE_OP_ACK)
		return false;

	/* This kind is meant for requesters that do not know the mark. */
	if (kind == SLUICE_AETH_KIND_RNR) {
		burst->syndrome = SLUICE_AETH_ACK;
		burst->psn--;
	}
	return kind != SLUICE_AETH_KIND_NAK;
}

/* Every reply of every link enters here. */
void sluice_completer_receive(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_sq *sq = &qp->sq;
	u32 before = sq->acked_psn;
	bool busy = take_busy_mark(burst);

	if (burst->op == SLUICE_OP_CNP) {
		sluice_count(qp->dev, SLUICE_CNPS_RECEIVED);
		sluice_retry_congested(qp);
		return;
	}
	if (sluice_qp_is_strict(qp))
		sluice_strict_hear(qp, burst);
	if (burst->op == SLUICE_OP_READ_DATA && (burst->flags & SLUICE_BURST_CONGESTED))
		sluice_retry_congested(qp);

	receive_reply(qp, burst);
	if (busy && sq->acked_psn != sq->sent_psn)
		sluice_retry_peer_busy(qp, sluice_psn_widen(burst->psn + 1, sq->acked_psn));
	sluice_completer_retire(qp);
	sluice_requester_check(qp);

	if (sq->stalled && sq->acked_psn != before)
		sluice_requester_wake(qp);
}
