// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "sockets.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <functional>
#include <netinet/udp.h>
#include <system_error>
#include <unistd.h>

namespace sluice_switch
{

namespace
{

// What every kernel takes in one message.
constexpr size_t most_segments = 64;
constexpr size_t most_bytes = 65507;

// Room for the options of one message.
struct Control {
    alignas(cmsghdr) char bytes[2 * CMSG_SPACE(sizeof(int))];
};

void check(int result, const std::string &purpose)
{
    if (result < 0)
        throw std::system_error(errno, std::generic_category(), "cannot " + purpose);
}

int set_option(const Descriptor &socket, int level, int name, int value)
{
    return setsockopt(socket.get(), level, name, &value, sizeof(value));
}

Descriptor open_socket(const Address &local)
{
    Descriptor udp(socket(local.for_socket().any.sa_family, SOCK_DGRAM | SOCK_NONBLOCK, 0),
                   "open a socket");

    // Without privileges, the host's limits hold.
    if (set_option(udp, SOL_SOCKET, SO_RCVBUFFORCE, buffer_bytes))
        set_option(udp, SOL_SOCKET, SO_RCVBUF, buffer_bytes);
    if (set_option(udp, SOL_SOCKET, SO_SNDBUFFORCE, buffer_bytes))
        set_option(udp, SOL_SOCKET, SO_SNDBUF, buffer_bytes);
    // The switch works without these two, if slower or with a count less.
    set_option(udp, SOL_UDP, UDP_GRO, 1);
    set_option(udp, SOL_SOCKET, SO_RXQ_OVFL, 1);

    if (local.is_ipv4())
        check(set_option(udp, SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DONT), "allow fragments");
    else
        check(set_option(udp, SOL_UDP, UDP_NO_CHECK6_RX, 1), "allow checksums of 0");
    return udp;
}

void bind_to(const Descriptor &socket, const Address &local)
{
    const SocketAddress address = local.for_socket();
    const std::string purpose = "listen at " + local.text();

    check(bind(socket.get(), &address.any, sizeof(address)), purpose);
}

void share_port(const Descriptor &socket)
{
    check(set_option(socket, SOL_SOCKET, SO_REUSEPORT, 1), "share the port");
}

void read_options(msghdr &header, Inbox::Message &message)
{
    for (cmsghdr *option = CMSG_FIRSTHDR(&header); option; option = CMSG_NXTHDR(&header, option)) {
        uint32_t value;

        std::memcpy(&value, CMSG_DATA(option), sizeof(value));
        if (option->cmsg_level == SOL_UDP && option->cmsg_type == UDP_GRO && value)
            message.segment = value;
        else if (option->cmsg_level == SOL_SOCKET && option->cmsg_type == SO_RXQ_OVFL)
            message.overflows = value;
    }
}

void ask_for_segments(msghdr &header, Control &control)
{
    const uint16_t segment = header.msg_iov->iov_len;

    header.msg_control = control.bytes;
    header.msg_controllen = CMSG_SPACE(sizeof(segment));

    auto *option = static_cast<cmsghdr *>(header.msg_control);

    option->cmsg_len = CMSG_LEN(sizeof(segment));
    option->cmsg_level = SOL_UDP;
    option->cmsg_type = UDP_SEGMENT;
    std::memcpy(CMSG_DATA(option), &segment, sizeof(segment));
}

} // namespace

Descriptor::Descriptor(int number, const std::string &purpose) : number_(number)
{
    check(number, purpose);
}

Descriptor::~Descriptor()
{
    if (number_ >= 0)
        close(number_);
}

// Sharing only after the bind makes a second switch at the same address fail.
Descriptor listen_at(const Address &local)
{
    Descriptor socket = open_socket(local);

    bind_to(socket, local);
    share_port(socket);
    return socket;
}

Descriptor connect_from(const Address &local, const Address &remote)
{
    const SocketAddress address = remote.for_socket();
    Descriptor socket = open_socket(local);

    share_port(socket);
    bind_to(socket, local);
    check(connect(socket.get(), &address.any, sizeof(address)), "find a route");
    return socket;
}

bool has_full_buffer(const Descriptor &socket)
{
    int granted = 0;
    socklen_t size = sizeof(granted);

    getsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &granted, &size);
    // The kernel doubles it for its own overhead.
    return granted / 2 >= buffer_bytes;
}

std::span<const Inbox::Message> Inbox::read(const Descriptor &socket)
{
    std::array<mmsghdr, batch> headers;
    std::array<SocketAddress, batch> senders;
    std::array<Control, batch> controls;
    std::array<iovec, batch> rooms;

    for (size_t i = 0; i < batch; i++) {
        rooms[i] = {&buffer_[i * longest_message], longest_message};
        headers[i].msg_hdr = {.msg_name = &senders[i],
                              .msg_namelen = sizeof(senders[i]),
                              .msg_iov = &rooms[i],
                              .msg_iovlen = 1,
                              .msg_control = &controls[i],
                              .msg_controllen = sizeof(controls[i])};
    }

    // An error is the echo of a datagram that did not arrive. Silence will tell if it matters.
    const size_t count = std::max(recvmmsg(socket.get(), headers.data(), batch, 0, nullptr), 0);

    for (size_t i = 0; i < count; i++) {
        const Bytes bytes(&buffer_[i * longest_message], headers[i].msg_len);

        messages_[i] = {Address::from(senders[i]), bytes, bytes.size(), 0};
        read_options(headers[i].msg_hdr, messages_[i]);
    }
    return std::span(messages_).first(count);
}

bool Inbox::holds(Bytes datagram) const
{
    return std::greater_equal()(datagram.data(), buffer_.data()) &&
           std::less()(datagram.data(), buffer_.data() + buffer_.size());
}

void Outbox::lend(Bytes datagram)
{
    datagrams_.push_back({const_cast<uint8_t *>(datagram.data()), datagram.size()});
}

void Outbox::copy(Bytes datagram)
{
    lend(copies_.emplace_back(datagram.begin(), datagram.end()));
}

// How many datagrams can be one message: all of one size, but for a shorter last one.
size_t Outbox::run_length(size_t first) const
{
    const size_t segment = datagrams_[first].iov_len;
    const size_t most = std::min({datagrams_.size() - first, most_segments, most_bytes / segment});
    size_t length = 1;

    if (segment > longest_segment_)
        return 1;
    while (length < most && datagrams_[first + length].iov_len == segment)
        length++;
    return length + (length < most && datagrams_[first + length].iov_len < segment);
}

size_t Outbox::flush(const Descriptor &socket)
{
    constexpr size_t batch = 64;
    size_t done = 0;

    while (done < datagrams_.size()) {
        std::array<mmsghdr, batch> headers;
        std::array<Control, batch> controls;
        size_t count = 0;

        for (size_t next = done; next < datagrams_.size() && count < batch; count++) {
            msghdr &header = headers[count].msg_hdr;

            header = {.msg_iov = &datagrams_[next], .msg_iovlen = run_length(next)};
            if (header.msg_iovlen > 1)
                ask_for_segments(header, controls[count] = {});
            next += header.msg_iovlen;
        }

        const int sent = sendmmsg(socket.get(), headers.data(), count, 0);

        if (sent > 0) {
            for (const mmsghdr &header : std::span(headers).first(sent))
                done += header.msg_hdr.msg_iovlen;
        } else if (run_length(done) > 1 && (errno == EINVAL || errno == EMSGSIZE || errno == EIO)) {
            longest_segment_ = datagrams_[done].iov_len - 1;
        } else {
            break;
        }
    }

    const size_t lost = datagrams_.size() - done;

    datagrams_.clear();
    copies_.clear();
    return lost;
}

} // namespace sluice_switch
