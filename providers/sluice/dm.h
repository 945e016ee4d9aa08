// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

namespace sluice
{

ibv_dm *alloc_dm(ibv_context *context, ibv_alloc_dm_attr *attr) noexcept;
int free_dm(ibv_dm *dm) noexcept;
ibv_dm *import_dm(ibv_context *context, uint32_t handle) noexcept;
void unimport_dm(ibv_dm *dm) noexcept;

} // namespace sluice
