// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A fabric of two ports: what is not for this one's own LID goes to the other. */
#include "ib/cable.h"
#include "link/arrival.h"
#include "link/multicast.h"
#include "memory/cursor.h"

static bool is_multicast(u16 lid)
{
	return lid >= be16_to_cpu(IB_MULTICAST_LID_BASE) && lid != be16_to_cpu(IB_LID_PERMISSIVE);
}

static u16 path_bits(const struct sluice_ib *ib, u16 lid)
{
	return lid & (BIT(sluice_ib_lmc(ib)) - 1);
}

static bool is_own(const struct sluice_ib *ib, u16 lid)
{
	return lid && lid - path_bits(ib, lid) == sluice_ib_lid(ib);
}

/* Whichever port has the SA is also known by a GUID of the SA's. */
static bool is_own_gid(const struct sluice_ib *ib, const struct in6_addr *address)
{
	union ib_gid gid;

	memcpy(&gid, address, sizeof(gid));
	return gid.global.interface_id == cpu_to_be64(IB_SA_WELL_KNOWN_GUID) ||
	       (gid.global.interface_id == ib->dev->ibdev.node_guid &&
		gid.global.subnet_prefix == READ_ONCE(ib->info.gid_prefix));
}

static bool is_addressed(const struct sluice_ib *ib, const struct sluice_burst *burst)
{
	const struct sluice_path *path = burst->path;

	if (!burst->qpn)
		return !burst->source_qpn && !path->global &&
		       (path->dlid == be16_to_cpu(IB_LID_PERMISSIVE) || is_own(ib, path->dlid));
	if (is_multicast(path->dlid))
		return path->global && burst->qpn == SLUICE_MULTICAST_QPN;
	return is_own(ib, path->dlid) && (!path->global || is_own_gid(ib, &path->dgid));
}

/* The size of a burst on a cable, in words of four bytes. */
static u32 words_of(const struct sluice_burst *burst)
{
	u32 routing = sluice_tunnel_prefix(burst->path) - SLUICE_TUNNEL_SIZE;
	u32 bytes = routing * burst->packets + sluice_packet_shape(burst, 0).size;

	if (burst->packets > 1)
		bytes += sluice_packet_shape(burst, burst->packets - 1).size +
			 sluice_packet_shape(burst, 1).size * (burst->packets - 2);
	return bytes / 4;
}

static void tally(struct percpu_counter *counter, u32 n)
{
	percpu_counter_add_batch(counter, n, SZ_16M);
}

/* All links end here. The burst's own path is the sender's, and stays as it is. */
static void arrive(struct sluice_ib *ib, const struct sluice_burst *sent, u32 words)
{
	struct sluice_path path = *sent->path;
	struct sluice_burst burst = *sent;

	if (READ_ONCE(ib->state) < (burst.qpn ? IB_PORT_ARMED : IB_PORT_INIT)) {
		sluice_count(ib->dev, SLUICE_NO_QP_DROPS);
		return;
	}
	if (!is_addressed(ib, &burst)) {
		sluice_count(ib->dev, SLUICE_ADDRESS_ERRORS);
		return;
	}

	tally(&ib->traffic[SLUICE_RECEIVED_WORDS], words);
	tally(&ib->traffic[SLUICE_RECEIVED_PACKETS], burst.packets);
	path.path_bits = is_own(ib, path.dlid) ? path_bits(ib, path.dlid) : 0;
	burst.path = &path;
	burst.vlan = U16_MAX;
	if (is_multicast(path.dlid))
		sluice_multicast_deliver_to(ib->dev, &burst);
	else if (!sluice_transport_receive(ib->dev, &burst))
		sluice_count(ib->dev, SLUICE_NO_QP_DROPS);
}

/* Return: the port of this host that @plug leads to, if it is plugged into ours. */
static struct sluice_ib *neighbour(const struct sluice_ib *ib, const struct sluice_plug *plug)
{
	struct sluice_ib *other;
	struct sluice_plug *back;

	other = plug->local ? sluice_cable_at(dev_net(ib->dev->ndev), &plug->path.dgid) : NULL;
	back = other ? rcu_dereference(other->plug) : NULL;
	return back && sluice_path_reverses(&back->path, &plug->path) ? other : NULL;
}

static void carry(struct sluice_train *train, struct sluice_plug *plug,
		  const struct sluice_burst *burst, u32 words)
{
	struct sluice_ib *ib = train->flow->dev->ib;
	bool loops = is_own(ib, burst->path->dlid);
	struct sluice_ib *to = loops ? ib : neighbour(ib, plug);
	struct sluice_carrier carrier;
	struct sluice_path loop;

	if (to && sluice_link_goes_direct(train, to->dev, burst)) {
		if (!train->stopped)
			arrive(to, burst, words);
		return;
	}

	carrier = sluice_cable_carrier(ib, plug);
	if (loops) {
		loop = plug->path;
		loop.dgid = loop.sgid;
		carrier.path = &loop;
		carrier.cache = NULL;
		carrier.local = true;
	}
	sluice_train_add(train, &carrier, burst);
}

/* See sluice_link_send(). */
void sluice_ib_send(struct sluice_train *train, const struct sluice_burst *offered)
{
	struct sluice_ib *ib = train->flow->dev->ib;
	struct sluice_plug *plug = rcu_dereference(ib->plug);
	struct sluice_cursor payload = *offered->payload;
	struct sluice_path path = *offered->path;
	struct sluice_burst burst = *offered;
	bool manages = !train->flow->qpn;
	u32 words;

	/* Only QP0 speaks to QP0, and only it may speak before the port is active. */
	if (!plug || manages != !burst.qpn ||
	    READ_ONCE(ib->state) < (manages ? IB_PORT_INIT : IB_PORT_ACTIVE)) {
		sluice_count_add(ib->dev, SLUICE_TX_DROPS, burst.packets);
		return;
	}

	path.slid = manages && path.dlid == be16_to_cpu(IB_LID_PERMISSIVE) ? path.dlid :
		    sluice_ib_lid(ib) | path_bits(ib, path.path_bits);
	burst.path = &path;
	words = words_of(&burst);
	carry(train, plug, &burst, words);
	/* This port's own members get their copy once the cable has taken its. */
	if (is_multicast(path.dlid))
		sluice_train_flush(train);
	if (train->stopped || burst.payload->faulted)
		return;

	tally(&ib->traffic[SLUICE_SENT_WORDS], words);
	tally(&ib->traffic[SLUICE_SENT_PACKETS], burst.packets);
	if (is_multicast(path.dlid) && is_addressed(ib, &burst)) {
		burst.payload = &payload;
		burst.flags |= SLUICE_BURST_LOOPED;
		sluice_multicast_deliver_to(ib->dev, &burst);
	}
}

static void receive_datagram(struct sluice_ib *ib, const struct sluice_arrival *arrival,
			     const void *datagram, u32 size)
{
	struct sluice_cursor payload;
	struct sluice_hello hello;
	struct sluice_burst burst;
	struct sluice_path path;
	int header;

	if (sluice_tunnel_read_hello(&hello, datagram, size)) {
		sluice_cable_hear(ib, &hello);
		return;
	}

	header = sluice_tunnel_parse(&burst, &path, datagram, size);
	if (header < 0) {
		sluice_count(ib->dev,
			     header == -EBADMSG ? SLUICE_ICRC_ERRORS : SLUICE_MALFORMED_PACKETS);
		return;
	}

	sluice_arrival_accept(arrival, ib->dev, &burst, size);
	payload = sluice_cursor_flat(datagram + header);
	burst.payload = &payload;
	arrive(ib, &burst, (size - SLUICE_TUNNEL_SIZE) / 4);
}

/*
 * A sender may manage the subnet, so it must have the port that the peer's kernel holds.
 * With the direct link off, a port's packets for itself come back through the loopback.
 */
static bool is_expected(const struct sluice_ib *ib, const struct sluice_arrival *arrival)
{
	const struct sluice_plug *plug = rcu_dereference(ib->plug);
	const struct sluice_path *path = &arrival->path;

	if (udp_hdr(arrival->skb)->source != cpu_to_be16(SLUICE_TUNNEL_PORT))
		return false;
	return plug && (sluice_path_reverses(&plug->path, path) ||
			((arrival->skb->dev->flags & IFF_LOOPBACK) &&
			 ipv6_addr_equal(&path->sgid, &plug->path.sgid) &&
			 ipv6_addr_equal(&path->dgid, &plug->path.sgid)));
}

/* Take in a datagram for the tunnel's port, or an aggregate of them. The caller keeps @skb. */
void sluice_ib_receive(struct net *net, struct sk_buff *skb)
{
	struct sluice_arrival arrival;
	const void *datagram;
	struct sluice_ib *ib;
	u32 size;

	guard(rcu)();
	sluice_arrival_start(&arrival, skb);
	ib = sluice_cable_at(net, &arrival.path.dgid) ?: sluice_cable_on(skb->dev);
	if (!ib)
		return;
	if (!is_expected(ib, &arrival)) {
		sluice_count(ib->dev, SLUICE_ADDRESS_ERRORS);
		return;
	}

	/* Hellos can be held up where data is not, as when the peer is short of memory. */
	if (!ipv6_addr_equal(&arrival.path.sgid, &arrival.path.dgid))
		WRITE_ONCE(ib->heard_at, jiffies);
	while ((datagram = sluice_arrival_next(&arrival, ib->dev, &size)))
		receive_datagram(ib, &arrival, datagram, size);
}
