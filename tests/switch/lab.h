// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A fabric without sockets, whose nodes keep what they are sent, and the means to manage it by
// SMPs.
#pragma once

#include <map>
#include <utility>

#include "fabric.h"

namespace sluice_switch
{

constexpr uint8_t rc_send_only = 4;

// Switch 0, 1 and 2 in a ring: port 1 leads to the next, and port 2 to the one before.
constexpr std::string_view ring = R"(
Switch 20 "a"
[1] "b"[2]
Switch 20 "b"
[1] "c"[2]
Switch 20 "c"
[1] "a"[2]
)";

using Path = std::vector<uint8_t>;

inline Attribute with(Attribute attribute,
                      std::initializer_list<std::pair<MAD_FIELDS, uint32_t>> fields)
{
    for (const auto &[field, value] : fields)
        attribute.set(field, value);
    return attribute;
}

// The path starts at the first switch; the node's own hop comes before it.
inline Mad directed_smp(MAD_METHODS method, const Path &path, uint16_t attribute,
                        uint32_t modifier = 0, const Attribute &value = {})
{
    Mad smp(IB_SMI_DIRECT_CLASS, method, attribute, 77);

    direct(smp, path.size() + 1);
    smp.set(IB_DRSMP_HOPPTR_F, 1);
    smp.set(IB_MAD_ATTRMOD_F, modifier);
    smp.onward_port(1) = 1;
    for (unsigned hop = 0; hop < path.size(); hop++)
        smp.onward_port(hop + 2) = path[hop];
    smp.set_attribute(value);
    return smp;
}

inline Datagram data_packet(uint16_t dlid, uint16_t pkey = 0xffff, size_t payload = 16)
{
    return write_packet({.dlid = dlid, .slid = 1, .opcode = rc_send_only, .pkey = pkey, .qp = 9},
                        {}, Datagram(payload, 0x5a));
}

struct Recorder final : Attachment {
    void deliver(Bytes datagram) override
    {
        received.emplace_back(datagram.begin(), datagram.end());
    }
    void retrain() override { set_link(*port, false); }

    std::vector<Datagram> take() { return std::exchange(received, {}); }

    Port *port = nullptr;
    std::vector<Datagram> received;
};

// The manager is the node at port 3 of switch 0. It has LID 1.
class Lab
{
public:
    static constexpr PortId manager = {0, 3};

    explicit Lab(std::string_view topology = ring) : fabric(parse_topology(topology))
    {
        node(manager);
    }

    // Plugs it in if need be.
    Recorder &node(PortId id)
    {
        Recorder &node = nodes_[id];

        if (!node.port) {
            node.port = &fabric.port(id);
            node.port->node = &node;
            set_link(*node.port, true);
        }
        return node;
    }

    void send(PortId from, Bytes datagram) { fabric.receive(*node(from).port, datagram); }

    // What the node has been sent, if that is one MAD.
    std::optional<Letter> letter_at(PortId id)
    {
        const std::vector<Datagram> received = node(id).take();
        const auto packet = received.size() == 1 ? read_packet(received[0]) : std::nullopt;

        return packet ? read_letter(*packet) : std::nullopt;
    }

    std::optional<Letter> exchange(const Letter &letter)
    {
        send(manager, write_letter(letter));
        return letter_at(manager);
    }

    // Throws if there is no answer.
    Mad ask(const Letter &letter)
    {
        const auto answer = exchange(letter);

        if (!answer)
            throw std::runtime_error("no answer");
        return answer->mad;
    }

    Attribute get(const Path &path, uint16_t attribute, uint32_t modifier = 0)
    {
        return ask(smp_letter(directed_smp(IB_MAD_METHOD_GET, path, attribute, modifier)))
            .attribute();
    }

    // Returns the status.
    unsigned set(const Path &path, uint16_t attribute, uint32_t modifier, const Attribute &value)
    {
        return ask(smp_letter(directed_smp(IB_MAD_METHOD_SET, path, attribute, modifier, value)))
            .get(IB_DRSMP_STATUS_F);
    }

    unsigned set_port(const Path &path, unsigned port,
                      std::initializer_list<std::pair<MAD_FIELDS, uint32_t>> fields)
    {
        const Attribute unchanged = with(get(path, IB_ATTR_PORT_INFO, port),
                                         {{IB_PORT_STATE_F, 0}, {IB_PORT_PHYS_STATE_F, 0}});

        return set(path, IB_ATTR_PORT_INFO, port, with(unchanged, fields));
    }

    // Every port that has a link.
    void activate(const Path &path)
    {
        for (unsigned port = get(path, IB_ATTR_NODE_INFO).get(IB_NODE_NPORTS_F); port; port--)
            for (const PortState state : {PortState::armed, PortState::active})
                set_port(path, port, {{IB_PORT_STATE_F, unsigned(state)}});
        set(path, IB_ATTR_SWITCH_INFO, 0, with({}, {{IB_SW_LINEAR_FDB_TOP_F, 0xbfff}}));
    }

    void route(const Path &path, uint16_t lid, uint8_t port)
    {
        Attribute block = get(path, IB_ATTR_LINEARFORWTBL, lid / 64);

        block.bytes[lid % 64] = port;
        set(path, IB_ATTR_LINEARFORWTBL, lid / 64, block);
    }

    void join(const Path &path, uint16_t lid, unsigned port)
    {
        const uint32_t modifier = port / 16 << 28 | (lid - first_multicast_lid) / 32;
        Attribute block = get(path, IB_ATTR_MULTICASTFORWTBL, modifier);
        uint8_t *mask = &block.bytes[lid % 32 * 2];

        store16(mask, load16(mask) | 1 << port % 16);
        set(path, IB_ATTR_MULTICASTFORWTBL, modifier, block);
    }

    // For the ring. The switches get LIDs 10 to 12, and routes to them and to the manager.
    void bring_up()
    {
        for (const Path &path : {Path{}, Path{1}, Path{2}}) {
            const uint8_t index = path.empty() ? 0 : path[0];

            activate(path);
            set_port(path, 0, {{IB_PORT_LID_F, 10 + index}, {IB_PORT_SMLID_F, 1}});
            route(path, 10 + index, 0);
            route(path, 1, 3 - index);
            route({}, 10 + index, index);
        }
    }

    Fabric fabric;

private:
    std::map<PortId, Recorder> nodes_;
};

} // namespace sluice_switch
