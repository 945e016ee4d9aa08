// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A shared receive queue: the verbs object, its events and its periodic review. */
#include "main.h"
#include "srq.h"

/*
 * Only capsules that the CPU has yet to look at need to be posted for, so this
 * bounds a burst, not the load. It also keeps what a flooding host can put on
 * a pooled CQ to half of the smallest one.
 */
#define NVS_SRQ_CAPACITY 2047

static void nvs_srq_event(struct ib_event *event, void *context)
{
	struct nvs_srq *srq = context;

	if (event->event == IB_EVENT_SRQ_LIMIT_REACHED)
		nvs_pool_limit_reached(&srq->pool);
	else
		pr_err_ratelimited("%s: SRQ event: %s\n", dev_name(&event->device->dev),
				   ib_event_msg(event->event));
}

static void nvs_srq_review_later(struct nvs_srq *srq)
{
	queue_delayed_work(nvs_control_wq, &srq->review, READ_ONCE(nvs_idle_timeout) * HZ);
}

static void nvs_srq_review(struct work_struct *work)
{
	struct nvs_srq *srq = container_of(work, struct nvs_srq, review.work);
	struct nvs_counters *counters = srq->pool.counters;
	u64 commands = atomic64_read(&counters->commands);
	u64 demand = commands - srq->commands_seen + atomic_read(&counters->active);
	struct nvs_trim_route route;

	srq->commands_seen = commands;
	nvs_pool_review(&srq->pool, demand);
	if (nvs_pool_surplus(&srq->pool)) {
		spin_lock(&srq->route_lock);
		route = srq->route;
		spin_unlock(&srq->route_lock);
		nvs_trim(&srq->pool, &route);
		nvs_pool_review(&srq->pool, demand + atomic64_read(&counters->commands) - commands);
	}
	nvs_srq_review_later(srq);
}

void nvs_srq_set_route(struct nvs_srq *srq, const struct nvs_trim_route *route)
{
	spin_lock(&srq->route_lock);
	srq->route = *route;
	spin_unlock(&srq->route_lock);
}

/* Returns NULL if the device has no SRQ to give, or there is no memory to fill one. */
struct nvs_srq *nvs_srq_create(struct ib_pd *pd, struct nvs_counters *counters, u32 data_size)
{
	const struct ib_device_attr *limits = &pd->device->attrs;
	u32 capacity = min_t(u32, limits->max_srq_wr, NVS_SRQ_CAPACITY);
	struct ib_srq_init_attr attr = {
		.event_handler = nvs_srq_event,
		.srq_type = IB_SRQT_BASIC,
		.attr = { .max_wr = capacity, .max_sge = data_size ? 2 : 1 },
	};
	struct ib_srq *ibsrq;
	struct nvs_srq *srq;

	if (!limits->max_srq || capacity < NVS_POOL_FLOOR)
		return NULL;

	srq = kzalloc(sizeof(*srq), GFP_KERNEL);
	if (!srq)
		return NULL;
	nvs_pool_init(&srq->pool, pd, counters, data_size);
	spin_lock_init(&srq->route_lock);
	srq->commands_seen = atomic64_read(&counters->commands);
	INIT_DELAYED_WORK(&srq->review, nvs_srq_review);

	attr.srq_context = srq;
	ibsrq = ib_create_srq(pd, &attr);
	if (IS_ERR(ibsrq)) {
		kfree(srq);
		return NULL;
	}
	if (nvs_pool_start_shared(&srq->pool, ibsrq, capacity)) {
		nvs_srq_destroy(srq);
		return NULL;
	}
	nvs_srq_review_later(srq);
	return srq;
}

void nvs_srq_destroy(struct nvs_srq *srq)
{
	cancel_delayed_work_sync(&srq->review);
	nvs_pool_stop(&srq->pool);
	ib_destroy_srq(srq->pool.srq);
	nvs_pool_destroy(&srq->pool);
	kfree(srq);
}
