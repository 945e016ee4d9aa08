// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <net/inet_ecn.h>
#include <net/ip.h>

#include "link/arrival.h"
#include "link/buffer.h"

void sluice_arrival_start(struct sluice_arrival *arrival, const struct sk_buff *skb)
{
	const struct ipv6hdr *ip6 = ipv6_hdr(skb);
	struct sluice_path *path = &arrival->path;
	const struct iphdr *ip = ip_hdr(skb);

	*arrival = (struct sluice_arrival){
		.skb = skb,
		.offset = skb_transport_offset(skb) + sizeof(struct udphdr),
	};
	if (ip->version == IPVERSION) {
		ipv6_addr_set_v4mapped(ip->saddr, &path->sgid);
		ipv6_addr_set_v4mapped(ip->daddr, &path->dgid);
		path->traffic_class = ip->tos;
		path->hop_limit = ip->ttl;
		arrival->plain = skb_network_header_len(skb) == sizeof(*ip);
		return;
	}
	path->sgid = ip6->saddr;
	path->dgid = ip6->daddr;
	path->flow_label = be32_to_cpu(ip6_flowlabel(ip6));
	path->traffic_class = ipv6_get_dsfield(ip6);
	path->hop_limit = ip6->hop_limit;
	arrival->plain = skb_network_header_len(skb) == sizeof(*ip6) &&
			 !ipv6_addr_v4mapped(&path->sgid) && !ipv6_addr_v4mapped(&path->dgid);
}

/**
 * sluice_arrival_next() - take the next datagram
 * @arrival: the walk
 * @dev: counts one that no packet can be, which ends the walk
 * @size: receives its size, which is at least that of a BTH
 *
 * Return: its payload, which lasts until the next call, or NULL at the end.
 */
const void *sluice_arrival_next(struct sluice_arrival *arrival, struct sluice_device *dev,
				u32 *size)
{
	const struct sk_buff *skb = arrival->skb;
	const void *datagram = NULL;
	u32 offset = arrival->offset;

	if (offset > skb->len)
		return NULL;

	*size = min_t(u32, skb_shinfo(skb)->gso_size ?: U32_MAX, skb->len - offset);
	if (arrival->plain && *size >= SLUICE_BTH_SIZE && *size <= SLUICE_MAX_DATAGRAM)
		datagram = sluice_buffer_view(skb, offset, *size);
	if (!datagram)
		sluice_count(dev, SLUICE_MALFORMED_PACKETS);

	/* One beyond the end, so that an empty skb is told apart from a finished one. */
	arrival->offset = offset + *size < skb->len ? offset + *size : skb->len + 1;
	return datagram;
}

/* A datagram of @size bytes has passed its checks, and has become @burst. */
void sluice_arrival_accept(const struct sluice_arrival *arrival, struct sluice_device *dev,
			   struct sluice_burst *burst, u32 size)
{
	sluice_count(dev, SLUICE_WIRE_RX_PACKETS);
	sluice_count_add(dev, SLUICE_WIRE_RX_BYTES, size);
	if (INET_ECN_is_ce(arrival->path.traffic_class)) {
		sluice_count(dev, SLUICE_ECN_MARKS);
		burst->flags |= SLUICE_BURST_CONGESTED;
	}
}
