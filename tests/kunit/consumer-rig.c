// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/netdevice.h>
#include <linux/vmalloc.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>
#include <uapi/rdma/sluice-abi.h>

#include "adapter.h"
#include "consumer-rig.h"
#include "link/roce/roce.h"

#define RIG_DEVICE	"sluice_kunit"
#define RIG_ACCESS	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

static const struct sluice_settings links[] = {
	{ .direct = true, .gso = true, .max_srq = 16 },
	{ .direct = false, .gso = true, .max_srq = 16 },
};

KUNIT_DEFINE_ACTION_WRAPPER(remove_device, ib_unregister_device_and_put, struct ib_device *);
KUNIT_DEFINE_ACTION_WRAPPER(free_results, vfree, struct rig_result *);
KUNIT_DEFINE_ACTION_WRAPPER(free_pd, ib_dealloc_pd, struct ib_pd *);
KUNIT_DEFINE_ACTION_WRAPPER(free_cq, ib_free_cq, struct ib_cq *);
KUNIT_DEFINE_ACTION_WRAPPER(free_srq, ib_destroy_srq, struct ib_srq *);
KUNIT_DEFINE_ACTION_WRAPPER(free_qp, ib_destroy_qp, struct ib_qp *);

static void put_pooled_cq(void *cq)
{
	ib_cq_pool_put(cq, 1);
}

static void *own(struct rig *rig, kunit_action_t *release, void *object)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, object);
	KUNIT_ASSERT_EQ(rig->test, kunit_add_action_or_reset(rig->test, release, object), 0);
	return object;
}

const void *rig_links(const void *previous, char *name)
{
	const struct sluice_settings *link = previous;

	link = link ? link + 1 : links;
	if (link == links + ARRAY_SIZE(links))
		return NULL;
	strscpy(name, link->direct ? "direct" : "roce", KUNIT_PARAM_DESC_SIZE);
	return link;
}

static void record(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rig_result *result = container_of(wc->wr_cqe, struct rig_result, cqe);
	struct rig *rig = wc->qp->qp_context;

	if (!completion_done(&rig->gate))
		wait_for_completion_timeout(&rig->gate, RIG_PATIENCE);
	result->wc = *wc;
	result->order = atomic_inc_return(&rig->completions);
	result->cpu = raw_smp_processor_id();
	result->softirq = in_serving_softirq();
	/* Pairs with the load in has_completed(). */
	smp_store_release(&result->times, result->times + 1);
}

int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	struct sluice_settings settings = sluice_next_settings();
	const struct sluice_settings *link = test->param_value;
	int id;

	KUNIT_ASSERT_NOT_NULL(test, rig);
	test->priv = rig;
	rig->test = test;
	rig->timeout = 18;
	init_completion(&rig->gate);
	complete_all(&rig->gate);
	rig->results = own(rig, free_results, vcalloc(RIG_IDS, sizeof(*rig->results)));
	for (id = 0; id < RIG_IDS; id++)
		rig->results[id].cqe.done = record;

	settings.direct = link->direct;
	settings.gso = link->gso;
	settings.batch = link->batch;
	settings.pi = link->pi;
	settings.max_srq = link->max_srq;
	KUNIT_ASSERT_EQ(test, sluice_adapter_add(RIG_DEVICE, init_net.loopback_dev,
						 &sluice_roce_port, &settings), 0);
	rig->ibdev = own(rig, remove_device, ib_device_get_by_name(RIG_DEVICE, SLUICE_DRIVER_ID));
	rig->pd = own(rig, free_pd, ib_alloc_pd(rig->ibdev, 0));
	return 0;
}

struct ib_cq *rig_cq(struct rig *rig, int entries, enum ib_poll_context context)
{
	return own(rig, free_cq, ib_alloc_cq(rig->ibdev, NULL, entries, 0, context));
}

struct ib_cq *rig_pooled_cq(struct rig *rig, int vector, enum ib_poll_context context)
{
	return own(rig, put_pooled_cq, ib_cq_pool_get(rig->ibdev, 1, vector, context));
}

struct ib_srq *rig_srq(struct rig *rig, u32 depth)
{
	struct ib_srq_init_attr init = { .attr = { .max_wr = depth, .max_sge = 1 } };

	return own(rig, free_srq, ib_create_srq(rig->pd, &init));
}

static void note_event(struct ib_event *event, void *context)
{
	struct rig *rig = context;

	set_bit(event->event, &rig->events);
}

static struct ib_qp *create_qp(struct rig *rig, struct ib_cq *cq, struct ib_srq *srq, u32 depth)
{
	struct ib_qp_init_attr init = {
		.event_handler = note_event,
		.qp_context = rig,
		.send_cq = cq,
		.recv_cq = cq,
		.srq = srq,
		.cap = { depth, depth, 1, 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};

	return own(rig, free_qp, ib_create_qp(rig->pd, &init));
}

static void route_to_self(struct rig *rig, struct rdma_ah_attr *route)
{
	const struct ib_gid_attr *source;
	union ib_gid gid;

	ipv6_addr_set_v4mapped(htonl(INADDR_LOOPBACK), (struct in6_addr *)&gid);
	source = rdma_find_gid_by_port(rig->ibdev, &gid, IB_GID_TYPE_ROCE_UDP_ENCAP, 1, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, source);
	route->type = RDMA_AH_ATTR_TYPE_ROCE;
	rdma_ah_set_port_num(route, 1);
	rdma_ah_set_grh(route, &gid, 0, source->index, 64, 0);
	rdma_put_gid_attr(source);
}

void rig_connect_qp(struct rig *rig, struct ib_qp *qp, u32 peer)
{
	static const int masks[] = {
		[IB_QPS_INIT] = IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		[IB_QPS_RTR] = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			       IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
		[IB_QPS_RTS] = IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
			       IB_QP_MAX_QP_RD_ATOMIC,
	};
	struct ib_qp_attr attr = {
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer,
		.qp_access_flags = RIG_ACCESS,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = IB_RNR_TIMER_020_48,
		.port_num = 1,
		.timeout = rig->timeout,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	route_to_self(rig, &attr.ah_attr);
	for (attr.qp_state = IB_QPS_INIT; attr.qp_state <= IB_QPS_RTS; attr.qp_state++)
		KUNIT_ASSERT_EQ(rig->test,
				ib_modify_qp(qp, &attr, IB_QP_STATE | masks[attr.qp_state]), 0);
}

struct rig_pair rig_connect(struct rig *rig, struct ib_cq *cq_a, struct ib_cq *cq_b,
			    struct ib_srq *srq, u32 depth)
{
	struct rig_pair pair;

	pair.a = create_qp(rig, cq_a, NULL, depth);
	pair.b = create_qp(rig, cq_b, srq, depth);
	rig_connect_qp(rig, pair.a, pair.b->qp_num);
	rig_connect_qp(rig, pair.b, pair.a->qp_num);
	return pair;
}

void rig_move(struct rig *rig, struct ib_qp *qp, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	KUNIT_ASSERT_EQ(rig->test, ib_modify_qp(qp, &attr, IB_QP_STATE), 0);
}

void rig_destroy_qp(struct rig *rig, struct ib_qp *qp)
{
	kunit_release_action(rig->test, free_qp, qp);
}

void *rig_buffer(struct rig *rig, u32 size, struct ib_sge *sge)
{
	void *buffer = kunit_kzalloc(rig->test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(rig->test, buffer);
	sge->addr = ib_dma_map_single(rig->ibdev, buffer, size, DMA_BIDIRECTIONAL);
	sge->length = size;
	sge->lkey = rig->pd->local_dma_lkey;
	return buffer;
}

int rig_post(struct rig *rig, struct ib_qp *qp, u32 id, struct ib_send_wr *wr)
{
	wr->wr_cqe = &rig->results[id].cqe;
	return ib_post_send(qp, wr, NULL);
}

int rig_send(struct rig *rig, struct ib_qp *qp, u32 id, struct ib_sge *sge, int flags)
{
	struct ib_send_wr wr = {
		.sg_list = sge,
		.num_sge = !!sge,
		.opcode = IB_WR_SEND,
		.send_flags = flags,
	};

	return rig_post(rig, qp, id, &wr);
}

int rig_receive(struct rig *rig, struct ib_qp *qp, u32 id, struct ib_sge *sge)
{
	struct ib_recv_wr wr = {
		.wr_cqe = &rig->results[id].cqe,
		.sg_list = sge,
		.num_sge = !!sge,
	};

	return qp->srq ? ib_post_srq_recv(qp->srq, &wr, NULL) : ib_post_recv(qp, &wr, NULL);
}

static bool has_completed(struct rig *rig, const struct rig_result *result)
{
	if (rig->polled)
		ib_process_cq_direct(rig->polled, -1);
	/* Pairs with the store in record(). */
	return smp_load_acquire(&result->times);
}

const struct rig_result *rig_expect(struct rig *rig, u32 id, enum ib_wc_status status)
{
	const struct rig_result *result = &rig->results[id];

	rig_await(rig, has_completed(rig, result));
	KUNIT_ASSERT_EQ_MSG(rig->test, result->wc.status, status, "id %u", id);
	KUNIT_ASSERT_EQ_MSG(rig->test, result->times, 1, "id %u", id);
	return result;
}

void rig_expect_run(struct rig *rig, u32 first, u32 count, enum ib_wc_status status)
{
	int previous = 0;
	u32 id;

	for (id = first; id < first + count; id++) {
		int order = rig_expect(rig, id, status)->order;

		KUNIT_ASSERT_GT_MSG(rig->test, order, previous, "id %u", id);
		previous = order;
	}
}
