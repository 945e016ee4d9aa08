// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which port a node gets.
#pragma once

#include "fabric.h"

namespace sluice_switch
{

// What a node says of itself. Both are empty if it does not answer.
struct Identity {
    uint64_t guid = 0;
    std::string description;
};

class Places
{
public:
    Places(const Topology &topology, Fabric &fabric);

    // The free port that suits the node best. Null if there is none, or its GUID is plugged in.
    Port *claim(const Identity &node, Attachment &cable);

private:
    struct Place {
        Port *port;
        Identity listed;
        // Of the node that is here, or was last.
        uint64_t guid = 0;

        int fit(const Identity &node) const;
    };

    std::vector<Place> places_;
};

} // namespace sluice_switch
