// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include "object.h"

namespace sluice
{

// One opening of an XRC domain. The kernel shares the domain itself, and counts its users.
struct Xrcd : ibv_xrcd, HeapObject {
    static const Xrcd &of(const ibv_xrcd *xrcd) { return *static_cast<const Xrcd *>(xrcd); }

    uint32_t handle = 0;
};

ibv_xrcd *open_xrcd(ibv_context *context, ibv_xrcd_init_attr *init) noexcept;
int close_xrcd(ibv_xrcd *xrcd) noexcept;

} // namespace sluice
