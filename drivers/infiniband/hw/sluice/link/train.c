// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each packet of an aggregate already carries the ICRC for the headers that GSO will give it. */
#include <net/inet_ecn.h>
#include <net/ip6_checksum.h>
#include <net/route.h>
#include <net/sch_generic.h>
#include <net/udp.h>
#include <rdma/ib_addr.h>

#include "link/buffer.h"
#include "link/port.h"
#include "memory/cursor.h"

enum {
	/* With its headers an aggregate stays below 64 KiB. */
	AGGREGATE_BYTES = 65000,
	LONGEST_REFUSAL_MS = 100,
	/* Half of what a receive backlog holds by default. The loopback hides its drops. */
	LONGEST_BACKLOG = 500,
};

static bool is_ipv4(const struct sluice_aggregate *aggregate)
{
	return aggregate->ip.v4.version == IPVERSION;
}

static u32 ip_header_size(const struct sluice_aggregate *aggregate)
{
	return is_ipv4(aggregate) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
}

static void set_headers(struct sluice_train *train, const struct sluice_carrier *carrier,
			const struct sluice_burst *burst)
{
	struct sluice_aggregate *aggregate = &train->aggregate;
	struct sluice_path path = *carrier->path;
	union rdma_network_hdr header;

	/* Only a reliable service slows down when it is told of congestion. */
	aggregate->reliable = sluice_service_has(burst->service, SLUICE_RELIABLE);
	path.traffic_class &= ~INET_ECN_MASK;
	if (aggregate->reliable)
		path.traffic_class |= INET_ECN_ECT_0;

	sluice_path_ip_header(&path, &header, 0);
	if (sluice_path_is_ipv4(&path)) {
		aggregate->ip.v4 = header.roce4grh;
		aggregate->ip.v4.id = cpu_to_be16(READ_ONCE(train->flow->ip_id));
	} else {
		memcpy(&aggregate->ip.v6, &header, sizeof(aggregate->ip.v6));
	}
	aggregate->udp = (struct udphdr){ .source = carrier->source_port, .dest = carrier->port };
	aggregate->icrc.covers_id = false;
	aggregate->divisible = carrier->divisible;
	aggregate->op = burst->op;
	aggregate->multicast = rdma_is_multicast_addr(&path.dgid);
}

static bool may_send(const struct sluice_flow *flow, const struct sluice_burst *burst, bool full)
{
	const struct softnet_data *backlog;

	/* This CPU's backlog is no queue to wait for: it empties as soon as the sender ends. */
	backlog = sluice_order_pending(&flow->order[sluice_op_is_reply(burst->op)]);
	if (backlog)
		return backlog == this_cpu_ptr(&softnet_data) &&
		       sluice_order_waiting(backlog) < LONGEST_BACKLOG;

	/* RC's packets without data are small and few, and the peer's own data waits for them. */
	return !full || (!burst->length && sluice_service_has(burst->service, SLUICE_RELIABLE));
}

/*
 * Begin an aggregate with packet @index of @burst, which has @size bytes.
 *
 * Return: false if the rest of the burst is lost, or the train has stopped.
 */
static bool begin(struct sluice_train *train, const struct sluice_carrier *carrier,
		  const struct sluice_burst *burst, u32 index, u32 size)
{
	struct sluice_aggregate *aggregate = &train->aggregate;
	struct sluice_flow *flow = train->flow;
	u32 limit = READ_ONCE(flow->queue_limit);
	u32 queued = sluice_flow_queued(flow);
	u32 most = size;
	int spare;

	if (!may_send(flow, burst, queued >= limit)) {
		sluice_train_stop(train, burst->psn + index, true);
		return false;
	}

	set_headers(train, carrier, burst);
	aggregate->dst = sluice_route(carrier);
	spare = (aggregate->dst ? dst_mtu(aggregate->dst) : 0) - ip_header_size(aggregate) -
		sizeof(struct udphdr) - size;
	if (!aggregate->dst || (spare < 0 && !aggregate->divisible)) {
		sluice_count_add(flow->dev, SLUICE_TX_DROPS, burst->packets - index);
		dst_release(aggregate->dst);
		return false;
	}

	/* A shaper may split an aggregate, drop part of it, and report success. */
	if (spare >= SLUICE_GSO_SLACK && READ_ONCE(flow->dev->settings.gso) &&
	    limit >= SLUICE_QUEUE_LIMIT)
		most = clamp_t(u32, limit - queued, size,
			       min_t(u32, AGGREGATE_BYTES, SLUICE_AGGREGATE_PACKETS * size));

	aggregate->data = sluice_buffer_get(min(most, (burst->packets - index) * size),
					    &aggregate->room);
	aggregate->room = min(aggregate->room, most);
	aggregate->net = dev_net(carrier->ndev);
	aggregate->psn = burst->psn + index;
	aggregate->segment = size;
	aggregate->bytes = 0;
	return true;
}

static void push_headers(struct sk_buff *skb, const struct sluice_aggregate *aggregate, u32 packets)
{
	u32 length = sizeof(struct udphdr) + aggregate->bytes;
	struct ipv6hdr *ip6;
	struct udphdr *udp;
	struct iphdr *ip;

	udp = skb_push(skb, sizeof(*udp));
	skb_reset_transport_header(skb);
	*udp = aggregate->udp;
	udp->len = cpu_to_be16(length);

	skb_push(skb, ip_header_size(aggregate));
	skb_reset_network_header(skb);
	ip = ip_hdr(skb);
	ip6 = ipv6_hdr(skb);
	/* On the way out, the stack fills in the length and the checksum. */
	if (is_ipv4(aggregate)) {
		*ip = aggregate->ip.v4;
		skb->protocol = cpu_to_be16(ETH_P_IP);
		skb->priority = rt_tos2priority(ip->tos);
	} else {
		*ip6 = aggregate->ip.v6;
		skb->protocol = cpu_to_be16(ETH_P_IPV6);
		skb->priority = rt_tos2priority(ipv6_get_dsfield(ip6));
	}
	if (packets == 1)
		return;

	/* Segmentation always writes a UDP checksum, which the ICRC does not cover. */
	skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
	if (is_ipv4(aggregate) && !aggregate->divisible &&
	    !sluice_route_splits_in_full(aggregate->dst))
		skb_shinfo(skb)->gso_type |= SLUICE_GSO_NOT_BY_NIC;
	skb_shinfo(skb)->gso_size = aggregate->segment;
	skb_shinfo(skb)->gso_segs = packets;
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
	udp->check = is_ipv4(aggregate) ? ~udp_v4_check(length, ip->saddr, ip->daddr, 0) :
					  ~udp_v6_check(length, &ip6->saddr, &ip6->daddr, 0);
}

static bool is_unresolved(struct sk_buff *skb)
{
	struct neighbour *neighbour = dst_neigh_lookup_skb(skb_dst(skb), skb);
	bool unresolved = !neighbour || !(READ_ONCE(neighbour->nud_state) & NUD_VALID);

	if (neighbour)
		neigh_release(neighbour);
	return unresolved;
}

/* Make @skb count as the flow's until it has left this host. */
static void charge_to_flow(struct sk_buff *skb, struct sluice_flow *flow,
			   const struct sluice_aggregate *aggregate)
{
	skb_set_owner_w(skb, flow->socket->sk);
	if (sluice_op_is_reply(aggregate->op)) {
		WRITE_ONCE(flow->replied, min_t(u32, flow->replied + skb->truesize, SZ_1G));
	} else if (aggregate->reliable) {
		WRITE_ONCE(flow->replied, 0);
		WRITE_ONCE(flow->unresolved, is_unresolved(skb));
	}

#ifdef CONFIG_XPS
	/* Packets in two transmit queues would overtake each other. */
	if (!READ_ONCE(flow->cpu))
		cmpxchg(&flow->cpu, 0, smp_processor_id() + 1);
	skb->sender_cpu = READ_ONCE(flow->cpu);
#endif
}

/* Takes the aggregate's route. Returns false if memory or a local queue had no room. */
static bool transmit_aggregate(struct sluice_train *train, u32 packets)
{
	const struct sluice_aggregate *aggregate = &train->aggregate;
	struct sluice_flow *flow = train->flow;
	u32 headroom = LL_RESERVED_SPACE(aggregate->dst->dev) + sizeof(aggregate->ip) +
		       sizeof(aggregate->udp);
	struct sk_buff *skb = sluice_buffer_wrap(aggregate->data, aggregate->bytes, headroom);
	/* This host's members have had their copy, and the flow's socket loops none back. */
	struct sock *sk = train->looped ? flow->socket->sk : NULL;
	unsigned int mark = sluice_order_taken(this_cpu_ptr(&softnet_data));
	int result;

	if (!skb) {
		dst_release(aggregate->dst);
		return false;
	}

	push_headers(skb, aggregate, packets);
	skb_dst_set(skb, aggregate->dst);
	charge_to_flow(skb, flow, aggregate);
	skb->ignore_df = aggregate->divisible;
	if (aggregate->divisible && is_ipv4(aggregate)) {
		ip_hdr(skb)->frag_off = 0;
		__ip_select_ident(aggregate->net, ip_hdr(skb), packets);
	}
	result = is_ipv4(aggregate) ? ip_local_out(aggregate->net, sk, skb) :
				      ip6_local_out(aggregate->net, sk, skb);
	/* A requester ignores an acknowledgment that has been overtaken. */
	if (aggregate->op != SLUICE_OP_ACK && aggregate->op != SLUICE_OP_CNP)
		sluice_order_note(&flow->order[sluice_op_is_reply(aggregate->op)], mark);
	train->looped = aggregate->multicast;
	return result != NET_XMIT_DROP && result != -ENOBUFS;
}

static int has_backlog(struct net_device *ndev, struct netdev_nested_priv *unused)
{
	unsigned int i;

	for (i = 0; i < ndev->real_num_tx_queues; i++)
		if (!qdisc_is_empty(rcu_dereference(netdev_get_tx_queue(ndev, i)->qdisc)))
			return true;
	return false;
}

/*
 * A queue that others have filled soon has room again, and RC waits for that. One that
 * goes on refusing while it is empty is a filter, which must not stall the QP for ever.
 */
static bool is_shut_out(struct sluice_flow *flow, struct net_device *ndev, bool reliable)
{
	unsigned long since = READ_ONCE(flow->refused_at);

	if (!since)
		WRITE_ONCE(flow->refused_at, jiffies ?: 1);
	if (!since || !time_after(jiffies, since + msecs_to_jiffies(LONGEST_REFUSAL_MS)))
		return false;
	return !reliable ||
	       !(has_backlog(ndev, NULL) || netdev_walk_all_lower_dev_rcu(ndev, has_backlog, NULL));
}

void __sluice_train_flush(struct sluice_train *train)
{
	const struct sluice_aggregate *aggregate = &train->aggregate;
	struct sluice_flow *flow = train->flow;
	u32 limit = READ_ONCE(flow->queue_limit);
	u32 queued = sluice_flow_queued(flow);
	u32 packets = train->waiting;
	struct net_device *ndev;

	guard(rcu)();
	ndev = READ_ONCE(aggregate->dst->dev);
	train->waiting = 0;
	WRITE_ONCE(flow->ip_id, READ_ONCE(flow->ip_id) + packets);
	if (transmit_aggregate(train, packets)) {
		sluice_count_traffic(flow->dev, SLUICE_WIRE_TX_PACKETS, packets);
		sluice_count_traffic(flow->dev, SLUICE_WIRE_TX_BYTES, aggregate->bytes);
		WRITE_ONCE(flow->refused_at, 0);
		if (limit < SLUICE_QUEUE_LIMIT)
			WRITE_ONCE(flow->queue_limit, limit + aggregate->bytes / 64 + 1);
	} else if (!queued && packets == 1 && is_shut_out(flow, ndev, aggregate->reliable)) {
		sluice_count(flow->dev, SLUICE_TX_DROPS);
	} else {
		/* Now the queue's size is known: stay below it. */
		WRITE_ONCE(flow->queue_limit, max(queued * 3 / 4, aggregate->bytes / 2));
		sluice_train_stop(train, aggregate->psn, true);
		/* An aggregate that is split on its way reports the fate of its last part. */
		train->doubtful = packets > 1;
	}
}

/* The payload has faulted. The packets before that still go out. */
static void abandon(struct sluice_train *train, u32 psn)
{
	if (train->waiting)
		__sluice_train_flush(train);
	else
		dst_release(train->aggregate.dst);
	if (!train->stopped)
		sluice_train_stop(train, psn, false);
}

/* Write @burst behind the packets that wait, which must have the same carrier. */
void sluice_train_add(struct sluice_train *train, const struct sluice_carrier *carrier,
		      const struct sluice_burst *burst)
{
	u32 prefix = train->flow->dev->port->prefix(burst->path);
	u32 index = 0;

	train->wired = true;
	while (index < burst->packets) {
		u32 size = prefix + sluice_packet_shape(burst, index).size;

		if (train->waiting && !sluice_train_fits(train, size))
			__sluice_train_flush(train);
		if (train->stopped ||
		    (!train->waiting && !begin(train, carrier, burst, index, size)))
			return;

		index = sluice_train_fill(train, burst, index, prefix);
		if (burst->payload->faulted) {
			abandon(train, burst->psn + index);
			return;
		}
	}
}
