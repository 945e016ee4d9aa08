/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The differences between kernels. Kbuild probes for each one, defines a HAVE_
 * macro, and includes this file ahead of every source file.
 */
#ifndef NVS_COMPAT_H
#define NVS_COMPAT_H

#define pr_fmt(fmt) "nvmet-sluice: " fmt

#include <linux/nvme.h>
#include <linux/nvme-rdma.h>

#ifdef HAVE_LINUX_UNALIGNED_H
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifndef HAVE_NVME_STATUS_DNR
#define NVME_STATUS_DNR NVME_SC_DNR
#endif

#ifndef HAVE_CM_INVALID_CNTLID
#define NVME_RDMA_CM_INVALID_CNTLID 0x09
#endif

/* Older headers count these two bytes among the reserved ones. */
static inline u16 nvs_cm_req_cntlid(const struct nvme_rdma_cm_req *request)
{
	return get_unaligned_le16((const u8 *)request +
				  offsetofend(struct nvme_rdma_cm_req, hsqsize));
}

#include <nvmet.h>

#ifdef HAVE_PORT_MAX_QUEUE_SIZE
static inline void nvs_port_settle_queue_size(struct nvmet_port *port)
{
	if (port->max_queue_size < 0)
		port->max_queue_size = NVME_RDMA_DEFAULT_QUEUE_SIZE;
	port->max_queue_size = min(port->max_queue_size, NVME_RDMA_MAX_QUEUE_SIZE);
}
#else
static inline void nvs_port_settle_queue_size(struct nvmet_port *port)
{
}
#endif

#endif
