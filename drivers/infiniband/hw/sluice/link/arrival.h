/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The UDP datagrams of an skb that has arrived: one, or an aggregate of them. */
#ifndef SLUICE_LINK_ARRIVAL_H
#define SLUICE_LINK_ARRIVAL_H

#include "link/link.h"

/**
 * struct sluice_arrival - a walk over them, with bottom halves off
 * @skb: has its IP and UDP headers in the linear part
 * @path: from the IP header
 * @plain: there are neither IP options nor extension headers
 * @offset: of the next datagram's payload
 */
struct sluice_arrival {
	const struct sk_buff *skb;
	struct sluice_path path;
	bool plain;
	u32 offset;
};

void sluice_arrival_start(struct sluice_arrival *arrival, const struct sk_buff *skb);
const void *sluice_arrival_next(struct sluice_arrival *arrival, struct sluice_device *dev,
				u32 *size);
void sluice_arrival_accept(const struct sluice_arrival *arrival, struct sluice_device *dev,
			   struct sluice_burst *burst, u32 size);

#endif
