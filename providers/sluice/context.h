// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

namespace sluice
{

// These finish a context that the library has set up around a descriptor: a new one, or
// one that another context has opened already. They return an errno.
int open_context(ibv_context &context) noexcept;
int import_context(ibv_context &context) noexcept;

} // namespace sluice
