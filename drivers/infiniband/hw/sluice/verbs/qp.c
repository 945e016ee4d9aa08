// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Creating and destroying QPs, and attaching them to multicast groups. */
#include <linux/memcontrol.h>

#include "link/multicast.h"
#include "strict/strict.h"
#include "transport/dispatch.h"
#include "transport/responder.h"
#include "verbs/context.h"
#include "verbs/pd.h"
#include "verbs/qp.h"
#include "verbs/verbs.h"

enum {
	FOR_KERNEL = BIT(0),
	FOR_PROGRAMS = BIT(1),
	FOR_ALL = FOR_KERNEL | FOR_PROGRAMS,
};

/* The kernel's work requests have no place for an SRQ number. */
static const struct qp_kind {
	u8 owners;
	u8 service;
	u8 lacks;
} kinds[] = {
	[IB_QPT_SMI] = { FOR_KERNEL, SLUICE_UD },
	[IB_QPT_GSI] = { FOR_KERNEL, SLUICE_UD },
	[IB_QPT_RC] = { FOR_ALL, SLUICE_RC },
	[IB_QPT_UC] = { FOR_ALL, SLUICE_UC },
	[IB_QPT_UD] = { FOR_ALL, SLUICE_UD },
	[IB_QPT_XRC_INI] = { FOR_PROGRAMS, SLUICE_XRC, SLUICE_RECEIVE_SIDE },
	[IB_QPT_XRC_TGT] = { FOR_PROGRAMS, SLUICE_XRC, SLUICE_SEND_SIDE },
};

/* A program's XRC target comes with no udata, and with no PD either. */
static bool is_kernel_qp(const struct ib_qp *ibqp)
{
	return ibqp->pd && sluice_is_kernel_pd(ibqp->pd);
}

static u32 flags_of(const struct ib_device *ibdev, const struct qp_kind *kind)
{
	if (sluice_service_has(kind->service, SLUICE_DATAGRAM))
		return IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	return kind->service == SLUICE_RC && to_sluice(ibdev)->settings.pi ?
	       IB_QP_CREATE_INTEGRITY_EN : 0;
}

static bool is_offered(const struct sluice_settings *settings, const struct qp_kind *kind)
{
	if (kind->service == SLUICE_XRC)
		return sluice_offers_xrc(settings);
	return kind->service != SLUICE_UC || settings->uc;
}

/* Also clears the sizes of the queues that such a QP lacks. */
static int check_init(struct ib_qp *ibqp, struct ib_qp_init_attr *init)
{
	const struct sluice_settings *settings = &to_sluice(ibqp->device)->settings;
	struct ib_device *ibdev = ibqp->device;
	struct ib_qp_cap *cap = &init->cap;
	const struct qp_kind *kind;
	bool has_sq, has_rq;

	kind = (u32)init->qp_type < ARRAY_SIZE(kinds) ? &kinds[init->qp_type] : NULL;
	if (!kind || !(kind->owners & (is_kernel_qp(ibqp) ? FOR_KERNEL : FOR_PROGRAMS)) ||
	    !is_offered(settings, kind) || (init->create_flags & ~flags_of(ibdev, kind)) ||
	    init->rwq_ind_tbl)
		return sluice_refuse(ibdev, -EOPNOTSUPP, "no such type of QP, or no such flag");

	has_sq = !(kind->lacks & SLUICE_SEND_SIDE);
	has_rq = !sluice_service_has(kind->service, SLUICE_NAMES_SRQ);
	if (!has_sq)
		*cap = (struct ib_qp_cap){};
	if (!has_rq) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
	}
	if (!!init->send_cq != has_sq || !!init->recv_cq != has_rq)
		return sluice_refuse(ibdev, -EINVAL, "a QP needs a CQ for each of its queues");
	if (init->srq && (!has_rq || init->srq->srq_type != IB_SRQT_BASIC))
		return sluice_refuse(ibdev, -EINVAL, "XRC requests name their SRQ themselves");
	if (cap->max_send_wr > settings->max_qp_wr || cap->max_send_sge > settings->max_sge ||
	    cap->max_inline_data > settings->max_inline)
		return sluice_refuse(ibdev, -EINVAL, "the send queue exceeds a limit");
	if (!init->srq &&
	    (cap->max_recv_wr > settings->max_qp_wr || cap->max_recv_sge > settings->max_sge))
		return sluice_refuse(ibdev, -EINVAL, "the receive queue exceeds a limit");
	return 0;
}

static void sq_destroy(struct sluice_sq *sq)
{
	if (sq->ring.mapping)
		kvfree(sq->wqes);
	kvfree(sq->sends);
	sluice_ring_destroy(&sq->ring);
}

static int sq_create(struct sluice_qp *qp, const struct ib_qp_init_attr *init,
		     struct ib_ucontext *owner)
{
	const struct sluice_settings *settings = &qp->dev->settings;
	struct sluice_sq *sq = &qp->sq;
	u32 stride;
	int err;

	sq->cq = init->send_cq ? to_sluice_cq(init->send_cq) : NULL;
	sq->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	sq->limits = (struct sluice_wqe_limits){
		.max_sge = max(init->cap.max_send_sge, 1U),
		.max_inline = init->cap.max_inline_data,
		.max_message = settings->max_msg_size,
		.opcodes = sluice_wqe_opcodes(qp->service, qp->domain.kernel, settings->atomics),
		.service = qp->service,
	};
	stride = sluice_wqe_stride(&sq->limits);
	sq->limits.max_inline = min_t(u32, stride - sizeof(struct sluice_send_wqe),
				      settings->max_inline);

	err = sluice_ring_create(&sq->ring, init->cap.max_send_wr, stride, owner);
	if (err)
		return err;

	sq->sends = kvcalloc(sq->ring.size, sizeof(*sq->sends), GFP_KERNEL_ACCOUNT);
	sq->wqes = owner ? kvcalloc(sq->ring.size, stride, GFP_KERNEL_ACCOUNT) :
			   sluice_ring_entry(&sq->ring, 0);
	if (!sq->sends || !sq->wqes) {
		sq_destroy(sq);
		return -ENOMEM;
	}
	return 0;
}

static void responder_destroy(struct sluice_responder *responder)
{
	if (!responder->srq)
		sluice_ring_destroy(&responder->rq.ring);
	kfree(responder->receive);
	mem_cgroup_put(responder->parking.memcg);
}

static int responder_create(struct sluice_qp *qp, const struct ib_qp_init_attr *init,
			    struct ib_ucontext *owner)
{
	struct sluice_responder *responder = &qp->responder;
	u32 max_sge;
	int err;

	responder->cq = init->recv_cq ? to_sluice_cq(init->recv_cq) : NULL;
	responder->xrcd = init->qp_type == IB_QPT_XRC_TGT ? init->xrcd : NULL;
	responder->domain = qp->domain;
	if (init->srq) {
		responder->srq = to_sluice_srq(init->srq);
		responder->domain.pd = init->srq->pd;
		max_sge = responder->srq->rq.max_sge;
	} else {
		err = sluice_rq_create(&responder->rq, init->cap.max_recv_wr,
				       init->cap.max_recv_sge, qp->lacks ? NULL : owner);
		if (err)
			return err;
		max_sge = responder->xrcd ? SLUICE_MAX_SGE : responder->rq.max_sge;
	}

	if (!qp->domain.kernel)
		responder->parking.memcg = get_mem_cgroup_from_mm(current->mm);
	responder->receive = kzalloc(struct_size(responder->receive, sge, max_sge),
				     GFP_KERNEL_ACCOUNT);
	if (!responder->receive) {
		responder_destroy(responder);
		return -ENOMEM;
	}
	return 0;
}

static struct sluice_qp *qp_create(struct ib_qp *ibqp, const struct ib_qp_init_attr *init,
				   struct ib_ucontext *owner)
{
	static atomic64_t last_id;
	struct sluice_device *dev = to_sluice(ibqp->device);
	struct sluice_qp *qp;
	int err;

	qp = kzalloc(sizeof(*qp), GFP_KERNEL_ACCOUNT);
	if (!qp)
		return ERR_PTR(-ENOMEM);

	qp->dev = dev;
	qp->ibqp = ibqp;
	qp->service = kinds[init->qp_type].service;
	qp->lacks = kinds[init->qp_type].lacks;
	qp->blocks_own_multicast = init->create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	qp->domain = (struct sluice_domain){
		.keys = &dev->keys,
		.pd = ibqp->pd,
		.qp_id = atomic64_inc_return(&last_id),
		.kernel = is_kernel_qp(ibqp),
	};

	err = sq_create(qp, init, owner);
	if (err)
		goto free;
	err = responder_create(qp, init, owner);
	if (err)
		goto destroy_sq;
	err = sluice_flow_init(&qp->flow, dev);
	if (err)
		goto destroy_responder;

	sluice_qp_init(qp, qp->responder.xrcd ? &to_sluice_xrcd(init->xrcd)->backlog :
						sluice_backlog_of(owner));
	/* QP0 and QP1 are the core's, and would only make the port slow. */
	if (READ_ONCE(dev->settings.strict) && init->qp_type > IB_QPT_GSI)
		err = sluice_strict_create(qp);
	if (err)
		goto destroy_flow;
	err = sluice_qp_publish(qp, init->qp_type);
	if (err)
		goto destroy_strict;
	qp->flow.qpn = qp->qpn;
	return qp;

destroy_strict:
	sluice_strict_leave_cqs(qp);
	sluice_strict_destroy(qp);
destroy_flow:
	sluice_flow_destroy(&qp->flow);
destroy_responder:
	responder_destroy(&qp->responder);
destroy_sq:
	sq_destroy(&qp->sq);
free:
	kfree(qp);
	return ERR_PTR(err);
}

static int sluice_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct sluice_qp *qp = to_sluice_qp(ibqp);

	sluice_strict_leave_cqs(qp);
	sluice_strict_hurry(qp);
	sluice_batch_hurry(qp);
	sluice_responder_hurry(qp);
	/* The number is given up last: purging a CQ goes by it. */
	sluice_qp_reset(qp);
	sluice_qp_unpublish(qp);

	sluice_strict_destroy(qp);
	sluice_flow_destroy(&qp->flow);
	responder_destroy(&qp->responder);
	sq_destroy(&qp->sq);
	sluice_object_uncharge(qp->dev, SLUICE_OBJECT_QP, qp->domain.kernel);
	kfree_rcu(qp, rcu);
	return 0;
}

struct ib_qp_cap sluice_qp_cap(const struct sluice_qp *qp)
{
	if (qp->lacks & SLUICE_SEND_SIDE)
		return (struct ib_qp_cap){};

	return (struct ib_qp_cap){
		.max_send_wr = qp->sq.ring.size,
		.max_recv_wr = qp->lacks ? 0 : qp->responder.rq.ring.size,
		.max_send_sge = qp->sq.limits.max_sge,
		.max_recv_sge = qp->lacks ? 0 : qp->responder.rq.max_sge,
		.max_inline_data = qp->sq.limits.max_inline,
	};
}

static int sluice_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init,
			    struct ib_udata *udata)
{
	struct sluice_qp_handle *handle = to_sluice_handle(ibqp);
	u32 rdma_contexts = init->cap.max_rdma_ctxs;
	bool kernel = is_kernel_qp(ibqp);
	struct sluice_create_qp_resp response;
	struct sluice_qp *qp;
	int err;

	err = check_init(ibqp, init) ?:
	      sluice_verb_begin(ibqp->device, udata, sizeof(response), SLUICE_OBJECT_QP, kernel);
	if (err)
		return err;

	qp = qp_create(ibqp, init, sluice_caller(udata));
	if (IS_ERR(qp)) {
		sluice_object_uncharge(to_sluice(ibqp->device), SLUICE_OBJECT_QP, kernel);
		return PTR_ERR(qp);
	}
	handle->qp = qp;
	mutex_init(&handle->modify_lock);
	ibqp->qp_num = qp->qpn;
	init->cap = sluice_qp_cap(qp);
	init->cap.max_rdma_ctxs = rdma_contexts;

	response.sq = sluice_ring_describe(&qp->sq.ring);
	response.rq = sluice_ring_describe(&qp->responder.rq.ring);
	err = sluice_respond(udata, &response, sizeof(response));
	if (err)
		sluice_destroy_qp(ibqp, udata);
	return err;
}

/* The core has checked that the QP is UD and the GID a multicast one. */
static int sluice_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return sluice_multicast_attach(to_sluice(ibqp->device), (struct in6_addr *)gid,
				       ibqp->qp_num, sluice_is_kernel_pd(ibqp->pd));
}

static int sluice_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	return sluice_multicast_detach(to_sluice(ibqp->device), (struct in6_addr *)gid,
				       ibqp->qp_num);
}

const struct ib_device_ops sluice_qp_ops = {
	.create_qp = sluice_create_qp,
	.destroy_qp = sluice_destroy_qp,
	.attach_mcast = sluice_attach_mcast,
	.detach_mcast = sluice_detach_mcast,
	INIT_RDMA_OBJ_SIZE(ib_qp, sluice_qp_handle, ibqp),
};
