// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains and XRC domains. */
#include "verbs/pd.h"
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

static int sluice_dealloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	kfree(to_sluice_xrcd(ibxrcd)->deposit);
	sluice_object_uncharge(to_sluice(ibxrcd->device), SLUICE_OBJECT_XRCD, false);
	return 0;
}

static int sluice_alloc_xrcd(struct ib_xrcd *ibxrcd, struct ib_udata *udata)
{
	struct sluice_xrcd *xrcd = to_sluice_xrcd(ibxrcd);
	int err;

	if (!udata || !sluice_offers_xrc(&to_sluice(ibxrcd->device)->settings))
		return sluice_refuse(ibxrcd->device, -EOPNOTSUPP, "this caller has no XRC");

	err = sluice_verb_begin(ibxrcd->device, udata, 0, SLUICE_OBJECT_XRCD, false);
	if (err)
		return err;

	sluice_backlog_init(&xrcd->backlog);
	xrcd->deposit = kmalloc(sizeof(*xrcd) + sizeof(struct ib_uobject), GFP_KERNEL_ACCOUNT);
	if (!xrcd->deposit) {
		sluice_dealloc_xrcd(ibxrcd, udata);
		return -ENOMEM;
	}
	return 0;
}

const struct ib_device_ops sluice_pd_ops = {
	.alloc_pd = sluice_alloc_pd,
	.dealloc_pd = sluice_dealloc_pd,
	.alloc_xrcd = sluice_alloc_xrcd,
	.dealloc_xrcd = sluice_dealloc_xrcd,
	INIT_RDMA_OBJ_SIZE(ib_pd, sluice_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, sluice_xrcd, ibxrcd),
};
