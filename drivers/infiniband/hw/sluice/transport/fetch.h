/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Taking WQEs from the send ring. Everything here needs the send side's lock. */
#ifndef SLUICE_TRANSPORT_FETCH_H
#define SLUICE_TRANSPORT_FETCH_H

#include "transport/qp.h"

int sluice_sq_peek(struct sluice_qp *qp);
bool sluice_sq_transfer_follows(struct sluice_qp *qp);
bool sluice_sq_fetch(struct sluice_qp *qp);

#endif
