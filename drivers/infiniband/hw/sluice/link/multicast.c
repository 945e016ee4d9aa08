// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/hashtable.h>

#include "link/multicast.h"
#include "link/port.h"
#include "memory/cursor.h"

/* One QP in one group. */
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

static struct member *find_member(const struct sluice_device *dev, const struct in6_addr *group,
				  u32 qpn)
{
	struct member *member;

	lockdep_assert_held(&members_lock);
	hash_for_each_possible(members, member, node, ipv6_addr_hash(group))
		if (member->dev == dev && member->qpn == qpn &&
		    ipv6_addr_equal(&member->group, group))
			return member;
	return NULL;
}

/* Return: 0, -EEXIST, or another error. */
static int add_member(struct sluice_device *dev, const struct in6_addr *group, u32 qpn, bool kernel)
{
	struct member *member;
	int err;

	guard(mutex)(&members_lock);
	if (find_member(dev, group, qpn))
		return -EEXIST;

	err = sluice_object_charge(dev, SLUICE_OBJECT_ATTACHMENT, kernel);
	if (err)
		return err;

	member = kmalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);
	if (!member) {
		sluice_object_uncharge(dev, SLUICE_OBJECT_ATTACHMENT, kernel);
		return -ENOMEM;
	}

	*member = (struct member){ .group = *group, .dev = dev, .qpn = qpn, .kernel = kernel };
	hash_add_rcu(members, &member->node, ipv6_addr_hash(group));
	return 0;
}

/*
 * Attaching twice is the same as attaching once. The port is called without the
 * members' lock, as one kind takes the RTNL and IPoIB holds that on the other.
 */
int sluice_multicast_attach(struct sluice_device *dev, const struct in6_addr *group, u32 qpn,
			    bool kernel)
{
	int err = dev->port->join ? dev->port->join(dev, group) : 0;

	if (err)
		return err;

	err = add_member(dev, group, qpn, kernel);
	if (err && dev->port->leave)
		dev->port->leave(dev, group);
	return err == -EEXIST ? 0 : err;
}

int sluice_multicast_detach(struct sluice_device *dev, const struct in6_addr *group, u32 qpn)
{
	struct member *member;

	scoped_guard(mutex, &members_lock) {
		member = find_member(dev, group, qpn);
		if (!member)
			return -EINVAL;
		hash_del_rcu(&member->node);
	}

	if (dev->port->leave)
		dev->port->leave(dev, group);
	sluice_object_uncharge(dev, SLUICE_OBJECT_ATTACHMENT, member->kernel);
	kfree_rcu(member, rcu);
	return 0;
}

/* Under RCU: each of the port's members gets a copy. */
void sluice_multicast_deliver(struct sluice_device *dev, const struct sluice_burst *burst)
{
	const struct in6_addr *group = &burst->path->dgid;
	struct sluice_cursor payload;
	struct sluice_burst copy;
	struct member *member;

	if (!sluice_service_has(burst->service, SLUICE_DATAGRAM))
		return;

	hash_for_each_possible_rcu(members, member, node, ipv6_addr_hash(group)) {
		if (member->dev != dev || !ipv6_addr_equal(&member->group, group))
			continue;
		payload = *burst->payload;
		copy = *burst;
		copy.payload = &payload;
		copy.qpn = member->qpn;
		sluice_port_deliver(dev, &copy);
	}
}
