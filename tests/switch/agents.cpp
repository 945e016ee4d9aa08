// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <gmock/gmock.h>

#include "lab.h"

namespace sluice_switch
{

namespace
{

using namespace std::chrono_literals;

constexpr unsigned bad_value = IB_MAD_STS_INV_ATTR_VALUE;
constexpr unsigned not_supported = IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;
constexpr unsigned polling = 2, disabled = 3;

struct SubnetAgent : testing::Test, Lab {
    PortState state(const Path &path, unsigned port)
    {
        return PortState(get(path, IB_ATTR_PORT_INFO, port).get(IB_PORT_STATE_F));
    }

    std::optional<Letter> with_key(MAD_METHODS method, uint64_t key)
    {
        Mad smp = directed_smp(method, {}, IB_ATTR_PORT_INFO, 0, settings);

        smp.set64(IB_MAD_MKEY_F, key);
        return exchange(smp_letter(smp));
    }

    // What a Get with this key shows of the switch's, or -1 if there is no answer.
    int64_t key_shown_to(uint64_t key)
    {
        const auto answer = with_key(IB_MAD_METHOD_GET, key);

        return answer ? answer->mad.attribute().get64(IB_PORT_MKEY_F) : -1;
    }

    bool changed() { return get({}, IB_ATTR_SWITCH_INFO).get(IB_SW_STATE_CHANGE_F); }

    void clear_change() { set({}, IB_ATTR_SWITCH_INFO, 0, with({}, {{IB_SW_STATE_CHANGE_F, 1}})); }

    // Returns the LIDs that they came from.
    std::vector<unsigned> repress_traps(Time now)
    {
        std::vector<unsigned> lids;

        fabric.tick(now);
        for (const Datagram &datagram : node(manager).take()) {
            Letter trap = read_letter(read_packet(datagram).value_or(Packet{})).value_or(Letter{});

            lids.push_back(trap.mad.attribute().get(IB_NOTICE_DATA_LID_F));
            repress(trap);
        }
        return lids;
    }

    void repress(Letter trap)
    {
        trap.turn_around();
        trap.mad.set(IB_MAD_METHOD_F, IB_MAD_METHOD_TRAP_REPRESS);
        EXPECT_FALSE(exchange(trap));
    }

    Attribute settings;
};

TEST_F(SubnetAgent, NamesItselfAndThePortOfArrival)
{
    const Attribute info = get({1}, IB_ATTR_NODE_INFO);

    EXPECT_EQ(info.get(IB_NODE_TYPE_F), IB_NODE_SWITCH);
    EXPECT_EQ(info.get(IB_NODE_NPORTS_F), 20U);
    EXPECT_EQ(info.get(IB_NODE_LOCAL_PORT_F), 2U);
    EXPECT_EQ(info.get64(IB_NODE_GUID_F), parse_topology(ring).switches[1].guid);
    EXPECT_EQ(get({1}, IB_ATTR_GUID_INFO).get64(IB_GUID_GUID0_F), info.get64(IB_NODE_PORT_GUID_F));
}

TEST_F(SubnetAgent, RefusesWhatItDoesNotHave)
{
    Mad newer = directed_smp(IB_MAD_METHOD_GET, {}, IB_ATTR_NODE_INFO);

    EXPECT_EQ(set({}, IB_ATTR_NODE_INFO, 0, {}), not_supported);
    EXPECT_EQ(set({}, IB_ATTR_SLVL_TABLE, 0, {}), not_supported);
    EXPECT_EQ(set({}, IB_ATTR_PORT_INFO, 21, {}), bad_value);
    EXPECT_EQ(set({}, IB_ATTR_PKEY_TBL, 21 << 16, {}), bad_value);
    EXPECT_EQ(set({}, IB_ATTR_PKEY_TBL, 1, {}), bad_value);
    EXPECT_EQ(set({}, IB_ATTR_LINEARFORWTBL, 767, {}), 0U);
    EXPECT_EQ(set({}, IB_ATTR_LINEARFORWTBL, 768, {}), bad_value);
    EXPECT_EQ(set({}, IB_ATTR_MULTICASTFORWTBL, 128, {}), bad_value);
    EXPECT_EQ(set({}, IB_ATTR_MULTICASTFORWTBL, 2 << 28, {}), bad_value);
    EXPECT_EQ(set({}, IB_ATTR_SWITCH_INFO, 0, with({}, {{IB_SW_LINEAR_FDB_TOP_F, 0xc000}})),
              bad_value);
    newer.set(IB_MAD_CLASSVER_F, 2);
    EXPECT_EQ(ask(smp_letter(newer)).get(IB_DRSMP_STATUS_F), IB_MAD_STS_BAD_BASE_VER_OR_CLASS);
}

TEST_F(SubnetAgent, IgnoresDamagedAndMisaddressedRequests)
{
    const Letter good = smp_letter(directed_smp(IB_MAD_METHOD_GET, {}, IB_ATTR_NODE_INFO));
    Datagram damaged = write_letter(good);
    Letter from_another_qp = good, answer = good;

    damaged[100] ^= 1;
    send(manager, damaged);
    from_another_qp.source_qp = 5;
    EXPECT_FALSE(exchange(from_another_qp));
    EXPECT_EQ(fabric.port(manager).counters.receive_errors, 2U);
    answer.mad.set(IB_MAD_RESPONSE_F, 1);
    EXPECT_FALSE(exchange(answer));
}

TEST_F(SubnetAgent, ASetWithABadValueChangesNothing)
{
    const std::pair<MAD_FIELDS, uint32_t> flaws[] = {
        {IB_PORT_STATE_F, 4},        {IB_PORT_STATE_F, 2},    {IB_PORT_PHYS_STATE_F, 5},
        {IB_PORT_NEIGHBOR_MTU_F, 6}, {IB_PORT_OPER_VLS_F, 2}, {IB_PORT_LINK_WIDTH_ENABLED_F, 8}};
    const Attribute before = get({}, IB_ATTR_PORT_INFO, 1);

    for (const auto &flaw : flaws)
        EXPECT_EQ(set_port({}, 1, {flaw, {IB_PORT_PART_EN_INB_F, 1}}), bad_value);
    EXPECT_EQ(get({}, IB_ATTR_PORT_INFO, 1).bytes, before.bytes);
    EXPECT_EQ(set_port({}, 9, {{IB_PORT_STATE_F, 3}}), bad_value);
    EXPECT_EQ(set_port({}, 0, {{IB_PORT_LID_F, 5}, {IB_PORT_SMLID_F, 0xc000}}), bad_value);
    EXPECT_EQ(get({}, IB_ATTR_PORT_INFO).get(IB_PORT_LID_F), 0U);
}

TEST_F(SubnetAgent, ALinkIsDownWhileEitherEndIsDisabled)
{
    bring_up();
    // The answer still takes the link that it ends.
    EXPECT_EQ(set_port({1}, 2, {{IB_PORT_PHYS_STATE_F, disabled}}), 0U);
    EXPECT_EQ(state({}, 1), PortState::down);
    EXPECT_EQ(get({}, IB_ATTR_PORT_INFO, 1).get(IB_PORT_PHYS_STATE_F), polling);
    EXPECT_EQ(get({2, 2}, IB_ATTR_PORT_INFO, 2).get(IB_PORT_PHYS_STATE_F), disabled);

    set_port({}, 1, {{IB_PORT_PHYS_STATE_F, polling}});
    EXPECT_EQ(state({}, 1), PortState::down);
    set_port({2, 2}, 2, {{IB_PORT_PHYS_STATE_F, polling}});
    EXPECT_EQ(state({}, 1), PortState::init);
    EXPECT_EQ(state({1}, 2), PortState::init);
}

TEST_F(SubnetAgent, NotesAChangeUntilTheManagerClearsIt)
{
    set({}, IB_ATTR_SWITCH_INFO, 0, {});
    EXPECT_TRUE(changed());
    clear_change();
    activate({});
    EXPECT_FALSE(changed());
    node({0, 7});
    EXPECT_TRUE(changed());
}

// The Set may belong to a sweep that began before the switch restarted.
TEST_F(SubnetAgent, KeepsAChangeThatNobodyHasRead)
{
    clear_change();
    EXPECT_TRUE(changed());
    node({0, 7});
    clear_change();
    EXPECT_TRUE(changed());
    clear_change();
    EXPECT_FALSE(changed());
}

// Its sweep may have seen a port before the link changed.
TEST_F(SubnetAgent, AFirstManagerGetsOneTrapFromEachSwitch)
{
    bring_up();
    EXPECT_THAT(repress_traps(Time(1s)), testing::UnorderedElementsAre(10, 11, 12));
    set_port({}, 0, {{IB_PORT_SMSL_F, 1}});
    EXPECT_THAT(repress_traps(Time(5s)), testing::IsEmpty());
}

TEST_F(SubnetAgent, RepeatsATrapUntilItIsRepressed)
{
    bring_up();
    repress_traps(Time(1s));

    node({1, 7});
    fabric.tick(Time(2s));

    Letter trap = letter_at(manager).value_or(Letter{});

    EXPECT_EQ(trap.mad.get(IB_MAD_METHOD_F), IB_MAD_METHOD_TRAP);
    EXPECT_EQ(trap.mad.attribute().get(IB_NOTICE_TRAP_NUMBER_F), 128U);
    EXPECT_EQ(trap.mad.attribute().get(IB_NOTICE_DATA_LID_F), 11U);
    fabric.tick(Time(2500ms));
    EXPECT_FALSE(letter_at(manager));

    // Repressing one trap does not hide the next change.
    node({1, 8});
    repress(trap);
    for (const auto now : {3s, 4s}) {
        fabric.tick(Time(now));
        trap = letter_at(manager).value_or(Letter{});
        EXPECT_EQ(trap.mad.get(IB_MAD_METHOD_F), IB_MAD_METHOD_TRAP);
    }
    repress(trap);
    fabric.tick(Time(60s));
    EXPECT_TRUE(node(manager).take().empty());
}

TEST_F(SubnetAgent, TheMKeyGuardsItUntilItsLeaseEnds)
{
    settings = with({}, {{IB_PORT_MKEY_PROT_BITS_F, 1}, {IB_PORT_MKEY_LEASE_F, 60}});
    settings.set64(IB_PORT_MKEY_F, 42);
    ASSERT_TRUE(with_key(IB_MAD_METHOD_SET, 0));
    EXPECT_FALSE(with_key(IB_MAD_METHOD_SET, 0));
    EXPECT_EQ(key_shown_to(0), 0);
    EXPECT_EQ(key_shown_to(42), 42);
    EXPECT_EQ(get({}, IB_ATTR_PORT_INFO).get(IB_PORT_MKEY_VIOL_F), 1U);

    settings.set(IB_PORT_MKEY_PROT_BITS_F, 2);
    ASSERT_TRUE(with_key(IB_MAD_METHOD_SET, 42));
    EXPECT_EQ(key_shown_to(0), -1);
    fabric.tick(Time(59s));
    EXPECT_EQ(key_shown_to(0), -1);
    fabric.tick(Time(61s));
    EXPECT_EQ(key_shown_to(0), 42);
}

// It asks the second switch, to which a node at port 9 has sent three packets.
struct PerformanceAgent : testing::Test, Lab {
    PerformanceAgent()
    {
        node({1, 9});
        bring_up();
        for (int i = 0; i < 3; i++)
            send({1, 9}, data_packet(99, 0xffff, 1000));
    }

    static Letter request(uint16_t attribute, unsigned port, uint16_t clear = 0)
    {
        Mad mad(IB_PERFORMANCE_CLASS, clear ? IB_MAD_METHOD_SET : IB_MAD_METHOD_GET, attribute, 5);

        mad.set_attribute(with({}, {{IB_PC_PORT_SELECT_F, port}, {IB_PC_COUNTER_SELECT_F, clear}}));
        return {.headers = {.dlid = 11, .slid = 1, .qp = 1}, .source_qp = 1, .mad = mad};
    }

    Attribute basic(unsigned port, uint16_t clear = 0)
    {
        return ask(request(IB_GSI_PORT_COUNTERS, port, clear)).attribute();
    }
};

TEST_F(PerformanceAgent, CountsPacketsAndWords)
{
    const Attribute extended = ask(request(IB_GSI_PORT_COUNTERS_EXT, 9)).attribute();

    EXPECT_EQ(basic(9).get(IB_PC_RCV_PKTS_F), 3U);
    EXPECT_EQ(extended.get64(IB_PC_EXT_RCV_BYTES_F), 3U * (8 + 12 + 1000 + 4) / 4);
    EXPECT_EQ(extended.get64(IB_PC_EXT_XMT_PKTS_F), 0U);
    EXPECT_EQ(basic(255).get(IB_PC_ERR_SWITCH_REL_F), 3U);
}

TEST_F(PerformanceAgent, ClearsOnlyWhatIsSelected)
{
    basic(255, 1 << 5);
    EXPECT_EQ(basic(9).get(IB_PC_ERR_SWITCH_REL_F), 0U);
    EXPECT_EQ(basic(9).get(IB_PC_RCV_PKTS_F), 3U);
}

TEST_F(PerformanceAgent, ANarrowCounterSticksAtItsLimit)
{
    for (int i = 0; i < 600; i++)
        set_link(fabric.port({1, 9}), i % 2);
    EXPECT_EQ(basic(9).get(IB_PC_LINK_DOWNED_F), 255U);
}

TEST_F(PerformanceAgent, RefusesOtherPortsAttributesClassesAndPartitions)
{
    Letter other = request(IB_GSI_PORT_COUNTERS, 9);

    EXPECT_EQ(ask(request(IB_GSI_PORT_COUNTERS, 21)).get(IB_MAD_STATUS_F), bad_value);
    EXPECT_EQ(ask(request(IB_GSI_PORT_SAMPLES_CONTROL, 9)).get(IB_MAD_STATUS_F), not_supported);
    other.mad.set(IB_MAD_MGMTCLASS_F, IB_CC_CLASS);
    EXPECT_EQ(ask(other).get(IB_MAD_STATUS_F), IB_MAD_STS_BAD_BASE_VER_OR_CLASS);
    other.headers.pkey = 0x8001;
    EXPECT_FALSE(exchange(other));
}

TEST_F(PerformanceAgent, AnswersWithTheGidsAndQpsReversed)
{
    Letter letter = request(CLASS_PORT_INFO, 0);

    letter.source_qp = 33;
    letter.grh.resize(grh_size);
    letter.grh[8] = 1;
    letter.grh[24] = 2;
    send(manager, write_letter(letter));

    const Datagram datagram = node(manager).take().at(0);
    const Packet answer = read_packet(datagram).value_or(Packet{});

    ASSERT_EQ(answer.grh.size(), grh_size);
    EXPECT_EQ(answer.grh[8], 2);
    EXPECT_EQ(answer.grh[24], 1);
    EXPECT_EQ(answer.qp, 33U);
}

} // namespace

} // namespace sluice_switch
