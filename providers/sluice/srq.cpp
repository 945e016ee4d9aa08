// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "srq.h"

#include <memory>
#include <mutex>

#include "cq.h"
#include "uverbs.h"
#include "xrcd.h"

namespace sluice
{
namespace
{

int destroy_in_kernel(const Srq &srq, ib_uverbs_destroy_srq_resp &response)
{
    const ib_uverbs_destroy_srq request{.srq_handle = srq.handle};

    return uverbs::undo(srq.context, IB_USER_VERBS_CMD_DESTROY_SRQ, request, response);
}

// The limit is left out: only ibv_modify_srq() arms it.
ibv_srq *make_srq(ibv_pd *pd, ibv_srq_attr &attr, const ibv_xrcd *xrcd, ibv_cq *cq)
{
    std::unique_ptr<Srq> srq(new Srq{{.context = pd->context}});

    if (!srq)
        return nullptr;

    const ib_uverbs_create_xsrq request{
        .user_handle = reinterpret_cast<uintptr_t>(static_cast<ibv_srq *>(srq.get())),
        .srq_type = xrcd ? IBV_SRQT_XRC : IBV_SRQT_BASIC,
        .pd_handle = pd->handle,
        .max_wr = attr.max_wr,
        .max_sge = attr.max_sge,
        .xrcd_handle = xrcd ? Xrcd::of(xrcd).handle : 0,
        .cq_handle = cq ? cq->handle : 0,
    };
    ib_uverbs_create_srq_resp response{};
    sluice_ring_resp driver{};

    if (const int error =
            uverbs::execute(pd->context, IB_USER_VERBS_CMD_CREATE_XSRQ, request, response, driver))
        return fail(error);
    srq->handle = response.srq_handle;
    if (const int error = srq->queue.ring.map(pd->context->cmd_fd, driver.ring)) {
        ib_uverbs_destroy_srq_resp unused{};

        destroy_in_kernel(*srq, unused);
        return fail(error);
    }
    srq->queue.release_all();
    srq->queue.max_sge = response.max_sge;
    srq->queue.lock.set_single_threaded(Pd::of(pd).single_threaded);
    srq->domain.reset(Pd::of(pd).members());
    srq->cq = cq;
    if (cq)
        Cq::of(cq).srqs.insert(srq->in_cq, *srq, response.srqn);
    attr.max_wr = response.max_wr;
    attr.max_sge = response.max_sge;
    return srq.release();
}

} // namespace

ibv_srq *create_srq(ibv_pd *pd, ibv_srq_init_attr *init) noexcept
{
    return make_srq(pd, init->attr, nullptr, nullptr);
}

// Here the library leaves the public fields to the provider.
ibv_srq *create_srq_ex(ibv_context *context, ibv_srq_init_attr_ex *init) noexcept
{
    constexpr uint32_t for_xrc = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                 IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
    const bool typed = init->comp_mask & IBV_SRQ_INIT_ATTR_TYPE;
    const bool xrc = typed && init->srq_type == IBV_SRQT_XRC;

    if ((init->comp_mask & ~for_xrc) || (typed && !xrc && init->srq_type != IBV_SRQT_BASIC))
        return fail(EOPNOTSUPP);
    if (!(init->comp_mask & IBV_SRQ_INIT_ATTR_PD) || !is_in(context, init->pd) ||
        (xrc &&
         (init->comp_mask != for_xrc || !is_in(context, init->xrcd) || !is_in(context, init->cq))))
        return fail(EINVAL);

    ibv_srq *srq =
        make_srq(init->pd, init->attr, xrc ? init->xrcd : nullptr, xrc ? init->cq : nullptr);

    if (!srq)
        return nullptr;
    srq->srq_context = init->srq_context;
    srq->pd = init->pd;
    srq->mutex = PTHREAD_MUTEX_INITIALIZER;
    srq->cond = PTHREAD_COND_INITIALIZER;
    return srq;
}

int get_srq_num(ibv_srq *srq, uint32_t *number) noexcept
{
    if (!Srq::of(srq).cq)
        return EOPNOTSUPP;
    *number = Srq::of(srq).in_cq.number;
    return 0;
}

int modify_srq(ibv_srq *srq, ibv_srq_attr *attr, int mask) noexcept
{
    const ib_uverbs_modify_srq request{
        .srq_handle = srq->handle,
        .attr_mask = static_cast<uint32_t>(mask),
        .max_wr = attr->max_wr,
        .srq_limit = attr->srq_limit,
    };

    if (!(mask & IBV_SRQ_MAX_WR))
        return uverbs::execute(srq->context, IB_USER_VERBS_CMD_MODIFY_SRQ, request);

    // The kernel carries the entries over to a new ring, so none may be added meanwhile.
    ReceiveQueue &queue = Srq::of(srq).queue;
    const std::lock_guard no_posting(queue.lock);
    sluice_ring_resp driver{};

    if (const int error =
            uverbs::execute(srq->context, IB_USER_VERBS_CMD_MODIFY_SRQ, request, {}, driver))
        return error;
    attr->max_wr = driver.ring.entries;

    const std::lock_guard no_polling(Srq::of(srq).release_lock);
    const uint32_t polled = queue.ring.polled();
    const int error = queue.ring.map(srq->context->cmd_fd, driver.ring);

    queue.ring.set_polled(polled);
    return error;
}

int query_srq(ibv_srq *srq, ibv_srq_attr *attr) noexcept
{
    const ib_uverbs_query_srq request{.srq_handle = srq->handle};
    ib_uverbs_query_srq_resp response{};

    if (const int error =
            uverbs::execute(srq->context, IB_USER_VERBS_CMD_QUERY_SRQ, request, response))
        return error;
    *attr = {
        .max_wr = response.max_wr, .max_sge = response.max_sge, .srq_limit = response.srq_limit};
    return 0;
}

int destroy_srq(ibv_srq *srq) noexcept
{
    ib_uverbs_destroy_srq_resp response{};

    if (const int error = destroy_in_kernel(Srq::of(srq), response))
        return error;
    if (ibv_cq *cq = Srq::of(srq).cq)
        Cq::of(cq).forget(Srq::of(srq).in_cq);
    await_acknowledgements(*srq, srq->events_completed, response.events_reported);
    delete &Srq::of(srq);
    return 0;
}

int post_srq_recv(ibv_srq *srq, ibv_recv_wr *wr, ibv_recv_wr **bad_wr) noexcept
{
    ReceiveQueue &queue = Srq::of(srq).queue;
    const std::lock_guard guard(queue.lock);
    const int error = queue.post(wr);

    if (error)
        *bad_wr = wr;
    return error;
}

} // namespace sluice
