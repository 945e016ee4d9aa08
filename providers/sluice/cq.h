// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include "lock.h"
#include "pd.h"
#include "ring.h"

namespace sluice
{

struct Cq : ibv_cq_ex, HeapObject {
    static Cq &of(ibv_cq_ex *cq) { return *static_cast<Cq *>(cq); }
    static Cq &of(ibv_cq *cq) { return of(reinterpret_cast<ibv_cq_ex *>(cq)); }

    // Takes out the completions of a QP that can produce no more.
    void purge(uint32_t qpn);
    void set_poll_operations();

    Ring ring;
    Lock poll_lock;
    // Keeps the ring mapped for arming, which a program may do in the middle of an
    // extended poll. Taken after poll_lock.
    Lock arm_lock;
    // The entry that an extended poll has reached. It is a copy, so that its place is
    // free for work that the program posts before it moves on.
    sluice_cqe current{};
    Use domain;
};

ibv_cq *create_cq(ibv_context *context, int entries, ibv_comp_channel *channel,
                  int vector) noexcept;
ibv_cq_ex *create_cq_ex(ibv_context *context, ibv_cq_init_attr_ex *attr) noexcept;
int resize_cq(ibv_cq *cq, int entries) noexcept;
int modify_cq(ibv_cq *cq, ibv_modify_cq_attr *attr) noexcept;
int destroy_cq(ibv_cq *cq) noexcept;
int req_notify_cq(ibv_cq *cq, int solicited_only) noexcept;
int poll_cq(ibv_cq *cq, int count, ibv_wc *completions) noexcept;

} // namespace sluice
