// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "text.h"

#include <charconv>

namespace sluicectl
{

namespace
{

std::string escape(std::string_view text, std::string_view also)
{
    constexpr std::string_view digits = "0123456789abcdef";
    std::string result;

    for (unsigned char byte : text) {
        if (byte >= ' ' && byte <= '~' && also.find(byte) == also.npos)
            result += byte;
        else
            result += {'\\', 'x', digits[byte / 16], digits[byte % 16]};
    }
    return result;
}

} // namespace

std::string printable(std::string_view text)
{
    return escape(text, "");
}

std::string shell_word(std::string_view text)
{
    constexpr std::string_view plain =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@";

    if (!text.empty() && text.find_first_not_of(plain) == text.npos)
        return std::string(text);
    return "$'" + escape(text, "\\'") + "'";
}

std::vector<std::string> split(std::string_view text, std::string_view separators)
{
    std::vector<std::string> parts;

    for (size_t end = 0;;) {
        size_t start = text.find_first_not_of(separators, end);

        if (start == text.npos)
            return parts;
        end = text.find_first_of(separators, start);
        parts.emplace_back(text.substr(start, end - start));
    }
}

std::string join(const std::vector<std::string> &words, std::string_view separator)
{
    std::string result;

    for (const auto &word : words)
        result.append(&word == words.data() ? "" : separator).append(word);
    return result;
}

std::optional<unsigned long long> parse_number(std::string_view text, int base)
{
    unsigned long long value = 0;
    auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);

    if (error != std::errc() || end != text.end())
        return std::nullopt;
    return value;
}

std::optional<unsigned long long> parse_fixed(std::string_view text, size_t decimals)
{
    size_t point = text.find('.');
    std::string whole(text.substr(0, point));
    std::string fraction(point == text.npos ? "0" : text.substr(point + 1));

    if (whole.empty() || fraction.empty() || fraction.size() > decimals)
        return std::nullopt;
    fraction.resize(decimals, '0');
    return parse_number(whole + fraction);
}

} // namespace sluicectl
