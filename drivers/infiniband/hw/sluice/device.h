/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* One adapter, with one port, on top of a network interface. */
#ifndef SLUICE_DEVICE_H
#define SLUICE_DEVICE_H

#include <linux/rhashtable-types.h>
#include <rdma/ib_verbs.h>

#include "counters.h"
#include "settings.h"

struct sluice_ib;
struct sluice_listener;
struct sluice_parent;
struct sluice_port_ops;
struct sluice_qp;
struct sluice_vector;

/* What a device has only so many of. */
enum sluice_object {
	SLUICE_OBJECT_PD,
	SLUICE_OBJECT_XRCD,
	SLUICE_OBJECT_AH,
	SLUICE_OBJECT_MR,
	SLUICE_OBJECT_MW,
	SLUICE_OBJECT_CQ,
	SLUICE_OBJECT_SRQ,
	SLUICE_OBJECT_QP,
	SLUICE_OBJECT_ATTACHMENT,
	SLUICE_OBJECTS
};

/**
 * struct sluice_device - an adapter
 * @ibdev: the core's device
 * @ndev: the interface, which the device holds
 * @port: its kind of port
 * @ib: the port, if it is an InfiniBand one
 * @node: in the list of all ports
 * @settings: those that have a file in sysfs may change at any time
 * @state: the port's; written under the RTNL, or an InfiniBand port's lock
 * @mtu: the port's active MTU; likewise
 * @pkeys: its P_Key table; likewise
 * @pkey_count: the length of that
 * @held_down: an injected fault keeps the port down
 * @faults_armed: the fault injector has rules
 * @counters: the port's counters
 * @special: QP0 and QP1
 * @keys: regions by key
 * @ahs: address handles by number
 * @next_ah: where the search for a free number starts
 * @xrc_srqs: XRC SRQs by number
 * @next_xrc_srq: as @next_ah
 * @vectors: ibdev.num_comp_vectors completion vectors
 * @listener: holds the UDP port in the interface's namespace; NULL while that is taken.
 *            Written under the RTNL.
 * @parent: the parent in sysfs
 * @folders: those of its vectors there, newest first
 * @port_caps: IB_PORT_* bits that consumers have set
 * @lock: protects @cleared and the node description. A leaf, taken with IRQs off.
 * @cleared: each of the standard counts when it was last reset
 * @objects: how many of each kind programs have, and then the kernel
 * @dm_used: the bytes of device memory that they have
 * @strict_qps: how many strict QPs it has ever had
 * @deregistrations: count of MRs that went since the first of those
 * @deregistered: the keys of the latest
 */
struct sluice_device {
	struct ib_device ibdev;
	struct net_device *ndev;
	const struct sluice_port_ops *port;
	struct sluice_ib *ib;
	struct list_head node;
	struct sluice_settings settings;
	enum ib_port_state state;
	enum ib_mtu mtu;
	bool held_down;
	bool faults_armed;
	u16 pkey_count;
	u16 pkeys[SLUICE_MAX_PKEYS];
	struct sluice_counters __percpu *counters;
	struct sluice_qp __rcu *special[2];
	struct rhashtable keys;
	struct xarray ahs;
	u32 next_ah;
	struct xarray xrc_srqs;
	u32 next_xrc_srq;
	struct sluice_vector *vectors;
	struct sluice_listener *listener;
	struct sluice_parent *parent;
	struct list_head folders;
	atomic_t port_caps;
	spinlock_t lock; /* see above */
	u64 cleared[SLUICE_STANDARD_COUNTS];
	atomic_t objects[2][SLUICE_OBJECTS];
	atomic64_t dm_used;
	atomic_t strict_qps;
	atomic_t deregistrations;
	u32 deregistered[256];
};

static inline struct sluice_device *to_sluice(const struct ib_device *ibdev)
{
	return container_of(ibdev, struct sluice_device, ibdev);
}

static inline enum ib_mtu sluice_max_mtu(const struct sluice_device *dev)
{
	return ib_mtu_int_to_enum(dev->settings.max_mtu);
}

static inline void sluice_count_add(struct sluice_device *dev, enum sluice_counter counter, u64 n)
{
	this_cpu_add(dev->counters->value[counter], n);
}

/* Cheaper on most CPUs, for a counter that only ever changes with bottom halves off. */
static inline void sluice_count_traffic(struct sluice_device *dev, enum sluice_counter counter,
					u64 n)
{
	__this_cpu_add(dev->counters->value[counter], n);
}

static inline void sluice_count(struct sluice_device *dev, enum sluice_counter counter)
{
	sluice_count_add(dev, counter, 1);
}

u64 sluice_counter_read(const struct sluice_device *dev, enum sluice_counter counter);

int sluice_object_limit(const struct sluice_device *dev, enum sluice_object object);
int sluice_object_charge(struct sluice_device *dev, enum sluice_object object, bool kernel);

static inline void sluice_object_uncharge(struct sluice_device *dev, enum sluice_object object,
					  bool kernel)
{
	atomic_dec(&dev->objects[kernel][object]);
}

#endif
