// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "system.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <sstream>

namespace sluice::test
{
namespace
{

// The traced thread makes this call before and after what is being watched.
constexpr int marker_call = SYS_getegid;

// Lets a stopped thread run until it enters a system call.
int next_system_call(pid_t thread)
{
    __ptrace_syscall_info info{};

    while (info.op != PTRACE_SYSCALL_INFO_ENTRY)
        if (ptrace(PTRACE_SYSCALL, thread, 0, 0) || waitpid(thread, nullptr, __WALL) < 0 ||
            ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), &info) < 0)
            _exit(1);
    return static_cast<int>(info.entry.nr);
}

// Reports twice: that the thread is traced, and its first call after the marker.
[[noreturn]] void trace(pid_t thread, int report)
{
    int call = 0;

    if (ptrace(PTRACE_SEIZE, thread, 0, PTRACE_O_TRACESYSGOOD) ||
        ptrace(PTRACE_INTERRUPT, thread, 0, 0) || waitpid(thread, nullptr, __WALL) < 0 ||
        write(report, &call, sizeof(call)) < 0)
        _exit(1);
    while (next_system_call(thread) != marker_call) {
    }
    call = next_system_call(thread);
    _exit(write(report, &call, sizeof(call)) < 0);
}

} // namespace

void fail(const std::string &why, Where where)
{
    throw std::runtime_error(std::string(where.file) + ":" + std::to_string(where.line) + ": " +
                             why);
}

void must(int result, Where where)
{
    if (result)
        fail(std::strerror(result < 0 ? errno : result), where);
}

void await(const char *what, const std::function<bool()> &condition, Where where,
           Clock::duration limit)
{
    if (condition())
        return;
    for (const auto deadline = Clock::now() + limit; !condition(); usleep(500))
        if (Clock::now() > deadline)
            fail(std::string("waited in vain for ") + what, where);
}

void await_tick()
{
    const auto coarse_time = [] {
        timespec now{};
        must(clock_gettime(CLOCK_MONOTONIC_COARSE, &now));
        return now.tv_nsec;
    };
    const long start = coarse_time();

    await("the next tick", [&] { return coarse_time() != start; });
}

bool readable(int fd, std::chrono::milliseconds wait)
{
    pollfd request{fd, POLLIN, 0};

    return poll(&request, 1, static_cast<int>(wait.count())) == 1;
}

std::string read_file(const std::string &path)
{
    std::ostringstream text;

    if (!(text << std::ifstream(path).rdbuf()))
        fail("cannot read " + path);
    return text.str();
}

void write_file(const std::string &path, const std::string &text)
{
    if (!(std::ofstream(path) << text << std::flush))
        fail("cannot write " + path);
}

void run_command(std::vector<const char *> words, Where where)
{
    pid_t child = 0;
    int status = 0;

    words.push_back(nullptr);
    must(posix_spawnp(&child, words[0], nullptr, nullptr, const_cast<char **>(words.data()),
                      environ),
         where);
    if (waitpid(child, &status, 0) != child || status)
        fail(std::string(words[0]) + " failed", where);
}

void pin_to(int cpu)
{
    cpu_set_t only{};

    CPU_SET(cpu, &only);
    must(sched_setaffinity(0, sizeof(only), &only));
}

std::chrono::milliseconds busy_time()
{
    constexpr int idle = 3, iowait = 4, softirq = 6;
    std::istringstream columns(read_file("/proc/stat").substr(std::strlen("cpu")));
    long busy = 0;
    long ticks = 0;

    for (int column = 0; column <= softirq && columns >> ticks; column++)
        if (column != idle && column != iowait)
            busy += ticks;
    return std::chrono::milliseconds(busy * 1000 / sysconf(_SC_CLK_TCK));
}

int first_system_call(const std::function<void()> &action)
{
    const pid_t thread = gettid();
    std::array<int, 2> reports{};
    int call = 0;

    must(pipe(reports.data()));

    const pid_t tracer = fork();
    const auto hear = [&] { must(read(reports[0], &call, sizeof(call)) > 0 ? 0 : ECHILD); };

    if (!tracer)
        trace(thread, reports[1]);
    close(reports[1]);
    hear();
    syscall(marker_call);
    action();
    syscall(marker_call);
    hear();
    close(reports[0]);
    waitpid(tracer, nullptr, 0);
    return call == marker_call ? -1 : call;
}

KernelLog::KernelLog() : fd_(open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC))
{
    must(fd_ < 0 || lseek(fd_, 0, SEEK_END) < 0 ? -1 : 0);
}

KernelLog::~KernelLog()
{
    close(fd_);
}

std::string KernelLog::news() const
{
    static constexpr std::array noise{
        ";hrtimer:",
        ";clocksource:",
        ";tsc:",
        ";sched:",
        ";Fair server",
        ";random:",
        ";netem: version",
        ";sch_tbf: burst",
        // The RDMA core of newer kernels logs each change of a port's state.
        ": Port: 1 Link ",
    };
    std::array<char, 8192> record{};
    std::string lines;

    for (ssize_t size = 0; (size = read(fd_, record.data(), record.size())) > 0;) {
        const std::string line(record.data(), size);

        if (std::none_of(noise.begin(), noise.end(),
                         [&](const char *tag) { return line.find(tag) != std::string::npos; }))
            lines += line;
    }
    return lines;
}

} // namespace sluice::test
