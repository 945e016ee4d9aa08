// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A RoCE port's data path. Multicast always takes the wire, and IP loops it back. */
#include <net/ip.h>
#include <rdma/ib_addr.h>

#include "link/buffer.h"
#include "link/multicast.h"
#include "link/roce/address.h"
#include "link/roce/groups.h"
#include "link/roce/roce.h"

bool sluice_roce_find_way(struct sluice_flow *flow, const struct sluice_burst *burst,
			  struct sluice_way *way)
{
	const struct sluice_address *source = sluice_address_source(flow->dev, burst->path), *local;

	if (!source)
		return false;

	local = sluice_address_find(source->ndev, source->ndev->ifindex, &burst->path->dgid, NULL);
	way->peer = (struct sluice_receiver){ .dev = local ? local->dev : NULL, .address = local };
	way->path = burst->path;
	way->loops_back = false;
	way->carrier = (struct sluice_carrier){
		.path = burst->path,
		.ndev = source->ndev,
		.cache = sluice_service_has(burst->service, SLUICE_DATAGRAM) ? NULL : &flow->route,
		.source_port = cpu_to_be16(rdma_get_udp_sport(burst->path->flow_label, flow->qpn,
							      burst->qpn)),
		.port = cpu_to_be16(ROCE_V2_UDP_DPORT),
		.local = local,
	};
	return true;
}

u32 sluice_roce_prefix(const struct sluice_path *path)
{
	return 0;
}

void sluice_roce_head(struct sluice_aggregate *aggregate, const struct sluice_burst *burst,
		      u32 packet_size, struct sluice_crc *crc)
{
	if (!aggregate->bytes)
		sluice_icrc_begin(&aggregate->icrc, &aggregate->ip, &aggregate->udp);
	sluice_icrc_next(&aggregate->icrc, crc, aggregate->data + aggregate->bytes, packet_size);
}

/* An empty SEND has a frame so short that Ethernet pads it, and must find nothing waiting. */
bool sluice_roce_may_wait(const void *datagram, u32 size)
{
	return size >= SLUICE_BTH_SIZE && !sluice_packet_ends_requests(datagram);
}

bool sluice_roce_admit(struct sluice_arrival *arrival)
{
	struct sluice_receiver *receiver = &arrival->receiver;
	const struct in6_addr *gid = &arrival->path.dgid;
	const struct sk_buff *skb = arrival->skb;
	int ifindex = ip_hdr(skb)->version == IPVERSION ? inet_iif(skb) : inet6_iif(skb);
	const struct sluice_group *group;

	sluice_icrc_begin(&arrival->icrc, skb_network_header(skb), udp_hdr(skb));
	receiver->address = sluice_address_find(receiver->ndev, ifindex, gid, NULL);
	if (receiver->address) {
		receiver->dev = receiver->address->dev;
		return true;
	}

	group = sluice_group_find(receiver->ndev, gid, NULL);
	receiver->dev = group ? group->dev : NULL;
	return group;
}

int sluice_roce_check(struct sluice_arrival *arrival, const void *datagram, u32 size,
		      struct sluice_crc *crc)
{
	if (size < SLUICE_BTH_SIZE + SLUICE_ICRC_SIZE || size > SLUICE_MAX_PACKET)
		return -EPROTO;

	sluice_icrc_next(&arrival->icrc, crc, datagram, size);
	return SLUICE_BTH_SIZE;
}

int sluice_roce_parse(struct sluice_arrival *arrival, const void *datagram, u32 size,
		      struct sluice_burst *burst, struct sluice_path *room)
{
	int header = sluice_packet_parse(burst, datagram, size);

	if (header < 0 || (!arrival->receiver.address && burst->qpn != SLUICE_MULTICAST_QPN))
		return -EPROTO;

	burst->path = &arrival->path;
	return header;
}

static void deliver_to_group(struct net_device *ndev, struct sluice_burst *burst)
{
	const struct sluice_group *group = NULL;

	burst->vlan = rdma_vlan_dev_vlan_id(ndev);
	if (sluice_address_find(ndev, ndev->ifindex, &burst->path->sgid, NULL))
		burst->flags |= SLUICE_BURST_LOOPED;
	while ((group = sluice_group_find(ndev, &burst->path->dgid, group)))
		sluice_multicast_deliver(group->dev, burst);
}

/* The QP may be on any of the devices that have the address. */
void sluice_roce_deliver(const struct sluice_receiver *receiver, struct sluice_burst *burst)
{
	const struct sluice_address *address = receiver->address;
	const struct net_device *ndev;

	if (!address) {
		deliver_to_group(receiver->ndev, burst);
		return;
	}

	ndev = address->ndev;
	do {
		burst->vlan = address->vlan;
		if (sluice_port_deliver(address->dev, burst))
			return;
		address = sluice_address_find(ndev, ndev->ifindex, &address->gid, address);
	} while (address);
	sluice_count(receiver->dev, SLUICE_NO_QP_DROPS);
}

bool sluice_roce_describe(const struct sluice_burst *burst, union rdma_network_hdr *header, u8 *sl)
{
	void *ip = sluice_path_ip_header(burst->path, header,
					 sizeof(struct udphdr) + sluice_burst_size(burst));

	if (sluice_path_is_ipv4(burst->path))
		ip_send_check(ip);
	*sl = sluice_path_is_ipv4(burst->path) ? SLUICE_SL_IPV4 : SLUICE_SL_IPV6;
	return true;
}
