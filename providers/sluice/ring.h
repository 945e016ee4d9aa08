// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <rdma/sluice-abi.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>

namespace sluice
{

// A ring shared with the kernel. All counts live only in the mapping, so they stay
// right across a resize, a RESET and a fork. The caller serializes its own side.
class Ring
{
public:
    Ring() = default;
    Ring(const Ring &) = delete;
    Ring &operator=(const Ring &) = delete;
    ~Ring();

    // Replaces the mapping, if any. Returns an errno, and then keeps the old one.
    [[nodiscard]] int map(int fd, const sluice_ring_info &info);

    bool mapped() const { return record_ != nullptr; }
    uint32_t entries() const { return mask_ + 1; }

    template <typename Entry>
    Entry &at(uint32_t count) const
    {
        auto *first = reinterpret_cast<std::byte *>(record_ + 1);

        return *reinterpret_cast<Entry *>(first + std::size_t{count & mask_} * stride_);
    }

    uint32_t producer() const { return load(record_->producer); }
    uint32_t consumer() const { return load(record_->consumer); }
    void set_producer(uint32_t count) { store(record_->producer, count); }
    void set_consumer(uint32_t count) { store(record_->consumer, count); }

    uint32_t freed() const { return load(record_->freed); }
    uint32_t polled() const { return load(record_->polled); }
    uint32_t srq_taken() const { return load(record_->srq_taken); }
    uint32_t srq_polled() const { return load(record_->srq_polled); }
    void set_freed(uint32_t count) { store(record_->freed, count); }
    void set_polled(uint32_t count) { store(record_->polled, count); }
    void set_srq_polled(uint32_t count) { store(record_->srq_polled, count); }

    // 0 while the ring is open, or the errno for using it.
    int error() const
    {
        const uint32_t state = load(record_->state);

        if (state == SLUICE_RING_OPEN) [[likely]]
            return 0;
        return state == SLUICE_RING_CLOSED ? EINVAL : EIO;
    }

    // To be asked after storing a count. The fence pairs with the one that the
    // kernel issues between asking for a kick and reading that count again.
    uint32_t kick_wanted() const
    {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        return load(record_->kick);
    }

    bool wants_kick() const { return kick_wanted() != SLUICE_KICK_NEVER; }

    // To be asked after reading the producer count, which the kernel stores after it sets
    // the word. If it is clear again, the events of those entries are on the channel.
    bool announcing() const { return load(record_->announcing); }

    bool has_work() const { return load(record_->work); }

    bool strict() const { return load(record_->strict); }
    void set_starved() { store(record_->starved, 1); }

    // The fence pairs with the kernel's between adding an entry and reading the
    // word: either it raises the event, or the next poll finds the entry.
    void arm(sluice_cq_arm condition)
    {
        std::atomic_ref(record_->arm).fetch_or(condition, std::memory_order_relaxed);
        std::atomic_thread_fence(std::memory_order_seq_cst);
    }

private:
    static uint32_t load(uint32_t &word)
    {
        return std::atomic_ref(word).load(std::memory_order_acquire);
    }

    static void store(uint32_t &word, uint32_t value)
    {
        std::atomic_ref(word).store(value, std::memory_order_release);
    }

    sluice_ring_record *record_ = nullptr;
    uint32_t mask_ = 0;
    uint32_t stride_ = 0;
    std::size_t size_ = 0;
};

} // namespace sluice
