/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The invariant CRC that ends every RoCEv2 packet. */
#ifndef SLUICE_LINK_ICRC_H
#define SLUICE_LINK_ICRC_H

#include <linux/ipv6.h>
#include <linux/udp.h>

#include "link/packet.h"

/*
 * The headers below the BTH as the ICRC sees them: eight bytes of ones, then IP
 * and UDP with ones in the fields that may change on the way. There is room for
 * the BTH behind them. One of these serves all the packets of an aggregate.
 */
struct sluice_icrc {
	u8 bytes[8 + sizeof(struct ipv6hdr) + sizeof(struct udphdr) + SLUICE_BTH_SIZE] __aligned(8);
	u32 length;
};

void sluice_icrc_begin(struct sluice_icrc *icrc, const void *ip_header, const struct udphdr *udp);
__le32 sluice_icrc_next(struct sluice_icrc *icrc, const void *packet, u32 size);

#endif
