// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a requester puts on the wire: its headers, its window and its retransmissions.
#include <support/fixture.h>

#include "scripted.h"

#include <gmock/gmock.h>

#include <thread>

namespace sluice::test
{
namespace
{

class Sending : public ScriptedPeer
{
protected:
    static constexpr uint32_t window = 32768 / mtu;

    void start_long_write() const
    {
        connect();
        qp.post(Send::write(1, {source_.sge()}, {}));
    }

    // These packets of the long write come, and then the answer to a request of the peer's.
    void expect_flight(uint32_t first, uint32_t count)
    {
        for (uint32_t index = first; index < first + count; index++)
            expect(index ? write_middle : write_first, first_psn + index);
        inject(write(peer_psn_, 0));
        expect_answer(peer_psn_++);
    }

private:
    const Buffer source_ = blank(64 * window * mtu);
    uint32_t peer_psn_ = first_psn;
};
OVER_BOTH_FAMILIES(Sending);

TEST_P(Sending, HeadersHaveTheTrafficClassHopLimitAndFlowLabel)
{
    // The core puts the route's hop limit in place of the program's.
    const std::string hops = over_ipv4() ? "/proc/sys/net/ipv4/ip_default_ttl"
                                         : "/proc/sys/net/ipv6/conf/eth0/hop_limit";
    const Finally restore([&, old = read_file(hops)] { write_file(hops, old); });
    const Qp datagrams(pd, {.type = IBV_QPT_UD});

    write_file(hops, "17");
    address.grh.traffic_class = 0xb8;
    address.grh.flow_label = 0xabcde;
    const auto ah = own(ibv_create_ah(pd, &address));
    const auto check = [&](const Packet &seen, uint8_t ecn) {
        EXPECT_EQ(seen.traffic_class, 0xb8 | ecn);
        EXPECT_EQ(seen.hop_limit, 17);
        EXPECT_EQ(seen.flow_label, over_ipv4() ? 0 : 0xabcde);
        EXPECT_EQ(seen.source_port, ibv_flow_label_to_udp_sport(0xabcde));
    };

    connect();
    qp.post(Send::write(1, {}, {}));
    check(expect(write_only, first_psn), ecn_capable);
    inject(write(first_psn, 0));
    check(expect(acknowledge, first_psn), ecn_capable);
    datagrams.connect(0, {.psn = first_psn});
    datagrams.run(Send::message(1).to(ah.get(), peer_qpn));
    check(expect(ud_send, first_psn), 0);
}

TEST_P(Sending, ALostLastPacketIsResentLongBeforeTheAckTimeout)
{
    constexpr uint8_t hours = 31;
    const uint64_t probes = counter("loss_probes"), timeouts = counter("ack_timeouts");

    // The first write is for timing the path. There are more probes than retries.
    connect(hours, 1);
    qp.post(Send::write(0, {}, {}));
    inject(answer(first_psn));
    qp.sent.expect(0);
    expect(write_only, first_psn);
    qp.post(Send::write(1, {memory.sge(0, 64)}, {}));
    for (int copy = 0; copy < 4; copy++)
        expect(write_only, first_psn + 1);
    inject(answer(first_psn + 1));
    qp.sent.expect(1);
    EXPECT_GE(counter("loss_probes"), probes + 3);
    EXPECT_EQ(counter("ack_timeouts"), timeouts);
}

// Hardware sends one for an absent on-demand page too.
TEST_P(Sending, AnRnrNakIsAFindingOnlyIfAReceiveWasNeeded)
{
    const Switch strict(sysfs + "/sluice/strict", true);
    const Qp watched(pd);
    const auto refuse = [&](const Send &request, uint8_t opcode) {
        Packet nak = answer(first_psn, nak_rnr);

        watched.move_to(IBV_QPS_RESET);
        watched.connect(peer_qpn,
                        {.psn = first_psn, .timeout = 0, .rnr_retries = 0, .address = &address});
        watched.post(request);
        expect(opcode, first_psn);
        nak.qpn = watched.number();
        inject(nak);
        watched.sent.expect(request.wr.wr_id, IBV_WC_RNR_RETRY_EXC_ERR);
    };

    write_file(findings_file, "clear");
    refuse(Send::write(1, {}, {}), write_only);
    refuse(Send::message(2), send_only);
    EXPECT_THAT(read_file(findings_file),
                testing::MatchesRegex("kind=no-receive [^\n]* wr_id=2 [^\n]* count=1 [^\n]*\n"));
    write_file(findings_file, "clear");
}

TEST_P(Sending, AnUnreachablePeerFailsAfterExactlyItsTimeouts)
{
    constexpr uint8_t timeout = 15, retries = 3;
    const uint64_t timeouts = counter("ack_timeouts");

    connect(timeout, retries);
    const auto start = Clock::now();
    qp.run(Send::write(1, {}, {}), IBV_WC_RETRY_EXC_ERR);
    EXPECT_GE(Clock::now() - start, (retries + 1) * std::chrono::nanoseconds(4096 << timeout));
    EXPECT_EQ(counter("ack_timeouts"), timeouts + retries + 1);
}

TEST_P(Sending, TheWindowDoublesEachRoundTripOfALongPath)
{
    uint32_t sent = 0;

    // The first trip is the longest, so that none of the others looks like a queue.
    start_long_write();
    std::this_thread::sleep_for(std::chrono::seconds(1));
    for (uint32_t size = window; size <= 4 * window; size *= 2) {
        expect_flight(sent, size);
        sent += size;
        inject(answer(first_psn + sent - 1));
    }
}

TEST_P(Sending, ALongReadIsAskedForInPartsThatKeepTheirEnds)
{
    constexpr uint32_t part = window / 2;
    const Buffer to = blank(4 * window * mtu);
    const auto expect_request = [&](uint32_t first, uint32_t packets) {
        Octets range;

        put(range, first * mtu, 8);
        put(range, 7, 4);
        put(range, packets * mtu, 4);
        EXPECT_EQ(expect(read_request, first_psn + first).body, range);
    };

    connect();
    qp.post(Send::read(1, {to.sge()}, {.addr = 0, .rkey = 7}));
    expect_request(0, part);
    expect_request(part, part);
    expect_flight(0, 0);

    inject(packet(read_response_middle, first_psn, Octets(mtu)));
    inject(packet(read_response_middle, first_psn + 2, Octets(mtu)));
    expect_request(1, part - 1);
    expect_flight(0, 0);
}

TEST_P(Sending, ALossHalvesTheWindowWhichThenGrows)
{
    start_long_write();
    expect_flight(0, window);
    inject(answer(first_psn, nak_sequence), "seq_naks_received");
    expect_flight(0, window / 2);
    inject(answer(first_psn + window / 2 - 1));
    expect_flight(window / 2, window / 2 + 2);
}

TEST_P(Sending, CnpsHalveTheWindowOnceARoundTrip)
{
    start_long_write();
    expect_flight(0, window);
    for (int copy = 0; copy < 2; copy++)
        inject(packet(cnp, 0, Octets(16)), "cnps_received");
    inject(answer(first_psn + window - 1));
    expect_flight(window, window / 2 + 4);
}

TEST_P(Sending, AMarkedRequestIsAnsweredWithACnp)
{
    Packet marked = write(first_psn, 8);

    connect();
    marked.traffic_class = ecn_congested;
    inject(marked, "ecn_marks");
    const Packet notice = expect(cnp, 0);
    EXPECT_TRUE(notice.becn);
    EXPECT_EQ(notice.body, Octets(16));
    expect_answer(first_psn);
}

// The ask tells the peer's GRO to hold nothing, which a padded frame would overtake.
TEST_P(Sending, TheMessageBeforeAnEmptyOneAsksForItsAck)
{
    const Send word = Send::message(1, {memory.sge(0, 8)});

    connect(24);
    qp.post_all({word, word, Send::message(2)});
    EXPECT_FALSE(expect(send_only, first_psn).asks_for_ack);
    EXPECT_TRUE(expect(send_only, first_psn + 1).asks_for_ack);
}

} // namespace
} // namespace sluice::test
