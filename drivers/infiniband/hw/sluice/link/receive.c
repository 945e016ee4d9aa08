// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Nothing in a packet is believed before its length and its ICRC have been checked.
 * Those of one message then go to the transport as one burst.
 */
#include <net/inet_ecn.h>
#include <net/ip.h>

#include "link/buffer.h"
#include "link/receive.h"
#include "memory/cursor.h"

/**
 * struct reception - checked packets that wait for the rest of their message
 * @arrival: their skb
 * @burst: they, if it has any
 * @payload: theirs
 * @path: theirs, if it is not the skb's
 * @prefix: the bytes before the BTH in their datagrams
 * @first: the datagram of the first of them
 * @bytes: the size of all their datagrams
 */
struct reception {
	struct sluice_arrival arrival;
	struct sluice_burst burst;
	struct sluice_cursor payload;
	struct sluice_path path;
	u32 prefix;
	const void *first;
	u32 bytes;
};

/* Return: false if there are IP options or extension headers, which no packet has. */
static bool read_ip_header(struct sluice_path *path, const struct sk_buff *skb)
{
	const struct ipv6hdr *ip6 = ipv6_hdr(skb);
	const struct iphdr *ip = ip_hdr(skb);

	*path = (struct sluice_path){};
	if (ip->version == IPVERSION) {
		ipv6_addr_set_v4mapped(ip->saddr, &path->sgid);
		ipv6_addr_set_v4mapped(ip->daddr, &path->dgid);
		path->traffic_class = ip->tos;
		path->hop_limit = ip->ttl;
		return skb_network_header_len(skb) == sizeof(*ip);
	}
	path->sgid = ip6->saddr;
	path->dgid = ip6->daddr;
	path->flow_label = be32_to_cpu(ip6_flowlabel(ip6));
	path->traffic_class = ipv6_get_dsfield(ip6);
	path->hop_limit = ip6->hop_limit;
	return skb_network_header_len(skb) == sizeof(*ip6) && !ipv6_addr_v4mapped(&path->sgid) &&
	       !ipv6_addr_v4mapped(&path->dgid);
}

static void deliver_waiting(struct reception *reception)
{
	struct sluice_arrival *arrival = &reception->arrival;
	struct sluice_device *dev = arrival->receiver.dev;
	struct sluice_burst *burst = &reception->burst;
	u32 packets = burst->packets;

	if (!packets)
		return;

	sluice_count_traffic(dev, SLUICE_WIRE_RX_PACKETS, packets);
	sluice_count_traffic(dev, SLUICE_WIRE_RX_BYTES, reception->bytes);
	if (INET_ECN_is_ce(arrival->path.traffic_class)) {
		sluice_count_add(dev, SLUICE_ECN_MARKS, packets);
		burst->flags |= SLUICE_BURST_CONGESTED;
	}
	reception->bytes += (sluice_path_headers(burst->path) - reception->prefix) * packets;
	sluice_link_arrive(&arrival->receiver, burst, reception->bytes);
	burst->packets = 0;
}

/* Can a packet follow the last of @burst in the same burst? */
static bool is_open(const struct sluice_burst *burst)
{
	return !(burst->flags & ~SLUICE_BURST_FIRST) && burst->op != SLUICE_OP_NONE &&
	       burst->mtu >= 256 && is_power_of_2(burst->mtu) &&
	       burst->length == burst->packets * burst->mtu;
}

/*
 * Is @next the packet that follows @burst in its message? One with immediate data or a key
 * stays by itself, so that a refusal for those names its own PSN.
 */
static bool continues(const struct sluice_burst *next, const struct sluice_burst *burst)
{
	return next->qpn == burst->qpn && next->service == burst->service &&
	       next->op == burst->op && next->pkey == burst->pkey &&
	       next->srq_number == burst->srq_number &&
	       next->psn == ((burst->psn + burst->packets) & SLUICE_PSN_MASK) &&
	       !(next->flags & (SLUICE_BURST_FIRST | SLUICE_BURST_IMM | SLUICE_BURST_INV)) &&
	       next->length && next->length <= burst->mtu &&
	       (next->path == burst->path || sluice_path_equal(next->path, burst->path));
}

/* Most packets are such, and need not be parsed. */
static bool is_middle(const struct reception *reception, const void *datagram, u32 size)
{
	u32 prefix = reception->prefix;

	return size == prefix + SLUICE_BTH_SIZE + reception->burst.mtu + SLUICE_ICRC_SIZE &&
	       sluice_packet_is_middle(&reception->burst, datagram + prefix) &&
	       (!prefix || !memcmp(datagram, reception->first, prefix));
}

/* A datagram of @size has @length bytes of payload at @piece, which is in the list of them all. */
static void join_waiting(struct reception *reception, const void *const *piece, u32 length,
			 u32 size)
{
	struct sluice_burst *burst = &reception->burst;

	reception->payload.pieces = piece - burst->packets;
	reception->payload.shift = ilog2(burst->mtu);
	reception->bytes += size;
	burst->length += length;
	burst->packets++;
}

static void start_waiting(struct reception *reception, const struct sluice_burst *first,
			  const void *payload, u32 size)
{
	reception->burst = *first;
	reception->burst.mtu = first->length;
	reception->burst.payload = &reception->payload;
	reception->payload = sluice_cursor_flat(payload);
	reception->prefix = reception->arrival.receiver.dev->port->prefix(first->path);
	reception->bytes = size;
	if (first->path != &reception->arrival.path) {
		reception->path = *first->path;
		reception->burst.path = &reception->path;
	}
}

/* A datagram has passed its check. Its place in the list goes to its payload. */
static void receive_datagram(struct reception *reception, const void **datagram, u32 size)
{
	struct sluice_device *dev = reception->arrival.receiver.dev;
	struct sluice_burst burst __uninitialized;
	struct sluice_path path __uninitialized;
	int header;

	if (reception->burst.packets && is_middle(reception, *datagram, size)) {
		*datagram += reception->prefix + SLUICE_BTH_SIZE;
		join_waiting(reception, datagram, reception->burst.mtu, size);
		return;
	}

	header = dev->port->parse(&reception->arrival, *datagram, size, &burst, &path);
	if (header < 0)
		sluice_count(dev, SLUICE_MALFORMED_PACKETS);
	if (header <= 0) {
		deliver_waiting(reception);
		return;
	}

	*datagram += header;
	if (reception->burst.packets && continues(&burst, &reception->burst)) {
		reception->burst.flags |= burst.flags;
		join_waiting(reception, datagram, burst.length, size);
	} else {
		deliver_waiting(reception);
		start_waiting(reception, &burst, *datagram, size);
		reception->first = *datagram - header;
	}
	if (!is_open(&reception->burst))
		deliver_waiting(reception);
}

/* The skb has @left bytes from the first of these on. */
static void receive_run(struct reception *reception, const void **datagrams, u32 count,
			u32 segment, u32 left)
{
	sluice_check_datagrams(&reception->arrival, datagrams, count, segment, left);
	for (; count--; datagrams++, left -= segment) {
		if (*datagrams)
			receive_datagram(reception, datagrams, min(segment, left));
		else
			deliver_waiting(reception);
	}
	deliver_waiting(reception);
}

/* Return: false if they are of a size that no packet has. */
static bool receive_datagrams(struct reception *reception, struct sk_buff *skb)
{
	u32 offset = skb_transport_offset(skb) + sizeof(struct udphdr);
	u32 segment = min_t(u32, skb_shinfo(skb)->gso_size ?: U32_MAX, skb->len - offset);
	const void **datagrams;
	u32 count;

	if (segment < SLUICE_BTH_SIZE || segment > SLUICE_MAX_DATAGRAM)
		return false;

	for (; offset < skb->len; offset += count * segment) {
		count = sluice_buffer_view(skb, offset, segment, &datagrams);
		if (!count)
			return false;
		receive_run(reception, datagrams, count, segment, skb->len - offset);
	}
	return true;
}

/* It counts for the port that it was meant for, or else for the interface's. */
static void count_refusal(const struct sluice_port_ops *kind,
			  const struct sluice_receiver *receiver)
{
	struct sluice_device *dev = receiver->dev ?: sluice_port_get(kind, receiver->ndev);

	if (dev)
		sluice_count(dev, SLUICE_ADDRESS_ERRORS);
	if (dev && !receiver->dev)
		ib_device_put(&dev->ibdev);
}

/* A VRF puts itself in the place of its interface. */
static struct net_device *ingress_of(const struct sk_buff *skb)
{
	int ifindex = ip_hdr(skb)->version == IPVERSION ? IPCB(skb)->iif : IP6CB(skb)->iif;

	if (!netif_is_l3_master(skb->dev))
		return skb->dev;
	return dev_get_by_index_rcu(dev_net(skb->dev), ifindex) ?: skb->dev;
}

/* With bottom halves off. The caller keeps @skb. */
void sluice_receive_skb(const struct sluice_port_ops *kind, struct sk_buff *skb)
{
	struct reception reception __uninitialized;
	struct sluice_arrival *arrival = &reception.arrival;
	bool plain = read_ip_header(&arrival->path, skb);

	guard(rcu)();
	arrival->skb = skb;
	arrival->icrc.covers_id = false;
	arrival->receiver = (struct sluice_receiver){ .ndev = ingress_of(skb) };
	if (!kind->admit(arrival)) {
		count_refusal(kind, &arrival->receiver);
		return;
	}

	reception.burst.packets = 0;
	if (!plain || !receive_datagrams(&reception, skb))
		sluice_count(arrival->receiver.dev, SLUICE_MALFORMED_PACKETS);
}
