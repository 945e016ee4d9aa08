// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include "lock.h"
#include "number_table.h"
#include "pd.h"
#include "ring.h"

namespace sluice
{

struct Cq : ibv_cq_ex, HeapObject {
    static Cq &of(ibv_cq_ex *cq) { return *static_cast<Cq *>(cq); }
    static Cq &of(ibv_cq *cq) { return of(reinterpret_cast<ibv_cq_ex *>(cq)); }

    // Takes out the completions of a QP that can produce no more.
    void purge(uint32_t qpn);
    void detach(QpTable::Node &node);
    // Both, for an XRC SRQ that the kernel has destroyed.
    void forget(SrqTable::Node &node);
    void set_poll_operations();

    // Leaves the kick of a QP to the next who finds this CQ empty or arms it. Returns
    // false if it is owed to another QP already.
    bool owe_kick(uint32_t qp_handle)
    {
        uint32_t owed = owed_kick.load(std::memory_order_relaxed);

        return owed == qp_handle ||
               (owed == no_kick &&
                owed_kick.compare_exchange_strong(owed, qp_handle, std::memory_order_relaxed));
    }

    // The program is about to wait. Releases the lock that keeps the ring mapped, and then
    // runs what it may be waiting for, which can take long.
    void unlock_and_help(Lock &held);
    void pay_kick();
    // The kernel refuses to destroy a QP during its kick. On return none is owed or running.
    void cancel_kick(uint32_t qp_handle);

    Ring ring;
    Lock poll_lock;
    QpTable qps;
    SrqTable srqs;
    // Keeps the ring mapped for arming, which a program may do in the middle of an
    // extended poll. Taken after poll_lock.
    Lock arm_lock;
    // The entry that an extended poll has reached. It is a copy, so that its place is
    // free for work that the program posts before it moves on.
    sluice_cqe current{};
    // Held while a kick is paid.
    Lock kick_lock;
    // A kick that a race loses here is made up for by the kernel's timer.
    static constexpr uint32_t no_kick = UINT32_MAX;
    std::atomic<uint32_t> owed_kick = no_kick;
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
