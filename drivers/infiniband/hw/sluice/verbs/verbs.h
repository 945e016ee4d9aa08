/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Each file of this folder serves the verbs of one object, through a table of its own. */
#ifndef SLUICE_VERBS_VERBS_H
#define SLUICE_VERBS_VERBS_H

#include <rdma/uverbs_ioctl.h>

#include "device.h"

struct sluice_ring;

extern const struct ib_device_ops sluice_ah_ops;
extern const struct ib_device_ops sluice_context_ops;
extern const struct ib_device_ops sluice_cq_ops;
extern const struct ib_device_ops sluice_device_ops;
extern const struct ib_device_ops sluice_dm_ops;
extern const struct ib_device_ops sluice_fast_mr_ops;
extern const struct ib_device_ops sluice_modify_ops;
extern const struct ib_device_ops sluice_mr_ops;
extern const struct ib_device_ops sluice_mw_ops;
extern const struct ib_device_ops sluice_paging_ops;
extern const struct ib_device_ops sluice_pd_ops;
extern const struct ib_device_ops sluice_post_ops;
extern const struct ib_device_ops sluice_qp_ops;
extern const struct ib_device_ops sluice_srq_ops;
extern const struct ib_device_ops sluice_user_mr_ops;
extern const struct uapi_definition sluice_dm_uapi[];
extern const struct uapi_definition sluice_uapi[];

/* A caller's mistake earns an errno, and a reason in dynamic debug. */
static inline int sluice_refuse(const struct ib_device *ibdev, int err, const char *reason)
{
	ibdev_dbg(ibdev, "%s\n", reason);
	return err;
}

/* The program behind a verb, or NULL for a kernel consumer. */
static inline struct ib_ucontext *sluice_caller(struct ib_udata *udata)
{
	return udata ? container_of(udata, struct uverbs_attr_bundle, driver_udata)->context : NULL;
}

/* Many verbs have no udata to tell by. A PD, and so all that is in it, has one owner. */
static inline bool sluice_is_kernel_pd(const struct ib_pd *pd)
{
	return !pd->uobject;
}

bool sluice_verb_is_requested(struct ib_udata *udata);
int sluice_verb_check(struct ib_device *ibdev, struct ib_udata *udata, size_t response_size);
int sluice_verb_begin(struct ib_device *ibdev, struct ib_udata *udata, size_t response_size,
		      enum sluice_object object, bool kernel);
int sluice_respond(struct ib_udata *udata, void *response, size_t size);
int sluice_respond_ring(struct ib_udata *udata, const struct sluice_ring *ring);

#endif
