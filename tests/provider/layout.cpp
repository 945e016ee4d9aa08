// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Pins the ABI. This file is compiled for 64 and for 32 bits, and so includes no C library.
// A line here may change only to let a request or a response grow at its end.
#include <rdma/sluice-abi.h>

// NOLINTBEGIN(bugprone-macro-parentheses): a type and a member cannot have them
#define PIN(type, field, offset, size)                                                             \
    static_assert(__builtin_offsetof(type, field) == (offset) && sizeof(type{}.field) == (size))
// NOLINTEND(bugprone-macro-parentheses)

static_assert(sizeof(sluice_context_req) == 8);
PIN(sluice_context_req, abi_version, 0, 4);
PIN(sluice_context_req, reserved, 4, 4);

static_assert(sizeof(sluice_context_resp) == 8);
PIN(sluice_context_resp, abi_version, 0, 4);
PIN(sluice_context_resp, oldest_abi_version, 4, 4);

static_assert(sizeof(sluice_ring_record) == 256);
PIN(sluice_ring_record, producer, 0, 4);
PIN(sluice_ring_record, announcing, 4, 4);
PIN(sluice_ring_record, freed, 8, 4);
PIN(sluice_ring_record, consumer, 64, 4);
PIN(sluice_ring_record, srq_taken, 68, 4);
PIN(sluice_ring_record, kick, 128, 4);
PIN(sluice_ring_record, state, 132, 4);
PIN(sluice_ring_record, arm, 136, 4);
PIN(sluice_ring_record, work, 140, 4);
PIN(sluice_ring_record, strict, 144, 4);
PIN(sluice_ring_record, polled, 192, 4);
PIN(sluice_ring_record, srq_polled, 196, 4);
PIN(sluice_ring_record, starved, 200, 4);

static_assert(sizeof(sluice_ring_info) == 24);
PIN(sluice_ring_info, mmap_offset, 0, 8);
PIN(sluice_ring_info, mmap_size, 8, 8);
PIN(sluice_ring_info, entries, 16, 4);
PIN(sluice_ring_info, stride, 20, 4);

static_assert(sizeof(sluice_ring_resp) == 24);
PIN(sluice_ring_resp, ring, 0, 24);

static_assert(sizeof(sluice_create_qp_resp) == 48);
PIN(sluice_create_qp_resp, sq, 0, 24);
PIN(sluice_create_qp_resp, rq, 24, 24);

static_assert(sizeof(sluice_create_ah_resp) == 8);
PIN(sluice_create_ah_resp, ah_number, 0, 4);

static_assert(sizeof(sluice_dm_resp) == 24);
PIN(sluice_dm_resp, mmap_offset, 0, 8);
PIN(sluice_dm_resp, mmap_size, 8, 8);
PIN(sluice_dm_resp, length, 16, 8);

static_assert(sizeof(sluice_sge) == 16);
PIN(sluice_sge, addr, 0, 8);
PIN(sluice_sge, length, 8, 4);
PIN(sluice_sge, lkey, 12, 4);

static_assert(sizeof(sluice_send_wqe) == 64);
PIN(sluice_send_wqe, wr_id, 0, 8);
PIN(sluice_send_wqe, opcode, 8, 1);
PIN(sluice_send_wqe, flags, 9, 1);
PIN(sluice_send_wqe, num_sge, 10, 2);
PIN(sluice_send_wqe, inline_length, 12, 4);
PIN(sluice_send_wqe, imm_data, 16, 4);
PIN(sluice_send_wqe, invalidate_rkey, 16, 4);
PIN(sluice_send_wqe, rkey, 20, 4);
PIN(sluice_send_wqe, remote_addr, 24, 8);
PIN(sluice_send_wqe, atomic.compare_add, 32, 8);
PIN(sluice_send_wqe, atomic.swap, 40, 8);
PIN(sluice_send_wqe, ud.ah_number, 32, 4);
PIN(sluice_send_wqe, ud.qpn, 36, 4);
PIN(sluice_send_wqe, ud.qkey, 40, 4);
PIN(sluice_send_wqe, ud.pkey_index, 44, 4);
PIN(sluice_send_wqe, bind.length, 32, 8);
PIN(sluice_send_wqe, bind.mw_rkey, 40, 4);
PIN(sluice_send_wqe, bind.mr_lkey, 44, 4);
PIN(sluice_send_wqe, bind.access, 48, 4);
PIN(sluice_send_wqe, bind.user_handle, 56, 8);
PIN(sluice_send_wqe, flush.length, 32, 4);
PIN(sluice_send_wqe, flush.placement, 36, 1);
PIN(sluice_send_wqe, flush.whole_region, 37, 1);
PIN(sluice_send_wqe, xrc.srq_number, 48, 4);

static_assert(sizeof(sluice_recv_wqe) == 16);
PIN(sluice_recv_wqe, wr_id, 0, 8);
PIN(sluice_recv_wqe, num_sge, 8, 4);

static_assert(sizeof(sluice_cqe) == 64);
PIN(sluice_cqe, wr_id, 0, 8);
PIN(sluice_cqe, timestamp, 8, 8);
PIN(sluice_cqe, qpn, 16, 4);
PIN(sluice_cqe, byte_len, 20, 4);
PIN(sluice_cqe, imm_data, 24, 4);
PIN(sluice_cqe, invalidated_rkey, 24, 4);
PIN(sluice_cqe, src_qp, 28, 4);
PIN(sluice_cqe, status, 32, 1);
PIN(sluice_cqe, opcode, 33, 1);
PIN(sluice_cqe, wc_flags, 34, 1);
PIN(sluice_cqe, sl, 35, 1);
PIN(sluice_cqe, pkey_index, 36, 2);
PIN(sluice_cqe, slid, 38, 2);
PIN(sluice_cqe, dlid_path_bits, 40, 1);
PIN(sluice_cqe, sq_count, 44, 4);
PIN(sluice_cqe, srq_number, 44, 4);

static_assert(SLUICE_DRIVER_ID == 0x534c4345);
static_assert(SLUICE_UVERBS_ABI == 3);
static_assert(SLUICE_METHOD_QP_KICK == 4096);
static_assert(SLUICE_METHOD_CQ_KICK == 4096);
static_assert(SLUICE_METHOD_CQ_WORK == 4097);
static_assert(SLUICE_METHOD_DM_QUERY == 4096);
static_assert(SLUICE_ATTR_KICK_HANDLE == 4096);
static_assert(SLUICE_ATTR_QUERY_CONTEXT_RESP == 4096);
static_assert(SLUICE_ATTR_DM_HANDLE == 4096);
static_assert(SLUICE_ATTR_DM_RESP == 4097);

static_assert(SLUICE_RING_CLOSED == 0);
static_assert(SLUICE_RING_OPEN == 1);
static_assert(SLUICE_RING_FAILED == 2);
static_assert(SLUICE_RING_GONE == 3);
static_assert(SLUICE_KICK_NEVER == 0);
static_assert(SLUICE_KICK_NOW == 1);
static_assert(SLUICE_KICK_BEFORE_WAITING == 2);
static_assert(SLUICE_CQ_ARM_SOLICITED == 1);
static_assert(SLUICE_CQ_ARM_NEXT == 2);

static_assert(SLUICE_WQE_SEND == 0);
static_assert(SLUICE_WQE_SEND_IMM == 1);
static_assert(SLUICE_WQE_SEND_INV == 2);
static_assert(SLUICE_WQE_WRITE == 3);
static_assert(SLUICE_WQE_WRITE_IMM == 4);
static_assert(SLUICE_WQE_READ == 5);
static_assert(SLUICE_WQE_CMP_SWAP == 6);
static_assert(SLUICE_WQE_FETCH_ADD == 7);
static_assert(SLUICE_WQE_ATOMIC_WRITE == 8);
static_assert(SLUICE_WQE_LOCAL_INV == 9);
static_assert(SLUICE_WQE_BIND_MW1 == 10);
static_assert(SLUICE_WQE_BIND_MW2 == 11);
static_assert(SLUICE_WQE_REG_MR == 12);
static_assert(SLUICE_WQE_FLUSH == 13);

static_assert(SLUICE_WQE_FENCE == 1);
static_assert(SLUICE_WQE_SIGNALED == 2);
static_assert(SLUICE_WQE_SOLICITED == 4);
static_assert(SLUICE_WQE_INLINE == 8);
