// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An InfiniBand port's life and state, as the core sees them. */
#include <linux/bitfield.h>

#include "link/ib/cable.h"

enum ib_port_phys_state sluice_ib_physical_state(const struct sluice_ib *ib)
{
	lockdep_assert_held(&ib->lock);
	if (ib->dev->state != IB_PORT_DOWN)
		return IB_PORT_PHYS_STATE_LINK_UP;
	return ib->disabled ? IB_PORT_PHYS_STATE_DISABLED : IB_PORT_PHYS_STATE_POLLING;
}

static void ib_port_report(struct sluice_device *dev, struct ib_port_attr *attr)
{
	struct sluice_ib *ib = dev->ib;
	const struct ib_port_info *info = &ib->info;

	guard(spinlock_irqsave)(&ib->lock);
	attr->state = ib->dev->state;
	attr->phys_state = sluice_ib_physical_state(ib);
	attr->subnet_prefix = be64_to_cpu(info->gid_prefix);
	attr->lid = sluice_ib_lid(ib);
	attr->lmc = sluice_ib_lmc(ib);
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = FIELD_GET(SLUICE_LOW_NIBBLE, info->neighbormtu_mastersmsl);
	attr->subnet_timeout = info->clientrereg_resv_subnetto;
}

static int sluice_ib_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	if (index)
		return -EINVAL;

	gid->global.subnet_prefix = READ_ONCE(to_sluice(ibdev)->ib->info.gid_prefix);
	gid->global.interface_id = ibdev->node_guid;
	return 0;
}

/* For `rdma link` to show. The core's own record is left to a RoCE device on the interface. */
static struct net_device *sluice_ib_get_netdev(struct ib_device *ibdev, u32 port)
{
	struct net_device *ndev = to_sluice(ibdev)->ndev;

	dev_hold(ndev);
	return ndev;
}

static int ib_port_resolve(struct sluice_path *path, const struct rdma_ah_attr *attr)
{
	*path = (struct sluice_path){
		.infiniband = true,
		.global = rdma_ah_get_ah_flags(attr) & IB_AH_GRH,
		.sl = rdma_ah_get_sl(attr),
		.path_bits = attr->ib.src_path_bits,
		.dlid = attr->ib.dlid,
	};
	if (path->sl > 15)
		return -EINVAL;
	return path->global ? sluice_path_read_grh(path, rdma_ah_read_grh(attr)) : 0;
}

static int ib_port_create(struct sluice_device *dev)
{
	struct sluice_ib *ib = kzalloc(sizeof(*ib), GFP_KERNEL);

	if (!ib)
		return -ENOMEM;

	ib->dev = dev;
	spin_lock_init(&ib->lock);
	sluice_sma_init(ib);
	sluice_cable_start(ib);

	/* IPoIB sizes its buffers once, by the MTU that it finds. */
	dev->mtu = sluice_max_mtu(dev);
	atomic_or(IB_PORT_CLIENT_REG_SUP | IB_PORT_SYS_IMAGE_GUID_SUP, &dev->port_caps);
	dev->ib = ib;
	return 0;
}

static void ib_port_destroy(struct sluice_device *dev)
{
	if (dev->ib)
		sluice_cable_stop(dev->ib);
	kfree(dev->ib);
}

static const struct ib_device_ops ib_port_verbs = {
	.query_gid = sluice_ib_query_gid,
	.get_netdev = sluice_ib_get_netdev,
};

const struct sluice_port_ops sluice_ib_port = {
	.link_type = "sluice-ib",
	.verbs = &ib_port_verbs,
	.immutable = {
		.core_cap_flags = RDMA_CORE_PORT_IBA_IB,
		.gid_tbl_len = 1,
		.pkey_tbl_len = SLUICE_MAX_PKEYS,
		.max_mad_size = IB_MGMT_MAD_SIZE,
	},
	.udp_port = SLUICE_TUNNEL_PORT,
	.advice = ": 'ss -ulpn' shows by whom",
	.create = ib_port_create,
	.destroy = ib_port_destroy,
	.follow = sluice_cable_set_carrier,
	.lose_interface = sluice_cable_lose_interface,
	.report = ib_port_report,
	.manage = sluice_sma_answer,
	.resolve = ib_port_resolve,
	.find_way = sluice_ib_find_way,
	.prefix = sluice_tunnel_prefix,
	.head = sluice_ib_head,
	.may_wait = sluice_tunnel_may_wait,
	.admit = sluice_ib_admit,
	.check = sluice_ib_check,
	.parse = sluice_ib_parse,
	.deliver = sluice_ib_deliver,
	.describe = sluice_ib_describe,
};
