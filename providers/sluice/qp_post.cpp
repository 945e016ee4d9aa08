// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// ibv_post_send() and ibv_post_recv().
//
// A kick runs the send queue in the calling thread, which can take long, so it always
// comes after the unlock. If it finds the device gone, no work of the call will be done.
#include "cq.h"
#include "qp.h"
#include "uverbs.h"

namespace sluice
{
namespace
{

void set_payload(SendBuilder &builder, const ibv_send_wr &wr)
{
    if (!(wr.send_flags & IBV_SEND_INLINE))
        return builder.set_sges(wr.sg_list, wr.num_sge);
    if (wr.num_sge < 0) [[unlikely]]
        return builder.reject(EINVAL);
    for (const ibv_sge &sge : std::span(wr.sg_list, wr.num_sge))
        builder.append_inline(reinterpret_cast<const void *>(sge.addr), sge.length);
}

// The WQE's opcode for each ibv_wr_opcode; one that no QP accepts if there is none.
constexpr auto wqe_opcodes = [] {
    std::array<sluice_wqe_opcode, IBV_WR_ATOMIC_WRITE + 1> table{};

    table.fill(SLUICE_WQE_REG_MR);
    table[IBV_WR_RDMA_WRITE] = SLUICE_WQE_WRITE;
    table[IBV_WR_RDMA_WRITE_WITH_IMM] = SLUICE_WQE_WRITE_IMM;
    table[IBV_WR_SEND] = SLUICE_WQE_SEND;
    table[IBV_WR_SEND_WITH_IMM] = SLUICE_WQE_SEND_IMM;
    table[IBV_WR_RDMA_READ] = SLUICE_WQE_READ;
    table[IBV_WR_ATOMIC_CMP_AND_SWP] = SLUICE_WQE_CMP_SWAP;
    table[IBV_WR_ATOMIC_FETCH_AND_ADD] = SLUICE_WQE_FETCH_ADD;
    table[IBV_WR_LOCAL_INV] = SLUICE_WQE_LOCAL_INV;
    table[IBV_WR_BIND_MW] = SLUICE_WQE_BIND_MW2;
    table[IBV_WR_SEND_WITH_INV] = SLUICE_WQE_SEND_INV;
    table[IBV_WR_ATOMIC_WRITE] = SLUICE_WQE_ATOMIC_WRITE;
    return table;
}();

void build(SendBuilder &builder, const SendQueue &queue, const ibv_send_wr &wr)
{
    if (static_cast<std::size_t>(wr.opcode) >= wqe_opcodes.size()) [[unlikely]]
        return builder.reject(EINVAL);

    const sluice_wqe_opcode opcode = wqe_opcodes[wr.opcode];

    // The kernel ignores what an opcode does not use, and to copy is quicker than to ask.
    builder.begin(opcode, wr.wr_id, wr.send_flags);
    builder.set_immediate_or_key(wr.invalidate_rkey);
    switch (opcode) {
    case SLUICE_WQE_LOCAL_INV:
        return;
    case SLUICE_WQE_BIND_MW2:
        return builder.set_bind(wr.bind_mw.mw, wr.bind_mw.rkey, wr.bind_mw.bind_info);
    case SLUICE_WQE_CMP_SWAP:
    case SLUICE_WQE_FETCH_ADD:
        builder.set_remote(wr.wr.atomic.rkey, wr.wr.atomic.remote_addr);
        builder.set_atomic(wr.wr.atomic.compare_add, wr.wr.atomic.swap);
        break;
    default:
        if (queue.is_datagram())
            builder.set_destination(wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey);
        else
            builder.set_remote(wr.wr.rdma.rkey, wr.wr.rdma.remote_addr);
    }
    if (queue.names_srq()) [[unlikely]]
        builder.set_srq_number(wr.qp_type.xrc.remote_srqn);
    set_payload(builder, wr);
}

// Reports on a list that was posted up to 'failed', and kicks if that is wanted.
template <typename Wr>
int conclude(const ibv_qp &qp, bool kick, int error, Wr *first, Wr *failed, Wr **bad_wr)
{
    if (kick && uverbs::kick_qp(qp.context, qp.handle)) [[unlikely]] {
        *bad_wr = first;
        return EIO;
    }
    if (error) [[unlikely]]
        *bad_wr = failed;
    return error;
}

} // namespace

bool Qp::kicks_now(uint32_t wanted)
{
    if (wanted != SLUICE_KICK_BEFORE_WAITING)
        return wanted != SLUICE_KICK_NEVER;
    return !Cq::of(qp_base.send_cq).owe_kick(qp_base.handle) ||
           (second_cq() && !Cq::of(qp_base.recv_cq).owe_kick(qp_base.handle));
}

int Qp::post_all(SendBuilder &builder)
{
    const int error = builder.end();
    const bool kick = error ? builder.starved() : kicks_now(builder.publish());

    sq.lock.unlock();

    const int kick_error = kick ? uverbs::kick_qp(qp_base.context, qp_base.handle) : 0;

    return error ? error : kick_error;
}

[[gnu::flatten]] int post_send(ibv_qp *qp, ibv_send_wr *wr, ibv_send_wr **bad_wr) noexcept
{
    SendQueue &queue = Qp::of(qp).sq;

    if (!queue.ring.mapped()) [[unlikely]] {
        *bad_wr = wr;
        return EINVAL;
    }
    queue.lock.lock();

    SendBuilder builder(queue);
    ibv_send_wr *next = wr;

    for (; next; next = next->next) {
        build(builder, queue, *next);
        if (builder.end()) [[unlikely]]
            break;
    }

    const bool kick = Qp::of(qp).kicks_now(builder.publish());

    queue.lock.unlock();
    return conclude(*qp, kick, builder.end(), wr, next, bad_wr);
}

int post_recv(ibv_qp *qp, ibv_recv_wr *wr, ibv_recv_wr **bad_wr) noexcept
{
    ReceiveQueue &queue = Qp::of(qp).rq;

    if (!queue.ring.mapped()) [[unlikely]] {
        *bad_wr = wr;
        return qp->srq || !qp->recv_cq ? EINVAL : ENOMEM;
    }

    ibv_recv_wr *next = wr;

    queue.lock.lock();

    const int error = queue.post(next);

    queue.lock.unlock();
    return conclude(*qp, next != wr && queue.ring.wants_kick(), error, wr, next, bad_wr);
}

} // namespace sluice
