// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An open device with a PD: one end of a test's connections.
#ifndef SLUICE_TESTS_NODE_H
#define SLUICE_TESTS_NODE_H

#include "queues.h"

namespace sluice::test
{

inline constexpr char findings_file[] = "/proc/driver/sluice-findings";

Owned<ibv_context> open_device(const std::string &name);

// Does a subnet manager's work for a device's InfiniBand port and for the one at its cable's end.
void activate_ports(const std::string &first, const std::string &second);

// A copy shares the context and the PD.
class Node
{
    std::shared_ptr<ibv_context> context_;
    std::shared_ptr<ibv_pd> pd_;

public:
    explicit Node(const std::string &name);

    Buffer blank(size_t size = page, unsigned access = all_access) const
    {
        return {pd, size, access};
    }
    Buffer filled(size_t size = page, unsigned access = all_access) const;
    // The same memory, with keys of this node's.
    Buffer share(const Buffer &buffer) const { return {pd, buffer}; }
    Owned<ibv_srq> create_srq(uint32_t depth, uint32_t sges = 1) const;
    Owned<ibv_ah> create_ah(const Node &to, Family family = ipv4) const;
    ibv_device_attr_ex limits() const;
    uint64_t own_counter(const std::string &counter) const;

    const std::string name;
    const std::string sysfs = "/sys/class/infiniband/" + name;
    const std::string faults = "/sys/kernel/debug/sluice/" + name + "/inject";
    ibv_context *const context = context_.get();
    ibv_pd *const pd = pd_.get();
};

} // namespace sluice::test

#endif
