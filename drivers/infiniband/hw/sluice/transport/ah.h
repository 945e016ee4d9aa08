/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Address handles, which a UD WQE names by number. */
#ifndef SLUICE_TRANSPORT_AH_H
#define SLUICE_TRANSPORT_AH_H

#include "link/path.h"

/* In the device's table. It never changes, and outlives its ib_ah by a grace period. */
struct sluice_destination {
	struct sluice_path path;
	const struct ib_pd *pd;
	struct rcu_head rcu;
};

struct sluice_ah {
	struct ib_ah ibah;
	u32 number;
};

static inline struct sluice_ah *to_sluice_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct sluice_ah, ibah);
}

#endif
