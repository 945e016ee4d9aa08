// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The tunnel's datagrams, as docs/infiniband.md describes them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace sluice_switch
{

using Bytes = std::span<const uint8_t>;
using Datagram = std::vector<uint8_t>;

constexpr uint16_t tunnel_port = 4792;
constexpr uint16_t first_multicast_lid = 0xc000;
constexpr uint16_t permissive_lid = 0xffff;
constexpr uint8_t management_lane = 15;
constexpr size_t grh_size = 40;

// Both are big-endian.
inline uint16_t load16(const uint8_t *from)
{
    return from[0] << 8 | from[1];
}

inline void store16(uint8_t *to, uint16_t value)
{
    to[0] = value >> 8;
    to[1] = value;
}

inline uint32_t load32(const uint8_t *from)
{
    return uint32_t{load16(from)} << 16 | load16(from + 2);
}

inline void store32(uint8_t *to, uint32_t value)
{
    store16(to, value >> 16);
    store16(to + 2, value);
}

struct Hello {
    uint32_t epoch;
    uint32_t heard;
};

std::optional<Hello> read_hello(Bytes datagram);
Datagram write_hello(Hello hello);

// What a switch needs of the LRH and the BTH.
struct Headers {
    uint16_t dlid = 0;
    uint16_t slid = 0;
    uint8_t lane = 0;
    uint8_t level = 0;
    uint8_t opcode = 0;
    uint16_t pkey = 0xffff;
    uint32_t qp = 0;
};

// A view of a datagram.
struct Packet : Headers {
    Bytes datagram;
    // Empty if there is none.
    Bytes grh;
    // Between the BTH and the ICRC.
    Bytes body;

    bool is_multicast() const { return dlid >= first_multicast_lid && dlid != permissive_lid; }
    // From the LRH to the ICRC, in units of four bytes.
    size_t words() const { return datagram.size() / 4 - 1; }
    bool has_right_icrc() const;
};

// Checks the framing of an untrusted datagram. Its opcode and its ICRC concern only its ends.
std::optional<Packet> read_packet(Bytes datagram);

// The body is whole words. The GRH is taken as it is.
Datagram write_packet(const Headers &headers, Bytes grh, Bytes body);

} // namespace sluice_switch
