// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <support/fixture.h>

#include "campaign.h"

namespace sluice::test
{
namespace
{

uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = std::getenv(name);

    return text && *text ? std::stoull(text) : otherwise;
}

} // namespace

void require(bool holds, const char *invariant, Where where)
{
    if (!holds)
        fail(std::string("it is not true that ") + invariant, where);
}

Campaign::Campaign() : seed_(setting("FUZZ_SEED", 1)), engine_(seed_) {}

void Campaign::run(unsigned least_rounds, const std::function<void()> &round)
{
    constexpr std::chrono::seconds between_reports{15};
    const Clock::time_point start = Clock::now();
    const Clock::time_point end = start + std::chrono::seconds(setting("FUZZ_SECONDS", 0));
    Clock::time_point reported = start;
    uint64_t rounds = 0;

    for (; rounds < least_rounds || Clock::now() < end; rounds++) {
        try {
            round();
        } catch (const std::exception &error) {
            throw std::runtime_error("FUZZ_SEED=" + std::to_string(seed_) + ", round " +
                                     std::to_string(rounds) + ": " + error.what());
        }
        if (Clock::now() - reported > between_reports) {
            reported = Clock::now();
            report(rounds + 1, reported - start);
        }
    }
    report(rounds, Clock::now() - start);
}

Octets Campaign::noise(size_t size)
{
    Octets bytes(size);
    uint64_t state = any();

    for (uint8_t *at = bytes.data(), *end = at + size; at != end; at++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        *at = state >> 56;
    }
    return bytes;
}

void Campaign::expect_reached(std::initializer_list<const char *> all) const
{
    for (const char *what : all)
        EXPECT_TRUE(reached_.contains(what)) << "no input led to " << what;
}

void Campaign::report(uint64_t rounds, Clock::duration elapsed) const
{
    std::cout << "seed " << seed_ << ", " << elapsed / std::chrono::seconds(1) << " s: " << rounds
              << " rounds";
    for (const auto &[what, count] : reached_)
        std::cout << ", " << count << ' ' << what;
    std::cout << '\n' << std::flush;
}

Rising::Rising(const Node &node, std::initializer_list<const char *> counters) : node_(node)
{
    for (const char *counter : counters)
        before_[counter] = node.own_counter(counter);
}

Rising::~Rising()
{
    if (std::uncaught_exceptions())
        return;
    for (const auto &[counter, before] : before_)
        EXPECT_GT(node_.own_counter(counter), before) << counter;
}

} // namespace sluice::test
