// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The choice of link for each burst, and the direct link itself. */
#include <net/ip.h>
#include <net/sock.h>

#include "link/multicast.h"
#include "link/port.h"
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

/* Leave out the first @packets of a burst, which were accepted before. */
void sluice_burst_trim(struct sluice_burst *burst, u32 packets)
{
	burst->flags &= ~SLUICE_BURST_FIRST;
	burst->psn += packets;
	burst->packets -= packets;
	burst->length -= packets * burst->mtu;
	sluice_cursor_skip(burst->payload, packets * burst->mtu);
}

/* All links end here. On a cable @burst has, or would have, @bytes. */
void sluice_link_arrive(const struct sluice_receiver *receiver, struct sluice_burst *burst,
			u32 bytes)
{
	sluice_count_traffic(receiver->dev, SLUICE_RECEIVED_BYTES, bytes);
	sluice_count_traffic(receiver->dev, SLUICE_RECEIVED_PACKETS, burst->packets);
	receiver->dev->port->deliver(receiver, burst);
}

static void carry(struct sluice_train *train, const struct sluice_way *way,
		  struct sluice_burst *burst, u32 bytes)
{
	struct sluice_device *dev = train->flow->dev, *peer = way->peer.dev;

	if (!peer || !READ_ONCE(dev->settings.direct) || !READ_ONCE(peer->settings.direct)) {
		sluice_train_add(train, &way->carrier, burst);
		return;
	}

	/* The reply may take the wire, and with it this CPU's packet memory. */
	sluice_train_flush(train);
	if (train->stopped)
		return;

	sluice_count_traffic(dev, SLUICE_DIRECT_BURSTS, 1);
	sluice_count_traffic(dev, SLUICE_DIRECT_BYTES, burst->length);
	sluice_link_arrive(&way->peer, burst, bytes);
}

/* The port's own members get their copy once the link has taken its. */
static noinline_for_stack void carry_and_loop(struct sluice_train *train,
					      const struct sluice_way *way,
					      struct sluice_burst *burst, u32 bytes)
{
	struct sluice_cursor payload = *burst->payload;
	struct sluice_burst own = *burst;

	carry(train, way, burst, bytes);
	sluice_train_flush(train);
	if (train->stopped || burst->payload->faulted)
		return;

	own.payload = &payload;
	own.vlan = U16_MAX;
	own.flags |= SLUICE_BURST_LOOPED;
	sluice_multicast_deliver(train->flow->dev, &own);
}

/**
 * sluice_link_send() - carry a burst towards its destination
 * @train: the sender's, which must not have stopped. Packets may be left waiting in
 *         it, for more on the same path or for sluice_train_flush().
 * @burst: the burst, which is spent on return
 *
 * The direct link is a function call: the peer's responder copies straight from
 * the burst's cursor, and its reply arrives before this returns. Bottom halves
 * must be off. If the payload faults, its cursor is marked and the train stops.
 */
void sluice_link_send(struct sluice_train *train, struct sluice_burst *burst)
{
	struct sluice_device *dev = train->flow->dev;
	u32 psn = burst->psn, packets = burst->packets, bytes;
	struct sluice_way *way = &train->way;

	guard(rcu)();
	if (!train->has_way || sluice_service_has(burst->service, SLUICE_DATAGRAM))
		train->has_way = dev->port->find_way(train->flow, burst, way);
	if (!train->has_way || !sluice_port_may_send(dev, train->flow->qpn)) {
		sluice_count_add(dev, SLUICE_TX_DROPS, packets);
		return;
	}

	burst->path = way->path;
	bytes = sluice_path_headers(burst->path) * packets + sluice_burst_size(burst);
	/* Each member of a group reads the payload by itself, and none may get it twice. */
	if (burst->qpn == SLUICE_MULTICAST_QPN &&
	    sluice_cursor_probe(burst->payload, burst->length))
		sluice_train_stop(train, psn, false);
	else if (way->loops_back)
		carry_and_loop(train, way, burst, bytes);
	else
		carry(train, way, burst, bytes);
	if (burst->payload->faulted && !train->stopped) {
		sluice_train_stop(train, psn, false);
		/* A peer that injects faults takes a burst piece by piece. */
		train->doubtful = way->peer.dev && READ_ONCE(way->peer.dev->faults_armed);
	}
	if (!train->stopped) {
		sluice_count_traffic(dev, SLUICE_SENT_BYTES, bytes);
		sluice_count_traffic(dev, SLUICE_SENT_PACKETS, packets);
	}
}
