// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The RDMA CM handshake of the NVMe RDMA transport, and a connection's later events. */
#include <rdma/ib_cm.h>

#include "connect.h"
#include "pi.h"
#include "queue.h"

#define NVS_RETRY_FOR_EVER 7

/* Returns 0, or the transport's status code for rejecting the request. */
int nvs_connect_check(const struct rdma_conn_param *request)
{
	const struct nvme_rdma_cm_req *data = request->private_data;
	u16 qid, last_entry;

	if (!data || request->private_data_len < sizeof(*data))
		return NVME_RDMA_CM_INVALID_LEN;
	if (le16_to_cpu(data->recfmt) != NVME_RDMA_CM_FMT_1_0)
		return NVME_RDMA_CM_INVALID_RECFMT;

	qid = le16_to_cpu(data->qid);
	if (qid > NVMET_NR_QUEUES)
		return NVME_RDMA_CM_INVALID_QID;
	last_entry = le16_to_cpu(data->hsqsize);
	if (!last_entry || last_entry >= (qid ? NVME_RDMA_MAX_QUEUE_SIZE : NVME_AQ_DEPTH))
		return NVME_RDMA_CM_INVALID_HSQSIZE;
	if (!data->hrqsize)
		return NVME_RDMA_CM_INVALID_HRQSIZE;
	/* The CM states the host's IRD as the depth that we may initiate. */
	if (!request->initiator_depth)
		return NVME_RDMA_CM_INVALID_IRD;
	if (qid && nvs_cm_req_cntlid(data) > NVME_CNTLID_MAX)
		return NVME_RDMA_CM_INVALID_CNTLID;
	return 0;
}

/* The error that this returns makes the CM destroy @id. */
static int nvs_connect_reject(struct rdma_cm_id *id, int status)
{
	struct nvme_rdma_cm_rej data = {
		.recfmt = cpu_to_le16(NVME_RDMA_CM_FMT_1_0),
		.sts = cpu_to_le16(status),
	};

	pr_debug("rejecting %pISpc: %s\n", &id->route.addr.dst_addr, nvme_rdma_cm_msg(status));
	rdma_reject(id, &data, sizeof(data), IB_CM_REJ_CONSUMER_DEFINED);
	return -ECONNREFUSED;
}

static int nvs_connect_accept(struct nvs_queue *queue, const struct rdma_conn_param *request)
{
	struct nvme_rdma_cm_rep data = {
		.recfmt = cpu_to_le16(NVME_RDMA_CM_FMT_1_0),
		.crqsize = cpu_to_le16(queue->depth),
	};
	/* No responder resources: a host never reads the target's memory. */
	struct rdma_conn_param reply = {
		.private_data = &data,
		.private_data_len = sizeof(data),
		.initiator_depth = min_t(u32, request->initiator_depth,
					 queue->id->device->attrs.max_qp_init_rd_atom),
		.flow_control = 1,
		.rnr_retry_count = NVS_RETRY_FOR_EVER,
	};

	/* A burst that outruns the pool's growth waits about as long as the growth takes. */
	return rdma_set_min_rnr_timer(queue->id, IB_RNR_TIMER_000_64) ?:
	       rdma_accept(queue->id, &reply);
}

/* A capsule proves the connection as well as the event does, so nothing waits for that. */
static int nvs_connection_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	if (event->event != RDMA_CM_EVENT_ESTABLISHED)
		nvs_queue_close(id->context, rdma_event_msg(event->event));
	return 0;
}

/* Answer a connect request, from within the CM's handler and with its convention. */
int nvs_connect(struct rdma_cm_id *id, struct nvmet_port *port,
		const struct rdma_conn_param *request)
{
	const struct nvme_rdma_cm_req *data = request->private_data;
	int status = nvs_connect_check(request);
	struct nvs_queue *queue;

	if (status)
		return nvs_connect_reject(id, status);
	if (port->pi_enable && !nvs_pi_supported(id->device)) {
		pr_notice_ratelimited("%s has no T10-PI: refused a host of port %u\n",
				      dev_name(&id->device->dev),
				      le16_to_cpu(port->disc_addr.portid));
		return nvs_connect_reject(id, NVME_RDMA_CM_NO_RSC);
	}

	queue = nvs_queue_create(id, port, le16_to_cpu(data->qid), le16_to_cpu(data->hsqsize) + 1);
	if (IS_ERR(queue)) {
		pr_debug("cannot create a queue: %pe\n", queue);
		return nvs_connect_reject(id, NVME_RDMA_CM_NO_RSC);
	}

	id->context = queue;
	id->event_handler = nvs_connection_event;
	if (nvs_connect_accept(queue, request))
		nvs_queue_close(queue, "the connection could not be accepted");
	nvs_queue_start(queue);
	return 0;
}
