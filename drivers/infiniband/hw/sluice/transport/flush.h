/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completing what a QP in ERR or SQE still holds. */
#ifndef SLUICE_TRANSPORT_FLUSH_H
#define SLUICE_TRANSPORT_FLUSH_H

#include "transport/qp.h"

void sluice_flush(struct sluice_qp *qp);
bool sluice_flush_sends_done(struct sluice_qp *qp);

#endif
