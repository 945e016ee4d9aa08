// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The state of one switch, which its agents set and forwarding obeys.
#pragma once

#include <chrono>

#include "mad.h"
#include "topology.h"

namespace sluice_switch
{

using Time = std::chrono::steady_clock::time_point;

// An agent answers within 4.096 us times two to this power, about a second.
constexpr unsigned response_time = 18;

// What is at the far end of a cable that leaves the program.
class Attachment
{
public:
    virtual void deliver(Bytes datagram) = 0;
    // Take the link down, and bring it up again unless the port is disabled.
    virtual void retrain() = 0;

protected:
    ~Attachment() = default;
};

// As PortInfo numbers them.
enum class PortState : uint8_t { down = 1, init, armed, active };

struct Counters {
    uint64_t link_downs = 0;
    uint64_t receive_errors = 0;
    uint64_t relay_errors = 0;
    uint64_t discards = 0;
    uint64_t refused_outbound = 0;
    uint64_t refused_inbound = 0;
    uint64_t dropped_smps = 0;
    uint64_t sent_words = 0;
    uint64_t received_words = 0;
    uint64_t sent_packets = 0;
    uint64_t received_packets = 0;
};

struct Partitions {
    static constexpr uint16_t full_member = 0x8000;

    std::array<uint16_t, 32> keys = {0xffff};

    // The port's node may send with this key: it claims no more membership than it has.
    bool may_send(uint16_t key) const;
    // The entry by which the node may receive it. Two limited members cannot talk.
    std::optional<uint16_t> match(uint16_t key) const;
};

struct Switch;

struct Port {
    Switch *owner = nullptr;
    uint8_t number = 0;
    // The cable leads to one of these at most.
    Port *neighbour = nullptr;
    Attachment *node = nullptr;

    PortState state = PortState::down;
    bool disabled = false;
    bool checks_inbound = false;
    bool checks_outbound = false;
    Partitions partitions;
    Counters counters;
    // The fields of PortInfo that have no member of their own.
    Attribute settings;
};

// Port 0's guard against other managers.
struct ManagementKey {
    uint64_t key = 0;
    uint8_t protection = 0;
    uint16_t lease_seconds = 0;
    uint16_t violations = 0;
    // Set from the first violation until the key is next seen.
    std::optional<Time> lease_end;
};

struct Switch {
    static constexpr uint8_t no_route = 255;
    static constexpr unsigned multicast_lids = 4096;
    static constexpr unsigned ports_in_mask = 16;

    explicit Switch(Topology::Switch described);
    Switch(const Switch &) = delete;

    const Topology::Switch identity;
    // Port 0 is the agents'.
    std::vector<Port> ports;

    uint16_t lid = 0;
    uint16_t manager_lid = 0;
    uint8_t manager_level = 0;
    ManagementKey guard;
    uint8_t lifetime = 0;
    bool port_state_changed = false;
    // A link has changed since SwitchInfo was last read.
    bool change_unread = false;

    // The trap that the manager has not yet repressed: its number, and when it is next sent.
    uint32_t trap_serial = 0;
    std::optional<Time> trap_due;

    // Both tables grow as they are written. The second has masks_per_lid() entries for each LID.
    std::vector<uint8_t> routes;
    std::vector<uint16_t> multicast_masks;
    uint16_t top_lid = 0;

    // Names the last packet that came through.
    uint64_t last_journey = 0;

    unsigned masks_per_lid() const { return identity.ports / ports_in_mask + 1; }
    // Null if there is none.
    Port *route(uint16_t dlid);
    bool is_member(uint16_t multicast_lid, const Port &port) const;
};

} // namespace sluice_switch
