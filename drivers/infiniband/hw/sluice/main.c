// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The module: its parts, and the link types that `rdma link add` asks for. */
#include <linux/module.h>
#include <rdma/rdma_netlink.h>
#include <uapi/rdma/sluice-abi.h>

#include "adapter.h"
#include "fault/injector.h"
#include "interface.h"
#include "link/buffer.h"
#include "link/ib/ib.h"
#include "link/listener.h"
#include "link/roce/roce.h"
#include "memory/dmabuf.h"
#include "memory/mapping.h"
#include "memory/pager.h"
#include "parent.h"
#include "strict/findings.h"
#include "transport/batch.h"
#include "transport/hooks.h"
#include "transport/vector.h"
#include "transport/work.h"

static int add_link(const char *name, struct net_device *ndev, const struct sluice_port_ops *kind)
{
	struct sluice_settings settings = sluice_next_settings();

	return sluice_adapter_add(name, ndev, kind, &settings);
}

static int add_roce_link(const char *name, struct net_device *ndev)
{
	return add_link(name, ndev, &sluice_roce_port);
}

static int add_ib_link(const char *name, struct net_device *ndev)
{
	return add_link(name, ndev, &sluice_ib_port);
}

static struct rdma_link_ops roce_link = { .newlink = add_roce_link };
static struct rdma_link_ops ib_link = { .newlink = add_ib_link };

/* Started in this order, and stopped in the reverse. */
static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ sluice_mappings_init, sluice_mappings_exit },
	{ PTR_IF(SLUICE_HAS_PAGING, sluice_paged_init),
	  PTR_IF(SLUICE_HAS_PAGING, sluice_pager_exit) },
	{ PTR_IF(SLUICE_HAS_DMABUF, sluice_dmabufs_init),
	  PTR_IF(SLUICE_HAS_DMABUF, sluice_dmabufs_exit) },
	{ sluice_icrc_init },
	{ sluice_buffers_init, sluice_buffers_exit },
	{ sluice_vectors_init, sluice_vectors_exit },
	{ sluice_workers_init, sluice_workers_exit },
	{ sluice_batches_init, sluice_batches_exit },
	{ sluice_findings_init, sluice_findings_exit },
	{ sluice_parents_init, sluice_parents_exit },
	{ sluice_listeners_init, sluice_listeners_exit },
	{ sluice_interfaces_init, sluice_interfaces_exit },
	{ PTR_IF(SLUICE_HAS_FAULTS, sluice_faults_init),
	  PTR_IF(SLUICE_HAS_FAULTS, sluice_faults_exit) },
};

static void stop_parts(int started)
{
	while (started--)
		if (parts[started].exit)
			parts[started].exit();
}

static int __init sluice_init(void)
{
	int i, err;

	for (i = 0; i < ARRAY_SIZE(parts); i++) {
		err = parts[i].init ? parts[i].init() : 0;
		if (err) {
			stop_parts(i);
			return err;
		}
	}
	roce_link.type = sluice_roce_port.link_type;
	ib_link.type = sluice_ib_port.link_type;
	rdma_link_register(&roce_link);
	rdma_link_register(&ib_link);
	return 0;
}

static void __exit sluice_exit(void)
{
	rdma_link_unregister(&ib_link);
	rdma_link_unregister(&roce_link);
	ib_unregister_driver(SLUICE_DRIVER_ID);
	stop_parts(ARRAY_SIZE(parts));
}

module_init(sluice_init);
module_exit(sluice_exit);

MODULE_DESCRIPTION("An RDMA adapter made of software");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("sluice");
MODULE_ALIAS_RDMA_LINK("sluice-ib");
