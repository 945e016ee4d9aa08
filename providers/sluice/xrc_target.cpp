// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Handles of XRC target QPs. Such a QP is the domain's, and has no PD, CQ or ring.
#include <memory>

#include "qp.h"
#include "uverbs.h"
#include "xrcd.h"

namespace sluice
{
namespace
{

// Creating and opening are alike but for the command, whose 'pd_handle' names the domain.
template <typename Request>
ibv_qp *make_handle(ibv_context *context, const ibv_xrcd *xrcd, void *qp_context,
                    ibv_qp_state state, uint32_t command, Request request)
{
    if (!is_in(context, xrcd))
        return fail(EINVAL);

    std::unique_ptr<Qp> qp(new Qp{});
    ib_uverbs_create_qp_resp response{};

    if (!qp)
        return nullptr;
    request.user_handle = reinterpret_cast<uintptr_t>(&qp->qp_base);
    request.pd_handle = Xrcd::of(xrcd).handle;
    request.qp_type = IBV_QPT_XRC_RECV;
    qp->qp_base = {
        .context = context,
        .qp_context = qp_context,
        .state = state,
        .qp_type = IBV_QPT_XRC_RECV,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .cond = PTHREAD_COND_INITIALIZER,
    };
    if (const int error = uverbs::execute(context, command, request, response))
        return fail(error);
    qp->qp_base.handle = response.qp_handle;
    qp->qp_base.qp_num = response.qpn;
    return &qp.release()->qp_base;
}

} // namespace

// librdmacm and libfabric pass a PD, CQs and sizes too, which mean nothing here.
ibv_qp *create_target(ibv_context *context, ibv_qp_init_attr_ex &init)
{
    if ((init.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) && init.create_flags)
        return fail(EOPNOTSUPP);
    if (!(init.comp_mask & IBV_QP_INIT_ATTR_XRCD))
        return fail(EINVAL);

    ibv_qp *qp = make_handle(context, init.xrcd, init.qp_context, IBV_QPS_RESET,
                             IB_USER_VERBS_CMD_CREATE_QP, ib_uverbs_create_qp{});

    if (!qp)
        return nullptr;
    // librdmacm takes its PD back from here.
    qp->pd = init.comp_mask & IBV_QP_INIT_ATTR_PD ? init.pd : nullptr;
    init.cap = {};
    return qp;
}

ibv_qp *open_qp(ibv_context *context, ibv_qp_open_attr *attr) noexcept
{
    constexpr uint32_t needed =
        IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;

    if (attr->comp_mask & ~(needed | IBV_QP_OPEN_ATTR_CONTEXT))
        return fail(EOPNOTSUPP);
    if ((attr->comp_mask & needed) != needed || attr->qp_type != IBV_QPT_XRC_RECV)
        return fail(EINVAL);
    return make_handle(context, attr->xrcd,
                       attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT ? attr->qp_context : nullptr,
                       IBV_QPS_UNKNOWN, IB_USER_VERBS_CMD_OPEN_QP,
                       ib_uverbs_open_qp{.qpn = attr->qp_num});
}

} // namespace sluice
