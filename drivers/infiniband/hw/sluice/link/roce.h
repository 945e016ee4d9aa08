/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The RoCEv2 link: InfiniBand transport packets in UDP, over IPv4 or IPv6. */
#ifndef SLUICE_LINK_ROCE_H
#define SLUICE_LINK_ROCE_H

#include "link/link.h"

void sluice_roce_receive(struct net *net, struct sk_buff *skb);

#endif
