/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP in strict mode, which is as late as hardware may be, and watches what its owner does. */
#ifndef SLUICE_STRICT_STRICT_H
#define SLUICE_STRICT_STRICT_H

#include "strict/findings.h"
#include "transport/strict.h"

/**
 * struct sluice_watch - what a send WQE's memory was like when it was posted
 * @sum: of its payload, if @summed
 * @summed: see @sum
 * @sums_at_start: the payload is not settled until the WQE begins
 * @keyed: all of its local keys were valid
 */
struct sluice_watch {
	u32 sum;
	bool summed;
	bool sums_at_start;
	bool keyed;
};

/* One of a QP's queues, among those of @cq. */
struct sluice_feeder {
	struct list_head node;
	struct sluice_qp *qp;
	struct sluice_cq *cq;
};

/**
 * struct sluice_strict - the state of such a QP
 * @qp: the QP
 * @author: for its findings
 * @feeders: for the send and the receive queue
 * @timer: ticks while anything is held back
 * @seed: of the times between ticks
 * @ticks: how many of those were drawn
 * @due: the timer has ticked
 * @hurried: nothing is held back while this is not 0
 * @answerable: the MSN up to which READs may be answered
 * @urged: the MSN up to which they do not wait for the peer to stop sending
 * @heard: @qp->sq.next when the peer last sent more than an ACK
 * @polled: of a kernel QP: count of WQEs whose slots are free again
 * @seen: count of WQEs that have been looked at. All from here on is under the send side's lock.
 * @awaited: count of those that the owner has since waited for
 * @startable: count of those that may begin
 * @completable: count of those that may complete, once they are checked
 * @checked: count of those that have been
 * @after_read: @seen just after the latest READ or atomic
 * @last_wr_id: of the latest WQE
 * @poster: the thread that posted it
 * @waits: the count in the QP's backlog at that time
 * @patience: how long work is held for an owner that is not seen to wait, in nanoseconds
 * @deadline: when that time is over
 * @slice: a part of a payload, while it is summed
 * @watches: one for each entry of the send ring
 */
struct sluice_strict {
	struct sluice_qp *qp;
	struct sluice_author author;
	struct sluice_feeder feeders[2];
	struct hrtimer timer;
	u32 seed;
	atomic_t ticks;
	int due;
	atomic_t hurried;
	u32 answerable;
	u32 urged;
	u32 heard;
	u32 polled;
	u32 seen;
	u32 awaited;
	u32 startable;
	u32 completable;
	u32 checked;
	u32 after_read;
	u64 last_wr_id;
	struct pid *poster;
	u32 waits;
	u32 patience;
	ktime_t deadline;
	u8 slice[SZ_1K];
	struct sluice_watch watches[];
};

/* The kernel's is an address. */
static inline u64 sluice_strict_wr_id(const struct sluice_qp *qp, u64 wr_id)
{
	return qp->domain.kernel ? 0 : wr_id;
}

int sluice_strict_create(struct sluice_qp *qp);
void sluice_strict_leave_cqs(struct sluice_qp *qp);
void sluice_strict_destroy(struct sluice_qp *qp);
void sluice_strict_hurry(struct sluice_qp *qp);
void sluice_strict_hurry_feeders(struct sluice_cq *cq);
void sluice_strict_pace_init(struct sluice_strict *strict);

bool sluice_strict_has_slot(struct sluice_qp *qp, u32 producer);
void sluice_strict_note_deregistration(struct sluice_device *dev, u32 key);

/* Under the send side's lock. Return: the work that was done, in bytes. */
u32 sluice_strict_check_post(struct sluice_qp *qp, u32 count);
u32 sluice_strict_check_completion(struct sluice_qp *qp, u32 count);

#endif
