// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Two programs that meet on TCP port 18515, as perftest's do. The one without a server waits.
#pragma once

#include "socket.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>

#include <iostream>

namespace sluice::test
{

inline int meet(const char *server)
{
    const Socket own(socket(AF_INET, SOCK_STREAM, 0));
    const sockaddr_in place{AF_INET, htons(18515), {server ? inet_addr(server) : INADDR_ANY}};
    const auto *address = reinterpret_cast<const sockaddr *>(&place);

    own.set(IPPROTO_TCP, TCP_NODELAY, 1);
    if (server) {
        must(connect(own.fd, address, sizeof(place)));
        return dup(own.fd);
    }
    own.set(SOL_SOCKET, SO_REUSEADDR, 1);
    must(bind(own.fd, address, sizeof(place)));
    must(listen(own.fd, 1));
    return accept(own.fd, nullptr, nullptr);
}

class Meeting
{
public:
    explicit Meeting(const char *server) : other_(meet(server)) {}

    // Also a barrier.
    template <class T>
    T swap(T value) const
    {
        if (send(other_.fd, &value, sizeof(value), MSG_NOSIGNAL) != sizeof(value) ||
            recv(other_.fd, &value, sizeof(value), MSG_WAITALL) != sizeof(value))
            fail("the other end has gone");
        return value;
    }

private:
    const Socket other_;
};

// All of such a program's main(). It prints what run() has counted.
template <class Sweep>
int sweep(char **argv, const char *counted)
{
    try {
        const char *device = std::getenv("GUEST_DEVICE");

        std::cout << Sweep(device ? device : "sluice0", argv[1]).run() << ' ' << counted << '\n';
        return 0;
    } catch (const std::exception &error) {
        std::cerr << argv[0] << ": " << error.what() << '\n';
        return 1;
    }
}

} // namespace sluice::test
