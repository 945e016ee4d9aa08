// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What the send queue, the receive queue and the SRQ have in common.
#pragma once

#include <infiniband/verbs.h>

#include "lock.h"
#include "ring.h"

namespace sluice
{

struct WorkQueue {
    // For a queue that is new or reset, and so has no completion to come.
    void release_all() { ring.set_polled(ring.consumer()); }

    Ring ring;
    Lock lock;
    uint32_t max_sge = 0;
};

// Writes a list behind a WQE's header. Lists are short, so this beats a call to memcpy().
template <typename Wqe>
void write_sges(Wqe &wqe, const ibv_sge *list, std::size_t count)
{
    auto *sges = reinterpret_cast<sluice_sge *>(&wqe + 1);

    for (std::size_t i = 0; i < count; ++i)
        sges[i] = {.addr = list[i].addr, .length = list[i].length, .lkey = list[i].lkey};
    wqe.num_sge = count;
}

struct ReceiveQueue : WorkQueue {
    // Whether the entry with this count may be written. A receive counts until it is polled.
    bool has_room(uint32_t count) const { return count - ring.polled() < ring.entries(); }
    void release(uint32_t receives) { ring.set_polled(ring.polled() + receives); }

    // With the lock held, publishes receives up to the first that fails, and leaves
    // 'wr' at that one. Returns its errno.
    int post(ibv_recv_wr *&wr)
    {
        if (const int error = ring.error()) [[unlikely]]
            return error;

        uint32_t head = ring.producer();
        int error = 0;

        for (; wr; wr = wr->next) {
            if (!has_room(head)) [[unlikely]] {
                error = ENOMEM;
                break;
            }
            if (static_cast<uint32_t>(wr->num_sge) > max_sge) [[unlikely]] {
                error = EINVAL;
                break;
            }

            auto &wqe = ring.at<sluice_recv_wqe>(head++);

            wqe.wr_id = wr->wr_id;
            write_sges(wqe, wr->sg_list, wr->num_sge);
        }
        ring.set_producer(head);
        return error;
    }
};

} // namespace sluice
