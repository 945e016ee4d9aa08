// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <support/fixture.h>

#include <support/process.h>
#include <support/xrc.h>

#include "mistakes.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <fstream>

namespace sluice::test
{
namespace
{

using testing::ContainsRegex;
using testing::HasSubstr;

std::string read_findings()
{
    std::ifstream file(findings_file);

    EXPECT_TRUE(file.is_open());
    return {std::istreambuf_iterator<char>(file), {}};
}

class Strict : public LinkTest
{
protected:
    Strict()
    {
        set("strict", "1");
        take_findings();
    }

    ~Strict() override
    {
        EXPECT_EQ(take_findings(), "");
        set("strict", "0");
        set("strict_ignore", "\n");
    }

    void set(const std::string &setting, const std::string &value) const
    {
        for (const Node *node : nodes)
            write_file(node->sysfs + "/sluice/" + setting, value);
    }

    static std::string take_findings()
    {
        std::string findings = read_findings();

        write_file(findings_file, "clear");
        return findings;
    }
};
ON_BOTH_LINKS(Strict);

TEST_P(Strict, EachMistakeIsFoundEveryTimeAndItsCorrectionNever)
{
    for (const Mistake &mistake : mistakes()) {
        SCOPED_TRACE(mistake.name);
        for (int round = 0; round < 10; round++) {
            EXPECT_TRUE(mistake.run(*this, far, true));
            ASSERT_EQ(take_findings(), "");
            EXPECT_FALSE(mistake.run(*this, far, false));
            ASSERT_THAT(take_findings(),
                        testing::MatchesRegex("kind=" + mistake.kind +
                                              " [^\n]* pid=" + std::to_string(getpid()) +
                                              " uid=0 " + mistake.finding + "[0-9]*\n"));
        }
    }
}

TEST_P(Strict, WhenOffNothingIsFoundAndSomeMistakesGoUnpunished)
{
    set("strict", "0");
    set("batch", "0");

    const Finally restore([&] { set("batch", "1"); });

    for (const Mistake &mistake : mistakes()) {
        const bool worked = mistake.run(*this, far, false);

        // Packets take a time that the program does not wait for.
        if (!on_wire() || !mistake.works_by_default) {
            EXPECT_EQ(worked, mistake.works_by_default) << mistake.name;
        }
    }
}

TEST_P(Strict, RepeatsAreCountedAndAKindCanBeLeftOut)
{
    const Mistake reuse = mistakes()[0], deregister = mistakes()[1];

    for (int round = 0; round < 3; round++)
        reuse.run(*this, far, false);
    EXPECT_THAT(take_findings(), testing::MatchesRegex("[^\n]* count=3 [^\n]*\n"));

    set("strict_ignore", "no-receive, buffer-changed\n");
    EXPECT_ANY_THROW(set("strict_ignore", "cq-overrun,buffer"));
    EXPECT_THAT(read_file(sysfs + "/sluice/strict_ignore"), HasSubstr("buffer-changed,no-receive"));
    reuse.run(*this, far, false);
    deregister.run(*this, far, false);
    EXPECT_THAT(take_findings(), testing::MatchesRegex("kind=mr-deregistered[^\n]*\n"));
}

TEST_P(Strict, AnUnsignalledSlotComesBackOnlyWithAPolledCompletion)
{
    const Pair pair(ends);
    const Send send = Send::message(1).unsignalled();
    std::vector<Send> chain(pair.a.granted.max_send_wr - 1, send);

    chain.push_back(Send::message(2));
    for (int round = 0; round < 2; round++) {
        pair.b.receive_all(receives(0, chain.size()));
        pair.a.post_all(chain);
        pair.b.received.expect_run(0, chain.size());
        await_tick();
        EXPECT_EQ(try_send(pair.a.get(), {send}).error, ENOMEM);
        pair.a.sent.expect(2);
    }
}

TEST_P(Strict, AnExtendedPostThatFindsNothingSignalledIsFound)
{
    const Pair pair(ends, {.send_ops = IBV_QP_EX_WITH_RDMA_WRITE});
    ibv_qp_ex *const qp = ibv_qp_to_qp_ex(pair.a.get());

    for (uint32_t id = 0; id <= pair.a.granted.max_send_wr; id++) {
        ibv_wr_start(qp);
        qp->wr_id = id;
        qp->wr_flags = 0;
        ibv_wr_rdma_write(qp, 0, 0);
        EXPECT_EQ(ibv_wr_complete(qp), id < pair.a.granted.max_send_wr ? 0 : ENOMEM);
    }
    EXPECT_THAT(take_findings(), ContainsRegex("nothing-signalled .* wr_id=15 "));
}

TEST_P(Strict, OnlyAFenceKeepsAWriteFromOvertakingARead)
{
    const Pair pair(ends);
    const Buffer mine = blank(), theirs = far.blank();

    const auto is_overtaken = [&](unsigned flags) {
        mine.word(1) = ++theirs.word() + 1;
        pair.a.post_all({Send::read(1, {mine.sge(0, 8)}, theirs.remote()),
                         Send::write(2, {mine.sge(8, 8)}, theirs.remote()).with_flags(flags)});
        pair.a.sent.expect_run(1, 2);
        return mine.word(0) == mine.word(1);
    };

    for (int round = 0; round < 200; round++) {
        ASSERT_TRUE(is_overtaken(0)) << round;
        ASSERT_FALSE(is_overtaken(IBV_SEND_FENCE)) << round;
    }
}

TEST_P(Strict, EitherEndOfALongOrScatteredBufferIsWatched)
{
    const Pair pair(ends, {}, {.mtu = IBV_MTU_4096});
    const Buffer from = filled(1 << 20), to = far.blank(1 << 20);

    for (const size_t length : {size_t{2}, size_t{1025}, size_t{262144}, from.bytes().size() - 1})
        for (const size_t place : {size_t{0}, length - 1}) {
            pair.a.post(Send::write(1, {from.sge(0, 1), from.sge(1, length - 1)}, to.remote()));
            from.bytes()[place]++;
            pair.a.sent.expect(1);
            EXPECT_THAT(take_findings(), HasSubstr("length=" + std::to_string(length))) << place;
        }
}

TEST_P(Strict, WhatIsRightOnHardwareIsNotReported)
{
    const Pair pair(ends);
    const Buffer mine = filled(), theirs = far.filled();

    pair.a.post(Send::write(1, {mine.sge(0, 64)}, theirs.remote()).with_flags(IBV_SEND_INLINE));
    scribble(mine.bytes());
    pair.a.sent.expect(1);

    // A READ may fill the buffer of a WRITE before it, and one fence serves all behind it.
    pair.a.post_all({Send::write(1, {mine.sge(0, 64)}, theirs.remote()),
                     Send::read(2, {mine.sge(0, 64)}, theirs.remote(64)),
                     Send::write(3, {}, theirs.remote()).with_flags(IBV_SEND_FENCE),
                     Send::write(4, {mine.sge(0, 64)}, theirs.remote(128))});
    pair.a.sent.expect_run(1, 4);
    EXPECT_TRUE(same(theirs.bytes(64, 64), theirs.bytes(128, 64)));

    const Buffer alias = share(mine);

    pair.a.post_all(
        {Send::read(1, {mine.sge(0, 64)}, theirs.remote(256)),
         Send::write(2, {alias.sge(0, 64)}, theirs.remote()).with_flags(IBV_SEND_FENCE)});
    pair.a.sent.expect_run(1, 2);

    // An answer shows that the question has arrived.
    for (int round = 0; round < 20; round++) {
        pair.a.receive(1);
        pair.b.receive(1, {theirs.sge()});
        pair.a.post(Send::message(2, {mine.sge()}));
        pair.b.received.expect(1);
        pair.b.post(Send::message(2));
        pair.a.received.expect(1);
        mine.word()++;
        pair.a.sent.expect(2);
        pair.b.sent.expect(2);
    }
}

TEST_P(Strict, WorkIsDoneForAProgramThatOnlyWatchesItsMemory)
{
    const Pair pair(ends, {.depth = 32});
    const Buffer from = filled(), to = far.blank();

    for (size_t word = 0; word < 20; word++) {
        pair.a.post(Send::write(word, {from.sge(8 * word, 8)}, to.remote(8 * word)));
        for (const auto end = Clock::now() + patience; !std::atomic_ref(to.word(word)).load();)
            ASSERT_LT(Clock::now(), end);
    }
    pair.a.sent.expect_run(0, 20);
}

TEST_P(Strict, HeldWorkIsFlushedOrDoneWhenItsQpChanges)
{
    Pair pair(ends);
    const Buffer from = filled(), to = far.blank();

    for (int round = 0; round < 3; round++) {
        pair.a.post_all({Send::write(1, {from.sge()}, {to.addr(), 0}), Send::message(2)});
        pair.a.sent.expect_all({{1, IBV_WC_REM_ACCESS_ERR}, {2, flushed}});
        expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});
        pair.reconnect();
    }
    pair.a.post(Send::write(1, {from.sge()}, to.remote()));
    pair.a.destroy();
    await("the WRITE", [&] { return same(to.bytes(), from.bytes()); });
}

// The core then frees the newest object first, which here is the MR.
TEST_P(Strict, AProgramThatDiesOrIsReplacedHasDeregisteredNothing)
{
    for (const bool dies : {true, false}) {
        const int status = in_child([&] {
            const Node node(name);
            const Pair pair(node.pd);
            const Buffer memory = node.filled();

            pair.a.post(Send::write(1, {memory.sge(0, 8)}, memory.remote(8)));
            if (!dies)
                execlp("true", "true", nullptr);
            return raise(SIGKILL);
        });

        EXPECT_EQ(WIFSIGNALED(status), dies);
        EXPECT_EQ(take_findings(), "");
    }
}

TEST_P(Strict, ARefusedDeregistrationIsNone)
{
    const int status = in_child([&]() -> int {
        const Node node(name);
        const Pair pair(node.pd);
        const Buffer memory = node.blank(page, all_access | IBV_ACCESS_MW_BIND);
        ibv_mw_bind bind{1, IBV_SEND_SIGNALED, {memory.mr(), memory.addr(), 8, 0}};

        must(ibv_bind_mw(pair.a.get(), ibv_alloc_mw(node.pd, IBV_MW_TYPE_1), &bind));
        pair.a.sent.expect(1);
        const int refusal = ibv_dereg_mr(memory.mr());

        pair.a.post(Send::write(2, {memory.sge(0, 8)}, memory.remote(8)));
        // The core is to free the objects, with the WRITE still held.
        _exit(refusal);
    });

    EXPECT_EQ(WEXITSTATUS(status), EBUSY);
    EXPECT_EQ(take_findings(), "");
}

TEST_P(Strict, AnInjectedStatusIsNoMissingReceive)
{
    const Pair pair(ends, {}, {.rnr_retries = 0});

    write_file(faults, "fail-wr status=rnr-retry-exc qp=" + std::to_string(pair.a.number()));
    pair.a.run(Send::message(1), IBV_WC_RNR_RETRY_EXC_ERR);
    write_file(faults, "clear");
    EXPECT_EQ(take_findings(), "");
}

TEST_P(Strict, ACqThatIsResizedHasTheCompletionsOfItsDatagrams)
{
    const Pair pair(ends, {.type = IBV_QPT_UD});
    const auto ah = create_ah(far);

    // In some rounds the QP's timer has another CPU at work on them just then.
    for (int round = 0; round < 500; round++) {
        for (uint64_t id = 0; id < 5; id++)
            pair.a.post(Send::message(id).to(ah.get(), pair.b.number()));
        ASSERT_EQ(ibv_resize_cq(pair.a.sent.get(), 4), EINVAL) << "round " << round;
        pair.a.sent.expect_run(0, 5);
    }
}

TEST_P(Strict, AnXrcTargetsFindingGoesToWhoeverMadeTheSrq)
{
    const auto domain = own(try_open_domain(far.context));
    const XrcPair pair(ends, domain.get());
    const Buffer from = filled();
    Buffer to = far.blank();

    must(seteuid(1000));

    const Inbox inbox(far.pd, domain.get());

    must(seteuid(0));
    inbox.receive(5, {to.sge()});
    to.deregister();
    pair.a.run(Send::message(1, {from.sge()}).to_srq(inbox.number), IBV_WC_REM_OP_ERR);
    EXPECT_THAT(take_findings(), ContainsRegex("mr-deregistered .* uid=1000 wr_id=5 "));
}

TEST_P(Strict, AUserSeesAndClearsOnlyTheirOwnAndOnlySoMany)
{
    const Mistake mistake = mistakes().back();

    const auto as_user = [&](uid_t user, const std::function<bool()> &action) {
        return in_child([&] { return seteuid(user) || !action(); }) == 0;
    };
    const auto err = [&] { return !mistake.run(Node(name), Node(far.name), false); };
    const auto lines = [] { return std::ranges::count(read_findings(), '=') / 9; };

    run_command({"chmod", "-R", "a+rw", "/dev/infiniband"});
    for (int process = 0; process < 66; process++)
        ASSERT_TRUE(as_user(1000, err));
    ASSERT_TRUE(as_user(1001, err));
    EXPECT_TRUE(as_user(1000, [&] { return lines() == 64; }));
    EXPECT_TRUE(as_user(1002, [&] { return take_findings().empty(); }));
    EXPECT_EQ(lines(), 65);
    EXPECT_TRUE(as_user(1000, [&] { return !take_findings().empty(); }));
    EXPECT_THAT(take_findings(), testing::MatchesRegex("[^\n]* uid=1001 [^\n]*\n"));
}

} // namespace
} // namespace sluice::test
