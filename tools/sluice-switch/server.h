// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The event loop. Each node has a socket of its own and one batch in each round, so its floods
// overflow only its own queue, and what it does not take fills only its own.
#pragma once

#include <map>
#include <random>

#include "cable.h"
#include "sockets.h"

namespace sluice_switch
{

class Server
{
public:
    // With those that wait for a port.
    static constexpr size_t max_nodes = 4096;

    // Throws std::system_error.
    Server(const Topology &topology, const Address &address, std::vector<Network> allowed);

    // Until the descriptor is readable.
    void run(const Descriptor &stop);

private:
    struct Link final : Cable::Outlet {
        Link(Server &owner, const Address &node, Time now);

        void send(Bytes datagram) override;
        void report(const std::string &event) override;

        Server &server;
        const Address address;
        const Descriptor socket;
        Outbox outbox;
        uint32_t overflows = 0;
        Cable cable;
    };

    void watch(const Descriptor &descriptor, const void *tag);
    void serve(Link *owner, Time now);
    Link *admit(const Inbox::Message &message, Time now);
    void refuse(const Address &node, const std::string &cause, Time now);
    void tick(Time now);
    void flush();

    const Address address_;
    const std::vector<Network> allowed_;
    const Descriptor listener_;
    const Descriptor events_;
    Fabric fabric_;
    Places places_;
    Inbox inbox_;
    std::map<Address, Link> links_;
    // Those whose outbox is not empty.
    std::vector<Link *> senders_;
    std::random_device random_;
    Time quiet_until_;
};

} // namespace sluice_switch
