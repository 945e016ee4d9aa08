/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A QP's use of receive WQEs, for every service. All of it needs the responder's lock. */
#ifndef SLUICE_TRANSPORT_RECEIVE_H
#define SLUICE_TRANSPORT_RECEIVE_H

#include "transport/qp.h"

int sluice_receive_take_for(struct sluice_qp *qp, u32 bytes);
int sluice_receive_place(struct sluice_qp *qp, struct sluice_cursor *from, u32 offset, u32 length,
			 u32 following);
struct sluice_cqe *sluice_receive_describe(struct sluice_qp *qp, const struct sluice_burst *burst,
					   u32 length);
void sluice_receive_complete(struct sluice_qp *qp);
void sluice_receive_fail(struct sluice_qp *qp, enum ib_wc_status status);
bool sluice_receive_deliver(struct sluice_qp *qp);

static inline int sluice_receive_take(struct sluice_qp *qp)
{
	return sluice_receive_take_for(qp, 0);
}

#endif
