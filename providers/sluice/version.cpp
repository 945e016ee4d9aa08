// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "version.h"

#include <cstdio>

namespace sluice
{

bool accept_module(const char *device_name, const sluice_context_resp &module)
{
    constexpr unsigned oldest_module = 2;

    if (module.abi_version < oldest_module) {
        std::fprintf(stderr,
                     "sluice: %s: upgrade the kernel module: it has ABI version %u, and the "
                     "provider needs %u or later\n",
                     device_name, module.abi_version, oldest_module);
        return false;
    }
    if (module.oldest_abi_version > SLUICE_ABI_VERSION) {
        std::fprintf(stderr,
                     "sluice: %s: upgrade the provider: it has ABI version %d, and the kernel "
                     "module needs %u or later\n",
                     device_name, SLUICE_ABI_VERSION, module.oldest_abi_version);
        return false;
    }
    return true;
}

} // namespace sluice
