// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/xrc.h"
#include "verbs/verbs.h"

static int sluice_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct sluice_srq *srq = to_sluice_srq(ibsrq);

	if (ibsrq->srq_type == IB_SRQT_XRC)
		sluice_xrc_withdraw(srq);
	sluice_work_cancel(&srq->work);
	put_pid(srq->author.pid);
	sluice_ring_destroy(&srq->rq.ring);
	sluice_object_uncharge(to_sluice(ibsrq->device), SLUICE_OBJECT_SRQ,
			       sluice_is_kernel_pd(ibsrq->pd));
	return 0;
}

/* The limit is armed by a modify alone, as the specification has it. */
static int sluice_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			     struct ib_udata *udata)
{
	const struct sluice_settings *settings = &to_sluice(ibsrq->device)->settings;
	struct sluice_srq *srq = to_sluice_srq(ibsrq);
	bool kernel = sluice_is_kernel_pd(ibsrq->pd);
	bool xrc = init->srq_type == IB_SRQT_XRC;
	struct ib_srq_attr *attr = &init->attr;
	int err;

	if (init->srq_type != IB_SRQT_BASIC && (!xrc || kernel))
		return sluice_refuse(ibsrq->device, -EOPNOTSUPP, "no such type of SRQ");
	if (!attr->max_wr || attr->max_wr > settings->max_qp_wr ||
	    attr->max_sge > settings->max_sge)
		return sluice_refuse(ibsrq->device, -EINVAL, "the SRQ's size is out of range");

	err = sluice_verb_begin(ibsrq->device, udata, sizeof(struct sluice_ring_resp),
				SLUICE_OBJECT_SRQ, kernel);
	if (err)
		return err;

	err = sluice_rq_create(&srq->rq, attr->max_wr, attr->max_sge, sluice_caller(udata));
	if (err) {
		sluice_object_uncharge(to_sluice(ibsrq->device), SLUICE_OBJECT_SRQ, kernel);
		return err;
	}
	sluice_srq_init(srq);
	if (xrc)
		sluice_author_init(&srq->author);
	attr->max_wr = srq->rq.ring.size;
	attr->max_sge = srq->rq.max_sge;

	err = sluice_respond_ring(udata, &srq->rq.ring);
	if (!err && xrc)
		err = sluice_xrc_publish(srq);
	if (err)
		sluice_destroy_srq(ibsrq, udata);
	return err;
}

/* Apply all of a modify or none. With a new @ring, the old one is left there. */
static int apply(struct sluice_srq *srq, const struct ib_srq_attr *attr,
		 enum ib_srq_attr_mask mask, struct sluice_ring *ring)
{
	struct sluice_rq *rq = &srq->rq;
	u32 limit;
	int filled;

	guard(spinlock_bh)(&srq->lock);
	guard(spinlock_irqsave)(&rq->post_lock);
	limit = mask & IB_SRQ_LIMIT ? attr->srq_limit : srq->limit;
	if (srq->failed || limit > (ring ?: &rq->ring)->size)
		return -EINVAL;

	if (ring) {
		filled = sluice_ring_filled(&rq->ring, rq->taken);
		if (filled < 0 || filled > attr->max_wr)
			return -EINVAL;
		sluice_ring_copy(ring, &rq->ring, rq->taken, filled);
		swap(rq->ring, *ring);
	}
	srq->limit = limit;
	return 0;
}

static int sluice_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			     enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	const struct sluice_settings *settings = &to_sluice(ibsrq->device)->settings;
	struct sluice_srq *srq = to_sluice_srq(ibsrq);
	bool resizes = mask & IB_SRQ_MAX_WR;
	struct sluice_ring ring;
	int err;

	if ((mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT)) ||
	    (resizes && (!attr->max_wr || attr->max_wr > settings->max_qp_wr)))
		return sluice_refuse(ibsrq->device, -EINVAL, "an SRQ attribute is out of range");

	err = sluice_verb_check(ibsrq->device, udata,
				resizes ? sizeof(struct sluice_ring_resp) : 0);
	if (err)
		return err;
	if (!resizes)
		return apply(srq, attr, mask, NULL);

	err = sluice_ring_create(&ring, attr->max_wr, sluice_rq_stride(srq->rq.max_sge),
				 sluice_caller(udata));
	if (err)
		return err;

	err = sluice_respond_ring(udata, &ring) ?: apply(srq, attr, mask, &ring);
	sluice_ring_destroy(&ring);
	return err;
}

static int sluice_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct sluice_srq *srq = to_sluice_srq(ibsrq);

	guard(spinlock_bh)(&srq->lock);
	attr->max_wr = srq->rq.ring.size;
	attr->max_sge = srq->rq.max_sge;
	attr->srq_limit = srq->limit;
	return 0;
}

const struct ib_device_ops sluice_srq_ops = {
	.create_srq = sluice_create_srq,
	.modify_srq = sluice_modify_srq,
	.query_srq = sluice_query_srq,
	.destroy_srq = sluice_destroy_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, sluice_srq, ibsrq),
};
