/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause) */
/*
 * The interface between sluice.ko and its libibverbs provider.
 *
 * Every structure has one layout on 32-bit and 64-bit machines. The interface
 * grows only by appending to requests and responses, and by giving a meaning to
 * reserved fields, which must be zero until then. The module refuses a request
 * with non-zero bytes that it does not know, and cuts a response to the size
 * that the caller has room for.
 */
#ifndef SLUICE_ABI_H
#define SLUICE_ABI_H

#include <linux/types.h>

/* The id that libibverbs matches on, and that every ioctl carries: "SLCE". */
#define SLUICE_DRIVER_ID	0x534c4345

/*
 * The device's uverbs_abi_ver. It never changes, and lies above the numbers that
 * rxe's provider accepts, as that one also claims devices by their name.
 */
#define SLUICE_UVERBS_ABI	3

/* Raised once in each release that adds to this file. */
#define SLUICE_ABI_VERSION	2

/**
 * struct sluice_context_req - driver data of GET_CONTEXT
 * @abi_version: the provider's SLUICE_ABI_VERSION
 * @reserved: zero
 */
struct sluice_context_req {
	__u32 abi_version;
	__u32 reserved;
};

/**
 * struct sluice_context_resp - the versions that the module serves
 * @abi_version: the module's SLUICE_ABI_VERSION
 * @oldest_abi_version: the oldest provider that it works with
 *
 * The provider judges the pair, so that it can say which side to upgrade.
 */
struct sluice_context_resp {
	__u32 abi_version;
	__u32 oldest_abi_version;
};

/* Ids from 1 << 12 on are the driver's own in the uverbs ioctl interface. */
enum sluice_method {
	/* On UVERBS_OBJECT_QP: look at the send and receive rings again. */
	SLUICE_METHOD_QP_KICK = 1 << 12,
	/*
	 * On UVERBS_OBJECT_CQ: completions were consumed, so there is room. It returns
	 * only once the events of all entries so far are on the channel.
	 */
	SLUICE_METHOD_CQ_KICK = 1 << 12,
	/* On UVERBS_OBJECT_CQ, since version 2: do some of the context's deferred work. */
	SLUICE_METHOD_CQ_WORK,
	/* On UVERBS_OBJECT_DM, since version 2: say where to map it. */
	SLUICE_METHOD_DM_QUERY = 1 << 12,
};

enum sluice_attr {
	/* The only attribute of the methods on a QP or CQ: its handle. */
	SLUICE_ATTR_KICK_HANDLE = 1 << 12,
	/* Output of UVERBS_METHOD_QUERY_CONTEXT: a sluice_context_resp. */
	SLUICE_ATTR_QUERY_CONTEXT_RESP = 1 << 12,
	/* Input and output of SLUICE_METHOD_DM_QUERY: the handle, and a sluice_dm_resp. */
	SLUICE_ATTR_DM_HANDLE = 1 << 12,
	SLUICE_ATTR_DM_RESP,
};

enum sluice_ring_state {
	/* The QP's state does not allow posting to this ring. */
	SLUICE_RING_CLOSED,
	SLUICE_RING_OPEN,
	/* The CQ overran, or the SRQ's record was corrupt. Nothing more will move. */
	SLUICE_RING_FAILED,
	/* The kernel has let go of the ring, as it does when the device is removed. */
	SLUICE_RING_GONE,
};

/* When the provider is to kick, after it has stored its count. */
enum sluice_kick {
	SLUICE_KICK_NEVER,
	SLUICE_KICK_NOW,
	/*
	 * Send rings only: now, or else when the program polls an empty CQ or arms
	 * one. The kernel looks at the ring by itself within a millisecond or so.
	 */
	SLUICE_KICK_BEFORE_WAITING,
};

enum sluice_cq_arm {
	SLUICE_CQ_ARM_SOLICITED = 1 << 0,
	SLUICE_CQ_ARM_NEXT = 1 << 1,
};

/**
 * struct sluice_ring_record - the doorbell record at the start of each ring
 * @producer: count of entries ever written; stored with release ordering
 * @announcing: CQs with a channel only, since version 2. Not zero from before an entry
 *              shows until its event, if it has one, is on the channel. A provider that
 *              has taken entries and then finds it set kicks the CQ before it returns.
 * @freed: send rings only; the provider's. The entries before it may be written again.
 * @reserved0: keeps the two sides on separate cache lines
 * @consumer: count of entries ever taken; stored with release ordering
 * @srq_taken: send rings only, since version 2. The kernel adds one for each receive
 *             that the QP takes from its SRQ, whether or not it ever completes.
 * @reserved1: keeps the two sides on separate cache lines
 * @kick: an enum sluice_kick; not zero while the kernel would miss the next update
 * @state: an enum sluice_ring_state, written by the kernel
 * @arm: CQs only. The provider ORs in enum sluice_cq_arm bits, with a full
 *       fence; the kernel clears the word when it raises the event.
 * @work: CQs only, since version 2. Not zero if work of one of the CQ's QPs may be
 *        waiting for a CPU. A provider that finds the CQ empty then calls
 *        SLUICE_METHOD_CQ_WORK, which clears it. The work is done even if it does not.
 * @strict: send rings only, since version 2. Not zero in strict mode, where the provider
 *          frees a slot only when it polls that WQE's completion, or a later one.
 * @reserved2: zero
 * @polled: work rings only; the provider's. How far the program has seen completions.
 * @srq_polled: send rings only; the provider's. Those of @srq_taken that it has given back.
 * @starved: with @strict. The provider sets it and kicks when it refuses a post because the
 *           ring is full of unsignalled WQEs. The kernel clears it.
 * @reserved3: zero
 *
 * Entries follow the record. Both counts wrap at 2^32, and count N names entry
 * N % entries. A ring is full at producer - consumer == entries. The counts of a
 * new ring need not be zero, and RESET empties a QP's rings by moving @consumer.
 *
 * After it stores its count, the provider issues a full fence, reads @kick, and
 * calls the object's kick method if that is set. The kernel sets @kick, issues
 * a full fence and reads the count again. An SRQ never asks for a kick.
 */
struct sluice_ring_record {
	__u32 producer;
	__u32 announcing;
	__u32 freed;
	__u32 reserved0[13];
	__u32 consumer;
	__u32 srq_taken;
	__u32 reserved1[14];
	__u32 kick;
	__u32 state;
	__u32 arm;
	__u32 work;
	__u32 strict;
	__u32 reserved2[11];
	__u32 polled;
	__u32 srq_polled;
	__u32 starved;
	__u32 reserved3[13];
};

/**
 * struct sluice_ring_info - where to find a ring
 * @mmap_offset: offset for a shared mapping of the uverbs file
 * @mmap_size: length of that mapping
 * @entries: a power of two; 0 if the object has no such ring
 * @stride: bytes from one entry to the next
 */
struct sluice_ring_info {
	__aligned_u64 mmap_offset;
	__aligned_u64 mmap_size;
	__u32 entries;
	__u32 stride;
};

/* Response of CREATE_CQ, RESIZE_CQ, CREATE_SRQ and a MODIFY_SRQ that resizes. */
struct sluice_ring_resp {
	struct sluice_ring_info ring;
};

struct sluice_create_qp_resp {
	struct sluice_ring_info sq;
	struct sluice_ring_info rq;
};

struct sluice_create_ah_resp {
	__u32 ah_number;
	__u32 reserved;
};

/**
 * struct sluice_dm_resp - where to find device memory
 * @mmap_offset: offset for a shared mapping of the uverbs file
 * @mmap_size: length of that mapping
 * @length: the bytes that were allocated, from its start
 */
struct sluice_dm_resp {
	__aligned_u64 mmap_offset;
	__aligned_u64 mmap_size;
	__aligned_u64 length;
};

struct sluice_sge {
	__aligned_u64 addr;
	__u32 length;
	__u32 lkey;
};

enum sluice_wqe_opcode {
	SLUICE_WQE_SEND,
	SLUICE_WQE_SEND_IMM,
	SLUICE_WQE_SEND_INV,
	SLUICE_WQE_WRITE,
	SLUICE_WQE_WRITE_IMM,
	SLUICE_WQE_READ,
	SLUICE_WQE_CMP_SWAP,
	SLUICE_WQE_FETCH_ADD,
	/* Carries its eight bytes as inline data or in SGEs. */
	SLUICE_WQE_ATOMIC_WRITE,
	SLUICE_WQE_LOCAL_INV,
	/* Binds of a type 1 and of a type 2 memory window. */
	SLUICE_WQE_BIND_MW1,
	SLUICE_WQE_BIND_MW2,
	/* Refused on a user's QP. */
	SLUICE_WQE_REG_MR,
	/* Since version 2. It has no payload. */
	SLUICE_WQE_FLUSH,
};

enum sluice_wqe_flags {
	SLUICE_WQE_FENCE = 1 << 0,
	SLUICE_WQE_SIGNALED = 1 << 1,
	SLUICE_WQE_SOLICITED = 1 << 2,
	SLUICE_WQE_INLINE = 1 << 3,
};

struct sluice_wqe_atomic {
	__aligned_u64 compare_add;
	__aligned_u64 swap;
};

/* Only the kernel's QP1 goes by pkey_index; any other QP has its own. */
struct sluice_wqe_ud {
	__u32 ah_number;
	__u32 qpn;
	__u32 qkey;
	__u32 pkey_index;
};

/**
 * struct sluice_wqe_bind - the rest of a bind or a fast registration
 * @length: of the range that starts at the WQE's remote_addr
 * @mw_rkey: the window's key; its low eight bits are ignored
 * @mr_lkey: the region to bind to; ignored when a type 1 bind has no length
 * @access: IB_UVERBS_ACCESS_* bits
 * @reserved: zero
 * @user_handle: the provider's; ignored by the kernel
 */
struct sluice_wqe_bind {
	__aligned_u64 length;
	__u32 mw_rkey;
	__u32 mr_lkey;
	__u32 access;
	__u32 reserved;
	__aligned_u64 user_handle;
};

/**
 * struct sluice_wqe_flush - the rest of a FLUSH
 * @length: of the range that starts at the WQE's remote_addr
 * @placement: enum ibv_placement_type bits
 * @whole_region: 1 to flush all that the key covers in place of the range, or 0
 * @reserved: ignored
 */
struct sluice_wqe_flush {
	__u32 length;
	__u8 placement;
	__u8 whole_region;
	__u16 reserved;
};

/**
 * struct sluice_wqe_xrc - where a request of an XRC initiator goes
 * @operands: the room of an atomic's, or a FLUSH's
 * @srq_number: an SRQ in the target's domain; 24 bits
 */
struct sluice_wqe_xrc {
	__u8 operands[16];
	__u32 srq_number;
};

/**
 * struct sluice_send_wqe - an entry of a send ring
 * @wr_id: returned in the completion
 * @opcode: an enum sluice_wqe_opcode
 * @flags: enum sluice_wqe_flags. The kernel applies the QP's sq_sig_all. Since
 *         version 2 it sets SLUICE_WQE_SIGNALED before it consumes a WQE that failed.
 * @num_sge: count of struct sluice_sge that follow; 0 with SLUICE_WQE_INLINE
 * @inline_length: count of bytes that follow with SLUICE_WQE_INLINE
 * @imm_data: immediate data, in network byte order
 * @invalidate_rkey: the key of SEND_INV and LOCAL_INV
 * @rkey: the remote key; for a bind, the new key, of which the low eight bits count
 * @remote_addr: the remote address; for a bind, the start of the window
 * @atomic: operands of CMP_SWAP and FETCH_ADD
 * @ud: destination of a datagram
 * @bind: operands of a bind
 * @flush: operands of a FLUSH
 * @xrc: on an XRC initiator, since version 2; not in a bind or a LOCAL_INV
 * @reserved: room for later operations
 *
 * Fields that the opcode does not use are ignored.
 */
struct sluice_send_wqe {
	__aligned_u64 wr_id;
	__u8 opcode;
	__u8 flags;
	__u16 num_sge;
	__u32 inline_length;
	union {
		__be32 imm_data;
		__u32 invalidate_rkey;
	};
	__u32 rkey;
	__aligned_u64 remote_addr;
	union {
		struct sluice_wqe_atomic atomic;
		struct sluice_wqe_ud ud;
		struct sluice_wqe_bind bind;
		struct sluice_wqe_flush flush;
		struct sluice_wqe_xrc xrc;
		__u8 reserved[32];
	};
};

/* An entry of a receive ring or an SRQ. num_sge struct sluice_sge follow. */
struct sluice_recv_wqe {
	__aligned_u64 wr_id;
	__u32 num_sge;
	__u32 reserved;
};

/**
 * struct sluice_cqe - an entry of a completion ring
 * @wr_id: from the WQE
 * @timestamp: CLOCK_MONOTONIC in nanoseconds, on a CQ created with
 *             IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION
 * @qpn: the QP that completed the work
 * @byte_len: as in struct ibv_wc
 * @imm_data: immediate data, in network byte order
 * @invalidated_rkey: the key that a SEND_INV invalidated
 * @src_qp: the sender of a datagram
 * @status: an enum ibv_wc_status
 * @opcode: an enum ibv_wc_opcode
 * @wc_flags: enum ibv_wc_flags
 * @sl: as in struct ibv_wc
 * @pkey_index: as in struct ibv_wc
 * @slid: as in struct ibv_wc
 * @dlid_path_bits: as in struct ibv_wc
 * @reserved: zero
 * @sq_count: of a send, since version 2: the send ring's count just after its WQE
 * @srq_number: of a receive, since version 2: its XRC SRQ, or else 0
 * @kernel: zero in a mapped ring
 */
struct sluice_cqe {
	__aligned_u64 wr_id;
	__aligned_u64 timestamp;
	__u32 qpn;
	__u32 byte_len;
	union {
		__be32 imm_data;
		__u32 invalidated_rkey;
	};
	__u32 src_qp;
	__u8 status;
	__u8 opcode;
	__u8 wc_flags;
	__u8 sl;
	__u16 pkey_index;
	__u16 slid;
	__u8 dlid_path_bits;
	__u8 reserved[3];
	union {
		__u32 sq_count;
		__u32 srq_number;
	};
	__aligned_u64 kernel[2];
};

#endif /* SLUICE_ABI_H */
