// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Page faults that last for as long as their program likes.
#include <support/fixture.h>

#include <support/pages.h>
#include <support/process.h>

#include <sys/syscall.h>

#include <deque>
#include <filesystem>
#include <thread>

namespace sluice::test
{
namespace
{

using namespace std::chrono_literals;

// Its retries are spent after a quarter of a second, and an RNR NAK is fatal.
constexpr Path impatient{.timeout = 13, .rnr_retries = 0};
constexpr auto beyond_patience = 700ms;

// The page that is held is that of one of these.
enum class Role { source, target, read_target, read_source, receive, word };
constexpr std::array roles{Role::source,      Role::target,  Role::read_target,
                           Role::read_source, Role::receive, Role::word};

// A transfer with the id 2, which waits in its middle, between two that have no reason to.
struct Transfer {
    Transfer(const Node &near, const Node &far, Role role)
        : role(role), local(near.blank(size, on_demand)), remote(far.blank(size, on_demand)),
          small(near.filled()), far_small(far.blank()), pair({near.pd, far.pd}, {}, impatient),
          reads(role == Role::read_target || role == Role::read_source),
          held(role == Role::source || role == Role::read_target ? local : remote),
          hold(held.bytes(size / 2))
    {
        const Buffer &source = reads ? remote : local;

        scribble(content);
        std::copy_n(content.begin(), &source == &held ? size / 2 : size, source.bytes().begin());
        if (role == Role::receive)
            pair.b.receive(2, {remote.sge()});
        pair.a.post_all({Send::write(1, {small.sge(0, 8)}, far_small.remote()), request(),
                         Send::write(3, {small.sge(8, 8)}, far_small.remote(8))});
        hold.await_fault();
        pair.a.sent.expect(1);
    }

    Send request() const
    {
        if (role == Role::word)
            return Send::fetch_add(2, local.sge(0, 8), remote.remote(size / 2), 1);
        if (role == Role::receive)
            return Send::message(2, {local.sge()});
        return reads ? Send::read(2, {local.sge()}, remote.remote())
                     : Send::write(2, {local.sge()}, remote.remote());
    }

    void finish()
    {
        std::vector<uint8_t> zeros(size / 2);

        hold.release(role == Role::source || role == Role::read_source
                         ? Bytes(content).subspan(size / 2)
                         : zeros);
        pair.a.sent.expect_run(2, 2);
        if (role == Role::word)
            EXPECT_EQ(remote.word(size / 2 / 8), 1);
        else
            EXPECT_TRUE(same(local.bytes(), content) && same(remote.bytes(), content));
        EXPECT_TRUE(same(far_small.bytes(0, 16), small.bytes(0, 16)));
    }

    static constexpr size_t size = 256 << 10;
    const Role role;
    std::vector<uint8_t> content = std::vector<uint8_t>(size);
    Buffer local, remote;
    const Buffer small, far_small;
    Pair pair;
    const bool reads;
    Buffer &held;
    const Hold hold;
};

// The pager's workers that wait for a program.
size_t waiting_workers()
{
    size_t count = 0;

    for (const auto &task : std::filesystem::directory_iterator("/proc")) {
        std::string place;

        std::ifstream(task.path() / "wchan") >> place;
        count += place == "handle_userfault";
    }
    return count;
}

using HeldFault = LinkTest;
ON_BOTH_LINKS(HeldFault);

TEST_P(HeldFault, StallsOnlyItsOwnQpAndFailsNobody)
{
    std::deque<Transfer> transfers;
    const Pair bystander(ends);

    for (const Role role : roles)
        transfers.emplace_back(*this, far, role);
    // Its fault is in the same region as a held one.
    bystander.a.run(
        Send::write(1, {transfers[1].local.sge(0, 8)}, transfers.back().remote.remote()));
    std::this_thread::sleep_for(beyond_patience);
    for (Transfer &transfer : transfers) {
        SCOPED_TRACE(static_cast<int>(transfer.role));
        transfer.pair.a.sent.expect_empty();
        transfer.finish();
    }
}

TEST_P(HeldFault, EndsWithItsRegion)
{
    constexpr std::array outcomes{IBV_WC_LOC_PROT_ERR, IBV_WC_REM_ACCESS_ERR,
                                  IBV_WC_LOC_PROT_ERR, IBV_WC_REM_ACCESS_ERR,
                                  IBV_WC_REM_OP_ERR,   IBV_WC_REM_ACCESS_ERR};

    for (const Role role : roles) {
        Transfer transfer(*this, far, role);
        const ibv_wc_status outcome = outcomes.at(static_cast<size_t>(role));

        SCOPED_TRACE(static_cast<int>(role));
        transfer.held.deregister();
        transfer.pair.a.sent.expect_all({{2, outcome}, {3, flushed}});
        if (outcome == IBV_WC_REM_ACCESS_ERR)
            expect_events({{IBV_EVENT_QP_ACCESS_ERR, transfer.pair.b.get()}});
        await("the workers", [] { return !waiting_workers(); });
    }
}

TEST_P(HeldFault, EndsWithItsQp)
{
    std::deque<Transfer> transfers;

    for (const Role role : roles)
        transfers.emplace_back(*this, far, role);
    await("the faults", [] { return waiting_workers() == roles.size(); });
    for (Transfer &transfer : transfers) {
        transfer.pair.a.destroy();
        transfer.pair.b.destroy();
    }
    await("the workers", [] { return !waiting_workers(); });
}

// The parent keeps the userfaultfds open, so that it is not their closing that ends the faults.
TEST_P(HeldFault, EndsWithItsProcess)
{
    const pid_t child = fork();

    if (!child) {
        const Node near(name), distant(far.name);
        const Transfer sending(near, distant, Role::source), placing(near, distant, Role::target);

        _exit(pause());
    }
    await("the faults", [] { return waiting_workers() == 2; });

    const File process(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
    std::deque<File> kept;

    for (const auto &fd :
         std::filesystem::directory_iterator("/proc/" + std::to_string(child) + "/fd"))
        if (std::filesystem::read_symlink(fd) == "anon_inode:[userfaultfd]")
            kept.emplace_back(
                syscall(SYS_pidfd_getfd, process.fd, std::stoi(fd.path().filename()), 0));
    EXPECT_EQ(kept.size(), 2);
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    await("the workers", [] { return !waiting_workers(); });
}

TEST_P(HeldFault, OfAWriteLetsAnEarlierReadFinish)
{
    const Pair pair(ends, {}, impatient);
    const Buffer fetched = blank(system_page, on_demand), lazy = blank(system_page, on_demand);
    const Buffer from = far.filled(system_page), to = far.blank(system_page);
    const Hold first(fetched.bytes()), second(lazy.bytes());

    pair.a.post(Send::read(1, {fetched.sge()}, from.remote()));
    pair.a.post(Send::write(2, {lazy.sge()}, to.remote()));
    first.await_fault();
    first.release(to.bytes());
    pair.a.sent.expect(1);
    second.await_fault();
    second.release(fetched.bytes());
    pair.a.sent.expect(2);
    EXPECT_TRUE(same(to.bytes(), from.bytes()));
}

TEST_P(HeldFault, OfAReadLetsAnEarlierReadBeRepeated)
{
    const Pair pair(ends, {}, impatient);
    const Buffer fetched = blank(system_page, on_demand), later = blank(system_page);
    const Buffer from = far.filled(system_page), lazy = far.blank(system_page, on_demand);
    const Hold first(fetched.bytes()), second(lazy.bytes());

    pair.a.post_all({Send::read(1, {fetched.sge()}, from.remote()),
                     Send::read(2, {later.sge()}, lazy.remote())});
    first.await_fault();
    if (on_wire())
        second.await_fault();
    first.release(later.bytes());
    pair.a.sent.expect(1);
    second.release(fetched.bytes());
    pair.a.sent.expect(2);
    EXPECT_TRUE(same(later.bytes(), from.bytes()));
}

TEST_P(HeldFault, OfAWriteLetsAnEarlierSendBeRepeatedFromAnAbsentPage)
{
    const Pair pair(ends);
    const Buffer early = blank(system_page, on_demand), lazy = blank(system_page, on_demand);
    const Buffer inbox = far.blank(system_page), to = far.filled(system_page);
    const Hold hold(lazy.bytes());

    pair.a.run(Send::write(0, {early.sge()}, inbox.remote()));
    pair.a.post_all({Send::message(1, {early.sge()}), Send::write(2, {lazy.sge()}, to.remote())});
    if (on_wire())
        hold.await_fault();
    map_anew(early.bytes());
    pair.b.receive(1, {inbox.sge()});
    pair.a.sent.expect(1);
    hold.release(inbox.bytes());
    pair.a.sent.expect(2);
    EXPECT_TRUE(same(to.bytes(), inbox.bytes()));
}

TEST_P(HeldFault, InTheMiddleOfAReadSurvivesLostAnswersAndALaterError)
{
    const Buffer small = filled(), far_small = far.blank();
    const Finally clear([&] { write_file(faults, "clear"); });

    // The direct link never looks at the source of an answer that it loses.
    for (const bool lossy : {false, on_wire()}) {
        const Pair pair(ends, {}, impatient);
        const Buffer fetched = blank(2 * page), lazy = far.blank(2 * system_page, on_demand);
        const Buffer rest = filled(system_page);
        const Hold hold(lazy.bytes(system_page));
        const Send read = Send::read(2, {fetched.sge()}, lazy.remote(system_page - page));

        scribble(lazy.bytes(0, system_page));
        pair.a.run(Send::read(0, {fetched.sge(0, 1)}, lazy.remote()));
        if (lossy)
            write_file(faults, "drop only=replies count=5 qp=" + std::to_string(pair.a.number()));
        pair.a.post_all({Send::write(1, {small.sge()}, far_small.remote()), read,
                         Send::write(3, {small.sge()}, far_small.remote(page))});
        hold.await_fault();
        std::this_thread::sleep_for(beyond_patience);
        pair.a.sent.expect(1);
        hold.release(rest.bytes());
        pair.a.sent.expect_all({{2, IBV_WC_SUCCESS}, {3, IBV_WC_REM_ACCESS_ERR}});
        expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});
        EXPECT_TRUE(same(fetched.bytes(), lazy.bytes(system_page - page, 2 * page)));
    }
}

TEST_P(HeldFault, OfAPrefetchStallsNoTransferAndLetsFewQueueUp)
{
    const Pair pair(ends);
    const Buffer lazy = blank(2 * system_page, on_demand), from = far.filled();
    const Hold hold(lazy.bytes(0, system_page));
    const MemoryCgroup group;
    const Buffer charged = blank(system_page, on_demand);
    Sges first{lazy.sge(0, 1)}, many(4000, charged.sge());

    must(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, first.data(), 1));
    hold.await_fault();

    const size_t before = group.charged();

    for (int i = 0; i < 20; i++)
        must(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, many.data(), many.size()));
    EXPECT_LT(group.charged(), before + 3 * mebibyte / 2 + group.slack());
    pair.a.run(Send::read(1, {lazy.sge(system_page, page)}, from.remote()));
}

// The responder parks 4 MiB at most.
TEST_P(HeldFault, CostsDatagramsOnlyBeyondTheLimit)
{
    constexpr uint32_t count = 1100;
    const Cq arrivals(far.context, count);
    const Pair pair(ends, {.type = IBV_QPT_UD},
                    {.type = IBV_QPT_UD, .recv_cq = &arrivals, .depth = count}, {});
    const Buffer from = filled(page), to = far.blank(2 * system_page, on_demand);
    const auto ah = create_ah(far);
    const uint64_t before = counter("unreliable_drops");
    auto hold = std::make_unique<Hold>(to.bytes());

    pair.b.receive_all(receives(0, count, {to.sge()}));
    for (uint32_t i = 0; i < count; i++)
        pair.a.run(Send::message(i, {from.sge()}).with_imm(i).to(ah.get(), pair.b.number()));

    const uint64_t dropped = counter("unreliable_drops") - before;

    EXPECT_TRUE(dropped >= count - 1024 && dropped < count - 950) << dropped;
    hold.reset();
    for (uint32_t i = 0; i < count - dropped; i++)
        ASSERT_EQ(arrivals.expect(i).imm_data, i);
    arrivals.expect_empty();
}

} // namespace
} // namespace sluice::test
