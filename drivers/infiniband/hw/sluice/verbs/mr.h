/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SLUICE_VERBS_MR_H
#define SLUICE_VERBS_MR_H

#include "memory/dmabuf.h"
#include "memory/pinned.h"
#include "memory/region.h"

/* What holds the memory of a program's MR: one of these, or the core for device memory. */
struct sluice_backing {
	struct sluice_pinned pinned;
	struct sluice_paged *paged;
	struct sluice_dmabuf dmabuf;
};

/**
 * struct sluice_mr - a memory region
 * @ibmr: the core's
 * @region: what its key names
 * @grant: what a program's MR allows
 * @backing: its memory
 * @paged: that of @backing, for statistics, which are read at any time
 */
struct sluice_mr {
	struct ib_mr ibmr;
	struct sluice_region *region;
	struct sluice_grant grant;
	struct sluice_backing backing;
	struct sluice_paged __rcu *paged;
};

static inline struct sluice_mr *to_sluice_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct sluice_mr, ibmr);
}

struct sluice_mr *sluice_mr_create(struct ib_pd *pd, struct ib_udata *udata,
				   enum sluice_region_kind kind, u32 extents);
int sluice_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata);

int sluice_mr_prepare(struct sluice_grant *grant, struct ib_pd *pd, u64 iova, u64 length,
		      int access);
int sluice_mr_replace(struct sluice_mr *mr, const struct sluice_grant *grant,
		      struct sluice_backing *backing);
struct ib_mr *sluice_mr_register(struct ib_pd *pd, struct ib_udata *udata,
				 const struct sluice_grant *grant, struct sluice_backing *backing);

int sluice_mr_write_registration(struct sluice_send_wqe *wqe, const struct ib_reg_wr *wr,
				 struct ib_qp *ibqp);

#endif
