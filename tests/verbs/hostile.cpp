// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A program that goes round the provider and writes to its own rings.
#include <support/fixture.h>

#include <support/process.h>

#include <rdma/sluice-abi.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>
#include <random>
#include <set>

namespace sluice::test
{
namespace
{

using Hostile = LinkTest;
ON_BOTH_LINKS(Hostile);

// The key with which the kernel's own QPs reach all of its memory, and an address there.
constexpr uint32_t dma_key = 1;
constexpr uint64_t kernel_text = 0xffffffff81000000;

// Two connected QPs, one of them on an SRQ, whose rings get random changes.
class Vandal
{
public:
    Vandal(Ends ends, ibv_srq *srq, ibv_qp_type type, const ibv_mr &own, const ibv_mr &far_own,
           uint64_t seed)
        : pair_(ends, {.type = type}, {.type = type, .srq = srq}, hasty), srq_(srq), own_(own),
          far_own_(far_own), dice_(seed)
    {
    }

    // Valid work keeps coming, so that most changes meet an entry that would have run.
    void rage(const std::vector<Bytes> &rings, const std::vector<uint64_t> &baits)
    {
        for (int step = 0; step < 12; step++) {
            // While the queue is drained, the kernel leaves new entries alone.
            const bool held = step % 2 && modify(IBV_QPS_SQD);

            post();
            for (int change = 0; change < 6; change++)
                damage(rings[dice_() % rings.size()], baits[dice_() % baits.size()]);
            if (held)
                modify(IBV_QPS_RTS);
            for (const Qp *qp : {&pair_.a, &pair_.b})
                drain(*qp);
        }
    }

    uint64_t successes = 0, failures = 0;

private:
    static constexpr Path hasty{.timeout = 8, .retries = 1, .rnr_timer = 1, .rnr_retries = 1};

    bool modify(ibv_qp_state state) const
    {
        ibv_qp_attr attr{.qp_state = state};

        return !ibv_modify_qp(pair_.a.get(), &attr, IBV_QP_STATE);
    }

    void post() const
    {
        const auto start = reinterpret_cast<uintptr_t>(own_.addr);
        const ibv_sge some{start, 3000, own_.lkey}, word{start + page, 8, own_.lkey};
        const Remote remote{start + page, far_own_.rkey};

        try_receive(srq_, receives(0, 1, {{start, some.length, far_own_.lkey}}));
        try_receive(pair_.a.get(), receives(0, 1, {some}));
        try_send(pair_.b.get(), {Send::message(0, {word}).with_flags(IBV_SEND_INLINE)});
        try_send(pair_.a.get(),
                 {Send::message(0, {some}), Send::write(0, {some}, remote),
                  Send::read(0, {some}, remote), Send::fetch_add(0, word, remote, 1)});
    }

    void damage(Bytes ring, uint64_t bait)
    {
        auto &record = *reinterpret_cast<sluice_ring_record *>(ring.data());
        const std::array words{&record.producer, &record.consumer, &record.kick,     &record.arm,
                               &record.freed,    &record.polled,   &record.srq_taken};
        const Bytes entries = ring.subspan(sizeof(record), 2048);
        const uint64_t value = dice_() % 2 ? bait : dice_() >> dice_() % 64;
        const size_t width = size_t{1} << dice_() % 4;

        if (dice_() % 16)
            std::memcpy(&entries[dice_() % (entries.size() / width) * width], &value, width);
        else
            *words[dice_() % words.size()] += dice_() % 4 ? dice_() % 9 - 4 : dice_();
    }

    void drain(const Qp &qp)
    {
        std::array<ibv_wc, 32> wcs{};

        for (const Cq *cq : {&qp.sent, &qp.received})
            for (int i = ibv_poll_cq(cq->get(), wcs.size(), wcs.data()); i > 0; i--)
                (wcs[i - 1].status == IBV_WC_SUCCESS ? successes : failures)++;
    }

    const Pair pair_;
    ibv_srq *const srq_;
    const ibv_mr &own_, &far_own_;
    std::mt19937_64 dice_;
};

TEST_P(Hostile, ScribblingOnRingsHarmsNobodyElse)
{
    const char *rounds = std::getenv("HOSTILE_ROUNDS");
    const auto other_pd = own(ibv_alloc_pd(context));
    const Buffer secret(other_pd.get(), page), traffic(other_pd.get(), 8 * page);
    const auto far_pd = own(ibv_alloc_pd(far.context));
    const Buffer far_traffic(far_pd.get(), traffic);
    const Pair neighbour({other_pd.get(), far_pd.get()});
    // The vandal's own region is the middle of this one.
    const Buffer fenced(other_pd.get(), 4 * page);
    const auto mine = own(ibv_reg_mr(pd, &fenced.bytes()[page], 2 * page, all_access)),
               far_mine = own(ibv_reg_mr(far.pd, mine->addr, mine->length, all_access));
    std::atomic<bool> done = false;
    uint64_t successes = 0, failures = 0;

    std::ranges::fill(secret.bytes(), 0x5a);
    std::ranges::fill(fenced.bytes(page, 2 * page), 1);
    auto neighbours_work = std::async(std::launch::async, [&] {
        do {
            scribble(traffic.bytes(0, 256));
            neighbour.a.run(
                Send::write(1, {traffic.sge(0, 4 * page)}, far_traffic.remote(4 * page)));
            EXPECT_TRUE(same(traffic.bytes(0, 4 * page), traffic.bytes(4 * page)));
        } while (!done);
    });
    const Finally stop([&] { done = true; });
    const std::vector<Bytes> others = mapped_rings();

    for (int round = 0; round < (rounds ? std::stoi(rounds) : 24); round++) {
        const auto srq = far.create_srq(16);
        Vandal vandal(ends, srq.get(), round % 4 ? IBV_QPT_RC : IBV_QPT_UC, *mine, *far_mine,
                      round);

        vandal.rage(rings_since(others), {dma_key, kernel_text, secret.addr(), secret.mr()->lkey,
                                          fenced.addr(page - 8), fenced.addr(3 * page - 8)});
        successes += vandal.successes;
        failures += vandal.failures;
    }
    done = true;
    neighbours_work.get();
    EXPECT_GT(successes, 100);
    EXPECT_GT(failures, 10);
    EXPECT_EQ(std::ranges::count(secret.bytes(), 0x5a), page);
    EXPECT_EQ(memmem(fenced.bytes().data(), 4 * page, secret.bytes().data(), 8), nullptr);
    EXPECT_TRUE(untouched(fenced.bytes(0, page)) && untouched(fenced.bytes(3 * page)));
}

TEST_P(Hostile, TheKernelsKeyIsRefusedInEveryRole)
{
    const Buffer mine = blank(), theirs = far.share(mine);
    const ibv_sge kernel{kernel_text, 8, dma_key};
    const Remote remote{kernel_text, dma_key};
    const std::vector<std::pair<Send, ibv_wc_status>> attempts{
        {Send::write(1, {kernel}, theirs.remote()), IBV_WC_LOC_PROT_ERR},
        {Send::read(2, {kernel}, theirs.remote()), IBV_WC_LOC_PROT_ERR},
        {Send::fetch_add(3, kernel, theirs.remote(), 0), IBV_WC_LOC_PROT_ERR},
        {Send::write(4, {mine.sge(0, 8)}, remote), IBV_WC_REM_ACCESS_ERR},
        {Send::read(5, {mine.sge(0, 8)}, remote), IBV_WC_REM_ACCESS_ERR},
        {Send::fetch_add(6, mine.sge(0, 8), remote, 0), IBV_WC_REM_ACCESS_ERR},
        {Send::message(7, {mine.sge(0, 8)}), IBV_WC_REM_OP_ERR}};
    const auto srq = far.create_srq(1);

    for (const auto &[send, status] : attempts) {
        const Pair pair(ends);

        pair.b.receive(8, {kernel});
        pair.a.run(send, status);
    }
    must(try_receive(srq.get(), {{9, {kernel}}}).error);
    Pair(ends, {}, {.srq = srq.get()}, {}).a.run(attempts.back().first, IBV_WC_REM_OP_ERR);
    EXPECT_TRUE(untouched(mine.bytes()));
}

TEST_P(Hostile, RingsShowNothingOfTheKernel)
{
    const Pair pair(ends);
    const Buffer memory = blank(), theirs = far.share(memory);
    const std::vector<Bytes> rings = mapped_rings();

    ASSERT_EQ(rings.size(), 8);
    for (const Bytes ring : rings)
        EXPECT_TRUE(untouched(ring.subspan(sizeof(sluice_ring_record))));

    pair.b.receive_all(receives(1, 2, {theirs.sge()}));
    pair.a.run(Send::message(3, {memory.sge()}));
    pair.a.run(Send::fetch_add(4, memory.sge(0, 8), theirs.remote(8), 1));
    pair.a.run(Send::write(5, {memory.sge()}, {}), IBV_WC_REM_ACCESS_ERR);
    pair.b.received.expect_all({{1}, {2, flushed}});
    for (const Bytes ring : rings)
        for (const uint64_t word :
             std::span(reinterpret_cast<uint64_t *>(ring.data()), ring.size() / 8))
            ASSERT_TRUE(word >> 48 != 0xffff || word >> 32 == memory.mr()->lkey ||
                        word >> 32 == theirs.mr()->lkey)
                << "a kernel address";
}

using Keys = DeviceTest;

// Counters and recycled slots fail this. Chance alone does less than once in a million runs.
TEST_F(Keys, EarlierKeysTellNothingOfTheNext)
{
    constexpr size_t count = 256;
    const Buffer memory = blank();
    std::set<uint32_t> keys, steps;
    std::array<int, 32> flips{};
    uint32_t last = 0;

    for (size_t i = 0; i < count; i++) {
        const uint32_t key = i % 2 ? own(ibv_alloc_mw(pd, IBV_MW_TYPE_2))->rkey
                                   : own(ibv_reg_mr(pd, &memory.word(), 8, all_access))->rkey;

        keys.insert(key);
        steps.insert(key - last);
        for (size_t bit = 0; bit < flips.size(); bit++)
            flips[bit] += static_cast<int>((key ^ last) >> bit & 1);
        last = key;
    }
    EXPECT_GE(keys.size(), count - 1);
    EXPECT_GE(steps.size(), count - 1);
    for (const int flipped : flips)
        EXPECT_NEAR(flipped, count / 2.0, 48);
}

} // namespace
} // namespace sluice::test
