/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Where the transport turns to strict/, for a QP that is strict. */
#ifndef SLUICE_TRANSPORT_STRICT_H
#define SLUICE_TRANSPORT_STRICT_H

#include "transport/qp.h"

void sluice_strict_run(struct sluice_qp *qp, enum sluice_runner runner);
void sluice_strict_reset(struct sluice_qp *qp);

/* Under the lock of the side in question. */
u32 sluice_strict_startable(struct sluice_qp *qp);
bool sluice_strict_holds_completion(struct sluice_qp *qp);
void sluice_strict_note_request(struct sluice_qp *qp, const struct sluice_burst *burst);
bool sluice_strict_holds_answer(struct sluice_qp *qp, const struct sluice_reply *reply);
void sluice_strict_hear(struct sluice_qp *qp, const struct sluice_burst *burst);
void sluice_strict_check_start(struct sluice_qp *qp);
void sluice_strict_check_failure(struct sluice_qp *qp, enum ib_wc_status status);
void sluice_strict_check_rnr(struct sluice_qp *qp);
void sluice_strict_check_receive(struct sluice_qp *qp, u32 key);
void sluice_strict_check_overrun(struct sluice_qp *qp, struct sluice_cq *cq,
				 const struct sluice_cqe *cqe);

#endif
