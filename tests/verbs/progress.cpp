// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Deferred work goes on whatever a program does with its CPUs, and takes none from others.
#include <support/fixture.h>

#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <future>
#include <sstream>
#include <thread>

namespace sluice::test
{
namespace
{

using namespace std::chrono_literals;

constexpr size_t mebibyte = 1 << 20;

int cpu_count()
{
    return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

// Runs an action in a thread that nothing but an interrupt takes its CPU from.
std::jthread in_real_time(int cpu, const std::function<void(std::stop_token)> &action)
{
    return std::jthread([cpu, action](const std::stop_token &stop) {
        const sched_param priority{.sched_priority = sched_get_priority_max(SCHED_FIFO)};

        try {
            pin_to(cpu);
            must(sched_setscheduler(0, SCHED_FIFO, &priority));
            action(stop);
        } catch (const std::runtime_error &error) {
            ADD_FAILURE() << error.what();
        }
    });
}

// The kernel lends a real-time thread's CPU to starving tasks, which would hide that they starve.
// That is turned off, except on Linux 6.1, which then may run no timer on that CPU any more.
class RealTime : public LinkTest
{
protected:
    RealTime() { lend("0"); }
    ~RealTime() override { lend(lent_); }

    static constexpr int rounds = 60;
    static constexpr Path hasty{.timeout = 14, .rnr_timer = 1};

    void spin_until(const std::function<bool()> &condition, Where where = {}) const
    {
        while (!condition())
            if (Clock::now() > deadline_)
                fail("spun in vain", where);
    }

    void spin_for(const Cq &cq, ibv_wc_status status = IBV_WC_SUCCESS, Where where = {}) const
    {
        ibv_wc wc{};

        spin_until([&] { return ibv_poll_cq(cq.get(), 1, &wc) != 0; }, where);
        if (wc.status != status)
            fail(describe({wc.wr_id, wc.status}), where);
    }

    // With one CPU occupied, and then with all.
    static void occupy(const std::function<void()> &round)
    {
        const auto run = [&](const std::stop_token &) {
            for (int i = 0; i < rounds / 2; i++)
                round();
        };

        in_real_time(0, run).join();
        in_real_time(0, [&](const std::stop_token &stop) {
            std::atomic<int> spinning = 1;
            std::vector<std::jthread> others;

            // A thread starts with its creator's CPU and policy, so they are given up for that.
            const sched_param normal{}, urgent{.sched_priority = 1};
            must(sched_setscheduler(0, SCHED_OTHER, &normal));
            for (int cpu = 1; cpu < cpu_count(); cpu++)
                others.push_back(in_real_time(cpu, [&](const std::stop_token &done) {
                    for (spinning++; !done.stop_requested();)
                        ;
                }));
            await("the other threads", [&] { return spinning == cpu_count(); });
            must(sched_setscheduler(0, SCHED_FIFO, &urgent));
            run(stop);
        }).join();
    }

private:
    static constexpr const char *server = "/sys/kernel/debug/sched/fair_server/cpu0/runtime";

    // Linux 6.12 warns if it is to stop a server that is idle. A writer on its CPU keeps it busy.
    void lend(const std::string &nanoseconds) const
    {
        if (lent_.empty())
            return;
        std::async(std::launch::async, [&] {
            pin_to(0);
            write_file(server, nanoseconds);
        }).get();
    }

    const std::string lent_ = access(server, F_OK) ? "" : read_file(server);
    const Clock::time_point deadline_ = Clock::now() + patience;
};
ON_BOTH_LINKS(RealTime);

TEST_P(RealTime, APollerGetsItsLongReads)
{
    const Pair pair(ends, {}, hasty);
    const Buffer from = far.filled(33 * page), to = blank(33 * page);

    occupy([&] {
        pair.a.post(Send::read(1, {to.sge()}, from.remote()));
        spin_for(pair.a.sent);
    });
    EXPECT_TRUE(same(to.bytes(), from.bytes()));
}

// What a timer has sent is received only afterwards, and a tick may fall between any two packets.
TEST_P(RealTime, WritesOvertakeAStrictReadWhoeverSendsThem)
{
    const Switch strict(sysfs + "/sluice/strict", true);
    const Switch far_strict(far.sysfs + "/sluice/strict", true);
    // Without a timeout nothing is taken for lost, so the window stays wide enough for the chain.
    const Pair pair(ends, {}, {.timeout = 0});
    const Buffer mine = blank(), theirs = far.blank();
    std::vector<Send> chain{Send::read(0, {mine.sge(0, 8)}, theirs.remote())};

    // Each is longer than the last, so that no two share an aggregate.
    for (size_t id = 1; id < 7; id++)
        chain.push_back(Send::write(id, {mine.sge(8, 8 * id)}, theirs.remote(8)).unsignalled());
    chain.push_back(Send::write(7, {mine.sge(8, 64)}, theirs.remote()));
    occupy([&] {
        const uint64_t round = ++mine.word(1);

        pair.a.post_all(chain);
        spin_until([&] { return std::atomic_ref(theirs.word()).load() == round; });
        spin_for(pair.a.sent);
        spin_for(pair.a.sent);
        EXPECT_EQ(mine.word(0), round);
    });
}

TEST_P(RealTime, RnrRetriesGoOutWhileAProgramWatchesOnlyItsMemory)
{
    const Pair pair(ends, {}, hasty);
    const Buffer from = blank(8), to = far.blank(8);

    occupy([&] {
        from.word()++;
        pair.b.receive(2, {to.sge()});
        write_file(far.faults, "rnr qp=" + std::to_string(pair.b.number()));
        pair.a.post(Send::message(1, {from.sge()}).unsignalled());
        spin_until([&] { return std::atomic_ref(to.word()) == from.word(); });
        spin_for(pair.b.received);
    });
}

TEST_P(RealTime, LostPacketsAreSentAgain)
{
    const Pair pair(ends, {}, hasty);
    const Buffer from = blank(8), to = far.blank(8);

    occupy([&] {
        from.word()++;
        write_file(far.faults, "drop qp=" + std::to_string(pair.b.number()));
        pair.a.post(Send::write(1, {from.sge()}, to.remote()));
        spin_until([&] { return std::atomic_ref(to.word()) == from.word(); });
        spin_for(pair.a.sent);
    });
}

TEST_P(RealTime, AFailedQpIsFlushed)
{
    // More than is flushed in one turn.
    constexpr uint32_t depth = 1100;
    std::vector<std::unique_ptr<Pair>> pairs(rounds);
    auto next = pairs.begin();

    for (auto &pair : pairs)
        pair = std::make_unique<Pair>(ends, Shape{.depth = depth});
    occupy([&] {
        const Qp &qp = (*next++)->a;

        qp.receive_all(receives(0, depth));
        qp.post(Send::message(2, {{.length = 1}}));
        spin_for(qp.sent, IBV_WC_LOC_PROT_ERR);
        for (uint32_t i = 0; i < depth; i++)
            spin_for(qp.received, flushed);
    });
}

// This process may have a tenth of a CPU, while others want all of every one.
class Bystander : public LinkTest
{
protected:
    ~Bystander() override
    {
        write_file(cgroups_ + "cgroup.procs", "0");
        rmdir((cgroups_ + "held").c_str());
        for (const pid_t child : children_) {
            kill(child, SIGKILL);
            waitpid(child, nullptr, 0);
        }
    }

    void start()
    {
        for (int cpu = 0; cpu < cpu_count(); cpu++) {
            children_.push_back(fork());
            if (children_.back() != 0)
                continue;
            pin_to(cpu);
            for (const std::atomic<bool> for_ever = true; for_ever;)
                ;
        }
        write_file(cgroups_ + "cgroup.subtree_control", "+cpu");
        must(mkdir((cgroups_ + "held").c_str(), S_IRWXU));
        write_file(cgroups_ + "held/cpu.max", "10000 100000");
        write_file(cgroups_ + "held/cgroup.procs", "0");
    }

    void expect_left_four_fifths() const
    {
        const auto before = times_left();
        const auto start = Clock::now();

        std::this_thread::sleep_for(2s);
        const auto elapsed = Clock::now() - start;
        const auto after = times_left();
        for (size_t cpu = 0; cpu < after.size(); cpu++)
            EXPECT_GE(100 * (after[cpu] - before[cpu]) / elapsed, 80) << "CPU " << cpu;
    }

private:
    // What each child has had of its CPU. The scheduler counts softirqs as the child's time.
    std::vector<std::chrono::nanoseconds> times_left() const
    {
        constexpr int softirq_column = 7;
        std::istringstream lines(read_file("/proc/stat"));
        std::vector<std::chrono::nanoseconds> times;

        for (const pid_t child : children_) {
            clockid_t clock = 0;
            timespec scheduled{};
            std::string word;

            must(clock_getcpuclockid(child, &clock));
            must(clock_gettime(clock, &scheduled));
            std::getline(lines, word);
            for (int column = 0; column <= softirq_column; column++)
                lines >> word;
            times.push_back(scheduled.tv_sec * 1s + scheduled.tv_nsec * 1ns -
                            std::stoll(word) * 1000ms / sysconf(_SC_CLK_TCK));
        }
        return times;
    }

    const std::string cgroups_ = "/sys/fs/cgroup/";
    std::vector<pid_t> children_;
};
ON_BOTH_LINKS(Bystander);

TEST_P(Bystander, HeavyKeepsItsCpuBesideSendsThatFindNoReceive)
{
    const Cq cq(context), far_cq(far.context);
    std::vector<std::unique_ptr<Pair>> pairs(300);

    for (auto &pair : pairs) {
        pair = std::make_unique<Pair>(ends, Shape{.send_cq = &cq, .recv_cq = &cq, .depth = 1},
                                      Shape{.send_cq = &far_cq, .recv_cq = &far_cq, .depth = 1},
                                      Path{.rnr_timer = 1});
    }
    for (const auto &pair : pairs)
        pair->a.post(Send::message(1));
    start();
    expect_left_four_fifths();
    cq.expect_empty();
}

TEST_P(Bystander, HeavyKeepsItsCpuBesideAStreamOfReads)
{
    const Pair pair(ends, {.depth = 1024});
    const Buffer from = far.blank(32 * mebibyte), to = blank(32 * mebibyte);
    const std::string moved = on_wire() ? "wire_tx_bytes" : "direct_bytes";

    pair.a.post_all(std::vector(1024, Send::read(1, {to.sge()}, from.remote()).unsignalled()));
    start();
    expect_left_four_fifths();
    const uint64_t before = counter(moved);
    await("the stream to go on", [&] { return counter(moved) > before + mebibyte; });
}

using Waiting = LinkTest;
ON_BOTH_LINKS(Waiting);

// Each wait is an eighth of the time so far, so ten times as long takes twenty tries more.
TEST_P(Waiting, ASendThatFindsNoReceiveIsTriedLessAndLessOften)
{
    const Pair pair(ends, {}, {.rnr_timer = 1});
    const uint64_t before = counter("rnr_naks_sent");

    pair.a.post(Send::message(1));
    std::this_thread::sleep_for(1s);
    EXPECT_LT(counter("rnr_naks_sent") - before, 200);
    pair.b.receive(2);
    pair.a.sent.expect(1);
}

TEST_P(Waiting, ACompletionThatCanBePolledHasItsEventOnTheChannel)
{
    constexpr int rounds = 300;
    const auto channel = own(ibv_create_comp_channel(far.context));
    const Cq cq(far.context, 4, channel.get());
    const Pair pair(ends, {}, {.recv_cq = &cq}, {});
    std::atomic<int> armed = 0;
    const std::jthread sender([&](const std::stop_token &stop) {
        pin_to(1);
        for (int sent = 0; !stop.stop_requested();)
            if (armed > sent)
                pair.a.run(Send::message(sent++));
    });
    int missing = 0;

    std::jthread([&] {
        pin_to(0);
        for (int round = 0; round < rounds; round++) {
            const auto deadline = Clock::now() + patience;
            ibv_wc wc{};

            pair.b.receive(round);
            must(ibv_req_notify_cq(cq.get(), 0));
            armed++;
            while (!ibv_poll_cq(cq.get(), 1, &wc))
                ASSERT_LT(Clock::now(), deadline);
            missing += !readable(channel->fd);
            cq.expect_notification();
        }
    }).join();
    EXPECT_EQ(missing, 0);
}

} // namespace
} // namespace sluice::test
