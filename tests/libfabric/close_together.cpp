// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Preloaded, this makes fi_pingpong's close of its control connection wait for the peer's.
//
// It closes that once it has its last completion, and then disconnects. An rdm endpoint
// that hears of that first destroys its QP, and loses the completions that it has yet to poll.
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace
{

// Others must not wait: libfabric's name server makes one to itself that nobody may accept.
bool is_control_connection(int fd)
{
    const in_port_t port = htons(47592);
    // The port has the same place in both families.
    sockaddr_in6 own{}, peer{};
    socklen_t own_size = sizeof(own), peer_size = sizeof(peer);

    return !getsockname(fd, reinterpret_cast<sockaddr *>(&own), &own_size) &&
           !getpeername(fd, reinterpret_cast<sockaddr *>(&peer), &peer_size) &&
           (own.sin6_port == port || peer.sin6_port == port);
}

} // namespace

extern "C" int close(int fd)
{
    pollfd closed{fd, POLLRDHUP, 0};

    if (is_control_connection(fd) && !shutdown(fd, SHUT_WR))
        poll(&closed, 1, -1);
    return static_cast<int>(syscall(SYS_close, fd));
}
