// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Switches and their cables, from a file in the format of ibnetdiscover and ibsim.
#pragma once

#include <compare>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace sluice_switch
{

constexpr unsigned max_switches = 1024;
constexpr unsigned max_ports_of_node = 254;
// Of all switches together.
constexpr unsigned max_ports = 65536;
constexpr size_t max_topology_bytes = 16 << 20;
// Also the organisation in the GUIDs that are made up. It is locally administered.
constexpr uint32_t vendor_id = 0x02534c;

struct PortId {
    // An index into Topology::switches.
    unsigned owner;
    unsigned number;

    auto operator<=>(const PortId &) const = default;
};

struct Topology {
    struct Switch {
        std::string description;
        unsigned ports;
        uint64_t guid;
        uint64_t port_guid;
        uint64_t system_guid;
    };

    // A port that a node may plug into, and the adapter that the file has there, if any.
    struct Place {
        PortId port;
        uint64_t guid = 0;
        std::string description;
    };

    std::vector<Switch> switches;
    std::vector<std::pair<PortId, PortId>> cables;
    std::vector<Place> places;
};

struct TopologyError : std::runtime_error {
    TopologyError(unsigned at, const std::string &cause) : runtime_error(cause), line(at) {}

    // 0 if the fault is the whole file's.
    unsigned line;
};

// Throws TopologyError.
Topology parse_topology(std::string_view text);

// Throws std::runtime_error, whose text starts with the path and the line.
Topology load_topology(const std::string &path);

// One switch of 36 ports.
Topology default_topology();

} // namespace sluice_switch
