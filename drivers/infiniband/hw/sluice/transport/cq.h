/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The producing side of a completion queue, and its notifications. */
#ifndef SLUICE_TRANSPORT_CQ_H
#define SLUICE_TRANSPORT_CQ_H

#include <linux/hrtimer.h>

#include "memory/ring.h"
#include "transport/work.h"

/* A CQE's flags have user space's values, which are not those of enum ib_wc_flags. */
enum sluice_cqe_flags {
	SLUICE_CQE_GRH = BIT(0),
	SLUICE_CQE_IMM = BIT(1),
	SLUICE_CQE_INV = BIT(3),
};

/* The words of sluice_cqe.kernel, in a kernel consumer's CQ. */
enum {
	SLUICE_CQE_QP,
	SLUICE_CQE_VLAN,
};

/**
 * struct sluice_cq_source - one side of a QP, as its CQ sees it
 * @node: in the CQ's list while this side waits for room
 * @work: queued when there is some
 * @ring: if set, the next completion frees entries of this ring. Whoever sees the
 *        completion may post again at once, so they are freed just before.
 * @consumer: the count that frees them
 */
struct sluice_cq_source {
	struct list_head node;
	struct sluice_work *work;
	struct sluice_ring *ring;
	u32 consumer;
};

/**
 * struct sluice_feeders - the strict QPs that complete to a CQ
 * @lock: protects @qps
 * @qps: a struct sluice_feeder for each of their queues
 * @sends: the depth of their send queues together
 * @receives: of their own receive queues together
 * @srq: of the deepest SRQ that one of them has had
 */
struct sluice_feeders {
	struct mutex lock; /* see above */
	struct list_head qps;
	atomic64_t sends;
	atomic64_t receives;
	u32 srq;
};

/**
 * struct sluice_cq - a completion queue
 * @ibcq: the core's CQ
 * @lock: protects all that changes, except what a program writes to @ring.
 *        Taken with IRQs off, as consumers poll from any context.
 * @ring: the entries
 * @produced: the producer's count
 * @flush_mark: @produced after the latest flush entry
 * @has_flushes: entries before @flush_mark may still be in the ring
 * @overrun: the CQ has failed, and so does each QP that completes to it
 * @overrun_unreported: IB_EVENT_CQ_ERR is yet to be raised
 * @timestamps: entries carry the time
 * @waiters: producers that wait for room
 * @bell: in @ring, for the deferred work of its QPs
 * @vector: where a kernel consumer's handler runs
 * @events: calls of the handler that are due
 * @notify: makes them
 * @moderation_count: completions that end a held event
 * @moderation_period: microseconds that end it; 0 for no moderation
 * @held: completions since an event was held back; 0 if none is
 * @moderation_timer: runs while an event is held
 * @overflowed: completions have overrun it, and strict mode has yet to say so
 * @feeders: for that
 */
struct sluice_cq {
	struct ib_cq ibcq;
	spinlock_t lock; /* see above */
	struct sluice_ring ring;
	u32 produced;
	u32 flush_mark;
	bool has_flushes;
	bool overrun;
	bool overrun_unreported;
	bool timestamps;
	struct list_head waiters;
	struct sluice_bell bell;
	struct sluice_vector *vector;
	u32 events;
	struct work_struct notify;
	u16 moderation_count;
	u16 moderation_period;
	u32 held;
	struct hrtimer moderation_timer;
	int overflowed;
	struct sluice_feeders feeders;
};

static inline struct sluice_cq *to_sluice_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct sluice_cq, ibcq);
}

/* The core keeps a program's completion channel as the CQ's context. */
static inline bool sluice_cq_has_channel(const struct sluice_cq *cq)
{
	return cq->ibcq.uobject && cq->ibcq.cq_context;
}

void sluice_cq_init(struct sluice_cq *cq, struct sluice_vector *vector);
void sluice_cq_silence(struct sluice_cq *cq);
int sluice_cq_push(struct sluice_cq *cq, const struct sluice_cqe *cqe, bool solicited,
		   struct sluice_cq_source *source);
void sluice_cq_overrun(struct sluice_cq *cq);
void sluice_cq_announce(struct sluice_cq *cq, bool solicited);
void sluice_cq_wake(struct sluice_cq *cq);
void sluice_cq_stop_waiting(struct sluice_cq *cq, struct sluice_cq_source *source);
void sluice_cq_forget(struct sluice_cq *cq, u32 qpn, struct sluice_cq_source *source);

#endif
