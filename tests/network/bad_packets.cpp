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

    void expect_refused(const char *what, Syndrome syndrome, const Damage &damage,
                        ibv_event_type event = IBV_EVENT_QP_ACCESS_ERR) const
    {
        SCOPED_TRACE(what);
        Packet bad = write(first_psn, 64);

        connect();
        damage(bad);
        inject(bad, "error_naks_sent");
        expect_answer(first_psn, syndrome);
        expect_events({{event, qp.get()}});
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
    expect_refused("a READ with data", nak_invalid, [](Packet &bad) { bad.opcode = read_request; });
    expect_refused("R_Key", nak_access, [](Packet &bad) { bad.body[11]++; });
    expect_refused("R_Key and length", nak_access,
                   [](Packet &bad) { bad.body[11]++, bad.body.resize(48); });
    for (const Opcode opcode : {write_last, reserved})
        expect_refused(
            "opcode", nak_invalid, [&](Packet &bad) { bad.opcode = opcode; }, IBV_EVENT_QP_REQ_ERR);
}

TEST_P(BadPacket, AReceiveInUseReportsTheErrorInPlaceOfAnEvent)
{
    const Packet begun = packet(send_first, first_psn, Octets(mtu));
    Packet short_write = write(first_psn, 64);

    // Four bytes of its data become the immediate.
    short_write.opcode = write_only_imm;
    for (const std::vector<Packet> &packets :
         std::vector<std::vector<Packet>>{{packet(send_first, first_psn, Octets(mtu - 4))},
                                          {begun, packet(send_last, first_psn + 1)},
                                          {begun, packet(send_only, first_psn + 1)},
                                          {begun, write(first_psn + 1, 8)},
                                          {short_write}}) {
        connect();
        qp.receive_all(receives(1, 2, {memory.sge()}));
        for (const Packet &next : packets) {
            inject(next);
            expect_answer(next.psn, &next == &packets.back() ? nak_invalid : ack);
        }
        qp.received.expect_all({{1, IBV_WC_REM_INV_REQ_ERR}, {2, flushed}});
    }
    expect_no_event();
}

TEST_P(BadPacket, AFailedInvalidationIsNeitherAcknowledgedNorRefused)
{
    connect();
    qp.receive(1);
    inject(packet(send_only_invalidate, first_psn, Octets(4)));
    expect_answer(first_psn - 1);
    qp.received.expect(1, IBV_WC_MW_BIND_ERR);
}

TEST_P(BadPacket, UcKeepsItsReceiveThroughAnyBrokenMessage)
{
    const Qp unreliable(pd, {.type = IBV_QPT_UC});
    const auto send = [&](uint8_t opcode, uint32_t index, size_t size) {
        Packet next = packet(uc | opcode, first_psn + index, Octets(size));

        next.qpn = unreliable.number();
        inject(next);
    };

    unreliable.connect(peer_qpn, {.mtu = IBV_MTU_256, .psn = first_psn, .address = &address});
    unreliable.receive(1, {memory.sge()});
    // No beginning; a short first; a gap; an empty last; no end.
    send(send_last, 0, 4);
    send(send_first, 1, mtu - 4);
    send(send_last, 2, 4);
    send(send_first, 3, mtu);
    send(send_last, 5, 4);
    send(send_first, 6, mtu);
    send(send_last, 7, 0);
    send(send_first, 8, mtu);
    send(send_only, 9, 12);
    EXPECT_EQ(unreliable.received.expect(1).byte_len, 12);
    expect_no_event();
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

TEST_P(BadPacket, AnAnswerOfTheWrongSizeOrKindFailsItsRead)
{
    for (const auto &[opcode, size, status] :
         {std::tuple(read_response_only, 4, IBV_WC_LOC_LEN_ERR),
          {read_response_only, 12, IBV_WC_LOC_LEN_ERR},
          {atomic_acknowledge, 8, IBV_WC_BAD_RESP_ERR}}) {
        connect();
        qp.post(Send::read(1, {memory.sge(0, 8)}, {}));
        expect(read_request, first_psn);
        inject(packet(opcode, first_psn, Octets(4 + size, ack)));
        qp.sent.expect(1, status);
        EXPECT_EQ(qp.state(), IBV_QPS_ERR);
    }
    EXPECT_TRUE(untouched(memory.bytes()));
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
