// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Modifying and querying a QP's attributes.
#include <algorithm>

#include "ah.h"
#include "qp.h"
#include "uverbs.h"

namespace sluice
{
namespace
{

// The attributes that the library and the kernel give the same name and type.
template <typename To, typename From>
void copy_plain_attributes(To &to, const From &from)
{
    to.qkey = from.qkey;
    to.rq_psn = from.rq_psn;
    to.sq_psn = from.sq_psn;
    to.dest_qp_num = from.dest_qp_num;
    to.qp_access_flags = from.qp_access_flags;
    to.pkey_index = from.pkey_index;
    to.alt_pkey_index = from.alt_pkey_index;
    to.max_rd_atomic = from.max_rd_atomic;
    to.max_dest_rd_atomic = from.max_dest_rd_atomic;
    to.min_rnr_timer = from.min_rnr_timer;
    to.port_num = from.port_num;
    to.timeout = from.timeout;
    to.retry_cnt = from.retry_cnt;
    to.rnr_retry = from.rnr_retry;
    to.alt_port_num = from.alt_port_num;
    to.alt_timeout = from.alt_timeout;
}

// A value too large for the kernel's field must stay invalid, not wrap to a valid one.
uint8_t saturate(uint32_t value)
{
    return std::min<uint32_t>(value, UINT8_MAX);
}

} // namespace

int modify_qp(ibv_qp *qp, ibv_qp_attr *attr, int mask) noexcept
{
    ib_uverbs_modify_qp request{
        .qp_handle = qp->handle,
        .attr_mask = static_cast<uint32_t>(mask),
        .qp_state = saturate(attr->qp_state),
        .cur_qp_state = saturate(attr->cur_qp_state),
        .path_mtu = saturate(attr->path_mtu),
        .path_mig_state = saturate(attr->path_mig_state),
        .en_sqd_async_notify = attr->en_sqd_async_notify,
    };

    copy_plain_attributes(request, *attr);
    if (mask & IBV_QP_AV)
        copy_address(request.dest, request.dest, attr->ah_attr, attr->ah_attr.grh);
    if (mask & IBV_QP_ALT_PATH)
        copy_address(request.alt_dest, request.alt_dest, attr->alt_ah_attr, attr->alt_ah_attr.grh);
    if (const int error = uverbs::execute(qp->context, IB_USER_VERBS_CMD_MODIFY_QP, request))
        return error;
    if ((mask & IBV_QP_STATE) && attr->qp_state == IBV_QPS_RESET && qp->send_cq)
        Qp::of(qp).purge_completions();
    return 0;
}

int query_qp(ibv_qp *qp, ibv_qp_attr *attr, int mask, ibv_qp_init_attr *init) noexcept
{
    const ib_uverbs_query_qp request{.qp_handle = qp->handle,
                                     .attr_mask = static_cast<uint32_t>(mask)};
    ib_uverbs_query_qp_resp response{};

    if (const int error =
            uverbs::execute(qp->context, IB_USER_VERBS_CMD_QUERY_QP, request, response))
        return error;
    attr->qp_state = static_cast<ibv_qp_state>(response.qp_state);
    attr->cur_qp_state = static_cast<ibv_qp_state>(response.cur_qp_state);
    attr->path_mtu = static_cast<ibv_mtu>(response.path_mtu);
    attr->path_mig_state = static_cast<ibv_mig_state>(response.path_mig_state);
    attr->cap = capabilities_in(response);
    attr->sq_draining = response.sq_draining;
    copy_plain_attributes(*attr, response);
    copy_address(attr->ah_attr, attr->ah_attr.grh, response.dest, response.dest);
    copy_address(attr->alt_ah_attr, attr->alt_ah_attr.grh, response.alt_dest, response.alt_dest);
    *init = {
        .qp_context = qp->qp_context,
        .send_cq = qp->send_cq,
        .recv_cq = qp->recv_cq,
        .srq = qp->srq,
        .cap = attr->cap,
        .qp_type = qp->qp_type,
        .sq_sig_all = response.sq_sig_all,
    };
    return 0;
}

} // namespace sluice
