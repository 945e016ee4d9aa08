/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How the core registers a program's memory. */
#ifndef SLUICE_COMPAT_MR_H
#define SLUICE_COMPAT_MR_H

#include <rdma/uverbs_ioctl.h>

#ifdef LACKS_REG_MR_DMAH
struct ib_dmah;

static struct ib_mr *sluice_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					int access, struct ib_dmah *dmah, struct ib_udata *udata);

static struct ib_mr *sluice_reg_without_dmah(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					     int access, struct ib_udata *udata)
{
	return sluice_reg_user_mr(pd, start, length, iova, access, NULL, udata);
}

#define SLUICE_REG_USER_MR_OP .reg_user_mr = sluice_reg_without_dmah
#else
#define SLUICE_REG_USER_MR_OP .reg_user_mr = sluice_reg_user_mr
#endif

#ifdef LACKS_DMABUF_MR_DMAH
static struct ib_mr *sluice_reg_dmabuf_mr(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
					  int fd, int access, struct ib_dmah *dmah,
					  struct uverbs_attr_bundle *attrs);

#ifdef LACKS_DMABUF_MR_BUNDLE
static struct ib_mr *sluice_reg_dmabuf_plain(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
					     int fd, int access, struct ib_udata *udata)
{
	return sluice_reg_dmabuf_mr(pd, offset, length, iova, fd, access, NULL,
				    container_of(udata, struct uverbs_attr_bundle, driver_udata));
}
#else
static struct ib_mr *sluice_reg_dmabuf_plain(struct ib_pd *pd, u64 offset, u64 length, u64 iova,
					     int fd, int access, struct uverbs_attr_bundle *attrs)
{
	return sluice_reg_dmabuf_mr(pd, offset, length, iova, fd, access, NULL, attrs);
}
#endif

#define SLUICE_REG_DMABUF_MR sluice_reg_dmabuf_plain
#else
#define SLUICE_REG_DMABUF_MR sluice_reg_dmabuf_mr
#endif

#endif
