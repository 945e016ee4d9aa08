// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A queue's own worker. Many hosts share a CQ, so its handlers only pass things
 * on to here: a command that sleeps, for memory or for a tag of a busy disk,
 * holds up its own queue and no other. The worker runs on the CPU and in the
 * worker pool of the handler, so the hand-over seldom costs a context switch.
 */
#include <linux/blkdev.h>

#include "command.h"
#include "dispatch.h"
#include "main.h"

/* Steps of each kind in one turn, after which the CPU's other queues have theirs. */
#define NVS_DISPATCH_BUDGET 32

static void nvs_dispatch_hand_over(struct nvs_queue *queue, struct list_head *link,
				   struct list_head *list)
{
	unsigned long flags;

	spin_lock_irqsave(&queue->lock, flags);
	list_add_tail(link, list);
	spin_unlock_irqrestore(&queue->lock, flags);
	queue_work(nvs_io_wq, &queue->run);
}

void nvs_dispatch_completed(struct nvs_command *command)
{
	nvs_dispatch_hand_over(command->queue, &command->link, &command->queue->completed);
}

static const char *nvs_dispatch_fault(struct nvs_queue *queue, const struct nvs_buffer *buffer,
				      enum ib_wc_status status)
{
	if (status != IB_WC_SUCCESS)
		return ib_wc_status_msg(status);
	if (buffer->length < sizeof(*buffer->sqe))
		return "a capsule too short for a command";
	/* The pool has promised this host no more, and the excess would be another's. */
	if (atomic_inc_return(&queue->unanswered) > queue->depth)
		return "more commands than the queue holds";
	return NULL;
}

static void nvs_dispatch_receive(struct nvs_consumer *consumer, struct nvs_buffer *buffer,
				 enum ib_wc_status status)
{
	struct nvs_queue *queue = container_of(consumer, struct nvs_queue, consumer);
	const char *fault = nvs_dispatch_fault(queue, buffer, status);

	if (fault)
		nvs_queue_close(queue, fault);
	if (READ_ONCE(queue->closing))
		nvs_buffer_put(buffer);
	else
		nvs_dispatch_hand_over(queue, &buffer->link, &queue->arrived);
}

/* Both return whether the budget ran out. */
static bool nvs_dispatch_resume(struct nvs_queue *queue)
{
	struct nvs_command *command;
	int budget;

	for (budget = NVS_DISPATCH_BUDGET; budget; budget--) {
		command = list_first_entry_or_null(&queue->resumable, struct nvs_command, link);
		if (!command)
			return false;
		list_del(&command->link);
		nvs_command_resume(command);
	}
	return true;
}

static bool nvs_dispatch_begin(struct nvs_queue *queue)
{
	struct nvs_command *command;
	struct nvs_buffer *buffer;
	int budget;

	for (budget = NVS_DISPATCH_BUDGET; budget; budget--) {
		buffer = list_first_entry_or_null(&queue->backlog, struct nvs_buffer, link);
		if (!buffer)
			return false;
		if (READ_ONCE(queue->closing)) {
			list_del(&buffer->link);
			nvs_buffer_put(buffer);
			continue;
		}
		/* If there is none, one is busy, and its end brings the worker back. */
		command = nvs_command_get(queue);
		if (!command)
			return false;
		list_del(&buffer->link);
		nvs_command_begin(command, buffer);
	}
	return true;
}

static bool nvs_dispatch_turn(struct nvs_queue *queue)
{
	struct blk_plug plug;
	bool more;

	spin_lock_irq(&queue->lock);
	list_splice_tail_init(&queue->completed, &queue->resumable);
	list_splice_tail_init(&queue->arrived, &queue->backlog);
	spin_unlock_irq(&queue->lock);

	blk_start_plug(&plug);
	more = nvs_dispatch_resume(queue);
	more |= nvs_dispatch_begin(queue);
	blk_finish_plug(&plug);
	return more;
}

static void nvs_dispatch_run(struct work_struct *work)
{
	struct nvs_queue *queue = container_of(work, struct nvs_queue, run);

	if (nvs_dispatch_turn(queue))
		queue_work(nvs_io_wq, &queue->run);
}

void nvs_dispatch_init(struct nvs_queue *queue)
{
	queue->consumer.receive = nvs_dispatch_receive;
	INIT_WORK(&queue->run, nvs_dispatch_run);
	INIT_LIST_HEAD(&queue->arrived);
	INIT_LIST_HEAD(&queue->completed);
	INIT_LIST_HEAD(&queue->backlog);
	INIT_LIST_HEAD(&queue->resumable);
}

/* The QP is drained. Stop the worker, and give back whatever it had left. */
void nvs_dispatch_finish(struct nvs_queue *queue)
{
	cancel_work_sync(&queue->run);
	while (nvs_dispatch_turn(queue))
		cond_resched();
}
