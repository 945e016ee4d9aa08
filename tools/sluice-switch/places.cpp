// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "places.h"

namespace sluice_switch
{

Places::Places(const Topology &topology, Fabric &fabric)
{
    for (const Topology::Place &place : topology.places)
        places_.push_back({&fabric.port(place.port), {place.guid, place.description}});
}

// Higher is better, and 0 will not do.
int Places::Place::fit(const Identity &node) const
{
    enum { none, used_by_another, unused, named_alike, used_by_it, listed_for_it };

    if (port->node)
        return none;
    if (node.guid && node.guid == listed.guid)
        return listed_for_it;
    if (node.guid && node.guid == guid)
        return used_by_it;
    if (!node.description.empty() && node.description == listed.description)
        return named_alike;
    if (port->disabled)
        return none;
    return guid ? used_by_another : unused;
}

Port *Places::claim(const Identity &node, Attachment &cable)
{
    Place *best = nullptr;
    int best_fit = 0;

    for (Place &place : places_) {
        if (place.port->node && node.guid && place.guid == node.guid)
            return nullptr;
        if (const int fit = place.fit(node); fit > best_fit) {
            best = &place;
            best_fit = fit;
        }
    }
    if (!best)
        return nullptr;

    best->guid = node.guid;
    best->port->node = &cable;
    return best->port;
}

} // namespace sluice_switch
