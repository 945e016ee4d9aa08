// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The WQEs that posting writes, and what it refuses.
#include <cstring>
#include <deque>
#include <random>
#include <thread>

#include "cq.h"
#include "mock_kernel.h"
#include "mw.h"
#include "qp.h"

namespace sluice
{
namespace
{

class Posting : public MockKernel
{
protected:
    static constexpr uint32_t entries = 8;
    static constexpr uint32_t max_sge = 2;
    static constexpr uint32_t room = max_sge * sizeof(sluice_sge);

    Posting()
    {
        qp.qp_base.context = &context;
        qp.sq.opcodes = rc_opcodes;
        qp.sq.max_sge = max_sge;
        qp.sq.max_inline = room;
        qp.rq.max_sge = max_sge;
        qp.set_wr_operations();
    }

    int post(ibv_send_wr wr) { return post_send(&qp.qp_base, &wr, &bad_send); }
    int post(ibv_recv_wr wr) { return post_recv(&qp.qp_base, &wr, &bad_receive); }

    // Returns the next WQE with its payload, and clears its place.
    std::string take_bytes()
    {
        auto *wqe = &sq.at<char>(sq->consumer++);
        std::string bytes(wqe, sizeof(sluice_send_wqe) + room);

        std::memset(wqe, 0, bytes.size());
        return bytes;
    }

    Qp qp{};
    KernelRing sq{qp.sq.ring, entries, sizeof(sluice_send_wqe) + room, near_wrap};
    KernelRing rq{qp.rq.ring, entries, sizeof(sluice_recv_wqe) + room, near_wrap};
    std::array<ibv_sge, max_sge + 1> sges{{{1, 2, 3}, {4, 5, 6}}};
    const ibv_send_wr send{.sg_list = sges.data(), .num_sge = 1, .opcode = IBV_WR_SEND};
    ibv_send_wr *bad_send = nullptr;
    ibv_recv_wr *bad_receive = nullptr;
};

TEST_F(Posting, RandomListsArePostedUpToTheirFirstFault)
{
    std::mt19937 random(2);
    std::deque<uint64_t> model;
    uint64_t id = 0;

    for (int step = 0; step < 20'000; ++step) {
        std::vector sends(1 + random() % 6, send);
        std::vector<ibv_recv_wr> receives(sends.size());
        std::size_t failed = 0;
        int expected = 0;

        for (std::size_t i = 0; i < sends.size(); ++i) {
            const bool last = i + 1 == sends.size();
            const bool too_long = random() % 10 == 0;

            sends[i].wr_id = ++id;
            sends[i].next = last ? nullptr : &sends[i + 1];
            sends[i].num_sge = too_long ? max_sge + 1 : random() % (max_sge + 1);
            receives[i] = {id, last ? nullptr : &receives[i + 1], sges.data(), sends[i].num_sge};
            if (expected)
                continue;
            failed = i;
            if (model.size() == entries)
                expected = ENOMEM;
            else if (too_long)
                expected = EINVAL;
            else
                model.push_back(id);
        }
        ASSERT_EQ(post_send(&qp.qp_base, sends.data(), &bad_send), expected) << step;
        ASSERT_EQ(post_recv(&qp.qp_base, receives.data(), &bad_receive), expected) << step;
        ASSERT_TRUE(!expected || (bad_send == &sends[failed] && bad_receive == &receives[failed]));
        ASSERT_EQ(sq.used(), model.size());
        ASSERT_EQ(rq.used(), model.size());
        for (uint32_t n = random() % 6; n > 0 && !model.empty(); --n, model.pop_front()) {
            ASSERT_EQ(sq.consume<sluice_send_wqe>().wr_id, model.front());
            ASSERT_EQ(rq.consume<sluice_recv_wqe>().wr_id, model.front());
            qp.release_receive();
        }
    }
    EXPECT_EQ(Ioctls::count, 0);
}

TEST_F(Posting, BothInterfacesWriteTheSameWqe)
{
    ibv_send_wr wr{.wr_id = 9,
                   .sg_list = sges.data(),
                   .num_sge = 2,
                   .send_flags = IBV_SEND_FENCE | IBV_SEND_SIGNALED};
    const auto expect_same = [&](ibv_wr_opcode opcode, sluice_wqe_opcode expected, auto build,
                                 auto... operands) {
        wr.opcode = opcode;
        ASSERT_EQ(post(wr), 0);
        ibv_wr_start(&qp);
        qp.wr_id = wr.wr_id;
        qp.wr_flags = wr.send_flags;
        build(&qp, operands...);
        if (wr.num_sge)
            ibv_wr_set_sge_list(&qp, wr.num_sge, wr.sg_list);
        ASSERT_EQ(ibv_wr_complete(&qp), 0);
        EXPECT_EQ(sq.at<sluice_send_wqe>(sq->consumer).opcode, expected);

        const std::string classic = take_bytes();

        EXPECT_EQ(take_bytes(), classic) << opcode;
    };
    ibv_mr mr{.lkey = 21};
    ibv_mw mw{.rkey = 23, .type = IBV_MW_TYPE_2};

    expect_same(IBV_WR_SEND, SLUICE_WQE_SEND, ibv_wr_send);
    wr.imm_data = 11;
    expect_same(IBV_WR_SEND_WITH_IMM, SLUICE_WQE_SEND_IMM, ibv_wr_send_imm, 11);
    expect_same(IBV_WR_SEND_WITH_INV, SLUICE_WQE_SEND_INV, ibv_wr_send_inv, 11);
    wr.wr.rdma = {.remote_addr = 12, .rkey = 13};
    expect_same(IBV_WR_RDMA_WRITE_WITH_IMM, SLUICE_WQE_WRITE_IMM, ibv_wr_rdma_write_imm, 13, 12,
                11);
    wr.imm_data = 0;
    expect_same(IBV_WR_RDMA_WRITE, SLUICE_WQE_WRITE, ibv_wr_rdma_write, 13, 12);
    expect_same(IBV_WR_RDMA_READ, SLUICE_WQE_READ, ibv_wr_rdma_read, 13, 12);
    wr.wr.atomic = {.remote_addr = 12, .compare_add = 14, .swap = 15, .rkey = 13};
    expect_same(IBV_WR_ATOMIC_CMP_AND_SWP, SLUICE_WQE_CMP_SWAP, ibv_wr_atomic_cmp_swp, 13, 12, 14,
                15);
    wr.wr.atomic.swap = 0;
    expect_same(IBV_WR_ATOMIC_FETCH_AND_ADD, SLUICE_WQE_FETCH_ADD, ibv_wr_atomic_fetch_add, 13, 12,
                14);
    wr.num_sge = 0;
    wr.bind_mw = {.mw = &mw, .rkey = 23, .bind_info = {&mr, 24, 25, IBV_ACCESS_REMOTE_READ}};
    expect_same(IBV_WR_BIND_MW, SLUICE_WQE_BIND_MW2, ibv_wr_bind_mw, &mw, 23,
                &wr.bind_mw.bind_info);
    wr.invalidate_rkey = 16;
    expect_same(IBV_WR_LOCAL_INV, SLUICE_WQE_LOCAL_INV, ibv_wr_local_inv, 16);
}

TEST_F(Posting, InlineDataIsGatheredUpToTheLimit)
{
    const std::string text = "0123456789abcdefghijklmnopqrstuvwxyz";
    const auto address = reinterpret_cast<uintptr_t>(text.data());
    ibv_send_wr wr{
        .sg_list = sges.data(), .num_sge = 3, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_INLINE};

    sges = {{{address, 10}, {0, 0}, {address + 10, room - 10}}};
    ASSERT_EQ(post(wr), 0);

    const auto &wqe = sq.at<sluice_send_wqe>(sq->consumer);

    EXPECT_EQ(wqe.flags, SLUICE_WQE_INLINE);
    EXPECT_EQ(wqe.num_sge, 0);
    EXPECT_EQ(wqe.inline_length, room);
    EXPECT_EQ(take_bytes().substr(sizeof(wqe)), text.substr(0, room));
    wr.opcode = IBV_WR_RDMA_READ;
    EXPECT_EQ(post(wr), EINVAL);
    wr.opcode = IBV_WR_SEND;
    for (const uint32_t length : {room - 9, UINT32_MAX}) {
        sges[2].length = length;
        EXPECT_EQ(post(wr), EINVAL);
    }
    EXPECT_EQ(sq.used(), 0);
}

TEST_F(Posting, MalformedRequestsAreRefused)
{
    for (const int opcode : {int{IBV_WR_TSO}, int{IBV_WR_BIND_MW}, 14, 16, -1})
        EXPECT_EQ(post(ibv_send_wr{.opcode = static_cast<ibv_wr_opcode>(opcode)}), EINVAL)
            << opcode;
    for (const unsigned flags : {0U, unsigned{IBV_SEND_INLINE}})
        EXPECT_EQ(post({.num_sge = -1, .opcode = IBV_WR_SEND, .send_flags = flags}), EINVAL);
    EXPECT_EQ(post({.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_IP_CSUM}), EINVAL);
    EXPECT_EQ(post(ibv_recv_wr{.num_sge = -1}), EINVAL);
    qp.sq.opcodes = uc_opcodes;
    EXPECT_EQ(post({.opcode = IBV_WR_RDMA_READ}), EINVAL);
    EXPECT_EQ(sq.used() + rq.used(), 0);
}

TEST_F(Posting, ADatagramNeedsADestination)
{
    Ah ah{.number = 5};
    ibv_send_wr wr = send;

    qp.sq.opcodes = qp.sq.addressed = ud_opcodes;
    EXPECT_EQ(post(wr), EINVAL);
    ibv_wr_start(&qp);
    ibv_wr_send(&qp);
    ibv_wr_send(&qp);
    ibv_wr_set_ud_addr(&qp, &ah, 6, 7);
    EXPECT_EQ(ibv_wr_complete(&qp), EINVAL);
    wr.wr.ud = {.ah = &ah, .remote_qpn = 6, .remote_qkey = 7};
    ASSERT_EQ(post(wr), 0);
    ASSERT_EQ(sq.used(), 1);

    const sluice_wqe_ud &ud = sq.consume<sluice_send_wqe>().ud;

    EXPECT_EQ(std::tuple(ud.ah_number, ud.qpn, ud.qkey), std::tuple(5, 6, 7));
}

TEST_F(Posting, ABatchIsPostedWholeOrNotAtAll)
{
    const auto start_batch = [this](uint32_t count) {
        ibv_wr_start(&qp);
        while (count--)
            ibv_wr_send(&qp);
    };

    start_batch(2);
    ibv_wr_abort(&qp);
    start_batch(entries + 1);
    ibv_wr_set_sge(&qp, 1, 2, 3);
    EXPECT_EQ(ibv_wr_complete(&qp), ENOMEM);
    start_batch(0);
    ibv_wr_set_sge(&qp, 1, 2, 3);
    EXPECT_EQ(ibv_wr_complete(&qp), EINVAL);
    start_batch(entries);
    EXPECT_EQ(sq.used(), 0);
    EXPECT_EQ(ibv_wr_complete(&qp), 0);
    EXPECT_EQ(sq.used(), entries);
}

TEST_F(Posting, AType1WindowGetsItsNewKeyOnlyIfTheBindIsPosted)
{
    ibv_mw mw{.rkey = 0x1ff, .type = IBV_MW_TYPE_1};
    ibv_mw_bind bind{};

    sq->state = SLUICE_RING_CLOSED;
    EXPECT_EQ(bind_mw(&qp.qp_base, &mw, &bind), EINVAL);
    EXPECT_EQ(mw.rkey, 0x1ff);
    sq->state = SLUICE_RING_OPEN;
    ASSERT_EQ(bind_mw(&qp.qp_base, &mw, &bind), 0);
    EXPECT_EQ(mw.rkey, 0x100);
    EXPECT_EQ(sq.consume<sluice_send_wqe>().rkey, 0x100);
}

TEST_F(Posting, AType2WindowGetsItsNewKeyOnlyIfTheBindIsPosted)
{
    ibv_mr mr{};
    ibv_mw mw{.rkey = 0x100, .type = IBV_MW_TYPE_2}, other = mw;
    const ibv_mw_bind_info info{.mr = &mr};
    ibv_send_wr refused{.opcode = IBV_WR_BIND_MW, .bind_mw = {&other, 0x102}};
    const auto start_batch = [&](uint32_t sends) {
        ibv_wr_start(&qp);
        ibv_wr_bind_mw(&qp, &mw, 0x103, &info);
        ibv_wr_bind_mw(&qp, &other, 0x104, &info);
        ibv_wr_bind_mw(&qp, &mw, 0x105, &info);
        while (sends--)
            ibv_wr_send(&qp);
    };

    EXPECT_EQ(post({.next = &refused, .opcode = IBV_WR_BIND_MW, .bind_mw = {&mw, 0x701, info}}),
              EINVAL);
    start_batch(0);
    ibv_wr_abort(&qp);
    start_batch(entries);
    EXPECT_EQ(ibv_wr_complete(&qp), ENOMEM);
    EXPECT_EQ(std::pair(mw.rkey, other.rkey), std::pair(0x101U, 0x100U));
    start_batch(1);
    EXPECT_EQ(ibv_wr_complete(&qp), 0);
    EXPECT_EQ(std::pair(mw.rkey, other.rkey), std::pair(0x105U, 0x104U));
}

TEST_F(Posting, TheRingsStateDecidesTheError)
{
    for (const auto &[state, error] : {std::pair{SLUICE_RING_CLOSED, EINVAL},
                                       {SLUICE_RING_FAILED, EIO},
                                       {SLUICE_RING_GONE, EIO}}) {
        sq->state = rq->state = state;
        EXPECT_EQ(post(send), error);
        EXPECT_EQ(post(ibv_recv_wr{}), error);
    }
    EXPECT_EQ(sq.used() + rq.used(), 0);
}

TEST_F(Posting, AKickFailsThePostOnlyIfTheDeviceIsGone)
{
    sq->kick = rq->kick = 1;
    for (const int error : {0, EINTR, ENOMEM, EIO}) {
        Ioctls::count = 0;
        Ioctls::error = error;
        EXPECT_EQ(post(send), error == EIO ? EIO : 0);
        EXPECT_EQ(post(ibv_recv_wr{}), error == EIO ? EIO : 0);
        EXPECT_EQ(Ioctls::count, 2);
    }
}

TEST_F(Posting, AKickThatMayWaitIsMadeByAnEmptyPollOrByArming)
{
    Cq cq{};
    const KernelRing completions(cq.ring, entries, sizeof(sluice_cqe), near_wrap);
    ibv_cq *const plain = ibv_cq_ex_to_cq(&cq);
    ibv_wc wc{};

    cq.context = &context;
    qp.qp_base.send_cq = qp.qp_base.recv_cq = plain;
    sq->kick = SLUICE_KICK_BEFORE_WAITING;
    EXPECT_EQ(post(send), 0);
    EXPECT_EQ(post(send), 0);
    completions.produce({});
    EXPECT_EQ(poll_cq(plain, 1, &wc), 1);
    EXPECT_EQ(Ioctls::count, 0);
    EXPECT_EQ(poll_cq(plain, 1, &wc) + poll_cq(plain, 1, &wc), 0);
    EXPECT_EQ(Ioctls::count, 1);

    EXPECT_EQ(post(send), 0);
    EXPECT_EQ(req_notify_cq(plain, 0), 0);
    EXPECT_EQ(Ioctls::count, 2);

    // A CQ remembers one QP.
    ASSERT_TRUE(cq.owe_kick(qp.qp_base.handle + 1));
    EXPECT_EQ(post(send), 0);
    EXPECT_EQ(Ioctls::count, 3);
}

TEST_F(Posting, ThreadsLoseAndRepeatNothing)
{
    constexpr uint32_t each = 5'000;
    std::array<uint64_t, 4> next{};
    std::vector<std::jthread> threads;

    threads.reserve(next.size());
    for (uint64_t thread = 0; thread < next.size(); ++thread) {
        threads.emplace_back([this, thread] {
            ibv_send_wr *bad = nullptr;

            for (ibv_send_wr wr{.wr_id = thread << 32, .opcode = IBV_WR_SEND};
                 static_cast<uint32_t>(wr.wr_id) < each; ++wr.wr_id) {
                while (post_send(&qp.qp_base, &wr, &bad) == ENOMEM)
                    std::this_thread::yield();
            }
        });
    }
    for (uint32_t left = each * next.size(); left > 0; --left) {
        while (sq.used() == 0)
            std::this_thread::yield();

        const uint64_t id = sq.at<sluice_send_wqe>(sq->consumer).wr_id;

        sq.consume<sluice_send_wqe>();
        EXPECT_EQ(id & UINT32_MAX, next.at(id >> 32)++);
    }
}

} // namespace
} // namespace sluice
