// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "switch.h"

#include <algorithm>

namespace sluice_switch
{

namespace
{

// Partition 0 is no partition.
bool is_same_partition(uint16_t one, uint16_t other)
{
    const uint16_t partition = one & ~Partitions::full_member;

    return partition && partition == (other & ~Partitions::full_member);
}

} // namespace

bool Partitions::may_send(uint16_t key) const
{
    return std::ranges::any_of(
        keys, [key](uint16_t own) { return is_same_partition(own, key) && own >= key; });
}

std::optional<uint16_t> Partitions::match(uint16_t key) const
{
    for (const uint16_t own : keys)
        if (is_same_partition(own, key) && ((own | key) & full_member))
            return own;
    return std::nullopt;
}

Switch::Switch(Topology::Switch described)
    : identity(std::move(described)), ports(identity.ports + 1)
{
    for (unsigned number = 0; number < ports.size(); number++) {
        ports[number].owner = this;
        ports[number].number = number;
    }
    ports[0].state = PortState::active;
}

Port *Switch::route(uint16_t dlid)
{
    if (!dlid || dlid > top_lid || dlid >= routes.size() || routes[dlid] >= ports.size())
        return nullptr;
    return &ports[routes[dlid]];
}

bool Switch::is_member(uint16_t multicast_lid, const Port &port) const
{
    const size_t index =
        (multicast_lid - first_multicast_lid) * masks_per_lid() + port.number / ports_in_mask;

    return index < multicast_masks.size() &&
           (multicast_masks[index] >> port.number % ports_in_mask & 1);
}

} // namespace sluice_switch
