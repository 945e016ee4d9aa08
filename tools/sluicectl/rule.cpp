// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "rule.h"

#include <algorithm>
#include <stdexcept>

#include "text.h"

namespace sluicectl
{

namespace
{

struct Action {
    std::string_view name;
    // It waits for occasions, and so takes the keys that choose among them.
    bool waits;
    std::string_view keys;
    std::string_view required;
};

constexpr std::string_view occasion_keys = "qp skip count percent seed ";

constexpr Action actions[] = {
    {"drop", true, "only"},
    {"duplicate", true, "only"},
    {"delay", true, "only ms", "ms"},
    {"corrupt", true, "only icrc"},
    {"fail-wr", true, "status", "status"},
    {"rnr", true},
    {"corrupt-tuple", true},
    {"qp-error", false, "qp", "qp"},
    {"cq-overrun", false, "qp queue", "qp"},
    {"port-down"},
    {"port-up"},
    {"fatal"},
    {"clear"},
};

// A value is one of the words, or a number in the range if there is one.
struct Key {
    std::string_view name;
    std::string_view words;
    std::string_view least, most;
};

constexpr size_t percent_decimals = 4;

constexpr Key keys[] = {
    {"qp", "", "1", "16777214"},
    {"skip", "", "0", "4294967295"},
    {"count", "all", "1", "4294967295"},
    {"percent", "", "0.0001", "100"},
    {"seed", "", "0", "4294967295"},
    {"ms", "", "1", "60000"},
    {"only", "requests replies"},
    {"icrc", "bad good"},
    {"queue", "send recv"},
    {"status", "loc-len loc-qp-op loc-prot mw-bind bad-resp loc-access rem-inv-req rem-access "
               "rem-op retry-exc rnr-retry-exc rem-abort fatal resp-timeout general"},
};

bool contains(const std::vector<std::string> &list, std::string_view word)
{
    return std::find(list.begin(), list.end(), word) != list.end();
}

[[noreturn]] void refuse(const std::vector<std::string> &message)
{
    throw std::invalid_argument(join(message, ""));
}

const Action &find_action(const std::string &name)
{
    std::vector<std::string> names;

    for (const auto &action : actions) {
        if (action.name == name)
            return action;
        names.emplace_back(action.name);
    }
    refuse({"there is no action '", name, "'; choose from ", join(names, ", ")});
}

void check_value(const Key &key, const std::string &value)
{
    auto parse = [&](std::string_view text) {
        return key.name == "percent" ? parse_fixed(text, percent_decimals) : parse_number(text);
    };
    auto choices = split(key.words, " ");

    if (contains(choices, value))
        return;
    if (!key.most.empty()) {
        if (auto number = parse(value);
            number && number >= parse(key.least) && number <= parse(key.most))
            return;
        choices.push_back(std::string(key.least).append(" to ").append(key.most));
    }
    refuse({std::string(key.name), " cannot be '", value, "'; it takes ", join(choices, ", ")});
}

} // namespace

void check_rule(const std::vector<std::string> &words)
{
    const Action &action = find_action(words.front());
    auto allowed = split(std::string(action.waits ? occasion_keys : "").append(action.keys), " ");
    std::vector<std::string> seen;

    for (auto word = words.begin() + 1; word != words.end(); word++) {
        size_t equals = word->find('=');
        std::string name = word->substr(0, equals);

        if (equals == word->npos)
            refuse({"expected KEY=VALUE, not '", *word, "'"});
        if (!contains(allowed, name))
            refuse({words.front(), " has no key '", name, "'; it takes ",
                    allowed.empty() ? "none" : join(allowed, ", ")});
        if (contains(seen, name))
            refuse({"the key '", name, "' is given twice"});
        seen.push_back(name);
        for (const auto &key : keys)
            if (key.name == name)
                check_value(key, word->substr(equals + 1));
    }
    if (!action.required.empty() && !contains(seen, action.required))
        refuse({words.front(), " needs the key '", std::string(action.required), "'"});
}

} // namespace sluicectl
