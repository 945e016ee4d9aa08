// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The performance management agent of a switch.
#pragma once

#include "switch.h"

namespace sluice_switch
{

// Turns a Get or a Set that came to QP1 into its answer, which for any other class is a refusal.
void answer_general_mad(Switch &self, Mad &mad);

} // namespace sluice_switch
