// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recovery is go-back-N, as the specification has it. The ACK timeout that
 * consumers choose is far longer than a round trip, so a lost tail would stall a
 * QP for long. Silence of a few round trips therefore starts a retransmission
 * too, as a probe that spends no retry.
 *
 * Only the network's silence counts: the clock stands while requests wait in this host.
 */
#include "transport/completer.h"
#include "transport/requester.h"
#include "transport/retry.h"
#include "transport/stall.h"
#include "transport/strict.h"

enum {
	RNR_RETRY_FOR_EVER = 7,
	LONGEST_BACKOFF = 10,
	/* The present jiffy may be almost over. */
	SHORTEST_WAIT = 2,
	/* A queue that lets nothing through for this long is as good as a dead peer. */
	LONGEST_HOLD = 10 * HZ,
};

/* 4.096 us times 2^timeout. One jiffy is added, as the first may be almost over. */
static unsigned long ack_timeout(const struct sluice_qp *qp)
{
	return nsecs_to_jiffies((4096ULL << qp->attr.timeout) + TICK_NSEC - 1) + 1;
}

static unsigned long probe_interval(const struct sluice_retry *retry)
{
	unsigned long patience = sluice_window_patience(&retry->window) / (USEC_PER_SEC / HZ);

	return (SHORTEST_WAIT + patience) << retry->backoff;
}

/* A consumer that allows no retry wants to see every loss. */
static void set_timer(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;
	unsigned long next = retry->deadline;

	if (retry->watching)
		next = retry->looked_at + SHORTEST_WAIT + (retry->held ? retry->held_for / 4 : 0);
	else if (qp->attr.retry_cnt && time_before(retry->probe_at, next))
		next = retry->probe_at;
	timer_reduce(&retry->timer, next);
}

static void restart_clock(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;

	retry->running = true;
	retry->looked_at = jiffies;
	retry->deadline = retry->looked_at + ack_timeout(qp);
	retry->probe_at = retry->looked_at + probe_interval(retry);
}

/* Requests are on their way out. The timer will see to it that they have left. */
static void watch_requests(struct sluice_retry *retry)
{
	if (!retry->watching)
		retry->looked_at = jiffies;
	retry->watching = true;
}

/* A burst is about to go out for the first time. Reading the clock costs, so few are timed. */
void sluice_retry_sending(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;

	if (retry->sampling || !time_after(jiffies, retry->sampled_at))
		return;

	retry->sampling = true;
	retry->sampled_at = jiffies;
	retry->sample_psn = qp->sq.next_psn;
	retry->sample_start = ktime_get();
}

/* A burst has gone out and is not answered yet, or has found no room. */
void sluice_retry_sent(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	struct sluice_retry *retry = &sq->retry;

	if (!sluice_psn_before(retry->sample_psn, sq->sent_psn))
		retry->sampling = false;
	if (sq->acked == sq->fetched || !qp->attr.timeout || READ_ONCE(retry->rnr_wait) ||
	    !sluice_qp_may(qp, SLUICE_TRANSMIT) || (retry->running && retry->watching))
		return;

	if (!retry->running)
		restart_clock(qp);
	watch_requests(retry);
	set_timer(qp);
}

/*
 * The first answer after a silence. If that was for a @first_copy, nothing is known to be
 * lost, and the rest is given its time to follow.
 */
static void end_silence(struct sluice_sq *sq, bool first_copy)
{
	if (first_copy) {
		sluice_requester_seek(sq, sq->sent_psn);
		sq->asked_psn = sq->sent_psn;
	} else {
		while (sq->retry.silences--)
			sluice_window_halve(&sq->retry.window);
	}
	sq->retry.silences = 0;
}

/* An answer has moved the send side on from @acked_psn and @next_psn. */
void sluice_retry_progress(struct sluice_qp *qp, u32 acked_psn, u32 next_psn)
{
	struct sluice_sq *sq = &qp->sq;
	struct sluice_retry *retry = &sq->retry;
	/* Too soon to answer a retransmission: the packet was late, not lost. */
	bool early = retry->recovering &&
		     ktime_us_delta(ktime_get(), retry->went_back_at) < retry->window.shortest / 2;

	if (retry->sampling && sluice_psn_before(retry->sample_psn, sq->acked_psn)) {
		sluice_window_time(&retry->window, ktime_us_delta(ktime_get(), retry->sample_start),
				   jiffies);
		retry->sampling = false;
		retry->backoff = 0;
	}

	/* Packets that overtook a late one were dropped, and their gap needs no second remedy. */
	retry->recovering = early && !retry->silences;
	if (retry->recovering)
		sluice_window_restore(&retry->window);
	else if (!retry->silences)
		sluice_window_grow(&retry->window, sq->acked_psn - acked_psn,
				   sq->sent_psn - acked_psn);
	else if (sluice_qp_may(qp, SLUICE_TRANSMIT))
		end_silence(sq, early || sluice_psn_before(next_psn, sq->acked_psn));
	if (sluice_psn_before(retry->calm_psn, sq->acked_psn))
		retry->calm_psn = sq->acked_psn;
	if (sluice_psn_before(retry->doubled_psn, sq->acked_psn))
		retry->doubled_psn = sq->acked_psn;

	retry->retries = 0;
	retry->rnr_retries = 0;
	retry->rnr_since = 0;
	retry->held_for = 0;
	retry->tentative = false;
	if (sq->acked_psn == sq->sent_psn) {
		retry->running = false;
		retry->recovering = false;
		retry->held = false;
	} else if (retry->running) {
		restart_clock(qp);
		set_timer(qp);
	}
}

/* Halve the window, once for all that was in flight when congestion showed. */
void sluice_retry_congested(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	if (sluice_psn_before(sq->acked_psn, sq->retry.calm_psn))
		return;

	sq->retry.calm_psn = sq->sent_psn;
	sluice_window_halve(&sq->retry.window);
}

static void go_back(struct sluice_sq *sq)
{
	sq->retry.sampling = false;
	sq->asked_psn = sq->acked_psn;
	sluice_requester_seek(sq, sq->acked_psn);
}

static void retransmit(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	go_back(sq);
	sq->retry.recovering = true;
	sq->retry.went_back_at = ktime_get();
	sq->unfinished = true;
	watch_requests(&sq->retry);
	sluice_requester_wake(qp);
}

static bool spend_retry(struct sluice_qp *qp)
{
	if (qp->sq.retry.retries++ < qp->attr.retry_cnt)
		return true;

	sluice_completer_fail(qp, IB_WC_RETRY_EXC_ERR);
	return false;
}

/* A NAK, or a gap in the replies, says that the oldest packet in flight was lost. */
void sluice_retry_lost(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;

	/* All that was in flight behind the loss will say the same. */
	if (retry->recovering || !spend_retry(qp))
		return;

	/* The peer is heard from, so the probe interval was not too short. */
	retry->backoff = 0;
	retry->calm_psn = qp->sq.sent_psn;
	sluice_window_halve(&retry->window);
	retransmit(qp);
	if (retry->running) {
		restart_clock(qp);
		set_timer(qp);
	}
}

/* An answer has met an absent page, and is asked for again once that is there. */
void sluice_retry_unplaced(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	go_back(sq);
	sluice_stall_begin(sq, SLUICE_INCOMING, sq->acked_psn);
	/* The answers behind it are no sign of loss. */
	sq->retry.recovering = true;
	sq->retry.went_back_at = 0;
	sq->retry.doubled_psn = sq->sent_psn;
}

/* The oldest PSN no longer waits for a page. The timer has rested meanwhile. */
void sluice_retry_resume(struct sluice_qp *qp)
{
	if (!qp->sq.retry.running)
		return;

	restart_clock(qp);
	set_timer(qp);
}

/* The responder lives, and is busy with @psn. More requests would only pile up there. */
void sluice_retry_peer_busy(struct sluice_qp *qp, u32 psn)
{
	struct sluice_retry *retry = &qp->sq.retry;

	/* It has had the retransmission, so its next NAK is news. */
	if (psn == qp->sq.acked_psn && !sluice_retry_was_unplaced(retry))
		retry->recovering = false;
	retry->retries = 0;
	retry->silences = 0;
	retry->sampling = false;
	retry->tentative = true;
}

/* One packet goes again, and its answer tells whether anything was lost. */
static void break_silence(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;

	retry->silences = min(retry->silences + 1, LONGEST_BACKOFF);
	retry->backoff = min(retry->backoff + 1, LONGEST_BACKOFF);
	retry->probe_at = jiffies + probe_interval(retry);
	retry->tentative = true;
	/* Nothing else tells whether the peer is rxe, which drops a FLUSH with the right ICRC. */
	if (sluice_wqe_kind(sluice_sq_wqe(&qp->sq, qp->sq.acked))->op == SLUICE_OP_FLUSH &&
	    qp->service == SLUICE_RC && rdma_protocol_roce(&qp->dev->ibdev, 1))
		retry->sums_twice = !retry->sums_twice;
	retransmit(qp);
}

/* Is the peer silent because the request that it would answer is still here? */
static bool waits_in_host(const struct sluice_qp *qp)
{
	const struct sluice_sq *sq = &qp->sq;

	return sq->sending || sluice_flow_holds_requests(&qp->flow) ||
	       (sq->unfinished && !sluice_psn_before(sq->acked_psn, sq->asked_psn));
}

/* Give back the time since the last look, if requests may have been here for it. */
static void look_for_requests(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;
	bool held = retry->held_for < LONGEST_HOLD && waits_in_host(qp);
	unsigned long elapsed = jiffies - retry->looked_at;

	if (held || retry->held) {
		retry->deadline += elapsed;
		retry->probe_at += elapsed;
		retry->held_for += elapsed;
	}
	retry->looked_at += elapsed;
	retry->held = held;
	retry->watching = held;
}

static void judge_silence(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;
	unsigned long interval = probe_interval(retry);

	if (time_after_eq(jiffies, retry->deadline)) {
		sluice_count(qp->dev, SLUICE_ACK_TIMEOUTS);
		retry->deadline = jiffies + ack_timeout(qp);
		if (spend_retry(qp))
			break_silence(qp);
	} else if (time_after(jiffies, retry->probe_at + SHORTEST_WAIT + interval / 8)) {
		/* Later than a timer can be: this host has stood still, and heard nothing. */
		retry->probe_at = jiffies + interval;
	} else if (qp->attr.retry_cnt && time_after_eq(jiffies, retry->probe_at)) {
		sluice_count(qp->dev, SLUICE_LOSS_PROBES);
		break_silence(qp);
	}
}

static void retry_timer_expired(struct timer_list *timer)
{
	struct sluice_qp *qp = timer_container_of(qp, timer, sq.retry.timer);
	struct sluice_retry *retry = &qp->sq.retry;

	guard(spinlock)(&qp->sq.lock);
	if (!retry->running || !sluice_qp_may(qp, SLUICE_TRANSMIT) ||
	    sluice_stall_holds_oldest(&qp->sq))
		return;

	if (retry->watching)
		look_for_requests(qp);
	if (!retry->held)
		judge_silence(qp);
	if (sluice_qp_may(qp, SLUICE_TRANSMIT))
		set_timer(qp);
}

/* The wait for a five-bit RNR timer value: 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms... */
static u32 rnr_microseconds(u8 timer)
{
	u32 step = timer ?: 32;

	return step == 1 ? 10 : (step & 1 ? 30 : 20) << (step / 2 - 1);
}

/*
 * The responder names the least wait. One that may go on for ever grows to an eighth
 * of the time waited so far, up to the longest that a responder can name.
 */
static u32 rnr_wait(struct sluice_qp *qp, u8 timer)
{
	struct sluice_retry *retry = &qp->sq.retry;
	ktime_t now = ktime_get();

	if (qp->attr.rnr_retry != RNR_RETRY_FOR_EVER)
		return rnr_microseconds(timer);

	retry->rnr_since = retry->rnr_since ?: now;
	return clamp_t(s64, ktime_us_delta(now, retry->rnr_since) / 8, rnr_microseconds(timer),
		       rnr_microseconds(0));
}

void sluice_retry_rnr(struct sluice_qp *qp, u8 timer)
{
	struct sluice_retry *retry = &qp->sq.retry;

	if (READ_ONCE(retry->rnr_wait))
		return;

	if (qp->attr.rnr_retry != RNR_RETRY_FOR_EVER &&
	    retry->rnr_retries++ >= qp->attr.rnr_retry) {
		if (sluice_qp_is_strict(qp))
			sluice_strict_check_rnr(qp);
		sluice_completer_fail(qp, IB_WC_RNR_RETRY_EXC_ERR);
		return;
	}

	go_back(&qp->sq);
	/* From the second refusal on, one packet is enough to ask with. */
	retry->tentative = retry->rnr_since;
	retry->recovering = false;
	retry->running = false;
	retry->held = false;
	retry->held_for = 0;
	retry->retries = 0;
	retry->silences = 0;
	retry->backoff = 0;
	WRITE_ONCE(retry->rnr_wait, true);
	hrtimer_start(&retry->rnr_timer, rnr_wait(qp, timer) * NSEC_PER_USEC, HRTIMER_MODE_REL);
}

static enum hrtimer_restart rnr_expired(struct hrtimer *timer)
{
	struct sluice_qp *qp = container_of(timer, struct sluice_qp, sq.retry.rnr_timer);

	WRITE_ONCE(qp->sq.retry.rnr_wait, false);
	sluice_defer(&qp->work);
	return HRTIMER_NORESTART;
}

void sluice_retry_start(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;

	memset_startat(retry, 0, window);
	sluice_window_start(&retry->window, qp->attr.mtu);
	retry->calm_psn = qp->sq.acked_psn;
	retry->doubled_psn = qp->sq.acked_psn;
	retry->sampled_at = jiffies - 1;
}

void sluice_retry_init(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;

	timer_setup(&retry->timer, retry_timer_expired, 0);
	hrtimer_setup(&retry->rnr_timer, rnr_expired, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

void sluice_retry_stop(struct sluice_qp *qp)
{
	timer_delete_sync(&qp->sq.retry.timer);
	hrtimer_cancel(&qp->sq.retry.rnr_timer);
}
