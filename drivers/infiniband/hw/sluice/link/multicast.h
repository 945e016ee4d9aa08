/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Multicast groups. On RoCE their packets always take the wire, and IP loops them back. */
#ifndef SLUICE_LINK_MULTICAST_H
#define SLUICE_LINK_MULTICAST_H

#include "link/link.h"

int sluice_multicast_attach(struct sluice_device *dev, const struct in6_addr *group, u32 qpn,
			    bool kernel);
int sluice_multicast_detach(struct sluice_device *dev, const struct in6_addr *group, u32 qpn);

/* Under RCU, for a packet that came in by @ndev. */
struct sluice_device *sluice_multicast_device(struct net_device *ndev,
					      const struct in6_addr *group);
void sluice_multicast_deliver(struct net_device *ndev, struct sluice_burst *burst);

/* Under RCU, for a packet that reached an InfiniBand port. */
void sluice_multicast_deliver_to(const struct sluice_device *dev, const struct sluice_burst *burst);

#endif
