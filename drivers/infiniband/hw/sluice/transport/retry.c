// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Recovery is go-back-N, as the specification has it. The ACK timeout that
 * consumers choose is far longer than a round trip, so a lost tail would stall a
 * QP for long. Silence of a few round trips therefore starts a retransmission
 * too, as a probe that spends no retry.
 */
#include "transport/completer.h"
#include "transport/requester.h"
#include "transport/retry.h"
#include "transport/vector.h"

enum {
	/* In PSNs. */
	LARGEST_WINDOW = 256,
	SMALLEST_WINDOW = 16,
	PROBE_WINDOW = 4,

	RNR_RETRY_FOR_EVER = 7,
	LONGEST_BACKOFF = 10,
};

/* 4.096 us times 2^timeout. One jiffy is added, as the first may be almost over. */
static unsigned long ack_timeout(const struct sluice_qp *qp)
{
	return nsecs_to_jiffies((4096ULL << qp->attr.timeout) + TICK_NSEC - 1) + 1;
}

static unsigned long probe_interval(const struct sluice_retry *retry)
{
	return (2UL + retry->round_trip / 4) << retry->backoff;
}

/* A consumer that allows no retry wants to see every loss. */
static void set_timer(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;
	bool probes = qp->attr.retry_cnt && time_before(retry->probe_at, retry->deadline);

	timer_reduce(&retry->timer, probes ? retry->probe_at : retry->deadline);
}

static void restart_clock(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;

	retry->running = true;
	retry->deadline = jiffies + ack_timeout(qp);
	retry->probe_at = jiffies + probe_interval(retry);
	set_timer(qp);
}

/* The burst at @psn has gone out and is not answered yet, or has found no room. */
void sluice_retry_sent(struct sluice_qp *qp, u32 psn, bool first_time)
{
	struct sluice_sq *sq = &qp->sq;
	struct sluice_retry *retry = &sq->retry;

	if (sq->acked == sq->fetched || !qp->attr.timeout || READ_ONCE(retry->rnr_wait) ||
	    !sluice_qp_may(qp, SLUICE_TRANSMIT))
		return;

	if (first_time && !retry->sampling && !sluice_psn_before(psn, sq->acked_psn)) {
		retry->sampling = true;
		retry->sample_psn = psn;
		retry->sample_start = jiffies;
	}
	if (!retry->running)
		restart_clock(qp);
}

static void grow_window(struct sluice_retry *retry, u32 psns)
{
	if (retry->window < retry->threshold) {
		retry->window = min(retry->window + psns, retry->threshold);
	} else if (retry->window < LARGEST_WINDOW) {
		/* Four packets more each round trip, as they travel in bursts. */
		retry->growth += min_t(u32, psns, LARGEST_WINDOW) * 4;
		while (retry->growth >= retry->window && retry->window < LARGEST_WINDOW)
			retry->growth -= retry->window++;
	}
}

void sluice_retry_progress(struct sluice_qp *qp, u32 psns)
{
	struct sluice_sq *sq = &qp->sq;
	struct sluice_retry *retry = &sq->retry;

	retry->retries = 0;
	retry->rnr_retries = 0;
	retry->recovering = false;
	grow_window(retry, psns);
	if (sluice_psn_before(retry->calm_psn, sq->acked_psn))
		retry->calm_psn = sq->acked_psn;

	if (retry->sampling && sluice_psn_before(retry->sample_psn, sq->acked_psn)) {
		retry->round_trip += jiffies - retry->sample_start - (retry->round_trip + 7) / 8;
		retry->sampling = false;
		retry->backoff = 0;
	}

	if (sq->acked_psn == sq->sent_psn)
		retry->running = false;
	else if (retry->running)
		restart_clock(qp);
}

/* Halve the window, once for all that was in flight when congestion showed. */
void sluice_retry_congested(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	struct sluice_retry *retry = &sq->retry;

	if (sluice_psn_before(sq->acked_psn, retry->calm_psn))
		return;

	retry->calm_psn = sq->sent_psn;
	retry->threshold = max_t(u32, retry->window / 2, SMALLEST_WINDOW);
	retry->window = min(retry->window, retry->threshold);
	retry->growth = 0;
}

static void go_back(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;

	sq->retry.recovering = true;
	sq->retry.sampling = false;
	sluice_requester_seek(sq, sq->acked_psn);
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
	sluice_retry_congested(qp);
	go_back(qp);
	sluice_defer(&qp->work);
}

static void resend_after_silence(struct sluice_qp *qp)
{
	sluice_retry_congested(qp);
	qp->sq.retry.window = PROBE_WINDOW;
	go_back(qp);
	sluice_defer(&qp->work);
}

static void timer_expired(struct timer_list *timer)
{
	struct sluice_qp *qp = from_timer(qp, timer, sq.retry.timer);
	struct sluice_retry *retry = &qp->sq.retry;

	guard(spinlock)(&qp->sq.lock);
	if (!retry->running || !sluice_qp_may(qp, SLUICE_TRANSMIT))
		return;

	if (time_after_eq(jiffies, retry->deadline)) {
		sluice_count(qp->dev, SLUICE_ACK_TIMEOUTS);
		if (!spend_retry(qp))
			return;
		resend_after_silence(qp);
		retry->deadline = jiffies + ack_timeout(qp);
		retry->probe_at = jiffies + probe_interval(retry);
	} else if (qp->attr.retry_cnt && time_after_eq(jiffies, retry->probe_at)) {
		/* What has not left this host yet is not lost. */
		if (!sluice_flow_queued(&qp->flow)) {
			sluice_count(qp->dev, SLUICE_LOSS_PROBES);
			retry->backoff = min(retry->backoff + 1, LONGEST_BACKOFF);
			resend_after_silence(qp);
		}
		retry->probe_at = jiffies + probe_interval(retry);
	}
	set_timer(qp);
}

/* The wait for a five-bit RNR timer value: 0.01, 0.02, 0.03, 0.04, 0.06, 0.08, 0.12 ms... */
static u32 rnr_microseconds(u8 timer)
{
	u32 step = timer ?: 32;

	return step == 1 ? 10 : (step & 1 ? 30 : 20) << (step / 2 - 1);
}

void sluice_retry_rnr(struct sluice_qp *qp, u8 timer)
{
	struct sluice_retry *retry = &qp->sq.retry;

	if (READ_ONCE(retry->rnr_wait))
		return;

	if (qp->attr.rnr_retry != RNR_RETRY_FOR_EVER &&
	    retry->rnr_retries++ >= qp->attr.rnr_retry) {
		sluice_completer_fail(qp, IB_WC_RNR_RETRY_EXC_ERR);
		return;
	}

	go_back(qp);
	retry->recovering = false;
	retry->running = false;
	retry->retries = 0;
	WRITE_ONCE(retry->rnr_wait, true);
	hrtimer_start(&retry->rnr_timer, rnr_microseconds(timer) * NSEC_PER_USEC,
		      HRTIMER_MODE_REL);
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

	memset_startat(retry, 0, deadline);
	retry->window = LARGEST_WINDOW;
	retry->threshold = LARGEST_WINDOW;
	retry->calm_psn = qp->sq.acked_psn;
}

void sluice_retry_init(struct sluice_qp *qp)
{
	struct sluice_retry *retry = &qp->sq.retry;

	timer_setup(&retry->timer, timer_expired, 0);
	hrtimer_init(&retry->rnr_timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	retry->rnr_timer.function = rnr_expired;
}

void sluice_retry_stop(struct sluice_qp *qp)
{
	timer_delete_sync(&qp->sq.retry.timer);
	hrtimer_cancel(&qp->sq.retry.rnr_timer);
}
