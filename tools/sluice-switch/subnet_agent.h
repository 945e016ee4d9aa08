// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The subnet management agent of a switch.
#pragma once

#include "switch.h"

namespace sluice_switch
{

struct SmpOutcome {
    bool answered = false;
    // Its link is to go down, once the answer has left.
    Port *retrain = nullptr;
};

// Give a new port the PortInfo of one that no manager has seen.
void reset_settings(Port &port);

// Turns a request that came in by this port into its answer. A Set with any bad value changes
// nothing.
SmpOutcome answer_smp(Port &arrival, Mad &smp, Time now);

// Trap 128: a link of the switch has gone up or down.
Letter link_trap(const Switch &self);
// Make that trap due, if there is a manager to take it.
void raise_link_trap(Switch &self);

} // namespace sluice_switch
