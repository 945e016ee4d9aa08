/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A queue pair.
 *
 * Lock order, the same for any mix of QPs since the direct link joins them:
 *
 *	responder.lock -> sq.lock -> an SRQ's lock, a region's lock, the table of XRC SRQs
 *		       -> state_lock, a CQ's lock, a waiting room's lock
 *
 * A page fault takes one more lock after any of them, and deferring work one after that.
 *
 * All but the last two are taken with bottom halves off and IRQs on. A link may be
 * called under responder.lock, to reply, but never under sq.lock.
 *
 * Packets find a QP under RCU and take no reference. They lock one side and look
 * at the state, and in RESET touch nothing else. So it is enough for destruction
 * to reach RESET under both locks and to free this structure after a grace period.
 */
#ifndef SLUICE_TRANSPORT_QP_H
#define SLUICE_TRANSPORT_QP_H

#include "link/link.h"
#include "memory/cursor.h"
#include "transport/batch.h"
#include "transport/cq.h"
#include "transport/parking.h"
#include "transport/rq.h"
#include "transport/state.h"
#include "transport/window.h"
#include "transport/wqe.h"

struct sluice_strict;

/* Which way a side's payload moves. */
enum sluice_direction {
	SLUICE_OUTGOING,
	SLUICE_INCOMING,
	SLUICE_DIRECTIONS
};

/**
 * struct sluice_send - what the kernel knows of a fetched send WQE
 * @psn: its first PSN
 * @psns: how many it takes; 0 for local work, or if it failed its checks
 * @length: of its message
 * @status: IB_WC_SUCCESS, or the error that it will complete with
 * @looped: see struct sluice_train
 * @seam: of its message, whichever way that goes
 */
struct sluice_send {
	u32 psn;
	u32 psns;
	u32 length;
	u8 status;
	bool looped;
	struct sluice_seam seam;
};

/**
 * struct sluice_retry - a requester's loss recovery
 * @timer: probes for loss, and enforces the ACK timeout
 * @rnr_timer: ends @rnr_wait
 * @window: congestion control
 * @deadline: when the ACK timeout runs out, in jiffies
 * @probe_at: when silence is first taken for loss, in jiffies
 * @looked_at: up to when those two allow for requests that waited in this host
 * @held_for: the jiffies so allowed since the last progress
 * @sampled_at: the jiffy in which a burst was last timed
 * @sample_start: when that one was sent
 * @went_back_at: when the requester last did, while @recovering
 * @rnr_since: the first RNR NAK since the last progress, if they may go on for ever
 * @sample_psn: the first PSN of the burst that is being timed
 * @calm_psn: congestion marks are not heeded again before this PSN is acknowledged
 * @doubled_psn: the end of what was in flight when an answer last met an absent page
 * @retries: timeouts and sequence NAKs since the last progress
 * @rnr_retries: RNR NAKs since the last progress
 * @silences: timeouts and probes since the last progress
 * @backoff: doublings of the probe interval
 * @running: @deadline and @probe_at are valid
 * @watching: requests have yet to be seen to leave this host
 * @held: the last look found them here
 * @sampling: @sample_start and @sample_psn are valid
 * @recovering: the requester has gone back, and made no progress since
 * @tentative: only one request may be in flight until there is progress
 * @rnr_wait: the responder has asked for a pause
 * @sums_twice: FLUSHes go out with rxe's ICRC
 *
 * All from @window on starts afresh in RTS.
 */
struct sluice_retry {
	struct timer_list timer;
	struct hrtimer rnr_timer;
	struct sluice_window window;
	unsigned long deadline;
	unsigned long probe_at;
	unsigned long looked_at;
	unsigned long held_for;
	unsigned long sampled_at;
	ktime_t sample_start;
	ktime_t went_back_at;
	ktime_t rnr_since;
	u32 sample_psn;
	u32 calm_psn;
	u32 doubled_psn;
	u8 retries;
	u8 rnr_retries;
	u8 silences;
	u8 backoff;
	bool running;
	bool watching;
	bool held;
	bool sampling;
	bool recovering;
	bool tentative;
	bool rnr_wait;
	bool sums_twice;
};

/**
 * struct sluice_queries - the READ and atomic requests that lack some of their answer
 * @answered: count of those that had it all
 * @begun: count of those that were made
 * @ends: for each, the PSN after its last
 */
struct sluice_queries {
	u32 answered;
	u32 begun;
	u32 ends[SLUICE_MAX_RD_ATOMIC];
};

/**
 * struct sluice_sq - the send side: requester and completer
 * @lock: protects all that changes, except what posting writes to @ring
 * @ring: the posted WQEs
 * @limits: what a WQE may hold
 * @wqes: private copies of a program's WQEs; a kernel QP's are used in place
 * @sends: the state of each entry
 * @retired: count of WQEs that have left the ring
 * @acked: count of WQEs that have succeeded
 * @next: count of WQEs with nothing left to transmit
 * @fetched: count of WQEs that have begun. These four counts never pass each other.
 * @acked_psn: the oldest PSN that is not acknowledged
 * @next_psn: the next to transmit; a retransmission moves it back
 * @sent_psn: the first that was never transmitted
 * @asked_psn: the one after the latest that asked for an answer
 * @reads: READs and atomics that have begun and lack their answer
 * @sending_wqe: the WQE of the burst that is with a link
 * @sending: there is such a burst. Its sender owns the transmit side and has
 *           dropped @lock; the WQE cannot complete, as its memory is in use.
 * @owned: a CPU is running the requester, or still delivering what that sent to this host
 * @nudged: somebody else would have run it meanwhile
 * @unfinished: the requester has more to send, and waits for a CPU or a local queue
 * @wired: the latest burst did not take the direct link
 * @stalled: the requester waits for an acknowledgment
 * @yield: somebody waits for @sending to end, so the sender should stand back
 * @signal_all: every WQE completes with a CQE
 * @draining: the QP is in SQD and has work in flight
 * @stalls: a bit for each direction in which a page is awaited
 * @retry: loss recovery
 * @batch: posts that are gathering; not under @lock
 * @cq: where sends complete
 * @source: this side, to that CQ
 * @post_lock: orders kernel consumers, which may post from any context
 * @waiters: for those pages
 * @stall_psns: the first PSNs that need them
 * @queries: the requests that the WQEs of @reads have made
 */
struct sluice_sq {
	spinlock_t lock; /* see above */
	struct sluice_ring ring;
	struct sluice_wqe_limits limits;
	void *wqes;
	struct sluice_send *sends;
	u32 retired;
	u32 acked;
	u32 next;
	u32 fetched;
	u32 acked_psn;
	u32 next_psn;
	u32 sent_psn;
	u32 asked_psn;
	u32 reads;
	u32 sending_wqe;
	bool sending;
	bool owned;
	bool nudged;
	bool unfinished;
	bool wired;
	bool stalled;
	bool yield;
	bool signal_all;
	bool draining;
	u8 stalls;
	struct sluice_retry retry;
	struct sluice_batch batch;
	struct sluice_cq *cq;
	struct sluice_cq_source source;
	spinlock_t post_lock; /* see above */
	struct sluice_waiter waiters[SLUICE_DIRECTIONS];
	u32 stall_psns[SLUICE_DIRECTIONS];
	struct sluice_queries queries;
};

/**
 * struct sluice_reply - the answer to a READ, an atomic or a FLUSH, kept for duplicates
 * @source: the memory to read, or where a FLUSH goes on
 * @original: the value that an atomic found
 * @unflushed: the bytes that a FLUSH has yet to make persistent
 * @psn: the first PSN
 * @psns: how many there are; 0 in an unused entry
 * @start: index of the packet that the latest request asked for
 * @next: index of the next packet to send; @psns once all are sent
 * @msn: for the AETH
 * @srq_number: that the request named, on XRC
 * @op: the request
 * @repeated: it was sent in full before a duplicate asked for it again
 * @seam: of a READ's data
 */
struct sluice_reply {
	struct sluice_sge source;
	union {
		u64 original;
		u64 unflushed;
	};
	u32 psn;
	u32 psns;
	u32 start;
	u32 next;
	u32 msn;
	u32 srq_number;
	u8 op;
	bool repeated;
	struct sluice_seam seam;
};

/**
 * struct sluice_responder - the receive side
 * @lock: protects all that changes, and is held while memory is read or written
 * @psn: the next PSN expected
 * @msn: count of messages completed
 * @op: the message that has begun and not ended, or SLUICE_OP_NONE
 * @placed: its bytes so far
 * @seam: the last of those, if they wait for the next burst
 * @target: the whole range of a WRITE
 * @rq: the QP's own receive queue, unless it has @srq
 * @srq: the shared one. An XRC target changes it, and with it @cq and the PD of both domains.
 * @srq_number: its number, if it is an XRC SRQ, or else 0
 * @xrcd: set in an XRC target
 * @at_srq: among the targets of @srq
 * @domain: on whose behalf the keys of a receive WQE are used
 * @receive: the WQE in hand, if @has_receive
 * @has_receive: see @receive
 * @cq: where receives complete
 * @source: this side, to that CQ
 * @waiters: for absent pages
 * @parking: the requests that wait behind one
 * @cqe: the latest completion; if @cqe_waits, it has found no room yet, and no
 *       request is accepted before it has
 * @cqe_waits: see @cqe
 * @cqe_solicited: it asks for an event
 * @replies: the last max_dest_rd_atomic answers, oldest at @oldest_reply
 * @oldest_reply: see @replies
 * @unsent_replies: how many of them have packets to send
 * @syndrome: of the acknowledgment that follows them, if @ack_due
 * @ack_due: see @syndrome
 * @reminders: how often the request that the responder is busy with has come again
 * @nak_sent: requests beyond @psn are dropped in silence
 * @failing: an error NAK is due, after which the QP fails and raises @failure
 * @failure: see @failing; SLUICE_NO_EVENT if a completion tells of it
 * @established: a request has been accepted
 * @last_wqe_raised: IB_EVENT_QP_LAST_WQE_REACHED has been queued
 * @last_cnp: when the sender was last told of congestion
 *
 * RESET clears all from @psn on.
 */
struct sluice_responder {
	spinlock_t lock; /* see above */
	struct sluice_rq rq;
	struct sluice_srq *srq;
	u32 srq_number;
	const struct ib_xrcd *xrcd;
	struct list_head at_srq;
	struct sluice_domain domain;
	struct sluice_receive *receive;
	struct sluice_cq *cq;
	struct sluice_cq_source source;
	struct sluice_waiter waiters[SLUICE_DIRECTIONS];
	struct sluice_parking parking;
	u32 psn;
	u32 msn;
	u8 op;
	u32 placed;
	struct sluice_seam seam;
	struct sluice_sge target;
	bool has_receive;
	struct sluice_cqe cqe;
	bool cqe_waits;
	bool cqe_solicited;
	struct sluice_reply *replies;
	u8 oldest_reply;
	u8 unsent_replies;
	u8 syndrome;
	bool ack_due;
	u8 reminders;
	bool nak_sent;
	bool failing;
	int failure;
	bool established;
	bool last_wqe_raised;
	ktime_t last_cnp;
};

/* What ib_modify_qp() sets. Changes under both sides' locks, with no burst on its way. */
struct sluice_qp_attr {
	struct sluice_path path;
	u32 dest_qpn;
	u32 qkey;
	u32 mtu;
	u32 max_message;
	u32 access;
	u16 served; /* see sluice_served_ops() */
	u16 pkey_index;
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
	bool notify_drained;
};

/**
 * struct sluice_qp - the part of a QP that the data path sees
 * @dev: its device
 * @ibqp: the core's QP
 * @qpn: unique among all sluice devices, except for QP0 and QP1
 * @service: an enum sluice_service
 * @lacks: SLUICE_SEND_SIDE, SLUICE_RECEIVE_SIDE or 0. Such a side has no CQ, and a private
 *         ring that stays empty.
 * @blocks_own_multicast: IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK
 * @state: changes under @state_lock and at least one side's lock
 * @state_lock: decides between two sides that fail at once
 * @attr: see its type
 * @domain: on whose behalf keys are used
 * @strict: set if the QP was made in strict mode
 * @flow: the links' state
 * @events: bit N is set while event N is due
 * @work: does all that the QP defers, and raises @events
 * @pause_timer: queues @work after a local queue was full
 * @pause: its latest duration in microseconds
 * @sq: the send side
 * @responder: the receive side
 * @rcu: for freeing
 */
struct sluice_qp {
	struct sluice_device *dev;
	struct ib_qp *ibqp;
	u32 qpn;
	u8 service;
	u8 lacks;
	bool blocks_own_multicast;
	enum ib_qp_state state;
	spinlock_t state_lock; /* see above */
	struct sluice_qp_attr attr;
	struct sluice_domain domain;
	struct sluice_strict *strict;
	struct sluice_flow flow;
	unsigned long events;
	struct sluice_work work;
	struct hrtimer pause_timer;
	u32 pause;
	struct sluice_sq sq ____cacheline_aligned_in_smp;
	struct sluice_responder responder ____cacheline_aligned_in_smp;
	struct rcu_head rcu;
};

#define SLUICE_NO_EVENT		(-1)

/* The most payload in one burst, and so in one stretch with bottom halves off. */
#define SLUICE_BURST_BYTES	SZ_64K
/* The READ data that a responder sends before it defers the rest. */
#define SLUICE_TURN_BYTES	(2 * SLUICE_BURST_BYTES)

/* Who runs a QP, which decides how much it may do before it defers the rest. */
enum sluice_runner {
	SLUICE_RUN_ATOMIC,
	SLUICE_RUN_WORK,
	SLUICE_RUN_PROGRAM,
};

static inline bool sluice_qp_may(const struct sluice_qp *qp, enum sluice_permit any)
{
	return sluice_state_permits(READ_ONCE(qp->state), any & ~qp->lacks);
}

static inline bool sluice_qp_is_strict(const struct sluice_qp *qp)
{
	return unlikely(qp->strict);
}

static inline bool sluice_qp_is(const struct sluice_qp *qp, enum sluice_trait trait)
{
	return sluice_service_has(qp->service, trait);
}

/* A subnet manager may change the table at any time. */
static inline u16 sluice_qp_pkey(const struct sluice_qp *qp)
{
	return READ_ONCE(qp->dev->pkeys[qp->attr.pkey_index]);
}

static inline struct sluice_send_wqe *sluice_sq_wqe(const struct sluice_sq *sq, u32 count)
{
	return sq->wqes + sluice_ring_offset(&sq->ring, count);
}

static inline struct sluice_send *sluice_sq_send(const struct sluice_sq *sq, u32 count)
{
	return &sq->sends[count & (sq->ring.size - 1)];
}

void sluice_qp_init(struct sluice_qp *qp, struct sluice_backlog *backlog);
void sluice_qp_lock(struct sluice_qp *qp);
void sluice_qp_unlock(struct sluice_qp *qp);
void sluice_qp_set_state(struct sluice_qp *qp, enum ib_qp_state state);
void sluice_qp_reset(struct sluice_qp *qp);
void sluice_qp_fail(struct sluice_qp *qp, int event, const char *cause);
void sluice_qp_fail_sends(struct sluice_qp *qp, enum ib_wc_status status);
void sluice_qp_raise(struct sluice_qp *qp, enum ib_event_type event);
void sluice_qp_pause(struct sluice_qp *qp, bool progressed);
void sluice_qp_kick(struct sluice_qp *qp, enum sluice_runner runner);
int sluice_qp_complete(struct sluice_qp *qp, struct sluice_cq *cq, struct sluice_cq_source *source,
		       struct sluice_cqe *cqe, bool solicited);

#endif
