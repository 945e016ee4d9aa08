// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/rhashtable.h>
#include <net/addrconf.h>
#include <rdma/ib_mad.h>

#include "adapter.h"
#include "interface.h"
#include "link/listener.h"
#include "link/port.h"
#include "memory/region.h"
#include "parent.h"
#include "sysfs.h"
#include "transport/vector.h"
#include "verbs/verbs.h"

/* The core calls this for a device that failed to register, too. */
static void sluice_dealloc_driver(struct ib_device *ibdev)
{
	struct sluice_device *dev = to_sluice(ibdev);

	sluice_port_unpublish(dev);
	if (dev->port->destroy)
		dev->port->destroy(dev);
	/* Packets that found one of its addresses or QPs may still be counting. */
	synchronize_rcu();

	sluice_sysfs_remove(dev);
	ibdev->dev.parent = NULL;
	sluice_parent_destroy(dev->parent);
	sluice_vectors_destroy(dev);
	free_percpu(dev->counters);
	rhashtable_destroy(&dev->keys);
	if (dev->listener)
		sluice_listener_put(dev->listener);
	dev_put(dev->ndev);
}

/* The core calls this again whenever it has moved the device to another namespace. */
static int sluice_enable_driver(struct ib_device *ibdev)
{
	struct sluice_device *dev = to_sluice(ibdev);
	int err = list_empty(&dev->folders) ? sluice_sysfs_add(dev) : 0;

	return err ?: sluice_interface_catch_up(dev);
}

static const struct ib_device_ops adapter_ops = {
	.owner = THIS_MODULE,
	.driver_id = SLUICE_DRIVER_ID,
	.uverbs_abi_ver = SLUICE_UVERBS_ABI,
	.device_group = &sluice_identity_group,
	.enable_driver = sluice_enable_driver,
	.dealloc_driver = sluice_dealloc_driver,
};

static const struct ib_device_ops *const all_ops[] = {
	&adapter_ops, &sluice_device_ops, &sluice_counter_ops,
	&sluice_context_ops, &sluice_pd_ops, &sluice_ah_ops, &sluice_mr_ops, &sluice_mw_ops,
	&sluice_user_mr_ops, &sluice_fast_mr_ops, &sluice_paging_ops, &sluice_dm_ops,
	&sluice_cq_ops, &sluice_srq_ops, &sluice_qp_ops, &sluice_modify_ops, &sluice_post_ops,
};

/* All that sluice_dealloc_driver() frees. */
static int acquire(struct sluice_device *dev)
{
	int err;

	dev->listener = sluice_listener_get(dev_net(dev->ndev), dev->port);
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
	/* The core takes one group through its operations, and has room for one more. */
	ibdev->groups[2] = &sluice_settings_group;
	ibdev->driver_def = sluice_uapi;
	strscpy(ibdev->node_desc, "sluice", sizeof(ibdev->node_desc));
	for (i = 0; i < ARRAY_SIZE(all_ops); i++)
		ib_set_device_ops(ibdev, all_ops[i]);
	ib_set_device_ops(ibdev, dev->port->verbs);
}

static int add_port(struct sluice_device *dev)
{
	int err = dev->port->create(dev);

	if (!err)
		sluice_port_publish(dev);
	return err;
}

/* The caller holds @ndev. The device belongs to the core on return. */
int sluice_adapter_add(const char *name, struct net_device *ndev,
		       const struct sluice_port_ops *kind, const struct sluice_settings *settings)
{
	/* Makes the check for a device on the same interface hold until this one is there. */
	static DEFINE_MUTEX(add_lock);
	struct sluice_device *dev;
	int err;

	if (ndev->type != ARPHRD_ETHER && ndev->type != ARPHRD_LOOPBACK)
		return -EOPNOTSUPP;

	guard(mutex)(&add_lock);
	dev = sluice_port_get(kind, ndev);
	if (dev) {
		ib_device_put(&dev->ibdev);
		return -EEXIST;
	}

	dev = ib_alloc_device(sluice_device, ibdev);
	if (!dev)
		return -ENOMEM;

	dev->ndev = ndev;
	dev->settings = *settings;
	dev->port = kind;
	dev->state = IB_PORT_DOWN;
	dev->pkey_count = kind->immutable.pkey_tbl_len;
	dev->pkeys[0] = IB_DEFAULT_PKEY_FULL;
	atomic_set(&dev->port_caps, IB_PORT_CM_SUP);
	spin_lock_init(&dev->lock);
	INIT_LIST_HEAD(&dev->node);
	INIT_LIST_HEAD(&dev->folders);
	xa_init_flags(&dev->ahs, XA_FLAGS_ALLOC1 | XA_FLAGS_LOCK_IRQ | XA_FLAGS_ACCOUNT);
	xa_init_flags(&dev->xrc_srqs, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_BH | XA_FLAGS_ACCOUNT);

	err = acquire(dev);
	if (!err) {
		describe(dev);
		err = add_port(dev) ?: ib_register_device(&dev->ibdev, name, NULL);
	}
	if (err)
		ib_dealloc_device(&dev->ibdev);
	return err;
}
