// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The test's own process: its limits, its charges and its mappings.
#ifndef SLUICE_TESTS_PROCESS_H
#define SLUICE_TESTS_PROCESS_H

#include "buffer.h"
#include "system.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <functional>

namespace sluice::test
{

constexpr size_t mebibyte = 1 << 20;

inline size_t number_after(const std::string &label, const std::string &path)
{
    const std::string text = read_file(path);

    return std::stoull(text.substr(text.find(label) + label.size()));
}

inline size_t pinned_bytes()
{
    return number_after("VmPin:", "/proc/self/status") << 10;
}

// While it lives, the process is an ordinary user's with room for one large object.
class Unprivileged
{
public:
    Unprivileged()
    {
        constexpr uid_t nobody = 65534;

        must(getrlimit(RLIMIT_MEMLOCK, &old_limit_));

        const rlimit limit{pinned_bytes() + mebibyte * 3 / 2, old_limit_.rlim_max};

        must(setrlimit(RLIMIT_MEMLOCK, &limit));
        must(seteuid(nobody));
    }
    Unprivileged(const Unprivileged &) = delete;
    Unprivileged &operator=(const Unprivileged &) = delete;
    ~Unprivileged() { EXPECT_EQ(seteuid(0) || setrlimit(RLIMIT_MEMLOCK, &old_limit_), 0); }

private:
    rlimit old_limit_{};
};

// While it lives, the process is in a memory cgroup of its own.
class MemoryCgroup
{
public:
    MemoryCgroup()
    {
        write_file(root_ + "/cgroup.subtree_control", "+memory");
        must(mkdir(path_.c_str(), 0755));
        write_file(path_ + "/cgroup.procs", "0");
    }
    MemoryCgroup(const MemoryCgroup &) = delete;
    MemoryCgroup &operator=(const MemoryCgroup &) = delete;
    ~MemoryCgroup()
    {
        write_file(root_ + "/cgroup.procs", "0");
        rmdir(path_.c_str());
    }

    // By how much charged() can be too high: each CPU charges 64 pages in advance.
    static size_t slack() { return 64 * system_page * sysconf(_SC_NPROCESSORS_ONLN); }

    size_t charged() const { return number_after("", path_ + "/memory.current"); }
    size_t stat(const std::string &name) const
    {
        return number_after("\n" + name + " ", path_ + "/memory.stat");
    }

private:
    const std::string root_ = "/sys/fs/cgroup", path_ = root_ + "/sluice-test";
};

// Returns the wait status of a child that exits with the result of `work`.
inline int in_child(const std::function<int()> &work)
{
    const pid_t child = fork();
    int status = -1;

    must(child < 0 ? -1 : 0);
    if (!child)
        _exit(work());
    EXPECT_EQ(waitpid(child, &status, 0), child);
    return status;
}

// Keeps the mappings that it inherits.
class IdleChild
{
public:
    IdleChild()
    {
        if (!pid_)
            _exit(pause());
        must(pid_ < 0 ? -1 : 0);
    }
    IdleChild(const IdleChild &) = delete;
    IdleChild &operator=(const IdleChild &) = delete;
    ~IdleChild()
    {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }

private:
    const pid_t pid_ = fork();
};

inline std::vector<Bytes> mapped_rings()
{
    std::ifstream maps("/proc/self/maps");
    std::vector<Bytes> rings;

    for (std::string line; std::getline(maps, line);) {
        if (line.find("/dev/infiniband/uverbs") == std::string::npos)
            continue;

        const uintptr_t start = std::stoull(line, nullptr, 16);
        const uintptr_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);

        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        rings.emplace_back(reinterpret_cast<uint8_t *>(start), end - start);
    }
    return rings;
}

inline std::vector<Bytes> rings_since(const std::vector<Bytes> &before)
{
    std::vector<Bytes> rings = mapped_rings();

    std::erase_if(rings, [&](Bytes ring) {
        return std::ranges::any_of(before, [&](Bytes old) { return old.data() == ring.data(); });
    });
    return rings;
}

} // namespace sluice::test

#endif
