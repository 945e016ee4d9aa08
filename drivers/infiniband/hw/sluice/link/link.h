/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the transport asks of the links, and the links of the transport. */
#ifndef SLUICE_LINK_LINK_H
#define SLUICE_LINK_LINK_H

#include "device.h"
#include "link/burst.h"
#include "link/order.h"
#include "link/train.h"

/*
 * The most that one QP keeps in local queues. It exceeds what the stack holds
 * for an unresolved neighbour, so one dead peer cannot stall a UD QP.
 */
#define SLUICE_QUEUE_LIMIT	SZ_256K

/**
 * struct sluice_flow - the links' state for one QP
 * @dev: the QP's device
 * @qpn: its number
 * @route: the route of a connected QP
 * @socket: never bound or read; it counts the QP's bytes in local queues
 * @queue_limit: the most bytes that may wait there
 * @refused_at: since when, in jiffies, they have taken nothing; 0 if they took the last skb
 * @replied: the bytes that replies have added there since the last request, up to a limit
 * @order: of its requests, and of its replies that carry data
 * @cpu: one more than the CPU that first sent, whose transmit queue the flow keeps to
 * @unresolved: the next hop's link address was unknown at the last skb
 * @ip_id: the next IPv4 identification; it may repeat, as RoCE is never fragmented
 *
 * A QP's requester and responder may use it at the same time.
 */
struct sluice_flow {
	struct sluice_device *dev;
	u32 qpn;
	struct dst_cache route;
	struct socket *socket;
	u32 queue_limit;
	unsigned long refused_at;
	u32 replied;
	struct sluice_order order[2];
	u32 cpu;
	bool unresolved;
	u16 ip_id;
};

int sluice_flow_init(struct sluice_flow *flow, struct sluice_device *dev);
void sluice_flow_destroy(struct sluice_flow *flow);
u32 sluice_flow_queued(const struct sluice_flow *flow);
bool sluice_flow_holds_requests(const struct sluice_flow *flow);

/* Let go of the route. Nothing may be sending. */
static inline void sluice_flow_reroute(struct sluice_flow *flow)
{
	dst_cache_reset_now(&flow->route);
}

void sluice_burst_trim(struct sluice_burst *burst, u32 packets);
void sluice_link_send(struct sluice_train *train, struct sluice_burst *burst);

/*
 * Hand a burst to the QP that it names, under RCU and with bottom halves off.
 * The transport provides this. It returns false if @dev has no such QP.
 */
bool sluice_transport_receive(struct sluice_device *dev, struct sluice_burst *burst);

#endif
