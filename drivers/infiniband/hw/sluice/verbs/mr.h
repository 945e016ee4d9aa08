/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SLUICE_VERBS_MR_H
#define SLUICE_VERBS_MR_H

struct ib_qp;
struct ib_reg_wr;
struct sluice_send_wqe;

int sluice_mr_write_registration(struct sluice_send_wqe *wqe, const struct ib_reg_wr *wr,
				 struct ib_qp *ibqp);

#endif
