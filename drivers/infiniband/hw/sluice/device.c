// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/rhashtable.h>
#include <net/addrconf.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "ib/ib.h"
#include "link/address.h"
#include "link/listener.h"
#include "memory/region.h"
#include "parent.h"
#include "port.h"
#include "sysfs.h"
#include "transport/vector.h"
#include "verbs/verbs.h"

int sluice_object_limit(const struct sluice_device *dev, enum sluice_object object)
{
	static const int limits[SLUICE_OBJECTS] = {
		[SLUICE_OBJECT_PD] = 1 << 16,
		[SLUICE_OBJECT_AH] = 1 << 18,
		[SLUICE_OBJECT_MR] = 1 << 20,
		[SLUICE_OBJECT_MW] = 1 << 18,
		[SLUICE_OBJECT_CQ] = 1 << 16,
		[SLUICE_OBJECT_SRQ] = 1 << 16,
		[SLUICE_OBJECT_QP] = 1 << 16,
		[SLUICE_OBJECT_ATTACHMENT] = 1 << 10,
	};

	if (object == SLUICE_OBJECT_SRQ)
		return min_t(unsigned int, dev->settings.max_srq, limits[object]);
	return limits[object];
}

/* Programs share each limit, and the kernel has as many again for itself. */
int sluice_object_charge(struct sluice_device *dev, enum sluice_object object, bool kernel)
{
	int limit = sluice_object_limit(dev, object);

	/*
	 * The core makes a handle in a PD of its own for each MAD, also for a program's
	 * connection request or ib_umad write. A limit would let those shut out the rest.
	 */
	if (kernel && object == SLUICE_OBJECT_AH)
		limit = INT_MAX;

	if (!atomic_add_unless(&dev->objects[kernel][object], 1, limit))
		return sluice_refuse(&dev->ibdev, -ENOMEM, "the device has no more such objects");
	return 0;
}

static int sluice_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			       struct ib_udata *udata)
{
	const struct sluice_device *dev = to_sluice(ibdev);
	int max_qp = sluice_object_limit(dev, SLUICE_OBJECT_QP);
	int max_srq = sluice_object_limit(dev, SLUICE_OBJECT_SRQ);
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
				    (max_srq ? IB_DEVICE_SRQ_RESIZE : 0) | IB_DEVICE_MEM_WINDOW |
				    IB_DEVICE_MEM_WINDOW_TYPE_2B | IB_DEVICE_MEM_MGT_EXTENSIONS |
				    IB_DEVICE_ATOMIC_WRITE,
		.kernel_cap_flags = IBK_LOCAL_DMA_LKEY | IBK_SG_GAPS_REG | IBK_ALLOW_USER_UNREG |
				    IBK_BLOCK_MULTICAST_LOOPBACK,
		.max_pd = sluice_object_limit(dev, SLUICE_OBJECT_PD),
		.max_ah = sluice_object_limit(dev, SLUICE_OBJECT_AH),
		.max_mr = sluice_object_limit(dev, SLUICE_OBJECT_MR),
		.max_mw = sluice_object_limit(dev, SLUICE_OBJECT_MW),
		.max_cq = sluice_object_limit(dev, SLUICE_OBJECT_CQ),
		.max_cqe = SLUICE_MAX_CQE,
		.cq_caps = { U16_MAX, U16_MAX },
		.max_qp = max_qp,
		.max_qp_wr = SLUICE_MAX_WR,
		.max_send_sge = SLUICE_MAX_SGE,
		.max_recv_sge = SLUICE_MAX_SGE,
		.max_sge_rd = SLUICE_MAX_SGE,
		.max_qp_rd_atom = SLUICE_MAX_RD_ATOMIC,
		.max_qp_init_rd_atom = SLUICE_MAX_RD_ATOMIC,
		.max_res_rd_atom = max_qp * SLUICE_MAX_RD_ATOMIC,
		.atomic_cap = IB_ATOMIC_HCA,
		.max_srq = max_srq,
		.max_srq_wr = max_srq ? SLUICE_MAX_WR : 0,
		.max_srq_sge = max_srq ? SLUICE_MAX_SGE : 0,
		.max_mcast_grp = attachments,
		.max_mcast_qp_attach = attachments,
		.max_total_mcast_qp_attach = attachments,
		.max_fast_reg_page_list_len = SLUICE_MAX_FAST_REG_EXTENTS,
		.max_pkeys = sluice_pkey_count(dev),
		/* 4.096 us times 2^12, which the CM adds to the peer's ACK timeout. */
		.local_ca_ack_delay = 12,
		.timestamp_mask = U64_MAX,
		.hca_core_clock = NSEC_PER_SEC / MSEC_PER_SEC,
	};
	if (dev->settings.pi) {
		attr->kernel_cap_flags |= IBK_INTEGRITY_HANDOVER;
		attr->max_pi_fast_reg_page_list_len = SLUICE_MAX_FAST_REG_EXTENTS;
		attr->sig_prot_cap = IB_PROT_T10DIF_TYPE_1 | IB_PROT_T10DIF_TYPE_3;
		attr->sig_guard_cap = IB_GUARD_T10DIF_CRC | IB_GUARD_T10DIF_CSUM;
	}
	return sluice_verb_check(ibdev, udata, 0);
}

/* The core calls this for a device that failed to register, too. */
static void sluice_dealloc_driver(struct ib_device *ibdev)
{
	struct sluice_device *dev = to_sluice(ibdev);

	if (dev->ib)
		sluice_ib_destroy(dev);
	/* Packets that found one of its addresses or QPs may still be counting. */
	synchronize_rcu();

	sluice_sysfs_remove(dev);
	ibdev->dev.parent = NULL;
	sluice_parent_destroy(dev->parent);
	sluice_vectors_destroy(dev);
	free_percpu(dev->counters);
	rhashtable_destroy(&dev->keys);
	sluice_listener_put(dev->listener);
	dev_put(dev->ndev);
}

/* The core calls this again whenever it has moved the device to another namespace. */
static int sluice_enable_driver(struct ib_device *ibdev)
{
	struct sluice_device *dev = to_sluice(ibdev);
	int err = list_empty(&dev->folders) ? sluice_sysfs_add(dev) : 0;

	return err ?: sluice_port_start(dev);
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.driver_id = SLUICE_DRIVER_ID,
	.uverbs_abi_ver = SLUICE_UVERBS_ABI,
	.query_device = sluice_query_device,
	.enable_driver = sluice_enable_driver,
	.dealloc_driver = sluice_dealloc_driver,
};

static const struct ib_device_ops *const all_ops[] = {
	&device_ops, &sluice_port_ops, &sluice_counter_ops,
	&sluice_context_ops, &sluice_pd_ops, &sluice_ah_ops, &sluice_mr_ops, &sluice_mw_ops,
	&sluice_cq_ops, &sluice_srq_ops, &sluice_qp_ops, &sluice_modify_ops, &sluice_post_ops,
};

/* All that sluice_dealloc_driver() frees. */
static int acquire(struct sluice_device *dev)
{
	int err;

	dev->listener = sluice_listener_get(dev_net(dev->ndev), dev->settings.infiniband ?
					    SLUICE_PROTOCOL_TUNNEL : SLUICE_PROTOCOL_ROCE);
	if (IS_ERR(dev->listener))
		return PTR_ERR(dev->listener);

	err = sluice_keys_init(&dev->keys);
	if (err)
		goto put_listener;

	err = -ENOMEM;
	dev->counters = alloc_percpu(struct sluice_counters);
	if (!dev->counters)
		goto destroy_keys;

	err = sluice_vectors_create(dev);
	if (err)
		goto destroy_vectors;

	dev->parent = sluice_parent_create();
	if (!IS_ERR(dev->parent)) {
		/* The core lets go of it while it may still ask for it. */
		dev_hold(dev->ndev);
		return 0;
	}

	err = PTR_ERR(dev->parent);
destroy_vectors:
	sluice_vectors_destroy(dev);
	free_percpu(dev->counters);
destroy_keys:
	rhashtable_destroy(&dev->keys);
put_listener:
	sluice_listener_put(dev->listener);
	return err;
}

/*
 * Consumers key their state on the node GUID, and a VLAN has its parent's MAC
 * address. So the filler of the EUI-64 counts down with the link's number.
 */
static __be64 node_guid(const struct net_device *ndev, u16 number)
{
	union {
		u8 bytes[sizeof(__be64)];
		__be64 value;
	} guid;

	addrconf_addr_eui48(guid.bytes, ndev->dev_addr);
	put_unaligned_be16(0xfffe - number, guid.bytes + 3);
	return guid.value;
}

static void describe(struct sluice_device *dev)
{
	struct ib_device *ibdev = &dev->ibdev;
	int i;

	/* The core starts a device in init_net, which in exclusive mode hides it from its users. */
	if (!rdma_dev_access_netns(ibdev, dev_net(dev->ndev)))
		write_pnet(&ibdev->coredev.rdma_net, dev_net(dev->ndev));

	ibdev->dev.parent = sluice_parent_device(dev->parent);
	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->node_guid = node_guid(dev->ndev, ibdev->dev.parent->id);
	ibdev->phys_port_cnt = 1;
	ibdev->local_dma_lkey = SLUICE_DMA_LKEY;
	ibdev->driver_def = sluice_uapi;
	strscpy(ibdev->node_desc, "sluice", sizeof(ibdev->node_desc));
	for (i = 0; i < ARRAY_SIZE(all_ops); i++)
		ib_set_device_ops(ibdev, all_ops[i]);
}

static int add_port(struct sluice_device *dev)
{
	if (dev->settings.infiniband) {
		ib_set_device_ops(&dev->ibdev, &sluice_ib_ops);
		return sluice_ib_create(dev);
	}

	ib_set_device_ops(&dev->ibdev, &sluice_roce_port_ops);
	ib_set_device_ops(&dev->ibdev, &sluice_address_ops);
	return ib_device_set_netdev(&dev->ibdev, dev->ndev, 1);
}

/* The caller holds @ndev. The device belongs to the core on return. */
int sluice_device_add(const char *name, struct net_device *ndev,
		      const struct sluice_settings *settings)
{
	/* Makes the check for a device on the same interface hold until this one is there. */
	static DEFINE_MUTEX(add_lock);
	struct sluice_device *dev;
	int err;

	if (ndev->type != ARPHRD_ETHER && ndev->type != ARPHRD_LOOPBACK)
		return -EOPNOTSUPP;

	guard(mutex)(&add_lock);
	dev = sluice_port_on(ndev, settings->infiniband);
	if (dev) {
		ib_device_put(&dev->ibdev);
		return -EEXIST;
	}

	dev = ib_alloc_device(sluice_device, ibdev);
	if (!dev)
		return -ENOMEM;

	dev->ndev = ndev;
	dev->settings = *settings;
	dev->mtu = IB_MTU_256;
	dev->pkeys[0] = IB_DEFAULT_PKEY_FULL;
	atomic_set(&dev->port_caps, IB_PORT_CM_SUP);
	INIT_LIST_HEAD(&dev->folders);
	xa_init_flags(&dev->ahs, XA_FLAGS_ALLOC1 | XA_FLAGS_LOCK_IRQ | XA_FLAGS_ACCOUNT);

	err = acquire(dev);
	if (!err) {
		describe(dev);
		err = add_port(dev) ?: ib_register_device(&dev->ibdev, name, NULL);
	}
	if (err)
		ib_dealloc_device(&dev->ibdev);
	return err;
}
