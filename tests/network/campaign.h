// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the fuzzers of the suite Fuzz share. Each runs a fixed number of rounds from the seed 1.
// FUZZ_SEED gives another seed, and with FUZZ_SECONDS each goes on for that long.
// Include <support/fixture.h> first: a precompiled header cannot be included twice.
#ifndef SLUICE_TESTS_CAMPAIGN_H
#define SLUICE_TESTS_CAMPAIGN_H

#include "packet.h"

#include <map>
#include <random>

namespace sluice::test
{

using Fuzz = DeviceTest;

// Ends a campaign at the first broken invariant.
void require(bool holds, const char *invariant, Where where = {});

class Campaign
{
public:
    Campaign();

    void run(unsigned least_rounds, const std::function<void()> &round);

    // The standard fixes the engine's numbers, but not those of its distributions.
    uint64_t any() { return engine_(); }
    uint32_t below(size_t limit) { return any() % limit; }
    bool one_in(unsigned odds) { return !below(odds); }
    uint64_t pick(std::initializer_list<uint64_t> values)
    {
        return values.begin()[below(values.size())];
    }
    Octets noise(size_t size);

    // Cuts a list into runs that can each be one aggregate.
    template <class T, class Size, class Sender>
    void send_in_aggregates(const std::vector<T> &all, Size size, const Sender &sender)
    {
        for (size_t first = 0, end = 1; first < all.size(); first = end++) {
            const size_t segment = size(all[first]);

            while (end < all.size() && end - first < 32 && size(all[end - 1]) == segment &&
                   size(all[end]) <= segment && !one_in(8))
                end++;
            if (end - first > 1)
                reach("aggregates");
            sender.send(std::span(all).subspan(first, end - first));
        }
    }

    // Counts how deep the inputs got, for the progress lines and for the check at the end.
    void reach(const std::string &what) { reached_[what]++; }
    void expect_reached(std::initializer_list<const char *> all) const;

private:
    void report(uint64_t rounds, Clock::duration elapsed) const;

    const uint64_t seed_;
    std::mt19937_64 engine_;
    std::map<std::string, uint64_t> reached_;
};

// Expects each of these counters to have risen by the end of its life.
class Rising
{
public:
    Rising(const Node &node, std::initializer_list<const char *> counters);
    ~Rising();

private:
    const Node &node_;
    std::map<std::string, uint64_t> before_;
};

} // namespace sluice::test

#endif
