// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "server.h"

#include <algorithm>
#include <cstdio>
#include <sys/epoll.h>
#include <system_error>

namespace sluice_switch
{

namespace
{

using Clock = std::chrono::steady_clock;

// It also bounds how often a link that flaps raises a trap.
constexpr std::chrono::milliseconds tick_interval{50};
constexpr std::chrono::seconds refusal_interval{10};

void log(const Address &node, const std::string &event)
{
    std::fprintf(stderr, "sluice-switch: %s %s\n", node.text().c_str(), event.c_str());
}

} // namespace

Server::Link::Link(Server &owner, const Address &node, Time now)
    : server(owner), address(node), socket(connect_from(owner.address_, node)),
      cable(owner.fabric_, owner.places_, *this, owner.random_(), now)
{
    server.watch(socket, this);
}

void Server::Link::send(Bytes datagram)
{
    if (outbox.empty())
        server.senders_.push_back(this);
    if (server.inbox_.holds(datagram))
        outbox.lend(datagram);
    else
        outbox.copy(datagram);
}

void Server::Link::report(const std::string &event)
{
    log(address, event);
}

Server::Server(const Topology &topology, const Address &address, std::vector<Network> allowed)
    : address_(address), allowed_(std::move(allowed)), listener_(listen_at(address)),
      events_(epoll_create1(0), "wait for events"), fabric_(topology), places_(topology, fabric_)
{
    watch(listener_, nullptr);
    if (!has_full_buffer(listener_))
        log(address_, "will lose packets under load, unless net.core.rmem_max is raised to " +
                          std::to_string(buffer_bytes));
    log(address_, "listens, with ports for " + std::to_string(topology.places.size()) + " nodes");
}

void Server::run(const Descriptor &stop)
{
    std::vector<epoll_event> ready(max_nodes + 2);
    Time next_tick;

    watch(stop, &stop);
    for (bool stopping = false; !stopping;) {
        const int count =
            epoll_wait(events_.get(), ready.data(), ready.size(), tick_interval.count());
        const Time now = Clock::now();

        // After a pause of the program, the nodes' hellos are read before their silence is judged.
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            throw std::system_error(errno, std::generic_category(), "cannot wait for events");

        for (const epoll_event &event : std::span(ready).first(count)) {
            if (event.data.ptr == &stop)
                stopping = true;
            else
                serve(static_cast<Link *>(event.data.ptr), now);
        }
        if (now >= next_tick) {
            next_tick = now + tick_interval;
            tick(now);
        }
    }

    for (auto &[address, link] : links_)
        link.cable.say_goodbye();
    flush();
}

void Server::watch(const Descriptor &descriptor, const void *tag)
{
    epoll_event event = {EPOLLIN, {const_cast<void *>(tag)}};

    if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor.get(), &event))
        throw std::system_error(errno, std::generic_category(), "cannot watch a socket");
}

// Read a batch from this link's socket, or from the listener.
void Server::serve(Link *owner, Time now)
{
    fabric_.begin_turn();
    for (const Inbox::Message &message : inbox_.read(owner ? owner->socket : listener_)) {
        // A socket takes anybody's datagrams between its bind and its connect.
        Link *link = owner && owner->address == message.sender ? owner : admit(message, now);

        if (!link)
            continue;
        if (link == owner && message.overflows)
            link->cable.count_losses(
                message.overflows - std::exchange(link->overflows, message.overflows), 0);

        for (Bytes rest = message.bytes; !rest.empty();) {
            const Bytes datagram = rest.first(std::min(message.segment, rest.size()));

            link->cable.receive(datagram, now);
            rest = rest.subspan(datagram.size());
        }
    }
    flush();
}

// The sender's link, which its first hello makes. Null if it has none.
Server::Link *Server::admit(const Inbox::Message &message, Time now)
{
    const Address &node = message.sender;

    if (const auto known = links_.find(node); known != links_.end())
        return &known->second;
    if (!read_hello(message.bytes).value_or(Hello{}).epoch)
        return nullptr;

    if (std::ranges::none_of(allowed_, [&](const Network &net) { return net.contains(node); })) {
        refuse(node, "--allow does not cover it", now);
    } else if (node.port != tunnel_port) {
        refuse(node, "a node sends from port " + std::to_string(tunnel_port), now);
    } else if (links_.size() == max_nodes) {
        refuse(node, "there are " + std::to_string(max_nodes) + " nodes already", now);
    } else {
        try {
            return &links_.try_emplace(node, *this, node, now).first->second;
        } catch (const std::system_error &error) {
            refuse(node, error.what(), now);
        }
    }
    return nullptr;
}

// Strangers must not fill the log.
void Server::refuse(const Address &node, const std::string &cause, Time now)
{
    if (now >= quiet_until_) {
        quiet_until_ = now + refusal_interval;
        log(node, "is refused: " + cause);
    }
}

// No outbox holds anything as this begins, and a cable that ends adds nothing to its own.
void Server::tick(Time now)
{
    for (auto link = links_.begin(); link != links_.end();)
        link = link->second.cable.tick(now) ? std::next(link) : links_.erase(link);
    fabric_.tick(now);
    flush();
}

void Server::flush()
{
    for (Link *link : senders_)
        link->cable.count_losses(0, link->outbox.flush(link->socket));
    senders_.clear();
}

} // namespace sluice_switch
