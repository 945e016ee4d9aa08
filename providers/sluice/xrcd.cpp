// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "xrcd.h"

#include <memory>

#include "uverbs.h"

namespace sluice
{

ibv_xrcd *open_xrcd(ibv_context *context, ibv_xrcd_init_attr *init) noexcept
{
    constexpr uint32_t needed = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS;

    if (init->comp_mask != needed)
        return fail(init->comp_mask & ~needed ? EOPNOTSUPP : EINVAL);

    std::unique_ptr<Xrcd> xrcd(new Xrcd{{.context = context}});
    const ib_uverbs_open_xrcd request{.fd = static_cast<uint32_t>(init->fd),
                                      .oflags = static_cast<uint32_t>(init->oflags)};
    ib_uverbs_open_xrcd_resp response{};

    if (!xrcd)
        return nullptr;
    if (const int error = uverbs::execute(context, IB_USER_VERBS_CMD_OPEN_XRCD, request, response))
        return fail(error);
    xrcd->handle = response.xrcd_handle;
    return xrcd.release();
}

int close_xrcd(ibv_xrcd *xrcd) noexcept
{
    const ib_uverbs_close_xrcd request{.xrcd_handle = Xrcd::of(xrcd).handle};

    if (const int error = uverbs::undo(xrcd->context, IB_USER_VERBS_CMD_CLOSE_XRCD, request))
        return error;
    delete &Xrcd::of(xrcd);
    return 0;
}

} // namespace sluice
