/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * A burst is what the transport and the links exchange: consecutive packets of
 * one message, as decoded headers and a cursor over their payload.
 */
#ifndef SLUICE_LINK_BURST_H
#define SLUICE_LINK_BURST_H

#include "link/service.h"

struct sluice_cursor;
struct sluice_path;

#define SLUICE_PSN_MASK		0xffffff
#define SLUICE_MULTICAST_QPN	0xffffff
#define SLUICE_SRQ_NUMBER_MASK	0xffffff

enum sluice_op {
	SLUICE_OP_NONE,
	/* Requests */
	SLUICE_OP_SEND,
	SLUICE_OP_WRITE,
	SLUICE_OP_READ,
	SLUICE_OP_CMP_SWAP,
	SLUICE_OP_FETCH_ADD,
	SLUICE_OP_ATOMIC_WRITE,
	SLUICE_OP_FLUSH,
	/* Replies */
	SLUICE_OP_ACK,
	SLUICE_OP_READ_DATA,
	SLUICE_OP_ATOMIC_ACK,
	SLUICE_OP_CNP,
};

enum sluice_burst_flags {
	/* The burst begins, or ends, its message. */
	SLUICE_BURST_FIRST = 1 << 0,
	SLUICE_BURST_LAST = 1 << 1,
	/* These four describe the burst's last packet. */
	SLUICE_BURST_IMM = 1 << 2,
	SLUICE_BURST_INV = 1 << 3,
	SLUICE_BURST_SOLICITED = 1 << 4,
	SLUICE_BURST_ACK_REQ = 1 << 5,
	/* On an ACK or an RNR NAK that bit says that the responder is busy with the next PSN. */
	SLUICE_BURST_BUSY = SLUICE_BURST_ACK_REQ,
	/* The network marked it with ECN. */
	SLUICE_BURST_CONGESTED = 1 << 6,
	/* A multicast that the receiving device itself sent. */
	SLUICE_BURST_LOOPED = 1 << 7,
	/* A FLUSH with the ICRC that rxe wants, which goes over the transport headers twice. */
	SLUICE_BURST_SUMMED_TWICE = 1 << 8,

	SLUICE_BURST_ONLY = SLUICE_BURST_FIRST | SLUICE_BURST_LAST,
};

/* The AETH syndrome: a kind, and a value in the low five bits. */
enum sluice_syndrome {
	SLUICE_AETH_VALUE = 0x1f,
	SLUICE_AETH_KIND = 0x60,

	SLUICE_AETH_KIND_ACK = 0x00,
	SLUICE_AETH_KIND_RNR = 0x20,
	SLUICE_AETH_KIND_NAK = 0x60,

	/* This credit count says that the responder does not count credits. */
	SLUICE_AETH_ACK = SLUICE_AETH_KIND_ACK | SLUICE_AETH_VALUE,
	SLUICE_AETH_NAK_SEQUENCE = SLUICE_AETH_KIND_NAK,
	SLUICE_AETH_NAK_INVALID,
	SLUICE_AETH_NAK_ACCESS,
	SLUICE_AETH_NAK_OPERATION,
};

/* A FLUSH's header: the placement types, and a selectivity level. */
enum sluice_feth {
	SLUICE_FETH_GLOBAL = 0x01,
	SLUICE_FETH_PERSISTENT = 0x02,
	SLUICE_FETH_PLACEMENT = 0x0f,
	SLUICE_FETH_WHOLE_REGION = 0x10,
	SLUICE_FETH_LEVEL = 0x30,
};

/**
 * struct sluice_burst - packets of one message
 * @path: the addresses, as the sender sees them
 * @payload: positioned at the burst's first byte
 * @service: an enum sluice_service
 * @op: an enum sluice_op
 * @syndrome: of a reply
 * @flags: enum sluice_burst_flags
 * @pkey: the partition
 * @pkey_index: set on arrival: where the receiver has that
 * @vlan: set on arrival: the VLAN of the local address, or 0xffff
 * @qpn: the destination
 * @psn: of the first packet; only the low 24 bits count
 * @packets: number of packets
 * @mtu: payload bytes in each packet but the last
 * @length: payload bytes in all
 * @imm_data: with SLUICE_BURST_IMM
 * @invalidate_rkey: with SLUICE_BURST_INV
 * @msn: of a reply
 * @feth: of a FLUSH: enum sluice_feth bits
 * @qkey: of a datagram
 * @srq_number: of an XRC request
 * @source_qpn: of a datagram
 * @rkey: of a READ, an atomic, a FLUSH or a WRITE's first packet
 * @remote_length: likewise
 * @remote_addr: likewise
 * @operand: an atomic's value to swap in or add; in its reply, the original value
 * @compare: an atomic's value to compare with
 */
struct sluice_burst {
	const struct sluice_path *path;
	struct sluice_cursor *payload;
	u8 service;
	u8 op;
	u8 syndrome;
	u16 flags;
	u16 pkey;
	u16 pkey_index;
	u16 vlan;
	u32 qpn;
	u32 psn;
	u32 packets;
	u32 mtu;
	u32 length;
	union {
		__be32 imm_data;
		u32 invalidate_rkey;
		u32 msn;
		u32 feth;
	};
	union {
		u32 qkey;
		u32 srq_number;
	};
	u32 source_qpn;
	u32 rkey;
	u32 remote_length;
	u64 remote_addr;
	u64 operand;
	u64 compare;
};

static inline bool sluice_op_is_reply(enum sluice_op op)
{
	return op >= SLUICE_OP_ACK;
}

/* The request is answered by a reply of its own, not by an ACK. */
static inline bool sluice_op_wants_data(enum sluice_op op)
{
	return op >= SLUICE_OP_READ && op <= SLUICE_OP_FLUSH;
}

static inline bool sluice_op_is_atomic(enum sluice_op op)
{
	return op == SLUICE_OP_CMP_SWAP || op == SLUICE_OP_FETCH_ADD ||
	       op == SLUICE_OP_ATOMIC_WRITE;
}

#endif
