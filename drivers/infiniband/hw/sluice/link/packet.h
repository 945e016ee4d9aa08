/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The InfiniBand transport headers, from the BTH to the ICRC. */
#ifndef SLUICE_LINK_PACKET_H
#define SLUICE_LINK_PACKET_H

#include "link/burst.h"

enum {
	SLUICE_BTH_SIZE = 12,
	SLUICE_ICRC_SIZE = 4,
	SLUICE_LRH_SIZE = 8,
	/* The most that any port puts before the BTH, within a datagram. */
	SLUICE_LONGEST_PREFIX = 52,
	/* The most that headers and ICRC add to a full payload: BTH, XRCETH, RETH and immediate. */
	SLUICE_PACKET_OVERHEAD = SLUICE_BTH_SIZE + 4 + 16 + 4 + SLUICE_ICRC_SIZE,
};

struct sluice_bth {
	u8 bytes[SLUICE_BTH_SIZE];
};

/**
 * struct sluice_packet - the shape of one packet of a burst
 * @opcode: the BTH opcode
 * @header: bytes before the payload
 * @payload: payload bytes, without padding
 * @size: all bytes, with padding and ICRC
 */
struct sluice_packet {
	u8 opcode;
	u32 header;
	u32 payload;
	u32 size;
};

struct sluice_packet sluice_packet_shape(const struct sluice_burst *burst, u32 index);
u32 sluice_burst_size(const struct sluice_burst *burst);
void sluice_packet_write(void *buffer, const struct sluice_packet *packet,
			 const struct sluice_burst *burst, u32 index);
int sluice_packet_parse(struct sluice_burst *burst, const void *buffer, u32 size);
bool sluice_packet_is_flush(const u8 *bth);
bool sluice_packet_is_unfinished(const u8 *bth);
bool sluice_packet_ends_requests(const u8 *bth);
bool sluice_packet_is_middle(const struct sluice_burst *burst, const void *buffer);

#endif
