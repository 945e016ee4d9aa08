// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <cstring>

#include "pd.h"

namespace sluice
{

struct Ah : ibv_ah, HeapObject {
    // What a WQE calls it.
    uint32_t number = 0;
    Use domain;
};

ibv_ah *create_ah(ibv_pd *pd, ibv_ah_attr *attr) noexcept;
int destroy_ah(ibv_ah *ah) noexcept;

// Copies an address between the library's form and the kernel's two. The route is
// separate because one of these has its fields at the top level.
template <typename To, typename ToRoute, typename From, typename FromRoute>
void copy_address(To &to, ToRoute &to_route, const From &from, const FromRoute &from_route)
{
    static_assert(sizeof(to_route.dgid) == sizeof(from_route.dgid));
    std::memcpy(&to_route.dgid, &from_route.dgid, sizeof(to_route.dgid));
    to_route.flow_label = from_route.flow_label;
    to_route.sgid_index = from_route.sgid_index;
    to_route.hop_limit = from_route.hop_limit;
    to_route.traffic_class = from_route.traffic_class;
    to.dlid = from.dlid;
    to.sl = from.sl;
    to.src_path_bits = from.src_path_bits;
    to.static_rate = from.static_rate;
    to.is_global = from.is_global;
    to.port_num = from.port_num;
}

} // namespace sluice
