// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Tells which release of libibverbs is running. Its private ABI number does not: layouts
// have changed under one number. docs/abi.md says how to add a release.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

namespace sluice::adapter
{

// The operations that only the library's private table can hold.
enum class Operation {
    alloc_pd,
    attach_mcast,
    create_ah,
    create_cq,
    create_cq_ex,
    create_qp,
    create_srq,
    dealloc_pd,
    dereg_mr,
    destroy_ah,
    destroy_cq,
    destroy_qp,
    destroy_srq,
    detach_mcast,
    free_context,
    import_dm,
    import_mr,
    import_pd,
    modify_qp,
    modify_srq,
    query_device_ex,
    query_port,
    query_qp,
    query_srq,
    reg_dmabuf_mr,
    reg_mr,
    rereg_mr,
    resize_cq,
    unimport_dm,
    unimport_mr,
    unimport_pd,
    count,
};

// Longer than the table of any release; the library reads as much as it knows.
using OperationTable = std::array<uintptr_t, 128>;

// Room for the library's part of a context and of a QP, which grow between releases.
constexpr std::size_t context_room = 2048;
constexpr std::size_t qp_room = 512;

// Where ibv_qp_ex has wr_flush since release 45. Until then the private mask was there.
constexpr std::size_t flush_offset = offsetof(ibv_qp_ex, wr_atomic_write) + sizeof(void *);

// The bit of a QP's private mask that ibv_qp_to_qp_ex() looks for.
constexpr uint32_t qp_is_extended = 1 << 1;

// The library's functions. Those that take a context want the start of its private part.
struct Library {
    unsigned private_abi;
    void (*register_driver)(const void *driver);
    void *(*allocate_context)(ibv_device *device, int fd, std::size_t size, void *offset,
                              uint32_t driver_id);
    void (*set_operations)(void *context, const uintptr_t *table);
    void (*release_context)(void *context);
    ibv_qp_ex *(*qp_to_qp_ex)(ibv_qp *qp);
};

struct Release {
    Library library;
    std::size_t column;
    // From the start of the private context to the ibv_context.
    std::size_t context_offset;
    std::size_t qp_mask_offset;

    std::size_t slot(Operation operation) const;
};

// Finds the functions in a dlopen() handle, if its private ABI number is a known one.
std::optional<Library> resolve(void *handle);

// Measures the library's layouts, and accepts them if they are those of a known release.
std::optional<Release> measure(const Library &library);

// Both steps. Says on standard error why it refuses a library.
std::optional<Release> identify(void *handle);

} // namespace sluice::adapter
