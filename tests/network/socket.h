// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#ifndef SLUICE_TESTS_SOCKET_H
#define SLUICE_TESTS_SOCKET_H

#include <support/owned.h>

#include <sys/socket.h>
#include <unistd.h>

namespace sluice::test
{

class Socket
{
public:
    explicit Socket(int opened, Where where = {}) : fd(opened) { must(fd < 0 ? -1 : 0, where); }
    Socket(const Socket &) = delete;
    Socket &operator=(const Socket &) = delete;
    ~Socket() { close(fd); }

    void set(int level, int option, int value) const
    {
        must(setsockopt(fd, level, option, &value, sizeof(value)));
    }

    const int fd;
};

} // namespace sluice::test

#endif
