// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/ip.h>
#include <net/ipv6.h>

#include "link/crc.h"
#include "link/icrc.h"

/* @ip_header must have neither options nor extension headers. */
void sluice_icrc_begin(struct sluice_icrc *icrc, const void *ip_header, const struct udphdr *udp)
{
	struct ipv6hdr *ip6 = (void *)icrc->bytes + 8;
	struct iphdr *ip = (void *)icrc->bytes + 8;
	struct udphdr *masked;

	memset(icrc->bytes, 0xff, 8);
	if (((const struct iphdr *)ip_header)->version == IPVERSION) {
		memcpy(ip, ip_header, sizeof(*ip));
		ip->tos = 0xff;
		ip->ttl = 0xff;
		ip->check = CSUM_MANGLED_0;
		masked = (struct udphdr *)(ip + 1);
	} else {
		memcpy(ip6, ip_header, sizeof(*ip6));
		ip6_flow_hdr(ip6, 0xff, IPV6_FLOWLABEL_MASK);
		ip6->hop_limit = 0xff;
		masked = (struct udphdr *)(ip6 + 1);
	}
	*masked = *udp;
	masked->check = CSUM_MANGLED_0;
	icrc->length = (u8 *)(masked + 1) - icrc->bytes;
}

/**
 * sluice_icrc_next() - compute the ICRC of the next packet
 * @icrc: the lower headers. Their lengths are set for this packet, and the IPv4
 *        identification then rises by one, as it does when GSO splits an skb.
 * @packet: the packet, from its BTH on
 * @size: its length, with the ICRC
 *
 * Return: what the packet's last four bytes must be.
 */
__le32 sluice_icrc_next(struct sluice_icrc *icrc, const void *packet, u32 size)
{
	u8 *bth = icrc->bytes + icrc->length;
	struct udphdr *udp = (struct udphdr *)bth - 1;
	struct ipv6hdr *ip6 = (void *)icrc->bytes + 8;
	struct iphdr *ip = (void *)icrc->bytes + 8;
	bool ipv4 = ip->version == IPVERSION;
	u32 crc;

	udp->len = cpu_to_be16(sizeof(*udp) + size);
	if (ipv4)
		ip->tot_len = cpu_to_be16(sizeof(*ip) + sizeof(*udp) + size);
	else
		ip6->payload_len = udp->len;
	memcpy(bth, packet, SLUICE_BTH_SIZE);
	bth[4] = 0xff;

	crc = sluice_crc(~0, icrc->bytes, icrc->length + SLUICE_BTH_SIZE);
	crc = sluice_crc(crc, packet + SLUICE_BTH_SIZE, size - SLUICE_BTH_SIZE - SLUICE_ICRC_SIZE);
	if (ipv4)
		be16_add_cpu(&ip->id, 1);
	return cpu_to_le32(~crc);
}
