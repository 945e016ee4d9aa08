// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <gtest/gtest.h>
#include <memory>

#include "cable.h"
#include "far_end.h"

namespace sluice_switch
{

namespace
{

using namespace std::chrono_literals;

struct Cables : testing::Test {
    struct Node final : FarEnd, Cable::Outlet {
        Node(Cables &test, const Identity &identity)
            : FarEnd{identity}, cable(test.fabric, test.places, *this, 100, Time())
        {
            greet(Time());
        }

        void send(Bytes datagram) override
        {
            waiting.emplace_back(datagram.begin(), datagram.end());
        }
        void report(const std::string &text) override { event = text; }

        // Send a hello, and reply until the switch has no more to say.
        void greet(Time now)
        {
            cable.receive(hello(), now);
            for (; !waiting.empty(); waiting.pop_front())
                if (const Datagram reply = reply_to(waiting.front()); !reply.empty())
                    cable.receive(reply, now);
        }

        void pass(Time now)
        {
            greet(now);
            EXPECT_TRUE(cable.tick(now));
            greet(now);
        }

        std::deque<Datagram> waiting;
        std::string event;
        Cable cable;
    };

    // 0 if it has none.
    unsigned port_of(const Node &node)
    {
        for (unsigned number = 1; number <= 4; number++)
            if (fabric.port({0, number}).node == &node.cable)
                return number;
        return 0;
    }

    const Topology topology = parse_topology(R"(
        Switch 4 "s"
        Ca 1 "first"
        [1] "s"[1]
        Ca 1 "second"
        [1] "s"[2]
        Ca 1 "third"
        [1](33) "s"[3])");
    Fabric fabric{topology};
    Places places{topology, fabric};
    Port &first = fabric.port({0, 1});
};

TEST_F(Cables, ANodeGetsThePortOfItsGuidOrOfItsNameOrTheFirst)
{
    const Node by_guid(*this, {0x33, "second"}), by_name(*this, {1, "second"});
    const Node stranger(*this, {2, "second"});

    EXPECT_EQ(port_of(by_guid), 3U);
    EXPECT_EQ(port_of(by_name), 2U);
    EXPECT_EQ(stranger.event, "is at port 1 of \"s\"");
    EXPECT_EQ(first.state, PortState::init);
}

TEST_F(Cables, ANodeThatReturnsFindsItsPortKept)
{
    EXPECT_EQ(port_of(Node(*this, {1})), 1U);
    EXPECT_EQ(first.state, PortState::down);
    EXPECT_EQ(port_of(Node(*this, {2})), 2U);
    EXPECT_EQ(port_of(Node(*this, {1})), 1U);
}

TEST_F(Cables, ANodeWaitsWhileItsGuidIsInUseOrNoPortIsFree)
{
    auto original = std::make_unique<Node>(*this, Identity{1});
    Node twin(*this, {1});
    const Node second(*this, {2}), third(*this, {3}), fourth(*this, {4});

    EXPECT_EQ(port_of(twin), 0U);
    EXPECT_TRUE(fourth.event.starts_with("must wait"));
    original.reset();
    twin.pass(Time(1s));
    EXPECT_EQ(port_of(twin), 1U);
}

TEST_F(Cables, ANodeThatWillNotSayWhoItIsGetsAPortLater)
{
    Node shy(*this, {});

    shy.pass(Time(4s));
    EXPECT_EQ(port_of(shy), 0U);
    shy.pass(Time(5s));
    EXPECT_EQ(port_of(shy), 1U);
}

TEST_F(Cables, TheLinkFollowsTheNodesEpochAndEndsInSilence)
{
    Node node(*this, {1});

    first.state = PortState::active;
    node.pass(Time(1s));
    EXPECT_EQ(first.state, PortState::active);
    node.epoch++;
    node.greet(Time(1s));
    EXPECT_EQ(first.state, PortState::init);
    node.epoch = 0;
    node.greet(Time(1s));
    EXPECT_EQ(first.state, PortState::down);
    EXPECT_EQ(first.counters.link_downs, 2U);
    EXPECT_TRUE(node.cable.tick(Time(6s)));
    EXPECT_FALSE(node.cable.tick(Time(6001ms)));
}

TEST_F(Cables, ADisabledPortKeepsItsNodeButNoLink)
{
    Node node(*this, {1});

    first.disabled = true;
    node.cable.retrain();
    node.pass(Time(60s));
    EXPECT_EQ(node.heard, 0U);
    EXPECT_EQ(first.state, PortState::down);

    first.disabled = false;
    node.cable.retrain();
    node.greet(Time(60s));
    EXPECT_EQ(first.state, PortState::init);
}

} // namespace

} // namespace sluice_switch
