// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// When the slots of work queues come free, and how a CQ finds their QP.
#include <algorithm>
#include <deque>
#include <map>
#include <random>
#include <thread>

#include "cq.h"
#include "mock_kernel.h"
#include "qp.h"

namespace sluice
{
namespace
{

class Slots : public MockKernel
{
protected:
    static constexpr uint32_t entries = 8;
    static constexpr uint32_t qpn = 77;

    Slots()
    {
        cq.set_poll_operations();
        qp.qp_base = {.context = &context, .send_cq = classic, .recv_cq = classic, .qp_num = qpn};
        qp.sq.opcodes = rc_opcodes;
        qp.set_wr_operations();
        sq->srq_taken = near_wrap;
        qp.attach();
    }

    int send(unsigned flags)
    {
        ibv_send_wr wr{.opcode = IBV_WR_SEND, .send_flags = flags};
        ibv_send_wr *bad = nullptr;

        return post_send(&qp.qp_base, &wr, &bad);
    }

    void retire_send() const
    {
        const bool signalled = sq.at<sluice_send_wqe>(sq->consumer).flags & SLUICE_WQE_SIGNALED;

        sq.consume<sluice_send_wqe>();
        if (signalled || qp.sq.signal_all)
            completions.produce({.qpn = qpn, .sq_count = sq->consumer});
    }

    // Posts receives until the queue is full, and returns their number.
    uint32_t fill()
    {
        ibv_recv_wr wr{};
        ibv_recv_wr *bad = nullptr;
        uint32_t count = 0;

        while (
            !(qp.qp_base.srq ? post_srq_recv(&srq, &wr, &bad) : post_recv(&qp.qp_base, &wr, &bad)))
            ++count;
        return count;
    }

    void take_receive() const
    {
        (qp.qp_base.srq ? shared : rq).consume<sluice_recv_wqe>();
        sq->srq_taken += qp.qp_base.srq != nullptr;
    }

    void complete_receives(uint32_t count) const
    {
        while (count--) {
            take_receive();
            completions.produce({.qpn = qpn, .opcode = IBV_WC_RECV_RDMA_WITH_IMM});
        }
    }

    bool poll(bool extended = false)
    {
        ibv_wc wc{};

        if (!extended)
            return poll_cq(classic, 1, &wc) == 1;
        if (ibv_start_poll(&cq, nullptr) != 0)
            return false;
        ibv_end_poll(&cq);
        return true;
    }

    void reset()
    {
        sq->consumer = sq->producer;
        rq->consumer = rq->producer;
        qp.purge_completions();
    }

    void compare_sends_with_a_model();

    Cq cq{{.context = &context}};
    ibv_cq *classic = ibv_cq_ex_to_cq(&cq);
    Qp qp{};
    Srq srq{};
    KernelRing completions{cq.ring, entries, sizeof(sluice_cqe), near_wrap};
    KernelRing sq{qp.sq.ring, entries, sizeof(sluice_send_wqe), near_wrap};
    KernelRing rq{qp.rq.ring, entries, sizeof(sluice_recv_wqe), near_wrap};
    KernelRing shared{srq.queue.ring, entries, sizeof(sluice_recv_wqe), near_wrap};
};

void Slots::compare_sends_with_a_model()
{
    std::mt19937 random(3);
    // For each slot in use, whether its completion is still to be polled.
    std::deque<bool> held;

    for (int step = 0; step < 100'000; ++step) {
        const uint32_t action = random() % 100;
        const unsigned flags = random() % 3 ? 0 : IBV_SEND_SIGNALED;

        if (action < 40) {
            ASSERT_EQ(send(flags), held.size() < entries ? 0 : ENOMEM) << step;
            if (held.size() < entries)
                held.push_back(flags || qp.sq.signal_all);
        } else if (action < 75) {
            if (sq.used())
                retire_send();
        } else if (action < 90) {
            if (poll(random() % 2))
                *std::ranges::find(held, true) = false;
        } else if (action < 99) {
            ibv_wr_start(&qp);
            qp.wr_flags = flags;
            for (uint32_t n = random() % (entries + 2); n > 0; --n)
                ibv_wr_send(&qp);
            ibv_wr_abort(&qp);
        } else {
            reset();
            held.clear();
        }
        while (held.size() > sq.used() && !held.front())
            held.pop_front();
    }
}

TEST_F(Slots, OfSendsAgreeWithAModel)
{
    compare_sends_with_a_model();
}

TEST_F(Slots, OfSendsThatAreAllSignalledAgreeWithAModel)
{
    qp.sq.signal_all = true;
    compare_sends_with_a_model();
}

TEST_F(Slots, OfReceivesAreFreedByPollingOrReset)
{
    EXPECT_EQ(fill(), entries);
    complete_receives(4);
    EXPECT_EQ(fill(), 0);
    for (const bool extended : {false, true}) {
        ASSERT_TRUE(poll(extended));
        EXPECT_EQ(fill(), 1);
    }
    reset();
    EXPECT_EQ(fill(), entries);
}

TEST_F(Slots, OfAnSrqAreGivenBackOnceByAQpThatIsReset)
{
    qp.qp_base.srq = &srq;
    EXPECT_EQ(fill(), entries);
    complete_receives(4);
    take_receive();
    EXPECT_EQ(fill(), 0);
    ASSERT_TRUE(poll());
    EXPECT_EQ(fill(), 1);
    reset();
    EXPECT_EQ(fill(), 4);
    reset();
    EXPECT_EQ(fill(), 0);
}

TEST_F(Slots, AreNotFreedByAnotherQpsCompletion)
{
    EXPECT_EQ(fill(), entries);
    take_receive();
    completions.produce({.qpn = qpn + 1, .opcode = IBV_WC_RECV});
    ASSERT_TRUE(poll());
    EXPECT_EQ(fill(), 0);
}

TEST(QpTable, AgreesWithAModel)
{
    std::mt19937 random(4);
    std::map<uint32_t, Qp> model;
    QpTable table;

    for (int step = 0; step < 100'000; ++step) {
        // Numbers that differ only in their high bits make the longest paths.
        const uint32_t qpn = random() % 64 << random() % 19;
        const auto [entry, added] = model.try_emplace(qpn);
        Qp &qp = entry->second;

        ASSERT_EQ(table.find(qpn), added ? nullptr : &qp) << step;
        if (added) {
            table.insert(qp.in_send_cq, qp, qpn);
        } else {
            table.erase(qp.in_send_cq);
            model.erase(entry);
        }
    }
}

TEST(QpTable, CanBeSearchedWhileItGrows)
{
    std::vector<Qp> qps(5'000);
    QpTable table;
    const auto insert_every_other = [&](uint32_t first) {
        for (uint32_t qpn = first; qpn < qps.size(); qpn += 2)
            table.insert(qps[qpn].in_send_cq, qps[qpn], qpn * 8);
    };
    const std::jthread even(insert_every_other, 0), odd(insert_every_other, 1);

    for (uint32_t qpn = 0; qpn < qps.size(); ++qpn) {
        while (!table.find(qpn * 8))
            std::this_thread::yield();
        ASSERT_EQ(table.find(qpn * 8), &qps[qpn]);
    }
}

} // namespace
} // namespace sluice
