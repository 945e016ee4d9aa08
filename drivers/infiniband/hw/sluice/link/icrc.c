// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <crypto/hash.h>
#include <linux/crc32.h>
#include <linux/ip.h>
#include <net/ipv6.h>

#include "limits.h"
#include "link/icrc.h"
#include "race.h"

/* Below this, saving the FPU's state costs more than vector code gains. */
#define SHORT_DATA	256

/* The crypto API's CRC-32, if it is faster here than the library's tables. */
static struct crypto_shash *accelerated;

static u32 crc_update(u32 crc, const void *data, u32 length)
{
	SHASH_DESC_ON_STACK(desc, accelerated);

	if (!accelerated || length < SHORT_DATA)
		return crc32_le(crc, data, length);

	/* None of these can fail: the state is the CRC itself, and there is no key to miss. */
	desc->tfm = accelerated;
	crypto_shash_import(desc, &crc);
	crypto_shash_update(desc, data, length);
	crypto_shash_export(desc, &crc);
	return crc;
}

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

	crc = crc32_le(~0, icrc->bytes, icrc->length + SLUICE_BTH_SIZE);
	crc = crc_update(crc, packet + SLUICE_BTH_SIZE, size - SLUICE_BTH_SIZE - SLUICE_ICRC_SIZE);
	if (ipv4)
		be16_add_cpu(&ip->id, 1);
	return cpu_to_le32(~crc);
}

static void sum_sample(void *sample)
{
	*(u32 *)sample = crc_update(0, sample, SLUICE_MAX_MTU);
}

/* Carry-less multiplication beats tables on real CPUs and loses on emulated ones. */
int sluice_icrc_init(void)
{
	void *sample __free(kfree) = kzalloc(SLUICE_MAX_MTU, GFP_KERNEL);
	struct crypto_shash *tfm;
	u64 tables;

	if (!sample)
		return -ENOMEM;

	tfm = crypto_alloc_shash("crc32", 0, 0);
	if (IS_ERR(tfm))
		return 0;

	tables = sluice_best_time(sum_sample, sample);
	accelerated = tfm;
	if (crypto_shash_statesize(tfm) != sizeof(u32) ||
	    sluice_best_time(sum_sample, sample) >= tables) {
		accelerated = NULL;
		crypto_free_shash(tfm);
	}
	pr_debug("the ICRC uses %s\n", accelerated ? crypto_shash_driver_name(tfm) : "crc32_le");
	return 0;
}

void sluice_icrc_exit(void)
{
	crypto_free_shash(accelerated);
}
