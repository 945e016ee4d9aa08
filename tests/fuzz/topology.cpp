// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A topology that the parser accepts uses no port twice, and none that does not exist.
#include <cassert>
#include <set>

#include "topology.h"

using namespace sluice_switch;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Topology topology;
    std::set<PortId> used;

    try {
        topology = parse_topology({reinterpret_cast<const char *>(data), size});
    } catch (const TopologyError &error) {
        assert(error.line <= size);
        for (const char letter : std::string_view(error.what()))
            assert(letter >= ' ' && letter <= '~');
        return 0;
    }

    const auto use = [&](PortId port) {
        const bool is_new = used.insert(port).second;

        assert(is_new && port.number >= 1 && port.number <= topology.switches.at(port.owner).ports);
    };

    for (const auto &[one, other] : topology.cables) {
        use(one);
        use(other);
    }
    for (const Topology::Place &place : topology.places)
        use(place.port);
    for (const Topology::Switch &described : topology.switches)
        assert(described.guid && described.description.size() <= 64);
    return 0;
}
