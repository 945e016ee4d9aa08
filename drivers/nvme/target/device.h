/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_DEVICE_H
#define NVS_DEVICE_H

#include "pool.h"

struct nvs_queue;

/**
 * struct nvs_vector - a completion vector; all but @counters is under the device lock
 * @device: its owner
 * @index: its number
 * @promised: sum of the depths of @queues
 * @queues: every queue placed here, until its release ends
 * @srqs: one for each size of in-capsule data in use, so normally one
 * @counters: for the statistics, and for the pools' own decisions
 */
struct nvs_vector {
	struct nvs_device *device;
	u32 index;
	u32 promised;
	struct list_head queues;
	struct list_head srqs;
	struct nvs_counters counters;
} ____cacheline_aligned_in_smp;

struct nvs_device {
	struct list_head link;
	struct ib_pd *pd;
	/* One for the list of devices, and one for each queue. */
	refcount_t users;
	struct completion unused;
	u32 vector_count;
	struct nvs_vector vectors[];
};

extern struct ib_client nvs_client;

struct nvs_vector *nvs_choose_vector(struct nvs_device *device, u32 depth, bool admin, u32 cap);
int nvs_place_queue(struct nvs_queue *queue);
void nvs_unplace_queue(struct nvs_queue *queue);

void nvs_visit_vectors(void (*visit)(struct nvs_vector *vector, void *arg), void *arg);
void nvs_close_controller_queues(struct nvmet_ctrl *ctrl);
void nvs_close_port_queues(struct nvmet_port *port);

#endif
