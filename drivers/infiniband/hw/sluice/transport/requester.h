/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The requester turns send WQEs into bursts. */
#ifndef SLUICE_TRANSPORT_REQUESTER_H
#define SLUICE_TRANSPORT_REQUESTER_H

#include "transport/qp.h"

void sluice_requester_run(struct sluice_qp *qp, enum sluice_runner runner);

/* These need the send side's lock. */
void sluice_requester_start(struct sluice_qp *qp, u32 psn);
void sluice_requester_seek(struct sluice_sq *sq, u32 psn);
void sluice_requester_wake(struct sluice_qp *qp);
void sluice_requester_check(const struct sluice_qp *qp);
void sluice_requester_reset(struct sluice_qp *qp);

#endif
