// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Packets that are damaged, misdirected or out of place.
#include <support/fixture.h>

#include "scripted.h"

namespace sluice::test
{
namespace
{

class BadPacket : public ScriptedPeer
{
protected:
    using Damage = std::function<void(Packet &)>;

    // The damaged write gets no answer and changes nothing, so a sound one can take its place.
    void expect_dropped(const char *what, const char *counter_name, const Damage &damage) const
    {
        SCOPED_TRACE(what);
        Packet bad = write(first_psn, 64);

        connect();
        damage(bad);
        inject(bad, counter_name);
        inject(write(first_psn, 0));
        inject(write(first_psn + 1, 0));
        expect_answer(first_psn);
        expect_answer(first_psn + 1);
        EXPECT_TRUE(untouched(memory.bytes()));
    }

    void expect_refused(const char *what, Syndrome syndrome, const Damage &damage) const
    {
        SCOPED_TRACE(what);
        Packet bad = write(first_psn, 64);

        connect();
        damage(bad);
        inject(bad, "error_naks_sent");
        expect_answer(first_psn, syndrome);
        expect_events(
            {{syndrome == nak_access ? IBV_EVENT_QP_ACCESS_ERR : IBV_EVENT_QP_REQ_ERR, qp.get()}});
        EXPECT_EQ(qp.state(), IBV_QPS_ERR);
        EXPECT_TRUE(untouched(memory.bytes()));
    }
};
OVER_BOTH_FAMILIES(BadPacket);

TEST_P(BadPacket, ADamagedOneIsDroppedAndCounted)
{
    const char *const malformed = "malformed_packets";

    expect_dropped("ICRC", "icrc_errors", [](Packet &bad) { bad.icrc_error = 1; });
    expect_dropped("version", malformed, [](Packet &bad) { bad.version = 1; });
    expect_dropped("half a BTH", malformed, [](Packet &bad) { bad.bth_size = 8, bad.body = {}; });
    expect_dropped("half a RETH", malformed, [](Packet &bad) { bad.body.resize(8); });
    expect_dropped("no padding", malformed, [](Packet &bad) { bad.body.pop_back(); });
    expect_dropped("beyond any MTU", malformed, [&](Packet &bad) { bad = write(first_psn, 5000); });
    expect_dropped("an ACK with data", malformed, [](Packet &bad) { bad.opcode = acknowledge; });
}

TEST_P(BadPacket, AMisdirectedOneIsDroppedAndCounted)
{
    expect_dropped("P_Key", "pkey_errors", [](Packet &bad) { bad.pkey = 0x8001; });
    expect_dropped("source", "address_errors", [](Packet &bad) { bad.source.raw[15]++; });
    expect_dropped("QP", "no_qp_drops", [](Packet &bad) { bad.qpn = 0xabcdef; });
    expect_dropped("service", "no_qp_drops", [](Packet &bad) { bad.opcode = ud_send; });
    expect_dropped("destination", "address_errors", [](Packet &bad) {
        bad.destination = parse_gid(over_ipv4() ? "::ffff:192.0.2.255" : "ff02::1");
    });
}

TEST_P(BadPacket, AnInvalidRequestIsRefusedAndFailsTheQp)
{
    expect_refused("beyond the path's MTU", nak_invalid,
                   [&](Packet &bad) { bad = write(first_psn, mtu + 4); });
    expect_refused("less than announced", nak_invalid, [](Packet &bad) { bad.body.resize(48); });
    expect_refused("more than announced", nak_invalid, [](Packet &bad) { bad.body.resize(96); });
    expect_refused("a short first", nak_invalid, [](Packet &bad) { bad.opcode = write_first; });
    expect_refused("no beginning", nak_invalid, [](Packet &bad) { bad.opcode = write_last; });
    expect_refused("a READ with data", nak_invalid, [](Packet &bad) { bad.opcode = read_request; });
    expect_refused("opcode", nak_invalid, [](Packet &bad) { bad.opcode = reserved; });
    expect_refused("R_Key", nak_access, [](Packet &bad) { bad.body[11]++; });
}

TEST_P(BadPacket, AMadOfAnotherSizeDoesNotHarmQp1)
{
    const uint64_t failures = counter("qp_errors");

    for (const size_t size : {252, 260}) {
        Packet mad = packet(ud_send, 0);

        put(mad.body, 0x80010000, 4);
        put(mad.body, 1, 4);
        mad.body.resize(8 + size);
        mad.qpn = 1;
        inject(mad, "malformed_packets");
    }
    EXPECT_EQ(counter("qp_errors"), failures);
}

TEST_P(BadPacket, AGapGetsOneNakAndADuplicateIsNotPlaced)
{
    connect();
    inject(write(first_psn + 1, 4), "seq_naks_sent");
    expect_answer(first_psn, nak_sequence);
    inject(write(first_psn + 2, 4), "wire_rx_packets");
    EXPECT_TRUE(untouched(memory.bytes()));

    inject(write(first_psn, 4, 7));
    expect_answer(first_psn);
    inject(write(first_psn, 4, 8), "duplicate_requests");
    expect_answer(first_psn);
    EXPECT_EQ(memory.word(), 0x07070707);
}

TEST_P(BadPacket, AnAnswerToNothingIsIgnored)
{
    connect();
    qp.post(Send::write(1, {}, {}));
    expect(write_only, first_psn);
    inject(answer(first_psn + 1), "wire_rx_packets");
    inject(answer(first_psn - 1, nak_access), "wire_rx_packets");
    qp.sent.expect_empty();
    inject(answer(first_psn));
    qp.sent.expect(1);
}

} // namespace
} // namespace sluice::test
