// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// How the device uses an interface: its queue and its multicast groups.
#include <support/fixture.h>

#include "scripted.h"

#include <regex>

namespace sluice::test
{
namespace
{

// A token bucket filter on an interface, for as long as this exists.
class Shaper
{
public:
    Shaper(const char *interface, const char *burst, const char *limit)
        : interface_(interface), burst_(burst), limit_(limit)
    {
        set("add", trickle);
    }

    Shaper(const Shaper &) = delete;
    Shaper &operator=(const Shaper &) = delete;
    ~Shaper() { run_command({"tc", "qdisc", "del", "dev", interface_, "root"}); }

    void open(const char *rate) const { set("change", rate); }

private:
    // Even a slow CPU fills the queue at this rate. A packet that waits keeps its time when the
    // rate changes, so a lower one would only prolong the tests.
    static constexpr const char *trickle = "100kbit";

    void set(const char *verb, const char *rate) const
    {
        run_command({"tc", "qdisc", verb, "dev", interface_, "root", "tbf", "rate", rate, "burst",
                     burst_, "limit", limit_});
    }

    const char *const interface_, *const burst_, *const limit_;
};

// Packets between two local addresses cross the loopback interface.
class LocalQueue : public DeviceTest
{
protected:
    // Any CPU may empty the queue. Were each to receive those packets too, they would be reordered.
    LocalQueue() { write_file(steering, "1"); }

    ~LocalQueue() override { write_file(steering, "0"); }

    // With no retries, a single lost packet would fail a QP.
    void expect_slowed_without_loss(const char *limit) const
    {
        constexpr size_t size = 400'000;
        const Pair pair(pd, {}, {.mtu = IBV_MTU_4096, .timeout = 22, .retries = 0});
        const Buffer from = filled(size), written = blank(size), read = blank(size);
        const uint64_t drops = counter("tx_drops");

        for (const Send &work : {Send::write(1, {from.sge()}, written.remote()),
                                 Send::read(1, {read.sge()}, from.remote())}) {
            const Shaper shaper("lo", "70k", limit);
            const uint64_t pauses = counter("tx_pauses");

            pair.a.post(work);
            await("a full queue", [&] { return counter("tx_pauses") > pauses; });
            shaper.open("20mbit");
            pair.a.sent.expect(1);
        }
        EXPECT_TRUE(same(written.bytes(), from.bytes()));
        EXPECT_TRUE(same(read.bytes(), from.bytes()));
        EXPECT_EQ(counter("tx_drops"), drops);
    }

private:
    static constexpr const char *steering = "/sys/class/net/lo/queues/rx-0/rps_cpus";
    const Switch wire_{sysfs + "/sluice/direct", false};
};

TEST_F(LocalQueue, AFullOneHoldsBackWritesAndReadResponses)
{
    expect_slowed_without_loss("30k");
}

TEST_F(LocalQueue, ATinyOneHoldsBackSinglePackets)
{
    const Switch single_packets(sysfs + "/sluice/gso", false);

    expect_slowed_without_loss("10k");
}

TEST_F(LocalQueue, OneThatNeverTakesAPacketDoesNotStallDatagrams)
{
    const Pair pair(pd, {.type = IBV_QPT_UD});
    const auto ah = create_ah(far);
    const Buffer from = filled();
    const uint64_t drops = counter("tx_drops");
    const Shaper shaper("lo", "70k", "2k");

    pair.a.run(Send::message(1, {from.sge()}).to(ah.get(), pair.b.number()));
    EXPECT_EQ(counter("tx_drops"), drops + 1);
}

using IpGroup = DeviceTest;

TEST_F(IpGroup, AMemberOnThisHostGetsEachDatagramOnceThoughTheQueueIsFull)
{
    constexpr uint64_t count = 40;
    const Buffer from = filled(1000), to = blank();

    for (const Family family : {ipv4, ipv6}) {
        const ibv_gid group = parse_gid(family == ipv4 ? "::ffff:239.1.2.3" : "ff0e::1:203");
        const Pair pair(pd, {.type = IBV_QPT_UD, .depth = 2 * count});
        ibv_ah_attr address = route(group, family);
        const auto ah = own(ibv_create_ah(pd, &address));
        const Shaper shaper("eth0", "2k", "2k");
        const uint64_t pauses = counter("tx_pauses");

        must(ibv_attach_mcast(pair.b.get(), &group, 0));
        const Finally leave([&] { must(ibv_detach_mcast(pair.b.get(), &group, 0)); });
        pair.b.receive_all(receives(0, 2 * count, {to.sge()}));
        for (uint32_t i = 0; i < count; i++)
            pair.a.post(Send::message(i, {from.sge()}).with_imm(i).to(ah.get(), 0xffffff));
        await("a full queue", [&] { return counter("tx_pauses") > pauses; });
        shaper.open("1mbit");
        for (uint32_t i = 0; i < count; i++)
            ASSERT_EQ(pair.b.received.expect(i).imm_data, i);
        pair.a.sent.expect_run(0, count);
        pair.b.received.expect_empty();
    }
}

TEST_F(IpGroup, ADatagramThatFailsAsItWaitsDoesNotKeepTheNextFromThisHost)
{
    const ibv_gid group = parse_gid("::ffff:239.1.2.3");
    const Buffer from = filled(4000), to = blank(2 * page);
    const Pair pair(pd, {.type = IBV_QPT_UD});
    ibv_ah_attr address = route(group, ipv4);
    const auto ah = own(ibv_create_ah(pd, &address));
    auto brief = own(ibv_create_ah(pd, &address));
    const Shaper shaper("eth0", "2k", "2k");

    must(ibv_attach_mcast(pair.b.get(), &group, 0));
    const Finally leave([&] { must(ibv_detach_mcast(pair.b.get(), &group, 0)); });
    pair.b.receive_all(receives(0, 2, {to.sge()}));

    // The queue never takes it. If the handle goes too late, it has been dropped instead.
    pair.a.post(Send::message(0, {from.sge()}).to(brief.get(), 0xffffff));
    brief.reset();
    if (pair.a.sent.next().status != IBV_WC_SUCCESS)
        pair.a.move_to(IBV_QPS_RTS);
    pair.b.received.expect(0);
    pair.a.run(Send::message(1).to(ah.get(), 0xffffff));
    pair.b.received.expect(1);
}

TEST_F(IpGroup, IsJoinedOnVlansThatComeBeforeOrAfterTheAttachment)
{
    const ibv_gid gid = parse_gid("ff0e::1:203");
    const Qp member(pd, {.type = IBV_QPT_UD});
    const auto joined = [](const std::string &interface) {
        const std::regex entry(interface + " +ff0e0000000000000000000000010203");

        return std::regex_search(read_file("/proc/net/igmp6"), entry);
    };
    const Finally remove([this] {
        run_command({"ip", "link", "del", "early"});
        forget_log();
    });

    run_command({"ip", "link", "add", "link", "eth0", "name", "early", "type", "vlan", "id", "7"});
    must(ibv_attach_mcast(member.get(), &gid, 0));
    run_command({"ip", "link", "add", "link", "eth0", "name", "late", "type", "vlan", "id", "8"});
    EXPECT_TRUE(joined("eth0") && joined("early") && joined("late"));
    run_command({"ip", "link", "del", "late"});
    must(ibv_detach_mcast(member.get(), &gid, 0));
    EXPECT_FALSE(joined("eth0") || joined("early"));
}

TEST_F(IpGroup, IsJoinedWhileAnyQpIsAttached)
{
    const struct {
        const char *gid, *table, *entry;
    } groups[] = {{"::ffff:239.1.2.3", "/proc/net/igmp", "030201EF"},
                  {"ff0e::1:203", "/proc/net/igmp6", "ff0e0000000000000000000000010203"}};

    for (const auto &group : groups) {
        const auto joined = [&] {
            return read_file(group.table).find(group.entry) != std::string::npos;
        };
        const ibv_gid gid = parse_gid(group.gid);
        const Pair pair(pd, {.type = IBV_QPT_UD});

        EXPECT_FALSE(joined());
        must(ibv_attach_mcast(pair.a.get(), &gid, 0));
        must(ibv_attach_mcast(pair.b.get(), &gid, 0));
        must(ibv_detach_mcast(pair.a.get(), &gid, 0));
        EXPECT_TRUE(joined());
        must(ibv_detach_mcast(pair.b.get(), &gid, 0));
        EXPECT_FALSE(joined());
    }
}

} // namespace
} // namespace sluice::test
