// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Forwarding. A packet crosses all its switches in one call, uncopied, so none has a queue.
#pragma once

#include <deque>

#include "directed_route.h"
#include "switch.h"

namespace sluice_switch
{

class Fabric
{
public:
    explicit Fabric(const Topology &topology);
    Fabric(const Fabric &) = delete;

    Port &port(PortId id) { return switches_[id.owner].ports[id.number]; }

    // What a node's datagrams may cost in one turn, in hops. To make a packet costs 16.
    static constexpr int64_t turn_cost = 65536;

    // Datagrams beyond that cost are lost, until this is called again.
    void begin_turn() { credit_ = turn_cost; }

    // Carry an untrusted datagram from the node at this port, and all that it causes.
    void receive(Port &port, Bytes datagram);

    // Tell the fabric the time, and let it send the traps that are due.
    void tick(Time now);

private:
    // A packet that a switch has made or changed. From port 0 it goes by its LID.
    struct Posting {
        Port *from;
        Datagram datagram;
    };

    void carry(const Packet &packet);
    void relay(Port &in, const Packet &packet);
    void replicate(Port &in, const Packet &packet);
    void transmit(Port &out, const Packet &packet);

    void consume(Port &in, const Packet &packet);
    void manage(Port &in, Letter &letter);
    bool ask_subnet_agent(Port &in, Mad &smp);
    void follow(Port &in, const Mad &smp, Hop hop);
    void post(Port &from, const Letter &letter);
    void settle();

    std::deque<Switch> switches_;
    Time now_;
    uint64_t journey_ = 0;
    int64_t credit_ = INT64_MAX;
    // The ports that the packet in hand has reached, and not yet gone on from.
    std::vector<Port *> arrivals_;
    std::deque<Posting> postings_;
    std::vector<Port *> to_retrain_;
};

// Bring a port to INIT or take it down, and have its switch tell the manager.
void set_link(Port &port, bool up);

} // namespace sluice_switch
