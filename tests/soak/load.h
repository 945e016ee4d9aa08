// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Verified traffic for the soak. A load lives in a child process, which may be killed at any
// moment and is then started again, so all that it must remember is in shared memory.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <new>
#include <random>
#include <span>
#include <string>

namespace sluice::soak
{

using Words = std::span<uint64_t>;
using Dice = std::mt19937_64;

template <class T>
T &shared()
{
    void *memory =
        mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED)
        throw std::bad_alloc();
    return *new (memory) T();
}

// The first word is the tag, and the others follow from it.
void fill(Words words, uint64_t tag);
bool is_intact(Words words);

// A short random pause, which leaves CPU time to the other loads and to recovery.
void rest(Dice &dice);

// Ends the load, and with it the soak.
[[noreturn]] void wrong(const std::string &what);

// Counts a verified operation, and publishes the line "OPERATIONS BYTES PID QPN".
void report(uint64_t bytes, uint32_t qpn = 0);

class Load
{
public:
    virtual ~Load() = default;
    // Runs in the child, and returns if it cannot go on.
    virtual void live(uint64_t seed) = 0;
    // Runs after the last child has ended.
    virtual void audit() {}
};

Load &disk_load(const std::string &disks, const std::string &backing, uint64_t offset);
// The kind is verbs, xrc or paging, whose memory is registered on demand and keeps changing.
Load &verbs_load(const std::string &kind, const std::string &device, const std::string &far_device);

} // namespace sluice::soak
