// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The checks of 'doctor'. None of them changes a setting.
#pragma once

#include "device.h"

namespace sluicectl
{

struct Finding {
    enum class Verdict { ok, skipped, failed } verdict;
    // What was found: for a failure, its cause.
    std::string text;
    // A command for root's shell.
    std::string mend;
};

inline Finding ok(std::string text)
{
    return {Finding::Verdict::ok, std::move(text), {}};
}

inline Finding skipped(std::string reason)
{
    return {Finding::Verdict::skipped, std::move(reason), {}};
}

inline Finding failed(std::string cause, std::string mend)
{
    return {Finding::Verdict::failed, std::move(cause), std::move(mend)};
}

// check_host.cpp
Finding check_module();
Finding check_port();
Finding check_memlock();
Finding no_link();

// check_network.cpp
Finding check_link(const Device &device);
Finding check_addresses(const Device &device);
Finding check_mtu(const Device &device);

// check_verbs.cpp
Finding check_permissions(const Device &device);
Finding check_provider_listed();
Finding check_provider(const Device &device);
Finding check_loopback(const Device &device);

} // namespace sluicectl
