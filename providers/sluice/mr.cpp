// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "mr.h"

#include <algorithm>
#include <array>
#include <memory>

#include "adapter/adapter.h"
#include "pd.h"
#include "uverbs.h"

namespace sluice
{
namespace
{

struct Mr : adapter::MrBase, HeapObject {
    Use domain;
};

// Calls a method whose first attribute makes the MR.
ibv_mr *register_by(uint16_t method, std::span<const ib_uverbs_attr> attrs, std::unique_ptr<Mr> mr,
                    ibv_pd *pd)
{
    int handle = 0;

    if (const int error = uverbs::call(pd->context, UVERBS_OBJECT_MR, method, attrs, &handle))
        return fail(error);
    mr->context = pd->context;
    mr->pd = pd;
    mr->handle = handle;
    mr->domain.reset(Pd::of(pd).members());
    return mr.release();
}

} // namespace

ibv_mr *reg_mr(ibv_pd *pd, void *address, size_t length, uint64_t iova, int access) noexcept
{
    const ib_uverbs_reg_mr request{
        .start = reinterpret_cast<uintptr_t>(address),
        .length = length,
        .hca_va = iova,
        .pd_handle = pd->handle,
        .access_flags = static_cast<uint32_t>(access),
    };
    ib_uverbs_reg_mr_resp response{};
    std::unique_ptr<Mr> mr(new Mr{});

    if (!mr)
        return nullptr;
    if (const int error = uverbs::execute(pd->context, IB_USER_VERBS_CMD_REG_MR, request, response))
        return fail(error);
    mr->handle = response.mr_handle;
    mr->lkey = response.lkey;
    mr->rkey = response.rkey;
    mr->access = access;
    mr->domain.reset(Pd::of(pd).members());
    return mr.release();
}

ibv_mr *reg_dm_mr(ibv_pd *pd, ibv_dm *dm, uint64_t offset, size_t length, unsigned access) noexcept
{
    if (dm->context != pd->context)
        return fail(EINVAL);

    std::unique_ptr<Mr> mr(new Mr{});

    if (!mr)
        return nullptr;

    const uint64_t size = length;
    const uint32_t rights = access & ~IBV_ACCESS_OPTIONAL_RANGE;
    const std::array attrs{
        uverbs::handle_attr(UVERBS_ATTR_REG_DM_MR_HANDLE, 0),
        uverbs::handle_attr(UVERBS_ATTR_REG_DM_MR_PD_HANDLE, pd->handle),
        uverbs::handle_attr(UVERBS_ATTR_REG_DM_MR_DM_HANDLE, dm->handle),
        uverbs::input_attr(UVERBS_ATTR_REG_DM_MR_OFFSET, offset),
        uverbs::input_attr(UVERBS_ATTR_REG_DM_MR_LENGTH, size),
        uverbs::input_attr(UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, rights),
        uverbs::output_attr(UVERBS_ATTR_REG_DM_MR_RESP_LKEY, mr->lkey),
        uverbs::output_attr(UVERBS_ATTR_REG_DM_MR_RESP_RKEY, mr->rkey),
    };

    mr->length = length;
    return register_by(UVERBS_METHOD_DM_MR_REG, attrs, std::move(mr), pd);
}

ibv_mr *reg_dmabuf_mr(ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                      int access) noexcept
{
    std::unique_ptr<Mr> mr(new Mr{});

    if (!mr)
        return nullptr;

    const uint64_t size = length;
    const std::array attrs{
        uverbs::handle_attr(UVERBS_ATTR_REG_DMABUF_MR_HANDLE, 0),
        uverbs::handle_attr(UVERBS_ATTR_REG_DMABUF_MR_PD_HANDLE, pd->handle),
        uverbs::input_attr(UVERBS_ATTR_REG_DMABUF_MR_OFFSET, offset),
        uverbs::input_attr(UVERBS_ATTR_REG_DMABUF_MR_LENGTH, size),
        uverbs::input_attr(UVERBS_ATTR_REG_DMABUF_MR_IOVA, iova),
        uverbs::input_attr(UVERBS_ATTR_REG_DMABUF_MR_FD, fd),
        uverbs::input_attr(UVERBS_ATTR_REG_DMABUF_MR_ACCESS_FLAGS, access),
        uverbs::output_attr(UVERBS_ATTR_REG_DMABUF_MR_RESP_LKEY, mr->lkey),
        uverbs::output_attr(UVERBS_ATTR_REG_DMABUF_MR_RESP_RKEY, mr->rkey),
    };

    mr->origin = Mr::Origin::dmabuf;
    return register_by(UVERBS_METHOD_REG_DMABUF_MR, attrs, std::move(mr), pd);
}

// An attribute has room for only so much of the list.
int advise_mr(ibv_pd *pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge *list,
              uint32_t count) noexcept
{
    const uint64_t kind = advice;
    int error = 0;

    for (std::span rest(list, count); !rest.empty() && !error;) {
        const auto part = rest.first(std::min(rest.size(), UINT16_MAX / sizeof(ibv_sge)));
        uverbs::Input ranges;

        ranges.data = part.data();
        ranges.size = part.size_bytes();
        error = uverbs::call(pd->context, UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR,
                             std::array{
                                 uverbs::handle_attr(UVERBS_ATTR_ADVISE_MR_PD_HANDLE, pd->handle),
                                 uverbs::input_attr(UVERBS_ATTR_ADVISE_MR_ADVICE, kind),
                                 uverbs::input_attr(UVERBS_ATTR_ADVISE_MR_FLAGS, flags),
                                 uverbs::input_attr(UVERBS_ATTR_ADVISE_MR_SGE_LIST, ranges),
                             });
        rest = rest.subspan(part.size());
    }
    return error;
}

// The library turns every failure into one code, so the reason has to be in errno.
int rereg_mr(ibv_mr *mr, int flags, ibv_pd *pd, void *address, size_t length, int access) noexcept
{
    const bool moves = flags & IBV_REREG_MR_CHANGE_PD;

    if (moves && (!pd || pd->context != mr->context))
        return errno = EINVAL;

    const ib_uverbs_rereg_mr request{
        .mr_handle = mr->handle,
        .flags = static_cast<uint32_t>(flags),
        .start = reinterpret_cast<uintptr_t>(address),
        .length = length,
        .hca_va = reinterpret_cast<uintptr_t>(address),
        .pd_handle = moves ? pd->handle : 0,
        .access_flags = static_cast<uint32_t>(access & ~IBV_ACCESS_OPTIONAL_RANGE),
    };
    ib_uverbs_rereg_mr_resp response{};
    auto &region = *static_cast<Mr *>(mr);

    if (const int error =
            uverbs::execute(mr->context, IB_USER_VERBS_CMD_REREG_MR, request, response))
        return error;
    region.lkey = response.lkey;
    region.rkey = response.rkey;
    if (flags & IBV_REREG_MR_CHANGE_ACCESS)
        region.access = access;
    if (moves)
        region.domain.reset(Pd::of(pd).members());
    return 0;
}

int dereg_mr(ibv_mr *mr) noexcept
{
    const ib_uverbs_dereg_mr request{.mr_handle = mr->handle};

    if (const int error = uverbs::undo(mr->context, IB_USER_VERBS_CMD_DEREG_MR, request))
        return error;
    delete static_cast<Mr *>(mr);
    return 0;
}

ibv_mr *import_mr(ibv_pd *pd, uint32_t handle) noexcept
{
    std::unique_ptr<Mr> mr(new Mr{});

    if (!mr)
        return nullptr;

    uint64_t length = 0;
    const std::array attrs{
        uverbs::handle_attr(UVERBS_ATTR_QUERY_MR_HANDLE, handle),
        uverbs::output_attr(UVERBS_ATTR_QUERY_MR_RESP_LKEY, mr->lkey),
        uverbs::output_attr(UVERBS_ATTR_QUERY_MR_RESP_RKEY, mr->rkey),
        uverbs::output_attr(UVERBS_ATTR_QUERY_MR_RESP_LENGTH, length),
    };

    if (const int error =
            uverbs::call(pd->context, UVERBS_OBJECT_MR, UVERBS_METHOD_QUERY_MR, attrs))
        return fail(error);
    mr->context = pd->context;
    mr->pd = pd;
    mr->length = length;
    mr->handle = handle;
    mr->origin = Mr::Origin::imported;
    mr->domain.reset(Pd::of(pd).members());
    return mr.release();
}

void unimport_mr(ibv_mr *mr) noexcept
{
    delete static_cast<Mr *>(mr);
}

} // namespace sluice
