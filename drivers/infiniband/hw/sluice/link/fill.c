// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Writing a burst's packets into an aggregate. Each byte is summed as it is copied. */
#include <linux/unaligned.h>

#include "link/port.h"
#include "memory/cursor.h"

static void write_headers(struct sluice_train *train, const struct sluice_burst *burst, u32 index,
			  const struct sluice_packet *packet, void *bth, struct sluice_crc *crc)
{
	sluice_packet_write(bth, packet, burst, index);
	train->flow->dev->port->head(&train->aggregate, burst, packet->size, crc);
	train->aggregate.icrc.head = crc->value;
	if (packet->header == SLUICE_BTH_SIZE)
		return;

	sluice_crc_add(crc, bth + SLUICE_BTH_SIZE, packet->header - SLUICE_BTH_SIZE);
	if (unlikely(burst->flags & SLUICE_BURST_SUMMED_TWICE))
		sluice_crc_add(crc, bth, packet->header);
}

/* Copy @words of headers that end with @psn, and give the copy the next PSN. */
static void repeat_headers(__be32 *to, const __be32 *from, u32 words, u32 psn)
{
	while (--words)
		*to++ = *from++;
	*to = cpu_to_be32((psn + 1) & SLUICE_PSN_MASK);
}

/* Write packets of @burst from @index on, as long as they fit. Return: the first that is not. */
u32 sluice_train_fill(struct sluice_train *train, const struct sluice_burst *burst, u32 index,
		      u32 prefix)
{
	struct sluice_packet packet = sluice_packet_shape(burst, index);
	struct sluice_aggregate *aggregate = &train->aggregate;
	struct sluice_crc crc;
	bool repeats = false;

	sluice_crc_start(&crc, true);
	do {
		void *datagram = aggregate->data + aggregate->bytes;
		void *payload = datagram + prefix + packet.header;
		u32 size = prefix + packet.size, pad = -packet.payload & 3;

		if (repeats) {
			repeat_headers(datagram, datagram - size, (prefix + SLUICE_BTH_SIZE) / 4,
				       burst->psn + index - 1);
			crc.value = sluice_icrc_step(&aggregate->icrc, burst->psn + index - 1);
		} else {
			write_headers(train, burst, index, &packet, datagram + prefix, &crc);
		}
		if (sluice_cursor_sum(burst->payload, payload, packet.payload, &crc))
			break;
		if (pad)
			sluice_crc_add(&crc, payload + packet.payload, pad);
		put_unaligned_le32(~crc.value, datagram + size - SLUICE_ICRC_SIZE);

		aggregate->bytes += size;
		train->waiting++;
		if (++index == burst->packets)
			break;
		/* All between the first and the last are alike, and as a rule have only a BTH. */
		repeats = index > 1 && index < burst->packets - 1 &&
			  packet.header == SLUICE_BTH_SIZE;
		if (!repeats)
			packet = sluice_packet_shape(burst, index);
	} while (sluice_train_fits(train, prefix + packet.size));
	sluice_cursor_release(burst->payload);
	sluice_crc_stop(&crc);
	return index;
}
