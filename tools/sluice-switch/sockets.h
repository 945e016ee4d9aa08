// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// UDP in batches: many messages in a system call, and many datagrams in a message.
#pragma once

#include <deque>
#include <sys/socket.h>
#include <utility>

#include "address.h"
#include "packet.h"

namespace sluice_switch
{

class Descriptor
{
public:
    // Throws std::system_error with errno if it is negative.
    Descriptor(int number, const std::string &purpose);
    Descriptor(Descriptor &&other) noexcept : number_(std::exchange(other.number_, -1)) {}
    ~Descriptor();

    int get() const { return number_; }

private:
    int number_;
};

// Both throw std::system_error. The first takes what no socket of the second kind is connected to.
Descriptor listen_at(const Address &local);
Descriptor connect_from(const Address &local, const Address &remote);

// What each socket asks for in each direction.
constexpr int buffer_bytes = 4 << 20;

// False if the host's limit has cut its receive buffer.
bool has_full_buffer(const Descriptor &socket);

class Inbox
{
public:
    struct Message {
        Address sender;
        // Datagrams of the segment's size. The last may be shorter.
        Bytes bytes;
        size_t segment;
        // How often the socket has ever overflowed.
        uint32_t overflows;
    };

    // One batch, without waiting. It lasts until the next.
    std::span<const Message> read(const Descriptor &socket);

    bool holds(Bytes datagram) const;

private:
    static constexpr size_t batch = 16;
    static constexpr size_t longest_message = 65536;

    std::vector<uint8_t> buffer_ = std::vector<uint8_t>(batch * longest_message);
    std::array<Message, batch> messages_;
};

class Outbox
{
public:
    bool empty() const { return datagrams_.empty(); }
    // The bytes must last until the flush.
    void lend(Bytes datagram);
    void copy(Bytes datagram);

    // Never waits. Returns the number of datagrams that the socket did not take.
    size_t flush(const Descriptor &socket);

private:
    size_t run_length(size_t first) const;

    std::vector<iovec> datagrams_;
    std::deque<Datagram> copies_;
    // Longer datagrams go one by one, as the kernel makes IP fragments of no segments.
    size_t longest_segment_ = SIZE_MAX;
};

} // namespace sluice_switch
