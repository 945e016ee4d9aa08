// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/rcupdate_wait.h>

#include "transport/completer.h"
#include "transport/dispatch.h"
#include "transport/flush.h"
#include "transport/hooks.h"
#include "transport/responder.h"

#define PARTITION	0x7fff

/*
 * One table for all devices, so that a number tells apart two devices that have
 * the same address. Numbers go round, so late packets rarely find a successor.
 */
static DEFINE_XARRAY_FLAGS(qps, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
static u32 next_qpn;

/* The QP is in RESET, where a packet looks at nothing but its device and its locks. */
int sluice_qp_publish(struct sluice_qp *qp, enum ib_qp_type type)
{
	int err;

	if (type == IB_QPT_SMI || type == IB_QPT_GSI) {
		qp->qpn = type == IB_QPT_GSI;
		if (unrcu_pointer(cmpxchg(&qp->dev->special[qp->qpn], NULL, RCU_INITIALIZER(qp))))
			return -EBUSY;
		return 0;
	}

	err = xa_alloc_cyclic(&qps, &qp->qpn, qp, XA_LIMIT(2, SLUICE_MAX_QPN), &next_qpn,
			      GFP_KERNEL);
	return min(err, 0);
}

void sluice_qp_unpublish(struct sluice_qp *qp)
{
	if (qp->qpn <= 1)
		RCU_INIT_POINTER(qp->dev->special[qp->qpn], NULL);
	else
		xa_erase(&qps, qp->qpn);
}

/* Under RCU. */
struct sluice_qp *sluice_qp_find(struct sluice_device *dev, u32 qpn)
{
	struct sluice_qp *qp = qpn <= 1 ? rcu_dereference(dev->special[qpn]) : xa_load(&qps, qpn);

	return qp && qp->dev == dev ? qp : NULL;
}

/* Is the QP that waits for @qp to answer @psn one of this host, and has it more on the way? */
bool sluice_qp_peer_is_sending(const struct sluice_qp *qp, u32 psn)
{
	const struct sluice_qp *peer;
	u32 acked;

	guard(rcu)();
	peer = xa_load(&qps, qp->attr.dest_qpn);
	if (!peer || READ_ONCE(peer->attr.dest_qpn) != qp->qpn)
		return false;

	/* Other hosts give out the same QP numbers. */
	acked = READ_ONCE(peer->sq.acked_psn);
	if (((psn - acked) & SLUICE_PSN_MASK) >= READ_ONCE(peer->sq.sent_psn) - acked)
		return false;

	/* What it sent from a softirq is received only after it has let go of its queue. */
	return READ_ONCE(peer->sq.owned) || sluice_order_pending(&peer->flow.order[false]);
}

/* May sleep between two QPs. Each is visited under RCU. */
static void visit_all(void (*visit)(struct sluice_qp *qp, const void *context), const void *context)
{
	struct sluice_qp *qp;
	unsigned long qpn;

	rcu_read_lock();
	xa_for_each(&qps, qpn, qp) {
		visit(qp, context);
		cond_resched_rcu();
	}
	rcu_read_unlock();
}

struct failure {
	const struct sluice_device *dev;
	const char *cause;
};

static void fail_one(struct sluice_qp *qp, const void *context)
{
	const struct failure *failure = context;

	if (qp->dev != failure->dev)
		return;

	scoped_guard(spinlock_bh, &qp->responder.lock)
		if (READ_ONCE(qp->state) != IB_QPS_RESET)
			sluice_qp_fail(qp, SLUICE_NO_EVENT, failure->cause);
	sluice_flush(qp);
}

/*
 * Take a device's QPs to ERR and begin to flush them. May sleep. QP0 and QP1 are
 * spared, as nobody would make them anew.
 */
void sluice_qp_fail_all(struct sluice_device *dev, const char *cause)
{
	visit_all(fail_one, &(struct failure){ dev, cause });
}

static void reroute_one(struct sluice_qp *qp, const void *unused)
{
	sluice_qp_lock(qp);
	if (qp->state != IB_QPS_RESET)
		sluice_flow_reroute(&qp->flow);
	sluice_qp_unlock(qp);
}

/* Have every QP of every device let go of its route. May sleep. */
void sluice_qp_reroute_all(void)
{
	visit_all(reroute_one, NULL);
}

/* Two P_Keys match if they name one partition, of which at least one is a full member. */
static bool pkeys_match(u16 a, u16 b)
{
	return (a & PARTITION) && !((a ^ b) & PARTITION) && ((a | b) & ~PARTITION);
}

/* QP0 is outside all partitions, and QP1 is in every one that its port is in. */
static bool is_partner(const struct sluice_qp *qp, struct sluice_burst *burst)
{
	u16 index = qp->qpn == 1 ? 0 : qp->attr.pkey_index;
	u16 end = qp->qpn == 1 ? qp->dev->pkey_count : index + 1;

	for (; index < end; index++) {
		if (!qp->qpn || pkeys_match(READ_ONCE(qp->dev->pkeys[index]), burst->pkey)) {
			burst->pkey_index = index;
			return true;
		}
	}
	return false;
}

/* Under the lock of the side that takes @burst, which keeps the QP's path still. */
static bool accepts(struct sluice_qp *qp, struct sluice_burst *burst, enum sluice_permit permit)
{
	/* A CNP's opcode names no service. */
	bool fits = burst->service == qp->service ||
		    (burst->op == SLUICE_OP_CNP && sluice_qp_is(qp, SLUICE_RELIABLE));

	if (!sluice_qp_may(qp, permit) || !fits) {
		sluice_count(qp->dev, SLUICE_NO_QP_DROPS);
		return false;
	}
	if (!is_partner(qp, burst)) {
		sluice_count(qp->dev, SLUICE_PKEY_ERRORS);
		return false;
	}
	if (sluice_qp_is(qp, SLUICE_CONNECTED) &&
	    !sluice_path_reverses(&qp->attr.path, burst->path)) {
		sluice_count(qp->dev, SLUICE_ADDRESS_ERRORS);
		return false;
	}
	return true;
}

/* Under RCU, with bottom halves off. */
void sluice_qp_receive(struct sluice_qp *qp, struct sluice_burst *burst)
{
	if (sluice_op_is_reply(burst->op)) {
		spin_lock(&qp->sq.lock);
		if (accepts(qp, burst, SLUICE_TRANSMIT))
			sluice_completer_receive(qp, burst);
		spin_unlock(&qp->sq.lock);
	} else {
		spin_lock(&qp->responder.lock);
		if (accepts(qp, burst, SLUICE_RESPOND))
			sluice_responder_receive(qp, burst);
		spin_unlock(&qp->responder.lock);
	}
}

bool sluice_transport_receive(struct sluice_device *dev, struct sluice_burst *burst)
{
	struct sluice_qp *qp = sluice_qp_find(dev, burst->qpn);

	if (qp && !sluice_fault_takes_burst(qp, burst))
		sluice_qp_receive(qp, burst);
	return qp;
}
