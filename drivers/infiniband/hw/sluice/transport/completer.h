/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The completer takes in replies and retires send WQEs, under the send side's lock. */
#ifndef SLUICE_TRANSPORT_COMPLETER_H
#define SLUICE_TRANSPORT_COMPLETER_H

#include "transport/qp.h"

void sluice_completer_receive(struct sluice_qp *qp, struct sluice_burst *burst);
void sluice_completer_sent(struct sluice_qp *qp);
void sluice_completer_settle(struct sluice_qp *qp);
void sluice_completer_fail(struct sluice_qp *qp, enum ib_wc_status status);
bool sluice_completer_retire(struct sluice_qp *qp);
int sluice_completer_retire_one(struct sluice_qp *qp, enum ib_wc_status status);

#endif
