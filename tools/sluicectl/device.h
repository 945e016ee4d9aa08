// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the kernel says about sluice devices and about the NVMe target.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluicectl
{

struct Counter {
    std::string name;
    uint64_t value;
};

using Counters = std::vector<Counter>;

// 0 if there is none of that name.
uint64_t value_of(const Counters &counters, std::string_view name);

struct Address {
    std::string text;
    // The device's own interface, or one above it such as a VLAN.
    std::string netdev;
    unsigned gid_index;
    bool link_local;
};

// What an InfiniBand port has in place of IP addresses.
struct Fabric {
    // The other end of the tunnel; empty if the cable is pulled.
    std::string peer;
    std::string gid;
    std::string guid;
    // Both are 0 until a subnet manager has come.
    unsigned lid, sm_lid;
    bool disabled;
};

struct Device {
    std::string name;
    uint32_t index;
    // Empty if the interface is in another network namespace.
    std::string netdev;
    // down, init, armed or active.
    std::string state;
    bool direct;
    // 0 with a module that has no such setting.
    unsigned max_mtu;
    std::optional<Fabric> infiniband;
    std::vector<Address> addresses;
    Counters counters;
    // For each completion vector: vector, cpu, completions and notifications.
    std::vector<Counters> vectors;

    bool active() const { return state == "active"; }
};

// All of them, or the one that is named. A wrong name throws.
std::vector<Device> find_devices(const std::optional<std::string> &name);

// The names of the devices of rxe, which is after the same UDP port.
std::vector<std::string> find_rxe_devices();

// Another adapter that speaks RoCEv2 on that interface.
std::optional<std::string> find_hardware_roce(const std::string &netdev);
std::string bus_address_of(const std::string &device);

std::string unused_name();
std::string inject_file(const std::string &device);
std::string peer_file(const std::string &device);

struct TargetVector {
    std::string device;
    Counters counters;
};

struct Target {
    bool loaded;
    // Its statistics are in debugfs, which only root may read.
    bool readable;
    std::vector<TargetVector> vectors;
};

// Its work on any adapter, or on the one that is named.
Target find_target(const std::optional<std::string> &device);

} // namespace sluicectl
