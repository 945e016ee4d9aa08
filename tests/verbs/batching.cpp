// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Posts that gather, and messages that share aggregates and acknowledgments.
#include <support/fixture.h>

#include <atomic>
#include <thread>

namespace sluice::test
{
namespace
{

constexpr uint32_t depth = 256;

class Batch : public LinkTest
{
protected:
    Send word(uint64_t index) const
    {
        return Send::write(index, {from.sge(8 * index, 8)}, to.remote(8 * index));
    }

    // A new QP's window is smaller than these tests' posts, which would wait for ACKs.
    void open_window(const Qp &qp) const
    {
        const Buffer source = blank(128 * page), sink = far.blank(128 * page);

        qp.run(Send::write(0, {source.sge()}, sink.remote()));
    }

    // Requests and replies.
    uint64_t carried() const { return counter(on_wire() ? "wire_tx_packets" : "direct_bursts"); }

    const Buffer from = filled(), to = far.blank();
    const Pair pair{ends, {.depth = depth}};
};
ON_BOTH_LINKS(Batch);

TEST_P(Batch, AStreamOfPostsArrivesThoughNobodyPollsOrPostsAgain)
{
    for (int round = 0; round < 20; round++) {
        scribble(from.bytes());
        for (uint64_t i = 0; i < 100; i++)
            pair.a.post(word(i).unsignalled());
        await("the last word", [&] { return std::atomic_ref(to.word(99)) == from.word(99); });
        EXPECT_TRUE(same(to.bytes(0, 800), from.bytes(0, 800)));
    }
}

TEST_P(Batch, WhatWasPostedGoesOutBeforeTheQpIsDestroyed)
{
    for (int round = 0; round < 20; round++) {
        Pair doomed(ends, {.depth = depth});

        open_window(doomed.a);
        scribble(from.bytes());
        for (uint64_t i = 0; i < 50; i++)
            doomed.a.post(word(i).unsignalled());
        doomed.a.destroy();
        await("the words", [&] { return same(to.bytes(0, 400), from.bytes(0, 400)); });
    }
}

TEST_P(Batch, AQpCanBeDestroyedWhileAnotherThreadPollsItsCq)
{
    const Cq cq(context);
    const Buffer source = filled(16 * page), target = far.blank(16 * page);
    const std::jthread poller([&cq](const std::stop_token &stop) {
        for (ibv_wc wc{}; !stop.stop_requested();)
            ibv_poll_cq(cq.get(), 1, &wc);
    });

    for (int round = 0; round < 20; round++) {
        Pair doomed(ends, {.send_cq = &cq, .recv_cq = &cq, .depth = depth}, {}, {});

        for (uint64_t i = 0; i < 40; i++)
            doomed.a.post(Send::write(i, {source.sge()}, target.remote()).unsignalled());
        doomed.a.destroy();
    }
}

TEST_P(Batch, TheSwitchMakesEveryPostRunAtOnce)
{
    const Finally restore([&] { write_file(sysfs + "/sluice/batch", "1"); });

    open_window(pair.a);

    const uint64_t before = carried();

    write_file(sysfs + "/sluice/batch", "0");
    for (uint64_t i = 0; i < 200; i++)
        pair.a.post(word(i));
    pair.a.sent.expect_run(0, 200);
    EXPECT_GE(carried() - before, 400);
}

// A QP that meets a stall of the machine pays for it with up to 65,536 posts, which an emulated
// wire takes half a minute for. So each stream has a QP of its own.
TEST_P(Batch, AStreamOfPostsGathers)
{
    const uint64_t batches = counter("batches"), posts = counter("batched_posts");

    await("batches of several posts", [&] {
        const Pair fresh(ends, {.depth = depth});

        open_window(fresh.a);
        for (int round = 0; round < 16; round++) {
            for (uint64_t i = 0; i < 64; i++)
                fresh.a.post(word(i));
            fresh.a.sent.expect_run(0, 64);
        }
        return counter("batched_posts") - posts >= 2 * (counter("batches") - batches) + 200;
    });
}

TEST_P(Batch, APosterThatWatchesMemoryIsSeldomKeptWaiting)
{
    constexpr int rounds = 200;
    const uint64_t before = counter("batch_timeouts");

    for (int round = 1; round <= rounds; round++) {
        from.word(3) = round;
        for (uint64_t i = 0; i < 3; i++)
            pair.a.post(word(i).unsignalled());
        pair.a.post(word(3));
        await("the last word", [&] { return std::atomic_ref(to.word(3)) == from.word(3); });
        pair.a.sent.expect(3);
    }
    EXPECT_LT(counter("batch_timeouts") - before, rounds / 10);
}

TEST_P(Batch, APosterThatSleepsOnAnArmedCqIsSeldomKeptWaiting)
{
    constexpr int rounds = 200;
    const auto channel = own(ibv_create_comp_channel(context));
    const Cq cq(context, depth, channel.get());
    const Pair sleepy(ends, {.send_cq = &cq}, {}, {});
    const uint64_t before = counter("batch_timeouts");

    for (int round = 0; round < rounds; round++) {
        must(ibv_req_notify_cq(cq.get(), 0));
        for (uint64_t i = 0; i < 3; i++)
            sleepy.a.post(word(i).unsignalled());
        sleepy.a.post(word(3));
        cq.expect_notification();
        cq.expect(3);
    }
    EXPECT_LT(counter("batch_timeouts") - before, rounds / 10);
}

TEST_P(Batch, AChainSharesItsAcknowledgments)
{
    const uint64_t before = carried();
    std::vector<Send> chain;

    chain.reserve(200);
    for (uint64_t i = 0; i < 200; i++)
        chain.push_back(word(i));
    pair.a.post_all(chain);
    pair.a.sent.expect_run(0, 200);
    EXPECT_TRUE(same(to.bytes(0, 1600), from.bytes(0, 1600)));
    EXPECT_LT(carried() - before, 300);
}

TEST_P(Batch, AMessageCompletesThoughTheOneThatShouldAskForItsAckFails)
{
    Send broken = word(2);

    broken.sges[0].lkey ^= 0x100;
    pair.a.post_all({word(0), word(1), broken, word(3)});
    pair.a.sent.expect_all({{0}, {1}, {2, IBV_WC_LOC_PROT_ERR}, {3, flushed}});
    EXPECT_TRUE(same(to.bytes(0, 16), from.bytes(0, 16)));
    EXPECT_TRUE(untouched(to.bytes(16)));
}

} // namespace
} // namespace sluice::test
