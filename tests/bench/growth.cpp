// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// bench-growth DEVICE ROW RUNS: how costs change with the number of objects. A figure a line.
#include "pairs.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <functional>
#include <future>
#include <map>
#include <string>

namespace
{

using Measure = std::function<double()>;
constexpr std::size_t bulk = 65536, small = 64;
constexpr double run_seconds = 0.5;

Measure many_qps(const char *device)
{
    auto one = std::make_shared<Pairs>(device, bulk), many = std::make_shared<Pairs>(device, bulk);
    one->add_pairs(1);
    many->add_pairs(1000);
    return [=] { return 100 * many->write_for(run_seconds, 1) / one->write_for(run_seconds, 16); };
}

std::future<double> write_on_cpu(Pairs &pairs, int cpu, unsigned in_flight)
{
    return std::async(std::launch::async, [&pairs, cpu, in_flight] {
        cpu_set_t set;
        CPU_ZERO(&set);
        CPU_SET(cpu, &set);
        require(sched_setaffinity(0, sizeof(set), &set) ? errno : 0, "affinity");
        return pairs.write_for(run_seconds, in_flight);
    });
}

// Both on one CPU, where a fair share is half.
Measure beside_bulk(const char *device)
{
    auto light = std::make_shared<Pairs>(device, small);
    auto heavy = std::make_shared<Pairs>(device, 16 * bulk);
    light->add_pairs(1);
    heavy->add_pairs(1);
    return [=] {
        const double alone = write_on_cpu(*light, 0, 1).get();
        auto load = write_on_cpu(*heavy, 0, 4);
        const double beside = write_on_cpu(*light, 0, 1).get();
        load.get();
        return 100 * beside / alone;
    };
}

Measure two_pairs(const char *device)
{
    auto first = std::make_shared<Pairs>(device, bulk, 0);
    auto second = std::make_shared<Pairs>(device, bulk, 1);
    first->add_pairs(1);
    second->add_pairs(1);
    return [=] {
        const double alone = write_on_cpu(*first, 0, 16).get();
        auto other = write_on_cpu(*second, 1, 16);
        return (write_on_cpu(*first, 0, 16).get() + other.get()) / alone;
    };
}

// The median time of the last 500 additions before 10,000, over that before 1,000.
template <void (Pairs::*add)()>
Measure creation(const char *device)
{
    return [=] {
        Pairs pairs(device, small);
        std::vector<double> times(10000);
        for (double &time : times) {
            const auto start = std::chrono::steady_clock::now();
            (pairs.*add)();
            time = seconds_since(start);
        }
        const auto median_before = [&](int count) {
            const auto end = times.begin() + count;
            std::nth_element(end - 500, end - 250, end);
            return end[-250];
        };
        return median_before(10000) / median_before(1000);
    };
}

Measure key_lookup(const char *device)
{
    return [=] {
        Pairs pairs(device, small);
        pairs.add_pairs(1);
        const auto rate_with_more = [&](int count) {
            while (count--)
                pairs.add_mr();
            return pairs.write_for(run_seconds / 10, 1);
        };
        const double few = rate_with_more(999);
        return few / rate_with_more(9000);
    };
}

// Sums the numbers that follow each @label in a file.
double sum_after(const char *path, const std::string &label)
{
    std::ifstream file(path);
    double sum = 0, value = 0;
    for (std::string word; file >> word;)
        if (word == label && file >> value)
            sum += value;
    return sum;
}

// Pages on the per-CPU lists are free as well. Objects freed under RCU get time to go.
double free_kib()
{
    sleep(1);
    return sum_after("/proc/meminfo", "MemFree:") +
           sum_after("/proc/zoneinfo", "count:") * getpagesize() / 1024;
}

// Earlier runs' QPs stay, so that none of their memory is there to be used again.
Measure idle_qp(const char *device)
{
    auto pairs = std::make_shared<Pairs>(device, small);
    return [=] {
        constexpr int count = 250;
        const double before = free_kib();
        pairs->add_pairs(count);
        return (before - free_kib()) / (2 * count);
    };
}

// All that the kernel spends, the core's scatterlist included. Earlier runs' MRs stay too.
Measure mr_overhead(const char *device)
{
    auto pairs = std::make_shared<Pairs>(device, small);
    auto memory = std::make_shared<std::vector<char>>(512 << 20, 1);
    auto mrs = std::make_shared<std::vector<Owned<ibv_mr>>>();
    return [=] {
        const double before = free_kib();
        mrs->push_back(pairs->register_memory(memory->data(), memory->size()));
        return 100 * (before - free_kib()) * 1024 / memory->size();
    };
}

// Of all CPUs' time, with 100 connected pairs that have just been used.
Measure idle_cpu(const char *device)
{
    auto pairs = std::make_shared<Pairs>(device, small);
    pairs->add_pairs(100).write_for(0, 1);
    const auto ticks = [] {
        std::ifstream file("/proc/stat");
        std::string name;
        double user = 0, nice = 0, system = 0, idle = 0, wait = 0, irq = 0, softirq = 0;
        file >> name >> user >> nice >> system >> idle >> wait >> irq >> softirq;
        return std::pair(user + nice + system + irq + softirq, idle + wait);
    };
    return [pairs, ticks] {
        const auto before = ticks();
        sleep(5);
        const auto after = ticks();
        const double busy = after.first - before.first;
        return 100 * busy / (busy + after.second - before.second);
    };
}

} // namespace

int main(int argc, char **argv)
try {
    const std::map<std::string, Measure (*)(const char *)> rows{
        {"many-qps", many_qps},
        {"beside-bulk", beside_bulk},
        {"two-pairs", two_pairs},
        {"create-qp", creation<&Pairs::add_qp>},
        {"register-mr", creation<&Pairs::add_mr>},
        {"find-key", key_lookup},
        {"idle-qp", idle_qp},
        {"mr-overhead", mr_overhead},
        {"idle-cpu", idle_cpu},
    };
    if (argc != 4 || !rows.contains(argv[2])) {
        std::fputs("Usage: bench-growth DEVICE ROW RUNS\n", stderr);
        return 2;
    }
    const Measure measure = rows.at(argv[2])(argv[1]);
    for (int runs = std::stoi(argv[3]); runs > 0; runs--)
        std::printf("%f\n", measure());
} catch (const std::exception &error) {
    std::fprintf(stderr, "bench-growth: %s\n", error.what());
    return 1;
}
