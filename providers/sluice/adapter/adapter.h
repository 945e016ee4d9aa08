// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The seam to libibverbs' private interface, of which nothing outside this folder knows.
#pragma once

#include <infiniband/verbs.h>

#include "release.h"

namespace sluice::adapter
{

// The start of every MR: ibv_dereg_mr() and ibv_rereg_mr() read past the public part.
struct MrBase : ibv_mr {
    enum class Origin : int { registered = 0, imported = 2, dmabuf = 3 };

    Origin origin = Origin::registered;
    int access = 0;
};

// The headers of release 44 know nothing of FLUSH.
constexpr uint64_t qp_ex_with_flush = 1 << 11;
using Flush = void(ibv_qp_ex *qp, uint32_t rkey, uint64_t address, size_t length, uint8_t placement,
                   uint8_t level);

bool library_has_flush();

// The start of every QP: ibv_qp_to_qp_ex() reads past the public part.
struct QpBase : ibv_qp_ex {
    // Lets ibv_qp_to_qp_ex() succeed.
    void mark_extended();
    void set_wr_flush(Flush *flush);

    std::array<std::byte, qp_room - sizeof(ibv_qp_ex)> private_part{};
};

} // namespace sluice::adapter
