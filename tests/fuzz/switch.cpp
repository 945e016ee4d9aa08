// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Two nodes send a ring of switches whatever they like. It comes to rest after each datagram, and
// sends them only hellos and well-framed packets.
#include <cassert>
#include <fuzzer/FuzzedDataProvider.h>

#include "cable.h"
#include "far_end.h"
#include "lab.h"

using namespace sluice_switch;

namespace
{

struct Node final : Cable::Outlet {
    void send(Bytes datagram) override
    {
        assert(read_hello(datagram) || read_packet(datagram));
        if (Datagram reply = far_end.reply_to(datagram); !reply.empty())
            replies.push_back(std::move(reply));
    }

    void report(const std::string &event) override { assert(!event.empty()); }

    FarEnd far_end;
    std::vector<Datagram> replies;
};

// Small numbers are the ones that name something, so most are small.
uint32_t number(FuzzedDataProvider &input)
{
    const uint8_t first = input.ConsumeIntegral<uint8_t>();

    return first < 0xf0   ? first % 40
           : first < 0xf8 ? UINT32_MAX
                          : input.ConsumeIntegral<uint32_t>();
}

// With a right ICRC, which no fuzzer would find.
Datagram management_packet(FuzzedDataProvider &input)
{
    const auto kind =
        input.PickValueInArray({IB_SMI_DIRECT_CLASS, IB_SMI_CLASS, IB_PERFORMANCE_CLASS});
    const auto method = MAD_METHODS(input.ConsumeIntegral<uint8_t>() % 8);
    const uint16_t attribute = number(input);
    Letter letter = smp_letter(Mad(kind, method, attribute, 0), 10);
    Mad &mad = letter.mad;
    Attribute value;

    mad.set(IB_MAD_ATTRMOD_F, number(input));
    if (kind == IB_PERFORMANCE_CLASS) {
        letter.headers = {.dlid = 10, .qp = 1};
        letter.source_qp = 1;
        letter.grh.resize(input.ConsumeBool() * grh_size);
    } else if (kind == IB_SMI_DIRECT_CLASS) {
        for (const MAD_FIELDS field : {IB_DRSMP_HOPCNT_F, IB_DRSMP_HOPPTR_F, IB_DRSMP_DIRECTION_F,
                                       IB_DRSMP_DRSLID_F, IB_DRSMP_DRDLID_F})
            mad.set(field, number(input) & (field == IB_DRSMP_DIRECTION_F ? 1 : UINT16_MAX));
        for (unsigned hop = 1; hop < 4; hop++)
            mad.onward_port(hop) = mad.return_port(hop) = number(input);
    }
    letter.headers.slid = number(input);
    input.ConsumeData(value.bytes.data(),
                      input.ConsumeIntegralInRange<size_t>(0, value.bytes.size()));
    mad.set_attribute(value);
    return write_letter(letter);
}

Datagram next_datagram(FuzzedDataProvider &input)
{
    switch (input.ConsumeIntegral<uint8_t>() % 8) {
    case 0:
        return input.ConsumeBytes<uint8_t>(input.ConsumeIntegral<uint8_t>());
    case 1:
        return write_hello({number(input), number(input)});
    case 2: {
        const uint16_t lid = number(input) + input.ConsumeBool() * first_multicast_lid;

        return data_packet(lid, number(input));
    }
    default:
        return management_packet(input);
    }
}

// As a manager would have left it, so that a short input gets far.
void configure(Fabric &fabric)
{
    for (unsigned index = 0; index < 3; index++) {
        Switch &self = *fabric.port({index, 0}).owner;

        self.lid = 10 + index;
        self.manager_lid = 1;
        self.top_lid = 63;
        self.routes.assign(64, 1);
        self.routes[self.lid] = 0;
        self.routes[1 + index] = 3;
        for (Port &port : self.ports)
            if (port.state == PortState::init)
                port.state = PortState::active;
    }
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const Topology topology =
        parse_topology(std::string(ring) + "Ca 2 \"nodes\"\n[1] \"a\"[3]\n[2] \"b\"[3]");
    FuzzedDataProvider input(data, size);
    Fabric fabric(topology);
    Places places(topology, fabric);
    Time now;
    Node nodes[2];
    Cable cables[] = {{fabric, places, nodes[0], 1, now}, {fabric, places, nodes[1], 1, now}};

    const auto send = [&](unsigned from, const Datagram &datagram) {
        cables[from].receive(datagram, now);
        // A handshake takes this many rounds.
        for (int round = 0; round < 2; round++)
            for (unsigned i = 0; i < 2; i++)
                for (const Datagram &reply : std::exchange(nodes[i].replies, {}))
                    cables[i].receive(reply, now);
    };

    for (unsigned i = 0; i < 2; i++) {
        nodes[i].far_end.identity.guid = i + 1;
        send(i, nodes[i].far_end.hello());
        assert(fabric.port({i, 3}).state == PortState::init);
    }
    configure(fabric);

    while (input.remaining_bytes()) {
        const bool from = input.ConsumeBool();

        send(from, next_datagram(input));
        now += Cable::pulse_interval;
        cables[from].tick(now);
        fabric.tick(now);
    }
    return 0;
}
