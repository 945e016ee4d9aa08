// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "mw.h"

#include <memory>

#include "pd.h"
#include "qp.h"
#include "uverbs.h"

namespace sluice
{
namespace
{

struct Mw : ibv_mw, HeapObject {
    Use domain;
};

} // namespace

ibv_mw *alloc_mw(ibv_pd *pd, ibv_mw_type type) noexcept
{
    if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
        return fail(EINVAL);

    const ib_uverbs_alloc_mw request{.pd_handle = pd->handle,
                                     .mw_type = static_cast<uint8_t>(type)};
    ib_uverbs_alloc_mw_resp response{};
    std::unique_ptr<Mw> mw(new Mw{{.context = pd->context, .pd = pd, .type = type}});

    if (!mw)
        return nullptr;
    if (const int error =
            uverbs::execute(pd->context, IB_USER_VERBS_CMD_ALLOC_MW, request, response))
        return fail(error);
    mw->rkey = response.rkey;
    mw->handle = response.mw_handle;
    mw->domain.reset(Pd::of(pd).members());
    return mw.release();
}

// Binds a type 1 window, whose keys the provider chooses.
int bind_mw(ibv_qp *qp, ibv_mw *mw, ibv_mw_bind *bind) noexcept
{
    Qp &pair = Qp::of(qp);
    const uint32_t rkey = ibv_inc_rkey(mw->rkey);

    if (!pair.sq.ring.mapped())
        return EINVAL;
    pair.sq.lock.lock();

    SendBuilder builder(pair.sq);

    builder.begin(SLUICE_WQE_BIND_MW1, bind->wr_id, bind->send_flags);
    builder.set_bind(mw, rkey, bind->bind_info);
    if (const int error = pair.post_all(builder))
        return error;
    mw->rkey = rkey;
    return 0;
}

int dealloc_mw(ibv_mw *mw) noexcept
{
    const ib_uverbs_dealloc_mw request{.mw_handle = mw->handle};

    if (const int error = uverbs::undo(mw->context, IB_USER_VERBS_CMD_DEALLOC_MW, request))
        return error;
    delete static_cast<Mw *>(mw);
    return 0;
}

} // namespace sluice
