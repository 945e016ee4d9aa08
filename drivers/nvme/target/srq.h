/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_SRQ_H
#define NVS_SRQ_H

#include "pool.h"
#include "trim.h"

/**
 * struct nvs_srq - a shared receive queue and its housekeeping
 * @link: in its vector's list
 * @users: queues that receive from it; under the device lock
 * @pool: its buffers
 * @route: how to reach it from its own device; under @route_lock
 * @route_lock: the newest queue writes @route, and @review reads it
 * @commands_seen: the vector's count at the last review
 * @review: shrinks the pool after a quiet period
 */
struct nvs_srq {
	struct list_head link;
	unsigned int users;
	struct nvs_pool pool;
	struct nvs_trim_route route;
	spinlock_t route_lock; /* see above */
	u64 commands_seen;
	struct delayed_work review;
};

struct nvs_srq *nvs_srq_create(struct ib_pd *pd, struct nvs_counters *counters, u32 data_size);
void nvs_srq_set_route(struct nvs_srq *srq, const struct nvs_trim_route *route);
void nvs_srq_destroy(struct nvs_srq *srq);

#endif
