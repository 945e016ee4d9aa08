// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/ah.h"
#include "transport/allowance.h"
#include "transport/completer.h"
#include "transport/fetch.h"
#include "transport/requester.h"
#include "transport/retry.h"
#include "transport/stall.h"
#include "transport/strict.h"
#include "transport/trace.h"

/* Work is measured in payload bytes, and a burst's headers count as this many. */
#define BURST_COST	SZ_1K

/* How much each kind of runner does before it defers the rest. */
static const u32 budgets[] = {
	[SLUICE_RUN_ATOMIC] = SZ_256K,
	[SLUICE_RUN_WORK] = SZ_512K,
	[SLUICE_RUN_PROGRAM] = SZ_16M,
};

/* Transmit from @psn next, which lies between the acknowledged and the fetched. */
void sluice_requester_seek(struct sluice_sq *sq, u32 psn)
{
	lockdep_assert_held(&sq->lock);
	sq->next_psn = psn;
	for (sq->next = sq->acked; sq->next != sq->fetched; sq->next++) {
		const struct sluice_send *send = sluice_sq_send(sq, sq->next);

		if (send->status != IB_WC_SUCCESS || sluice_psn_before(psn, send->psn + send->psns))
			break;
	}
}

/* What the send side's counts promise each other. */
void sluice_requester_check(const struct sluice_qp *qp)
{
	const struct sluice_sq *sq = &qp->sq;

	lockdep_assert_held(&sq->lock);
	WARN_ON_ONCE(sq->acked - sq->retired > sq->next - sq->retired ||
		     sq->next - sq->retired > sq->fetched - sq->retired ||
		     sq->fetched - sq->retired > sq->ring.size);
	if (!sluice_qp_may(qp, SLUICE_TRANSMIT))
		return;

	WARN_ON_ONCE(sq->next_psn - sq->acked_psn > sq->sent_psn - sq->acked_psn ||
		     sq->sent_psn - sq->acked_psn > SLUICE_PSN_MASK / 2);
	WARN_ON_ONCE(sq->reads > qp->attr.max_rd_atomic ||
		     sq->queries.begun - sq->queries.answered > qp->attr.max_rd_atomic);
}

/* An answer or a timer may have cleared the way. */
void sluice_requester_wake(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	if (!sluice_qp_may(qp, SLUICE_TRANSMIT))
		return;

	sq->stalled = sq->next != sq->fetched && sluice_sq_send(sq, sq->next)->psns &&
		      !sluice_allowance(qp);
	if (sq->stalled)
		return;

	sq->unfinished = true;
	if (sq->owned)
		sq->nudged = true;
	else
		sluice_defer(&qp->work);
}

static bool has_wqe(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	if (sq->next == sq->fetched && !(sluice_qp_may(qp, SLUICE_FETCH) && sluice_sq_fetch(qp)))
		return false;
	if (sluice_sq_send(sq, sq->next)->status == IB_WC_SUCCESS)
		return true;

	/* A WQE that has failed completes in its turn, and holds up all behind it. */
	sluice_completer_settle(qp);
	return false;
}

/* The message that was to ask for an ACK is not coming, so the last packet goes again to ask. */
static bool step_back_to_ask(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	u32 psn = sq->next_psn;

	if (!sluice_qp_may(qp, SLUICE_TRANSMIT) || sq->acked_psn == psn || sq->asked_psn == psn)
		return false;

	sluice_requester_seek(sq, psn - 1);
	if (sluice_sq_send(sq, sq->next)->status != IB_WC_SUCCESS)
		return false;
	if (!sluice_op_wants_data(sluice_wqe_kind(sluice_sq_wqe(sq, sq->next))->op))
		return true;

	/* That one is answered in any case. */
	sluice_requester_seek(sq, psn);
	sq->asked_psn = psn;
	return false;
}

/*
 * Return: the PSNs that the next burst may take, or 1 for local work. If it is 0,
 * whatever is in the way will run the QP again.
 */
static u32 ready(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	u32 room = INT_MAX, psns;

	if (READ_ONCE(sq->retry.rnr_wait) || !sluice_qp_may(qp, SLUICE_TRANSMIT))
		return 0;

	if (unlikely(sq->stalls))
		room = sluice_stall_room(qp);
	if (!room) {
		sq->stalled = true;
		room = step_back_to_ask(qp);
	} else if (!has_wqe(qp)) {
		room = sq->next_psn == sq->sent_psn && step_back_to_ask(qp);
	}
	if (!room)
		return 0;

	psns = sluice_sq_send(sq, sq->next)->psns ? min(sluice_allowance(qp), room) : 1;
	sq->stalled = !psns;
	return psns;
}

static int address_datagram(struct sluice_qp *qp, const struct sluice_send_wqe *wqe,
			    struct sluice_burst *burst, struct sluice_path *path)
{
	const struct sluice_destination *destination;

	guard(rcu)();
	destination = xa_load(&qp->dev->ahs, wqe->ud.ah_number);
	if (!destination || destination->pd != qp->domain.pd)
		return -EINVAL;

	*path = destination->path;
	burst->path = path;
	burst->qpn = wqe->ud.qpn & SLUICE_MULTICAST_QPN;
	burst->source_qpn = qp->qpn;
	if (qp->qpn == 1)
		burst->pkey = READ_ONCE(qp->dev->pkeys[wqe->ud.pkey_index % SLUICE_MAX_PKEYS]);
	/* A Q_Key with its top bit set is a controlled one, which only the QP can supply. */
	burst->qkey = wqe->ud.qkey & BIT(31) ? qp->attr.qkey : wqe->ud.qkey;
	return 0;
}

/* Describe the next @psns of @send. */
static void describe(struct sluice_qp *qp, const struct sluice_send_wqe *wqe,
		     struct sluice_send *send, u32 psns, struct sluice_burst *burst)
{
	const struct sluice_wqe_kind *kind = sluice_wqe_kind(wqe);
	u32 done = qp->sq.next_psn - send->psn;
	u32 offset = done * burst->mtu;
	u32 length = min(send->length - offset, psns * burst->mtu);

	burst->op = kind->op;
	if (sluice_qp_is(qp, SLUICE_NAMES_SRQ))
		burst->srq_number = wqe->xrc.srq_number;
	burst->rkey = wqe->rkey;
	burst->remote_addr = wqe->remote_addr + offset;
	burst->remote_length = kind->fills_sges ? length : send->length - offset;

	if (kind->op == SLUICE_OP_FLUSH) {
		burst->flags = SLUICE_BURST_ONLY |
			       (qp->sq.retry.sums_twice ? SLUICE_BURST_SUMMED_TWICE : 0);
		burst->packets = 1;
		burst->remote_length = wqe->flush.length;
		burst->feth = wqe->flush.placement |
			      (wqe->flush.whole_region ? SLUICE_FETH_WHOLE_REGION : 0);
		return;
	}
	if (kind->fills_sges) {
		bool swaps = kind->op == SLUICE_OP_CMP_SWAP;

		burst->flags = SLUICE_BURST_ONLY;
		burst->packets = 1;
		burst->operand = swaps ? wqe->atomic.swap : wqe->atomic.compare_add;
		burst->compare = swaps ? wqe->atomic.compare_add : 0;
		return;
	}

	sluice_cursor_frame(burst->payload, send->length, burst->mtu, &send->seam);
	sluice_cursor_skip(burst->payload, offset);
	burst->packets = psns;
	burst->length = length;
	burst->flags = done ? 0 : SLUICE_BURST_FIRST;
	if (done + psns == send->psns) {
		burst->flags |= SLUICE_BURST_LAST | kind->flags;
		burst->imm_data = wqe->imm_data;
		if ((wqe->flags & SLUICE_WQE_SOLICITED) &&
		    (kind->op == SLUICE_OP_SEND || kind->flags))
			burst->flags |= SLUICE_BURST_SOLICITED;
	}
}

/*
 * A message can share the ACK of one that goes out right behind it, up to a quarter
 * of the window. If that one fails to go, a retransmission asks, so this is only for
 * consumers that allow retries.
 */
static bool wants_ack(struct sluice_qp *qp, const struct sluice_burst *burst)
{
	const struct sluice_sq *sq = &qp->sq;
	u32 most = min_t(u32, sq->retry.window.size, SLUICE_USUAL_WINDOW) / 4;

	return !(burst->flags & SLUICE_BURST_LAST) || sluice_op_wants_data(burst->op) ||
	       sq->next_psn != sq->sent_psn ||
	       sq->next_psn + burst->packets - sq->asked_psn >= most ||
	       !qp->attr.timeout || !qp->attr.retry_cnt ||
	       burst->packets >= sluice_window_room(sq) ||
	       !sluice_qp_may(qp, SLUICE_FETCH) || !sluice_sq_transfer_follows(qp);
}

/* @train has stopped. Its packets count as never sent, unless they were @repeats. */
static void take_back(struct sluice_sq *sq, const struct sluice_train *train, bool repeats)
{
	u32 psn = train->stop_psn;

	if (sluice_psn_before(psn, sq->acked_psn))
		psn = sq->acked_psn;
	if (sluice_psn_before(psn, sq->next_psn))
		sluice_requester_seek(sq, psn);
	if (sluice_psn_before(psn, sq->asked_psn))
		sq->asked_psn = sq->acked_psn;
	if (!repeats && !train->doubtful)
		sq->sent_psn = psn;
}

/* Call the link without the lock: with @burst if there is one, then to @flush. */
static void call_link(struct sluice_sq *sq, struct sluice_train *train, struct sluice_burst *burst,
		      bool flush)
{
	WRITE_ONCE(sq->sending, true);
	spin_unlock(&sq->lock);
	if (burst)
		sluice_link_send(train, burst);
	if (flush)
		sluice_train_flush(train);
	spin_lock(&sq->lock);
	WRITE_ONCE(sq->sending, false);
}

/* Send what waits in @train, all of which is new. Returns false if some found no room. */
static bool flush_train(struct sluice_qp *qp, struct sluice_train *train)
{
	struct sluice_sq *sq = &qp->sq;

	/* The packets are copies, so only a WQE that is yet to come is held up. */
	sq->sending_wqe = sq->fetched;
	call_link(sq, train, NULL, true);
	if (train->stopped) {
		take_back(sq, train, false);
		sluice_qp_pause(qp, false);
	}
	sluice_completer_retire(qp);
	return !train->stopped;
}

/* The link has had @packets from @psn on; those before @sent had gone out before. */
static void account(struct sluice_qp *qp, const struct sluice_train *train, u32 psn, u32 packets,
		    u32 sent)
{
	struct sluice_sq *sq = &qp->sq;
	bool first_time = psn == sent;

	if (train->stopped) {
		packets = max_t(s32, train->stop_psn - psn, 0);
		take_back(sq, train, !first_time);
	}
	if (train->full)
		sluice_qp_pause(qp, packets);
	if (!first_time) {
		sluice_count_add(qp->dev, SLUICE_RETRANSMITS, min(packets, sent - psn));
		trace_sluice_retransmit(qp, psn, min(packets, sent - psn));
	}

	sluice_completer_sent(qp);
	if (sluice_qp_is(qp, SLUICE_RELIABLE) && (sq->acked_psn != sq->sent_psn || train->full))
		sluice_retry_sent(qp);
}

/* Send a burst of @psns, without the lock for a while. Returns its cost, or 0 to stop. */
static u32 transmit(struct sluice_qp *qp, struct sluice_train *train, u32 psns)
{
	struct sluice_sq *sq = &qp->sq;
	const struct sluice_send_wqe *wqe = sluice_sq_wqe(sq, sq->next);
	struct sluice_send *send = sluice_sq_send(sq, sq->next);
	struct sluice_cursor payload = wqe->flags & SLUICE_WQE_INLINE ?
		sluice_cursor_flat(wqe + 1) :
		sluice_cursor_keyed(&qp->domain, sluice_wqe_sges(wqe), 0,
				    &sq->waiters[SLUICE_OUTGOING]);
	struct sluice_burst burst = {
		.path = &qp->attr.path,
		.payload = &payload,
		.service = qp->service,
		.pkey = sluice_qp_pkey(qp),
		.qpn = qp->attr.dest_qpn,
		.psn = sq->next_psn,
		.mtu = qp->attr.mtu,
	};
	u32 psn = sq->next_psn, sent = sq->sent_psn;
	struct sluice_path path __uninitialized;
	u32 packets, cost;

	/* Local work was done when it was fetched. */
	if (!send->psns) {
		sq->next++;
		sluice_completer_settle(qp);
		return BURST_COST;
	}
	if (sluice_qp_is(qp, SLUICE_DATAGRAM) && address_datagram(qp, wqe, &burst, &path)) {
		send->status = IB_WC_LOC_QP_OP_ERR;
		return BURST_COST;
	}
	describe(qp, wqe, send, psns, &burst);
	packets = burst.packets;
	cost = BURST_COST + min(send->length, psns * qp->attr.mtu);
	if (sluice_qp_is(qp, SLUICE_RELIABLE) && wants_ack(qp, &burst)) {
		burst.flags |= SLUICE_BURST_ACK_REQ;
		sq->asked_psn = psn + psns;
	}

	/* The answer may come before the link returns, so all must be in place for it. */
	if (sluice_op_wants_data(burst.op))
		sluice_query_begin(sq, psn + psns);
	if (sluice_qp_is(qp, SLUICE_RELIABLE) && psn == sent)
		sluice_retry_sending(qp);
	sq->sending_wqe = sq->next;
	sq->next_psn += psns;
	if (sq->next_psn == send->psn + send->psns)
		sq->next++;
	if (sluice_psn_before(sq->sent_psn, sq->next_psn))
		sq->sent_psn = sq->next_psn;

	train->looped = send->looped;
	/* Packets may wait for company only if they can be taken back: RC's, when new. */
	call_link(sq, train, &burst, !sluice_qp_is(qp, SLUICE_RELIABLE) || psn != sent ||
		  sq->fetched == READ_ONCE(sq->ring.record->producer));

	WRITE_ONCE(sq->wired, train->wired);
	send->looped = train->looped;
	if (likely(!payload.faulted))
		sluice_waiter_served(&sq->waiters[SLUICE_OUTGOING]);
	else if (payload.faulted == SLUICE_NOT_YET)
		/* The link may have refused earlier packets too, which need no page. */
		sluice_stall_begin(sq, SLUICE_OUTGOING,
				   sluice_psn_before(train->stop_psn, psn) ? psn : train->stop_psn);
	/* Unless this was a needless repeat, and the WQE has succeeded meanwhile. */
	else if (sq->sending_wqe - sq->acked < sq->fetched - sq->acked)
		send->status = IB_WC_LOC_PROT_ERR;
	account(qp, train, psn, packets, sent);
	if (train->full)
		return 0;
	train->stopped = false;
	return cost;
}

/* Send about one burst's worth, and add its cost to @spent. Returns true if more may go now. */
static bool send_stretch(struct sluice_qp *qp, struct sluice_train *train, u32 *spent)
{
	struct sluice_sq *sq = &qp->sq;
	u32 end = *spent + SLUICE_BURST_BYTES;

	for (;;) {
		u32 psns = ready(qp), cost;
		bool tired = *spent >= end || sq->yield;

		if (train->waiting && (!psns || tired || sq->next_psn != sq->sent_psn)) {
			if (!flush_train(qp, train))
				return false;
			continue;
		}
		if (!psns || tired)
			return psns;

		cost = transmit(qp, train, psns);
		if (!cost)
			return false;
		*spent += cost;
	}
}

/* One stretch, unless another CPU is at it. Returns true if the caller is to go on. */
static bool run_stretch(struct sluice_qp *qp, u32 *spent, u32 budget)
{
	struct sluice_sq *sq = &qp->sq;
	struct sluice_train train __uninitialized;
	bool more;

	guard(preempt)();
	guard(spinlock_bh)(&sq->lock);
	/* The CQ may have room again. */
	sluice_completer_retire(qp);
	sq->nudged = sq->owned;
	if (sq->owned)
		return false;

	WRITE_ONCE(sq->owned, true);
	sluice_train_start(&train, &qp->flow);
	more = send_stretch(qp, &train, spent);
	sq->unfinished = more || train.full;
	if (train.wired) {
		/* Packets for this host are received now, before another CPU's can overtake. */
		spin_unlock_bh(&sq->lock);
		spin_lock_bh(&sq->lock);
	}
	WRITE_ONCE(sq->owned, false);
	sluice_requester_check(qp);

	*spent += BURST_COST * sq->nudged;
	more |= sq->nudged;
	/* A flush that met our burst has left its job to us. */
	if ((more && (*spent >= budget || sq->yield)) || sluice_qp_may(qp, SLUICE_FLUSH_SENDS)) {
		sluice_defer(&qp->work);
		more = false;
	}
	sq->yield = false;
	return more;
}

/**
 * sluice_requester_run() - transmit what can be transmitted now
 * @qp: the QP
 * @runner: the calling context; IRQs must be on
 *
 * Any number of callers may come at once. One that finds another at work leaves,
 * since that one cannot be preempted before it has promised to look again.
 */
void sluice_requester_run(struct sluice_qp *qp, enum sluice_runner runner)
{
	u32 spent = 0;

	if (sluice_qp_is_strict(qp))
		sluice_strict_run(qp, runner);
	while (run_stretch(qp, &spent, budgets[runner]))
		if (runner != SLUICE_RUN_ATOMIC)
			cond_resched();
}

/* The QP enters RTS, from RTR or, with its sends flushed, from SQE. */
void sluice_requester_start(struct sluice_qp *qp, u32 psn)
{
	struct sluice_sq *sq = &qp->sq;

	sq->acked_psn = psn;
	sq->next_psn = psn;
	sq->sent_psn = psn;
	sq->asked_psn = psn;
	sq->reads = 0;
	sq->queries.answered = sq->queries.begun;
	sluice_stalls_forget(sq);
	sluice_retry_start(qp);
}

/* Discard all that was posted. */
void sluice_requester_reset(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	sq->fetched = READ_ONCE(sq->ring.record->producer);
	sq->next = sq->fetched;
	sq->acked = sq->fetched;
	sq->retired = sq->fetched;
	sq->draining = false;
	sluice_stalls_forget(sq);
	sluice_ring_set_consumer(&sq->ring, sq->retired);
	sluice_ring_ask_kick(&sq->ring);
}
