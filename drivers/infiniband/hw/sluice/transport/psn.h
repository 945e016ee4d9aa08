/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Packet sequence numbers have 24 bits on the wire. Inside the transport they
 * have 32 and simply wrap; a received one is widened to lie near a known one.
 */
#ifndef SLUICE_TRANSPORT_PSN_H
#define SLUICE_TRANSPORT_PSN_H

#include <linux/bitops.h>
#include <linux/minmax.h>

/* The PSN within 2^23 of @near that has the same low 24 bits as @psn. */
static inline u32 sluice_psn_widen(u32 psn, u32 near)
{
	return near + sign_extend32(psn - near, 23);
}

static inline bool sluice_psn_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

/* Even an empty message takes a packet. @mtu is a power of two. */
static inline u32 sluice_packets_for(u32 length, u32 mtu)
{
	return length ? ((length - 1) >> __ffs(mtu)) + 1 : 1;
}

#endif
