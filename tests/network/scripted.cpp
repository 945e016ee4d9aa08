// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <support/fixture.h>

#include "scripted.h"

#include <linux/if_ether.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netpacket/packet.h>

#include <cstring>

namespace sluice::test
{

ScriptedPeer::ScriptedPeer()
    : address(route(parse_gid(over_ipv4() ? "::ffff:192.0.2.9" : "2001:db8::9"), GetParam())),
      in_(socket(AF_PACKET, SOCK_DGRAM, 0)),
      out_(socket(over_ipv4() ? AF_INET : AF_INET6, SOCK_RAW, IPPROTO_RAW))
{
    const sockaddr_ll link{AF_PACKET, htons(ETH_P_ALL), static_cast<int>(if_nametoindex("eth0"))};

    in_.set(SOL_SOCKET, SO_RCVBUFFORCE, 4 << 20);
    must(bind(in_.fd, reinterpret_cast<const sockaddr *>(&link), sizeof(link)));
    out_.set(SOL_SOCKET, SO_BROADCAST, 1);
}

void ScriptedPeer::connect(uint8_t timeout, uint8_t retries) const
{
    qp.move_to(IBV_QPS_RESET);
    qp.connect(peer_qpn, {.mtu = IBV_MTU_256,
                          .psn = first_psn,
                          .timeout = timeout,
                          .retries = retries,
                          .address = &address});
}

Packet ScriptedPeer::packet(uint8_t opcode, uint32_t psn, Octets body) const
{
    return {.opcode = opcode,
            .psn = psn,
            .body = std::move(body),
            .qpn = qp.number(),
            .source = address.grh.dgid,
            .destination = local_gid(context, GetParam())};
}

Packet ScriptedPeer::write(uint32_t psn, uint32_t length, uint8_t fill) const
{
    Octets body;

    put(body, memory.remote().addr, 8);
    put(body, memory.remote().rkey, 4);
    put(body, length, 4);
    body.insert(body.end(), length, fill);
    return packet(write_only, psn, body);
}

Packet ScriptedPeer::answer(uint32_t psn, Syndrome syndrome) const
{
    return packet(acknowledge, psn, {syndrome, 0, 0, 0});
}

void ScriptedPeer::inject(const Packet &packet) const
{
    const Octets bytes = encode(packet);
    sockaddr_in to4{AF_INET};
    sockaddr_in6 to6{.sin6_family = AF_INET6, .sin6_scope_id = if_nametoindex("eth0")};
    const auto *to =
        over_ipv4() ? reinterpret_cast<sockaddr *>(&to4) : reinterpret_cast<sockaddr *>(&to6);

    std::memcpy(&to4.sin_addr, packet.destination.raw + 12, sizeof(to4.sin_addr));
    std::memcpy(&to6.sin6_addr, packet.destination.raw, sizeof(to6.sin6_addr));
    if (sendto(out_.fd, bytes.data(), bytes.size(), 0, to,
               over_ipv4() ? sizeof(to4) : sizeof(to6)) < 0)
        must(-1);
}

void ScriptedPeer::inject(const Packet &packet, const std::string &counter_name) const
{
    const uint64_t before = counter(counter_name);

    inject(packet);
    await(counter_name.c_str(), [&] { return counter(counter_name) > before; });
    EXPECT_EQ(counter(counter_name), before + 1) << counter_name;
}

Packet ScriptedPeer::expect(uint8_t opcode, uint32_t psn, Where where) const
{
    std::optional<Packet> seen;

    while (!seen || seen->qpn != peer_qpn) {
        Octets bytes(2 * page);

        if (!readable(in_.fd, patience))
            fail("waited in vain for a packet", where);
        bytes.resize(recv(in_.fd, bytes.data(), bytes.size(), 0));
        seen = decode(bytes);
    }
    if (seen->opcode != opcode || seen->psn != psn)
        fail((testing::Message() << std::hex << "expected opcode " << +opcode << " at PSN " << psn
                                 << ", got " << +seen->opcode << " at " << seen->psn)
                 .GetString(),
             where);
    return *seen;
}

void ScriptedPeer::expect_answer(uint32_t psn, Syndrome syndrome, Where where) const
{
    if (const uint8_t got = expect(acknowledge, psn, where).body.at(0); got != syndrome)
        fail("expected syndrome " + std::to_string(syndrome) + ", got " + std::to_string(got),
             where);
}

} // namespace sluice::test
