/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What each QP state permits. The code asks this table rather than name states. */
#ifndef SLUICE_TRANSPORT_STATE_H
#define SLUICE_TRANSPORT_STATE_H

#include <rdma/ib_verbs.h>

enum sluice_permit {
	SLUICE_POST_RECV = BIT(0),
	SLUICE_POST_SEND = BIT(1),
	/* Accept requests and answer them. */
	SLUICE_RESPOND = BIT(2),
	/* Carry on with sends that have begun, and begin new ones. */
	SLUICE_TRANSMIT = BIT(3),
	SLUICE_FETCH = BIT(4),
	SLUICE_FLUSH_SENDS = BIT(5),
	SLUICE_FLUSH_RECVS = BIT(6),

	/* What a QP may never do if it lacks that side. */
	SLUICE_SEND_SIDE = SLUICE_POST_SEND | SLUICE_TRANSMIT | SLUICE_FETCH,
	SLUICE_RECEIVE_SIDE = SLUICE_POST_RECV | SLUICE_RESPOND,
};

static inline bool sluice_state_permits(enum ib_qp_state state, enum sluice_permit any)
{
	enum { POST = SLUICE_POST_RECV | SLUICE_POST_SEND };
	static const u8 permits[] = {
		[IB_QPS_RESET] = 0,
		[IB_QPS_INIT] = SLUICE_POST_RECV,
		[IB_QPS_RTR] = SLUICE_POST_RECV | SLUICE_RESPOND,
		[IB_QPS_RTS] = POST | SLUICE_RESPOND | SLUICE_TRANSMIT | SLUICE_FETCH,
		[IB_QPS_SQD] = POST | SLUICE_RESPOND | SLUICE_TRANSMIT,
		[IB_QPS_SQE] = POST | SLUICE_RESPOND | SLUICE_FLUSH_SENDS,
		[IB_QPS_ERR] = POST | SLUICE_FLUSH_SENDS | SLUICE_FLUSH_RECVS,
	};

	return permits[state] & any;
}

#endif
