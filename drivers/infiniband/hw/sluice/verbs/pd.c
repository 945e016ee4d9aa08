// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "verbs/verbs.h"

/* A PD is nothing but an identity. */
struct sluice_pd {
	struct ib_pd ibpd;
};

static int sluice_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return sluice_verb_begin(pd->device, udata, 0, SLUICE_OBJECT_PD, sluice_is_kernel_pd(pd));
}

static int sluice_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	sluice_object_uncharge(to_sluice(pd->device), SLUICE_OBJECT_PD, sluice_is_kernel_pd(pd));
	return 0;
}

const struct ib_device_ops sluice_pd_ops = {
	.alloc_pd = sluice_alloc_pd,
	.dealloc_pd = sluice_dealloc_pd,
	INIT_RDMA_OBJ_SIZE(ib_pd, sluice_pd, ibpd),
};
