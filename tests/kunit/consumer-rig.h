/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A kernel consumer of the ib_* API, on a device of its own. KUnit frees what it makes. */
#ifndef SLUICE_TESTS_CONSUMER_RIG_H
#define SLUICE_TESTS_CONSUMER_RIG_H

#include <kunit/test.h>
#include <linux/delay.h>
#include <rdma/ib_verbs.h>

#define RIG_PATIENCE	(30 * HZ)
#define RIG_IDS		8192

/**
 * struct rig_result - what became of the work request with one id
 * @cqe: the request's wr_cqe
 * @wc: its last completion
 * @order: place of that completion among the rig's, from 1
 * @cpu: where it was handled
 * @softirq: it was handled in a softirq
 * @times: number of completions; stored with release ordering
 */
struct rig_result {
	struct ib_cqe cqe;
	struct ib_wc wc;
	int order;
	int cpu;
	bool softirq;
	int times;
};

/**
 * struct rig - the test's priv
 * @test: the running case
 * @ibdev: a device on the loopback interface
 * @pd: of every object
 * @polled: a CQ that rig_expect() has to poll, or NULL
 * @gate: while it is closed, a workqueue CQ's handlers wait
 * @timeout: of the QPs that are connected next
 * @completions: how many were handled
 * @events: bit N is set once a QP has had the event N
 * @results: by id
 */
struct rig {
	struct kunit *test;
	struct ib_device *ibdev;
	struct ib_pd *pd;
	struct ib_cq *polled;
	struct completion gate;
	u8 timeout;
	atomic_t completions;
	unsigned long events;
	struct rig_result *results;
};

/* Tests send from @a to @b. */
struct rig_pair {
	struct ib_qp *a;
	struct ib_qp *b;
};

#define rig_await(rig, condition) do {						\
	unsigned long deadline = jiffies + RIG_PATIENCE;			\
										\
	while (!(condition)) {							\
		KUNIT_ASSERT_FALSE_MSG((rig)->test, time_after(jiffies, deadline),	\
				       "waited in vain");			\
		usleep_range(500, 1000);					\
	}									\
} while (0)

/* A suite's init, and the parameters of each of its cases. */
int rig_init(struct kunit *test);
const void *rig_links(const void *previous, char *name);

struct ib_cq *rig_cq(struct rig *rig, int entries, enum ib_poll_context context);
struct ib_cq *rig_pooled_cq(struct rig *rig, int vector, enum ib_poll_context context);
struct ib_srq *rig_srq(struct rig *rig, u32 depth);
/* Each QP completes all its work on one CQ. Only @b uses @srq, which may be NULL. */
struct rig_pair rig_connect(struct rig *rig, struct ib_cq *cq_a, struct ib_cq *cq_b,
			    struct ib_srq *srq, u32 depth);
/* From RESET to RTS. */
void rig_connect_qp(struct rig *rig, struct ib_qp *qp, u32 peer);
void rig_move(struct rig *rig, struct ib_qp *qp, enum ib_qp_state state);
void rig_destroy_qp(struct rig *rig, struct ib_qp *qp);
/* Zeroed memory, by the PD's local key. */
void *rig_buffer(struct rig *rig, u32 size, struct ib_sge *sge);

/* These assert nothing, so they work in any context. A NULL @sge means no data. */
int rig_post(struct rig *rig, struct ib_qp *qp, u32 id, struct ib_send_wr *wr);
int rig_send(struct rig *rig, struct ib_qp *qp, u32 id, struct ib_sge *sge, int flags);
int rig_receive(struct rig *rig, struct ib_qp *qp, u32 id, struct ib_sge *sge);

/* Wait for one completion each, and check its status; a run also its order. */
const struct rig_result *rig_expect(struct rig *rig, u32 id, enum ib_wc_status status);
void rig_expect_run(struct rig *rig, u32 first, u32 count, enum ib_wc_status status);

#endif
