// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The answers to READs and atomics wait in a queue of max_dest_rd_atomic entries,
 * and stay there afterwards for duplicates. One acknowledgment, the latest, goes
 * out behind them.
 */
#include "transport/psn.h"
#include "transport/receive.h"
#include "transport/reply.h"
#include "transport/strict.h"
#include "transport/trace.h"
#include "transport/xrc.h"

enum {
	/* The interval that RoCEv2 adapters keep between CNPs by default. */
	CNP_INTERVAL_US = 50,
	/* 82 ms */
	BUSY_RNR_TIMER = 26,
};

static struct sluice_reply *nth_oldest(struct sluice_qp *qp, u32 n)
{
	u32 index = qp->responder.oldest_reply + n;

	if (index >= qp->attr.max_dest_rd_atomic)
		index -= qp->attr.max_dest_rd_atomic;
	return &qp->responder.replies[index];
}

static bool is_unsent(const struct sluice_reply *reply)
{
	return reply->next != reply->psns;
}

static struct sluice_reply *oldest_unsent(struct sluice_qp *qp)
{
	u32 n = qp->attr.max_dest_rd_atomic;
	u32 unseen = qp->responder.unsent_replies;

	/* From the newest, which as a rule is the only one. */
	while (unseen)
		unseen -= is_unsent(nth_oldest(qp, --n));
	return nth_oldest(qp, n);
}

/* A requester that keeps to its limit has had the oldest answer before it asks anew. */
bool sluice_reply_has_room(struct sluice_qp *qp)
{
	return qp->attr.max_dest_rd_atomic &&
	       (!is_unsent(nth_oldest(qp, 0)) || nth_oldest(qp, 0)->repeated);
}

void sluice_reply_add(struct sluice_qp *qp, const struct sluice_reply *reply)
{
	struct sluice_responder *responder = &qp->responder;
	struct sluice_reply *entry = nth_oldest(qp, 0);

	responder->unsent_replies += !is_unsent(entry);
	responder->oldest_reply = nth_oldest(qp, 1) - responder->replies;
	*entry = *reply;
}

/* What the requester lacks must not wait for the page of a later answer. */
static void suspend_wait(struct sluice_qp *qp, enum sluice_op op, u32 psn)
{
	struct sluice_reply *waiting = oldest_unsent(qp);

	if (!sluice_psn_before(psn, waiting->psn + waiting->next))
		return;

	if (!sluice_op_wants_data(op)) {
		/* No ACK may go out in the middle of an answer, but its start serves as one. */
		if (waiting->next == waiting->start)
			return;
		waiting->next = waiting->start;
	}
	sluice_pager_give_up(&qp->responder.waiters[SLUICE_OUTGOING]);
}

/* Answer a duplicate from @psn on, as before: an atomic is never executed again. */
void sluice_reply_repeat(struct sluice_qp *qp, enum sluice_op op, u32 psn)
{
	u32 n;

	if (qp->responder.unsent_replies && sluice_waits(&qp->responder.waiters[SLUICE_OUTGOING]))
		suspend_wait(qp, op, psn);
	if (!sluice_op_wants_data(op))
		return;

	for (n = 0; n < qp->attr.max_dest_rd_atomic; n++) {
		struct sluice_reply *reply = nth_oldest(qp, n);
		u32 index = psn - reply->psn;

		/* No requester can ask for packets beyond those that it was sent. */
		if (reply->op != op || index >= reply->psns ||
		    (index > reply->next && !reply->repeated))
			continue;

		if (!is_unsent(reply)) {
			reply->repeated = true;
			qp->responder.unsent_replies++;
		}
		reply->start = index;
		reply->next = index;
		return;
	}
}

/* Refuse the expected PSN. Later ones are dropped until it has come. */
void sluice_reply_nak(struct sluice_qp *qp, u8 syndrome)
{
	trace_sluice_nak_sent(qp, qp->responder.psn, syndrome);
	qp->responder.syndrome = syndrome;
	qp->responder.ack_due = true;
	qp->responder.nak_sent = true;
}

/*
 * Refuse it for good, with a NAK or with an ACK that stops short of it. The QP fails
 * once the earlier requests have their answers.
 */
void sluice_reply_fail(struct sluice_qp *qp, u8 syndrome, int event)
{
	if (syndrome != SLUICE_AETH_ACK)
		sluice_reply_nak(qp, syndrome);
	qp->responder.syndrome = syndrome;
	qp->responder.ack_due = true;
	qp->responder.failing = true;
	qp->responder.failure = event;
}

static struct sluice_burst reply_burst(struct sluice_qp *qp, enum sluice_op op, u32 psn,
				       struct sluice_cursor *payload)
{
	return (struct sluice_burst){
		.path = &qp->attr.path,
		.payload = payload,
		.service = qp->service,
		.op = op,
		.flags = SLUICE_BURST_ONLY,
		.syndrome = SLUICE_AETH_ACK,
		.pkey = sluice_qp_pkey(qp),
		.qpn = qp->attr.dest_qpn,
		.psn = psn,
		.packets = 1,
		.mtu = qp->attr.mtu,
		.msn = qp->responder.msn,
	};
}

/* Return: how many of the packets were taken; see struct sluice_train. */
static u32 send(struct sluice_qp *qp, struct sluice_burst *burst)
{
	u32 psn = burst->psn, packets = burst->packets;
	struct sluice_train train __uninitialized;

	sluice_train_start(&train, &qp->flow);
	sluice_link_send(&train, burst);
	sluice_train_flush(&train);
	return train.stopped ? train.stop_psn - psn : packets;
}

void sluice_reply_congested(struct sluice_qp *qp)
{
	struct sluice_cursor nothing = sluice_cursor_flat(NULL);
	struct sluice_burst burst = reply_burst(qp, SLUICE_OP_CNP, 0, &nothing);
	ktime_t now = ktime_get();

	if (ktime_us_delta(now, qp->responder.last_cnp) < CNP_INTERVAL_US)
		return;

	qp->responder.last_cnp = now;
	sluice_count_add(qp->dev, SLUICE_CNPS_SENT, send(qp, &burst));
}

static const char *failure_cause(u8 syndrome)
{
	if (syndrome == SLUICE_AETH_NAK_ACCESS)
		return "the peer made an access that is not allowed";
	return syndrome == SLUICE_AETH_NAK_INVALID ? "the peer made an invalid request" :
						     "a receive has failed";
}

static void send_acknowledgment(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;
	u8 syndrome = responder->syndrome ?: SLUICE_AETH_ACK;
	struct sluice_cursor nothing = sluice_cursor_flat(NULL);
	struct sluice_burst burst = reply_burst(qp, SLUICE_OP_ACK,
						responder->psn - (syndrome == SLUICE_AETH_ACK),
						&nothing);

	burst.syndrome = syndrome;
	if (responder->failing) {
		/* By the time that the requester hears of it, this end is in ERR. */
		if (sluice_qp_may(qp, SLUICE_RESPOND) && syndrome != SLUICE_AETH_ACK)
			sluice_count(qp->dev, SLUICE_ERROR_NAKS_SENT);
		sluice_qp_fail(qp, responder->failure, failure_cause(syndrome));
		sluice_receive_deliver(qp);
	}

	if (!send(qp, &burst)) {
		sluice_qp_pause(qp, false);
		return;
	}
	responder->ack_due = false;
	responder->syndrome = SLUICE_AETH_ACK;
}

/* The memory of a READ or a FLUSH has gone while it was being answered. */
static void abandon(struct sluice_qp *qp, struct sluice_reply *reply)
{
	struct sluice_responder *responder = &qp->responder;

	/*
	 * A duplicate may be a stray copy of a request that ended long ago. So this QP lives
	 * on, and only a requester that still waits will heed the NAK.
	 */
	if (reply->repeated) {
		struct sluice_cursor nothing = sluice_cursor_flat(NULL);
		struct sluice_burst burst = reply_burst(qp, SLUICE_OP_ACK, reply->psn + reply->next,
							&nothing);

		burst.syndrome = SLUICE_AETH_NAK_ACCESS;
		send(qp, &burst);
		reply->next = reply->psns;
		responder->unsent_replies--;
		return;
	}

	responder->psn = reply->psn + reply->next;
	responder->unsent_replies = 0;
	sluice_reply_fail(qp, SLUICE_AETH_NAK_ACCESS, IB_EVENT_QP_ACCESS_ERR);
}

/* Later requests may have named other SRQs. */
static struct sluice_domain domain_of(struct sluice_qp *qp, const struct sluice_reply *reply)
{
	struct sluice_domain domain = qp->domain;

	if (reply->srq_number)
		domain.pd = sluice_xrc_pd(qp, reply->srq_number);
	return domain;
}

static bool is_flushing(const struct sluice_reply *reply)
{
	return reply->op == SLUICE_OP_FLUSH && reply->unflushed;
}

/* Do a burst's worth of a FLUSH. Returns its bytes, or -EAGAIN if a page is absent. */
static int write_back(struct sluice_qp *qp, struct sluice_reply *reply)
{
	struct sluice_sge range = reply->source;
	struct sluice_domain domain = domain_of(qp, reply);
	struct sluice_cursor cursor = sluice_cursor_keyed(&domain, &range,
							  IB_ACCESS_FLUSH_PERSISTENT,
							  &qp->responder.waiters[SLUICE_OUTGOING]);

	range.length = min_t(u64, reply->unflushed, SLUICE_BURST_BYTES);
	if (sluice_cursor_write_back(&cursor, range.length)) {
		if (cursor.faulted == SLUICE_NOT_YET)
			return -EAGAIN;
		abandon(qp, reply);
		return range.length;
	}

	sluice_waiter_served(cursor.waiter);
	reply->source.addr += range.length;
	reply->unflushed -= range.length;
	return range.length;
}

/*
 * Send the next burst of @reply. Returns its payload bytes, or -EAGAIN if the link is
 * full or a page is absent.
 */
static int send_answer(struct sluice_qp *qp, struct sluice_reply *reply)
{
	bool is_atomic = reply->op == SLUICE_OP_CMP_SWAP || reply->op == SLUICE_OP_FETCH_ADD;
	struct sluice_domain domain = domain_of(qp, reply);
	struct sluice_cursor payload = sluice_cursor_keyed(&domain, &reply->source,
							   IB_ACCESS_REMOTE_READ,
							   &qp->responder.waiters[SLUICE_OUTGOING]);
	struct sluice_burst burst = reply_burst(qp, is_atomic ? SLUICE_OP_ATOMIC_ACK :
							       SLUICE_OP_READ_DATA,
						reply->psn + reply->next, &payload);
	u32 packets = min(reply->psns - reply->next, SLUICE_BURST_BYTES / qp->attr.mtu);
	u32 offset = reply->next * qp->attr.mtu;
	u32 length = min(reply->source.length - offset, packets * qp->attr.mtu);
	u32 taken;

	sluice_cursor_frame(&payload, reply->source.length, qp->attr.mtu, &reply->seam);
	sluice_cursor_skip(&payload, offset);
	burst.flags = (reply->next == reply->start ? SLUICE_BURST_FIRST : 0) |
		      (reply->next + packets == reply->psns ? SLUICE_BURST_LAST : 0);
	burst.packets = packets;
	burst.length = length;
	burst.msn = reply->msn;
	burst.operand = reply->original;

	taken = send(qp, &burst);
	reply->next += taken;
	if (payload.faulted == SLUICE_NOT_YET)
		return -EAGAIN;
	if (payload.faulted) {
		abandon(qp, reply);
		return length;
	}

	sluice_waiter_served(payload.waiter);
	qp->responder.reminders = 0;
	qp->responder.unsent_replies -= !is_unsent(reply);
	if (taken == packets)
		return length;
	sluice_qp_pause(qp, taken);
	return -EAGAIN;
}

/**
 * sluice_reply_busy() - say that an answer is on its way, if a fault or a FLUSH holds one up
 * @qp: the QP
 * @request: one that has just arrived, and may remain unanswered for that reason
 * @repeat: it has come before
 *
 * An ACK for all that came before is marked, and then saves a sluice requester its retries.
 * Others need an RNR NAK, which is fatal to some. So that is kept for their last try, on
 * the guess that they have this QP's settings.
 */
void sluice_reply_busy(struct sluice_qp *qp, const struct sluice_burst *request, bool repeat)
{
	struct sluice_responder *responder = &qp->responder;
	struct sluice_cursor nothing = sluice_cursor_flat(NULL);
	u32 psn = responder->psn;
	struct sluice_burst burst;

	if (responder->unsent_replies) {
		const struct sluice_reply *reply = oldest_unsent(qp);

		/* rxe takes an ACK in the middle of an answer for the end of that. */
		if (reply->next != reply->start ||
		    !(is_flushing(reply) || sluice_waits(&responder->waiters[SLUICE_OUTGOING])))
			return;
		psn = reply->psn + reply->next;
	} else if (!sluice_parking_in_use(&responder->parking)) {
		return;
	}

	burst = reply_burst(qp, SLUICE_OP_ACK, psn - 1, &nothing);
	burst.flags |= SLUICE_BURST_BUSY;
	if (repeat && ((psn - request->psn) & SLUICE_PSN_MASK) < request->packets) {
		responder->reminders += responder->reminders < U8_MAX;
		if (responder->reminders >= qp->attr.retry_cnt && qp->attr.rnr_retry) {
			burst.psn = psn;
			burst.syndrome = SLUICE_AETH_KIND_RNR | BUSY_RNR_TIMER;
		}
	}
	send(qp, &burst);
}

/* Send one turn's worth of what is due. */
void sluice_reply_run(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;
	u32 sent = 0;

	lockdep_assert_held(&responder->lock);
	while (responder->unsent_replies) {
		struct sluice_reply *reply = oldest_unsent(qp);
		int bytes;

		if (sluice_waits(&responder->waiters[SLUICE_OUTGOING]) ||
		    (sluice_qp_is_strict(qp) && sluice_strict_holds_answer(qp, reply)))
			return;
		if (sent >= SLUICE_TURN_BYTES) {
			sluice_defer(&qp->work);
			return;
		}
		bytes = is_flushing(reply) ? write_back(qp, reply) : send_answer(qp, reply);
		if (bytes < 0)
			return;
		sent += bytes;
	}
	if (responder->ack_due)
		send_acknowledgment(qp);
}
