// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "address.h"

#include <algorithm>
#include <arpa/inet.h>
#include <cstring>
#include <net/if.h>
#include <stdexcept>

#include "packet.h"
#include "text.h"

namespace sluice_switch
{

namespace
{

constexpr std::array<uint8_t, 12> ipv4_prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
constexpr size_t ipv4_offset = ipv4_prefix.size();

Address parse_ip(std::string_view text)
{
    const std::string terminated(text);
    Address address;

    std::ranges::copy(ipv4_prefix, address.ip.begin());
    if (inet_pton(AF_INET, terminated.c_str(), &address.ip[ipv4_offset]) != 1 &&
        inet_pton(AF_INET6, terminated.c_str(), address.ip.data()) != 1)
        throw std::invalid_argument(quote(text) + " is not an IPv4 or IPv6 address");
    return address;
}

bool is_unicast(const Address &address)
{
    if (address.is_ipv4())
        return address.ip[ipv4_offset] && address.ip[ipv4_offset] < 224;
    return address.ip != Address().ip && address.ip[0] != 0xff;
}

} // namespace

Address Address::parse(std::string_view text)
{
    const size_t colon = text.rfind(':');
    std::string_view host = text;
    uint64_t port = tunnel_port;

    if (colon != text.npos && (text.starts_with('[') || colon == text.find(':'))) {
        host = text.substr(0, colon);
        port = parse_number(text.substr(colon + 1)).value_or(0);
        if (!port || port > UINT16_MAX)
            throw std::invalid_argument(quote(text) + " does not end in a port from 1 to 65535");
        if (host.starts_with('[') && host.ends_with(']'))
            host = host.substr(1, host.size() - 2);
    }

    const size_t percent = host.find('%');
    Address address = parse_ip(host.substr(0, percent));

    address.port = port;
    if (percent != host.npos) {
        address.scope = if_nametoindex(std::string(host.substr(percent + 1)).c_str());
        if (!address.scope)
            throw std::invalid_argument("there is no interface " + quote(host.substr(percent + 1)));
    }
    if (!is_unicast(address))
        throw std::invalid_argument(quote(text) + " is not a unicast address");
    return address;
}

Address Address::from(const SocketAddress &address)
{
    Address result;

    if (address.any.sa_family == AF_INET) {
        std::ranges::copy(ipv4_prefix, result.ip.begin());
        std::memcpy(&result.ip[ipv4_offset], &address.ipv4.sin_addr, sizeof(in_addr));
        result.port = ntohs(address.ipv4.sin_port);
    } else {
        std::memcpy(result.ip.data(), &address.ipv6.sin6_addr, sizeof(in6_addr));
        result.port = ntohs(address.ipv6.sin6_port);
        result.scope = address.ipv6.sin6_scope_id;
    }
    return result;
}

bool Address::is_ipv4() const
{
    return std::equal(ipv4_prefix.begin(), ipv4_prefix.end(), ip.begin());
}

SocketAddress Address::for_socket() const
{
    SocketAddress address = {.ipv6 = {}};

    if (is_ipv4()) {
        address.ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
        std::memcpy(&address.ipv4.sin_addr, &ip[ipv4_offset], sizeof(in_addr));
    } else {
        address.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_scope_id = scope};
        std::memcpy(&address.ipv6.sin6_addr, ip.data(), sizeof(in6_addr));
    }
    return address;
}

std::string Address::text() const
{
    char buffer[INET6_ADDRSTRLEN];
    std::string host = is_ipv4() ? inet_ntop(AF_INET, &ip[ipv4_offset], buffer, sizeof(buffer))
                                 : inet_ntop(AF_INET6, ip.data(), buffer, sizeof(buffer));

    if (port == tunnel_port)
        return host;
    return (is_ipv4() ? host : "[" + host + "]") + ":" + std::to_string(port);
}

Network::Network(std::string_view text) : base_(parse_ip(text.substr(0, text.find('/'))))
{
    const unsigned bits = base_.is_ipv4() ? 32 : 128;
    const size_t slash = text.find('/');
    const uint64_t length =
        slash == text.npos ? bits : parse_number(text.substr(slash + 1)).value_or(bits + 1);

    if (length > bits)
        throw std::invalid_argument(quote(text) + " does not end in a length from 0 to " +
                                    std::to_string(bits));
    length_ = 128 - bits + length;
}

bool Network::contains(const Address &address) const
{
    const unsigned bytes = length_ / 8, bits = length_ % 8;

    return address.is_ipv4() == base_.is_ipv4() &&
           std::equal(base_.ip.begin(), base_.ip.begin() + bytes, address.ip.begin()) &&
           (!bits || (address.ip[bytes] ^ base_.ip[bytes]) >> (8 - bits) == 0);
}

} // namespace sluice_switch
