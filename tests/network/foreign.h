// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A peer that is not sluice: a UDP socket on an address that this host does not have. What it
// sends together reaches the device as one aggregate.
// Include <support/fixture.h> first: a precompiled header cannot be included twice.
#ifndef SLUICE_TESTS_FOREIGN_H
#define SLUICE_TESTS_FOREIGN_H

#include "scripted.h"

#include <sched.h>

namespace sluice::test
{

struct Endpoint {
    ibv_gid address;
    uint16_t port;
};

// What passes an interface, from the IP header on.
class Capture
{
public:
    explicit Capture(const char *interface);

    Octets next(Where where = {}) const;

private:
    const Socket socket_;
};

// It keeps its thread on one CPU, so the device takes its datagrams in the order of sending.
class ForeignSocket
{
public:
    ForeignSocket(const Endpoint &from, const Endpoint &to);
    ~ForeignSocket();

    // All but the last must be of one size, and the last no longer.
    void send(std::span<const Octets> datagrams) const;

private:
    const Socket socket_;
    const Endpoint to_;
    cpu_set_t old_cpus_{};
};

// On eth0, or on an interface above it.
class ForeignPeer
{
public:
    static constexpr uint32_t mtu = 256;

    // @from is an address on the network of the node's GID of that family.
    ForeignPeer(const Node &node, Family family, const char *from);

    // From RESET. The QP never sends anything again by itself.
    void connect(const Qp &qp, uint32_t peer_qpn, Path path) const;
    // As one aggregate.
    void send(std::span<const Packet> packets) const;
    // The device's next packet.
    Packet next() const;
    // All that the device has sent, once it has dealt with all that it was sent.
    std::vector<Packet> settle();

private:
    static constexpr uint32_t marker_qpn = 0xfffff0;

    const Family family_;
    const ibv_gid own_, device_;
    // A capture would show an aggregate whole.
    const Switch single_packets_;
    const Capture capture_{"eth0"};
    const ForeignSocket socket_;
    const Qp marker_;
    uint32_t marker_psn_ = 0;
};

} // namespace sluice::test

#endif
