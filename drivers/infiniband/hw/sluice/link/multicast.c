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

/* One QP in one group. On RoCE, each is one use of the IP group on the interface. */
struct member {
	struct hlist_node node;
	struct in6_addr group;
	struct sluice_device *dev;
	u32 qpn;
	bool kernel;
	struct rcu_head rcu;
};

static DEFINE_HASHTABLE(members, 6);
static DEFINE_MUTEX(members_lock);

/* Joining an IP group needs the RTNL. On InfiniBand there is none, and IPoIB holds that lock. */
static void lock_members(const struct sluice_device *dev)
{
	if (!dev->ib)
		rtnl_lock();
	mutex_lock(&members_lock);
}

static void unlock_members(const struct sluice_device *dev)
{
	mutex_unlock(&members_lock);
	if (!dev->ib)
		rtnl_unlock();
}

static int join_ip_group(struct net_device *ndev, const struct in6_addr *group)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(ndev);

	if (!ipv6_addr_v4mapped(group))
		return ipv6_dev_mc_inc(ndev, group);
	if (!ipv4)
		return -EADDRNOTAVAIL;
	__ip_mc_inc_group(ipv4, group->s6_addr32[3], GFP_KERNEL_ACCOUNT);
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

	lockdep_assert_held(&members_lock);
	hash_for_each_possible(members, member, node, ipv6_addr_hash(group))
		if (member->dev == dev && member->qpn == qpn &&
		    ipv6_addr_equal(&member->group, group))
			return member;
	return NULL;
}

static int add_member(struct sluice_device *dev, const struct in6_addr *group, u32 qpn, bool kernel)
{
	struct member *member;
	int err;

	err = sluice_object_charge(dev, SLUICE_OBJECT_ATTACHMENT, kernel);
	if (err)
		return err;

	member = kzalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member)
		err = -ENOMEM;
	else if (!dev->ib)
		err = join_ip_group(dev->ndev, group);
	if (err) {
		kfree(member);
		sluice_object_uncharge(dev, SLUICE_OBJECT_ATTACHMENT, kernel);
		return err;
	}

	member->group = *group;
	member->dev = dev;
	member->qpn = qpn;
	member->kernel = kernel;
	hash_add_rcu(members, &member->node, ipv6_addr_hash(group));
	return 0;
}

/* Attaching twice is the same as attaching once. */
int sluice_multicast_attach(struct sluice_device *dev, const struct in6_addr *group, u32 qpn,
			    bool kernel)
{
	int err;

	lock_members(dev);
	err = find(dev, group, qpn) ? 0 : add_member(dev, group, qpn, kernel);
	unlock_members(dev);
	return err;
}

int sluice_multicast_detach(struct sluice_device *dev, const struct in6_addr *group, u32 qpn)
{
	struct member *member;

	lock_members(dev);
	member = find(dev, group, qpn);
	if (member) {
		hash_del_rcu(&member->node);
		if (!dev->ib)
			leave_ip_group(dev->ndev, group);
	}
	unlock_members(dev);
	if (!member)
		return -EINVAL;

	sluice_object_uncharge(dev, SLUICE_OBJECT_ATTACHMENT, member->kernel);
	kfree_rcu(member, rcu);
	return 0;
}

static bool hears(const struct member *member, struct net_device *ndev,
		  const struct in6_addr *group)
{
	struct net_device *own = member->dev->ndev;

	return ipv6_addr_equal(&member->group, group) && READ_ONCE(member->dev->active) &&
	       !member->dev->ib && (own == ndev || netdev_has_upper_dev_all_rcu(own, ndev));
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

static void give_copy(const struct member *member, const struct sluice_burst *burst)
{
	struct sluice_cursor payload = *burst->payload;
	struct sluice_burst copy = *burst;

	copy.payload = &payload;
	copy.qpn = member->qpn;
	if (burst->service == SLUICE_UD)
		sluice_transport_receive(member->dev, &copy);
}

void sluice_multicast_deliver(struct net_device *ndev, struct sluice_burst *burst)
{
	const struct in6_addr *group = &burst->path->dgid;
	struct member *member;

	burst->vlan = rdma_vlan_dev_vlan_id(ndev);
	if (sluice_address_find(dev_net(ndev), ndev->ifindex, &burst->path->sgid, NULL))
		burst->flags |= SLUICE_BURST_LOOPED;
	hash_for_each_possible_rcu(members, member, node, ipv6_addr_hash(group))
		if (hears(member, ndev, group))
			give_copy(member, burst);
}

void sluice_multicast_deliver_to(const struct sluice_device *dev, const struct sluice_burst *burst)
{
	const struct in6_addr *group = &burst->path->dgid;
	struct member *member;

	hash_for_each_possible_rcu(members, member, node, ipv6_addr_hash(group))
		if (member->dev == dev && ipv6_addr_equal(&member->group, group))
			give_copy(member, burst);
}
