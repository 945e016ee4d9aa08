// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Device memory, which is mapped and copied without a system call.
#include "dm.h"

#include <sys/mman.h>

#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "object.h"
#include "uverbs.h"

namespace sluice
{
namespace
{

struct Dm : ibv_dm, HeapObject {
    static Dm &of(ibv_dm *dm) { return *static_cast<Dm *>(dm); }

    // Adapters copy whole words, and programs must not get used to more.
    int check(uint64_t offset, size_t size) const
    {
        if (offset > length || size > length - offset)
            return EFAULT;
        return (offset | size) % sizeof(uint32_t) ? EINVAL : 0;
    }

    std::byte *memory = nullptr;
    size_t mapped = 0;
    size_t length = 0;
};

int copy_to(ibv_dm *dm, uint64_t offset, const void *from, size_t size) noexcept
{
    const int error = Dm::of(dm).check(offset, size);

    if (!error && size)
        std::memcpy(Dm::of(dm).memory + offset, from, size);
    return error;
}

int copy_from(void *to, ibv_dm *dm, uint64_t offset, size_t size) noexcept
{
    const int error = Dm::of(dm).check(offset, size);

    if (!error && size)
        std::memcpy(to, Dm::of(dm).memory + offset, size);
    return error;
}

int free_in_kernel(const ibv_context *context, uint32_t handle)
{
    const int error =
        uverbs::call(context, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE,
                     std::array{uverbs::handle_attr(UVERBS_ATTR_FREE_DM_HANDLE, handle)});

    // The device has been removed, and its memory with it.
    return error == EIO ? 0 : error;
}

} // namespace

ibv_dm *import_dm(ibv_context *context, uint32_t handle) noexcept
{
    sluice_dm_resp place{};
    const std::array attrs{
        uverbs::handle_attr(SLUICE_ATTR_DM_HANDLE, handle),
        uverbs::output_attr(SLUICE_ATTR_DM_RESP, place),
    };
    std::unique_ptr<Dm> dm(new Dm{});

    if (!dm)
        return nullptr;
    if (const int error = uverbs::call(context, UVERBS_OBJECT_DM, SLUICE_METHOD_DM_QUERY, attrs))
        return fail(error);
    if (!std::in_range<size_t>(place.mmap_size))
        return fail(ENOMEM);

    void *memory = mmap64(nullptr, place.mmap_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                          context->cmd_fd, static_cast<off64_t>(place.mmap_offset));

    if (memory == MAP_FAILED)
        return nullptr;
    dm->context = context;
    dm->memcpy_to_dm = copy_to;
    dm->memcpy_from_dm = copy_from;
    dm->comp_mask = IBV_DM_MASK_HANDLE;
    dm->handle = handle;
    dm->memory = static_cast<std::byte *>(memory);
    dm->mapped = place.mmap_size;
    dm->length = place.length;
    return dm.release();
}

void unimport_dm(ibv_dm *dm) noexcept
{
    munmap(Dm::of(dm).memory, Dm::of(dm).mapped);
    delete &Dm::of(dm);
}

ibv_dm *alloc_dm(ibv_context *context, ibv_alloc_dm_attr *attr) noexcept
{
    const uint64_t length = attr->length;
    const std::array attrs{
        uverbs::handle_attr(UVERBS_ATTR_ALLOC_DM_HANDLE, 0),
        uverbs::input_attr(UVERBS_ATTR_ALLOC_DM_LENGTH, length),
        uverbs::input_attr(UVERBS_ATTR_ALLOC_DM_ALIGNMENT, attr->log_align_req),
    };
    int handle = 0;

    if (attr->comp_mask)
        return fail(EINVAL);
    if (const int error =
            uverbs::call(context, UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, attrs, &handle))
        return fail(error);
    if (ibv_dm *dm = import_dm(context, handle))
        return dm;

    const int error = errno;

    free_in_kernel(context, handle);
    return fail(error);
}

int free_dm(ibv_dm *dm) noexcept
{
    const int error = free_in_kernel(dm->context, dm->handle);

    if (!error)
        unimport_dm(dm);
    return error;
}

} // namespace sluice
