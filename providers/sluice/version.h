// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <rdma/sluice-abi.h>

namespace sluice
{

// Whether this provider can work with the module. If not, it says on standard error
// which of the two to upgrade.
bool accept_module(const char *device_name, const sluice_context_resp &module);

} // namespace sluice
