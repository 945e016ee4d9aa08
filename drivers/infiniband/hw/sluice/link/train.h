/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A train is a run of one flow's packets, which leave in as few skbs as UDP
 * segmentation allows. It lives on its sender's stack, and bottom halves stay off
 * from its first burst until the last sluice_train_flush(), which also holds off RCU.
 */
#ifndef SLUICE_LINK_TRAIN_H
#define SLUICE_LINK_TRAIN_H

#include "link/icrc.h"
#include "link/way.h"

struct sluice_flow;

/*
 * The ICRC covers the IPv4 identification. The kernel's segmentation makes that rise, but
 * a NIC's partial one need not while DF is set. This type is one that software interfaces
 * pass on and no NIC offloads, and UDP segmentation ignores it. So the kernel splits the
 * aggregate before any NIC, however many bridges and routers of this host lie between.
 */
#define SLUICE_GSO_NOT_BY_NIC	SKB_GSO_SCTP
/* IP then takes each segment to have the header of SCTP, which is longer by this. */
#define SLUICE_GSO_SLACK	4

/**
 * struct sluice_aggregate - packets for one skb, of one size but for a shorter last one
 * @net: their namespace
 * @dst: their route
 * @data: their bytes
 * @psn: of the first
 * @segment: the size of the first
 * @bytes: the size of all
 * @room: the most that @bytes may become
 * @divisible: IP may fragment them
 * @reliable: its service is
 * @op: the first one's enum sluice_op
 * @multicast: they are for an IP group
 * @ip: the first one's IP header, without its length
 * @udp: likewise
 * @icrc: the sums of their headers
 */
struct sluice_aggregate {
	struct net *net;
	struct dst_entry *dst;
	void *data;
	u32 psn;
	u32 segment;
	u32 bytes;
	u32 room;
	bool divisible;
	bool reliable;
	u8 op;
	bool multicast;
	union {
		struct iphdr v4;
		struct ipv6hdr v6;
	} ip;
	struct udphdr udp;
	struct sluice_icrc icrc;
};

/**
 * struct sluice_train - a sender's packets, and how far they got
 * @flow: the sender
 * @waiting: how many packets are in @aggregate, which is not valid without any
 * @wired: it has been given packets
 * @stopped: packets from @stop_psn on were not taken, and no more will be. A lost
 *           packet counts as taken.
 * @full: that was for lack of room, so they should be offered again after a while
 * @doubtful: some of them may have got through all the same
 * @looped: its multicast has reached this host's members. A sender that offers one
 *          again sets this as it was left.
 * @has_way: @way is known. That of a connected QP holds for all its bursts.
 * @way: see @has_way
 * @stop_psn: see @stopped
 * @aggregate: what has yet to leave
 */
struct sluice_train {
	struct sluice_flow *flow;
	u32 waiting;
	bool wired;
	bool stopped;
	bool full;
	bool doubtful;
	bool looped;
	bool has_way;
	u32 stop_psn;
	struct sluice_way way;
	struct sluice_aggregate aggregate;
};

static inline void sluice_train_start(struct sluice_train *train, struct sluice_flow *flow)
{
	train->flow = flow;
	train->waiting = 0;
	train->has_way = false;
	train->wired = false;
	train->looped = false;
	train->stopped = false;
	train->full = false;
}

static inline void sluice_train_stop(struct sluice_train *train, u32 psn, bool full)
{
	train->stopped = true;
	train->full = full;
	train->doubtful = false;
	train->stop_psn = psn;
}

/* May a datagram of @size follow those that wait? */
static inline bool sluice_train_fits(const struct sluice_train *train, u32 size)
{
	const struct sluice_aggregate *aggregate = &train->aggregate;

	return aggregate->bytes == train->waiting * aggregate->segment &&
	       size <= aggregate->segment && aggregate->bytes + size <= aggregate->room;
}

u32 sluice_train_fill(struct sluice_train *train, const struct sluice_burst *burst, u32 index,
		      u32 prefix);
void sluice_train_add(struct sluice_train *train, const struct sluice_carrier *carrier,
		      const struct sluice_burst *burst);
void __sluice_train_flush(struct sluice_train *train);

static inline void sluice_train_flush(struct sluice_train *train)
{
	if (train->waiting)
		__sluice_train_flush(train);
}

#endif
