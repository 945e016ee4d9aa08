// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/hashtable.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <rdma/ib_addr.h>

#include "link/address.h"
#include "link/multicast.h"
#include "memory/cursor.h"

/* One QP in one group. Each is one use of the IP group on the device's interface. */
struct member {
	struct hlist_node node;
	struct in6_addr group;
	struct sluice_device *dev;
	u32 qpn;
	struct rcu_head rcu;
};

/* Changed under the RTNL, which joining an IP group needs anyway. */
static DEFINE_HASHTABLE(members, 6);

static int join_ip_group(struct net_device *ndev, const struct in6_addr *group)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(ndev);

	if (!ipv6_addr_v4mapped(group))
		return ipv6_dev_mc_inc(ndev, group);
	if (!ipv4)
		return -EADDRNOTAVAIL;
	ip_mc_inc_group(ipv4, group->s6_addr32[3]);
	return 0;
}

static void leave_ip_group(struct net_device *ndev, const struct in6_addr *group)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(ndev);

	if (!ipv6_addr_v4mapped(group))
		ipv6_dev_mc_dec(ndev, group);
	else if (ipv4)
		ip_mc_dec_group(ipv4, group->s6_addr32[3]);
}

static struct member *find(const struct sluice_device *dev, const struct in6_addr *group, u32 qpn)
{
	struct member *member;

	ASSERT_RTNL();
	hash_for_each_possible(members, member, node, ipv6_addr_hash(group))
		if (member->dev == dev && member->qpn == qpn &&
		    ipv6_addr_equal(&member->group, group))
			return member;
	return NULL;
}

static int add_member(struct sluice_device *dev, const struct in6_addr *group, u32 qpn)
{
	struct member *member;
	int err;

	err = sluice_object_charge(dev, SLUICE_OBJECT_ATTACHMENT);
	if (err)
		return err;

	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	err = member ? join_ip_group(dev->ndev, group) : -ENOMEM;
	if (err) {
		kfree(member);
		sluice_object_uncharge(dev, SLUICE_OBJECT_ATTACHMENT);
		return err;
	}

	member->group = *group;
	member->dev = dev;
	member->qpn = qpn;
	hash_add_rcu(members, &member->node, ipv6_addr_hash(group));
	return 0;
}

/* Attaching twice is the same as attaching once. */
int sluice_multicast_attach(struct sluice_device *dev, const struct in6_addr *group, u32 qpn)
{
	int err;

	rtnl_lock();
	err = find(dev, group, qpn) ? 0 : add_member(dev, group, qpn);
	rtnl_unlock();
	return err;
}

int sluice_multicast_detach(struct sluice_device *dev, const struct in6_addr *group, u32 qpn)
{
	struct member *member;

	rtnl_lock();
	member = find(dev, group, qpn);
	if (member) {
		hash_del_rcu(&member->node);
		leave_ip_group(dev->ndev, group);
	}
	rtnl_unlock();
	if (!member)
		return -EINVAL;

	kfree_rcu(member, rcu);
	sluice_object_uncharge(dev, SLUICE_OBJECT_ATTACHMENT);
	return 0;
}

static bool hears(const struct member *member, struct net_device *ndev,
		  const struct in6_addr *group)
{
	struct net_device *own = member->dev->ndev;

	return ipv6_addr_equal(&member->group, group) && READ_ONCE(member->dev->active) &&
	       (own == ndev || netdev_has_upper_dev_all_rcu(own, ndev));
}

/* Return: one of the devices that listen to @group, or NULL. */
struct sluice_device *sluice_multicast_device(struct net_device *ndev,
					      const struct in6_addr *group)
{
	struct member *member;

	hash_for_each_possible_rcu(members, member, node, ipv6_addr_hash(group))
		if (hears(member, ndev, group))
			return member->dev;
	return NULL;
}

void sluice_multicast_deliver(struct net_device *ndev, const struct sluice_burst *burst)
{
	const struct in6_addr *group = &burst->path->dgid;
	const struct sluice_address *sender;
	struct member *member;

	if (burst->service != SLUICE_UD)
		return;

	sender = sluice_address_find(dev_net(ndev), ndev->ifindex, &burst->path->sgid, NULL);
	hash_for_each_possible_rcu(members, member, node, ipv6_addr_hash(group)) {
		struct sluice_cursor payload = *burst->payload;
		struct sluice_burst copy = *burst;

		if (!hears(member, ndev, group))
			continue;

		copy.payload = &payload;
		copy.qpn = member->qpn;
		copy.vlan = rdma_vlan_dev_vlan_id(ndev);
		if (sender)
			copy.flags |= SLUICE_BURST_LOOPED;
		sluice_transport_receive(member->dev, &copy);
	}
}
