// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <infiniband/verbs.h>

#include "adapter/adapter.h"
#include "number_table.h"
#include "pd.h"
#include "send_queue.h"
#include "srq.h"

namespace sluice
{

struct Qp : adapter::QpBase, HeapObject {
    static Qp &of(ibv_qp_ex *qp) { return *static_cast<Qp *>(qp); }
    static Qp &of(ibv_qp *qp) { return of(reinterpret_cast<ibv_qp_ex *>(qp)); }

    // The receive CQ, if there is one and it is not the send CQ.
    ibv_cq *second_cq() const
    {
        return qp_base.recv_cq == qp_base.send_cq ? nullptr : qp_base.recv_cq;
    }

    // Posts all of the builder's work or none of it, and releases the send queue's lock.
    int post_all(SendBuilder &builder);
    // Whether to kick at once for what was just published, rather than owe that to the CQs.
    bool kicks_now(uint32_t wanted);
    // Starts the counts of a new QP, and lets its CQs find it.
    void attach();
    void detach();
    // Once the kernel has reset or destroyed the QP. Also frees all slots that it held.
    void purge_completions();
    void set_wr_operations();

    // Under the receive CQ's lock.
    void release_receive()
    {
        if (qp_base.srq) {
            sq.ring.set_srq_polled(sq.ring.srq_polled() + 1);
            Srq::of(qp_base.srq).release(1);
        } else if (rq.ring.mapped()) {
            rq.release(1);
        }
    }

    // Not mapped in an XRC target.
    SendQueue sq;
    // The work since ibv_wr_start().
    SendBuilder batch;
    // Not mapped if the QP has an SRQ, or no room for receives.
    ReceiveQueue rq;
    QpTable::Node in_send_cq;
    // Unused without a second CQ.
    QpTable::Node in_recv_cq;
    Use domain;
};

// The sizes in the kernel's response to creating or querying a QP.
template <typename Response>
ibv_qp_cap capabilities_in(const Response &response)
{
    return {
        .max_send_wr = response.max_send_wr,
        .max_recv_wr = response.max_recv_wr,
        .max_send_sge = response.max_send_sge,
        .max_recv_sge = response.max_recv_sge,
        .max_inline_data = response.max_inline_data,
    };
}

ibv_qp *create_qp(ibv_pd *pd, ibv_qp_init_attr *init) noexcept;
ibv_qp *create_qp_ex(ibv_context *context, ibv_qp_init_attr_ex *init) noexcept;
ibv_qp *create_target(ibv_context *context, ibv_qp_init_attr_ex &init);
ibv_qp *open_qp(ibv_context *context, ibv_qp_open_attr *attr) noexcept;
int destroy_qp(ibv_qp *qp) noexcept;
int attach_mcast(ibv_qp *qp, const ibv_gid *gid, uint16_t lid) noexcept;
int detach_mcast(ibv_qp *qp, const ibv_gid *gid, uint16_t lid) noexcept;
int modify_qp(ibv_qp *qp, ibv_qp_attr *attr, int mask) noexcept;
int query_qp(ibv_qp *qp, ibv_qp_attr *attr, int mask, ibv_qp_init_attr *init) noexcept;
int post_send(ibv_qp *qp, ibv_send_wr *wr, ibv_send_wr **bad_wr) noexcept;
int post_recv(ibv_qp *qp, ibv_recv_wr *wr, ibv_recv_wr **bad_wr) noexcept;

} // namespace sluice
