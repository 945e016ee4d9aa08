// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "directed_route.h"

namespace sluice_switch
{

namespace
{

Hop outward(Mad &smp, unsigned pointer, unsigned hops, uint8_t arrival)
{
    const unsigned last_lid = smp.get(IB_DRSMP_DRDLID_F);

    if (pointer > hops)
        return {Hop::to_agent};
    if (pointer)
        smp.return_port(pointer) = arrival;
    smp.set(IB_DRSMP_HOPPTR_F, pointer + 1);
    if (pointer < hops)
        return {Hop::to_port, smp.onward_port(pointer + 1)};
    return last_lid == permissive_lid ? Hop{Hop::to_agent} : Hop{Hop::to_lid, last_lid};
}

// No manager runs on a switch, so an answer whose route ends here is for nobody.
Hop homeward(Mad &smp, unsigned pointer)
{
    const unsigned first_lid = smp.get(IB_DRSMP_DRSLID_F);

    if (!pointer)
        return {};
    smp.set(IB_DRSMP_HOPPTR_F, pointer - 1);
    if (pointer > 1)
        return {Hop::to_port, smp.return_port(pointer - 1)};
    return first_lid == permissive_lid ? Hop{} : Hop{Hop::to_lid, first_lid};
}

} // namespace

Hop next_hop(Mad &smp, uint8_t arrival)
{
    const unsigned pointer = smp.get(IB_DRSMP_HOPPTR_F), hops = smp.get(IB_DRSMP_HOPCNT_F);

    if (hops >= IB_SUBNET_PATH_HOPS_MAX || pointer > hops + 1)
        return {};
    return smp.get(IB_DRSMP_DIRECTION_F) ? homeward(smp, pointer)
                                         : outward(smp, pointer, hops, arrival);
}

} // namespace sluice_switch
