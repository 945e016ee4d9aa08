// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Each end greets the other with its own epoch and the one that it last heard. The
 * link is up once an end hears its own epoch back. An end whose link goes down
 * takes a new epoch, which takes the other down too, so both start again in INIT
 * and a subnet manager never finds one of them half configured.
 */
#include <linux/ctype.h>
#include <linux/inet.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "compat/udp-tunnel.h"
#include "link/ib/cable.h"

#define PULSE		(HZ / 2)
#define PATIENCE	(5 * HZ)

/* Return: the port whose cable is plugged in and starts at @address in @via's domain, or NULL. */
struct sluice_ib *sluice_cable_at(const struct net_device *via, const struct in6_addr *address)
{
	struct sluice_device *dev = NULL;

	while ((dev = sluice_port_next(&sluice_ib_port, dev))) {
		const struct sluice_plug *plug = rcu_dereference(dev->ib->plug);

		if (plug && ipv6_addr_equal(&plug->path.sgid, address) &&
		    sluice_same_domain(dev->ndev, via))
			return dev->ib;
	}
	return NULL;
}

struct sluice_carrier sluice_cable_carrier(const struct sluice_ib *ib, struct sluice_plug *plug)
{
	return (struct sluice_carrier){
		.path = &plug->path,
		.ndev = ib->dev->ndev,
		.cache = &plug->route,
		.source_port = cpu_to_be16(SLUICE_TUNNEL_PORT),
		.port = cpu_to_be16(plug->port),
		.local = plug->local,
		.divisible = true,
	};
}

static void pulse_now(struct sluice_ib *ib)
{
	mod_delayed_work(system_highpri_wq, &ib->pulse, 0);
}

/* Take the link down, if it is up, and begin to bring it up again. */
void sluice_cable_retrain(struct sluice_ib *ib)
{
	lockdep_assert_held(&ib->lock);
	sluice_port_set_state(ib->dev, IB_PORT_DOWN);
	ib->epoch = ib->epoch + 1 ?: 1;
	ib->peer_epoch = 0;
	pulse_now(ib);
}

void sluice_cable_set_carrier(struct sluice_device *dev, bool carrier)
{
	struct sluice_ib *ib = dev->ib;

	guard(spinlock_irqsave)(&ib->lock);
	if (carrier != ib->carrier) {
		ib->carrier = carrier;
		sluice_cable_retrain(ib);
	}
}

void sluice_cable_hear(struct sluice_ib *ib, const struct sluice_hello *hello)
{
	u32 epoch = be32_to_cpu(hello->epoch);

	guard(spinlock_irqsave)(&ib->lock);
	if (!ib->carrier || ib->disabled)
		return;

	if (epoch != ib->peer_epoch) {
		if (ib->dev->state != IB_PORT_DOWN)
			sluice_cable_retrain(ib);
		ib->peer_epoch = epoch;
		pulse_now(ib);
	}
	if (epoch && ib->dev->state == IB_PORT_DOWN && be32_to_cpu(hello->heard) == ib->epoch)
		sluice_port_set_state(ib->dev, IB_PORT_INIT);
}

/* An epoch of 0 says goodbye. */
static void greet(struct sluice_ib *ib, struct sluice_plug *plug, u32 epoch, u32 heard)
{
	const struct sluice_carrier carrier = sluice_cable_carrier(ib, plug);
	const struct sluice_hello hello = sluice_tunnel_hello(epoch, heard);
	const struct sluice_path *path = &plug->path;
	u32 headroom = LL_MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr);
	struct dst_entry *dst;
	struct sk_buff *skb;

	if (ipv6_addr_any(&path->sgid))
		return;

	skb = alloc_skb(headroom + sizeof(hello), GFP_ATOMIC);
	if (!skb)
		return;
	skb_reserve(skb, headroom);
	skb_put_data(skb, &hello, sizeof(hello));
	skb->priority = TC_PRIO_CONTROL;

	rcu_read_lock();
	local_bh_disable();
	dst = sluice_route(&carrier);
	if (!dst)
		kfree_skb(skb);
	else if (sluice_path_is_ipv4(path))
		udp_tunnel_xmit_skb(container_of(dst, struct rtable, dst), NULL, skb,
				    path->sgid.s6_addr32[3], path->dgid.s6_addr32[3], 0,
				    path->hop_limit, 0, carrier.source_port, carrier.port, false,
				    false, 0);
	else
		udp_tunnel6_xmit_skb(dst, NULL, skb, NULL, &plug->path.sgid, &plug->path.dgid, 0,
				     path->hop_limit, 0, carrier.source_port, carrier.port, false,
				     0);
	local_bh_enable();
	rcu_read_unlock();
}

/* Of @ndev's addresses: @peer itself, else the first on its network, else the first. */
static struct in6_addr ipv4_source(struct net_device *ndev, __be32 peer)
{
	struct in_device *ipv4 = __in_dev_get_rcu(ndev);
	struct in6_addr source = {};
	const struct in_ifaddr *own;
	int best = -1;

	if (!ipv4)
		return source;

	in_dev_for_each_ifa_rcu(own, ipv4) {
		int score = inet_ifa_match(peer, own) + (own->ifa_local == peer);

		if (score > best)
			ipv6_addr_set_v4mapped(own->ifa_local, &source);
		best = max(best, score);
	}
	return source;
}

/* Likewise, among those of the peer's scope. */
static struct in6_addr ipv6_source(struct net_device *ndev, const struct in6_addr *peer)
{
	struct inet6_dev *ipv6 = __in6_dev_get(ndev);
	const struct inet6_ifaddr *own;
	struct in6_addr source = {};
	int best = -1;

	if (!ipv6)
		return source;

	read_lock_bh(&ipv6->lock);
	list_for_each_entry(own, &ipv6->addr_list, if_list) {
		int score = ipv6_prefix_equal(peer, &own->addr, own->prefix_len) +
			    ipv6_addr_equal(peer, &own->addr);

		if (score > best && ipv6_addr_scope(peer) == ipv6_addr_scope(&own->addr) &&
		    !(own->flags & (IFA_F_TENTATIVE | IFA_F_TEMPORARY))) {
			source = own->addr;
			best = score;
		}
	}
	read_unlock_bh(&ipv6->lock);
	return source;
}

/* Fill in what follows from the peer's address and from the host's present ones. */
static void locate(struct sluice_plug *plug, struct net_device *ndev)
{
	const struct in6_addr *peer = &plug->path.dgid;

	guard(rcu)();
	if (ipv6_addr_v4mapped(peer)) {
		plug->path.sgid = ipv4_source(ndev, peer->s6_addr32[3]);
		plug->local = inet_addr_type_dev_table(dev_net(ndev), ndev, peer->s6_addr32[3]) ==
			      RTN_LOCAL;
	} else {
		plug->path.sgid = ipv6_source(ndev, peer);
		plug->local = ipv6_chk_addr(dev_net(ndev), peer, ndev, false);
	}
}

static struct sluice_plug *plug_of(struct sluice_ib *ib)
{
	return rcu_dereference_protected(ib->plug, lockdep_is_held(&ib->plug_lock));
}

/* Plug the cable in as @wanted says, or pull it if that is NULL. */
static int replace_plug(struct sluice_ib *ib, const struct sluice_plug *wanted)
{
	struct sluice_plug *old = plug_of(ib), *plug = NULL;

	if (wanted) {
		plug = kmemdup(wanted, sizeof(*plug), GFP_KERNEL);
		if (!plug || dst_cache_init(&plug->route, GFP_KERNEL)) {
			kfree(plug);
			return -ENOMEM;
		}
	}

	rcu_assign_pointer(ib->plug, plug);
	if (old) {
		/* After this, nothing from the old peer can bring the link up. */
		synchronize_net();
		greet(ib, old, 0, 0);
		dst_cache_destroy(&old->route);
		kfree(old);
	}

	guard(spinlock_irqsave)(&ib->lock);
	sluice_cable_retrain(ib);
	return 0;
}

static bool is_same(const struct sluice_plug *a, const struct sluice_plug *b)
{
	return a->local == b->local && a->port == b->port &&
	       ipv6_addr_equal(&a->path.sgid, &b->path.sgid) &&
	       ipv6_addr_equal(&a->path.dgid, &b->path.dgid);
}

static void pulse(struct work_struct *work)
{
	struct sluice_ib *ib = container_of(work, struct sluice_ib, pulse.work);
	struct sluice_plug now;
	u32 epoch = 0, heard = 0;

	guard(mutex)(&ib->plug_lock);
	if (!plug_of(ib))
		return;

	now = (struct sluice_plug){ .path = plug_of(ib)->path, .port = plug_of(ib)->port };
	locate(&now, ib->dev->ndev);
	if (!is_same(&now, plug_of(ib)))
		replace_plug(ib, &now);

	scoped_guard(spinlock_irqsave, &ib->lock) {
		if (ib->peer_epoch && time_after(jiffies, READ_ONCE(ib->heard_at) + PATIENCE))
			sluice_cable_retrain(ib);
		if (ib->carrier && !ib->disabled) {
			epoch = ib->epoch;
			heard = ib->peer_epoch;
		}
	}
	greet(ib, plug_of(ib), epoch, heard);
	queue_delayed_work(system_highpri_wq, &ib->pulse, PULSE);
}

static bool parse_address(struct in6_addr *peer, const char *text, size_t length)
{
	const char *end;
	__be32 ipv4;

	if (in4_pton(text, length, (u8 *)&ipv4, -1, &end))
		ipv6_addr_set_v4mapped(ipv4, peer);
	else if (!in6_pton(text, length, peer->s6_addr, -1, &end))
		return false;
	if (end != text + length)
		return false;

	if (!ipv6_addr_v4mapped(peer))
		return ipv6_addr_type(peer) & IPV6_ADDR_UNICAST && !ipv6_addr_loopback(peer);
	ipv4 = peer->s6_addr32[3];
	return !ipv4_is_zeronet(ipv4) && !ipv4_is_loopback(ipv4) && !ipv4_is_multicast(ipv4) &&
	       !ipv4_is_lbcast(ipv4);
}

/* ADDRESS, IPV4:PORT or [IPV6]:PORT, on one line. */
static bool parse_peer(struct sluice_plug *plug, const char *text)
{
	const char *end = strchrnul(text, '\n'), *colon = strrchr(text, ':');

	if (end[0] && end[1])
		return false;

	plug->port = SLUICE_TUNNEL_PORT;
	if (colon && (text[0] == '[' || colon == strchr(text, ':'))) {
		if (!isdigit(colon[1]) || kstrtou16(colon + 1, 10, &plug->port) || !plug->port)
			return false;
		end = colon;
	}
	if (end == colon && text[0] == '[' && end[-1] == ']') {
		text++;
		end--;
	}
	return parse_address(&plug->path.dgid, text, end - text);
}

/* An IPoIB interface's address ends with the GUID of its port. */
static bool is_behind_own_ipoib(const struct sluice_ib *ib, const struct in6_addr *peer)
{
	const __be64 *guid = &ib->dev->ibdev.node_guid;
	struct dst_entry *dst = sluice_route_to(ib->dev->ndev, peer);
	bool own;

	if (!dst)
		return false;

	rcu_read_lock();
	own = dst->dev->type == ARPHRD_INFINIBAND &&
	      !memcmp(dst->dev->dev_addr + dst->dev->addr_len - sizeof(*guid), guid, sizeof(*guid));
	rcu_read_unlock();
	dst_release(dst);
	return own;
}

/* Plug the cable into the peer at @address, or pull it for "none". On failure it stays. */
int sluice_cable_plug(struct sluice_ib *ib, const char *address)
{
	struct sluice_plug wanted = { .path.hop_limit = IPDEFTTL };

	guard(mutex)(&ib->plug_lock);
	if (sysfs_streq(address, "none"))
		return replace_plug(ib, NULL);
	if (!parse_peer(&wanted, address))
		return -EINVAL;
	if (!sluice_path_is_ipv4(&wanted.path) && !ipv6_mod_enabled())
		return -EAFNOSUPPORT;

	locate(&wanted, ib->dev->ndev);
	if (wanted.port == SLUICE_TUNNEL_PORT &&
	    ipv6_addr_equal(&wanted.path.sgid, &wanted.path.dgid))
		return -EINVAL;
	if (is_behind_own_ipoib(ib, &wanted.path.dgid))
		return -ELOOP;
	return plug_of(ib) && is_same(&wanted, plug_of(ib)) ? 0 : replace_plug(ib, &wanted);
}

/* The peer stays set for an interface that moves, but the route must not outlive the namespace. */
void sluice_cable_lose_interface(struct sluice_device *dev, bool for_good)
{
	struct sluice_plug moved = { .path.hop_limit = IPDEFTTL };
	struct sluice_ib *ib = dev->ib;

	guard(mutex)(&ib->plug_lock);
	if (!plug_of(ib))
		return;

	moved.path.dgid = plug_of(ib)->path.dgid;
	moved.port = plug_of(ib)->port;
	if (for_good || replace_plug(ib, &moved))
		replace_plug(ib, NULL);
}

ssize_t sluice_cable_show(struct sluice_ib *ib, char *text)
{
	const struct sluice_plug *plug;

	guard(rcu)();
	plug = rcu_dereference(ib->plug);
	if (!plug)
		return sysfs_emit(text, "none\n");
	if (plug->port != SLUICE_TUNNEL_PORT && sluice_path_is_ipv4(&plug->path))
		return sysfs_emit(text, "%pI4:%u\n", &plug->path.dgid.s6_addr32[3], plug->port);
	if (plug->port != SLUICE_TUNNEL_PORT)
		return sysfs_emit(text, "[%pI6c]:%u\n", &plug->path.dgid, plug->port);
	if (sluice_path_is_ipv4(&plug->path))
		return sysfs_emit(text, "%pI4\n", &plug->path.dgid.s6_addr32[3]);
	return sysfs_emit(text, "%pI6c\n", &plug->path.dgid);
}

void sluice_cable_start(struct sluice_ib *ib)
{
	mutex_init(&ib->plug_lock);
	INIT_DELAYED_WORK(&ib->pulse, pulse);
	ib->epoch = get_random_u32() ?: 1;
}

/* The device has lost its sysfs files and its consumers, and is not published. */
void sluice_cable_stop(struct sluice_ib *ib)
{
	scoped_guard(mutex, &ib->plug_lock)
		replace_plug(ib, NULL);
	synchronize_net();
	cancel_delayed_work_sync(&ib->pulse);
}
