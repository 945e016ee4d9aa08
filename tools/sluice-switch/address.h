// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// IP addresses and networks.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <netinet/in.h>
#include <string>
#include <string_view>

namespace sluice_switch
{

union SocketAddress {
    sockaddr any;
    sockaddr_in ipv4;
    sockaddr_in6 ipv6;
};

struct Address {
    // An IPv4 address is mapped into IPv6.
    std::array<uint8_t, 16> ip{};
    uint16_t port = 0;
    // The interface of a link-local address.
    uint32_t scope = 0;

    // A unicast ADDRESS, IPV4:PORT or [IPV6]:PORT. Throws std::invalid_argument.
    static Address parse(std::string_view text);
    static Address from(const SocketAddress &address);

    auto operator<=>(const Address &) const = default;
    bool is_ipv4() const;
    SocketAddress for_socket() const;
    // As a node's peer file has it.
    std::string text() const;
};

class Network
{
public:
    // ADDRESS/LENGTH, or one ADDRESS. Throws std::invalid_argument.
    explicit Network(std::string_view text);

    bool contains(const Address &address) const;

private:
    Address base_;
    // In bits of the mapped address.
    unsigned length_;
};

} // namespace sluice_switch
