/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How much of its next WQE a requester may send. All of it needs the send side's lock. */
#ifndef SLUICE_TRANSPORT_ALLOWANCE_H
#define SLUICE_TRANSPORT_ALLOWANCE_H

#include "transport/qp.h"

u32 sluice_allowance(const struct sluice_qp *qp);
u32 sluice_window_room(const struct sluice_sq *sq);

void sluice_query_begin(struct sluice_sq *sq, u32 end);
u32 sluice_query_left(const struct sluice_sq *sq, u32 psn);
void sluice_queries_retire(struct sluice_sq *sq);

#endif
