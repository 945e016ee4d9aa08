// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "context.h"

#include <array>

#include "cq.h"
#include "dm.h"
#include "mr.h"
#include "mw.h"
#include "pd.h"
#include "qp.h"
#include "query.h"
#include "srq.h"
#include "uverbs.h"
#include "version.h"
#include "xrcd.h"

namespace sluice
{
namespace
{

// These are the operations that the inline functions of verbs.h call.
void set_public_operations(ibv_context &context)
{
    verbs_context &extended = *verbs_get_ctx(&context);

    context.ops.alloc_mw = alloc_mw;
    context.ops.bind_mw = bind_mw;
    context.ops.dealloc_mw = dealloc_mw;
    context.ops.poll_cq = poll_cq;
    context.ops.post_recv = post_recv;
    context.ops.post_send = post_send;
    context.ops.post_srq_recv = post_srq_recv;
    context.ops.req_notify_cq = req_notify_cq;
    extended.advise_mr = advise_mr;
    extended.alloc_dm = alloc_dm;
    extended.alloc_parent_domain = alloc_parent_domain;
    extended.alloc_td = alloc_td;
    extended.close_xrcd = close_xrcd;
    extended.create_qp_ex = create_qp_ex;
    extended.create_srq_ex = create_srq_ex;
    extended.dealloc_td = dealloc_td;
    extended.free_dm = free_dm;
    extended.get_srq_num = get_srq_num;
    extended.modify_cq = modify_cq;
    extended.open_qp = open_qp;
    extended.open_xrcd = open_xrcd;
    extended.query_rt_values = query_rt_values;
    extended.reg_dm_mr = reg_dm_mr;
}

int finish_context(ibv_context &context, const sluice_context_resp &module)
{
    if (!accept_module(context.device->name, module))
        return EPROTO;
    set_public_operations(context);
    return 0;
}

} // namespace

// Newer kernels cannot run the GET_CONTEXT command inside an ioctl: they take its number for
// a list of capabilities. The method works everywhere, but leaves the event file to us.
int open_context(ibv_context &context) noexcept
{
    const sluice_context_req provider{.abi_version = SLUICE_ABI_VERSION};
    sluice_context_resp module{};
    const std::array attrs{
        uverbs::output_attr(UVERBS_ATTR_GET_CONTEXT_NUM_COMP_VECTORS, context.num_comp_vectors),
        uverbs::input_attr(UVERBS_ATTR_UHW_IN, provider),
        uverbs::output_attr(UVERBS_ATTR_UHW_OUT, module),
    };
    const std::array event_file{uverbs::handle_attr(UVERBS_ATTR_ASYNC_EVENT_ALLOC_FD_HANDLE, 0)};

    if (const int error =
            uverbs::call(&context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_GET_CONTEXT, attrs))
        return error;
    if (const int error =
            uverbs::call(&context, UVERBS_OBJECT_ASYNC_EVENT, UVERBS_METHOD_ASYNC_EVENT_ALLOC,
                         event_file, &context.async_fd))
        return error;
    return finish_context(context, module);
}

int import_context(ibv_context &context) noexcept
{
    sluice_context_resp module{};
    const std::array attrs{
        uverbs::output_attr(UVERBS_ATTR_QUERY_CONTEXT_NUM_COMP_VECTORS, context.num_comp_vectors),
        uverbs::output_attr(SLUICE_ATTR_QUERY_CONTEXT_RESP, module),
    };

    if (const int error =
            uverbs::call(&context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, attrs))
        return error;
    return finish_context(context, module);
}

} // namespace sluice
