// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A node's side of a cable: it returns the switch's hellos, and says who it is.
#pragma once

#include <algorithm>

#include "places.h"

namespace sluice_switch
{

struct FarEnd {
    Identity identity;
    uint32_t epoch = 7;
    uint32_t heard = 0;

    Datagram hello() const { return write_hello({epoch, heard}); }

    // Empty if the datagram needs no reply.
    Datagram reply_to(Bytes datagram)
    {
        if (const auto greeting = read_hello(datagram)) {
            const bool news = greeting->epoch != heard;

            heard = greeting->epoch;
            return news ? hello() : Datagram();
        }

        const auto packet = read_packet(datagram);
        auto letter = packet ? read_letter(*packet) : std::nullopt;
        Attribute answer;

        if (!letter || !letter->mad.wants_answer() || !identity.guid)
            return {};
        if (letter->mad.get(IB_MAD_ATTRID_F) == IB_ATTR_NODE_INFO)
            answer.set64(IB_NODE_PORT_GUID_F, identity.guid);
        else
            std::ranges::copy(identity.description, answer.bytes.begin());
        letter->mad.set_attribute(answer);
        letter->mad.turn_into_answer(0);
        return write_letter(*letter);
    }
};

} // namespace sluice_switch
