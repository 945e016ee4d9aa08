// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A request that has a completion keeps its slot until that has been polled.
#include <support/fixture.h>

#include <support/process.h>

#include <future>
#include <thread>

namespace sluice::test
{
namespace
{

constexpr uint32_t depth = 16;

// Posts receives until the queue is full, and returns their number.
template <class Queue>
uint64_t fill(Queue *queue)
{
    const Posted posted = try_receive(queue, receives(0, 100));

    EXPECT_EQ(posted.error, ENOMEM);
    return posted.bad_id;
}

// Likewise for sends. Each has arrived before the next is posted.
uint64_t fill_sends(const Pair &pair, const Send &send)
{
    uint64_t count = 0;

    for (; count < 100 && !try_send(pair.a.get(), {send}).error; count++) {
        pair.b.receive(count);
        pair.b.received.expect(count);
    }
    return count;
}

void deliver(const Pair &pair, int count)
{
    while (count--)
        pair.a.run(Send::message(0));
}

class Slots : public LinkTest
{
protected:
    static constexpr Path eager{.rnr_timer = 1};

    const Cq cq{context, depth}, far_cq{far.context, depth};
    const Owned<ibv_srq> srq = far.create_srq(depth);
};
ON_BOTH_LINKS(Slots);

TEST_P(Slots, SendsUntilEnomemDoNotOverrunACqOfTheSameSize)
{
    for (const bool signal_all : {false, true}) {
        const Pair pair(ends, {.send_cq = &cq, .signal_all = signal_all}, {}, eager);
        const Send send = signal_all ? Send::message(1).unsignalled() : Send::message(1);

        ASSERT_EQ(fill_sends(pair, send), depth);
        cq.expect_all({{1}, {1}, {1}});
        EXPECT_EQ(fill_sends(pair, send), 3);
        pair.reconnect(eager);
        EXPECT_EQ(fill_sends(pair, send), depth);
        expect_no_event();
    }
}

TEST_P(Slots, UnsignalledSendsFreeThemselvesUnlessASignalledOneIsAhead)
{
    const Pair pair(ends, {}, eager);
    const Send quiet = Send::message(1).unsignalled();
    const auto send_quietly = [&](uint32_t count) {
        for (uint64_t id = 0; id < count; id++) {
            pair.b.receive(id);
            await("a free slot", [&] { return !try_send(pair.a.get(), {quiet}).error; });
            pair.b.received.expect(id);
        }
    };

    send_quietly(3 * depth);
    await("a free slot", [&] { return !try_send(pair.a.get(), {Send::write(2, {}, {})}).error; });
    send_quietly(depth - 1);
    EXPECT_EQ(fill_sends(pair, quiet), 0);
    pair.a.sent.expect(2);
    send_quietly(3 * depth);
}

TEST_P(Slots, UnsignalledSendsThatFailKeepTheirs)
{
    const auto ah = create_ah(far);

    for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UD}) {
        const Pair pair(ends, {.type = type});
        const Send bad = Send::message(1, {{0, 8, 0}}).unsignalled().to(ah.get(), pair.b.number());

        pair.a.post(bad);
        await("the failure", [&] { return pair.a.state() != IBV_QPS_RTS; });
        pair.a.post_all(std::vector(depth - 1, bad));
        EXPECT_EQ(try_send(pair.a.get(), {bad}).error, ENOMEM);
        pair.a.sent.expect_all({{1, IBV_WC_LOC_PROT_ERR}, {1, flushed}});
        pair.a.post_all({bad, bad});
        EXPECT_EQ(try_send(pair.a.get(), {bad}).error, ENOMEM);
    }
}

TEST_P(Slots, ReceivesAreFreedByPollingOrReset)
{
    const Pair pair(ends, {}, {.recv_cq = &far_cq}, {});

    EXPECT_EQ(fill(pair.b.get()), depth);
    deliver(pair, 8);
    EXPECT_EQ(fill(pair.b.get()), 0);
    must(ibv_resize_cq(far_cq.get(), 2 * depth));
    far_cq.expect_run(0, 7);
    EXPECT_EQ(fill(pair.b.get()), 7);

    pair.b.move_to(IBV_QPS_ERR);
    far_cq.expect_all({{7}, {8, flushed}});
    EXPECT_EQ(fill(pair.b.get()), 2);
    pair.reconnect();
    EXPECT_EQ(fill(pair.b.get()), depth);
}

TEST_P(Slots, AnSrqCountsThePollsOfAllItsCqsAcrossAResize)
{
    const Pair one(ends, {}, {.srq = srq.get()}, {}), two(ends, {}, {.srq = srq.get()}, {});
    ibv_srq_attr attr{.max_wr = 2 * depth};

    EXPECT_EQ(fill(srq.get()), depth);
    deliver(one, 4);
    deliver(two, 4);
    EXPECT_EQ(fill(srq.get()), 0);
    two.b.received.expect_run(4, 3);
    EXPECT_EQ(fill(srq.get()), 3);
    must(ibv_modify_srq(srq.get(), &attr, IBV_SRQ_MAX_WR));
    EXPECT_EQ(fill(srq.get()), depth);
    one.b.received.expect_run(0, 4);
    two.b.received.expect(7);
    EXPECT_EQ(fill(srq.get()), 5);
}

TEST_P(Slots, AnSrqGetsBackWhatAQpHadInHandOrUnpolled)
{
    const Finally clear([&] { write_file(far.faults, "clear"); });
    const Buffer from = filled(), to = far.blank();

    for (const bool destroy : {false, true}) {
        const auto own_srq = far.create_srq(depth);
        Pair pair(ends, {}, {.srq = own_srq.get()}, {.timeout = 14, .retries = 0});

        must(try_receive(own_srq.get(), receives(0, depth, {to.sge()})).error);
        deliver(pair, 3);
        pair.b.received.expect(0);
        write_file(far.faults, "drop skip=1 count=all qp=" + std::to_string(pair.b.number()));
        pair.a.run(Send::message(1, {from.sge()}), IBV_WC_RETRY_EXC_ERR);
        EXPECT_EQ(fill(own_srq.get()), 1);
        if (destroy)
            pair.b.destroy();
        else
            pair.b.move_to(IBV_QPS_RESET);
        EXPECT_EQ(fill(own_srq.get()), 3);
        pair.b.destroy();
        EXPECT_EQ(fill(own_srq.get()), 0);
    }
}

TEST_P(Slots, AnSrqGetsBackWhatAnOverrunLost)
{
    const Cq small(far.context, 2);
    Pair pair(ends, {}, {.recv_cq = &small, .srq = srq.get()}, {});

    EXPECT_EQ(fill(srq.get()), depth);
    deliver(pair, 2);
    pair.a.post(Send::message(0));
    await("the overrun", [&] { return pair.b.state() == IBV_QPS_ERR; });
    pair.b.destroy();
    EXPECT_EQ(fill(srq.get()), 3);
}

TEST_P(Slots, AForkedChildsPollsCount)
{
    const Pair pair(ends, {.send_cq = &cq}, {.srq = srq.get()}, {});

    EXPECT_EQ(fill(srq.get()), depth);
    pair.a.post_all(std::vector(depth, Send::message(1)));

    const int status = in_child([&] {
        ibv_wc wc{};

        alarm(patience.count());
        for (const Cq *each : {&cq, &pair.b.received})
            for (int polled = 0; polled < 5;)
                polled += ibv_poll_cq(each->get(), 1, &wc);
        return 0;
    });

    ASSERT_EQ(status, 0);
    EXPECT_EQ(fill(srq.get()), 5);
    pair.a.post_all(std::vector(5, Send::message(2)));
    EXPECT_EQ(try_send(pair.a.get(), {Send::message(3)}).error, ENOMEM);
}

TEST_P(Slots, OneThreadMayPostWhileAnotherPolls)
{
    constexpr uint64_t total = 2000;
    const Pair pair(ends, {.send_cq = &cq}, {}, {});
    auto poller = std::async(std::launch::async, [&] { cq.expect_run(0, total); });
    const auto deadline = Clock::now() + patience;

    for (uint64_t id = 0; id < total && Clock::now() < deadline;) {
        if (try_send(pair.a.get(), {Send::write(id, {}, {})}).error)
            std::this_thread::yield();
        else
            id++;
    }
    poller.get();
    expect_no_event();
}

TEST_P(Slots, AQpCanBeCreatedInsideAnExtendedPoll)
{
    ibv_cq_init_attr_ex init{.cqe = 2 * depth};
    ibv_cq_ex *ex = ibv_create_cq_ex(far.context, &init);
    const Cq extended(ex);
    const Pair first(ends, {}, {.recv_cq = &extended}, {});
    ibv_poll_cq_attr poll{};

    EXPECT_EQ(fill(first.b.get()), depth);
    deliver(first, 2);
    ASSERT_EQ(ibv_start_poll(ex, &poll), 0);
    EXPECT_EQ(fill(first.b.get()), 1);

    const Qp second(far.pd, {.recv_cq = &extended});

    EXPECT_EQ(ibv_next_poll(ex), 0);
    EXPECT_EQ(fill(first.b.get()), 1);
    ibv_end_poll(ex);
}

} // namespace
} // namespace sluice::test
