/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_PI_H
#define NVS_PI_H

#include <rdma/ib_verbs.h>

static inline bool nvs_pi_supported(const struct ib_device *ibdev)
{
	return ibdev->attrs.kernel_cap_flags & IBK_INTEGRITY_HANDOVER;
}

/* With PRACT the host sends and gets bare blocks, and the target adds and strips the tuples. */
static inline bool nvs_pi_on_wire(const struct nvme_command *sqe)
{
	return !(le16_to_cpu(sqe->rw.control) & NVME_RW_PRINFO_PRACT);
}

void nvs_pi_describe(struct ib_sig_attrs *attrs, const struct nvme_command *sqe, int pi_type,
		     u32 block_size);
u16 nvs_pi_status(struct ib_mr *mr);

#endif
