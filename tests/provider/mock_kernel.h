// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Stands in for the module: it owns the other side of rings, and answers ioctl().
#pragma once

#include <gtest/gtest.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include <atomic>
#include <functional>

#include "ring.h"

namespace sluice
{

// The linker sends the provider's ioctl() calls here.
struct Ioctls {
    static inline std::atomic<unsigned> count;
    static inline int error;
    // If set, runs in each call.
    static inline std::function<void(const ib_uverbs_ioctl_hdr &)> handler;
};

// The kernel's mapping of a ring that the provider has mapped too.
class KernelRing
{
public:
    KernelRing(Ring &user, uint32_t entries, uint32_t stride, uint32_t first_count);
    KernelRing(const KernelRing &) = delete;
    KernelRing &operator=(const KernelRing &) = delete;
    ~KernelRing();

    sluice_ring_record *operator->() const { return static_cast<sluice_ring_record *>(address_); }

    uint32_t used() const
    {
        return std::atomic_ref((*this)->producer).load() -
               std::atomic_ref((*this)->consumer).load();
    }

    template <typename Entry>
    Entry &at(uint32_t count) const
    {
        auto *first = static_cast<std::byte *>(address_) + sizeof(sluice_ring_record);

        return *reinterpret_cast<Entry *>(first + count % info_.entries * info_.stride);
    }

    void produce(const sluice_cqe &cqe) const
    {
        at<sluice_cqe>((*this)->producer) = cqe;
        ++std::atomic_ref((*this)->producer);
    }

    template <typename Entry>
    const Entry &consume() const
    {
        return at<Entry>(std::atomic_ref((*this)->consumer)++);
    }

private:
    sluice_ring_info info_;
    void *address_;
};

// Counts start here, so that every test takes them across their wrap.
constexpr uint32_t near_wrap = UINT32_MAX - 2;

class MockKernel : public testing::Test
{
protected:
    MockKernel()
    {
        Ioctls::count = 0;
        Ioctls::error = 0;
    }

    ~MockKernel() override { Ioctls::handler = nullptr; }

    ibv_context context{};
};

} // namespace sluice
