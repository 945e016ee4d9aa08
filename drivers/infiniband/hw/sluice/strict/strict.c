// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A strict QP's life, and the room in its queues. */
#include <linux/jhash.h>

#include "strict/strict.h"

/* Add the QP's queues to those that feed its CQs, or with a @sign of -1 take them away. */
static void feed_cqs(const struct sluice_qp *qp, int sign)
{
	const struct sluice_responder *responder = &qp->responder;

	if (qp->sq.cq)
		atomic64_add(sign * (s64)qp->sq.ring.size, &qp->sq.cq->feeders.sends);
	if (qp->lacks)
		return;

	if (!responder->srq)
		atomic64_add(sign * (s64)responder->rq.ring.size, &responder->cq->feeders.receives);
	else if (READ_ONCE(responder->srq->rq.ring.size) > READ_ONCE(responder->cq->feeders.srq))
		WRITE_ONCE(responder->cq->feeders.srq, READ_ONCE(responder->srq->rq.ring.size));
}

static void join_cq(struct sluice_feeder *feeder, struct sluice_qp *qp, struct sluice_cq *cq)
{
	if (!cq)
		return;

	feeder->qp = qp;
	feeder->cq = cq;
	guard(mutex)(&cq->feeders.lock);
	list_add_tail(&feeder->node, &cq->feeders.qps);
}

static void leave_cq(struct sluice_feeder *feeder)
{
	if (!feeder->cq)
		return;

	guard(mutex)(&feeder->cq->feeders.lock);
	list_del(&feeder->node);
}

/* Make a new QP strict, before packets can find it. */
int sluice_strict_create(struct sluice_qp *qp)
{
	struct sluice_device *dev = qp->dev;
	struct sluice_strict *strict;

	strict = kvzalloc(struct_size(strict, watches, qp->sq.ring.size), GFP_KERNEL_ACCOUNT);
	if (!strict)
		return -ENOMEM;

	strict->qp = qp;
	strict->seed = jhash_1word(atomic_inc_return(&dev->strict_qps), dev->settings.strict_seed);
	if (qp->domain.kernel) {
		strict->author.uid = INVALID_UID;
		strscpy(strict->author.name, qp->domain.pd->res.kern_name ?: "", TASK_COMM_LEN);
	} else {
		sluice_author_init(&strict->author);
	}
	sluice_strict_pace_init(strict);
	feed_cqs(qp, 1);
	qp->sq.ring.record->strict = 1;
	qp->strict = strict;
	join_cq(&strict->feeders[0], qp, qp->sq.cq);
	join_cq(&strict->feeders[1], qp, qp->responder.cq);
	return 0;
}

/* Before the QP's last reset, so that nobody who resizes a CQ runs it afterwards. */
void sluice_strict_leave_cqs(struct sluice_qp *qp)
{
	if (!qp->strict)
		return;

	leave_cq(&qp->strict->feeders[0]);
	leave_cq(&qp->strict->feeders[1]);
}

/* The QP is in RESET, where no packet looks at this. */
void sluice_strict_destroy(struct sluice_qp *qp)
{
	struct sluice_strict *strict = qp->strict;

	if (!strict)
		return;

	feed_cqs(qp, -1);
	put_pid(strict->author.pid);
	put_pid(strict->poster);
	kvfree(strict);
}

/* A kernel consumer is posting, under its lock. The provider does the same for a program. */
bool sluice_strict_has_slot(struct sluice_qp *qp, u32 producer)
{
	struct sluice_sq *sq = &qp->sq;
	u32 count = READ_ONCE(qp->strict->polled);

	if (producer - count < sq->ring.size)
		return true;

	for (; count != producer; count++)
		if (sq->signal_all || (sluice_sq_wqe(sq, count)->flags & SLUICE_WQE_SIGNALED))
			return false;
	WRITE_ONCE(sq->ring.record->starved, 1);
	return false;
}

/* @cqe is the first that @cq had no room for, if its own completions have filled it. */
void sluice_strict_check_overrun(struct sluice_qp *qp, struct sluice_cq *cq,
				 const struct sluice_cqe *cqe)
{
	u32 srq = READ_ONCE(cq->feeders.srq);

	if (!xchg(&cq->overflowed, 0))
		return;

	/* An XRC SRQ has no QP of its own. */
	if ((cqe->opcode & IB_WC_RECV) && qp->responder.srq)
		srq = max(srq, READ_ONCE(qp->responder.srq->rq.ring.size));
	sluice_finding_add(qp, SLUICE_FOUND_CQ_OVERRUN, cqe->wr_id,
			   "cq_depth=%d send_depths=%lld receive_depths=%lld srq_depth=%u",
			   cq->ibcq.cqe, atomic64_read(&cq->feeders.sends),
			   atomic64_read(&cq->feeders.receives), srq);
}
