// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Preloaded, this makes closing a TCP connection wait until the peer closes it too.
//
// fi_pingpong closes one once it has its last completion, and then disconnects. An rdm endpoint
// that hears of that first destroys its QP, and loses the completions that it has yet to poll.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int close(int fd)
{
    tcp_info tcp{};
    socklen_t size = sizeof(tcp);
    pollfd closed{fd, POLLRDHUP, 0};

    if (!getsockopt(fd, IPPROTO_TCP, TCP_INFO, &tcp, &size) && tcp.tcpi_state == TCP_ESTABLISHED &&
        !shutdown(fd, SHUT_WR))
        poll(&closed, 1, -1);
    return static_cast<int>(syscall(SYS_close, fd));
}
