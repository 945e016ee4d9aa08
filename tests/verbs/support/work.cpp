// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "work.h"

#include <ostream>
#include <utility>

namespace sluice::test
{
namespace
{

Send signalled(uint64_t id, ibv_wr_opcode opcode, Sges sges = {})
{
    return {{.wr_id = id, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED}, std::move(sges)};
}

template <class Queue, class Wr>
Posted post_chain(Queue *queue, std::vector<Wr> &wrs, int (*post)(Queue *, Wr *, Wr **))
{
    Wr *bad = nullptr;

    for (size_t i = 1; i < wrs.size(); i++)
        wrs[i - 1].next = &wrs[i];
    const int error = post(queue, wrs.data(), &bad);
    return {error, error && bad ? bad->wr_id : 0};
}

std::vector<ibv_recv_wr> receive_wrs(std::vector<Receive> &chain)
{
    std::vector<ibv_recv_wr> wrs;

    wrs.reserve(chain.size());
    for (Receive &receive : chain)
        wrs.push_back(
            {receive.id, nullptr, receive.sges.data(), static_cast<int>(receive.sges.size())});
    return wrs;
}

} // namespace

Send Send::message(uint64_t id, Sges from)
{
    return signalled(id, IBV_WR_SEND, std::move(from));
}

Send Send::write(uint64_t id, Sges from, Remote to)
{
    Send send = signalled(id, IBV_WR_RDMA_WRITE, std::move(from));
    send.wr.wr.rdma = {to.addr, to.rkey};
    return send;
}

Send Send::read(uint64_t id, Sges to, Remote from)
{
    Send send = signalled(id, IBV_WR_RDMA_READ, std::move(to));
    send.wr.wr.rdma = {from.addr, from.rkey};
    return send;
}

Send Send::fetch_add(uint64_t id, ibv_sge result, Remote word, uint64_t add)
{
    Send send = signalled(id, IBV_WR_ATOMIC_FETCH_AND_ADD, {result});
    send.wr.wr.atomic = {word.addr, add, 0, word.rkey};
    return send;
}

Send Send::compare_swap(uint64_t id, ibv_sge result, Remote word, uint64_t compare, uint64_t swap)
{
    Send send = signalled(id, IBV_WR_ATOMIC_CMP_AND_SWP, {result});
    send.wr.wr.atomic = {word.addr, compare, swap, word.rkey};
    return send;
}

Send Send::bind(uint64_t id, ibv_mw *window, uint32_t rkey, ibv_mw_bind_info range)
{
    Send send = signalled(id, IBV_WR_BIND_MW);
    send.wr.bind_mw = {window, rkey, range};
    return send;
}

Send Send::invalidate(uint64_t id, uint32_t rkey)
{
    Send send = signalled(id, IBV_WR_LOCAL_INV);
    send.wr.invalidate_rkey = rkey;
    return send;
}

Send Send::with_imm(__be32 data) const
{
    Send send = *this;
    send.wr.opcode = wr.opcode == IBV_WR_SEND ? IBV_WR_SEND_WITH_IMM : IBV_WR_RDMA_WRITE_WITH_IMM;
    send.wr.imm_data = data;
    return send;
}

Send Send::with_invalidate(uint32_t rkey) const
{
    Send send = *this;
    send.wr.opcode = IBV_WR_SEND_WITH_INV;
    send.wr.invalidate_rkey = rkey;
    return send;
}

Send Send::with_flags(unsigned flags) const
{
    Send send = *this;
    send.wr.send_flags |= flags;
    return send;
}

Send Send::unsignalled() const
{
    Send send = *this;
    send.wr.send_flags &= ~IBV_SEND_SIGNALED;
    return send;
}

Send Send::to(ibv_ah *ah, uint32_t qpn, uint32_t qkey) const
{
    Send send = *this;
    send.wr.wr.ud = {ah, qpn, qkey};
    return send;
}

Send Send::to_srq(uint32_t number) const
{
    Send send = *this;
    send.wr.qp_type.xrc.remote_srqn = number;
    return send;
}

std::vector<Receive> receives(uint64_t first, size_t count, const Sges &sges)
{
    std::vector<Receive> chain(count, {0, sges});

    for (Receive &receive : chain)
        receive.id = first++;
    return chain;
}

std::ostream &operator<<(std::ostream &out, const Posted &posted)
{
    return out << "errno " << posted.error << " at WR " << posted.bad_id;
}

Posted try_send(ibv_qp *qp, std::vector<Send> chain)
{
    std::vector<ibv_send_wr> wrs;

    for (Send &send : chain) {
        send.wr.sg_list = send.sges.data();
        send.wr.num_sge = static_cast<int>(send.sges.size());
        wrs.push_back(send.wr);
    }
    return post_chain(qp, wrs, ibv_post_send);
}

Posted try_receive(ibv_qp *qp, std::vector<Receive> chain)
{
    auto wrs = receive_wrs(chain);
    return post_chain(qp, wrs, ibv_post_recv);
}

Posted try_receive(ibv_srq *srq, std::vector<Receive> chain)
{
    auto wrs = receive_wrs(chain);
    return post_chain(srq, wrs, ibv_post_srq_recv);
}

} // namespace sluice::test
