// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What the adapter and its port say of themselves. */
#include <rdma/ib_smi.h>

#include "link/pma.h"
#include "link/port.h"
#include "memory/paged.h"
#include "memory/persistent.h"
#include "verbs/verbs.h"

static void describe_paging(const struct sluice_settings *settings, struct ib_device_attr *attr)
{
	u32 datagrams = IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV |
			(settings->max_srq ? IB_ODP_SUPPORT_SRQ_RECV : 0);
	u32 reliable = datagrams | IB_ODP_SUPPORT_WRITE | IB_ODP_SUPPORT_READ |
		       IB_ODP_SUPPORT_FLUSH;

	if (settings->atomics)
		reliable |= IB_ODP_SUPPORT_ATOMIC | IB_ODP_SUPPORT_ATOMIC_WRITE;

	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	attr->odp_caps.general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT;
	attr->odp_caps.per_transport_caps.ud_odp_caps = datagrams;
	attr->odp_caps.per_transport_caps.rc_odp_caps = reliable;
	/* All of XRC's receives come from SRQs. */
	if (sluice_offers_xrc(settings))
		attr->odp_caps.per_transport_caps.xrc_odp_caps = reliable & ~IB_ODP_SUPPORT_RECV;
}

static void describe_features(const struct sluice_settings *settings, struct ib_device_attr *attr)
{
	if (settings->max_srq) {
		attr->device_cap_flags |= IB_DEVICE_SRQ_RESIZE;
		attr->max_srq_wr = settings->max_qp_wr;
		attr->max_srq_sge = settings->max_sge;
	}
	if (sluice_offers_xrc(settings))
		attr->device_cap_flags |= IB_DEVICE_XRC;
	if (settings->windows)
		attr->device_cap_flags |= IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B;
	if (settings->atomics) {
		attr->device_cap_flags |= IB_DEVICE_ATOMIC_WRITE;
		attr->atomic_cap = IB_ATOMIC_HCA;
	}
	if (SLUICE_HAS_PAGING && settings->paging)
		describe_paging(settings, attr);
	if (settings->pi) {
		attr->kernel_cap_flags |= IBK_INTEGRITY_HANDOVER;
		attr->max_pi_fast_reg_page_list_len = settings->max_fast_reg_pages;
		attr->sig_prot_cap = IB_PROT_T10DIF_TYPE_1 | IB_PROT_T10DIF_TYPE_3;
		attr->sig_guard_cap = IB_GUARD_T10DIF_CRC | IB_GUARD_T10DIF_CSUM;
	}
}

static int sluice_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			       struct ib_udata *udata)
{
	const struct sluice_device *dev = to_sluice(ibdev);
	const struct sluice_settings *settings = &dev->settings;
	int max_qp = sluice_object_limit(dev, SLUICE_OBJECT_QP);
	int attachments = sluice_object_limit(dev, SLUICE_OBJECT_ATTACHMENT);

	*attr = (struct ib_device_attr){
		.sys_image_guid = ibdev->node_guid,
		/* A locally administered OUI, which no vendor owns. */
		.vendor_id = 0x02534c,
		.max_mr_size = U64_MAX,
		.page_size_cap = (u32)PAGE_MASK,
		.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
				    IB_DEVICE_CURR_QP_STATE_MOD | IB_DEVICE_PORT_ACTIVE_EVENT |
				    IB_DEVICE_SYS_IMAGE_GUID | IB_DEVICE_RC_RNR_NAK_GEN |
				    IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_FLUSH_GLOBAL |
				    (SLUICE_HAS_PERSISTENCE ? IB_DEVICE_FLUSH_PERSISTENT : 0),
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY | IBK_SG_GAPS_REG | IBK_ALLOW_USER_UNREG |
				    IBK_BLOCK_MULTICAST_LOOPBACK,
		.max_pd = sluice_object_limit(dev, SLUICE_OBJECT_PD),
		.max_ah = sluice_object_limit(dev, SLUICE_OBJECT_AH),
		.max_mr = sluice_object_limit(dev, SLUICE_OBJECT_MR),
		.max_mw = sluice_object_limit(dev, SLUICE_OBJECT_MW),
		.max_cq = sluice_object_limit(dev, SLUICE_OBJECT_CQ),
		.max_cqe = settings->max_cqe,
		.cq_caps = { U16_MAX, U16_MAX },
		.max_qp = max_qp,
		.max_qp_wr = settings->max_qp_wr,
		.max_send_sge = settings->max_sge,
		.max_recv_sge = settings->max_sge,
		.max_sge_rd = settings->max_sge,
		.max_qp_rd_atom = settings->max_rd_atomic,
		.max_qp_init_rd_atom = settings->max_rd_atomic,
		.max_res_rd_atom = max_qp * settings->max_rd_atomic,
		.max_srq = sluice_object_limit(dev, SLUICE_OBJECT_SRQ),
		.max_mcast_grp = attachments,
		.max_mcast_qp_attach = attachments,
		.max_total_mcast_qp_attach = attachments,
		.max_fast_reg_page_list_len = settings->max_fast_reg_pages,
		.max_pkeys = dev->pkey_count,
		/* 4.096 us times 2^12, which the CM adds to the peer's ACK timeout. */
		.local_ca_ack_delay = 12,
		.timestamp_mask = U64_MAX,
		.hca_core_clock = NSEC_PER_SEC / MSEC_PER_SEC,
		.max_dm_size = settings->dm_size,
	};
	describe_features(settings, attr);
	return sluice_verb_check(ibdev, udata, 0);
}

static int sluice_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *change)
{
	if (mask != IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;

	guard(spinlock_irqsave)(&to_sluice(ibdev)->lock);
	memcpy(ibdev->node_desc, change->node_desc, sizeof(ibdev->node_desc));
	return 0;
}

/* The speed is nominal, as the real one depends on the CPU. */
static int sluice_query_port(struct ib_device *ibdev, u32 port, struct ib_port_attr *attr)
{
	struct sluice_device *dev = to_sluice(ibdev);

	*attr = (struct ib_port_attr){
		.max_mtu = sluice_max_mtu(dev),
		.active_mtu = READ_ONCE(dev->mtu),
		.port_cap_flags = atomic_read(&dev->port_caps),
		.max_msg_sz = dev->settings.max_msg_size,
		.bad_pkey_cntr = sluice_counter_read(dev, SLUICE_PKEY_ERRORS),
		.qkey_viol_cntr = sluice_counter_read(dev, SLUICE_QKEY_ERRORS),
		.gid_tbl_len = dev->port->immutable.gid_tbl_len,
		.pkey_tbl_len = dev->pkey_count,
		.max_vl_num = 1,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_QDR,
	};
	dev->port->report(dev, attr);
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
	*immutable = to_sluice(ibdev)->port->immutable;
	return 0;
}

static int sluice_query_pkey(struct ib_device *ibdev, u32 port, u16 index, u16 *pkey)
{
	if (index >= to_sluice(ibdev)->pkey_count)
		return -EINVAL;

	*pkey = READ_ONCE(to_sluice(ibdev)->pkeys[index]);
	return 0;
}

static enum rdma_link_layer sluice_get_link_layer(struct ib_device *ibdev, u32 port)
{
	return to_sluice(ibdev)->port->immutable.core_cap_flags & RDMA_CORE_CAP_PROT_IB ?
	       IB_LINK_LAYER_INFINIBAND : IB_LINK_LAYER_ETHERNET;
}

/* Of a directed request. The core logs two errors for each answer that it cannot route. */
static bool has_way_back(const struct ib_smp *smp, u32 port)
{
	if ((smp->status & IB_SMP_DIRECTION) || smp->hop_cnt >= IB_SMP_MAX_PATH_HOPS)
		return false;
	if (smp->dr_dlid != IB_LID_PERMISSIVE)
		return true;
	return smp->hop_cnt ? smp->return_path[smp->hop_cnt] == port :
			      smp->dr_slid == IB_LID_PERMISSIVE;
}

/* The core offers every MAD that arrives, and the directed ones for this port that leave. */
static int sluice_process_mad(struct ib_device *ibdev, int flags, u32 port,
			      const struct ib_wc *wc, const struct ib_grh *grh,
			      const struct ib_mad *in, struct ib_mad *out, size_t *out_size,
			      u16 *out_pkey_index)
{
	struct sluice_device *dev = to_sluice(ibdev);
	u8 class = in->mad_hdr.mgmt_class, method = in->mad_hdr.method;
	bool directed = class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	bool subnet = directed || class == IB_MGMT_CLASS_SUBN_LID_ROUTED;
	int status;

	if ((subnet ? !dev->port->manage : class != IB_MGMT_CLASS_PERF_MGMT) ||
	    (method != IB_MGMT_METHOD_GET && method != IB_MGMT_METHOD_SET))
		return IB_MAD_RESULT_SUCCESS;
	if (directed && !has_way_back((const struct ib_smp *)in, port)) {
		sluice_count(dev, SLUICE_ADDRESS_ERRORS);
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	}
	if (subnet && in->mad_hdr.attr_id == IB_SMP_ATTR_SM_INFO)
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	if (in->mad_hdr.class_version != 1)
		status = IB_MGMT_MAD_STATUS_BAD_VERSION;
	else if (subnet)
		status = dev->port->manage(dev, (struct ib_smp *)out, flags & IB_MAD_IGNORE_MKEY);
	else
		status = sluice_pma_answer(dev, out);
	if (status < 0)
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;

	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status = cpu_to_be16(status) | (directed ? IB_SMP_DIRECTION : 0);
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

const struct ib_device_ops sluice_device_ops = {
	.query_device = sluice_query_device,
	.modify_device = sluice_modify_device,
	.query_port = sluice_query_port,
	.modify_port = sluice_modify_port,
	.get_port_immutable = sluice_get_port_immutable,
	.query_pkey = sluice_query_pkey,
	.get_link_layer = sluice_get_link_layer,
	.process_mad = sluice_process_mad,
};
