// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Nothing in a packet is believed before its length and its ICRC have been checked. */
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
 */
struct reception {
	struct sluice_arrival arrival;
	struct sluice_icrc icrc;
	struct sluice_device *dev;
	const struct sluice_address *address;
};

static void receive_packet(struct reception *reception, const void *packet, u32 size)
{
	struct sluice_device *dev = reception->dev;
	struct sluice_cursor payload;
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
	payload = sluice_cursor_flat(packet + header);
	burst.payload = &payload;
	burst.path = &reception->arrival.path;
	if (reception->address)
		sluice_link_deliver(reception->address, &burst);
	else
		sluice_multicast_deliver(reception->arrival.skb->dev, &burst);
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

	sluice_icrc_begin(&reception.icrc, skb_network_header(skb), udp_hdr(skb));
	while ((packet = sluice_arrival_next(&reception.arrival, reception.dev, &size)))
		receive_packet(&reception, packet, size);
}
