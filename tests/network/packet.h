// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// RoCEv2 packets as bytes. This shares no code with the driver, so each checks the other.
#ifndef SLUICE_TESTS_PACKET_H
#define SLUICE_TESTS_PACKET_H

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace sluice::test
{

using Octets = std::vector<uint8_t>;

enum Opcode : uint8_t {
    send_first = 0x00,
    send_middle = 0x01,
    send_last = 0x02,
    send_only = 0x04,
    write_first = 0x06,
    write_middle = 0x07,
    write_last = 0x08,
    write_only = 0x0a,
    write_only_imm = 0x0b,
    read_request = 0x0c,
    read_response_first = 0x0d,
    read_response_middle = 0x0e,
    read_response_last = 0x0f,
    read_response_only = 0x10,
    acknowledge = 0x11,
    atomic_acknowledge = 0x12,
    compare_swap = 0x13,
    fetch_add = 0x14,
    send_only_invalidate = 0x17,
    flush = 0x1c,
    atomic_write = 0x1d,
    reserved = 0x1f,
    uc = 0x20,
    ud_send = 0x64,
    cnp = 0x81,
    xrc = 0xa0,
};

enum Syndrome : uint8_t { ack = 0x1f, nak_rnr, nak_sequence = 0x60, nak_invalid, nak_access };
enum Ecn : uint8_t { ecn_capable = 2, ecn_congested = 3 };

struct Packet {
    uint8_t opcode;
    uint32_t psn;
    // All between the BTH and the ICRC.
    Octets body;
    uint32_t qpn;
    uint16_t pkey = 0xffff;
    uint8_t version;
    bool becn;
    // How many of the body's last bytes are padding.
    uint8_t pad;
    // Only decoded: every SEND and WRITE of RC that is encoded asks, unless the next is set.
    bool asks_for_ack;
    std::optional<bool> ack_request;
    ibv_gid source, destination;
    uint8_t traffic_class;
    uint8_t hop_limit = 64;
    uint32_t flow_label;
    uint16_t source_port = 0xc000;
    uint16_t identification = 0x1234;
    // Faults: the BTH's length, and bits to flip in the ICRC.
    size_t bth_size = 12;
    uint32_t icrc_error;
};

ibv_gid parse_gid(const char *text);
// Appends the low bytes of a value, in network order.
void put(Octets &to, uint64_t value, size_t size);
uint64_t get(const Octets &from, size_t offset, size_t size);
// The CRC-32, for put().
uint32_t crc32(const Octets &bytes);
// The BTH and the body.
Octets encode_transport(const Packet &packet);
// Both begin at the IP header. Decoding fails the test if the ICRC is wrong.
Octets encode(const Packet &packet);
std::optional<Packet> decode(const Octets &bytes);

} // namespace sluice::test

#endif
