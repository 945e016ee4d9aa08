// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The test itself plays a peer on the guest's dummy interface, packet by packet.
// Include <support/fixture.h> first: a precompiled header cannot be included twice.
#ifndef SLUICE_TESTS_SCRIPTED_H
#define SLUICE_TESTS_SCRIPTED_H

#include "packet.h"
#include "socket.h"

namespace sluice::test
{

class ScriptedPeer : public DeviceTest, public testing::WithParamInterface<Family>
{
protected:
    static constexpr uint32_t peer_qpn = 0x4321, first_psn = 0x1000, mtu = 256;

    ScriptedPeer();

    static bool over_ipv4() { return GetParam() == ipv4; }
    // Connects qp afresh. With a timeout of 0 it never sends anything again by itself.
    void connect(uint8_t timeout = 0, uint8_t retries = 7) const;

    // Packets from the peer to qp. A write is aimed at the start of memory.
    Packet packet(uint8_t opcode, uint32_t psn, Octets body = {}) const;
    Packet write(uint32_t psn, uint32_t length, uint8_t fill = 1) const;
    Packet answer(uint32_t psn, Syndrome syndrome = ack) const;

    void inject(const Packet &packet) const;
    // Waits until the counter has risen, by exactly one.
    void inject(const Packet &packet, const std::string &counter_name) const;
    // The device's next packet.
    Packet expect(uint8_t opcode, uint32_t psn, Where where = {}) const;
    void expect_answer(uint32_t psn, Syndrome syndrome = ack, Where where = {}) const;

    ibv_ah_attr address;
    const Buffer memory = blank(2 * page);
    const Qp qp{pd};

private:
    // A capture would show an aggregate whole.
    const Switch single_packets_{sysfs + "/sluice/gso", false};
    const Socket in_, out_;
};

#define OVER_BOTH_FAMILIES(Suite)                                                                  \
    INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(ipv4, ipv6), [](const auto &test) {          \
        return test.param == ipv4 ? "ipv4" : "ipv6";                                               \
    })

} // namespace sluice::test

#endif
