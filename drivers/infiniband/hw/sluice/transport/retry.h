/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Timeouts, retransmission and RNR waits of an RC requester. */
#ifndef SLUICE_TRANSPORT_RETRY_H
#define SLUICE_TRANSPORT_RETRY_H

#include "transport/psn.h"
#include "transport/qp.h"

void sluice_retry_init(struct sluice_qp *qp);
void sluice_retry_stop(struct sluice_qp *qp);

/* These need the send side's lock. */
void sluice_retry_start(struct sluice_qp *qp);
void sluice_retry_sending(struct sluice_qp *qp);
void sluice_retry_sent(struct sluice_qp *qp);
void sluice_retry_progress(struct sluice_qp *qp, u32 acked_psn, u32 next_psn);
void sluice_retry_lost(struct sluice_qp *qp);
void sluice_retry_congested(struct sluice_qp *qp);
void sluice_retry_unplaced(struct sluice_qp *qp);
void sluice_retry_resume(struct sluice_qp *qp);
void sluice_retry_peer_busy(struct sluice_qp *qp, u32 psn);
void sluice_retry_rnr(struct sluice_qp *qp, u8 timer);

/* Did the send side go back for a page of its own, and not for a loss? */
static inline bool sluice_retry_was_unplaced(const struct sluice_retry *retry)
{
	return retry->recovering && !retry->went_back_at;
}

/*
 * May a reply for @psn lie beyond an answer that was dropped here, for an absent page? That
 * holds after progress too: a responder mixes answers to repeats with those it still owes.
 */
static inline bool sluice_retry_made_gap(const struct sluice_retry *retry, u32 psn)
{
	return sluice_retry_was_unplaced(retry) || sluice_psn_before(psn, retry->doubled_psn);
}

#endif
