// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

namespace sluice
{

ibv_mw *alloc_mw(ibv_pd *pd, ibv_mw_type type) noexcept;
int bind_mw(ibv_qp *qp, ibv_mw *mw, ibv_mw_bind *bind) noexcept;
int dealloc_mw(ibv_mw *mw) noexcept;

} // namespace sluice
