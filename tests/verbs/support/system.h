// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The guest around the device: time, files, commands and the kernel's log.
#ifndef SLUICE_TESTS_SYSTEM_H
#define SLUICE_TESTS_SYSTEM_H

#include "owned.h"

#include <chrono>
#include <functional>
#include <vector>

namespace sluice::test
{

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds patience{30};

void await(const char *what, const std::function<bool()> &condition, Where where = {},
           Clock::duration limit = patience);
void await_tick();
bool readable(int fd, std::chrono::milliseconds wait = {});

std::string read_file(const std::string &path);
void write_file(const std::string &path, const std::string &text);
void run_command(std::vector<const char *> words, Where where = {});

// Keeps the calling thread on one CPU.
void pin_to(int cpu);

// The time that all CPUs together have spent on anything but idling.
std::chrono::milliseconds busy_time();

// The number of the first system call that the action makes, or -1.
int first_system_call(const std::function<void()> &action);

// Runs an action when it goes out of scope.
class Finally
{
public:
    explicit Finally(std::function<void()> action) : action_(std::move(action)) {}
    Finally(const Finally &) = delete;
    Finally &operator=(const Finally &) = delete;
    ~Finally() { action_(); }

private:
    std::function<void()> action_;
};

class KernelLog
{
public:
    KernelLog();
    KernelLog(const KernelLog &) = delete;
    KernelLog &operator=(const KernelLog &) = delete;
    ~KernelLog();

    // What was logged since the last call, less the clocks' complaints and the qdiscs' remarks.
    std::string news() const;

private:
    int fd_;
};

// Holds one of the device's switches for as long as it lives.
class Switch
{
public:
    Switch(const std::string &path, bool on)
        : restore_([path, old = read_file(path)] { write_file(path, old); })
    {
        write_file(path, on ? "1" : "0");
    }

private:
    Finally restore_;
};

} // namespace sluice::test

#endif
