// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <support/fixture.h>

#include "foreign.h"

#include <linux/if_ether.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <netpacket/packet.h>

#include <cstring>

namespace sluice::test
{
namespace
{

constexpr uint16_t roce_port = 4791;

// The sockets are IPv6 ones, which reach IPv4 by mapped addresses.
sockaddr_in6 socket_address(const Endpoint &endpoint)
{
    sockaddr_in6 address{AF_INET6, htons(endpoint.port)};

    std::memcpy(&address.sin6_addr, endpoint.address.raw, sizeof(address.sin6_addr));
    return address;
}

} // namespace

Capture::Capture(const char *interface) : socket_(socket(AF_PACKET, SOCK_DGRAM, 0))
{
    const sockaddr_ll link{AF_PACKET, htons(ETH_P_ALL),
                           static_cast<int>(if_nametoindex(interface))};

    socket_.set(SOL_SOCKET, SO_RCVBUFFORCE, 16 << 20);
    must(bind(socket_.fd, reinterpret_cast<const sockaddr *>(&link), sizeof(link)));
}

Octets Capture::next(Where where) const
{
    uint8_t bytes[1 << 16];

    if (!readable(socket_.fd, patience))
        fail("waited in vain for a packet", where);

    const ssize_t size = recv(socket_.fd, bytes, sizeof(bytes), 0);

    must(size < 0 ? -1 : 0, where);
    return {bytes, bytes + size};
}

ForeignSocket::ForeignSocket(const Endpoint &from, const Endpoint &to)
    : socket_(socket(AF_INET6, SOCK_DGRAM, 0)), to_(to)
{
    const sockaddr_in6 address = socket_address(from);

    socket_.set(SOL_IPV6, IPV6_TRANSPARENT, 1);
    // With DF and no connection, the IPv4 identification starts at 0 in each aggregate.
    socket_.set(SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
    must(bind(socket_.fd, reinterpret_cast<const sockaddr *>(&address), sizeof(address)));
    must(sched_getaffinity(0, sizeof(old_cpus_), &old_cpus_));
    pin_to(sched_getcpu());
}

ForeignSocket::~ForeignSocket()
{
    sched_setaffinity(0, sizeof(old_cpus_), &old_cpus_);
}

void ForeignSocket::send(std::span<const Octets> datagrams) const
{
    const sockaddr_in6 address = socket_address(to_);
    Octets bytes;

    for (const Octets &datagram : datagrams)
        bytes.insert(bytes.end(), datagram.begin(), datagram.end());
    socket_.set(SOL_UDP, UDP_SEGMENT,
                datagrams.size() > 1 ? static_cast<int>(datagrams[0].size()) : 0);
    if (sendto(socket_.fd, bytes.data(), bytes.size(), 0,
               reinterpret_cast<const sockaddr *>(&address), sizeof(address)) < 0)
        must(-1);
}

ForeignPeer::ForeignPeer(const Node &node, Family family, const char *from)
    : family_(family), own_(parse_gid(from)), device_(local_gid(node.context, family)),
      single_packets_(node.sysfs + "/sluice/gso", false),
      socket_({own_, Packet{}.source_port}, {device_, roce_port}), marker_(node.pd)
{
    connect(marker_, marker_qpn, {.psn = marker_psn_});
}

void ForeignPeer::connect(const Qp &qp, uint32_t peer_qpn, Path path) const
{
    const ibv_ah_attr address = route(own_, family_);

    path.mtu = IBV_MTU_256;
    path.timeout = 0;
    path.address = &address;
    qp.connect(peer_qpn, path);
}

void ForeignPeer::send(std::span<const Packet> packets) const
{
    const size_t headers = family_ == ipv4 ? 28 : 48;
    std::vector<Octets> datagrams;

    for (Packet packet : packets) {
        packet.source = own_;
        packet.destination = device_;
        packet.identification = datagrams.size();

        const Octets bytes = encode(packet);

        datagrams.emplace_back(bytes.data() + headers, bytes.data() + bytes.size());
    }
    socket_.send(datagrams);
}

Packet ForeignPeer::next() const
{
    for (;;)
        if (const std::optional<Packet> packet = decode(capture_.next()))
            return *packet;
}

// The ACK of an empty WRITE to a QP of its own marks the end.
std::vector<Packet> ForeignPeer::settle()
{
    const Packet marker{write_only, marker_psn_++ & 0xffffff, Octets(16), marker_.number()};
    std::vector<Packet> packets;

    send({&marker, 1});
    for (Packet packet = next(); packet.qpn != marker_qpn; packet = next())
        packets.push_back(packet);
    return packets;
}

} // namespace sluice::test
