/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The RoCEv2 link: InfiniBand transport packets in UDP, over IPv4 or IPv6. */
#ifndef SLUICE_LINK_ROCE_H
#define SLUICE_LINK_ROCE_H

#include "link/link.h"

/*
 * The most that one QP keeps in local queues. It exceeds what the stack holds
 * for an unresolved neighbour, so one dead peer cannot stall a UD QP.
 */
#define SLUICE_QUEUE_LIMIT	SZ_256K

u32 sluice_roce_send(struct sluice_flow *flow, const struct net_device *ndev, bool local,
		     const struct sluice_burst *burst);
void sluice_roce_receive(struct net *net, struct sk_buff *skb);

#endif
