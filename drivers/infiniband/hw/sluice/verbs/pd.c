// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "verbs/verbs.h"

/*
 * A PD is nothing but an identity. All of its memory is the core's, which charges
 * no cgroup, so a program pays for a @deposit of the same size.
 */
struct sluice_pd {
	struct ib_pd ibpd;
	void *deposit;
};

static int sluice_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	kfree(container_of(ibpd, struct sluice_pd, ibpd)->deposit);
	sluice_object_uncharge(to_sluice(ibpd->device), SLUICE_OBJECT_PD,
			       sluice_is_kernel_pd(ibpd));
	return 0;
}

static int sluice_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct sluice_pd *pd = container_of(ibpd, struct sluice_pd, ibpd);
	bool kernel = sluice_is_kernel_pd(ibpd);
	int err;

	err = sluice_verb_begin(ibpd->device, udata, 0, SLUICE_OBJECT_PD, kernel);
	if (err || kernel)
		return err;

	pd->deposit = kmalloc(sizeof(*pd) + sizeof(*ibpd->uobject), GFP_KERNEL_ACCOUNT);
	if (!pd->deposit) {
		sluice_dealloc_pd(ibpd, udata);
		return -ENOMEM;
	}
	return 0;
}

const struct ib_device_ops sluice_pd_ops = {
	.alloc_pd = sluice_alloc_pd,
	.dealloc_pd = sluice_dealloc_pd,
	INIT_RDMA_OBJ_SIZE(ib_pd, sluice_pd, ibpd),
};
