// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A RoCE port's life and state, which follow its interface. */
#include <net/ip.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "compat/port.h"
#include "link/roce/address.h"
#include "link/roce/groups.h"
#include "link/roce/neighbour.h"
#include "link/roce/roce.h"

static int roce_create(struct sluice_device *dev)
{
	dev->mtu = IB_MTU_256;
	return ib_device_set_netdev(&dev->ibdev, dev->ndev, 1);
}

static void roce_follow(struct sluice_device *dev, bool carrier)
{
	enum ib_mtu mtu = min(iboe_get_mtu(dev->ndev->mtu), sluice_max_mtu(dev));

	WRITE_ONCE(dev->mtu, mtu ?: IB_MTU_256);
	sluice_port_set_state(dev, carrier && mtu ? IB_PORT_ACTIVE : IB_PORT_DOWN);
}

static void roce_report(struct sluice_device *dev, struct ib_port_attr *attr)
{
	attr->state = READ_ONCE(dev->state);
	attr->phys_state = attr->state == IB_PORT_ACTIVE ? IB_PORT_PHYS_STATE_LINK_UP :
							   IB_PORT_PHYS_STATE_DISABLED;
	attr->ip_gids = true;
}

static int roce_resolve(struct sluice_path *path, const struct rdma_ah_attr *attr)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	const struct net_device *ndev;

	*path = (struct sluice_path){};
	if (!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH) || sluice_path_read_grh(path, grh) ||
	    ipv6_addr_any(&path->dgid) ||
	    ipv6_addr_v4mapped(&path->sgid) != ipv6_addr_v4mapped(&path->dgid))
		return -EINVAL;

	path->hop_limit = path->hop_limit ?: IPDEFTTL;
	guard(rcu)();
	/* A GID entry that is only kept by its users has lost its interface. */
	ndev = rcu_dereference(grh->sgid_attr->ndev) ?: to_sluice(grh->sgid_attr->device)->ndev;
	path->ifindex = ndev->ifindex;
	path->net_cookie = dev_net(ndev)->net_cookie;
	return 0;
}

/*
 * Without this the core raises port events too, from the interface's state alone. It
 * would repeat the driver's, and call a port active that its MTU or a fault holds down.
 */
static void __maybe_unused sluice_report_port_event(struct ib_device *ibdev,
						    struct net_device *ndev, unsigned long event)
{
	sluice_port_follow(to_sluice(ibdev));
}

static const struct ib_device_ops roce_verbs = {
	.get_netdev = sluice_roce_get_netdev,
	.add_gid = sluice_roce_add_gid,
	.del_gid = sluice_roce_del_gid,
	SLUICE_REPORT_PORT_EVENT_OP,
};

const struct sluice_port_ops sluice_roce_port = {
	.link_type = "sluice",
	.verbs = &roce_verbs,
	.immutable = {
		.core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP,
		.gid_tbl_len = SLUICE_MAX_GIDS,
		.pkey_tbl_len = 1,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	},
	.udp_port = ROCE_V2_UDP_DPORT,
	.advice = ", most likely by rxe: remove its links, then 'modprobe -r rdma_rxe'",
	.arp_hook = sluice_neighbour_answer,
	.create = roce_create,
	.follow = roce_follow,
	.report = roce_report,
	.resolve = roce_resolve,
	.join = sluice_group_join,
	.leave = sluice_group_leave,
	.find_way = sluice_roce_find_way,
	.prefix = sluice_roce_prefix,
	.head = sluice_roce_head,
	.may_wait = sluice_roce_may_wait,
	.admit = sluice_roce_admit,
	.check = sluice_roce_check,
	.parse = sluice_roce_parse,
	.deliver = sluice_roce_deliver,
	.describe = sluice_roce_describe,
};
