// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The subnet management agent. A Set with any bad value changes nothing. */
#include <linux/bitfield.h>

#include "link/ib/cable.h"
#include "link/pma.h"

#define MKEY_PROTECTION	GENMASK(7, 6)
#define PORT_LMC	GENMASK(2, 0)
#define REREGISTER	BIT(7)
#define SUBNET_TIMEOUT	GENMASK(4, 0)

enum {
	BAD_VALUE = IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE,
	NOT_SUPPORTED = IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB,

	/* The link is nominally 4X QDR, and may be told that it could be less. */
	WIDTHS = IB_WIDTH_1X | IB_WIDTH_4X,
	SPEEDS = IB_SPEED_SDR | IB_SPEED_DDR | IB_SPEED_QDR,
	ALL_WIDTHS = 255,
	ALL_SPEEDS = 15,
	ONE_LANE = 1,
};

static_assert(SLUICE_MAX_PKEYS * sizeof(__be16) == IB_SMP_DATA_SIZE);

static u8 high(u8 byte)
{
	return FIELD_GET(SLUICE_HIGH_NIBBLE, byte);
}

static u8 low(u8 byte)
{
	return FIELD_GET(SLUICE_LOW_NIBBLE, byte);
}

static u8 nibbles(u8 upper, u8 lower)
{
	return upper << 4 | lower;
}

void sluice_sma_init(struct sluice_ib *ib)
{
	ib->info = (struct ib_port_info){
		.gid_prefix = cpu_to_be64(0xfe80ULL << 48),
		.local_port_num = 1,
		.link_width_enabled = WIDTHS,
		.link_width_supported = WIDTHS,
		.link_width_active = IB_WIDTH_4X,
		.linkspeedactive_enabled = nibbles(IB_SPEED_QDR, SPEEDS),
		.neighbormtu_mastersmsl = nibbles(sluice_max_mtu(ib->dev), 0),
		.vlcap_inittype = nibbles(ONE_LANE, 0),
		.inittypereply_mtucap = sluice_max_mtu(ib->dev),
		.operationalvl_pei_peo_fpi_fpo = nibbles(ONE_LANE, 0),
		.guid_cap = 1,
		.resv_resptimevalue = SLUICE_RESPONSE_TIME,
	};
}

/* A manager that is locked out for a whole lease may read the M_Key, and so take over. */
static bool mkey_allows(struct sluice_ib *ib, const struct ib_smp *smp)
{
	struct ib_port_info *info = &ib->info;
	u16 lease = be16_to_cpu(info->mkey_lease_period);

	if (ib->lease_end && time_after(jiffies, ib->lease_end))
		WRITE_ONCE(info->mkeyprot_resv_lmc, sluice_ib_lmc(ib));
	if (!info->mkey || smp->mkey == info->mkey) {
		ib->lease_end = 0;
		return true;
	}
	if (smp->method == IB_MGMT_METHOD_GET &&
	    FIELD_GET(MKEY_PROTECTION, info->mkeyprot_resv_lmc) < 2)
		return true;

	info->mkey_violations = sluice_saturate16(be16_to_cpu(info->mkey_violations) + 1);
	if (lease && !ib->lease_end)
		ib->lease_end = jiffies + lease * HZ ?: 1;
	return false;
}

static void get_node_info(const struct ib_device *ibdev, struct ib_node_info *node)
{
	*node = (struct ib_node_info){
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = 1,
		.sys_guid = ibdev->node_guid,
		.node_guid = ibdev->node_guid,
		.port_guid = ibdev->node_guid,
		.partition_cap = cpu_to_be16(SLUICE_MAX_PKEYS),
		.local_port_num = 1,
	};
	put_unaligned_be24(ibdev->attrs.vendor_id, node->vendor_id);
}

static void get_node_description(struct sluice_device *dev, u8 *data)
{
	guard(spinlock)(&dev->lock);
	memcpy(data, dev->ibdev.node_desc, IB_DEVICE_NODE_DESC_MAX);
}

static void get_port_info(const struct sluice_ib *ib, struct ib_port_info *info, __be64 mkey)
{
	*info = ib->info;
	if (mkey != info->mkey && FIELD_GET(MKEY_PROTECTION, info->mkeyprot_resv_lmc))
		info->mkey = 0;
	info->cap_mask = cpu_to_be32(atomic_read(&ib->dev->port_caps));
	info->linkspeed_portstate = nibbles(SPEEDS, ib->dev->state);
	info->portphysstate_linkdown = nibbles(sluice_ib_physical_state(ib),
					       IB_PORT_PHYS_STATE_POLLING);
	info->pkey_violations = sluice_saturate16(sluice_counter_read(ib->dev, SLUICE_PKEY_ERRORS));
	info->qkey_violations = sluice_saturate16(sluice_counter_read(ib->dev, SLUICE_QKEY_ERRORS));
}

/* In each of these fields 0 asks for no change. */
static bool is_valid_link_setting(const struct sluice_ib *ib, const struct ib_port_info *new)
{
	u8 physical = high(new->portphysstate_linkdown);
	u8 speeds = low(new->linkspeedactive_enabled);
	u8 state = low(new->linkspeed_portstate);

	if ((new->link_width_enabled != ALL_WIDTHS && (new->link_width_enabled & ~WIDTHS)) ||
	    (speeds != ALL_SPEEDS && (speeds & ~SPEEDS)) ||
	    high(new->operationalvl_pei_peo_fpi_fpo) > ONE_LANE)
		return false;
	if (physical)
		return state <= IB_PORT_DOWN && (physical == IB_PORT_PHYS_STATE_POLLING ||
						 physical == IB_PORT_PHYS_STATE_DISABLED);
	if (state == IB_PORT_ARMED || state == IB_PORT_ACTIVE)
		return ib->dev->state == state || ib->dev->state == state - 1;
	return state <= IB_PORT_DOWN;
}

static bool is_valid_port_info(const struct sluice_ib *ib, const struct ib_port_info *new)
{
	u16 lid = be16_to_cpu(new->lid), first_multicast = be16_to_cpu(IB_MULTICAST_LID_BASE);
	u8 mtu = high(new->neighbormtu_mastersmsl);

	return lid < first_multicast && be16_to_cpu(new->sm_lid) < first_multicast &&
	       IS_ALIGNED(lid, BIT(FIELD_GET(PORT_LMC, new->mkeyprot_resv_lmc))) &&
	       mtu >= IB_MTU_256 && mtu <= sluice_max_mtu(ib->dev) &&
	       is_valid_link_setting(ib, new);
}

static void set_addresses(struct sluice_ib *ib, const struct ib_port_info *new)
{
	const struct ib_port_info old = ib->info;
	struct ib_port_info *info = &ib->info;

	WRITE_ONCE(info->gid_prefix, new->gid_prefix);
	WRITE_ONCE(info->lid, new->lid);
	WRITE_ONCE(info->mkeyprot_resv_lmc, new->mkeyprot_resv_lmc & (MKEY_PROTECTION | PORT_LMC));
	info->sm_lid = new->sm_lid;
	info->neighbormtu_mastersmsl = new->neighbormtu_mastersmsl;
	WRITE_ONCE(ib->dev->mtu, high(new->neighbormtu_mastersmsl));

	/* The core's caches, and its address of the SA, are refreshed only by events. */
	if (old.gid_prefix != new->gid_prefix)
		sluice_port_raise(ib->dev, IB_EVENT_GID_CHANGE);
	if (old.lid != new->lid || ((old.mkeyprot_resv_lmc ^ new->mkeyprot_resv_lmc) & PORT_LMC))
		sluice_port_raise(ib->dev, IB_EVENT_LID_CHANGE);
	if (old.sm_lid != new->sm_lid ||
	    low(old.neighbormtu_mastersmsl) != low(new->neighbormtu_mastersmsl))
		sluice_port_raise(ib->dev, IB_EVENT_SM_CHANGE);
	if (new->clientrereg_resv_subnetto & REREGISTER)
		sluice_port_raise(ib->dev, IB_EVENT_CLIENT_REREGISTER);
}

static void set_link(struct sluice_ib *ib, const struct ib_port_info *new)
{
	u8 physical = high(new->portphysstate_linkdown);
	u8 speeds = low(new->linkspeedactive_enabled);
	u8 state = low(new->linkspeed_portstate);

	if (new->link_width_enabled)
		ib->info.link_width_enabled = new->link_width_enabled & WIDTHS;
	if (speeds)
		ib->info.linkspeedactive_enabled = nibbles(IB_SPEED_QDR, speeds & SPEEDS);
	if (physical)
		ib->disabled = physical == IB_PORT_PHYS_STATE_DISABLED;

	if (physical || state == IB_PORT_DOWN)
		sluice_cable_retrain(ib);
	else if (state)
		sluice_port_set_state(ib->dev, state);
}

static int port_info(struct sluice_ib *ib, struct ib_smp *smp, bool set)
{
	struct ib_port_info *info = &ib->info;
	struct ib_port_info new, answer;
	int status = 0;

	if (be32_to_cpu(smp->attr_mod) & ~BIT(31) & ~1)
		return BAD_VALUE;

	memcpy(&new, smp->data, sizeof(smp->data));
	if (set && !is_valid_port_info(ib, &new)) {
		status = BAD_VALUE;
	} else if (set) {
		info->mkey = new.mkey;
		info->mkey_lease_period = new.mkey_lease_period;
		if (!new.mkey_violations)
			info->mkey_violations = 0;
		info->clientrereg_resv_subnetto = new.clientrereg_resv_subnetto & SUBNET_TIMEOUT;
		/* These have nothing to act on, but a manager wants to see them kept. */
		info->vl_high_limit = new.vl_high_limit;
		info->vlstallcnt_hoqlife = new.vlstallcnt_hoqlife;
		info->localphyerrors_overrunerrors = new.localphyerrors_overrunerrors;
		set_addresses(ib, &new);
		set_link(ib, &new);
	}

	get_port_info(ib, &answer, set ? info->mkey : smp->mkey);
	if (set && !status)
		answer.clientrereg_resv_subnetto |= new.clientrereg_resv_subnetto & REREGISTER;
	memcpy(smp->data, &answer, sizeof(smp->data));
	return status;
}

static int pkey_table(struct sluice_ib *ib, struct ib_smp *smp, bool set)
{
	u16 *pkeys = ib->dev->pkeys;
	bool changed = false;
	int i;

	/* The upper half names a port, on a switch only. */
	if (be32_to_cpu(smp->attr_mod) & U16_MAX)
		return BAD_VALUE;

	for (i = 0; i < SLUICE_MAX_PKEYS; i++) {
		u8 *entry = smp->data + i * sizeof(__be16);

		if (set && pkeys[i] != get_unaligned_be16(entry)) {
			WRITE_ONCE(pkeys[i], get_unaligned_be16(entry));
			changed = true;
		}
		put_unaligned_be16(pkeys[i], entry);
	}
	if (changed)
		sluice_port_raise(ib->dev, IB_EVENT_PKEY_CHANGE);
	return 0;
}

/* Return: the answer's status, or -EACCES if there is to be none. */
int sluice_sma_answer(struct sluice_device *dev, struct ib_smp *smp, bool trusted)
{
	const struct ib_device *ibdev = &dev->ibdev;
	struct sluice_ib *ib = dev->ib;
	bool set = smp->method == IB_MGMT_METHOD_SET;

	guard(spinlock_irqsave)(&ib->lock);
	if (!trusted && !mkey_allows(ib, smp))
		return -EACCES;

	if (smp->attr_id == IB_SMP_ATTR_PORT_INFO)
		return port_info(ib, smp, set);
	if (smp->attr_id == IB_SMP_ATTR_PKEY_TABLE)
		return pkey_table(ib, smp, set);

	memset(smp->data, 0, sizeof(smp->data));
	if (smp->attr_id == IB_SMP_ATTR_GUID_INFO)
		/* The one GUID is read-only, so a Set is a Get. */
		memcpy(smp->data, &ibdev->node_guid, sizeof(ibdev->node_guid));
	else if (smp->attr_id == IB_SMP_ATTR_NODE_DESC && !set)
		get_node_description(dev, smp->data);
	else if (smp->attr_id == IB_SMP_ATTR_NODE_INFO && !set)
		get_node_info(ibdev, (struct ib_node_info *)smp->data);
	else
		return NOT_SUPPORTED;
	return smp->attr_mod ? BAD_VALUE : 0;
}
