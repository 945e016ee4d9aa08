// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <stdexcept>
#include <unistd.h>

#include "commands.h"
#include "report.h"
#include "system.h"
#include "text.h"

namespace sluicectl
{

namespace
{

struct Options {
    std::optional<std::string> device;
    bool json = false;
    // 0 for a single report.
    unsigned period_ms = 0;
};

unsigned parse_period(const std::string &word)
{
    auto period = parse_fixed(word, 3).value_or(0);

    if (period < 100 || period > 3600'000)
        throw std::invalid_argument("--watch takes 0.1 to 3600 seconds, not '" + word + "'");
    return period;
}

error_t parse_option(int key, char *word, argp_state *state)
{
    auto &options = *static_cast<Options *>(state->input);

    if (key == 'j')
        options.json = true;
    else if (key == 'w')
        options.period_ms = parse_period(word ? word : "1");
    else
        return parse_device(key, word, options.device);
    return 0;
}

Report take_report(const std::optional<std::string> &device)
{
    timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return {now.tv_sec + now.tv_nsec / 1e9, find_devices(device), find_target(device)};
}

} // namespace

int run_status(int count, char **words)
{
    const argp_option flags[] = {
        {"json", 'j', nullptr, 0, "Print each report as one line of JSON"},
        {"watch", 'w', "SECONDS", OPTION_ARG_OPTIONAL,
         "Report again every second, or this often, with rates"},
        {},
    };
    const argp parser = {flags, parse_option, "[DEVICE]",
                         "Show the GID index of each address, traffic by link, retransmissions, "
                         "errors, the load on each vector, and the NVMe target's SRQs."};
    std::optional<Report> earlier;
    Options options;

    argp_parse(&parser, count, words, 0, nullptr, &options);
    for (;;) {
        Report report = take_report(options.device);

        if (options.json) {
            print_json(report);
        } else {
            if (options.period_ms)
                std::fputs(isatty(STDOUT_FILENO) ? "\033[H\033[J" : earlier ? "\n" : "", stdout);
            print_text(report, earlier ? &*earlier : nullptr);
        }
        if (!options.period_ms)
            return EXIT_SUCCESS;

        if (std::fflush(stdout))
            throw_errno("cannot write the output");
        earlier = std::move(report);
        usleep(options.period_ms * 1000);
    }
}

} // namespace sluicectl
