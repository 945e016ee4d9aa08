// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Nothing in a packet is believed before its length and its ICRC have been checked.
 * Those of one message that lie in a row then go to the transport as one burst.
 */
#include <linux/unaligned.h>
#include <net/ip.h>
#include <uapi/rdma/sluice-abi.h>

#include "link/address.h"
#include "link/arrival.h"
#include "link/buffer.h"
#include "link/multicast.h"
#include "link/roce.h"
#include "memory/cursor.h"

/**
 * struct reception - what the packets of one skb share
 * @arrival: the skb
 * @icrc: the lower headers, ready for the next packet
 * @dev: the device that counts the packets
 * @address: the destination, unless that is a multicast group
 * @burst: checked packets that wait for the rest of their message, if it has any
 * @payload: theirs
 */
struct reception {
	struct sluice_arrival arrival;
	struct sluice_icrc icrc;
	struct sluice_device *dev;
	const struct sluice_address *address;
	struct sluice_burst burst;
	struct sluice_cursor payload;
};

/* A packet in the middle of a message has only a BTH before its payload. */
#define GAP	(SLUICE_ICRC_SIZE + SLUICE_BTH_SIZE)

static void deliver(struct reception *reception)
{
	struct sluice_burst *burst = &reception->burst;

	if (!burst->packets)
		return;

	burst->payload = &reception->payload;
	burst->path = &reception->arrival.path;
	if (reception->address)
		sluice_link_deliver(reception->address, burst);
	else
		sluice_multicast_deliver(reception->arrival.skb->dev, burst);
	burst->packets = 0;
}

/* Can a packet follow the last of @burst in the same burst? */
static bool is_open(const struct sluice_burst *burst)
{
	return !(burst->flags & ~(SLUICE_BURST_FIRST | SLUICE_BURST_CONGESTED)) &&
	       burst->mtu >= 256 && is_power_of_2(burst->mtu) &&
	       burst->length == burst->packets * burst->mtu;
}

/* Add @next to the waiting burst if it is its next packet, in the message and in memory. */
static bool join(struct reception *reception, const struct sluice_burst *next, const void *payload)
{
	struct sluice_burst *burst = &reception->burst;

	if (!burst->packets || next->qpn != burst->qpn || next->service != burst->service ||
	    next->op != burst->op || next->pkey != burst->pkey ||
	    next->psn != ((burst->psn + burst->packets) & SLUICE_PSN_MASK) ||
	    (next->flags & SLUICE_BURST_FIRST) || !next->length || next->length > burst->mtu ||
	    payload != reception->payload.flat + burst->packets * (burst->mtu + GAP))
		return false;

	reception->payload.shift = ilog2(burst->mtu);
	reception->payload.gap = GAP;
	burst->flags |= next->flags;
	burst->length += next->length;
	burst->packets++;
	return true;
}

static void receive_packet(struct reception *reception, const void *packet, u32 size)
{
	struct sluice_device *dev = reception->dev;
	struct sluice_burst burst;
	int header;

	if (size < SLUICE_BTH_SIZE + SLUICE_ICRC_SIZE || size > SLUICE_MAX_PACKET) {
		sluice_count(dev, SLUICE_MALFORMED_PACKETS);
		return;
	}
	if (sluice_icrc_next(&reception->icrc, packet, size) !=
	    get_unaligned((const __le32 *)(packet + size - SLUICE_ICRC_SIZE))) {
		sluice_count(dev, SLUICE_ICRC_ERRORS);
		return;
	}

	header = sluice_packet_parse(&burst, packet, size);
	if (header < 0 || (!reception->address && burst.qpn != SLUICE_MULTICAST_QPN)) {
		sluice_count(dev, SLUICE_MALFORMED_PACKETS);
		return;
	}

	sluice_arrival_accept(&reception->arrival, dev, &burst, size);
	if (!join(reception, &burst, packet + header)) {
		deliver(reception);
		reception->burst = burst;
		reception->burst.mtu = burst.length;
		reception->payload = sluice_cursor_flat(packet + header);
	}
	if (!is_open(&reception->burst) || sluice_buffer_is_copy(packet))
		deliver(reception);
}

static bool find_receiver(struct reception *reception, struct net *net, const struct sk_buff *skb)
{
	int ifindex = ip_hdr(skb)->version == IPVERSION ? inet_iif(skb) : inet6_iif(skb);
	const struct in6_addr *gid = &reception->arrival.path.dgid;
	struct ib_device *ibdev;

	reception->address = sluice_address_find(net, ifindex, gid, NULL);
	reception->dev = reception->address ? reception->address->dev :
					      sluice_multicast_device(skb->dev, gid);
	if (reception->dev)
		return true;

	ibdev = ib_device_get_by_netdev(skb->dev, SLUICE_DRIVER_ID);
	if (ibdev) {
		sluice_count(to_sluice(ibdev), SLUICE_ADDRESS_ERRORS);
		ib_device_put(ibdev);
	}
	return false;
}

/* Take in a datagram for the RoCEv2 port, or an aggregate of them. The caller keeps @skb. */
void sluice_roce_receive(struct net *net, struct sk_buff *skb)
{
	struct reception reception;
	const void *packet;
	u32 size;

	guard(rcu)();
	sluice_arrival_start(&reception.arrival, skb);
	if (!find_receiver(&reception, net, skb))
		return;

	reception.burst.packets = 0;
	sluice_icrc_begin(&reception.icrc, skb_network_header(skb), udp_hdr(skb));
	while ((packet = sluice_arrival_next(&reception.arrival, reception.dev, &size)))
		receive_packet(&reception, packet, size);
	deliver(&reception);
}
