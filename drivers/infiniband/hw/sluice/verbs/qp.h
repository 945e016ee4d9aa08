/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SLUICE_VERBS_QP_H
#define SLUICE_VERBS_QP_H

#include "transport/qp.h"

/**
 * struct sluice_qp_handle - the part of a QP that the core allocates
 * @ibqp: the core's QP
 * @qp: the rest, kept apart because the core frees this with no grace period
 * @modify_lock: one modify or query at a time
 * @ah_attr: the address vector as it was given, for queries
 */
struct sluice_qp_handle {
	struct ib_qp ibqp;
	struct sluice_qp *qp;
	struct mutex modify_lock; /* see above */
	struct rdma_ah_attr ah_attr;
};

static inline struct sluice_qp_handle *to_sluice_handle(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct sluice_qp_handle, ibqp);
}

static inline struct sluice_qp *to_sluice_qp(struct ib_qp *ibqp)
{
	return to_sluice_handle(ibqp)->qp;
}

struct ib_qp_cap sluice_qp_cap(const struct sluice_qp *qp);

#endif
