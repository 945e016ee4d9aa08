// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "mad.h"

#include <algorithm>

namespace sluice_switch
{

namespace
{

constexpr uint8_t ud_send_only = 0x64;
constexpr size_t deth_size = 8;
constexpr size_t gid_size = 16;

} // namespace

Mad::Mad(MAD_CLASSES kind, MAD_METHODS method, uint16_t attribute, uint64_t transaction)
{
    set(IB_MAD_BASEVER_F, 1);
    set(IB_MAD_CLASSVER_F, 1);
    set(IB_MAD_MGMTCLASS_F, kind);
    set(IB_MAD_METHOD_F, method);
    set(IB_MAD_ATTRID_F, attribute);
    set64(IB_MAD_TRID_F, transaction);
}

bool Mad::wants_answer() const
{
    return !get(IB_MAD_RESPONSE_F) && (is_set() || get(IB_MAD_METHOD_F) == IB_MAD_METHOD_GET);
}

bool Mad::has_known_version() const
{
    return get(IB_MAD_BASEVER_F) == 1 && get(IB_MAD_CLASSVER_F) == 1;
}

Attribute Mad::attribute() const
{
    Attribute attribute;

    std::copy_n(&bytes[IB_SMP_DATA_OFFS], attribute.bytes.size(), attribute.bytes.begin());
    return attribute;
}

void Mad::set_attribute(const Attribute &attribute)
{
    std::ranges::copy(attribute.bytes, &bytes[IB_SMP_DATA_OFFS]);
}

void Mad::turn_into_answer(uint16_t status)
{
    set(IB_MAD_METHOD_F, IB_MAD_METHOD_GET);
    set(IB_MAD_RESPONSE_F, 1);
    set(IB_DRSMP_STATUS_F, status);
    set(IB_DRSMP_DIRECTION_F, is_directed());
}

void Letter::turn_around()
{
    std::swap(headers.dlid, headers.slid);
    std::swap(headers.qp, source_qp);
    if (!grh.empty())
        std::rotate(grh.end() - 2 * gid_size, grh.end() - gid_size, grh.end());
}

std::optional<Letter> read_letter(const Packet &packet)
{
    if (packet.opcode != ud_send_only || packet.body.size() != deth_size + IB_MAD_SIZE ||
        !packet.has_right_icrc())
        return std::nullopt;

    Letter letter = {packet, {packet.grh.begin(), packet.grh.end()}};

    letter.source_qp = load32(&packet.body[4]) & 0xffffff;
    std::ranges::copy(packet.body.subspan(deth_size), letter.mad.bytes.begin());

    const bool smp = letter.mad.is_directed() || letter.mad.get(IB_MAD_MGMTCLASS_F) == IB_SMI_CLASS;
    const bool addressed = smp ? packet.qp == 0 && letter.source_qp == 0 && packet.grh.empty()
                               : packet.qp == 1 && letter.source_qp != 0 &&
                                     load32(packet.body.data()) == IB_DEFAULT_QP1_QKEY;

    if (!addressed || smp != (packet.lane == management_lane))
        return std::nullopt;
    return letter;
}

Datagram write_letter(const Letter &letter)
{
    std::array<uint8_t, deth_size + IB_MAD_SIZE> body;
    Headers headers = letter.headers;

    headers.opcode = ud_send_only;
    store32(body.data(), headers.qp ? IB_DEFAULT_QP1_QKEY : 0);
    store32(&body[4], letter.source_qp);
    std::ranges::copy(letter.mad.bytes, &body[deth_size]);
    return write_packet(headers, letter.grh, body);
}

Letter smp_letter(const Mad &smp, uint16_t dlid, uint16_t slid)
{
    return {.headers = {.dlid = dlid, .slid = slid, .lane = management_lane}, .mad = smp};
}

void direct(Mad &smp, unsigned hops)
{
    smp.set(IB_DRSMP_HOPCNT_F, hops);
    smp.set(IB_DRSMP_DRSLID_F, permissive_lid);
    smp.set(IB_DRSMP_DRDLID_F, permissive_lid);
}

} // namespace sluice_switch
