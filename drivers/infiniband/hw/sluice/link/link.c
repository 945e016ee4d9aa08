// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The choice of link for each burst, and the direct link itself. */
#include <net/ip.h>
#include <net/sock.h>

#include "ib/ib.h"
#include "link/address.h"
#include "link/link.h"
#include "memory/cursor.h"

int sluice_flow_init(struct sluice_flow *flow, struct sluice_device *dev)
{
	int err, off = 0;

	err = dst_cache_init(&flow->route, GFP_KERNEL_ACCOUNT);
	if (err)
		return err;

	/* Queued packets keep the socket, so it must not be in a namespace that can die. */
	err = sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, &flow->socket);
	if (err) {
		dst_cache_destroy(&flow->route);
		return err;
	}

	/* For a multicast that is offered again; see transmit_aggregate(). */
	ip_setsockopt(flow->socket->sk, SOL_IP, IP_MULTICAST_LOOP, KERNEL_SOCKPTR(&off),
		      sizeof(off));
	flow->dev = dev;
	flow->queue_limit = SLUICE_QUEUE_LIMIT;
	flow->ip_id = get_random_u16();
	return 0;
}

void sluice_flow_destroy(struct sluice_flow *flow)
{
	sock_release(flow->socket);
	dst_cache_destroy(&flow->route);
}

/* Bytes that the flow has sent and that have yet to leave this host. */
u32 sluice_flow_queued(const struct sluice_flow *flow)
{
	return sk_wmem_alloc_get(flow->socket->sk);
}

/* Are requests waiting in a local queue? Waiting for a neighbour is waiting for the network. */
bool sluice_flow_holds_requests(const struct sluice_flow *flow)
{
	return !READ_ONCE(flow->unresolved) && sluice_flow_queued(flow) > READ_ONCE(flow->replied);
}

/* Give an arriving burst to its QP, on whichever device with @address has it. */
void sluice_link_deliver(const struct sluice_address *address, struct sluice_burst *burst)
{
	const struct net_device *ndev = address->ndev;
	struct sluice_device *first = address->dev;

	do {
		burst->vlan = address->vlan;
		if (READ_ONCE(address->dev->active) &&
		    sluice_transport_receive(address->dev, burst))
			return;
		address = sluice_address_find(dev_net(ndev), ndev->ifindex, &address->gid, address);
	} while (address);

	sluice_count(first, SLUICE_NO_QP_DROPS);
}

static void send_on_wire(struct sluice_train *train, const struct net_device *ndev, bool local,
			 const struct sluice_burst *burst)
{
	struct sluice_flow *flow = train->flow;
	const struct sluice_carrier carrier = {
		.path = burst->path,
		.ndev = ndev,
		.cache = burst->service == SLUICE_UD ? NULL : &flow->route,
		.source_port = cpu_to_be16(rdma_get_udp_sport(burst->path->flow_label, flow->qpn,
							      burst->qpn)),
		.port = cpu_to_be16(ROCE_V2_UDP_DPORT),
		.local = local,
	};

	sluice_train_add(train, &carrier, burst);
}

/*
 * Return: true if @burst is to take the direct link to a device of this host. The
 * caller then delivers it, unless the train has stopped.
 */
bool sluice_link_goes_direct(struct sluice_train *train, const struct sluice_device *to,
			     const struct sluice_burst *burst)
{
	struct sluice_device *dev = train->flow->dev;

	if (!READ_ONCE(dev->settings.direct) || !READ_ONCE(to->settings.direct))
		return false;

	/* The reply may take the wire, and with it this CPU's packet memory. */
	sluice_train_flush(train);
	if (!train->stopped) {
		sluice_count(dev, SLUICE_DIRECT_BURSTS);
		sluice_count_add(dev, SLUICE_DIRECT_BYTES, burst->length);
	}
	return true;
}

static void send_by_ip(struct sluice_train *train, struct sluice_burst *burst)
{
	struct sluice_device *dev = train->flow->dev;
	const struct sluice_address *source, *local;

	source = sluice_address_source(dev, burst->path);
	if (!source || !READ_ONCE(dev->active)) {
		sluice_count_add(dev, SLUICE_TX_DROPS, burst->packets);
		return;
	}

	local = sluice_address_find(dev_net(source->ndev), source->ndev->ifindex,
				    &burst->path->dgid, NULL);
	if (!local || !sluice_link_goes_direct(train, local->dev, burst))
		send_on_wire(train, source->ndev, local, burst);
	else if (!train->stopped)
		sluice_link_deliver(local, burst);
}

/**
 * sluice_link_send() - carry a burst towards its destination
 * @train: the sender's, which must not have stopped. Packets may be left waiting in
 *         it, for more on the same path or for sluice_train_flush().
 * @burst: the burst, which the receiver may change
 *
 * The direct link is a function call: the peer's responder copies straight from
 * the burst's cursor, and its reply arrives before this returns. Bottom halves
 * must be off. If the payload's key fails, the cursor is marked and the train stops.
 */
void sluice_link_send(struct sluice_train *train, struct sluice_burst *burst)
{
	u32 psn = burst->psn;

	guard(rcu)();
	if (burst->path->infiniband)
		sluice_ib_send(train, burst);
	else
		send_by_ip(train, burst);
	if (burst->payload->faulted && !train->stopped)
		sluice_train_stop(train, psn, false);
}
