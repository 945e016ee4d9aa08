/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How an XRC target finds the SRQ that a request names, and how the two part. */
#ifndef SLUICE_TRANSPORT_XRC_H
#define SLUICE_TRANSPORT_XRC_H

#include "transport/qp.h"

int sluice_xrc_publish(struct sluice_srq *srq);
void sluice_xrc_withdraw(struct sluice_srq *srq);

/* These need the responder's lock. */
bool sluice_xrc_select(struct sluice_qp *qp, u32 srq_number);
const struct ib_pd *sluice_xrc_pd(struct sluice_qp *qp, u32 srq_number);
void sluice_xrc_leave(struct sluice_qp *qp);

#endif
