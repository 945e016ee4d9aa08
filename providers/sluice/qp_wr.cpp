// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The ibv_wr_*() interface: a batch that is posted whole or not at all.
#include <span>

#include "qp.h"

namespace sluice
{
namespace
{

SendBuilder &batch_of(ibv_qp_ex *qp)
{
    return Qp::of(qp).batch;
}

SendBuilder &begin(ibv_qp_ex *qp, sluice_wqe_opcode opcode)
{
    SendBuilder &batch = batch_of(qp);

    batch.begin(opcode, qp->wr_id, qp->wr_flags);
    return batch;
}

void start(ibv_qp_ex *qp) noexcept
{
    Qp &pair = Qp::of(qp);

    pair.sq.lock.lock();
    pair.batch = SendBuilder(pair.sq);
}

int complete(ibv_qp_ex *qp) noexcept
{
    return Qp::of(qp).post_all(batch_of(qp));
}

void discard(ibv_qp_ex *qp) noexcept
{
    Qp::of(qp).sq.lock.unlock();
}

void send(ibv_qp_ex *qp) noexcept
{
    begin(qp, SLUICE_WQE_SEND);
}

template <sluice_wqe_opcode opcode>
void with_immediate_or_key(ibv_qp_ex *qp, uint32_t value) noexcept
{
    begin(qp, opcode).set_immediate_or_key(value);
}

template <sluice_wqe_opcode opcode>
void with_remote(ibv_qp_ex *qp, uint32_t rkey, uint64_t address) noexcept
{
    begin(qp, opcode).set_remote(rkey, address);
}

void write_with_immediate(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 immediate) noexcept
{
    with_remote<SLUICE_WQE_WRITE_IMM>(qp, rkey, address);
    batch_of(qp).set_immediate_or_key(immediate);
}

void compare_and_swap(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t compare,
                      uint64_t swap) noexcept
{
    with_remote<SLUICE_WQE_CMP_SWAP>(qp, rkey, address);
    batch_of(qp).set_atomic(compare, swap);
}

void fetch_and_add(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t addend) noexcept
{
    with_remote<SLUICE_WQE_FETCH_ADD>(qp, rkey, address);
    batch_of(qp).set_atomic(addend, 0);
}

void atomic_write(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, const void *value) noexcept
{
    with_remote<SLUICE_WQE_ATOMIC_WRITE>(qp, rkey, address);
    batch_of(qp).set_word(value);
}

void flush(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t length, uint8_t placement,
           uint8_t level) noexcept
{
    with_remote<SLUICE_WQE_FLUSH>(qp, rkey, address);
    batch_of(qp).set_flush(length, placement, level);
}

void bind_window(ibv_qp_ex *qp, ibv_mw *mw, uint32_t rkey, const ibv_mw_bind_info *info) noexcept
{
    begin(qp, SLUICE_WQE_BIND_MW2).set_bind(mw, rkey, *info);
}

void set_destination(ibv_qp_ex *qp, ibv_ah *ah, uint32_t qpn, uint32_t qkey) noexcept
{
    batch_of(qp).set_destination(ah, qpn, qkey);
}

void set_srq_number(ibv_qp_ex *qp, uint32_t number) noexcept
{
    batch_of(qp).set_srq_number(number);
}

void set_inline(ibv_qp_ex *qp, void *data, size_t length) noexcept
{
    batch_of(qp).append_inline(data, length);
}

void set_inline_list(ibv_qp_ex *qp, size_t count, const ibv_data_buf *list) noexcept
{
    for (const ibv_data_buf &buffer : std::span(list, count))
        batch_of(qp).append_inline(buffer.addr, buffer.length);
}

void set_sge(ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length) noexcept
{
    const ibv_sge sge{.addr = address, .length = length, .lkey = lkey};

    batch_of(qp).set_sges(&sge, 1);
}

void set_sge_list(ibv_qp_ex *qp, size_t count, const ibv_sge *list) noexcept
{
    batch_of(qp).set_sges(list, count);
}

} // namespace

void Qp::set_wr_operations()
{
    wr_start = start;
    wr_complete = complete;
    wr_abort = discard;
    wr_send = send;
    wr_send_imm = with_immediate_or_key<SLUICE_WQE_SEND_IMM>;
    wr_send_inv = with_immediate_or_key<SLUICE_WQE_SEND_INV>;
    wr_local_inv = with_immediate_or_key<SLUICE_WQE_LOCAL_INV>;
    wr_rdma_read = with_remote<SLUICE_WQE_READ>;
    wr_rdma_write = with_remote<SLUICE_WQE_WRITE>;
    wr_rdma_write_imm = write_with_immediate;
    wr_atomic_cmp_swp = compare_and_swap;
    wr_atomic_fetch_add = fetch_and_add;
    wr_atomic_write = atomic_write;
    set_wr_flush(flush);
    wr_bind_mw = bind_window;
    wr_set_ud_addr = set_destination;
    wr_set_xrc_srqn = set_srq_number;
    wr_set_inline_data = set_inline;
    wr_set_inline_data_list = set_inline_list;
    wr_set_sge = set_sge;
    wr_set_sge_list = set_sge_list;
}

} // namespace sluice
