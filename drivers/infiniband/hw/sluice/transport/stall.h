/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A requester that waits for a page of its own. All of it needs the send side's lock. */
#ifndef SLUICE_TRANSPORT_STALL_H
#define SLUICE_TRANSPORT_STALL_H

#include "transport/qp.h"

void sluice_stall_begin(struct sluice_sq *sq, enum sluice_direction direction, u32 psn);
u32 sluice_stall_room(struct sluice_qp *qp);
bool sluice_stall_holds_oldest(const struct sluice_sq *sq);
void sluice_stalls_forget(struct sluice_sq *sq);

#endif
