/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Letting posts gather, so that they share system calls, packets and wake-ups. */
#ifndef SLUICE_TRANSPORT_BATCH_H
#define SLUICE_TRANSPORT_BATCH_H

#include <linux/list.h>

struct sluice_qp;
struct sluice_waiting_room;

/**
 * struct sluice_batch - a send queue's posts that may be waiting for more
 * @room: set while somebody is sure to run the QP; changes under that room's lock
 * @node: in that room, until the QP's work is queued
 * @timed_out: the room's timer queued it
 * @start: the ring's producer count before a program's first post of the batch
 * @posts: a kernel consumer's posts in the batch
 * @skip: posts to run at once, before gathering is tried again
 * @backoff: what @skip becomes after the next try that gathers too little
 *
 * The last four only steer, so their races do no harm.
 */
struct sluice_batch {
	struct sluice_waiting_room *room;
	struct list_head node;
	bool timed_out;
	u32 start;
	u32 posts;
	u16 skip;
	u16 backoff;
};

bool sluice_batch_gathers(struct sluice_qp *qp);
void sluice_batch_kick(struct sluice_qp *qp);
void sluice_batch_end(struct sluice_qp *qp);
void sluice_batch_hurry(struct sluice_qp *qp);
void sluice_batch_reset(struct sluice_qp *qp);

int sluice_batches_init(void);
void sluice_batches_exit(void);

#endif
