/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The responder decides, by its PSN, what an arriving request is. */
#ifndef SLUICE_TRANSPORT_RESPONDER_H
#define SLUICE_TRANSPORT_RESPONDER_H

#include "transport/qp.h"

void sluice_responder_resume(struct sluice_qp *qp);
void sluice_responder_hurry(struct sluice_qp *qp);

/* These need the responder's lock. */
void sluice_responder_receive(struct sluice_qp *qp, struct sluice_burst *burst);
void sluice_responder_reset(struct sluice_qp *qp);

#endif
