// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Memory windows. Binding one is a work request; see sluice_key_bind(). */
#include "memory/region.h"
#include "verbs/verbs.h"

struct sluice_mw {
	struct ib_mw ibmw;
	struct sluice_region *region;
};

static int sluice_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct sluice_mw *mw = container_of(ibmw, struct sluice_mw, ibmw);
	struct sluice_device *dev = to_sluice(ibmw->device);
	int err;

	if (!dev->settings.windows)
		return sluice_refuse(ibmw->device, -EOPNOTSUPP, "the link has windows=0");

	err = sluice_verb_begin(ibmw->device, udata, 0, SLUICE_OBJECT_MW, false);
	if (err)
		return err;

	mw->region = sluice_region_create(&dev->keys, ibmw->type == IB_MW_TYPE_1 ?
					  SLUICE_REGION_WINDOW1 : SLUICE_REGION_WINDOW2,
					  ibmw->pd, 0);
	if (IS_ERR(mw->region)) {
		sluice_object_uncharge(dev, SLUICE_OBJECT_MW, false);
		return PTR_ERR(mw->region);
	}
	ibmw->rkey = mw->region->key;
	return 0;
}

static int sluice_dealloc_mw(struct ib_mw *ibmw)
{
	struct sluice_mw *mw = container_of(ibmw, struct sluice_mw, ibmw);
	struct sluice_device *dev = to_sluice(ibmw->device);

	sluice_object_uncharge(dev, SLUICE_OBJECT_MW, false);
	return sluice_region_destroy(&dev->keys, mw->region);
}

const struct ib_device_ops sluice_mw_ops = {
	.alloc_mw = sluice_alloc_mw,
	.dealloc_mw = sluice_dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, sluice_mw, ibmw),
};
