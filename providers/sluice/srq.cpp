// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "srq.h"

#include <memory>
#include <mutex>

#include "uverbs.h"

namespace sluice
{
namespace
{

int destroy_in_kernel(const Srq &srq, ib_uverbs_destroy_srq_resp &response)
{
    const ib_uverbs_destroy_srq request{.srq_handle = srq.handle};

    return uverbs::undo(srq.context, IB_USER_VERBS_CMD_DESTROY_SRQ, request, response);
}

} // namespace

ibv_srq *create_srq(ibv_pd *pd, ibv_srq_init_attr *init) noexcept
{
    std::unique_ptr<Srq> srq(new Srq{{.context = pd->context}});

    if (!srq)
        return nullptr;

    // The limit is left out: only ibv_modify_srq() arms it.
    const ib_uverbs_create_srq request{
        .user_handle = reinterpret_cast<uintptr_t>(static_cast<ibv_srq *>(srq.get())),
        .pd_handle = pd->handle,
        .max_wr = init->attr.max_wr,
        .max_sge = init->attr.max_sge,
    };
    ib_uverbs_create_srq_resp response{};
    sluice_ring_resp driver{};

    if (const int error =
            uverbs::execute(pd->context, IB_USER_VERBS_CMD_CREATE_SRQ, request, response, driver))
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
    init->attr.max_wr = response.max_wr;
    init->attr.max_sge = response.max_sge;
    return srq.release();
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
