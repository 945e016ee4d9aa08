// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <gtest/gtest.h>
#include <random>
#include <set>

#include "lab.h"

namespace sluice_switch
{

namespace
{

const Path path_to[] = {{}, {1}, {2}};

// LID 20 is a node on the second switch.
struct Forwarding : testing::Test, Lab {
    static constexpr PortId far = {1, 18};

    Forwarding()
    {
        node(far);
        bring_up();
        route({}, 20, 1);
        route({1}, 20, far.number);
    }

    bool arrives(const Datagram &datagram)
    {
        send(manager, datagram);
        return node(far).take() == std::vector<Datagram>{datagram};
    }

    const Counters &counters(PortId id) { return fabric.port(id).counters; }

    uint64_t relay_errors()
    {
        uint64_t sum = 0;

        for (unsigned owner = 0; owner < 3; owner++)
            for (unsigned number = 0; number <= 20; number++)
                sum += counters({owner, number}).relay_errors;
        return sum;
    }

    void set_keys(const Path &path, unsigned port, uint16_t key)
    {
        Attribute table;

        store16(&table.bytes[62], key);
        ASSERT_EQ(set(path, IB_ATTR_PKEY_TBL, port << 16, table), 0U);
    }
};

TEST_F(Forwarding, ATurnEndsWhenItsPacketsHaveCostTooMuch)
{
    const Datagram wanderer =
        write_letter(smp_letter(directed_smp(IB_MAD_METHOD_GET, Path(62, 1), IB_ATTR_NODE_INFO)));

    fabric.begin_turn();
    for (int count = 0; count < 100; count++)
        send(manager, wanderer);

    const size_t answers = node(manager).take().size();

    EXPECT_GT(answers, 10);
    EXPECT_LT(answers, 50);
    EXPECT_EQ(counters(manager).receive_errors, 100 - answers);
    fabric.begin_turn();
    EXPECT_TRUE(arrives(data_packet(20)));
}

TEST_F(Forwarding, LeavesAnyOpcodeAndAnyIcrcAlone)
{
    for (unsigned opcode = 0; opcode < 256; opcode++) {
        Datagram datagram = write_packet({.dlid = 20, .opcode = uint8_t(opcode)},
                                         Datagram(opcode % 2 * grh_size), Datagram(4096 + 32));

        datagram.back() ^= opcode;
        EXPECT_TRUE(arrives(datagram)) << opcode;
    }
}

TEST_F(Forwarding, CountsWhatIsBadlyFramed)
{
    const Datagram good = data_packet(20);
    uint64_t errors = 0;

    for (size_t size = 0; size < good.size(); size++, errors++)
        EXPECT_FALSE(arrives(Datagram(good.begin(), good.begin() + size)));
    // The mark, the tunnel's version, the kind, the LRH's version, its next header and its length.
    for (const size_t offset : {0, 2, 3, 4, 5, 9}) {
        Datagram bad = good;

        bad[offset] ^= offset == 3 ? 4 : 2;
        EXPECT_FALSE(arrives(bad)) << offset;
        errors++;
    }
    EXPECT_FALSE(arrives(data_packet(20, 0xffff, 4200)));
    EXPECT_EQ(counters(manager).receive_errors, errors + 1);
}

TEST_F(Forwarding, DropsWhatHasNoRoute)
{
    route({}, 21, manager.number);
    route({}, 22, 21);
    route({}, 23, 0);
    for (const uint16_t lid : {0, 19, 21, 22, 23, 0xbfff, 0xffff})
        send(manager, data_packet(lid));
    EXPECT_EQ(counters(manager).relay_errors, 7U);
    EXPECT_TRUE(node(manager).take().empty());

    set({}, IB_ATTR_SWITCH_INFO, 0, with({}, {{IB_SW_LINEAR_FDB_TOP_F, 19}}));
    EXPECT_FALSE(arrives(data_packet(20)));
}

TEST_F(Forwarding, DataNeedsActivePortsAtBothEnds)
{
    set_link(fabric.port(far), false);
    set_link(fabric.port(far), true);
    EXPECT_FALSE(arrives(data_packet(20)));
    EXPECT_EQ(counters(far).discards, 1U);
    send(far, data_packet(1));
    EXPECT_TRUE(node(manager).take().empty());

    activate({1});
    EXPECT_TRUE(arrives(data_packet(20)));
}

TEST_F(Forwarding, ALoopEndsInOneCountedDrop)
{
    for (const Path &path : path_to)
        route(path, 30, 1);
    send(manager, data_packet(30));
    EXPECT_EQ(counters({0, 2}).relay_errors, 1U);
    EXPECT_EQ(relay_errors(), 1U);
}

TEST_F(Forwarding, RandomTablesDeliverWhereTheyLeadOrCountADrop)
{
    std::mt19937 random(1);

    node({1, 3});
    node({2, 3});
    bring_up();
    for (int round = 0; round < 300; round++) {
        const uint64_t before = relay_errors();
        std::set<unsigned> visited;
        unsigned table[3], at = 0, in = 3;

        for (unsigned owner = 0; owner < 3; owner++)
            route(path_to[owner], 40, table[owner] = 1 + random() % 3);
        while (table[at] != 3 && table[at] != in && visited.insert(at).second) {
            in = 3 - table[at];
            at = (at + table[at]) % 3;
        }

        const bool delivered = table[at] == 3 && at != 0;

        send(manager, data_packet(40));
        for (unsigned owner = 0; owner < 3; owner++)
            ASSERT_EQ(node({owner, 3}).take().size(), delivered && owner == at) << round;
        ASSERT_EQ(relay_errors() - before, !delivered) << round;
    }
}

TEST_F(Forwarding, MulticastReachesEachMemberOnceButNotItsSender)
{
    constexpr uint16_t group = first_multicast_lid + Switch::multicast_lids - 1;

    node({1, 17});
    node({2, 16});
    bring_up();
    // The tables make a loop of the whole ring.
    for (const Path &path : path_to)
        for (const unsigned port : {1, 2})
            join(path, group, port);
    join({}, group, manager.number);
    join({1}, group, far.number);
    join({2}, group, 16);

    EXPECT_TRUE(arrives(data_packet(group)));
    EXPECT_EQ(node({2, 16}).take().size(), 1U);
    EXPECT_TRUE(node({1, 17}).take().empty());
    EXPECT_TRUE(node(manager).take().empty());
    EXPECT_GT(relay_errors(), 0U);

    EXPECT_FALSE(arrives(data_packet(group - 1)));
    EXPECT_FALSE(arrives(data_packet(group + 1)));
    EXPECT_FALSE(arrives(write_letter(smp_letter({}, group))));
}

TEST_F(Forwarding, ASenderCannotClaimMoreMembershipThanItHas)
{
    set_keys({}, manager.number, 0x0005);
    EXPECT_TRUE(arrives(data_packet(20, 0x8006)));
    set_port({}, manager.number, {{IB_PORT_PART_EN_INB_F, 1}});

    EXPECT_TRUE(arrives(data_packet(20, 0x0005)));
    for (const uint16_t key : {0x8005, 0x0006, 0xffff, 0x0000, 0x8000})
        EXPECT_FALSE(arrives(data_packet(20, key))) << key;
    EXPECT_EQ(counters(manager).refused_inbound, 5U);
}

TEST_F(Forwarding, ALimitedMemberHearsOnlyFullOnes)
{
    set_keys({1}, far.number, 0x0005);
    set_port({1}, far.number, {{IB_PORT_PART_EN_OUTB_F, 1}});
    EXPECT_TRUE(arrives(data_packet(20, 0x8005)));
    for (const uint16_t key : {0x0005, 0x8006, 0x8000})
        EXPECT_FALSE(arrives(data_packet(20, key))) << key;
    EXPECT_EQ(counters(far).refused_outbound, 3U);

    set_keys({1}, far.number, 0x8005);
    EXPECT_TRUE(arrives(data_packet(20, 0x0005)));
}

TEST_F(Forwarding, ADirectedRouteReachesANodeAndItsAnswerReturns)
{
    Mad smp = directed_smp(IB_MAD_METHOD_GET, {2, 2, far.number}, IB_ATTR_NODE_INFO);

    send(manager, write_letter(smp_letter(smp)));
    smp = letter_at(far).value_or(Letter{}).mad;
    ASSERT_EQ(smp.get(IB_DRSMP_HOPPTR_F), 4U);
    EXPECT_EQ((Path{smp.return_port(1), smp.return_port(2), smp.return_port(3)}), (Path{3, 1, 1}));

    smp.turn_into_answer(0);
    send(far, write_letter(smp_letter(smp)));
    EXPECT_EQ(letter_at(manager).value_or(Letter{}).mad.get(IB_DRSMP_HOPPTR_F), 1U);
}

TEST_F(Forwarding, ADirectedRouteMayHave63HopsButNoMore)
{
    Mad smp = directed_smp(IB_MAD_METHOD_GET, Path(62, 1), IB_ATTR_NODE_DESC);

    EXPECT_EQ(ask(smp_letter(smp)).attribute().bytes[0], 'c');
    smp.set(IB_DRSMP_HOPCNT_F, 64);
    EXPECT_FALSE(exchange(smp_letter(smp)));
    for (const uint8_t port : {0, 21})
        EXPECT_FALSE(
            exchange(smp_letter(directed_smp(IB_MAD_METHOD_GET, {port}, IB_ATTR_NODE_DESC))));
    EXPECT_EQ(counters(manager).dropped_smps, 3U);
}

TEST_F(Forwarding, ADirectedRouteMayBeginAndEndByLid)
{
    Mad smp = directed_smp(IB_MAD_METHOD_GET, {}, IB_ATTR_NODE_DESC);

    // By LID to the second switch, and from there by its port 1.
    smp.set(IB_DRSMP_HOPPTR_F, 0);
    smp.set(IB_DRSMP_DRSLID_F, 1);
    EXPECT_EQ(ask(smp_letter(smp, 11, 1)).attribute().bytes[0], 'c');

    // Directed to the first, and from there by LID.
    smp = directed_smp(IB_MAD_METHOD_GET, {}, IB_ATTR_NODE_DESC);
    smp.set(IB_DRSMP_DRDLID_F, 11);
    route({1}, 10, 2);
    EXPECT_EQ(ask(smp_letter(smp)).attribute().bytes[0], 'b');
}

} // namespace

} // namespace sluice_switch
