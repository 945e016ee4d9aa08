/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SLUICE_VERBS_PD_H
#define SLUICE_VERBS_PD_H

#include <rdma/ib_verbs.h>

#include "transport/work.h"

/**
 * struct sluice_xrcd - an XRC domain
 * @ibxrcd: the core's, which it shares between processes
 * @deposit: as a PD's
 * @backlog: of its target QPs, which belong to no context
 */
struct sluice_xrcd {
	struct ib_xrcd ibxrcd;
	void *deposit;
	struct sluice_backlog backlog;
};

static inline struct sluice_xrcd *to_sluice_xrcd(struct ib_xrcd *ibxrcd)
{
	return container_of(ibxrcd, struct sluice_xrcd, ibxrcd);
}

#endif
