// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Receive buffers. The pool tries to keep a target number of them posted and
 * replaces those that consumers hold, so a slow command costs memory but never
 * another host's receive. Every completion, good or bad, hands its buffer to a
 * consumer, and nvs_buffer_put() is the one way back.
 */
#include "main.h"
#include "pool.h"

#define NVS_POOL_RETRY_MS 10
#define NVS_POOL_LONGEST_POST 64U
#define NVS_LAST_WQE_WAIT_MS 2000

static void nvs_buffer_move(struct nvs_buffer *buffer, enum nvs_buffer_state state)
{
	struct nvs_pool *pool = buffer->pool;

	lockdep_assert_held(&pool->lock);

	if (buffer->state != NVS_BUFFER_IN_USE)
		list_del(&buffer->link);
	if (state != NVS_BUFFER_IN_USE)
		list_add_tail(&buffer->link, &pool->lists[state]);
	pool->count[buffer->state]--;
	pool->count[state]++;
	buffer->state = state;
}

/* With this many, the floor is left over when every host has sent all that it may. */
static u32 nvs_pool_ceiling(const struct nvs_pool *pool)
{
	return pool->floor + pool->promised;
}

static u32 nvs_pool_max_target(const struct nvs_pool *pool)
{
	return min(pool->capacity, nvs_pool_ceiling(pool));
}

/* How many buffers to allocate. */
static u32 nvs_pool_shortage(const struct nvs_pool *pool)
{
	int ready = pool->count[NVS_BUFFER_POSTED] + pool->count[NVS_BUFFER_SPARE];
	int live = ready + pool->count[NVS_BUFFER_IN_USE];
	int all = live + pool->count[NVS_BUFFER_OVERDUE];
	int wanted = (int)pool->target - ready;

	if (pool->stopped)
		return 0;
	wanted = min(wanted, (int)nvs_pool_ceiling(pool) - live);
	wanted = min(wanted, (int)pool->cap - all);
	return max(wanted, 0);
}

/* How many spare buffers to post. */
static u32 nvs_pool_postable(const struct nvs_pool *pool)
{
	u32 posted = pool->count[NVS_BUFFER_POSTED];

	if (pool->stopped || posted >= pool->target)
		return 0;
	return min(pool->target - posted, pool->count[NVS_BUFFER_SPARE]);
}

static void nvs_pool_tend_after(struct nvs_pool *pool, unsigned int ms)
{
	queue_delayed_work(nvs_io_wq, &pool->tend, msecs_to_jiffies(ms));
}

static void nvs_buffer_sync(struct nvs_buffer *buffer, bool for_cpu)
{
	struct ib_device *ibdev = buffer->pool->pd->device;
	int parts = buffer->length > sizeof(*buffer->sqe) ? buffer->wr.num_sge : 1;
	const struct ib_sge *sge;

	for (sge = buffer->sge; sge < buffer->sge + parts; sge++) {
		if (for_cpu)
			ib_dma_sync_single_for_cpu(ibdev, sge->addr, sge->length, DMA_FROM_DEVICE);
		else
			ib_dma_sync_single_for_device(ibdev, sge->addr, sge->length,
						      DMA_FROM_DEVICE);
	}
}

/* Post spares in one chain. Those that the device refuses stay spare. */
static int nvs_pool_post(struct nvs_pool *pool, u32 count)
{
	const struct ib_recv_wr *refused = NULL;
	struct ib_recv_wr *first, **tail = &first, *wr;
	struct nvs_buffer *buffer;
	int err;

	count = min(count, NVS_POOL_LONGEST_POST);
	list_for_each_entry(buffer, &pool->lists[NVS_BUFFER_SPARE], link) {
		*tail = &buffer->wr;
		tail = &buffer->wr.next;
		if (!--count)
			break;
	}
	*tail = NULL;

	if (pool->srq)
		err = ib_post_srq_recv(pool->srq, first, &refused);
	else
		err = ib_post_recv(pool->qp, first, &refused);
	if (err) {
		atomic64_inc(&pool->counters->post_failures);
		refused = refused ?: first;
	}

	for (wr = first; wr && !(err && wr == refused); wr = wr->next) {
		buffer = container_of(wr, struct nvs_buffer, wr);
		buffer->serial = pool->next_serial++;
		nvs_buffer_move(buffer, NVS_BUFFER_POSTED);
	}
	return err;
}

/* Wait for a whole batch, unless the device is running low. */
static void nvs_pool_top_up(struct nvs_pool *pool)
{
	u32 count = nvs_pool_postable(pool);
	bool low = pool->count[NVS_BUFFER_POSTED] < pool->target - pool->target / 4;

	if (count < (low ? 1 : pool->batch))
		return;
	if (nvs_pool_post(pool, count))
		nvs_pool_tend_after(pool, NVS_POOL_RETRY_MS);
	else if (count > NVS_POOL_LONGEST_POST)
		nvs_pool_tend_after(pool, 0);
}

static bool nvs_pool_grow(struct nvs_pool *pool)
{
	u32 target = min(pool->target * 2, nvs_pool_max_target(pool));

	lockdep_assert_held(&pool->lock);

	if (target <= pool->target)
		return false;
	pool->target = target;
	return true;
}

static void nvs_buffer_received(struct ib_cq *cq, struct ib_wc *wc)
{
	struct nvs_buffer *buffer = container_of(wc->wr_cqe, struct nvs_buffer, cqe);
	struct nvs_consumer *consumer = wc->qp->qp_context;
	struct nvs_pool *pool = buffer->pool;
	unsigned long flags;
	u32 outstanding;
	bool grown;

	spin_lock_irqsave(&pool->lock, flags);
	nvs_buffer_move(buffer, NVS_BUFFER_IN_USE);
	pool->newest_received = max(pool->newest_received, buffer->serial);
	/* A failed QP would flush its own receives as fast as they were reposted. */
	if (wc->status != IB_WC_SUCCESS && !pool->srq)
		pool->stopped = true;
	/* Commands that finish together are replaced together: be ready for that burst. */
	outstanding = atomic_read(&pool->counters->active) + pool->count[NVS_BUFFER_IN_USE];
	grown = outstanding > pool->target / 2 && nvs_pool_grow(pool);
	nvs_pool_top_up(pool);
	if (grown || nvs_pool_shortage(pool) >= pool->batch)
		nvs_pool_tend_after(pool, 0);
	spin_unlock_irqrestore(&pool->lock, flags);

	buffer->length = wc->status == IB_WC_SUCCESS ? wc->byte_len : 0;
	nvs_buffer_sync(buffer, true);
	consumer->receive(consumer, buffer, wc->status);
}

/* Any context. The buffer must be on no list of the consumer's. */
void nvs_buffer_put(struct nvs_buffer *buffer)
{
	struct nvs_pool *pool = buffer->pool;
	unsigned long flags;

	nvs_buffer_sync(buffer, false);
	spin_lock_irqsave(&pool->lock, flags);
	WARN_ON_ONCE(buffer->state != NVS_BUFFER_IN_USE);
	nvs_buffer_move(buffer, NVS_BUFFER_SPARE);
	nvs_pool_top_up(pool);
	spin_unlock_irqrestore(&pool->lock, flags);
}

static int nvs_buffer_map(struct nvs_buffer *buffer, void *address, u32 length)
{
	struct ib_sge *sge = &buffer->sge[buffer->wr.num_sge];
	struct ib_pd *pd = buffer->pool->pd;

	if (!address)
		return -ENOMEM;
	sge->addr = ib_dma_map_single(pd->device, address, length, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(pd->device, sge->addr))
		return -ENOMEM;
	sge->length = length;
	sge->lkey = pd->local_dma_lkey;
	buffer->wr.num_sge++;
	return 0;
}

static void nvs_buffer_free(struct nvs_buffer *buffer)
{
	int i;

	for (i = 0; i < buffer->wr.num_sge; i++)
		ib_dma_unmap_single(buffer->pool->pd->device, buffer->sge[i].addr,
				    buffer->sge[i].length, DMA_FROM_DEVICE);
	if (buffer->data)
		put_page(buffer->data);
	kfree(buffer->sqe);
	kfree(buffer);
}

static struct nvs_buffer *nvs_buffer_alloc(struct nvs_pool *pool)
{
	const gfp_t gfp = GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN;
	struct nvs_buffer *buffer = kzalloc(sizeof(*buffer), gfp);

	if (!buffer)
		return NULL;
	buffer->pool = pool;
	buffer->cqe.done = nvs_buffer_received;
	buffer->wr.wr_cqe = &buffer->cqe;
	buffer->wr.sg_list = buffer->sge;

	buffer->sqe = kmalloc(sizeof(*buffer->sqe), gfp);
	if (nvs_buffer_map(buffer, buffer->sqe, sizeof(*buffer->sqe)))
		goto free;
	if (pool->data_size) {
		buffer->data = alloc_pages(gfp | __GFP_COMP, get_order(pool->data_size));
		if (!buffer->data ||
		    nvs_buffer_map(buffer, page_address(buffer->data), pool->data_size))
			goto free;
	}
	return buffer;

free:
	nvs_buffer_free(buffer);
	return NULL;
}

static void nvs_buffer_free_list(struct list_head *list)
{
	struct nvs_buffer *buffer, *next;

	list_for_each_entry_safe(buffer, next, list, link)
		nvs_buffer_free(buffer);
	INIT_LIST_HEAD(list);
}

/* Allocate and post until the target is met. Only one caller at a time. */
static int nvs_pool_fill(struct nvs_pool *pool)
{
	struct nvs_buffer *buffer;
	int err = 0;

	spin_lock_irq(&pool->lock);
	while (nvs_pool_shortage(pool)) {
		spin_unlock_irq(&pool->lock);
		buffer = nvs_buffer_alloc(pool);
		cond_resched();
		spin_lock_irq(&pool->lock);
		if (!buffer) {
			atomic64_inc(&pool->counters->alloc_failures);
			err = -ENOMEM;
			break;
		}
		list_add_tail(&buffer->link, &pool->lists[NVS_BUFFER_SPARE]);
		pool->count[NVS_BUFFER_SPARE]++;
		if (nvs_pool_postable(pool) == NVS_POOL_BATCH)
			nvs_pool_post(pool, NVS_POOL_BATCH);
	}
	while (nvs_pool_postable(pool)) {
		if (nvs_pool_post(pool, nvs_pool_postable(pool))) {
			err = -EIO;
			break;
		}
	}
	spin_unlock_irq(&pool->lock);
	return err;
}

/* Ask for an event at half the target, for as long as the pool could answer it by growing. */
static void nvs_pool_arm(struct nvs_pool *pool)
{
	struct ib_srq_attr attr = {};

	spin_lock_irq(&pool->lock);
	if (!pool->stopped && pool->target < nvs_pool_max_target(pool))
		attr.srq_limit = pool->target / 2;
	spin_unlock_irq(&pool->lock);

	/* A device that has no limit event refuses; its pool grows by the commands alone. */
	if (attr.srq_limit && attr.srq_limit != pool->limit &&
	    !ib_modify_srq(pool->srq, &attr, IB_SRQ_LIMIT))
		pool->limit = attr.srq_limit;
}

static void nvs_pool_tend(struct work_struct *work)
{
	struct nvs_pool *pool = container_of(work, struct nvs_pool, tend.work);

	if (atomic_xchg(&pool->limit_hit, 0)) {
		pool->limit = 0;
		spin_lock_irq(&pool->lock);
		nvs_pool_grow(pool);
		spin_unlock_irq(&pool->lock);
	}
	/* Arming a pool that could not be filled would only raise the event again. */
	if (nvs_pool_fill(pool))
		nvs_pool_tend_after(pool, NVS_POOL_RETRY_MS);
	else
		nvs_pool_arm(pool);
}

/* Any context. */
void nvs_pool_limit_reached(struct nvs_pool *pool)
{
	atomic64_inc(&pool->counters->limit_events);
	atomic_set(&pool->limit_hit, 1);
	nvs_pool_tend_after(pool, 0);
}

/* A queue that may have @capsules outstanding joins, or with a negative number leaves. */
void nvs_pool_promise(struct nvs_pool *pool, int capsules, u32 cap)
{
	spin_lock_irq(&pool->lock);
	pool->promised += capsules;
	pool->cap = cap;
	pool->target = min(pool->target, nvs_pool_max_target(pool));
	spin_unlock_irq(&pool->lock);
	nvs_pool_tend_after(pool, 0);
}

/*
 * A device may take a receive and not give it back: rxe does when a QP fails
 * in the middle of a message. Such a buffer cannot be freed, since a live QP
 * may still be filling it, but it must not count as waiting for a capsule.
 */
static void nvs_pool_write_off(struct nvs_pool *pool)
{
	struct nvs_buffer *buffer, *next;

	list_for_each_entry_safe(buffer, next, &pool->lists[NVS_BUFFER_POSTED], link) {
		if (buffer->serial >= pool->newest_reviewed)
			break;
		nvs_buffer_move(buffer, NVS_BUFFER_OVERDUE);
	}
	pool->newest_reviewed = pool->newest_received;
}

/**
 * nvs_pool_review() - give up what the last period did not need
 * @pool: a shared pool
 * @demand: commands that arrived in the period, or are still running
 *
 * The target stays high enough for twice that many to arrive at once. Spare
 * buffers above it are freed; posted ones become nvs_pool_surplus().
 */
void nvs_pool_review(struct nvs_pool *pool, u64 demand)
{
	struct list_head *spares = &pool->lists[NVS_BUFFER_SPARE];
	LIST_HEAD(unwanted);

	spin_lock_irq(&pool->lock);
	nvs_pool_write_off(pool);
	pool->target = clamp_t(u64, 2 * demand, pool->floor, pool->target);
	while (pool->count[NVS_BUFFER_SPARE] > nvs_pool_postable(pool)) {
		list_move(spares->next, &unwanted);
		pool->count[NVS_BUFFER_SPARE]--;
	}
	spin_unlock_irq(&pool->lock);
	nvs_buffer_free_list(&unwanted);

	/* The limit has to come down before the surplus goes, or the pool would grow again. */
	nvs_pool_tend_after(pool, 0);
	flush_delayed_work(&pool->tend);
}

u32 nvs_pool_surplus(struct nvs_pool *pool)
{
	u32 surplus;

	spin_lock_irq(&pool->lock);
	surplus = max(pool->count[NVS_BUFFER_POSTED], pool->target) - pool->target;
	spin_unlock_irq(&pool->lock);
	return surplus;
}

/* Add the pool's buffers to @count. */
void nvs_pool_census(struct nvs_pool *pool, u32 count[NVS_BUFFER_STATES])
{
	int state;

	spin_lock_irq(&pool->lock);
	for (state = 0; state < NVS_BUFFER_STATES; state++)
		count[state] += pool->count[state];
	spin_unlock_irq(&pool->lock);
}

void nvs_pool_init(struct nvs_pool *pool, struct ib_pd *pd, struct nvs_counters *counters,
		   u32 data_size)
{
	int state;

	*pool = (struct nvs_pool){ .pd = pd, .counters = counters, .data_size = data_size };
	spin_lock_init(&pool->lock);
	for (state = 0; state < ARRAY_SIZE(pool->lists); state++)
		INIT_LIST_HEAD(&pool->lists[state]);
	INIT_DELAYED_WORK(&pool->tend, nvs_pool_tend);
}

static int nvs_pool_start(struct nvs_pool *pool, u32 capacity, u32 floor, u32 batch)
{
	pool->capacity = capacity;
	pool->floor = floor;
	pool->batch = batch;
	pool->target = floor;
	pool->cap = floor;
	return nvs_pool_fill(pool);
}

int nvs_pool_start_shared(struct nvs_pool *pool, struct ib_srq *srq, u32 capacity)
{
	pool->srq = srq;
	return nvs_pool_start(pool, capacity, NVS_POOL_FLOOR, NVS_POOL_BATCH);
}

/* One buffer for each capsule that the host may send, each reposted as soon as it is free. */
int nvs_pool_start_private(struct nvs_pool *pool, struct ib_qp *qp, u32 depth)
{
	pool->qp = qp;
	return nvs_pool_start(pool, depth, depth, 1);
}

/* Afterwards the pool leaves its SRQ or QP alone, but still takes buffers back. */
void nvs_pool_stop(struct nvs_pool *pool)
{
	spin_lock_irq(&pool->lock);
	pool->stopped = true;
	spin_unlock_irq(&pool->lock);
	cancel_delayed_work_sync(&pool->tend);
}

/* The pool is stopped, and its SRQ or QP destroyed. */
void nvs_pool_destroy(struct nvs_pool *pool)
{
	int state;

	cancel_delayed_work_sync(&pool->tend);
	WARN_ON_ONCE(pool->count[NVS_BUFFER_IN_USE]);
	for (state = 0; state < ARRAY_SIZE(pool->lists); state++)
		nvs_buffer_free_list(&pool->lists[state]);
}

/*
 * Fail a QP whose sends and receives share a CQ, and wait until the handlers
 * have seen all its completions. ib_drain_qp() would poll the pooled CQ beside
 * its own poller, and on some kernels does not wait for an SRQ at all.
 */
void nvs_consumer_drain(struct nvs_consumer *consumer, struct ib_qp *qp)
{
	ib_drain_sq(qp);
	if (!qp->srq) {
		ib_drain_rq(qp);
		return;
	}
	/* Not every driver raises the event. The second marker follows the last receive. */
	wait_for_completion_timeout(&consumer->last_wqe, msecs_to_jiffies(NVS_LAST_WQE_WAIT_MS));
	ib_drain_sq(qp);
}
