// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A QP's attributes and state transitions. A modify that fails changes nothing. */
#include "link/port.h"
#include "strict/strict.h"
#include "transport/completer.h"
#include "transport/execute.h"
#include "transport/flush.h"
#include "transport/requester.h"
#include "transport/responder.h"
#include "verbs/qp.h"
#include "verbs/verbs.h"

/* Return: why a value is refused, or NULL. */
static const char *bad_value(struct sluice_device *dev, const struct ib_qp_attr *attr, int mask)
{
	unsigned int max_rd_atomic = dev->settings.max_rd_atomic;

	if ((mask & IB_QP_STATE) && (u32)attr->qp_state > IB_QPS_ERR)
		return "no such QP state";
	if ((mask & IB_QP_PORT) && attr->port_num != 1)
		return "no such port";
	if ((mask & IB_QP_PKEY_INDEX) && attr->pkey_index >= dev->pkey_count)
		return "no such P_Key index";
	if ((mask & IB_QP_ACCESS_FLAGS) && (attr->qp_access_flags & ~IB_ACCESS_SUPPORTED))
		return "no such access flag";
	if ((mask & IB_QP_PATH_MTU) &&
	    (attr->path_mtu < IB_MTU_256 || attr->path_mtu > IB_MTU_4096))
		return "no such path MTU";
	/* The peer that asked for it is told only that its connection is rejected. */
	if ((mask & IB_QP_PATH_MTU) && attr->path_mtu > READ_ONCE(dev->mtu)) {
		sluice_count(dev, SLUICE_PATH_MTU_REFUSALS);
		return "the path MTU exceeds the port's";
	}
	if ((mask & IB_QP_DEST_QPN) && attr->dest_qp_num > SLUICE_MULTICAST_QPN)
		return "a QP number has 24 bits";
	if (((mask & IB_QP_TIMEOUT) && attr->timeout > 31) ||
	    ((mask & IB_QP_MIN_RNR_TIMER) && attr->min_rnr_timer > 31))
		return "a timer value has 5 bits";
	if (((mask & IB_QP_RETRY_CNT) && attr->retry_cnt > 7) ||
	    ((mask & IB_QP_RNR_RETRY) && attr->rnr_retry > 7))
		return "a retry count has 3 bits";
	if (((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic > max_rd_atomic) ||
	    ((mask & IB_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic > max_rd_atomic))
		return "too many outstanding READs";
	if ((mask & IB_QP_ALT_PATH) ||
	    ((mask & IB_QP_PATH_MIG_STATE) && attr->path_mig_state != IB_MIG_MIGRATED))
		return "there is no path migration";
	return NULL;
}

/* Most requesters round their depth up to a power of two, and may repeat that many requests. */
static u8 responder_depth(const struct ib_qp_attr *attr)
{
	BUILD_BUG_ON_NOT_POWER_OF_2(SLUICE_MAX_RD_ATOMIC);
	return attr->max_dest_rd_atomic ? roundup_pow_of_two(attr->max_dest_rd_atomic) : 0;
}

static void merge(struct sluice_qp_attr *own, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_PKEY_INDEX)
		own->pkey_index = attr->pkey_index;
	if (mask & IB_QP_QKEY)
		own->qkey = attr->qkey;
	if (mask & IB_QP_ACCESS_FLAGS)
		own->access = attr->qp_access_flags;
	if (mask & IB_QP_PATH_MTU)
		own->mtu = ib_mtu_enum_to_int(attr->path_mtu);
	if (mask & IB_QP_DEST_QPN)
		own->dest_qpn = attr->dest_qp_num;
	if (mask & IB_QP_TIMEOUT)
		own->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		own->retry_cnt = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		own->rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		own->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		own->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		own->max_dest_rd_atomic = responder_depth(attr);
}

/* Under both sides' locks. Return: the state to enter, or a negative errno. */
static int check_transition(struct sluice_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	enum ib_qp_state to = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	struct ib_device *ibdev = &qp->dev->ibdev;

	if (((mask & IB_QP_CUR_STATE) && attr->cur_qp_state != qp->state) ||
	    !ib_modify_qp_is_ok(qp->state, to, qp->ibqp->qp_type, mask))
		return sluice_refuse(ibdev, -EINVAL, "no such transition with these attributes");

	if (qp->state == IB_QPS_SQD && to == IB_QPS_SQD &&
	    (qp->sq.draining ||
	     ((mask & IB_QP_MAX_DEST_RD_ATOMIC) && qp->responder.unsent_replies)))
		return sluice_refuse(ibdev, -EBUSY, "the QP has not drained yet");
	if (qp->state == IB_QPS_SQE && to == IB_QPS_RTS && !sluice_flush_sends_done(qp))
		return sluice_refuse(ibdev, -EBUSY, "the flush of the send queue waits for its CQ");
	return to;
}

static void enter(struct sluice_qp *qp, enum ib_qp_state to, const struct ib_qp_attr *attr,
		  int mask)
{
	const struct sluice_settings *settings = &qp->dev->settings;
	enum ib_qp_state from = qp->state;

	qp->attr.served = sluice_served_ops(qp->attr.access, settings->atomics);
	qp->attr.max_message = settings->max_msg_size;
	if (sluice_qp_is(qp, SLUICE_DATAGRAM))
		qp->attr.mtu = settings->max_mtu;
	if (mask & IB_QP_RQ_PSN)
		qp->responder.psn = attr->rq_psn;
	if (to == IB_QPS_RTS && (from == IB_QPS_RTR || from == IB_QPS_SQE))
		sluice_requester_start(qp, mask & IB_QP_SQ_PSN ? attr->sq_psn : qp->sq.sent_psn);

	qp->sq.draining = to == IB_QPS_SQD && from == IB_QPS_RTS;
	if (qp->sq.draining)
		qp->attr.notify_drained = (mask & IB_QP_EN_SQD_ASYNC_NOTIFY) &&
					  attr->en_sqd_async_notify;
	sluice_qp_set_state(qp, to);
}

/* Exchanges @replies for the QP's own if the modify brings a new depth. */
static int apply(struct sluice_qp *qp, const struct ib_qp_attr *attr, int mask,
		 const struct sluice_path *path, struct sluice_reply **replies)
{
	int to;

	sluice_qp_lock(qp);
	to = check_transition(qp, attr, mask);
	if (to > IB_QPS_RESET) {
		merge(&qp->attr, attr, mask);
		if (mask & IB_QP_AV) {
			qp->attr.path = *path;
			sluice_flow_reroute(&qp->flow);
		}
		if (mask & IB_QP_MAX_DEST_RD_ATOMIC) {
			swap(qp->responder.replies, *replies);
			qp->responder.oldest_reply = 0;
		}
		enter(qp, to, attr, mask);
	}
	sluice_qp_unlock(qp);
	return to;
}

static int sluice_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			    struct ib_udata *udata)
{
	struct sluice_qp_handle *handle = to_sluice_handle(ibqp);
	struct sluice_reply *replies __free(kfree) = NULL;
	struct sluice_qp *qp = handle->qp;
	const char *reason = bad_value(qp->dev, attr, mask);
	struct sluice_path path;
	int err, to;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return sluice_refuse(ibqp->device, -EOPNOTSUPP, "a QP attribute is not supported");
	if (!reason && (mask & IB_QP_AV) && qp->dev->port->resolve(&path, &attr->ah_attr))
		reason = "the address vector is not usable";
	if (reason)
		return sluice_refuse(ibqp->device, -EINVAL, reason);

	err = sluice_verb_check(ibqp->device, udata, 0);
	if (err)
		return err;

	if (mask & IB_QP_MAX_DEST_RD_ATOMIC) {
		replies = kcalloc(responder_depth(attr), sizeof(*replies), GFP_KERNEL_ACCOUNT);
		if (!replies)
			return -ENOMEM;
	}

	guard(mutex)(&handle->modify_lock);
	sluice_strict_hurry(qp);
	sluice_batch_hurry(qp);
	sluice_responder_hurry(qp);
	to = apply(qp, attr, mask, &path, &replies);
	if (to < 0)
		return to;

	if (to == IB_QPS_RESET) {
		sluice_qp_reset(qp);
		memset(&handle->ah_attr, 0, sizeof(handle->ah_attr));
		return 0;
	}
	if (mask & IB_QP_AV) {
		handle->ah_attr = attr->ah_attr;
		handle->ah_attr.grh.sgid_attr = NULL;
	}
	/* Flush, report a drained queue, or start what was posted in SQD. */
	sluice_qp_kick(qp, SLUICE_RUN_WORK);
	return 0;
}

static int sluice_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_qp_init_attr *init)
{
	struct sluice_qp_handle *handle = to_sluice_handle(ibqp);
	struct sluice_qp *qp = handle->qp;
	const struct sluice_qp_attr *own = &qp->attr;

	guard(mutex)(&handle->modify_lock);
	sluice_qp_lock(qp);
	*attr = (struct ib_qp_attr){
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.path_mtu = own->mtu ? ib_mtu_int_to_enum(own->mtu) : 0,
		.path_mig_state = IB_MIG_MIGRATED,
		.qkey = own->qkey,
		.rq_psn = qp->responder.psn & SLUICE_PSN_MASK,
		.sq_psn = qp->sq.sent_psn & SLUICE_PSN_MASK,
		.dest_qp_num = own->dest_qpn,
		.qp_access_flags = own->access,
		.cap = sluice_qp_cap(qp),
		.ah_attr = handle->ah_attr,
		.pkey_index = own->pkey_index,
		.en_sqd_async_notify = own->notify_drained,
		.sq_draining = qp->state == IB_QPS_SQD && qp->sq.draining,
		.max_rd_atomic = own->max_rd_atomic,
		.max_dest_rd_atomic = own->max_dest_rd_atomic,
		.min_rnr_timer = own->min_rnr_timer,
		.port_num = 1,
		.timeout = own->timeout,
		.retry_cnt = own->retry_cnt,
		.rnr_retry = own->rnr_retry,
	};
	sluice_qp_unlock(qp);

	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = attr->cap,
		.sq_sig_type = qp->sq.signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.create_flags = qp->blocks_own_multicast ?
				IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK : 0,
		.port_num = 1,
	};
	return 0;
}

const struct ib_device_ops sluice_modify_ops = {
	.modify_qp = sluice_modify_qp,
	.query_qp = sluice_query_qp,
};
