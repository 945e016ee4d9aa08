// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The syntax of fault injection. The kernel decides, but can only answer EINVAL.
#pragma once

#include <string>
#include <vector>

namespace sluicectl
{

// The words are an action and its KEY=VALUE pairs. Throws std::invalid_argument to name the
// first that is wrong.
void check_rule(const std::vector<std::string> &words);

} // namespace sluicectl
