// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <support/fixture.h>

#include "cable.h"

#include <netinet/in.h>

#include <algorithm>

namespace sluice::test
{
namespace
{

// The driver holds the first, so the test takes a switch's.
constexpr uint16_t tunnel_port = 4792, switch_port = 4793;
constexpr size_t bth_size = 12, deth_size = 8, icrc_size = 4;
constexpr uint32_t gsi_qkey = 0x80010000;

} // namespace

void set(Octets &bytes, size_t offset, uint64_t value, size_t size)
{
    while (size--)
        bytes.at(offset++) = value >> 8 * size;
}

size_t bth_offset(const Octets &datagram)
{
    return grh_at + ((datagram.at(lrh_at + 1) & 3) == 3 ? grh_size : 0);
}

uint32_t tunnel_icrc(Octets datagram)
{
    const size_t bth = bth_offset(datagram);

    datagram[lrh_at] |= 0xf0;
    if (bth != grh_at) {
        set(datagram, lrh_at, UINT64_MAX, 8);
        set(datagram, grh_at, get(datagram, grh_at, 4) | 0x0fffffff, 4);
        datagram[grh_at + 7] = 0xff;
    }
    datagram.at(bth + 4) = 0xff;
    return crc32({datagram.data() + lrh_at, datagram.data() + datagram.size() - icrc_size});
}

Octets tunnel(const Route &route, const Packet &packet)
{
    const Octets transport = encode_transport(packet);
    const size_t size = transport.size() + icrc_size;
    Octets bytes;

    put(bytes, packet_mark, 4);
    put(bytes, packet.qpn ? 0 : 0xf0, 1);
    put(bytes, route.level << 4 | (route.dgid ? 3 : 2), 1);
    put(bytes, route.dlid, 2);
    put(bytes, (8 + (route.dgid ? grh_size : 0) + size) / 4, 2);
    put(bytes, route.slid, 2);
    if (route.dgid) {
        put(bytes, 6 << 28, 4);
        put(bytes, size << 16 | 0x1b01, 4);
        put(bytes, 0xfe80ULL << 48, 8);
        put(bytes, 9, 8);
        bytes.insert(bytes.end(), route.dgid->raw, std::end(route.dgid->raw));
    }
    bytes.insert(bytes.end(), transport.begin(), transport.end());
    put(bytes, 0, icrc_size);
    set(bytes, bytes.size() - icrc_size, tunnel_icrc(bytes), icrc_size);
    return bytes;
}

Packet ud_packet(uint32_t qpn, uint32_t qkey, uint32_t source_qpn, const Octets &payload)
{
    Packet packet{.opcode = ud_send, .qpn = qpn};

    put(packet.body, qkey, 4);
    put(packet.body, source_qpn, 4);
    packet.body.insert(packet.body.end(), payload.begin(), payload.end());
    packet.pad = -payload.size() & 3;
    packet.body.resize(packet.body.size() + packet.pad);
    return packet;
}

std::string Cable::plug()
{
    run_command({"rdma", "link", "add", "cabled", "type", "sluice-ib", "netdev", "eth0"});
    write_file("/sys/class/infiniband/cabled/sluice/peer",
               "192.0.2.9:" + std::to_string(switch_port));
    return "cabled";
}

Cable::Cable()
    : socket_({parse_gid("::ffff:192.0.2.9"), switch_port},
              {parse_gid("::ffff:192.0.2.1"), tunnel_port})
{
    train();
}

Octets Cable::hello(uint32_t epoch, uint32_t heard)
{
    Octets bytes;

    put(bytes, hello_mark, 4);
    put(bytes, epoch, 4);
    put(bytes, heard, 4);
    return bytes;
}

Octets Cable::next() const
{
    constexpr size_t protocol = 9, destination_port = 22, headers = 28;

    for (;;) {
        const Octets ip = capture_.next();

        if (ip[0] == 0x45 && ip[protocol] == IPPROTO_UDP &&
            get(ip, destination_port, 2) == switch_port)
            return {ip.data() + headers, ip.data() + ip.size()};
    }
}

void Cable::train()
{
    const Clock::time_point deadline = Clock::now() + patience;
    Octets heard;

    send({{hello(++own_epoch_, 0)}});
    do {
        if (Clock::now() > deadline)
            fail("waited in vain for a hello");
        heard = next();
    } while (get(heard, 0, 4) != hello_mark || get(heard, 8, 4) != own_epoch_);
    port_epoch_ = get(heard, 4, 4);
    send({{hello(own_epoch_, port_epoch_)}});
    await_state(IBV_PORT_INIT);
}

void Cable::activate(uint16_t lid, uint8_t lmc)
{
    Octets port_info = manage(mad::get, mad::port_info);

    set(port_info, info::lid, lid, 2);
    // The core's queries of the SA then go down the cable, where nobody answers them.
    set(port_info, info::sm_lid, 0xbfff, 2);
    port_info[info::protection_and_lmc] = lmc;
    port_info[info::mtu_and_level] = IBV_MTU_1024 << 4;
    port_info[info::physical_state] = 0;
    for (const ibv_port_state state : {IBV_PORT_ARMED, IBV_PORT_ACTIVE}) {
        port_info[info::speeds_and_state] = state;
        manage(mad::set, mad::port_info, port_info);
    }
}

Octets Cable::request(uint8_t group, uint8_t method, uint16_t attribute, const Octets &data)
{
    Octets bytes{1, group, 1, method};

    bytes.resize(mad::size);
    set(bytes, mad::id, ++last_id_, 8);
    set(bytes, mad::attribute, attribute, 2);
    set(bytes, mad::key, mkey, 8);
    if (group == mad::directed) {
        bytes[mad::hop_pointer] = bytes[mad::hop_count] = bytes[mad::path + 1] = 1;
        set(bytes, mad::route_lids, UINT32_MAX, 4);
    }
    std::ranges::copy(data, &bytes[mad::data]);
    return bytes;
}

void Cable::post(const Octets &request, const Route &route) const
{
    const uint32_t qpn = request[mad::group] == mad::performance;

    send({{tunnel(route, ud_packet(qpn, gsi_qkey, qpn, request))}});
}

Octets Cable::response() const
{
    constexpr size_t headers = grh_at + bth_size + deth_size;

    for (const auto deadline = Clock::now() + patience; Clock::now() < deadline;) {
        const Octets bytes = next();

        if (get(bytes, 0, 4) == hello_mark)
            continue;
        if (get(bytes, 0, 4) != packet_mark || bytes.size() != headers + mad::size + icrc_size ||
            get(bytes, lrh_at + 4, 2) * 4 != bytes.size() - lrh_at || bytes[grh_at] != ud_send ||
            get(bytes, bytes.size() - icrc_size, icrc_size) != tunnel_icrc(bytes) ||
            bytes[lrh_at] != (get(bytes, grh_at + 5, 3) ? 0 : 0xf0))
            fail("the port has sent something other than a well-formed MAD");
        if (bytes[headers + mad::method] & 0x80)
            return {bytes.data() + headers, bytes.data() + headers + mad::size};
    }
    fail("waited in vain for a response");
}

void Cable::skip_response()
{
    post(request(mad::directed, mad::get, mad::node_info));
    for (int others = 0; get(response(), mad::id, 8) != last_id_;)
        if (++others > 1)
            fail("a MAD got more than one response");
}

Octets Cable::manage(uint8_t method, uint16_t attribute, const Octets &data)
{
    const Octets asked = request(mad::directed, method, attribute, data);

    post(asked);

    const Octets answer = response();

    if (get(answer, mad::id, 8) != last_id_ || get(answer, mad::status, 2) != 0x8000)
        fail("a sound SMP got another's response, or was refused");
    return {&answer[mad::data], &answer[mad::data + mad::data_size]};
}

ibv_port_attr Cable::query() const
{
    ibv_port_attr attr{};

    must(ibv_query_port(node.context, port, &attr));
    return attr;
}

void Cable::await_state(ibv_port_state state, Where where) const
{
    const auto reached = [&] { return query().state == state; };

    await(ibv_port_state_str(state), reached, where);
}

} // namespace sluice::test
