// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A burst becomes as few skbs as UDP segmentation allows. Each packet of such an
 * aggregate already carries the ICRC for the headers that GSO will give it.
 */
#include <linux/unaligned.h>
#include <net/inet_ecn.h>
#include <net/ip6_checksum.h>
#include <net/ipv6_stubs.h>
#include <net/route.h>
#include <net/udp.h>

#include "link/buffer.h"
#include "link/icrc.h"
#include "link/roce.h"
#include "memory/cursor.h"

enum {
	/* With its headers an aggregate stays below 64 KiB. */
	AGGREGATE_BYTES = 65000,
	AGGREGATE_PACKETS = 64,
	LOWER_HEADERS = sizeof(struct ipv6hdr) + sizeof(struct udphdr),
	LONGEST_REFUSAL_MS = 100,
};

/* Packets @first to @first + @packets - 1 of a burst, all of @segment bytes but the last. */
struct aggregate {
	u32 first;
	u32 packets;
	u32 segment;
	u32 bytes;
};

static u32 ip_header_size(const struct sluice_path *path)
{
	return sluice_path_is_ipv4(path) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
}

static __be16 source_port(const struct sluice_flow *flow, const struct sluice_burst *burst)
{
	return cpu_to_be16(rdma_get_udp_sport(burst->path->flow_label, flow->qpn, burst->qpn));
}

static struct dst_entry *route_ipv4(struct sluice_flow *flow, struct net *net, int ifindex,
				    const struct sluice_burst *burst)
{
	const struct sluice_path *path = burst->path;
	struct flowi4 key;
	struct rtable *rt;

	flowi4_init_output(&key, ifindex, 0, RT_TOS(path->traffic_class), RT_SCOPE_UNIVERSE,
			   IPPROTO_UDP, 0, path->dgid.s6_addr32[3], path->sgid.s6_addr32[3],
			   cpu_to_be16(ROCE_V2_UDP_DPORT), source_port(flow, burst),
			   GLOBAL_ROOT_UID);
	rt = ip_route_output_key(net, &key);
	if (IS_ERR(rt))
		return NULL;
	if (burst->service != SLUICE_UD)
		dst_cache_set_ip4(&flow->route, &rt->dst, key.saddr);
	return &rt->dst;
}

static struct dst_entry *route_ipv6(struct sluice_flow *flow, struct net *net, int ifindex,
				    const struct sluice_burst *burst)
{
	const struct sluice_path *path = burst->path;
	struct flowi6 key = {
		.flowi6_oif = ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.daddr = path->dgid,
		.saddr = path->sgid,
		.flowlabel = ip6_make_flowinfo(path->traffic_class, cpu_to_be32(path->flow_label)),
		.fl6_sport = source_port(flow, burst),
		.fl6_dport = cpu_to_be16(ROCE_V2_UDP_DPORT),
	};
	struct dst_entry *dst;

	dst = ipv6_stub->ipv6_dst_lookup_flow(net, NULL, &key, NULL);
	if (IS_ERR(dst))
		return NULL;
	if (burst->service != SLUICE_UD)
		dst_cache_set_ip6(&flow->route, dst, &key.saddr);
	return dst;
}

/*
 * A packet leaves by the interface of its source address, as it would leave a
 * real port. One for this host takes the loopback, whichever interface has the
 * destination.
 */
static struct dst_entry *route(struct sluice_flow *flow, const struct net_device *ndev, bool local,
			       const struct sluice_burst *burst)
{
	bool ipv4 = sluice_path_is_ipv4(burst->path);
	struct dst_entry *dst = NULL;
	int ifindex = ndev->ifindex;

	if (burst->service != SLUICE_UD)
		dst = dst_cache_get(&flow->route);
	if (dst)
		return dst;

	if (local && (ipv4 || !(ipv6_addr_type(&burst->path->dgid) & IPV6_ADDR_LINKLOCAL)))
		ifindex = 0;
	return ipv4 ? route_ipv4(flow, dev_net(ndev), ifindex, burst) :
		      route_ipv6(flow, dev_net(ndev), ifindex, burst);
}

/* Take packets from @first on while they are of one size; a shorter one ends the run. */
static struct aggregate plan(const struct sluice_burst *burst, u32 first, u32 room)
{
	u32 size = sluice_packet_shape(burst, first).size;
	struct aggregate run = { .first = first, .packets = 1, .segment = size, .bytes = size };

	while (size == run.segment && first + run.packets < burst->packets &&
	       run.packets < AGGREGATE_PACKETS) {
		size = sluice_packet_shape(burst, first + run.packets).size;
		if (size > run.segment || run.bytes + size > room)
			break;
		run.packets++;
		run.bytes += size;
	}
	return run;
}

static void push_headers(struct sluice_flow *flow, struct sk_buff *skb,
			 const struct sluice_burst *burst, const struct aggregate *run)
{
	struct sluice_path path = *burst->path;
	bool ipv4 = sluice_path_is_ipv4(&path);
	u32 size = ip_header_size(&path);
	u32 length = sizeof(struct udphdr) + run->bytes;
	union rdma_network_hdr header;
	struct udphdr *udp;

	udp = skb_push(skb, sizeof(*udp));
	skb_reset_transport_header(skb);
	udp->source = source_port(flow, burst);
	udp->dest = cpu_to_be16(ROCE_V2_UDP_DPORT);
	udp->len = cpu_to_be16(length);
	udp->check = 0;

	/* Only RC slows down when it is told of congestion. */
	path.traffic_class &= ~INET_ECN_MASK;
	if (burst->service == SLUICE_RC)
		path.traffic_class |= INET_ECN_ECT_0;
	memcpy(skb_push(skb, size), sluice_path_ip_header(&path, &header, length), size);
	skb_reset_network_header(skb);
	skb->protocol = cpu_to_be16(ipv4 ? ETH_P_IP : ETH_P_IPV6);
	skb->priority = rt_tos2priority(path.traffic_class);
	if (ipv4)
		ip_hdr(skb)->id = cpu_to_be16(atomic_fetch_add(run->packets, &flow->ip_id));

	if (run->packets == 1)
		return;

	/* Segmentation always writes a UDP checksum, which the ICRC does not cover. */
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	skb_shinfo(skb)->gso_size = run->segment;
	skb_shinfo(skb)->gso_segs = run->packets;
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
	udp->check = ipv4 ? ~udp_v4_check(length, ip_hdr(skb)->saddr, ip_hdr(skb)->daddr, 0) :
			    ~udp_v6_check(length, &path.sgid, &path.dgid, 0);
}

static int write_packets(void *at, const struct sk_buff *skb, const struct sluice_burst *burst,
			 const struct aggregate *run)
{
	struct sluice_icrc icrc;
	u32 i;

	sluice_icrc_begin(&icrc, skb_network_header(skb), udp_hdr(skb));
	for (i = run->first; i < run->first + run->packets; i++) {
		struct sluice_packet packet = sluice_packet_shape(burst, i);

		sluice_packet_write(at, &packet, burst, i);
		if (sluice_cursor_read(burst->payload, at + packet.header, packet.payload))
			return -EFAULT;
		put_unaligned(sluice_icrc_next(&icrc, at, packet.size),
			      (__le32 *)(at + packet.size - SLUICE_ICRC_SIZE));
		at += packet.size;
	}
	return 0;
}

static struct sk_buff *build(struct sluice_flow *flow, const struct dst_entry *dst,
			     const struct sluice_burst *burst, const struct aggregate *run)
{
	u32 headroom = LL_RESERVED_SPACE(dst->dev) + LOWER_HEADERS;
	bool paged = run->packets > 1 || run->bytes > SKB_WITH_OVERHEAD(SZ_2K) - headroom;
	struct sk_buff *skb;
	void *packets = NULL;

	if (paged) {
		skb = alloc_skb(headroom, GFP_ATOMIC | __GFP_NOWARN);
		if (!skb)
			return NULL;
		skb_reserve(skb, headroom);
		packets = sluice_buffer_attach(skb, run->bytes);
		if (!packets)
			consume_skb(skb);
	}
	if (!packets) {
		/* Without a large page, only a single packet has a chance. */
		if (run->packets > 1)
			return NULL;
		skb = alloc_skb(headroom + run->bytes, GFP_ATOMIC | __GFP_NOWARN);
		if (!skb)
			return NULL;
		skb_reserve(skb, headroom);
		packets = skb_put(skb, run->bytes);
	}

	push_headers(flow, skb, burst, run);
	if (write_packets(packets, skb, burst, run)) {
		kfree_skb(skb);
		return NULL;
	}
	return skb;
}

/* Returns false if a local queue had no room for @skb. */
static bool transmit(struct sluice_flow *flow, struct net *net, struct dst_entry *dst,
		     struct sk_buff *skb)
{
	int result;

	skb_dst_set(skb, dst_clone(dst));
	skb_set_owner_w(skb, flow->socket->sk);
	if (skb->protocol == cpu_to_be16(ETH_P_IP))
		result = ip_local_out(net, NULL, skb);
	else
		result = ip6_local_out(net, NULL, skb);
	return result != NET_XMIT_DROP && result != -ENOBUFS;
}

/*
 * A queue that others have filled soon has room again. One that goes on refusing
 * a flow with nothing in it may be a filter, which must not stall the QP for ever.
 */
static bool is_shut_out(struct sluice_flow *flow)
{
	unsigned long since = READ_ONCE(flow->refused_at);

	if (!since)
		WRITE_ONCE(flow->refused_at, jiffies ?: 1);
	return since && time_after(jiffies, since + msecs_to_jiffies(LONGEST_REFUSAL_MS));
}

static u32 send_packets(struct sluice_flow *flow, struct net *net, struct dst_entry *dst,
			const struct sluice_burst *burst)
{
	u32 mtu = dst_mtu(dst) - ip_header_size(burst->path) - sizeof(struct udphdr);
	u32 most = READ_ONCE(flow->dev->settings.gso) ? AGGREGATE_BYTES : 0;
	u32 sent = 0;

	while (sent < burst->packets) {
		u32 limit = READ_ONCE(flow->queue_limit);
		u32 queued = sluice_flow_queued(flow);
		struct aggregate run;
		struct sk_buff *skb;

		/* A reply without data is small, and lets the peer's queues drain. */
		if (queued >= limit && (burst->length || !sluice_op_is_reply(burst->op)))
			break;

		/* A shaper may split an aggregate, drop part of it, and report success. */
		if (limit < SLUICE_QUEUE_LIMIT)
			most = 0;

		run = plan(burst, sent, min(most, limit - queued));
		if (run.segment > mtu) {
			sluice_count_add(flow->dev, SLUICE_TX_DROPS, burst->packets - sent);
			return burst->packets;
		}

		skb = build(flow, dst, burst, &run);
		if (!skb) {
			if (run.packets == 1 || burst->payload->faulted)
				break;
			most = 0;
			continue;
		}

		if (transmit(flow, net, dst, skb)) {
			sluice_count_add(flow->dev, SLUICE_WIRE_TX_PACKETS, run.packets);
			sluice_count_add(flow->dev, SLUICE_WIRE_TX_BYTES, run.bytes);
			WRITE_ONCE(flow->refused_at, 0);
			if (limit < SLUICE_QUEUE_LIMIT)
				WRITE_ONCE(flow->queue_limit, limit + run.bytes / 64 + 1);
		} else if (!queued && run.packets == 1 && is_shut_out(flow)) {
			sluice_count(flow->dev, SLUICE_TX_DROPS);
		} else {
			/* Now the queue's size is known: stay below it. */
			WRITE_ONCE(flow->queue_limit, max(queued * 3 / 4, run.bytes / 2));
			break;
		}
		sent += run.packets;
	}
	return sent;
}

/**
 * sluice_roce_send() - put a burst on the wire; see sluice_link_send()
 * @flow: the sending QP
 * @ndev: the interface that has the source address
 * @local: the destination is in the same namespace
 * @burst: the burst
 *
 * Return: how many packets were taken.
 */
u32 sluice_roce_send(struct sluice_flow *flow, const struct net_device *ndev, bool local,
		     const struct sluice_burst *burst)
{
	struct dst_entry *dst = route(flow, ndev, local, burst);
	u32 sent;

	if (!dst) {
		sluice_count_add(flow->dev, SLUICE_TX_DROPS, burst->packets);
		return burst->packets;
	}
	sent = send_packets(flow, dev_net(ndev), dst, burst);
	dst_release(dst);
	return sent;
}
