// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The test plays the other end of an InfiniBand port's cable, from docs/infiniband.md alone.
// Include <support/fixture.h> first: a precompiled header cannot be included twice.
#ifndef SLUICE_TESTS_CABLE_H
#define SLUICE_TESTS_CABLE_H

#include "foreign.h"

namespace sluice::test
{

// Offsets in a datagram of the tunnel.
constexpr size_t lrh_at = 4, grh_at = 12, grh_size = 40;
constexpr uint32_t packet_mark = 'I' << 24 | 'B' << 16 | 0x100, hello_mark = packet_mark | 1;
constexpr uint16_t permissive_lid = 0xffff;

struct Route {
    uint16_t dlid = permissive_lid, slid = permissive_lid;
    uint8_t level = 0;
    // With a GRH.
    std::optional<ibv_gid> dgid;
};

void set(Octets &bytes, size_t offset, uint64_t value, size_t size);
Octets tunnel(const Route &route, const Packet &packet);
size_t bth_offset(const Octets &datagram);
// What the last four bytes should be.
uint32_t tunnel_icrc(Octets datagram);
Packet ud_packet(uint32_t qpn, uint32_t qkey, uint32_t source_qpn, const Octets &payload);

namespace mad
{

constexpr size_t size = 256, data_size = 64;

enum Offset : size_t {
    group = 1,
    version,
    method,
    status,
    hop_pointer = 6,
    hop_count,
    id,
    attribute = 16,
    modifier = 20,
    key = 24,
    route_lids = 32,
    data = 64,
    path = 128,
};

enum Class : uint8_t { by_lid = 1, performance = 4, directed = 0x81 };
enum Method : uint8_t { get = 1, set = 2, response = 0x81 };
enum Status : uint16_t { bad_version = 4, unsupported = 0xc, bad_value = 0x1c };

enum Attribute : uint16_t {
    node_description = 0x10,
    node_info,
    guid_info = 0x14,
    port_info,
    pkey_table,
    sm_info = 0x20,
};

} // namespace mad

// Offsets in PortInfo. A byte with two names has the first in its upper bits.
namespace info
{

enum Offset : size_t {
    key = 0,
    prefix = 8,
    lid = 16,
    sm_lid = 18,
    lease = 26,
    widths = 29,
    speeds_and_state = 32,
    physical_state = 33,
    protection_and_lmc = 34,
    speed_and_speeds = 35,
    mtu_and_level = 36,
    high_limit = 38,
    stall = 42,
    lanes = 43,
    key_violations = 44,
    timeout = 51,
    thresholds = 53,
};

} // namespace info

// A new port on eth0, with its link up.
class Cable
{
public:
    Cable();

    void send(std::span<const Octets> datagrams) const { socket_.send(datagrams); }
    static Octets hello(uint32_t epoch, uint32_t heard);
    // Takes the link down if it is up, and then to INIT.
    void train();
    // With an MTU of 1024.
    void activate(uint16_t lid, uint8_t lmc = 0);

    // With an ID of its own and the M_Key.
    Octets request(uint8_t group, uint8_t method, uint16_t attribute, const Octets &data = {});
    void post(const Octets &request, const Route &route = {}) const;
    // The next response of any agent.
    Octets response() const;
    // Takes the last MAD's response, if it has one.
    void skip_response();
    // An SMP that must succeed. Returns its data.
    Octets manage(uint8_t method, uint16_t attribute, const Octets &data = {});

    ibv_port_attr query() const;
    void await_state(ibv_port_state state, Where where = {}) const;
    uint32_t own_epoch() const { return own_epoch_; }
    uint32_t port_epoch() const { return port_epoch_; }

private:
    static std::string plug();
    Octets next() const;

    const Finally unplug_{[] { run_command({"rdma", "link", "del", "cabled"}); }};

public:
    const Node node{plug()};
    uint64_t mkey = 0;

private:
    const Capture capture_{"eth0"};
    const ForeignSocket socket_;
    uint32_t own_epoch_ = 0, port_epoch_ = 0;
    uint64_t last_id_ = 0;
};

} // namespace sluice::test

#endif
