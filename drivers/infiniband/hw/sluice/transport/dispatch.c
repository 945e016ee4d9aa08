// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/completer.h"
#include "transport/dispatch.h"
#include "transport/responder.h"

/*
 * One table for all devices, so that a number tells apart two devices that have
 * the same address. Numbers go round, so late packets rarely find a successor.
 */
static DEFINE_XARRAY_ALLOC(qps);
static u32 next_qpn;

/* The QP is in RESET, where a packet looks at nothing but its device and its locks. */
int sluice_qp_publish(struct sluice_qp *qp, enum ib_qp_type type)
{
	int err;

	if (type == IB_QPT_GSI) {
		qp->qpn = 1;
		if (unrcu_pointer(cmpxchg(&qp->dev->gsi, NULL, RCU_INITIALIZER(qp))))
			return -EBUSY;
		return 0;
	}

	err = xa_alloc_cyclic(&qps, &qp->qpn, qp, XA_LIMIT(2, SLUICE_MAX_QPN), &next_qpn,
			      GFP_KERNEL);
	return min(err, 0);
}

void sluice_qp_unpublish(struct sluice_qp *qp)
{
	if (qp->qpn == 1)
		RCU_INIT_POINTER(qp->dev->gsi, NULL);
	else
		xa_erase(&qps, qp->qpn);
}

/* Under the lock of the side that takes @burst, which keeps the QP's path still. */
static bool accepts(struct sluice_qp *qp, const struct sluice_burst *burst,
		    enum sluice_permit permit)
{
	if (!sluice_qp_may(qp, permit) || burst->service != qp->service) {
		sluice_count(qp->dev, SLUICE_NO_QP_DROPS);
		return false;
	}
	if (qp->service != SLUICE_UD && !sluice_path_reverses(&qp->attr.path, burst->path)) {
		sluice_count(qp->dev, SLUICE_ADDRESS_ERRORS);
		return false;
	}
	return true;
}

bool sluice_transport_receive(struct sluice_device *dev, struct sluice_burst *burst)
{
	struct sluice_qp *qp;

	qp = burst->qpn == 1 ? rcu_dereference(dev->gsi) : xa_load(&qps, burst->qpn);
	if (!qp || qp->dev != dev)
		return false;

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
	return true;
}
