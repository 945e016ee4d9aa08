// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "xrc.h"

namespace sluice::test
{

ibv_xrcd *try_open_domain(ibv_context *context, int fd, int flags)
{
    ibv_xrcd_init_attr init{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, fd, flags};

    return ibv_open_xrcd(context, &init);
}

ibv_qp *try_open_target(ibv_xrcd *domain, uint32_t number)
{
    ibv_qp_open_attr attr{
        .comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
        .qp_num = number,
        .xrcd = domain,
        .qp_type = IBV_QPT_XRC_RECV,
    };

    return ibv_open_qp(domain->context, &attr);
}

ibv_srq *try_create_inbox(ibv_pd *pd, ibv_xrcd *domain, uint32_t depth, const Cq &cq)
{
    ibv_srq_init_attr_ex init{
        .attr = {.max_wr = depth, .max_sge = 4},
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD |
                     IBV_SRQ_INIT_ATTR_CQ,
        .srq_type = IBV_SRQT_XRC,
        .pd = pd,
        .xrcd = domain,
        .cq = cq.get(),
    };

    return ibv_create_srq_ex(pd->context, &init);
}

Inbox::Inbox(ibv_pd *pd, ibv_xrcd *domain, uint32_t depth, const Cq *shared_cq)
    : own_cq_(shared_cq ? nullptr : new Cq(pd->context, static_cast<int>(depth))),
      received(shared_cq ? *shared_cq : *own_cq_)
{
    srq_ = own(try_create_inbox(pd, domain, depth, received));
    must(ibv_get_srq_num(get(), &number));
}

} // namespace sluice::test
