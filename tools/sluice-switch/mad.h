// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Management datagrams. libibmad knows where their fields are.
#pragma once

#include <infiniband/mad.h>

#include "packet.h"

namespace sluice_switch
{

// The bytes of a MAD, or of one of its attributes.
template <size_t Size>
struct Record {
    alignas(uint64_t) std::array<uint8_t, Size> bytes{};

    uint32_t get(MAD_FIELDS field) const { return mad_get_field(readable(), 0, field); }
    uint64_t get64(MAD_FIELDS field) const { return mad_get_field64(readable(), 0, field); }
    void set(MAD_FIELDS field, uint32_t value) { mad_set_field(bytes.data(), 0, field, value); }
    void set64(MAD_FIELDS field, uint64_t value) { mad_set_field64(bytes.data(), 0, field, value); }

private:
    void *readable() const { return const_cast<uint8_t *>(bytes.data()); }
};

// Those of subnet management have this size, and those of performance management fit in it.
using Attribute = Record<IB_SMP_DATA_SIZE>;

struct Mad : Record<IB_MAD_SIZE> {
    Mad() = default;
    Mad(MAD_CLASSES kind, MAD_METHODS method, uint16_t attribute, uint64_t transaction);

    bool is_directed() const { return get(IB_MAD_MGMTCLASS_F) == IB_SMI_DIRECT_CLASS; }
    bool is_set() const { return get(IB_MAD_METHOD_F) == IB_MAD_METHOD_SET; }
    // A Get or a Set.
    bool wants_answer() const;
    bool has_known_version() const;

    Attribute attribute() const;
    void set_attribute(const Attribute &attribute);
    void turn_into_answer(uint16_t status);

    // Of a directed route: for each hop, the port that leads on and the one that leads back.
    uint8_t &onward_port(unsigned hop) { return bytes.at(128 + hop); }
    uint8_t &return_port(unsigned hop) { return bytes.at(192 + hop); }
};

// A MAD with the headers that it travels under.
struct Letter {
    Headers headers;
    // Empty if there is none.
    std::vector<uint8_t> grh;
    uint32_t source_qp = 0;
    Mad mad;

    // Address it to its sender.
    void turn_around();
};

// Nothing unless it is an intact SMP for QP0, or another MAD for QP1.
std::optional<Letter> read_letter(const Packet &packet);
Datagram write_letter(const Letter &letter);

// From QP0 to QP0.
Letter smp_letter(const Mad &smp, uint16_t dlid = permissive_lid, uint16_t slid = permissive_lid);

// A directed route of this many hops, with no part that goes by LID.
void direct(Mad &smp, unsigned hops);

} // namespace sluice_switch
