// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <sched.h>

#include <atomic>

namespace sluice
{

// The lock of a queue. Uncontended it costs one atomic operation and no call, and
// nothing at all once the program has promised to use the queue from one thread.
class Lock
{
public:
    void set_single_threaded(bool single_threaded) { needed_ = !single_threaded; }

    void lock()
    {
        while (needed_ && held_.exchange(true, std::memory_order_acquire))
            wait();
    }

    void unlock() { held_.store(false, std::memory_order_release); }

private:
    // A holder that takes this long has lost its CPU, perhaps to this thread.
    static constexpr unsigned spins_before_yield = 256;

    [[gnu::cold, gnu::noinline]] void wait() const
    {
        for (unsigned spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
            if (spins >= spins_before_yield)
                sched_yield();
        }
    }

    std::atomic<bool> held_ = false;
    bool needed_ = true;
};

} // namespace sluice
