// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "adapter.h"

#include <dlfcn.h>
#include <rdma/sluice-abi.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "../ah.h"
#include "../context.h"
#include "../cq.h"
#include "../dm.h"
#include "../mr.h"
#include "../pd.h"
#include "../qp.h"
#include "../query.h"
#include "../srq.h"

namespace sluice::adapter
{
namespace
{

enum class MatchKind : uint8_t { end = 0, modalias = 2, driver_id = 3 };

struct Match {
    void *driver_data;
    union {
        const char *pattern;
        uint64_t driver_id;
    } key;
    uint16_t pci_vendor;
    uint16_t pci_device;
    MatchKind kind;
};

struct Driver {
    const char *name;
    uint32_t lowest_kernel_abi;
    uint32_t highest_kernel_abi;
    const Match *matches;
    const void *static_providers;
    bool (*match_device)(void *sysfs_device);
    void *(*open_context)(ibv_device *device, int fd, void *private_data);
    void *(*import_context)(ibv_device *device, int fd);
    void *(*allocate_device)(void *sysfs_device);
    void (*free_device)(void *device);
};

// The library fills in a device, and nothing here looks inside.
constexpr std::size_t device_room = 1024;

// Written once, before the library can call anything here.
constinit Release release{};

void free_context(ibv_context *context) noexcept
{
    void *start = reinterpret_cast<std::byte *>(context) - release.context_offset;

    release.library.release_context(start);
    std::free(start);
}

OperationTable private_operations()
{
    OperationTable table{};
    const auto place = [&table](Operation operation, auto *function) {
        table[release.slot(operation)] = reinterpret_cast<uintptr_t>(function);
    };

    place(Operation::alloc_pd, alloc_pd);
    place(Operation::attach_mcast, attach_mcast);
    place(Operation::create_ah, create_ah);
    place(Operation::create_cq, create_cq);
    place(Operation::create_cq_ex, create_cq_ex);
    place(Operation::create_qp, create_qp);
    place(Operation::create_srq, create_srq);
    place(Operation::dealloc_pd, dealloc_pd);
    place(Operation::dereg_mr, dereg_mr);
    place(Operation::destroy_ah, destroy_ah);
    place(Operation::destroy_cq, destroy_cq);
    place(Operation::destroy_qp, destroy_qp);
    place(Operation::destroy_srq, destroy_srq);
    place(Operation::detach_mcast, detach_mcast);
    place(Operation::free_context, free_context);
    place(Operation::import_dm, import_dm);
    place(Operation::import_mr, import_mr);
    place(Operation::import_pd, import_pd);
    place(Operation::modify_qp, modify_qp);
    place(Operation::modify_srq, modify_srq);
    place(Operation::query_device_ex, query_device_ex);
    place(Operation::query_port, query_port);
    place(Operation::query_qp, query_qp);
    place(Operation::query_srq, query_srq);
    place(Operation::reg_dmabuf_mr, reg_dmabuf_mr);
    place(Operation::reg_mr, reg_mr);
    place(Operation::rereg_mr, rereg_mr);
    place(Operation::resize_cq, resize_cq);
    place(Operation::unimport_dm, unimport_dm);
    place(Operation::unimport_mr, unimport_mr);
    place(Operation::unimport_pd, unimport_pd);
    return table;
}

// Takes over the descriptor, whether or not it succeeds.
void *make_context(ibv_device *device, int fd, int (*start_context)(ibv_context &))
{
    void *start =
        release.library.allocate_context(device, fd, context_room, nullptr, SLUICE_DRIVER_ID);

    if (!start)
        return nullptr;

    auto *context =
        reinterpret_cast<ibv_context *>(static_cast<std::byte *>(start) + release.context_offset);

    release.library.set_operations(start, private_operations().data());
    if (const int error = start_context(*context)) {
        free_context(context);
        return fail(error);
    }
    return start;
}

// Without RDMA netlink the library learns no driver id, and only the name is left.
constexpr auto matches = std::to_array<Match>({
    {.key = {.driver_id = SLUICE_DRIVER_ID}, .kind = MatchKind::driver_id},
    {.key = {.pattern = "rdma_device:Nsluice*"}, .kind = MatchKind::modalias},
    {.kind = MatchKind::end},
});

constexpr Driver driver{
    .name = "sluice",
    .lowest_kernel_abi = SLUICE_UVERBS_ABI,
    .highest_kernel_abi = SLUICE_UVERBS_ABI,
    .matches = matches.data(),
    .open_context = [](ibv_device *device, int fd,
                       void *) { return make_context(device, fd, open_context); },
    .import_context = [](ibv_device *device,
                         int fd) { return make_context(device, fd, import_context); },
    .allocate_device = [](void *) { return std::calloc(1, device_room); },
    .free_device = [](void *device) { std::free(device); },
};

// Linking against the library would tie this file to one private ABI number. The handle
// also finds a library that the program loaded with local scope, as Python does.
[[gnu::constructor]] void register_driver()
{
    void *handle = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD);

    if (!handle)
        return;
    if (const auto identified = identify(handle)) {
        release = *identified;
        release.library.register_driver(&driver);
    }
    dlclose(handle);
}

} // namespace

bool library_has_flush()
{
    return release.qp_mask_offset > flush_offset;
}

void QpBase::set_wr_flush(Flush *flush)
{
    if (library_has_flush())
        std::memcpy(reinterpret_cast<std::byte *>(this) + flush_offset, &flush, sizeof(flush));
}

void QpBase::mark_extended()
{
    std::memcpy(reinterpret_cast<std::byte *>(this) + release.qp_mask_offset, &qp_is_extended,
                sizeof(qp_is_extended));
}

} // namespace sluice::adapter
