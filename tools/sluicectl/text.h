// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Names come from users and from the kernel. These keep them text wherever they go.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace sluicectl
{

// Every byte that is not printable ASCII becomes \xNN.
std::string printable(std::string_view text);

// One word for bash, quoted only if it has to be.
std::string shell_word(std::string_view text);

// The parts that are not empty.
std::vector<std::string> split(std::string_view text, std::string_view separators);

std::string join(const std::vector<std::string> &words, std::string_view separator);

// Digits and nothing else.
std::optional<unsigned long long> parse_number(std::string_view text, int base = 10);

// Digits with at most that many decimals, in units of the last one.
std::optional<unsigned long long> parse_fixed(std::string_view text, size_t decimals);

} // namespace sluicectl
