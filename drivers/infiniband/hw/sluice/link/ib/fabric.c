// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What is not for this port's own LID goes down its cable. */
#include "link/ib/cable.h"
#include "link/multicast.h"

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

/* Return: the port of this host that @plug leads to, if it is plugged into ours. */
static struct sluice_ib *neighbour(const struct sluice_ib *ib, const struct sluice_plug *plug)
{
	struct sluice_ib *other;
	struct sluice_plug *back;

	if (!plug->local || plug->port != SLUICE_TUNNEL_PORT)
		return NULL;

	other = sluice_cable_at(ib->dev->ndev, &plug->path.dgid);
	back = other ? rcu_dereference(other->plug) : NULL;
	if (!back || back->port != SLUICE_TUNNEL_PORT)
		return NULL;
	return sluice_path_reverses(&back->path, &plug->path) ? other : NULL;
}

bool sluice_ib_find_way(struct sluice_flow *flow, const struct sluice_burst *burst,
			struct sluice_way *way)
{
	struct sluice_ib *ib = flow->dev->ib, *peer;
	struct sluice_plug *plug = rcu_dereference(ib->plug);
	struct sluice_path *path = &way->inner;
	bool manages = !flow->qpn;

	/* Only QP0 speaks to QP0. */
	if (!plug || manages != !burst->qpn)
		return false;

	*path = *burst->path;
	path->slid = manages && path->dlid == be16_to_cpu(IB_LID_PERMISSIVE) ? path->dlid :
		     sluice_ib_lid(ib) | path_bits(ib, path->path_bits);
	way->path = path;

	peer = is_own(ib, path->dlid) ? ib : neighbour(ib, plug);
	way->peer = (struct sluice_receiver){ .dev = peer ? peer->dev : NULL };
	way->loops_back = is_multicast(path->dlid) && is_addressed(ib, burst);
	way->carrier = sluice_cable_carrier(ib, plug);
	if (peer == ib) {
		way->outer = plug->path;
		way->outer.dgid = plug->path.sgid;
		way->carrier.path = &way->outer;
		way->carrier.port = cpu_to_be16(SLUICE_TUNNEL_PORT);
		way->carrier.cache = NULL;
		way->carrier.local = true;
	}
	return true;
}

void sluice_ib_head(struct sluice_aggregate *aggregate, const struct sluice_burst *burst,
		    u32 packet_size, struct sluice_crc *crc)
{
	sluice_tunnel_head(aggregate->data + aggregate->bytes, burst, packet_size, crc);
}

/* A sender may manage the subnet, so it must have the port that the peer holds. */
static bool is_from_peer(const struct sluice_plug *plug, const struct sluice_arrival *arrival)
{
	return udp_hdr(arrival->skb)->source == cpu_to_be16(plug->port) &&
	       sluice_path_reverses(&plug->path, &arrival->path);
}

/* With the direct link off, a port's packets for itself come through the loopback or the VRF. */
static bool is_from_itself(const struct sluice_plug *plug, const struct sluice_arrival *arrival)
{
	const struct net_device *ndev = arrival->receiver.ndev;

	return udp_hdr(arrival->skb)->source == cpu_to_be16(SLUICE_TUNNEL_PORT) &&
	       ((ndev->flags & IFF_LOOPBACK) || netif_is_l3_master(ndev)) &&
	       ipv6_addr_equal(&arrival->path.sgid, &plug->path.sgid) &&
	       ipv6_addr_equal(&arrival->path.dgid, &plug->path.sgid);
}

bool sluice_ib_admit(struct sluice_arrival *arrival)
{
	struct sluice_ib *ib = sluice_cable_at(arrival->receiver.ndev, &arrival->path.dgid);
	const struct sluice_plug *plug;

	if (!ib)
		return false;

	arrival->receiver.dev = ib->dev;
	plug = rcu_dereference(ib->plug);
	if (!plug)
		return false;
	if (is_from_itself(plug, arrival))
		return true;
	if (!is_from_peer(plug, arrival))
		return false;

	/* Hellos can be held up where data is not, as when the peer is short of memory. */
	WRITE_ONCE(ib->heard_at, jiffies);
	return true;
}

int sluice_ib_check(struct sluice_arrival *arrival, const void *datagram, u32 size,
		    struct sluice_crc *crc)
{
	struct sluice_hello hello;

	if (sluice_tunnel_read_hello(&hello, datagram, size))
		return 0;
	return sluice_tunnel_check(datagram, size, crc);
}

int sluice_ib_parse(struct sluice_arrival *arrival, const void *datagram, u32 size,
		    struct sluice_burst *burst, struct sluice_path *room)
{
	struct sluice_hello hello;

	if (!sluice_tunnel_read_hello(&hello, datagram, size))
		return sluice_tunnel_parse(burst, room, datagram, size);

	sluice_cable_hear(arrival->receiver.dev->ib, &hello);
	return 0;
}

/* The burst's own path may be the sender's, and stays as it is. */
void sluice_ib_deliver(const struct sluice_receiver *receiver, struct sluice_burst *burst)
{
	struct sluice_device *dev = receiver->dev;
	struct sluice_path path = *burst->path;

	if (!is_addressed(dev->ib, burst)) {
		sluice_count(dev, SLUICE_ADDRESS_ERRORS);
		return;
	}

	path.path_bits = is_own(dev->ib, path.dlid) ? path_bits(dev->ib, path.dlid) : 0;
	burst->path = &path;
	burst->vlan = U16_MAX;
	if (is_multicast(path.dlid))
		sluice_multicast_deliver(dev, burst);
	else if (!sluice_port_deliver(dev, burst))
		sluice_count(dev, SLUICE_NO_QP_DROPS);
	burst->path = NULL;
}

bool sluice_ib_describe(const struct sluice_burst *burst, union rdma_network_hdr *header, u8 *sl)
{
	if (burst->path->global)
		sluice_tunnel_grh(&header->ibgrh, burst->path, sluice_packet_shape(burst, 0).size);
	return burst->path->global;
}
