// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "packet.h"

#include <support/owned.h>

#include <arpa/inet.h>

#include <algorithm>

namespace sluice::test
{
namespace
{

constexpr uint16_t roce_port = 4791;
constexpr size_t udp_size = 8, bth_size = 12, icrc_size = 4;

std::vector<uint32_t> crc_remainders()
{
    std::vector<uint32_t> table;

    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t &crc = table.emplace_back(byte);

        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return table;
}

size_t ip_size(const Octets &bytes)
{
    return bytes.at(0) >> 4 == 4 ? 20 : 40;
}

// In the order of the wire. Fields that a router may change count as ones.
uint32_t icrc(Octets bytes)
{
    const size_t udp = ip_size(bytes);

    if (udp == 20) {
        bytes[1] = bytes[8] = bytes[10] = bytes[11] = 0xff;
    } else {
        bytes[0] |= 0x0f;
        bytes[1] = bytes[2] = bytes[3] = bytes[7] = 0xff;
    }
    bytes[udp + 6] = bytes[udp + 7] = bytes.at(udp + udp_size + 4) = 0xff;
    bytes.insert(bytes.begin(), 8, 0xff);
    return crc32(bytes);
}

Octets ip_header(const Packet &packet, size_t udp_length)
{
    const bool ipv4 = IN6_IS_ADDR_V4MAPPED(packet.destination.raw);
    Octets bytes;

    if (ipv4) {
        put(bytes, 0x4500 | packet.traffic_class, 2);
        put(bytes, 20 + udp_length, 2);
        put(bytes, packet.identification, 2);
        put(bytes, 0x4000, 2); // DF
        put(bytes, packet.hop_limit << 24 | IPPROTO_UDP << 16, 4);
    } else {
        put(bytes, 6 << 28 | packet.traffic_class << 20 | packet.flow_label, 4);
        put(bytes, udp_length << 16 | IPPROTO_UDP << 8 | packet.hop_limit, 4);
    }
    for (const ibv_gid &gid : {packet.source, packet.destination})
        bytes.insert(bytes.end(), gid.raw + (ipv4 ? 12 : 0), std::end(gid.raw));
    return bytes;
}

} // namespace

ibv_gid parse_gid(const char *text)
{
    ibv_gid gid{};

    if (inet_pton(AF_INET6, text, gid.raw) != 1)
        fail(std::string("not a GID: ") + text);
    return gid;
}

void put(Octets &to, uint64_t value, size_t size)
{
    while (size--)
        to.push_back(value >> 8 * size);
}

uint64_t get(const Octets &from, size_t offset, size_t size)
{
    uint64_t value = 0;

    while (size--)
        value = value << 8 | from.at(offset++);
    return value;
}

uint32_t crc32(const Octets &bytes)
{
    static const std::vector<uint32_t> remainders = crc_remainders();
    const uint32_t *table = remainders.data();
    uint32_t crc = ~0U;

    for (const uint8_t *at = bytes.data(), *end = at + bytes.size(); at != end; at++)
        crc = crc >> 8 ^ table[(crc ^ *at) & 0xff];
    return __builtin_bswap32(~crc);
}

Octets encode_transport(const Packet &packet)
{
    const uint32_t asks = packet.ack_request.value_or(packet.opcode < acknowledge);
    Octets bytes;

    put(bytes, packet.opcode << 8 | packet.pad << 4 | packet.version, 2);
    put(bytes, packet.pkey, 2);
    put(bytes, packet.becn << 30 | packet.qpn, 4);
    put(bytes, asks << 31 | packet.psn, 4);
    bytes.resize(packet.bth_size);
    bytes.insert(bytes.end(), packet.body.begin(), packet.body.end());
    return bytes;
}

Octets encode(const Packet &packet)
{
    const Octets transport = encode_transport(packet);
    const size_t udp_length = udp_size + transport.size() + icrc_size;
    Octets bytes = ip_header(packet, udp_length);

    put(bytes, packet.source_port, 2);
    put(bytes, roce_port, 2);
    put(bytes, udp_length << 16, 4);
    bytes.insert(bytes.end(), transport.begin(), transport.end());
    put(bytes, icrc(bytes) ^ packet.icrc_error, icrc_size);
    return bytes;
}

std::optional<Packet> decode(const Octets &bytes)
{
    const size_t udp = ip_size(bytes), bth = udp + udp_size;
    const bool ipv4 = udp == 20;

    if (bytes.at(ipv4 ? 9 : 6) != IPPROTO_UDP || get(bytes, udp + 2, 2) != roce_port)
        return {};
    if (get(bytes, bytes.size() - icrc_size, icrc_size) !=
        icrc({bytes.begin(), bytes.end() - icrc_size}))
        fail("a packet has the wrong ICRC");

    Packet packet{.opcode = bytes[bth],
                  .psn = static_cast<uint32_t>(get(bytes, bth + 9, 3)),
                  .body = {bytes.begin() + bth + bth_size, bytes.end() - icrc_size},
                  .qpn = static_cast<uint32_t>(get(bytes, bth + 5, 3))};
    packet.pad = bytes[bth + 1] >> 4 & 3;
    packet.becn = bytes[bth + 4] & 0x40;
    packet.asks_for_ack = bytes[bth + 8] & 0x80;
    packet.traffic_class = get(bytes, 0, 2) >> (ipv4 ? 0 : 4);
    packet.hop_limit = bytes[ipv4 ? 8 : 7];
    packet.flow_label = ipv4 ? 0 : get(bytes, 1, 3) & 0xfffff;
    packet.source_port = get(bytes, udp, 2);
    return packet;
}

} // namespace sluice::test
