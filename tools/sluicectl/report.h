// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What 'status' shows, and its two forms.
#pragma once

#include "device.h"

namespace sluicectl
{

struct Report {
    // On the monotonic clock.
    double seconds;
    std::vector<Device> devices;
    Target target;
};

// With an earlier report, traffic and load are also given as rates.
void print_text(const Report &report, const Report *earlier);

// One line.
void print_json(const Report &report);

} // namespace sluicectl
