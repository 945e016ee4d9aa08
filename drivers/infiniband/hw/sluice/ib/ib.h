/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * An InfiniBand port, joined back to back to one other by a UDP tunnel.
 *
 * cable.c keeps its physical state, and a subnet manager sets the rest through
 * sma.c. fabric.c carries its bursts, in the format of tunnel.c.
 */
#ifndef SLUICE_IB_IB_H
#define SLUICE_IB_IB_H

#include <linux/percpu_counter.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_smi.h>

#include "link/link.h"

/**
 * struct sluice_plug - where the cable leads; read under RCU
 * @path: the tunnel's IP addresses. The source is unspecified while the interface has none.
 * @local: the peer is in the same namespace
 * @route: the way there
 */
struct sluice_plug {
	struct sluice_path path;
	bool local;
	struct dst_cache route;
};

/* What the performance agent reports. The first four are counted here, on all links. */
enum sluice_traffic {
	SLUICE_SENT_WORDS,
	SLUICE_RECEIVED_WORDS,
	SLUICE_SENT_PACKETS,
	SLUICE_RECEIVED_PACKETS,
	SLUICE_FLOWS,
	SLUICE_LINK_DOWNS = SLUICE_FLOWS,
	SLUICE_RECEIVE_ERRORS,
	SLUICE_SEND_DISCARDS,
	SLUICE_PARTITION_ERRORS,
	SLUICE_TRAFFIC
};

/**
 * struct sluice_ib - an InfiniBand port
 * @dev: its device
 * @node: in the list of all such ports
 * @plug_lock: held to replace @plug
 * @plug: NULL while the cable is pulled
 * @pulse: greets the peer, and notices its silence
 * @heard_at: when the peer last sent anything, in jiffies
 * @traffic: see enum sluice_traffic
 * @lock: protects all that follows, and the device's P_Keys. A leaf, taken with IRQs
 *        off. The data path reads single fields without it.
 * @carrier: the interface works
 * @disabled: a subnet manager has turned the port off
 * @epoch: names this end's attempt to link up; new each time that the link goes down
 * @peer_epoch: the other end's, or 0
 * @link_downs: how often the link has gone down
 * @state: the logical state
 * @info: what a subnet manager has set, and the constants around it
 * @lease_end: when the M_Key's protection lapses, in jiffies; 0 unless it was violated
 * @cleared: each of the traffic counts when it was last reset
 */
struct sluice_ib {
	struct sluice_device *dev;
	struct list_head node;
	struct mutex plug_lock; /* see above */
	struct sluice_plug __rcu *plug;
	struct delayed_work pulse;
	unsigned long heard_at;
	struct percpu_counter traffic[SLUICE_FLOWS];
	spinlock_t lock; /* see above */
	bool carrier;
	bool disabled;
	u32 epoch;
	u32 peer_epoch;
	u64 link_downs;
	enum ib_port_state state;
	struct ib_port_info info;
	unsigned long lease_end;
	u64 cleared[SLUICE_TRAFFIC];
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
extern const struct ib_device_ops sluice_ib_ops;
int sluice_ib_create(struct sluice_device *dev);
void sluice_ib_destroy(struct sluice_device *dev);
void sluice_ib_raise(struct sluice_ib *ib, enum ib_event_type type);
void sluice_ib_set_state(struct sluice_ib *ib, enum ib_port_state state);
enum ib_port_phys_state sluice_ib_physical_state(const struct sluice_ib *ib);

/* sma.c and pma.c. Each turns a copy of a request into its answer. */
void sluice_sma_init(struct sluice_ib *ib);
int sluice_sma_answer(struct sluice_ib *ib, struct ib_smp *smp, bool trusted);
int sluice_pma_answer(struct sluice_ib *ib, struct ib_mad *mad);

/* fabric.c */
void sluice_ib_send(struct sluice_train *train, const struct sluice_burst *burst);
void sluice_ib_receive(struct net *net, struct sk_buff *skb);

#endif
