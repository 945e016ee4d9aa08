// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include <mutex>

#include "number_table.h"
#include "pd.h"
#include "work_queue.h"

namespace sluice
{

struct Srq : ibv_srq, HeapObject {
    static Srq &of(ibv_srq *srq) { return *static_cast<Srq *>(srq); }

    void release(uint32_t receives)
    {
        const std::lock_guard guard(release_lock);

        queue.release(receives);
    }

    ReceiveQueue queue;
    // Orders the pollers of all its CQs, and keeps the ring mapped for them. Taken last.
    Lock release_lock;
    Use domain;
    // Only an XRC SRQ has a CQ, and a number there.
    ibv_cq *cq = nullptr;
    SrqTable::Node in_cq;
};

ibv_srq *create_srq(ibv_pd *pd, ibv_srq_init_attr *init) noexcept;
ibv_srq *create_srq_ex(ibv_context *context, ibv_srq_init_attr_ex *init) noexcept;
int get_srq_num(ibv_srq *srq, uint32_t *number) noexcept;
int modify_srq(ibv_srq *srq, ibv_srq_attr *attr, int mask) noexcept;
int query_srq(ibv_srq *srq, ibv_srq_attr *attr) noexcept;
int destroy_srq(ibv_srq *srq) noexcept;
int post_srq_recv(ibv_srq *srq, ibv_recv_wr *wr, ibv_recv_wr **bad_wr) noexcept;

} // namespace sluice
