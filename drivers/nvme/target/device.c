// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * RDMA devices and their vectors: which queue lives where, and whether there is
 * room for another. A queue is admitted only if its vector could hold a buffer
 * for every capsule of every queue, so no host's load can take another's share.
 */
#include "device.h"
#include "main.h"
#include "queue.h"
#include "srq.h"

/* Kept from I/O queues, so that a full target can still be discovered and managed. */
#define NVS_ADMIN_RESERVE (4 * NVME_AQ_DEPTH)

/*
 * Guards the devices, their vectors and the lists in those. It nests inside
 * nvmet's locks and the CM's handler lock, and no completion handler takes it.
 */
static DEFINE_MUTEX(nvs_device_lock);
static LIST_HEAD(nvs_devices);

/* A slot that holds a command counts twice. */
static u32 nvs_vector_load(const struct nvs_vector *vector)
{
	return vector->promised + atomic_read(&vector->counters.active);
}

/* The least loaded vector with room for the queue, or NULL. */
struct nvs_vector *nvs_choose_vector(struct nvs_device *device, u32 depth, bool admin, u32 cap)
{
	u32 room = cap - NVS_POOL_FLOOR - (admin ? 0 : NVS_ADMIN_RESERVE);
	struct nvs_vector *vector, *best = NULL;

	for (vector = device->vectors; vector < device->vectors + device->vector_count; vector++) {
		if (vector->promised + depth > room)
			continue;
		if (!best || nvs_vector_load(vector) < nvs_vector_load(best))
			best = vector;
	}
	return best;
}

static struct nvs_srq *nvs_vector_get_srq(struct nvs_vector *vector, u32 data_size)
{
	struct nvs_srq *srq;

	list_for_each_entry(srq, &vector->srqs, link) {
		if (srq->pool.data_size == data_size)
			return srq;
	}
	srq = nvs_srq_create(vector->device->pd, &vector->counters, data_size);
	if (srq)
		list_add_tail(&srq->link, &vector->srqs);
	return srq;
}

static void nvs_vector_add_queue(struct nvs_vector *vector, struct nvs_queue *queue, u32 cap)
{
	const struct ib_gid_attr *gid = queue->id->route.addr.dev_addr.sgid_attr;
	struct nvs_trim_route route = { .vector = vector->index };
	u32 data_size = queue->port->inline_data_size;

	queue->vector = vector;
	vector->promised += queue->depth;
	list_add_tail(&queue->link, &vector->queues);
	refcount_inc(&vector->device->users);

	queue->srq = nvs_vector_get_srq(vector, data_size);
	if (!queue->srq) {
		/* Admin capsules carry no data. */
		nvs_pool_init(&queue->own_pool, vector->device->pd, &vector->counters,
			      queue->qid ? data_size : 0);
		return;
	}

	queue->srq->users++;
	nvs_pool_promise(&queue->srq->pool, queue->depth, cap);
	/* An iWARP QP cannot be connected without the CM. */
	if (gid && rdma_cap_ib_cm(queue->id->device, queue->id->port_num)) {
		route.port = queue->id->port_num;
		route.gid_index = gid->index;
		nvs_srq_set_route(queue->srq, &route);
	}
}

static int nvs_device_place_queue(struct nvs_device *device, struct nvs_queue *queue)
{
	u32 cap = READ_ONCE(nvs_max_buffers);
	struct nvs_vector *vector = nvs_choose_vector(device, queue->depth, !queue->qid, cap);

	if (vector) {
		nvs_vector_add_queue(vector, queue, cap);
		return 0;
	}

	vector = nvs_choose_vector(device, 0, true, U32_MAX);
	atomic64_inc(&vector->counters.refused);
	pr_notice_ratelimited("%s: refused a queue of depth %u from %pISc: max_buffers=%u reached\n",
			      dev_name(&queue->id->device->dev), queue->depth,
			      &queue->id->route.addr.dst_addr, cap);
	return -ENOSPC;
}

/* Give a new queue its vector, and its SRQ if one can be had. From here on it can be closed. */
int nvs_place_queue(struct nvs_queue *queue)
{
	struct nvs_device *device;
	int err = -ENODEV;

	mutex_lock(&nvs_device_lock);
	list_for_each_entry(device, &nvs_devices, link) {
		if (device->pd->device == queue->id->device)
			err = nvs_device_place_queue(device, queue);
	}
	mutex_unlock(&nvs_device_lock);
	return err;
}

static void nvs_device_put(struct nvs_device *device)
{
	if (refcount_dec_and_test(&device->users))
		complete(&device->unused);
}

/* The queue's QP is gone, and it holds no buffer. */
void nvs_unplace_queue(struct nvs_queue *queue)
{
	struct nvs_vector *vector = queue->vector;
	struct nvs_srq *srq = queue->srq;
	bool last = false;

	mutex_lock(&nvs_device_lock);
	list_del(&queue->link);
	vector->promised -= queue->depth;
	if (srq) {
		nvs_pool_promise(&srq->pool, -(int)queue->depth, srq->pool.cap);
		last = !--srq->users;
		if (last)
			list_del(&srq->link);
	}
	mutex_unlock(&nvs_device_lock);

	if (!srq)
		nvs_pool_destroy(&queue->own_pool);
	else if (last)
		nvs_srq_destroy(srq);
	nvs_device_put(vector->device);
}

/* @visit runs under the device lock. */
void nvs_visit_vectors(void (*visit)(struct nvs_vector *vector, void *arg), void *arg)
{
	struct nvs_device *device;
	u32 i;

	mutex_lock(&nvs_device_lock);
	list_for_each_entry(device, &nvs_devices, link) {
		for (i = 0; i < device->vector_count; i++)
			visit(&device->vectors[i], arg);
	}
	mutex_unlock(&nvs_device_lock);
}

/* @owner is a controller, a port or a device. */
static void nvs_vector_close_queues(struct nvs_vector *vector, void *owner)
{
	struct nvs_queue *queue;

	lockdep_assert_held(&nvs_device_lock);

	list_for_each_entry(queue, &vector->queues, link) {
		if (owner == READ_ONCE(queue->sq.ctrl) || owner == queue->port ||
		    owner == vector->device)
			nvs_queue_close(queue, "its controller, port or device is going");
	}
}

void nvs_close_controller_queues(struct nvmet_ctrl *ctrl)
{
	nvs_visit_vectors(nvs_vector_close_queues, ctrl);
}

void nvs_close_port_queues(struct nvmet_port *port)
{
	nvs_visit_vectors(nvs_vector_close_queues, port);
}

static int nvs_device_add(struct ib_device *ibdev)
{
	/* The CQ pool uses this many, and folds higher numbers onto them. */
	u32 count = min_t(u32, ibdev->num_comp_vectors, num_online_cpus());
	struct nvs_device *device;
	u32 i;

	if (!count)
		return -EOPNOTSUPP;
	device = kzalloc(struct_size(device, vectors, count), GFP_KERNEL);
	if (!device)
		return -ENOMEM;
	device->pd = ib_alloc_pd(ibdev, 0);
	if (IS_ERR(device->pd)) {
		int err = PTR_ERR(device->pd);

		kfree(device);
		return err;
	}

	refcount_set(&device->users, 1);
	init_completion(&device->unused);
	device->vector_count = count;
	for (i = 0; i < count; i++) {
		device->vectors[i].device = device;
		device->vectors[i].index = i;
		INIT_LIST_HEAD(&device->vectors[i].queues);
		INIT_LIST_HEAD(&device->vectors[i].srqs);
	}

	ib_set_client_data(ibdev, &nvs_client, device);
	mutex_lock(&nvs_device_lock);
	list_add_tail(&device->link, &nvs_devices);
	mutex_unlock(&nvs_device_lock);
	return 0;
}

static void nvs_device_remove(struct ib_device *ibdev, void *data)
{
	struct nvs_device *device = data;
	u32 i;

	mutex_lock(&nvs_device_lock);
	list_del(&device->link);
	for (i = 0; i < device->vector_count; i++)
		nvs_vector_close_queues(&device->vectors[i], device);
	mutex_unlock(&nvs_device_lock);

	nvs_device_put(device);
	wait_for_completion(&device->unused);
	ib_dealloc_pd(device->pd);
	kfree(device);
}

struct ib_client nvs_client = {
	.name = "nvmet-sluice",
	.add = nvs_device_add,
	.remove = nvs_device_remove,
};
