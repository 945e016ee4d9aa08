// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// CQs that wait for what a test expects, and QPs that connect themselves.
#ifndef SLUICE_TESTS_QUEUES_H
#define SLUICE_TESTS_QUEUES_H

#include "system.h"
#include "work.h"

namespace sluice::test
{

constexpr uint8_t port = 1;
constexpr ibv_wc_status flushed = IBV_WC_WR_FLUSH_ERR;

// The GID indexes of the guest's addresses. On InfiniBand the second stands for a path with a GRH.
enum Family : uint8_t { ipv4 = 1, ipv6 = 2 };

ibv_gid local_gid(ibv_context *context, Family family);
ibv_ah_attr route(const ibv_gid &to, Family family);
// How others reach a port: by its LID on InfiniBand, and by its GID on RoCE.
ibv_ah_attr own_address(ibv_context *context, Family family = ipv4);

// InfiniBand needs a LID with each multicast group, and RoCE ignores it.
constexpr uint16_t group_lid = 0xc123;

struct Outcome {
    uint64_t id;
    ibv_wc_status status = IBV_WC_SUCCESS;
};

std::string describe(const Outcome &outcome);

class Cq
{
public:
    explicit Cq(ibv_context *context, int entries = 256, ibv_comp_channel *channel = nullptr,
                int vector = 0);
    explicit Cq(ibv_cq_ex *created) : cq_(own(ibv_cq_ex_to_cq(created))) {}

    ibv_cq *get() const { return cq_.get(); }
    ibv_wc next(Where where = {}) const;
    // Each waits for the next completions, and returns the last.
    ibv_wc expect(uint64_t id, ibv_wc_status status = IBV_WC_SUCCESS, Where where = {}) const;
    ibv_wc expect_all(const std::vector<Outcome> &outcomes, Where where = {}) const;
    void expect_run(uint64_t first, size_t count, ibv_wc_status status = IBV_WC_SUCCESS,
                    Where where = {}) const;
    void expect_empty(Where where = {}) const;
    // Sleeps on the channel until this CQ raises its event.
    void expect_notification(Where where = {}) const;

private:
    Owned<ibv_cq> cq_;
};

// How a QP is created. It gets a CQ of its own in place of each that is null.
struct Shape {
    ibv_qp_type type = IBV_QPT_RC;
    const Cq *send_cq = nullptr;
    const Cq *recv_cq = nullptr;
    ibv_srq *srq = nullptr;
    uint32_t depth = 16;
    uint32_t sges = 4;
    uint32_t inline_bytes = 64;
    bool signal_all = false;
    uint32_t create_flags = 0;
    uint64_t send_ops = 0;
    ibv_xrcd *domain = nullptr; // of an XRC target
};

// How it is connected.
struct Path {
    Family family = ipv4;
    ibv_mtu mtu = IBV_MTU_1024;
    uint32_t psn = 0x123456;
    unsigned access = remote_access;
    uint8_t timeout = 17; // 0.5 s
    uint8_t retries = 7;
    uint8_t rnr_timer = 18; // 5 ms
    uint8_t rnr_retries = 7;
    uint8_t rd_atomic = 4;
    uint8_t dest_rd_atomic = 4;
    uint16_t pkey_index = 0;
    const ibv_ah_attr *address = nullptr; // if the peer is not on this device
};

class Qp
{
    std::unique_ptr<Cq> own_send_cq_, own_recv_cq_;

public:
    explicit Qp(ibv_pd *pd, const Shape &shape = {});

    ibv_qp *get() const { return qp_.get(); }
    uint32_t number() const { return qp_->qp_num; }
    ibv_qp_attr query() const;
    ibv_qp_state state() const { return query().qp_state; }
    void destroy() { qp_.reset(); }

    // The errno of the usual step to INIT, RTR or RTS.
    int try_step(ibv_qp_state state, uint32_t peer, const Path &path = {}) const;
    // Takes those steps from RESET to the last.
    void connect(uint32_t peer, const Path &path = {}, ibv_qp_state last = IBV_QPS_RTS) const;
    void connect(const Qp &peer, Path path = {}, ibv_qp_state last = IBV_QPS_RTS) const;
    void move_to(ibv_qp_state state, Where where = {}) const;

    void post(const Send &send, Where where = {}) const { post_all({send}, where); }
    void post_all(const std::vector<Send> &chain, Where where = {}) const;
    void receive(uint64_t id, const Sges &sges = {}, Where where = {}) const
    {
        receive_all({{id, sges}}, where);
    }
    void receive_all(const std::vector<Receive> &chain, Where where = {}) const;
    // Posts a send and waits for its completion.
    ibv_wc run(const Send &send, ibv_wc_status status = IBV_WC_SUCCESS, Where where = {}) const;

    const Cq &sent;
    const Cq &received;
    ibv_qp_cap granted;

private:
    Owned<ibv_qp> qp_;
};

// The PDs of a pair's two QPs.
struct Ends {
    Ends(ibv_pd *both) : a(both), b(both) {}
    Ends(ibv_pd *a, ibv_pd *b) : a(a), b(b) {}

    ibv_pd *a, *b;
};

// Two QPs of one shape, connected to each other. Tests send from a to b.
struct Pair {
    explicit Pair(Ends ends, const Shape &shape = {}, const Path &path = {})
        : Pair(ends, shape, shape, path)
    {
    }
    Pair(Ends ends, const Shape &shape_a, const Shape &shape_b, const Path &path);

    void reconnect(const Path &path = {}) const;

    Qp a, b;
};

} // namespace sluice::test

#endif
