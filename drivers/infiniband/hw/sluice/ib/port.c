// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An InfiniBand port's life and state, as the core sees them. */
#include <linux/bitfield.h>

#include "ib/cable.h"
#include "port.h"

/* The core queues each event, and must not be given one for a device that it has let go. */
void sluice_ib_raise(struct sluice_ib *ib, enum ib_event_type type)
{
	struct ib_event event = { .device = &ib->dev->ibdev, .element.port_num = 1, .event = type };

	if (!ib_device_try_get(event.device))
		return;

	ib_dispatch_event(&event);
	ib_device_put(event.device);
}

void sluice_ib_set_state(struct sluice_ib *ib, enum ib_port_state state)
{
	bool active = state == IB_PORT_ACTIVE;

	lockdep_assert_held(&ib->lock);
	WRITE_ONCE(ib->state, state);
	if (active != ib->dev->active) {
		WRITE_ONCE(ib->dev->active, active);
		sluice_ib_raise(ib, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
	}
}

enum ib_port_phys_state sluice_ib_physical_state(const struct sluice_ib *ib)
{
	lockdep_assert_held(&ib->lock);
	if (ib->state != IB_PORT_DOWN)
		return IB_PORT_PHYS_STATE_LINK_UP;
	return ib->disabled ? IB_PORT_PHYS_STATE_DISABLED : IB_PORT_PHYS_STATE_POLLING;
}

static int sluice_ib_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct sluice_ib *ib = to_sluice(ibdev)->ib;
	const struct ib_port_info *info = &ib->info;

	sluice_port_describe(ib->dev, attr);
	attr->gid_tbl_len = 1;

	guard(spinlock_irqsave)(&ib->lock);
	attr->state = ib->state;
	attr->phys_state = sluice_ib_physical_state(ib);
	attr->subnet_prefix = be64_to_cpu(info->gid_prefix);
	attr->lid = sluice_ib_lid(ib);
	attr->lmc = sluice_ib_lmc(ib);
	attr->sm_lid = be16_to_cpu(info->sm_lid);
	attr->sm_sl = FIELD_GET(SLUICE_LOW_NIBBLE, info->neighbormtu_mastersmsl);
	attr->subnet_timeout = info->clientrereg_resv_subnetto;
	return 0;
}

static int sluice_ib_query_gid(struct ib_device *ibdev, u32 port, int index, union ib_gid *gid)
{
	if (index)
		return -EINVAL;

	gid->global.subnet_prefix = READ_ONCE(to_sluice(ibdev)->ib->info.gid_prefix);
	gid->global.interface_id = ibdev->node_guid;
	return 0;
}

static int sluice_ib_get_port_immutable(struct ib_device *ibdev, u32 port,
					struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->gid_tbl_len = 1;
	immutable->pkey_tbl_len = SLUICE_MAX_PKEYS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int sluice_ib_modify_device(struct ib_device *ibdev, int mask,
				   struct ib_device_modify *change)
{
	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;

	guard(spinlock_irqsave)(&to_sluice(ibdev)->ib->lock);
	memcpy(ibdev->node_desc, change->node_desc, sizeof(ibdev->node_desc));
	return 0;
}

/* For `rdma link` to show. The core's own record is left to a RoCE device on the interface. */
static struct net_device *sluice_ib_get_netdev(struct ib_device *ibdev, u32 port)
{
	struct net_device *ndev = to_sluice(ibdev)->ndev;

	dev_hold(ndev);
	return ndev;
}

/* The core offers every MAD that arrives, and the directed ones for this port that leave. */
static int sluice_ib_process_mad(struct ib_device *ibdev, int flags, u32 port,
				 const struct ib_wc *wc, const struct ib_grh *grh,
				 const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
				 u16 *out_pkey_index)
{
	struct sluice_ib *ib = to_sluice(ibdev)->ib;
	u8 class = in->mad_hdr.mgmt_class, method = in->mad_hdr.method;
	bool directed = class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	bool subnet = directed || class == IB_MGMT_CLASS_SUBN_LID_ROUTED;
	int status;

	if ((!subnet && class != IB_MGMT_CLASS_PERF_MGMT) ||
	    (method != IB_MGMT_METHOD_GET && method != IB_MGMT_METHOD_SET) ||
	    (subnet && in->mad_hdr.attr_id == IB_SMP_ATTR_SM_INFO))
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	if (in->mad_hdr.class_version != 1)
		status = IB_MGMT_MAD_STATUS_BAD_VERSION;
	else if (subnet)
		status = sluice_sma_answer(ib, (struct ib_smp *)out, flags & IB_MAD_IGNORE_MKEY);
	else
		status = sluice_pma_answer(ib, out);
	if (status < 0)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;

	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status = cpu_to_be16(status) | (directed ? IB_SMP_DIRECTION : 0);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops sluice_ib_ops = {
	.query_port = sluice_ib_query_port,
	.query_gid = sluice_ib_query_gid,
	.get_port_immutable = sluice_ib_get_port_immutable,
	.get_netdev = sluice_ib_get_netdev,
	.modify_device = sluice_ib_modify_device,
	.process_mad = sluice_ib_process_mad,
};

static void free_port(struct sluice_ib *ib)
{
	int i;

	for (i = 0; i < SLUICE_FLOWS; i++)
		percpu_counter_destroy(&ib->traffic[i]);
	kfree(ib);
}

/* Make the device's port an InfiniBand one. From here on packets may be counted for it. */
int sluice_ib_create(struct sluice_device *dev)
{
	struct sluice_ib *ib = kzalloc(sizeof(*ib), GFP_KERNEL);
	int i;

	if (!ib)
		return -ENOMEM;

	for (i = 0; i < SLUICE_FLOWS; i++) {
		if (percpu_counter_init(&ib->traffic[i], 0, GFP_KERNEL)) {
			free_port(ib);
			return -ENOMEM;
		}
	}

	ib->dev = dev;
	spin_lock_init(&ib->lock);
	ib->state = IB_PORT_DOWN;
	sluice_sma_init(ib);

	/* IPoIB sizes its buffers once, by the MTU that it finds. */
	dev->mtu = IB_MTU_4096;
	atomic_or(IB_PORT_CLIENT_REG_SUP | IB_PORT_SYS_IMAGE_GUID_SUP, &dev->port_caps);
	dev->ib = ib;
	sluice_cable_start(ib);
	return 0;
}

void sluice_ib_destroy(struct sluice_device *dev)
{
	sluice_cable_stop(dev->ib);
	free_port(dev->ib);
}
