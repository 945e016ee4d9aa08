// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The ICRCs of datagrams that have arrived together, in one hold of the vector registers. */
#include <linux/unaligned.h>

#include "link/receive.h"

/* Are @size bytes of headers like those of the datagram @before, but with the next PSN? */
static bool repeats_headers(const void *datagram, const void *before, u32 size)
{
	u32 at, psn_at = size - sizeof(u32);

	for (at = 0; at < psn_at; at += sizeof(u32))
		if (get_unaligned_le32(datagram + at) != get_unaligned_le32(before + at))
			return false;
	return get_unaligned_be32(datagram + at) == get_unaligned_be32(before + at) + 1 &&
	       get_unaligned_be24(datagram + at + 1);
}

/* @crc is the sum of a packet from @bth to its @icrc. See SLUICE_BURST_SUMMED_TWICE. */
static bool icrc_is_right(struct sluice_crc *crc, const void *bth, const void *icrc)
{
	if (likely(~crc->value == get_unaligned_le32(icrc)))
		return true;
	if (!sluice_packet_is_flush(bth))
		return false;

	sluice_crc_add(crc, bth, icrc - bth);
	return ~crc->value == get_unaligned_le32(icrc);
}

/* Take those out of the list that fail. The skb has @left bytes from the first on. */
void sluice_check_datagrams(struct sluice_arrival *arrival, const void **datagrams, u32 count,
			    u32 segment, u32 left)
{
	struct sluice_device *dev = arrival->receiver.dev;
	const void *before = NULL;
	struct sluice_crc crc = {};
	int covered = 0;

	sluice_crc_start(&crc, false);
	for (; count--; datagrams++, left -= segment) {
		const void *datagram = *datagrams;
		u32 size = min(segment, left), end = size - SLUICE_ICRC_SIZE;

		if (covered > 0 && size == segment && repeats_headers(datagram, before, covered)) {
			crc.value = sluice_icrc_step(&arrival->icrc,
						     get_unaligned_be24(before + covered - 3));
		} else {
			covered = dev->port->check(arrival, datagram, size, &crc);
			arrival->icrc.head = crc.value;
		}
		before = datagram;
		if (covered > 0)
			sluice_crc_add(&crc, datagram + covered, end - covered);
		if (covered < 0 ||
		    (covered &&
		     !icrc_is_right(&crc, datagram + covered - SLUICE_BTH_SIZE, datagram + end))) {
			sluice_count(dev, covered < 0 ? SLUICE_MALFORMED_PACKETS :
							SLUICE_ICRC_ERRORS);
			*datagrams = NULL;
		}
	}
	sluice_crc_stop(&crc);
}
