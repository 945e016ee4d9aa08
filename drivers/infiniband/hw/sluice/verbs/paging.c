// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Prefetching for on-demand MRs, and their statistics. */
#include <net/netlink.h>
#include <rdma/rdma_netlink.h>
#include <rdma/uverbs_ioctl.h>

#include "memory/pager.h"
#include "verbs/mr.h"
#include "verbs/verbs.h"

/* Return: the memory of @sge, with a reference and its first @address; or an ERR_PTR(). */
static struct sluice_paged *hold_pages(struct ib_pd *pd, const struct ib_sge *sge, bool write,
				       unsigned long *address)
{
	struct sluice_domain domain = { .keys = &to_sluice(pd->device)->keys, .pd = pd };
	struct sluice_sge range = { .addr = sge->addr, .length = sge->length, .lkey = sge->lkey };
	struct sluice_paged *paged = ERR_PTR(-EFAULT);
	struct sluice_region *region;

	local_bh_disable();
	region = sluice_region_lock(&domain, &range, 0);
	if (region) {
		const struct sluice_grant *grant = &region->grant;

		*address = grant->base + (range.addr - grant->iova);
		paged = grant->paged;
		if (!paged)
			paged = ERR_PTR(-EINVAL);
		else if (write && !(grant->access & IB_ACCESS_LOCAL_WRITE))
			paged = ERR_PTR(-EPERM);
		else
			kref_get(&paged->references);
		sluice_region_unlock(region);
	}
	local_bh_enable();
	return paged;
}

static int sluice_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
			    struct ib_sge *sges, u32 count, struct uverbs_attr_bundle *attrs)
{
	static const u8 fetches[] = {
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH] = 0,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE] = SLUICE_FETCH_WRITE,
		[IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT] = SLUICE_FETCH_PRESENT,
	};
	bool wait = flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH;
	int err = 0;

	if (!to_sluice(pd->device)->settings.paging)
		return sluice_refuse(pd->device, -EOPNOTSUPP, "the link has paging=0");
	if ((u32)advice >= ARRAY_SIZE(fetches))
		return sluice_refuse(pd->device, -EOPNOTSUPP, "there is no such advice");

	for (; count-- && !err; sges++) {
		struct sluice_paged *paged;
		unsigned long address;

		if (!sges->length)
			continue;

		paged = hold_pages(pd, sges, fetches[advice] & SLUICE_FETCH_WRITE, &address);
		if (IS_ERR(paged))
			return sluice_refuse(pd->device, PTR_ERR(paged),
					     "the range is not of an on-demand MR with that right");

		err = sluice_pager_prefetch(paged, address, sges->length, fetches[advice],
					    wait ? attrs->ufile : NULL);
		sluice_paged_put(paged);
	}
	return err;
}

static int sluice_fill_stat_mr_entry(struct sk_buff *message, struct ib_mr *ibmr)
{
	static const char *const names[SLUICE_PAGING_COUNTS] = {
		[SLUICE_PAGES_FAULTED] = "page_faults",
		[SLUICE_PAGES_INVALIDATED] = "page_invalidations",
		[SLUICE_PAGES_PREFETCHED] = "page_prefetch",
	};
	const struct sluice_paged *paged;
	struct nlattr *table;
	int i;

	guard(rcu)();
	paged = rcu_dereference(to_sluice_mr(ibmr)->paged);
	if (!paged)
		return 0;

	table = nla_nest_start(message, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table)
		return -EMSGSIZE;

	for (i = 0; i < SLUICE_PAGING_COUNTS; i++) {
		if (rdma_nl_stat_hwcounter_entry(message, names[i], READ_ONCE(paged->counts[i]))) {
			nla_nest_cancel(message, table);
			return -EMSGSIZE;
		}
	}
	nla_nest_end(message, table);
	return 0;
}

const struct ib_device_ops sluice_paging_ops = {
	.advise_mr = PTR_IF(SLUICE_HAS_PAGING, sluice_advise_mr),
	.fill_stat_mr_entry = sluice_fill_stat_mr_entry,
};
