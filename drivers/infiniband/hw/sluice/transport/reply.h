/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* An RC responder's answers, in PSN order. All of it needs the responder's lock. */
#ifndef SLUICE_TRANSPORT_REPLY_H
#define SLUICE_TRANSPORT_REPLY_H

#include "transport/qp.h"

bool sluice_reply_has_room(struct sluice_qp *qp);
void sluice_reply_add(struct sluice_qp *qp, const struct sluice_reply *reply);
void sluice_reply_repeat(struct sluice_qp *qp, enum sluice_op op, u32 psn);
void sluice_reply_nak(struct sluice_qp *qp, u8 syndrome);
void sluice_reply_fail(struct sluice_qp *qp, u8 syndrome, int event);
void sluice_reply_busy(struct sluice_qp *qp, const struct sluice_burst *request, bool repeat);
void sluice_reply_congested(struct sluice_qp *qp);
void sluice_reply_run(struct sluice_qp *qp);

#endif
