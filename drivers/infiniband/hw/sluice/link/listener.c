// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Single datagrams arrive through a UDP tunnel socket. The stack would split an
 * aggregate before it gave it to such a socket, at the cost of an skb for each
 * packet, so a netfilter hook behind the firewall takes aggregates whole.
 */
#include <linux/netfilter_arp.h>
#include <linux/netfilter_ipv4.h>
#include <linux/netfilter_ipv6.h>
#include <net/udp_tunnel.h>
#include <net/xfrm.h>

#include "link/listener.h"
#include "link/neighbour.h"
#include "link/roce.h"

/**
 * struct sluice_listener - the port in one namespace
 * @node: in the list of open listeners
 * @net: the namespace, or NULL once that has died. It is not held, so that
 *       deleting it removes its devices rather than waiting for them.
 * @users: devices and addresses
 * @ipv4: the IPv4 socket
 * @ipv6: the IPv6 socket, unless the kernel has no IPv6
 */
struct sluice_listener {
	struct list_head node;
	struct net *net;
	unsigned int users;
	struct socket *ipv4;
	struct socket *ipv6;
};

static LIST_HEAD(listeners);
static DEFINE_MUTEX(listeners_lock);

static int receive_datagram(struct sock *sk, struct sk_buff *skb)
{
	sluice_roce_receive(sock_net(sk), skb);
	consume_skb(skb);
	return 0;
}

static bool is_roce_aggregate(struct sk_buff *skb, u8 family)
{
	u8 protocol = family == NFPROTO_IPV4 ? ip_hdr(skb)->protocol : ipv6_hdr(skb)->nexthdr;

	return protocol == IPPROTO_UDP &&
	       (skb_shinfo(skb)->gso_type & ~SKB_GSO_DODGY) == SKB_GSO_UDP_L4 &&
	       pskb_may_pull(skb, skb_transport_offset(skb) + sizeof(struct udphdr)) &&
	       udp_hdr(skb)->dest == cpu_to_be16(ROCE_V2_UDP_DPORT);
}

static unsigned int receive_aggregate(void *priv, struct sk_buff *skb,
				      const struct nf_hook_state *state)
{
	if (!skb_is_gso(skb) || !is_roce_aggregate(skb, state->pf))
		return NF_ACCEPT;
	if (!xfrm_policy_check(NULL, XFRM_POLICY_IN, skb, state->pf))
		return NF_DROP;

	/* Older kernels leave bottom halves on for a packet that returns from NFQUEUE. */
	local_bh_disable();
	sluice_roce_receive(state->net, skb);
	local_bh_enable();
	consume_skb(skb);
	return NF_STOLEN;
}

/* The very last place belongs to connection tracking. */
static const struct nf_hook_ops hooks[] = {
	{ .hook = receive_aggregate, .pf = NFPROTO_IPV4, .hooknum = NF_INET_LOCAL_IN,
	  .priority = NF_IP_PRI_LAST - 1 },
	{ .hook = receive_aggregate, .pf = NFPROTO_IPV6, .hooknum = NF_INET_LOCAL_IN,
	  .priority = NF_IP6_PRI_LAST - 1 },
#ifdef CONFIG_NETFILTER_FAMILY_ARP
	{ .hook = sluice_neighbour_answer, .pf = NFPROTO_ARP, .hooknum = NF_ARP_OUT },
#endif
};

static int open_socket(struct net *net, u8 family, struct socket **socket)
{
	struct udp_tunnel_sock_cfg tunnel = { .encap_type = 1, .encap_rcv = receive_datagram };
	struct udp_port_cfg port = {
		.family = family,
		.local_udp_port = cpu_to_be16(ROCE_V2_UDP_DPORT),
		.ipv6_v6only = true,
	};
	int err;

	err = udp_sock_create(net, &port, socket);
	if (err == -EADDRINUSE)
		pr_err_ratelimited("UDP port %d is taken, most likely by rxe: remove its links, then 'modprobe -r rdma_rxe'\n",
				   ROCE_V2_UDP_DPORT);
	if (!err && *socket)
		setup_udp_tunnel_sock(net, *socket, &tunnel);
	return err;
}

static int listener_open(struct sluice_listener *listener, struct net *net)
{
	int err;

	err = open_socket(net, AF_INET, &listener->ipv4);
	if (err)
		return err;

	err = open_socket(net, AF_INET6, &listener->ipv6);
	if (err && err != -EAFNOSUPPORT)
		goto close_ipv4;

	err = nf_register_net_hooks(net, hooks, ARRAY_SIZE(hooks));
	if (err)
		goto close_ipv6;

	listener->net = net;
	list_add(&listener->node, &listeners);
	return 0;

close_ipv6:
	if (listener->ipv6)
		udp_tunnel_sock_release(listener->ipv6);
close_ipv4:
	udp_tunnel_sock_release(listener->ipv4);
	return err;
}

static void listener_close(struct sluice_listener *listener)
{
	list_del(&listener->node);
	nf_unregister_net_hooks(listener->net, hooks, ARRAY_SIZE(hooks));
	if (listener->ipv6)
		udp_tunnel_sock_release(listener->ipv6);
	udp_tunnel_sock_release(listener->ipv4);
	listener->net = NULL;
}

static struct sluice_listener *listener_find(const struct net *net)
{
	struct sluice_listener *listener;

	lockdep_assert_held(&listeners_lock);
	list_for_each_entry(listener, &listeners, node)
		if (net_eq(listener->net, net))
			return listener;
	return NULL;
}

/* Return: the listener of @net, opened if need be, or an ERR_PTR(). */
struct sluice_listener *sluice_listener_get(struct net *net)
{
	struct sluice_listener *listener;
	int err;

	guard(mutex)(&listeners_lock);
	listener = listener_find(net);
	if (!listener) {
		/* Nothing would close a listener that opened after its namespace's exit. */
		if (!check_net(net))
			return ERR_PTR(-ENODEV);

		listener = kzalloc(sizeof(*listener), GFP_KERNEL);
		if (!listener)
			return ERR_PTR(-ENOMEM);

		err = listener_open(listener, net);
		if (err) {
			kfree(listener);
			return ERR_PTR(err);
		}
	}
	listener->users++;
	return listener;
}

void sluice_listener_put(struct sluice_listener *listener)
{
	guard(mutex)(&listeners_lock);
	if (--listener->users)
		return;
	if (listener->net)
		listener_close(listener);
	kfree(listener);
}

static void __net_exit namespace_exit(struct net *net)
{
	struct sluice_listener *listener;

	guard(mutex)(&listeners_lock);
	listener = listener_find(net);
	if (listener)
		listener_close(listener);
}

static struct pernet_operations namespace_ops = {
	.exit = namespace_exit,
};

int sluice_listeners_init(void)
{
	return register_pernet_subsys(&namespace_ops);
}

void sluice_listeners_exit(void)
{
	unregister_pernet_subsys(&namespace_ops);
}
