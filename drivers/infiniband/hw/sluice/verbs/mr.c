// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "memory/pinned.h"
#include "memory/region.h"
#include "verbs/verbs.h"

#define SUPPORTED_ACCESS (IB_ACCESS_LOCAL_WRITE | SLUICE_ACCESS_REMOTE | IB_ACCESS_MW_BIND | \
			  IB_ZERO_BASED | IB_ACCESS_HUGETLB | IB_ACCESS_OPTIONAL)

/* @pinned and @grant are those of a program's MR. */
struct sluice_mr {
	struct ib_mr ibmr;
	struct sluice_region *region;
	struct sluice_pinned pinned;
	struct sluice_grant grant;
};

static struct sluice_mr *to_sluice_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct sluice_mr, ibmr);
}

static struct sluice_mr *mr_create(struct ib_pd *pd, struct ib_udata *udata,
				   enum sluice_region_kind kind, u32 extents)
{
	struct sluice_device *dev = to_sluice(pd->device);
	struct sluice_mr *mr;
	int err;

	err = sluice_verb_begin(pd->device, udata, 0, SLUICE_OBJECT_MR);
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
	mr->ibmr.lkey = mr->region->key;
	mr->ibmr.rkey = mr->region->key;
	return mr;

free:
	kfree(mr);
uncharge:
	sluice_object_uncharge(dev, SLUICE_OBJECT_MR);
	return ERR_PTR(err);
}

static int sluice_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct sluice_device *dev = to_sluice(ibmr->device);
	struct sluice_mr *mr = to_sluice_mr(ibmr);

	if (sluice_region_destroy(&dev->keys, mr->region))
		return sluice_refuse(&dev->ibdev, -EBUSY, "a window is bound to the MR");

	sluice_unpin(&mr->pinned);
	kfree(mr);
	sluice_object_uncharge(dev, SLUICE_OBJECT_MR);
	return 0;
}

static struct ib_mr *sluice_get_dma_mr(struct ib_pd *pd, int access)
{
	struct sluice_grant everything = { .pd = pd, .length = U64_MAX, .access = access };
	struct sluice_mr *mr = mr_create(pd, NULL, SLUICE_REGION_FIXED, 0);

	if (IS_ERR(mr))
		return ERR_CAST(mr);

	sluice_region_grant(mr->region, &everything);
	return &mr->ibmr;
}

/* Point @mr at a range of its program's memory. On failure it stays as it was. */
static int mr_map(struct sluice_mr *mr, struct ib_pd *pd, u64 start, u64 length, u64 iova,
		  int access)
{
	struct sluice_grant grant = {
		.pd = pd, .iova = iova, .length = length, .access = access,
	};
	struct sluice_pinned pinned;
	int err;

	if (access & ~SUPPORTED_ACCESS)
		return sluice_refuse(pd->device, -EOPNOTSUPP, "an access flag is not supported");
	if (access & IB_ZERO_BASED)
		grant.iova = 0;
	if (length && grant.iova + (length - 1) < grant.iova)
		return sluice_refuse(pd->device, -EINVAL, "the MR's addresses wrap");

	err = sluice_pin(&pinned, pd->device, start, length, access);
	if (err)
		return sluice_refuse(pd->device, err, "the MR's memory cannot be pinned");

	grant.base = (unsigned long)pinned.base;
	err = sluice_region_grant(mr->region, &grant);
	if (!err) {
		swap(mr->pinned, pinned);
		mr->grant = grant;
		mr->ibmr.iova = iova;
	}
	sluice_unpin(&pinned);
	return err;
}

static struct ib_mr *sluice_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					int access, struct ib_udata *udata)
{
	struct sluice_mr *mr = mr_create(pd, udata, SLUICE_REGION_FIXED, 0);
	int err;

	if (IS_ERR(mr))
		return ERR_CAST(mr);

	err = mr_map(mr, pd, start, length, iova, access);
	if (err) {
		sluice_dereg_mr(&mr->ibmr, udata);
		return ERR_PTR(err);
	}
	return &mr->ibmr;
}

/* The MR keeps its key. Its pages are pinned anew, as write access needs a pin for writing. */
static struct ib_mr *sluice_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					  u64 iova, int access, struct ib_pd *pd,
					  struct ib_udata *udata)
{
	struct sluice_mr *mr = to_sluice_mr(ibmr);
	const struct ib_umem *umem = mr->pinned.umem;
	int err;

	err = sluice_verb_check(pd->device, udata, 0);
	if (err)
		return ERR_PTR(err);

	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->grant.access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		if (umem->owning_mm != current->mm)
			return ERR_PTR(sluice_refuse(pd->device, -EINVAL,
						     "the MR's memory is another process's"));
		start = umem->address;
		length = umem->length;
		iova = ibmr->iova;
	}
	return ERR_PTR(mr_map(mr, pd, start, length, iova, access));
}

static struct ib_mr *sluice_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_num_sg)
{
	struct sluice_mr *mr;

	if ((type != IB_MR_TYPE_MEM_REG && type != IB_MR_TYPE_SG_GAPS) || !max_num_sg ||
	    max_num_sg > SLUICE_MAX_FAST_REG_EXTENTS)
		return ERR_PTR(sluice_refuse(pd->device, -EINVAL, "no such type or size of MR"));

	mr = mr_create(pd, NULL, SLUICE_REGION_FAST, max_num_sg);
	return IS_ERR(mr) ? ERR_CAST(mr) : &mr->ibmr;
}

static int sluice_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
			    unsigned int *sg_offset)
{
	unsigned int offset = sg_offset ? *sg_offset : 0;
	int mapped;

	mapped = sluice_region_stage(to_sluice_mr(ibmr)->region, sg, nents, offset, &ibmr->length);
	if (mapped < 0)
		return mapped;

	ibmr->iova = sg_dma_address(sg) + offset;
	if (sg_offset)
		*sg_offset = 0;
	return mapped;
}

const struct ib_device_ops sluice_mr_ops = {
	.get_dma_mr = sluice_get_dma_mr,
	.reg_user_mr = sluice_reg_user_mr,
	.rereg_user_mr = sluice_rereg_user_mr,
	.alloc_mr = sluice_alloc_mr,
	.map_mr_sg = sluice_map_mr_sg,
	.dereg_mr = sluice_dereg_mr,
};
