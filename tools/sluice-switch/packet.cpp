// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "packet.h"

#include <algorithm>
#include <zlib.h>

namespace sluice_switch
{

namespace
{

constexpr std::array<uint8_t, 4> packet_mark = {'I', 'B', 1, 0};
constexpr std::array<uint8_t, 4> hello_mark = {'I', 'B', 1, 1};
constexpr size_t mark_size = packet_mark.size();
constexpr size_t hello_size = mark_size + 8;
constexpr size_t lrh_size = 8;
constexpr size_t bth_size = 12;
constexpr size_t icrc_size = 4;
// The largest MTU, and the room that InfiniBand leaves for headers.
constexpr size_t longest_packet = 4096 + 124;
constexpr uint8_t next_is_bth = 2;
constexpr uint8_t next_is_grh = 3;

bool starts_with(Bytes datagram, Bytes mark)
{
    return datagram.size() >= mark.size() && std::ranges::equal(datagram.first(mark.size()), mark);
}

// The sum takes as ones all that a switch or a router may change.
std::array<uint8_t, icrc_size> icrc_of(Bytes datagram, bool global)
{
    std::array<uint8_t, lrh_size + grh_size + bth_size> masked;
    const size_t headers = masked.size() - (global ? 0 : grh_size);
    const Bytes body = datagram.first(datagram.size() - icrc_size).subspan(mark_size + headers);

    std::copy_n(&datagram[mark_size], headers, masked.begin());
    masked[0] |= 0xf0;
    if (global) {
        std::fill_n(masked.begin(), lrh_size, 0xff);
        store32(&masked[lrh_size], load32(&masked[lrh_size]) | 0x0fffffff);
        masked[lrh_size + 7] = 0xff;
    }
    masked[headers - bth_size + 4] = 0xff;

    const uLong sum = crc32(crc32(0, masked.data(), headers), body.data(), body.size());
    return {uint8_t(sum), uint8_t(sum >> 8), uint8_t(sum >> 16), uint8_t(sum >> 24)};
}

} // namespace

std::optional<Hello> read_hello(Bytes datagram)
{
    if (datagram.size() < hello_size || !starts_with(datagram, hello_mark))
        return std::nullopt;
    return Hello{load32(&datagram[mark_size]), load32(&datagram[mark_size + 4])};
}

Datagram write_hello(Hello hello)
{
    Datagram datagram(hello_size);

    std::ranges::copy(hello_mark, datagram.begin());
    store32(&datagram[mark_size], hello.epoch);
    store32(&datagram[mark_size + 4], hello.heard);
    return datagram;
}

bool Packet::has_right_icrc() const
{
    return std::ranges::equal(datagram.last(icrc_size), icrc_of(datagram, !grh.empty()));
}

std::optional<Packet> read_packet(Bytes datagram)
{
    if (datagram.size() < mark_size + lrh_size || !starts_with(datagram, packet_mark))
        return std::nullopt;

    const Bytes lrh = datagram.subspan(mark_size);
    const uint8_t version = lrh[0] & 0x0f, next = lrh[1] & 3;
    const size_t stated_size = (load16(&lrh[4]) & 0x7ff) * 4;
    const size_t routing = lrh_size + (next == next_is_grh ? grh_size : 0);

    if (version || next < next_is_bth || stated_size != lrh.size() || lrh.size() > longest_packet ||
        lrh.size() < routing + bth_size + icrc_size)
        return std::nullopt;

    const Bytes bth = lrh.subspan(routing);
    const Headers headers = {.dlid = load16(&lrh[2]),
                             .slid = load16(&lrh[6]),
                             .lane = uint8_t(lrh[0] >> 4),
                             .level = uint8_t(lrh[1] >> 4),
                             .opcode = bth[0],
                             .pkey = load16(&bth[2]),
                             .qp = load32(&bth[4]) & 0xffffff};

    return Packet{headers, datagram, lrh.first(routing).subspan(lrh_size),
                  bth.first(bth.size() - icrc_size).subspan(bth_size)};
}

Datagram write_packet(const Headers &headers, Bytes grh, Bytes body)
{
    Datagram datagram(mark_size + lrh_size + grh.size() + bth_size + body.size() + icrc_size);
    uint8_t *lrh = std::ranges::copy(packet_mark, datagram.data()).out;
    uint8_t *bth = std::ranges::copy(grh, lrh + lrh_size).out;
    uint8_t *icrc = std::ranges::copy(body, bth + bth_size).out;

    lrh[0] = headers.lane << 4;
    lrh[1] = headers.level << 4 | (grh.empty() ? next_is_bth : next_is_grh);
    store16(lrh + 2, headers.dlid);
    store16(lrh + 4, (datagram.size() - mark_size) / 4);
    store16(lrh + 6, headers.slid);
    bth[0] = headers.opcode;
    store16(bth + 2, headers.pkey);
    store32(bth + 4, headers.qp);
    std::ranges::copy(icrc_of(datagram, !grh.empty()), icrc);
    return datagram;
}

} // namespace sluice_switch
