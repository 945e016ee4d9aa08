// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The program soak-load, which keeps one load alive until SIGTERM.
#include "load.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <iostream>
#include <vector>

namespace sluice::soak
{
namespace
{

constexpr uint64_t golden = 0x9e3779b97f4a7c15;

struct Totals {
    std::atomic<uint64_t> operations, bytes;
};

Totals *totals;
int status_file;

// Returns false once SIGTERM has come.
bool run_one_life(Load &load, uint64_t seed, const sigset_t &signals)
{
    const pid_t child = fork();
    bool wanted = true;
    int status = 0;

    if (child < 0)
        wrong("cannot fork");
    if (!child) {
        load.live(seed);
        usleep(200'000);
        _exit(0);
    }
    while (waitpid(child, &status, WNOHANG) != child) {
        if (sigwaitinfo(&signals, nullptr) == SIGTERM) {
            wanted = false;
            kill(child, SIGKILL);
        }
    }
    if (WIFEXITED(status) ? WEXITSTATUS(status) != 0 : WTERMSIG(status) != SIGKILL)
        wrong("a load ended with wait status " + std::to_string(status));
    return wanted;
}

void supervise(Load &load, const std::string &status_path, uint64_t seed)
{
    Dice dice(seed);
    sigset_t signals;

    totals = &shared<Totals>();
    status_file = open(status_path.c_str(), O_WRONLY | O_CREAT, 0644);
    if (status_file < 0)
        wrong("cannot write " + status_path);

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGCHLD);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    while (run_one_life(load, dice(), signals)) {
    }
    load.audit();
}

} // namespace

void fill(Words words, uint64_t tag)
{
    for (uint64_t &word : words) {
        word = tag;
        tag = tag * golden + 1;
    }
}

bool is_intact(Words words)
{
    uint64_t tag = words.front();

    for (const uint64_t word : words) {
        if (word != tag)
            return false;
        tag = tag * golden + 1;
    }
    return true;
}

void rest(Dice &dice)
{
    usleep(dice() % 30'000);
}

void wrong(const std::string &what)
{
    std::cerr << "soak-load: " << what << '\n';
    _exit(1);
}

void report(uint64_t bytes, uint32_t qpn)
{
    std::string line = std::to_string(++totals->operations) + " " +
                       std::to_string(totals->bytes += bytes) + " " + std::to_string(getpid()) +
                       " " + std::to_string(qpn);

    line.resize(79, ' ');
    line += '\n';
    if (pwrite(status_file, line.data(), line.size(), 0) < 0)
        wrong(std::string("cannot report: ") + std::strerror(errno));
}

} // namespace sluice::soak

int main(int argc, char **argv)
{
    using namespace sluice::soak;
    const std::vector<std::string> args(argv + 1, argv + argc);
    const bool is_disk = args.size() == 6 && args[2] == "disk";

    if (!is_disk && args.size() != 5)
        wrong("usage: soak-load STATUS-FILE SEED (verbs|paging|xrc DEVICE FAR-DEVICE | disk GLOB "
              "BACKING-DISK OFFSET)");
    supervise(is_disk ? disk_load(args[3], args[4], std::stoull(args[5]))
                      : verbs_load(args[2], args[3], args[4]),
              args[0], std::stoull(args[1]));
}
