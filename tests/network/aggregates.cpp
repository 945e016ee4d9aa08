// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// UDP aggregates that sluice did not build, and one of its own that is refused on its way.
#include <support/fixture.h>

#include "foreign.h"

namespace sluice::test
{
namespace
{

constexpr uint32_t mtu = ForeignPeer::mtu, first_psn = 0xfffffe;

uint32_t psn_at(uint32_t index)
{
    return (first_psn + index) & 0xffffff;
}

class ForeignAggregate : public DeviceTest, public testing::WithParamInterface<Family>
{
protected:
    static constexpr uint32_t slot = 1024;

    // The peer calls each QP by that QP's own number. Receive N lands in slot N.
    void connect(const Qp &qp, uint32_t first_receive, uint32_t count) const
    {
        peer.connect(qp, qp.number(), {.psn = first_psn});
        for (uint32_t id = first_receive; id < first_receive + count; id++)
            qp.receive(id, {to.sge(id * slot, slot)});
    }

    // It carries the source's bytes for the same place.
    Packet part(const Qp &qp, uint8_t opcode, uint32_t index, uint32_t offset,
                uint32_t length = mtu) const
    {
        const Bytes payload = from.bytes(offset, length);
        Packet packet{opcode, psn_at(index), {payload.begin(), payload.end()}, qp.number()};

        packet.pad = -length & 3;
        packet.body.resize(length + packet.pad);
        packet.ack_request = opcode == send_last || opcode == send_only;
        return packet;
    }

    // Returns the device's answers.
    std::vector<Packet> send_whole(const std::vector<Packet> &packets)
    {
        const Capture loopback("lo");

        peer.send(packets);
        EXPECT_GT(loopback.next().size(), (packets.size() - 1) * packets[0].body.size())
            << "it was split before it arrived";
        return peer.settle();
    }

    void expect_message(const Qp &qp, uint32_t id, uint32_t length) const
    {
        EXPECT_EQ(qp.received.expect(id).byte_len, length);
        EXPECT_TRUE(same(to.bytes(id * slot, length), from.bytes(id * slot, length))) << id;
        EXPECT_TRUE(untouched(to.bytes(id * slot + length, slot - length))) << id;
    }

    static void expect_answer(const Packet &answer, const Qp &qp, uint32_t index, Syndrome syndrome)
    {
        EXPECT_EQ(answer.opcode, acknowledge);
        EXPECT_EQ(answer.qpn, qp.number());
        EXPECT_EQ(answer.psn, psn_at(index));
        EXPECT_EQ(answer.body.at(0), syndrome);
    }

    ForeignPeer peer{*this, GetParam(), GetParam() == ipv4 ? "::ffff:192.0.2.9" : "2001:db8::9"};
    const Buffer from = filled(4 * slot), to = blank(4 * slot);
    const Qp a{pd}, b{pd};
};
OVER_BOTH_FAMILIES(ForeignAggregate);

TEST_P(ForeignAggregate, UnequalMessagesAndAShortLastSegmentArrive)
{
    connect(a, 0, 4);

    const auto answers = send_whole({
        part(a, send_first, 0, 0),
        part(a, send_middle, 1, mtu),
        part(a, send_last, 2, 2 * mtu, mtu - 3),
        part(a, send_only, 3, slot),
        part(a, send_only, 4, 2 * slot, mtu - 1),
        part(a, send_first, 5, 3 * slot),
        part(a, send_last, 6, 3 * slot + mtu, 5),
    });

    expect_message(a, 0, 3 * mtu - 3);
    expect_message(a, 1, mtu);
    expect_message(a, 2, mtu - 1);
    expect_message(a, 3, mtu + 5);
    ASSERT_FALSE(answers.empty());
    expect_answer(answers.back(), a, 6, ack);
}

// At each change of QP, the packet has the opcode and the PSN that would go on with the other's.
TEST_P(ForeignAggregate, TheMessagesOfTwoQpsStayApart)
{
    connect(a, 0, 1);
    connect(b, 1, 1);

    const auto answers = send_whole({
        part(b, send_first, 0, slot),
        part(a, send_first, 0, 0),
        part(b, send_middle, 1, slot + mtu),
        part(a, send_middle, 1, mtu),
        part(b, send_last, 2, slot + 2 * mtu),
        part(a, send_last, 2, 2 * mtu, 8),
    });

    expect_message(a, 0, 2 * mtu + 8);
    expect_message(b, 1, 3 * mtu);
    ASSERT_EQ(answers.size(), 2);
    expect_answer(answers[0], b, 2, ack);
    expect_answer(answers[1], a, 2, ack);
}

TEST_P(ForeignAggregate, AnAnswerThatIsSentAgainCountsFromItsFirstNewPacket)
{
    std::vector<Packet> packets(5);

    for (uint32_t index = 0; index < packets.size(); index++)
        packets[index] = part(a, read_response_middle, index, index * mtu);
    packets.front().opcode = read_response_first;
    packets.back().opcode = read_response_last;
    for (Packet *end : {&packets.front(), &packets.back()})
        end->body.insert(end->body.begin(), {ack, 0, 0, 0});

    connect(a, 0, 0);
    a.post(Send::read(1, {to.sge(0, 5 * mtu)}, from.remote()));
    ASSERT_EQ(peer.next().opcode, read_request);
    peer.send({&packets[0], 1});
    peer.send({&packets[1], 1});
    EXPECT_TRUE(send_whole({packets.begin() + 1, packets.end() - 1}).empty());
    peer.send({&packets.back(), 1});
    a.sent.expect(1);
    EXPECT_TRUE(same(to.bytes(0, 5 * mtu), from.bytes(0, 5 * mtu)));
}

TEST_P(ForeignAggregate, ABadIcrcInTheMiddleCostsOnlyItsOwnPacket)
{
    const uint64_t errors = counter("icrc_errors");
    std::vector<Packet> packets{
        part(a, send_first, 0, 0),        part(a, send_middle, 1, mtu),
        part(a, send_middle, 2, 2 * mtu), part(a, send_last, 3, 3 * mtu),
        part(b, send_only, 0, slot, 12),
    };

    connect(a, 0, 1);
    connect(b, 1, 1);
    packets[2].icrc_error = 1;

    const auto answers = send_whole(packets);

    EXPECT_EQ(counter("icrc_errors"), errors + 1);
    ASSERT_EQ(answers.size(), 2);
    expect_answer(answers[0], a, 2, nak_sequence);
    expect_message(b, 1, 12);
    EXPECT_TRUE(untouched(to.bytes(2 * mtu, 2 * mtu)));

    packets[2].icrc_error = 0;
    send_whole({packets[2], packets[3]});
    expect_message(a, 0, 4 * mtu);
}

TEST_P(ForeignAggregate, ALastSegmentTooShortForAPacketSparesTheOthers)
{
    const uint64_t malformed = counter("malformed_packets");
    Packet stump = part(a, send_only, 2, 0, 0);

    connect(a, 0, 3);
    stump.bth_size = 8;
    send_whole({part(a, send_only, 0, 0), part(a, send_only, 1, slot), stump});
    expect_message(a, 0, mtu);
    expect_message(a, 1, mtu);
    a.received.expect_empty();
    EXPECT_EQ(counter("malformed_packets"), malformed + 1);
}

using RefusedAggregate = DeviceTest;

// On many kernels an interface that splits an aggregate reports the fate of its last part. Here a
// full queue refuses it, and the peer answers as if the first part had got through.
TEST_F(RefusedAggregate, TheAckOfAPartCounts)
{
    const Finally remove([this] {
        run_command({"sh", "-c", "rdma link del above; ip link del upper"});
        forget_log();
    });

    run_command({"bash", "-ec",
                 "ip link add upper link eth0 up type macvlan;"
                 "ip address add 203.0.113.1/24 dev upper;"
                 "ip neighbour add 203.0.113.2 lladdr 2:0:0:0:0:2 dev upper;"
                 "rdma link add above type sluice netdev upper;"
                 "tc qdisc add dev upper root netem delay 100s limit 1;"
                 "echo fills the queue >/dev/udp/203.0.113.2/9"});

    const Node node("above");
    const ForeignPeer peer(node, ipv4, "::ffff:203.0.113.2");
    const Switch aggregates(node.sysfs + "/sluice/gso", true);
    const Buffer from = node.filled(mtu);
    const Qp qp(node.pd);
    const Packet answer{acknowledge, first_psn, {ack, 0, 0, 1}, qp.number()};
    std::vector<Send> chain;

    peer.connect(qp, 2, {.psn = first_psn});
    chain.reserve(4);
    for (uint64_t id = 0; id < 4; id++)
        chain.push_back(Send::message(id, {from.sge()}));
    qp.post_all(chain);
    await("a refusal", [&] { return node.own_counter("tx_pauses") > 0; });
    EXPECT_EQ(node.own_counter("wire_tx_packets"), 0);
    peer.send({&answer, 1});
    qp.sent.expect(0);
}

} // namespace
} // namespace sluice::test
