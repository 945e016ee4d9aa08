// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* MRs of a program's address space, pinned or paged on demand, and of dma-bufs. */
#include "compat/mr.h"
#include "memory/pager.h"
#include "verbs/mr.h"
#include "verbs/verbs.h"

static int back_by_pinning(struct ib_device *ibdev, struct sluice_backing *backing,
			   struct sluice_grant *grant, u64 start)
{
	int err = sluice_pin(&backing->pinned, ibdev, start, grant->length, grant->access);

	if (err)
		return sluice_refuse(ibdev, err, "the MR's memory cannot be pinned");

	if ((grant->access & IB_ACCESS_FLUSH_PERSISTENT) &&
	    !sluice_pinned_is_persistent(&backing->pinned)) {
		sluice_unpin(&backing->pinned);
		return sluice_refuse(ibdev, -EINVAL, "the MR's memory is not persistent");
	}
	grant->base = (unsigned long)backing->pinned.base;
	return 0;
}

/* No address with a tag may reach the page table, where no invalidation would find it. */
static int back_on_demand(struct ib_device *ibdev, struct sluice_backing *backing,
			  struct sluice_grant *grant, u64 start)
{
	bool persistent = grant->access & IB_ACCESS_FLUSH_PERSISTENT;
	bool implicit = !start && grant->length >= SIZE_MAX;
	struct sluice_paged *paged;

	if (implicit && (persistent || (grant->access & IB_ACCESS_HUGETLB)))
		return sluice_refuse(ibdev, -EINVAL, "an implicit MR has pages of all kinds");
	if (implicit)
		grant->length = TASK_SIZE_MAX;

	start = untagged_addr(start);
	if (start > TASK_SIZE_MAX || grant->length > TASK_SIZE_MAX - start)
		return sluice_refuse(ibdev, -EFAULT, "the MR is beyond the address space");

	paged = sluice_pager_open(start, grant->length, persistent);
	if (IS_ERR(paged))
		return PTR_ERR(paged);

	backing->paged = paged;
	grant->paged = paged;
	grant->base = start;
	return 0;
}

static int back(struct ib_device *ibdev, struct sluice_backing *backing, struct sluice_grant *grant,
		u64 start)
{
	if (SLUICE_HAS_PAGING && (grant->access & IB_ACCESS_ON_DEMAND) && grant->length)
		return back_on_demand(ibdev, backing, grant, start);
	return back_by_pinning(ibdev, backing, grant, start);
}

static struct ib_mr *sluice_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					int access, struct ib_dmah *dmah, struct ib_udata *udata)
{
	struct sluice_backing backing = {};
	struct sluice_grant grant;
	int err;

	if (dmah)
		return ERR_PTR(sluice_refuse(pd->device, -EOPNOTSUPP, "there are no DMA handles"));

	err = sluice_mr_prepare(&grant, pd, iova, length, access) ?:
	      back(pd->device, &backing, &grant, start);
	return err ? ERR_PTR(err) : sluice_mr_register(pd, udata, &grant, &backing);
}

/* Find where @mr begins in the caller's address space. */
static int find_start(const struct sluice_mr *mr, u64 *start)
{
	const struct ib_umem *umem = mr->backing.pinned.umem;
	const struct sluice_paged *paged = mr->backing.paged;

	*start = umem ? umem->address : mr->grant.base;
	if (!mr->grant.length || (umem && umem->owning_mm == current->mm) ||
	    (SLUICE_HAS_PAGING && paged && paged->notifier.mm == current->mm))
		return 0;
	return sluice_refuse(mr->ibmr.device, -EINVAL, "the MR's memory is not this process's");
}

/* The MR keeps its key. Its pages are got anew, as write access needs them for writing. */
static struct ib_mr *sluice_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					  u64 iova, int access, struct ib_pd *pd,
					  struct ib_udata *udata)
{
	struct sluice_mr *mr = to_sluice_mr(ibmr);
	struct sluice_backing backing = {};
	struct sluice_grant grant;
	int err;

	err = sluice_verb_check(pd->device, udata, 0);
	if (err)
		return ERR_PTR(err);

	if (!(flags & IB_MR_REREG_ACCESS))
		access = mr->grant.access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		err = find_start(mr, &start);
		length = mr->grant.length;
		iova = ibmr->iova;
	}
	err = err ?: sluice_mr_prepare(&grant, pd, iova, length, access) ?:
	      back(pd->device, &backing, &grant, start);
	return ERR_PTR(err ?: sluice_mr_replace(mr, &grant, &backing));
}

static struct ib_mr *sluice_reg_dmabuf_mr(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
					  int fd, int access, struct ib_dmah *dmah,
					  struct uverbs_attr_bundle *attrs)
{
	struct sluice_backing backing = {};
	struct sluice_grant grant;
	struct dma_buf *buffer;
	int err;

	if (dmah || (access & (IB_ACCESS_ON_DEMAND | IB_ACCESS_FLUSH_PERSISTENT)))
		return ERR_PTR(sluice_refuse(pd->device, -EOPNOTSUPP, "that is not for a dma-buf"));

	err = sluice_mr_prepare(&grant, pd, iova, length, access);
	if (err)
		return ERR_PTR(err);

	buffer = dma_buf_get(fd);
	if (IS_ERR(buffer))
		return ERR_CAST(buffer);

	err = sluice_dmabuf_map(&backing.dmabuf, buffer, offset, length);
	dma_buf_put(buffer);
	if (err)
		return ERR_PTR(sluice_refuse(pd->device, err, "the CPU cannot reach that range"));

	grant.base = (unsigned long)backing.dmabuf.base;
	return sluice_mr_register(pd, &attrs->driver_udata, &grant, &backing);
}

const struct ib_device_ops sluice_user_mr_ops = {
	SLUICE_REG_USER_MR_OP,
	.reg_user_mr_dmabuf = PTR_IF(SLUICE_HAS_DMABUF, SLUICE_REG_DMABUF_MR),
	.rereg_user_mr = sluice_rereg_user_mr,
};
