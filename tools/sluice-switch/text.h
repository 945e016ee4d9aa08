// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Untrusted text: reading numbers from it, and showing it.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sluice_switch
{

// Digits and nothing else.
inline std::optional<uint64_t> parse_number(std::string_view text, int base = 10)
{
    uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);

    if (error != std::errc() || end != text.end())
        return std::nullopt;
    return value;
}

// In quotes, shortened, and with a question mark for each byte that is not printable ASCII.
inline std::string quote(std::string_view text)
{
    constexpr size_t longest = 64;
    std::string shown = "\"";

    for (const char letter : text.substr(0, longest))
        shown += letter >= ' ' && letter <= '~' ? letter : '?';
    return shown + (text.size() > longest ? "...\"" : "\"");
}

} // namespace sluice_switch
