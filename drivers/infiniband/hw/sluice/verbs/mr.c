// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The life of an MR, whatever its memory. */
#include "memory/pager.h"
#include "strict/strict.h"
#include "verbs/mr.h"
#include "verbs/verbs.h"

#define SUPPORTED_ACCESS (IB_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_REMOTE | IB_ACCESS_MW_BIND | \
			  IB_ZERO_BASED | IB_ACCESS_ON_DEMAND | IB_ACCESS_HUGETLB | \
			  IB_ACCESS_OPTIONAL)

struct sluice_mr *sluice_mr_create(struct ib_pd *pd, struct ib_udata *udata,
				   enum sluice_region_kind kind, u32 extents)
{
	struct sluice_device *dev = to_sluice(pd->device);
	bool kernel = sluice_is_kernel_pd(pd);
	struct sluice_mr *mr;
	int err;

	err = sluice_verb_begin(pd->device, udata, 0, SLUICE_OBJECT_MR, kernel);
	if (err)
		return ERR_PTR(err);

	err = -ENOMEM;
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr)
		goto uncharge;

	mr->region = sluice_region_create(&dev->keys, kind, pd, extents);
	if (IS_ERR(mr->region)) {
		err = PTR_ERR(mr->region);
		goto free;
	}
	mr->ibmr.device = pd->device;
	mr->ibmr.pd = pd;
	mr->ibmr.lkey = mr->region->key;
	mr->ibmr.rkey = mr->region->key;
	return mr;

free:
	kfree(mr);
uncharge:
	sluice_object_uncharge(dev, SLUICE_OBJECT_MR, kernel);
	return ERR_PTR(err);
}

static void release_backing(struct sluice_backing *backing)
{
	sluice_unpin(&backing->pinned);
	if (SLUICE_HAS_PAGING && backing->paged)
		sluice_pager_close(backing->paged);
	if (SLUICE_HAS_DMABUF)
		sluice_dmabuf_unmap(&backing->dmabuf);
}

/* Check what a program asks for, and make @grant of it, without its memory. */
int sluice_mr_prepare(struct sluice_grant *grant, struct ib_pd *pd, u64 iova, u64 length,
		      int access)
{
	*grant = (struct sluice_grant){
		.pd = pd, .iova = access & IB_ZERO_BASED ? 0 : iova, .length = length,
		.access = access,
	};
	if (access & ~SUPPORTED_ACCESS)
		return sluice_refuse(pd->device, -EOPNOTSUPP, "an access flag is not supported");
	if (length && grant->iova + (length - 1) < grant->iova)
		return sluice_refuse(pd->device, -EINVAL, "the MR's addresses wrap");
	return 0;
}

/* Give @mr other memory, or leave it as it was. Either way @backing is spent. */
int sluice_mr_replace(struct sluice_mr *mr, const struct sluice_grant *grant,
		      struct sluice_backing *backing)
{
	int err = sluice_region_grant(mr->region, grant);

	if (!err) {
		swap(mr->backing, *backing);
		mr->grant = *grant;
		rcu_assign_pointer(mr->paged, grant->paged);
	}
	release_backing(backing);
	return err;
}

/* A program's new MR. @backing is spent. */
struct ib_mr *sluice_mr_register(struct ib_pd *pd, struct ib_udata *udata,
				 const struct sluice_grant *grant, struct sluice_backing *backing)
{
	struct sluice_mr *mr = sluice_mr_create(pd, udata, SLUICE_REGION_FIXED, 0);

	if (IS_ERR(mr)) {
		release_backing(backing);
		return ERR_CAST(mr);
	}
	sluice_mr_replace(mr, grant, backing);
	mr->ibmr.iova = grant->iova;
	mr->ibmr.length = grant->length;
	return &mr->ibmr;
}

int sluice_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct sluice_device *dev = to_sluice(ibmr->device);
	struct sluice_mr *mr = to_sluice_mr(ibmr);

	/* First, so that whoever finds the key gone finds this too. */
	if (unlikely(atomic_read(&dev->strict_qps)) && sluice_verb_is_requested(udata) &&
	    !atomic_read(&mr->region->windows))
		sluice_strict_note_deregistration(dev, ibmr->lkey);
	if (sluice_region_destroy(&dev->keys, mr->region))
		return sluice_refuse(&dev->ibdev, -EBUSY, "a window is bound to the MR");

	RCU_INIT_POINTER(mr->paged, NULL);
	release_backing(&mr->backing);
	sluice_object_uncharge(dev, SLUICE_OBJECT_MR, sluice_is_kernel_pd(ibmr->pd));
	kfree(mr);
	return 0;
}

static struct ib_mr *sluice_get_dma_mr(struct ib_pd *pd, int access)
{
	struct sluice_grant everything = { .pd = pd, .length = U64_MAX, .access = access };
	struct sluice_mr *mr = sluice_mr_create(pd, NULL, SLUICE_REGION_FIXED, 0);

	if (IS_ERR(mr))
		return ERR_CAST(mr);

	sluice_region_grant(mr->region, &everything);
	return &mr->ibmr;
}

const struct ib_device_ops sluice_mr_ops = {
	.get_dma_mr = sluice_get_dma_mr,
	.dereg_mr = sluice_dereg_mr,
};
