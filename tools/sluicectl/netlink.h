// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Questions to the RDMA core, over its netlink family.
#pragma once

#include <cstdint>
#include <rdma/rdma_netlink.h>
#include <string>
#include <string_view>
#include <vector>

namespace sluicectl
{

// The attributes of a message, or those nested in one of them.
class Attributes
{
public:
    explicit Attributes(std::string_view bytes = {}) : bytes(bytes) {}

    // An attribute that is absent reads as 0, or as empty.
    uint64_t number(uint16_t type) const;
    std::string text(uint16_t type) const;
    std::vector<Attributes> table(uint16_t type) const;

private:
    std::string bytes;
};

// None if the kernel has no RDMA core.
std::vector<Attributes> query_devices();

// These are about a device's only port. The answer is empty if the device has gone.
Attributes query_port(uint32_t device);
Attributes query_counters(uint32_t device);

// This loads ib_uverbs if it can, as libibverbs does.
Attributes query_uverbs(uint32_t device);

} // namespace sluicectl
