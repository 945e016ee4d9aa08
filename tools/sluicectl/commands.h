// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The commands. Each takes the words from its own name on, and returns the exit status.
#pragma once

#include <argp.h>
#include <optional>
#include <string>

namespace sluicectl
{

constexpr int exit_usage = 2;

// A mistake in the words is thrown as std::invalid_argument.
int run_status(int count, char **words);
int run_doctor(int count, char **words);
int run_findings(int count, char **words);
int run_inject(int count, char **words);

// For argp: the command's one optional argument is a device.
error_t parse_device(int key, const char *word, std::optional<std::string> &device);

} // namespace sluicectl
