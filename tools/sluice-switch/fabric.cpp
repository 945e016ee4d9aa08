// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "fabric.h"

#include <utility>

#include "performance_agent.h"
#include "subnet_agent.h"

namespace sluice_switch
{

namespace
{

constexpr std::chrono::seconds trap_interval{1};

// SMPs need only a link, and belong to no partition.
bool admit(Port &in, const Packet &packet)
{
    in.counters.received_packets++;
    in.counters.received_words += packet.words();
    if (packet.lane == management_lane)
        return true;

    if (in.state < PortState::armed)
        in.counters.relay_errors++;
    else if (in.checks_inbound && !in.partitions.may_send(packet.pkey))
        in.counters.refused_inbound++;
    else
        return true;
    return false;
}

bool release(Port &out, const Packet &packet)
{
    const bool smp = packet.lane == management_lane;

    if (out.state < (smp ? PortState::init : PortState::active)) {
        out.counters.discards++;
        return false;
    }
    if (!smp && out.checks_outbound && !out.partitions.match(packet.pkey)) {
        out.counters.refused_outbound++;
        return false;
    }
    out.counters.sent_packets++;
    out.counters.sent_words += packet.words();
    return true;
}

void retrain(Port &port)
{
    if (port.node)
        port.node->retrain();
    if (!port.neighbour)
        return;

    for (Port *end : {&port, port.neighbour}) {
        set_link(*end, false);
        set_link(*end, !port.disabled && !port.neighbour->disabled);
    }
}

} // namespace

void set_link(Port &port, bool up)
{
    Switch &self = *port.owner;

    if (up == (port.state != PortState::down))
        return;

    port.state = up ? PortState::init : PortState::down;
    port.counters.link_downs += !up;
    self.port_state_changed = true;
    self.change_unread = true;
    raise_link_trap(self);
}

Fabric::Fabric(const Topology &topology)
{
    for (const Topology::Switch &described : topology.switches)
        for (Port &port : switches_.emplace_back(described).ports)
            reset_settings(port);

    for (const auto &[one, other] : topology.cables) {
        port(one).neighbour = &port(other);
        port(other).neighbour = &port(one);
        retrain(port(one));
    }
}

void Fabric::receive(Port &port, Bytes datagram)
{
    if (port.state == PortState::down)
        return;

    const auto packet = read_packet(datagram);

    if (!packet || credit_ <= 0) {
        port.counters.receive_errors++;
        return;
    }
    arrivals_.push_back(&port);
    carry(*packet);
    settle();
}

void Fabric::tick(Time now)
{
    now_ = now;
    for (Switch &self : switches_) {
        if (self.trap_due && *self.trap_due <= now) {
            self.trap_due = now + trap_interval;
            post(self.ports[0], link_trap(self));
        }
    }
    settle();
}

// The tables alone choose the way, so a packet that reaches a switch twice is in a loop.
void Fabric::carry(const Packet &packet)
{
    journey_++;
    while (!arrivals_.empty()) {
        Port &in = *arrivals_.back();

        arrivals_.pop_back();
        if (!admit(in, packet))
            continue;
        if (std::exchange(in.owner->last_journey, journey_) == journey_)
            in.counters.relay_errors++;
        else if (packet.is_multicast())
            replicate(in, packet);
        else
            relay(in, packet);
    }
}

void Fabric::relay(Port &in, const Packet &packet)
{
    Switch &self = *in.owner;
    const bool for_neighbour = packet.dlid == permissive_lid && packet.lane == management_lane;
    Port *out = for_neighbour ? self.ports.data() : self.route(packet.dlid);

    if (!out || out == &in || (!out->number && !for_neighbour && packet.dlid != self.lid))
        in.counters.relay_errors++;
    else if (out->number)
        transmit(*out, packet);
    else
        consume(in, packet);
}

void Fabric::replicate(Port &in, const Packet &packet)
{
    if (packet.lane == management_lane) {
        in.counters.dropped_smps++;
        return;
    }
    for (Port &out : std::span(in.owner->ports).subspan(1))
        if (&out != &in && in.owner->is_member(packet.dlid, out))
            transmit(out, packet);
}

void Fabric::transmit(Port &out, const Packet &packet)
{
    credit_--;
    if (!release(out, packet))
        return;
    if (out.neighbour)
        arrivals_.push_back(out.neighbour);
    else if (out.node)
        out.node->deliver(packet.datagram);
}

// A packet for the switch itself.
void Fabric::consume(Port &in, const Packet &packet)
{
    Port &own = in.owner->ports[0];
    auto letter = read_letter(packet);

    own.counters.sent_packets++;
    own.counters.sent_words += packet.words();
    // An answer must have one port to go to.
    if (!letter || (packet.slid >= first_multicast_lid && packet.slid != permissive_lid)) {
        in.counters.receive_errors++;
    } else if (packet.lane == management_lane) {
        manage(in, *letter);
    } else if (const auto key = own.partitions.match(packet.pkey); !key) {
        own.counters.refused_outbound++;
    } else if (letter->mad.wants_answer()) {
        answer_general_mad(*in.owner, letter->mad);
        letter->turn_around();
        letter->headers.pkey = *key;
        post(own, *letter);
    }
}

void Fabric::manage(Port &in, Letter &letter)
{
    Mad &smp = letter.mad;

    if (smp.is_directed()) {
        if (const Hop hop = next_hop(smp, in.number); hop.kind != Hop::to_agent)
            return follow(in, smp, hop);
    }
    if (!ask_subnet_agent(in, smp))
        return;

    if (smp.is_directed() && smp.get(IB_DRSMP_DRDLID_F) == permissive_lid)
        follow(in, smp, next_hop(smp, 0));
    else
        follow(in, smp, {Hop::to_lid, letter.headers.slid});
}

bool Fabric::ask_subnet_agent(Port &in, Mad &smp)
{
    const SmpOutcome outcome = answer_smp(in, smp, now_);

    if (outcome.retrain)
        to_retrain_.push_back(outcome.retrain);
    return outcome.answered;
}

void Fabric::follow(Port &in, const Mad &smp, Hop hop)
{
    Switch &self = *in.owner;

    if (hop.kind == Hop::to_port && hop.where && hop.where < self.ports.size())
        post(self.ports[hop.where], smp_letter(smp));
    else if (hop.kind == Hop::to_lid)
        post(self.ports[0], smp_letter(smp, hop.where, self.lid));
    else
        in.counters.dropped_smps++;
}

void Fabric::post(Port &from, const Letter &letter)
{
    credit_ -= 16;
    postings_.push_back({&from, write_letter(letter)});
}

// This ends: a hop pointer moves one way, and nothing answers an answer.
void Fabric::settle()
{
    for (; !postings_.empty(); postings_.pop_front()) {
        const Posting &posting = postings_.front();

        if (const auto packet = read_packet(posting.datagram)) {
            if (posting.from->number)
                transmit(*posting.from, *packet);
            else
                arrivals_.push_back(posting.from);
            carry(*packet);
        }
    }
    for (Port *port : to_retrain_)
        retrain(*port);
    to_retrain_.clear();
}

} // namespace sluice_switch
