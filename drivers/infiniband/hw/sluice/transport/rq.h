/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Receive queues: a QP's own, or a shared one. */
#ifndef SLUICE_TRANSPORT_RQ_H
#define SLUICE_TRANSPORT_RQ_H

#include "memory/region.h"
#include "memory/ring.h"
#include "transport/author.h"
#include "transport/cq.h"

/**
 * struct sluice_rq - a ring of receive WQEs
 * @ring: the entries
 * @taken: the consumer's count; protected by the lock of the responder or SRQ
 * @max_sge: the most SGEs in a WQE
 * @post_lock: orders kernel consumers, which may post from any context
 */
struct sluice_rq {
	struct sluice_ring ring;
	u32 taken;
	u32 max_sge;
	spinlock_t post_lock; /* see above */
};

/**
 * struct sluice_receive - a receive WQE that has left its ring
 * @wr_id: from the WQE
 * @capacity: the sum of its SGEs, cut to 32 bits
 * @malformed: it has more SGEs than its queue allows
 * @sge: a copy of them
 */
struct sluice_receive {
	u64 wr_id;
	u32 capacity;
	bool malformed;
	struct sluice_sge sge[];
};

/**
 * struct sluice_srq - a shared receive queue
 * @ibsrq: the core's SRQ
 * @lock: protects the consuming side and @limit; with @rq.post_lock, the ring itself
 * @rq: the queue
 * @limit: raise an event when fewer WQEs are left; 0 when not armed
 * @failed: the doorbell record was found corrupt
 * @events: bit N is set while event N is due
 * @work: raises the events, and delivers @orphans
 * @targets: the XRC targets that have it as their SRQ now
 * @orphans: completions of targets that have gone, which wait for room in the CQ; under @lock
 * @orphan_count: how many
 * @source: those, to the CQ
 * @author: of an XRC SRQ
 */
struct sluice_srq {
	struct ib_srq ibsrq;
	spinlock_t lock; /* see above */
	struct sluice_rq rq;
	u32 limit;
	bool failed;
	unsigned long events;
	struct sluice_work work;
	struct list_head targets;
	struct list_head orphans;
	u32 orphan_count;
	struct sluice_cq_source source;
	struct sluice_author author;
};

static inline struct sluice_srq *to_sluice_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct sluice_srq, ibsrq);
}

static inline u32 sluice_rq_stride(u32 max_sge)
{
	return sizeof(struct sluice_recv_wqe) + max_sge * sizeof(struct sluice_sge);
}

int sluice_rq_create(struct sluice_rq *rq, u32 max_wr, u32 max_sge, struct ib_ucontext *owner);
int sluice_rq_take(struct sluice_rq *rq, struct sluice_receive *receive, u32 least);

void sluice_srq_init(struct sluice_srq *srq);
int sluice_srq_take(struct sluice_srq *srq, struct sluice_receive *receive, u32 least);
bool sluice_srq_adopt(struct sluice_srq *srq, const struct sluice_cqe *cqe, bool solicited);
void sluice_srq_drop_orphans(struct sluice_srq *srq);

#endif
