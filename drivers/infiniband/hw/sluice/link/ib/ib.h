/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An InfiniBand port, joined to one other or to a switch by a UDP tunnel.
 *
 * cable.c keeps its physical state, and a subnet manager sets the rest through
 * sma.c. fabric.c carries its bursts, in the format of tunnel.c.
 */
#ifndef SLUICE_LINK_IB_IB_H
#define SLUICE_LINK_IB_IB_H

#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>

#include "link/receive.h"

/**
 * struct sluice_plug - where the cable leads; read under RCU
 * @path: the tunnel's IP addresses. The source is unspecified while the interface has none.
 * @port: the peer's UDP port. Only a switch can have another than SLUICE_TUNNEL_PORT.
 * @local: the peer is in the same namespace and VRF
 * @route: the way there
 */
struct sluice_plug {
	struct sluice_path path;
	u16 port;
	bool local;
	struct dst_cache route;
};

/**
 * struct sluice_ib - an InfiniBand port
 * @dev: its device
 * @plug_lock: held to replace @plug
 * @plug: NULL while the cable is pulled
 * @pulse: greets the peer, and notices its silence
 * @heard_at: when the peer last sent anything, in jiffies
 * @lock: protects all that follows, and the device's state and P_Keys. Taken with IRQs
 *        off. The data path reads single fields without it.
 * @carrier: the interface works
 * @disabled: a subnet manager has turned the port off
 * @epoch: names this end's attempt to link up; new each time that the link goes down
 * @peer_epoch: the other end's, or 0
 * @info: what a subnet manager has set, and the constants around it
 * @lease_end: when the M_Key's protection lapses, in jiffies; 0 unless it was violated
 */
struct sluice_ib {
	struct sluice_device *dev;
	struct mutex plug_lock; /* see above */
	struct sluice_plug __rcu *plug;
	struct delayed_work pulse;
	unsigned long heard_at;
	spinlock_t lock; /* see above */
	bool carrier;
	bool disabled;
	u32 epoch;
	u32 peer_epoch;
	struct ib_port_info info;
	unsigned long lease_end;
};

/* The two halves of a byte of struct ib_port_info. */
#define SLUICE_HIGH_NIBBLE	GENMASK(7, 4)
#define SLUICE_LOW_NIBBLE	GENMASK(3, 0)

static inline u16 sluice_ib_lid(const struct sluice_ib *ib)
{
	return be16_to_cpu(READ_ONCE(ib->info.lid));
}

static inline u8 sluice_ib_lmc(const struct sluice_ib *ib)
{
	return READ_ONCE(ib->info.mkeyprot_resv_lmc) & 7;
}

/* port.c */
extern const struct sluice_port_ops sluice_ib_port;
enum ib_port_phys_state sluice_ib_physical_state(const struct sluice_ib *ib);

/* sma.c, which turns a copy of a request into its answer. */
void sluice_sma_init(struct sluice_ib *ib);
int sluice_sma_answer(struct sluice_device *dev, struct ib_smp *smp, bool trusted);

/* fabric.c */
bool sluice_ib_find_way(struct sluice_flow *flow, const struct sluice_burst *burst,
			struct sluice_way *way);
void sluice_ib_head(struct sluice_aggregate *aggregate, const struct sluice_burst *burst,
		    u32 packet_size, struct sluice_crc *crc);
bool sluice_ib_admit(struct sluice_arrival *arrival);
int sluice_ib_check(struct sluice_arrival *arrival, const void *datagram, u32 size,
		    struct sluice_crc *crc);
int sluice_ib_parse(struct sluice_arrival *arrival, const void *datagram, u32 size,
		    struct sluice_burst *burst, struct sluice_path *room);
void sluice_ib_deliver(const struct sluice_receiver *receiver, struct sluice_burst *burst);
bool sluice_ib_describe(const struct sluice_burst *burst, union rdma_network_hdr *header, u8 *sl);

#endif
