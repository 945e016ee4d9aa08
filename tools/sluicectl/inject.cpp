// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <unistd.h>

#include "commands.h"
#include "device.h"
#include "rule.h"
#include "system.h"
#include "text.h"

namespace sluicectl
{

namespace
{

constexpr char help[] = "Make a device fail on demand. Without an action, list the rules in force. "
                        "It needs root.\v"
                        R"(Rules, which wait for their occasions:
  drop, duplicate [only=requests|replies]     a packet that arrives
  delay ms=N [only=...]                       ...arrives later
  corrupt [icrc=bad|good] [only=...]          ...is damaged
  fail-wr status=STATUS                       a send WR completes in error
  rnr                                         no receive seems to be posted
  corrupt-tuple                               a protection guard is wrong
Each takes qp=N, skip=N, count=N|all, percent=P and seed=N. It strikes once,
unless count or percent says otherwise.

Actions that happen at once:
  qp-error qp=N, cq-overrun qp=N [queue=send|recv], port-down, port-up, fatal,
  and clear, which ends all rules.

Examples:
  sluicectl inject sluice0 drop percent=0.5 seed=7
  sluicectl inject sluice0 delay ms=20 only=replies count=100
  sluicectl inject sluice0 fail-wr skip=99 status=rem-access
  sluicectl inject sluice0 port-down
  sluicectl inject sluice0
  sluicectl inject sluice0 clear

'rdma resource show qp' lists the numbers of QPs.)";

error_t parse_option(int key, char *word, argp_state *state)
{
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    static_cast<std::vector<std::string> *>(state->input)->emplace_back(word);
    return 0;
}

Owned<FILE, fclose> open_rules(const std::string &device)
{
    std::string path = inject_file(device);
    Owned<FILE, fclose> file(std::fopen(path.c_str(), "r+e"));

    if (file)
        return file;
    if (errno == EACCES)
        throw std::runtime_error("only root may inject faults");
    if (errno == ENOENT && list_folder("/sys/kernel/debug").empty())
        throw std::runtime_error("debugfs is not mounted: mount -t debugfs none /sys/kernel/debug");
    if (errno == EPERM)
        throw std::runtime_error("the kernel is locked down, as by Secure Boot, and bars debugfs");
    throw_errno("cannot open " + path);
}

void write_rule(FILE *file, const std::string &device, const std::string &line)
{
    if (write(fileno(file), line.data(), line.size()) >= 0)
        return;
    if (errno == ENOENT)
        throw std::invalid_argument(device + " has no such QP, or it is in RESET: '" + line + "'");
    if (errno == EOPNOTSUPP)
        throw std::invalid_argument("the QP in '" + line + "' belongs to the kernel");
    if (errno == ENOSPC)
        throw std::runtime_error(device + " has as many rules as it can hold; 'clear' ends them");
    throw_errno(device + " refuses '" + line + "'");
}

} // namespace

int run_inject(int count, char **words)
{
    const argp parser = {nullptr, parse_option, "DEVICE [ACTION [KEY=VALUE]...]", help};
    std::vector<std::string> rule;

    argp_parse(&parser, count, words, 0, nullptr, &rule);
    if (rule.empty())
        throw std::invalid_argument("name a device; 'sluicectl inject --help' has examples");

    std::string device = find_devices(rule.front()).front().name;
    rule.erase(rule.begin());
    if (!rule.empty())
        check_rule(rule);

    auto file = open_rules(device);
    if (!rule.empty())
        write_rule(file.get(), device, join(rule, " "));
    else
        for (const auto &line : split(read_file(inject_file(device)), "\n"))
            std::puts(line.c_str());
    return EXIT_SUCCESS;
}

} // namespace sluicectl
