// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/rtnetlink.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>
#include <uapi/rdma/sluice-abi.h>

#include "fault/fault.h"
#include "parent.h"
#include "port.h"
#include "transport/dispatch.h"

static void follow_interface(struct sluice_device *dev)
{
	const struct net_device *ndev = dev->ndev;
	enum ib_mtu mtu = iboe_get_mtu(ndev->mtu);
	bool active = netif_running(ndev) && netif_carrier_ok(ndev) && mtu &&
		      !sluice_fault_holds_port(dev);
	struct ib_event event = {
		.device = &dev->ibdev,
		.element.port_num = 1,
		.event = active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR,
	};

	ASSERT_RTNL();
	WRITE_ONCE(dev->mtu, mtu ?: IB_MTU_256);
	if (active != dev->active) {
		WRITE_ONCE(dev->active, active);
		ib_dispatch_event(&event);
	}
}

/* Something other than the interface has changed what the port's state depends on. */
void sluice_port_refresh(struct sluice_device *dev)
{
	rtnl_lock();
	follow_interface(dev);
	rtnl_unlock();
}

/* The notifier finds the device by now, so catch up with what it could not report. */
int sluice_port_start(struct sluice_device *dev)
{
	int err = 0;

	rtnl_lock();
	if (dev->ndev->reg_state == NETREG_REGISTERED) {
		follow_interface(dev);
		err = sluice_parent_show_interface(dev->parent, dev->ndev);
	} else {
		ib_unregister_device_queued(&dev->ibdev);
	}
	rtnl_unlock();
	return err;
}

static int interface_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *ndev = netdev_notifier_info_to_dev(info);
	struct ib_device *ibdev = ib_device_get_by_netdev(ndev, SLUICE_DRIVER_ID);

	if (!ibdev)
		return NOTIFY_DONE;

	switch (event) {
	case NETDEV_UP:
	case NETDEV_DOWN:
	case NETDEV_CHANGE:
	case NETDEV_CHANGEMTU:
		follow_interface(to_sluice(ibdev));
		break;
	case NETDEV_CHANGENAME:
		sluice_parent_show_interface(to_sluice(ibdev)->parent, ndev);
		break;
	case NETDEV_UNREGISTER:
		/* Or consumers would say goodbye to their peers, and wait long for an answer. */
		sluice_qp_fail_all(to_sluice(ibdev), "its interface has gone");
		/* Unregistering takes the RTNL, which is held here. */
		ib_unregister_device_queued(ibdev);
		break;
	}
	ib_device_put(ibdev);
	return NOTIFY_OK;
}

static struct notifier_block interface_notifier = { .notifier_call = interface_event };

/* The speed is nominal: what a software adapter achieves depends on the CPU. */
static int sluice_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct sluice_device *dev = to_sluice(ibdev);
	bool active = READ_ONCE(dev->active);

	*attr = (struct ib_port_attr){
		.state = active ? IB_PORT_ACTIVE : IB_PORT_DOWN,
		.phys_state = active ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED,
		.max_mtu = IB_MTU_4096,
		.active_mtu = READ_ONCE(dev->mtu),
		.gid_tbl_len = SLUICE_MAX_GIDS,
		.ip_gids = true,
		.port_cap_flags = atomic_read(&dev->port_caps),
		.max_msg_sz = SLUICE_MAX_MESSAGE,
		.bad_pkey_cntr = sluice_counter_read(dev, SLUICE_PKEY_ERRORS),
		.qkey_viol_cntr = sluice_counter_read(dev, SLUICE_QKEY_ERRORS),
		.pkey_tbl_len = 1,
		.max_vl_num = 1,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_QDR,
	};
	return 0;
}

static int sluice_modify_port(struct ib_device *ibdev, u32 port, int mask,
			      struct ib_port_modify *change)
{
	struct sluice_device *dev = to_sluice(ibdev);

	if (mask)
		return -EOPNOTSUPP;

	atomic_or(change->set_port_cap_mask, &dev->port_caps);
	atomic_andnot(change->clr_port_cap_mask, &dev->port_caps);
	return 0;
}

static int sluice_get_port_immutable(struct ib_device *ibdev, u32 port,
				     struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->gid_tbl_len = SLUICE_MAX_GIDS;
	immutable->pkey_tbl_len = 1;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int sluice_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index)
		return -EINVAL;

	*pkey = IB_DEFAULT_PKEY_FULL;
	return 0;
}

static enum rdma_link_layer sluice_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return IB_LINK_LAYER_ETHERNET;
}

const struct ib_device_ops sluice_port_ops = {
	.query_port = sluice_query_port,
	.modify_port = sluice_modify_port,
	.get_port_immutable = sluice_get_port_immutable,
	.query_pkey = sluice_query_pkey,
	.get_link_layer = sluice_get_link_layer,
};

int sluice_ports_init(void)
{
	return register_netdevice_notifier(&interface_notifier);
}

void sluice_ports_exit(void)
{
	unregister_netdevice_notifier(&interface_notifier);
}
