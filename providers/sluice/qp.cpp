// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Creating and destroying QPs, and their multicast groups.
#include "qp.h"

#include <cstring>
#include <memory>

#include "cq.h"
#include "query.h"
#include "uverbs.h"

namespace sluice
{
namespace
{

// What a type of QP can do, in the terms of the ring and of send_ops_flags.
struct Service {
    Opcodes opcodes;
    uint64_t send_ops;
    Opcodes addressed;
};

Service service_of(ibv_qp_type type)
{
    constexpr uint64_t ud = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
    constexpr uint64_t uc = ud | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |
                            IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_BIND_MW;
    constexpr uint64_t rc = uc | IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_RDMA_READ |
                            IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                            IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_WRITE;
    const uint64_t flush = adapter::library_has_flush() ? adapter::qp_ex_with_flush : 0;

    switch (type) {
    case IBV_QPT_RC:
        return {rc_opcodes, rc | flush};
    case IBV_QPT_XRC_SEND:
        return {rc_opcodes, rc | flush, xrc_requests};
    case IBV_QPT_UC:
        return {uc_opcodes, uc};
    case IBV_QPT_UD:
        return {ud_opcodes, ud, ud_opcodes};
    default:
        return {};
    }
}

// Takes away what the device was made without.
int restrict_to_device(Service &service, ibv_context *context)
{
    ibv_device_attr_ex device{};

    if (!(service.opcodes & ~ud_opcodes))
        return 0;
    if (const int error = query_device_ex(context, nullptr, &device, sizeof(device)))
        return error;
    if (device.orig_attr.atomic_cap == IBV_ATOMIC_NONE) {
        service.opcodes &=
            ~opcode_set(SLUICE_WQE_CMP_SWAP, SLUICE_WQE_FETCH_ADD, SLUICE_WQE_ATOMIC_WRITE);
        service.send_ops &= ~(IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                              IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_WRITE);
    }
    if (!device.orig_attr.max_mw)
        service.send_ops &= ~IBV_QP_EX_WITH_BIND_MW;
    return 0;
}

int check(const ibv_context *context, const ibv_qp_init_attr_ex &init, const Service &service)
{
    if (!service.opcodes)
        return EOPNOTSUPP;
    if ((init.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) &&
        (init.send_ops_flags & ~service.send_ops))
        return EOPNOTSUPP;
    if (!(init.comp_mask & IBV_QP_INIT_ATTR_PD) || !is_in(context, init.pd) ||
        !is_in(context, init.send_cq))
        return EINVAL;
    if (init.qp_type == IBV_QPT_XRC_SEND)
        return 0;
    return is_in(context, init.recv_cq) && (!init.srq || is_in(context, init.srq)) ? 0 : EINVAL;
}

int destroy_in_kernel(const ibv_qp &qp, ib_uverbs_destroy_qp_resp &response)
{
    const ib_uverbs_destroy_qp request{.qp_handle = qp.handle};

    return uverbs::undo(qp.context, IB_USER_VERBS_CMD_DESTROY_QP, request, response);
}

int map_rings(Qp &qp, const sluice_create_qp_resp &rings)
{
    const int fd = qp.qp_base.context->cmd_fd;

    if (const int error = qp.sq.ring.map(fd, rings.sq))
        return error;
    return rings.rq.entries ? qp.rq.ring.map(fd, rings.rq) : 0;
}

// Leaves the granted sizes in 'init'.
int create_in_kernel(Qp &qp, ibv_qp_init_attr_ex &init)
{
    const ibv_qp &base = qp.qp_base;
    const ib_uverbs_ex_create_qp request{
        .user_handle = reinterpret_cast<uintptr_t>(&qp.qp_base),
        .pd_handle = init.pd->handle,
        .send_cq_handle = init.send_cq->handle,
        .recv_cq_handle = base.recv_cq ? base.recv_cq->handle : 0,
        .srq_handle = base.srq ? base.srq->handle : 0,
        .max_send_wr = init.cap.max_send_wr,
        .max_recv_wr = init.cap.max_recv_wr,
        .max_send_sge = init.cap.max_send_sge,
        .max_recv_sge = init.cap.max_recv_sge,
        .max_inline_data = init.cap.max_inline_data,
        .sq_sig_all = init.sq_sig_all != 0,
        .qp_type = static_cast<uint8_t>(init.qp_type),
        .is_srq = base.srq != nullptr,
        .create_flags = init.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS ? init.create_flags : 0,
    };
    ib_uverbs_ex_create_qp_resp response{};
    sluice_create_qp_resp rings{};

    if (const int error =
            uverbs::execute(init.pd->context, uverbs::extended(IB_USER_VERBS_EX_CMD_CREATE_QP),
                            request, response, rings))
        return error;
    qp.qp_base.handle = response.base.qp_handle;
    qp.qp_base.qp_num = response.base.qpn;
    if (const int error = map_rings(qp, rings)) {
        ib_uverbs_destroy_qp_resp unused{};

        destroy_in_kernel(qp.qp_base, unused);
        return error;
    }
    init.cap = capabilities_in(response.base);
    return 0;
}

template <typename Request>
Request group_request(const ibv_qp &qp, const ibv_gid &gid, uint16_t lid)
{
    Request request{.qp_handle = qp.handle, .mlid = lid};

    std::memcpy(request.gid, gid.raw, sizeof(request.gid));
    return request;
}

} // namespace

void Qp::attach()
{
    sq.ring.set_freed(sq.ring.consumer());
    sq.ring.set_srq_polled(sq.ring.srq_taken());
    sq.release_all();
    if (rq.ring.mapped())
        rq.release_all();
    Cq::of(qp_base.send_cq).qps.insert(in_send_cq, *this, qp_base.qp_num);
    if (second_cq())
        Cq::of(qp_base.recv_cq).qps.insert(in_recv_cq, *this, qp_base.qp_num);
}

void Qp::detach()
{
    Cq::of(qp_base.send_cq).detach(in_send_cq);
    if (second_cq())
        Cq::of(qp_base.recv_cq).detach(in_recv_cq);
}

void Qp::purge_completions()
{
    Cq::of(qp_base.send_cq).purge(qp_base.qp_num);
    if (second_cq())
        Cq::of(qp_base.recv_cq).purge(qp_base.qp_num);

    sq.release_all();
    if (qp_base.srq) {
        // These were purged, lost in an overrun, or still in the QP's hand.
        const uint32_t taken = sq.ring.srq_taken();

        Srq::of(qp_base.srq).release(taken - sq.ring.srq_polled());
        sq.ring.set_srq_polled(taken);
    } else if (rq.ring.mapped()) {
        rq.release_all();
    }
}

ibv_qp *create_qp(ibv_pd *pd, ibv_qp_init_attr *init) noexcept
{
    ibv_qp_init_attr_ex extended{
        .qp_context = init->qp_context,
        .send_cq = init->send_cq,
        .recv_cq = init->recv_cq,
        .srq = init->srq,
        .cap = init->cap,
        .qp_type = init->qp_type,
        .sq_sig_all = init->sq_sig_all,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = pd,
    };
    ibv_qp *qp = create_qp_ex(pd->context, &extended);

    init->cap = extended.cap;
    return qp;
}

ibv_qp *create_qp_ex(ibv_context *context, ibv_qp_init_attr_ex *init) noexcept
{
    constexpr uint32_t known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD |
                               IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    Service service = service_of(init->qp_type);
    const bool receives = init->qp_type != IBV_QPT_XRC_SEND;

    if (init->comp_mask & ~known)
        return fail(EOPNOTSUPP);
    if (init->qp_type == IBV_QPT_XRC_RECV)
        return create_target(context, *init);
    if (const int error = restrict_to_device(service, context))
        return fail(error);
    if (const int error = check(context, *init, service))
        return fail(error);

    std::unique_ptr<Qp> qp(new Qp{});
    Pd &pd = Pd::of(init->pd);

    if (!qp)
        return nullptr;
    qp->qp_base = {
        .context = context,
        .qp_context = init->qp_context,
        .pd = init->pd,
        .send_cq = init->send_cq,
        .recv_cq = receives ? init->recv_cq : nullptr,
        .srq = receives ? init->srq : nullptr,
        .state = IBV_QPS_RESET,
        .qp_type = init->qp_type,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .cond = PTHREAD_COND_INITIALIZER,
    };
    if (const int error = create_in_kernel(*qp, *init))
        return fail(error);
    qp->sq.opcodes = service.opcodes;
    qp->sq.addressed = service.addressed;
    qp->sq.signal_all = init->sq_sig_all;
    qp->sq.max_inline = init->cap.max_inline_data;
    qp->sq.max_sge = init->cap.max_send_sge;
    qp->rq.max_sge = init->cap.max_recv_sge;
    qp->sq.lock.set_single_threaded(pd.single_threaded);
    qp->rq.lock.set_single_threaded(pd.single_threaded);
    qp->domain.reset(pd.members());
    if (init->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) {
        qp->set_wr_operations();
        qp->mark_extended();
    }
    qp->attach();
    return &qp.release()->qp_base;
}

int destroy_qp(ibv_qp *qp) noexcept
{
    ib_uverbs_destroy_qp_resp response{};

    for (ibv_cq *cq : {qp->send_cq, qp->recv_cq})
        if (cq)
            Cq::of(cq).cancel_kick(qp->handle);
    if (const int error = destroy_in_kernel(*qp, response))
        return error;
    if (qp->send_cq) {
        Qp::of(qp).purge_completions();
        Qp::of(qp).detach();
    }
    await_acknowledgements(*qp, qp->events_completed, response.events_reported);
    delete &Qp::of(qp);
    return 0;
}

// These two must not pass on an opened XRC target, whose lock the kernel leaves uninitialised.
int attach_mcast(ibv_qp *qp, const ibv_gid *gid, uint16_t lid) noexcept
{
    if (qp->qp_type != IBV_QPT_UD)
        return EINVAL;

    const auto request = group_request<ib_uverbs_attach_mcast>(*qp, *gid, lid);

    return uverbs::execute(qp->context, IB_USER_VERBS_CMD_ATTACH_MCAST, request);
}

int detach_mcast(ibv_qp *qp, const ibv_gid *gid, uint16_t lid) noexcept
{
    if (qp->qp_type != IBV_QPT_UD)
        return EINVAL;

    const auto request = group_request<ib_uverbs_detach_mcast>(*qp, *gid, lid);

    return uverbs::undo(qp->context, IB_USER_VERBS_CMD_DETACH_MCAST, request);
}

} // namespace sluice
