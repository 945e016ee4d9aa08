// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One switch's part in a directed route, which may begin and end with a stretch that goes by LID.
#pragma once

#include "mad.h"

namespace sluice_switch
{

struct Hop {
    enum Kind { drop, to_agent, to_port, to_lid } kind = drop;
    // The port or the LID.
    unsigned where = 0;
};

// Moves the SMP's hop pointer on. The port by which it came is 0 for the agent's own answer.
Hop next_hop(Mad &smp, uint8_t arrival);

} // namespace sluice_switch
