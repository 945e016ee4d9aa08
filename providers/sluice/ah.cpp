// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "ah.h"

#include <memory>

#include "uverbs.h"

namespace sluice
{

ibv_ah *create_ah(ibv_pd *pd, ibv_ah_attr *attr) noexcept
{
    std::unique_ptr<Ah> ah(new Ah{});

    if (!ah)
        return nullptr;

    ib_uverbs_create_ah request{.pd_handle = pd->handle};
    ib_uverbs_create_ah_resp response{};
    sluice_create_ah_resp driver{};

    copy_address(request.attr, request.attr.grh, *attr, attr->grh);
    if (const int error =
            uverbs::execute(pd->context, IB_USER_VERBS_CMD_CREATE_AH, request, response, driver))
        return fail(error);
    ah->handle = response.ah_handle;
    ah->number = driver.ah_number;
    ah->domain.reset(Pd::of(pd).members());
    return ah.release();
}

int destroy_ah(ibv_ah *ah) noexcept
{
    const ib_uverbs_destroy_ah request{.ah_handle = ah->handle};

    if (const int error = uverbs::undo(ah->context, IB_USER_VERBS_CMD_DESTROY_AH, request))
        return error;
    delete static_cast<Ah *>(ah);
    return 0;
}

} // namespace sluice
