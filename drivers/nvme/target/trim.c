// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * No verb takes a receive back from an SRQ; only a message does. So an idle
 * pool sheds its surplus through a short-lived QP that is connected to itself
 * and sends itself empty messages. Should that fail, the surplus still goes,
 * one buffer for each capsule or keep-alive that arrives.
 */
#include <rdma/ib_cache.h>

#include "trim.h"

#define NVS_TRIM_BURST 32U
/* A burst and a drain marker, and the burst's receives. */
#define NVS_TRIM_CQES (2 * NVS_TRIM_BURST + 1)

struct nvs_trimmer {
	struct nvs_consumer consumer;
	struct ib_cqe cqe;
	struct completion sent;
	enum ib_wc_status status;
};

static void nvs_trim_receive(struct nvs_consumer *consumer, struct nvs_buffer *buffer,
			     enum ib_wc_status status)
{
	nvs_buffer_put(buffer);
}

static void nvs_trim_event(struct ib_event *event, void *context)
{
	struct nvs_consumer *consumer = context;

	if (event->event == IB_EVENT_QP_LAST_WQE_REACHED)
		complete(&consumer->last_wqe);
}

static void nvs_trim_sent(struct ib_cq *cq, struct ib_wc *wc)
{
	struct nvs_trimmer *trimmer = container_of(wc->wr_cqe, struct nvs_trimmer, cqe);

	trimmer->status = wc->status;
	complete(&trimmer->sent);
}

static int nvs_trim_address(struct ib_device *ibdev, const struct nvs_trim_route *route,
			    struct rdma_ah_attr *ah)
{
	const struct ib_gid_attr *gid;
	struct ib_port_attr port;
	int err;

	ah->type = rdma_ah_find_type(ibdev, route->port);
	rdma_ah_set_port_num(ah, route->port);
	if (ah->type != RDMA_AH_ATTR_TYPE_ROCE) {
		err = ib_query_port(ibdev, route->port, &port);
		if (!err)
			rdma_ah_set_dlid(ah, port.lid);
		return err;
	}

	gid = rdma_get_gid_attr(ibdev, route->port, route->gid_index);
	if (IS_ERR(gid))
		return PTR_ERR(gid);
	rdma_ah_set_grh(ah, NULL, 0, route->gid_index, IPV6_DEFAULT_HOPLIMIT, 0);
	rdma_ah_retrieve_grh(ah)->dgid = gid->gid;
	err = rdma_read_gid_l2_fields(gid, NULL, ah->roce.dmac);
	rdma_put_gid_attr(gid);
	return err;
}

static int nvs_trim_connect(struct ib_qp *qp, const struct nvs_trim_route *route)
{
	/* Few retries, and none for a missing receive: every send ends within a second. */
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = route->port,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
		.min_rnr_timer = IB_RNR_TIMER_000_64,
		.timeout = 15,
		.retry_cnt = 3,
	};
	int err;

	err = nvs_trim_address(qp->device, route, &attr.ah_attr);
	if (err)
		return err;
	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
			   IB_QP_ACCESS_FLAGS);
	if (err)
		return err;
	attr.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
			   IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (err)
		return err;
	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
			    IB_QP_RNR_RETRY | IB_QP_SQ_PSN | IB_QP_MAX_QP_RD_ATOMIC);
}

static int nvs_trim_send(struct nvs_trimmer *trimmer, struct ib_qp *qp, u32 count)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND };
	int err;

	while (count--) {
		if (!count) {
			wr.wr_cqe = &trimmer->cqe;
			wr.send_flags = IB_SEND_SIGNALED;
		}
		err = ib_post_send(qp, &wr, NULL);
		if (err)
			return err;
	}
	wait_for_completion(&trimmer->sent);
	return trimmer->status == IB_WC_SUCCESS ? 0 : -EIO;
}

static int nvs_trim_through(struct nvs_pool *pool, const struct nvs_trim_route *route,
			    struct ib_cq *cq)
{
	struct nvs_trimmer trimmer = {
		.consumer.receive = nvs_trim_receive,
		.cqe.done = nvs_trim_sent,
	};
	struct ib_qp_init_attr attr = {
		.event_handler = nvs_trim_event,
		.qp_context = &trimmer.consumer,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = pool->srq,
		.cap = { .max_send_wr = NVS_TRIM_BURST + 1, .max_send_sge = 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp *qp;
	u32 left, count;
	int err;

	init_completion(&trimmer.consumer.last_wqe);
	init_completion(&trimmer.sent);
	qp = ib_create_qp(pool->pd, &attr);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	err = nvs_trim_connect(qp, route);
	if (err)
		goto destroy;

	/* The surplus is read anew for each burst, as a load may return meanwhile. */
	for (left = nvs_pool_surplus(pool); left && !err; left -= count) {
		count = min3(left, nvs_pool_surplus(pool), NVS_TRIM_BURST);
		if (!count)
			break;
		err = nvs_trim_send(&trimmer, qp, count);
	}
	nvs_consumer_drain(&trimmer.consumer, qp);
destroy:
	ib_destroy_qp(qp);
	return err;
}

/* Turn the pool's surplus of posted buffers into spare ones. */
void nvs_trim(struct nvs_pool *pool, const struct nvs_trim_route *route)
{
	struct ib_device *ibdev = pool->pd->device;
	struct ib_cq *cq;
	int err;

	if (!route->port)
		return;
	cq = ib_cq_pool_get(ibdev, NVS_TRIM_CQES, route->vector, IB_POLL_WORKQUEUE);
	if (IS_ERR(cq))
		return;
	err = nvs_trim_through(pool, route, cq);
	if (err)
		ibdev_dbg(ibdev, "cannot trim the SRQ of vector %u: %d\n", route->vector, err);
	ib_cq_pool_put(cq, NVS_TRIM_CQES);
}
