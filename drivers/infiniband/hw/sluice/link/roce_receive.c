// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Nothing in a packet is believed before its length and its ICRC have been checked. */
#include <linux/unaligned.h>
#include <net/inet_ecn.h>
#include <net/ip.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "link/address.h"
#include "link/buffer.h"
#include "link/icrc.h"
#include "link/multicast.h"
#include "link/roce.h"
#include "memory/cursor.h"

/**
 * struct arrival - what the packets of one skb share
 * @path: from the IP header
 * @icrc: the lower headers, ready for the next packet
 * @dev: the device that counts the packets
 * @address: the destination, unless that is a multicast group
 * @ndev: the interface that they came in by
 */
struct arrival {
	struct sluice_path path;
	struct sluice_icrc icrc;
	struct sluice_device *dev;
	const struct sluice_address *address;
	struct net_device *ndev;
};

/* Returns false if there are IP options or extension headers, which RoCEv2 forbids. */
static bool read_path(struct sluice_path *path, const struct sk_buff *skb)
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

static void receive_packet(struct arrival *arrival, const void *packet, u32 size)
{
	__le32 expected = sluice_icrc_next(&arrival->icrc, packet, size);
	struct sluice_device *dev = arrival->dev;
	struct sluice_cursor payload;
	struct sluice_burst burst;
	int header;

	if (get_unaligned((const __le32 *)(packet + size - SLUICE_ICRC_SIZE)) != expected) {
		sluice_count(dev, SLUICE_ICRC_ERRORS);
		return;
	}

	header = sluice_packet_parse(&burst, packet, size);
	if (header < 0 || (!arrival->address && burst.qpn != SLUICE_MULTICAST_QPN)) {
		sluice_count(dev, SLUICE_MALFORMED_PACKETS);
		return;
	}
	/* The port is a full member of the default partition, and of no other. */
	if ((burst.pkey & IB_DEFAULT_PKEY_PARTIAL) != IB_DEFAULT_PKEY_PARTIAL) {
		sluice_count(dev, SLUICE_PKEY_ERRORS);
		return;
	}

	sluice_count(dev, SLUICE_WIRE_RX_PACKETS);
	sluice_count_add(dev, SLUICE_WIRE_RX_BYTES, size);
	if (INET_ECN_is_ce(arrival->path.traffic_class)) {
		sluice_count(dev, SLUICE_ECN_MARKS);
		burst.flags |= SLUICE_BURST_CONGESTED;
	}

	payload = sluice_cursor_flat(packet + header);
	burst.payload = &payload;
	burst.path = &arrival->path;
	if (arrival->address)
		sluice_link_deliver(arrival->address, &burst);
	else
		sluice_multicast_deliver(arrival->ndev, &burst);
}

static bool find_receiver(struct arrival *arrival, struct net *net, const struct sk_buff *skb)
{
	int ifindex = ip_hdr(skb)->version == IPVERSION ? inet_iif(skb) : inet6_iif(skb);
	const struct in6_addr *gid = &arrival->path.dgid;
	struct ib_device *ibdev;

	arrival->ndev = skb->dev;
	arrival->address = sluice_address_find(net, ifindex, gid, NULL);
	arrival->dev = arrival->address ? arrival->address->dev :
					  sluice_multicast_device(skb->dev, gid);
	if (arrival->dev)
		return true;

	ibdev = ib_device_get_by_netdev(skb->dev, SLUICE_DRIVER_ID);
	if (ibdev) {
		sluice_count(to_sluice(ibdev), SLUICE_ADDRESS_ERRORS);
		ib_device_put(ibdev);
	}
	return false;
}

/*
 * Take in a datagram for the RoCEv2 port, or an aggregate of them. Its IP and UDP
 * headers are in the linear part. The caller keeps @skb.
 */
void sluice_roce_receive(struct net *net, struct sk_buff *skb)
{
	u32 offset = skb_transport_offset(skb) + sizeof(struct udphdr);
	u32 segment = skb_shinfo(skb)->gso_size ?: skb->len - offset;
	struct arrival arrival;
	bool plain;

	guard(rcu)();
	plain = read_path(&arrival.path, skb);
	if (!find_receiver(&arrival, net, skb))
		return;

	if (plain)
		sluice_icrc_begin(&arrival.icrc, skb_network_header(skb), udp_hdr(skb));
	do {
		u32 size = min(segment, skb->len - offset);
		const void *packet = NULL;

		if (plain && size >= SLUICE_BTH_SIZE + SLUICE_ICRC_SIZE &&
		    size <= SLUICE_MAX_PACKET)
			packet = sluice_buffer_view(skb, offset, size);
		if (!packet) {
			sluice_count(arrival.dev, SLUICE_MALFORMED_PACKETS);
			return;
		}
		receive_packet(&arrival, packet, size);
		offset += size;
	} while (offset < skb->len);
}
