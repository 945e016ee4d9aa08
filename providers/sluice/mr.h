// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

namespace sluice
{

ibv_mr *reg_mr(ibv_pd *pd, void *address, size_t length, uint64_t iova, int access) noexcept;
ibv_mr *reg_dm_mr(ibv_pd *pd, ibv_dm *dm, uint64_t offset, size_t length, unsigned access) noexcept;
ibv_mr *reg_dmabuf_mr(ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                      int access) noexcept;
int advise_mr(ibv_pd *pd, ibv_advise_mr_advice advice, uint32_t flags, ibv_sge *list,
              uint32_t count) noexcept;
int rereg_mr(ibv_mr *mr, int flags, ibv_pd *pd, void *address, size_t length, int access) noexcept;
int dereg_mr(ibv_mr *mr) noexcept;
ibv_mr *import_mr(ibv_pd *pd, uint32_t handle) noexcept;
void unimport_mr(ibv_mr *mr) noexcept;

} // namespace sluice
