// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// One RDMA connection to a target. It sends whatever it is given, valid or not.
#pragma once

#include <rdma/rdma_cma.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "nvme.h"

namespace nvmf
{

// Its text is "rejected status=N", with the transport's status code.
struct Rejected : std::runtime_error {
    using std::runtime_error::runtime_error;
};

class Connection
{
public:
    static constexpr std::size_t max_burst = 256;

    Connection(const std::string &address, const CmRequest &request, std::uint8_t ird = 1);

    [[nodiscard]] unsigned granted_depth() const { return granted_depth_; }

    // Memory that the target may read and write, and what follows the command in a capsule.
    [[nodiscard]] std::span<std::byte> data() { return memory_->data; }
    [[nodiscard]] Sgl keyed(std::uint32_t length) const;
    [[nodiscard]] std::uint32_t key() const { return region_->rkey; }

    // Posts `count` copies of a capsule of `size` bytes, all at once.
    void send(const Command &command, std::size_t size = sizeof(Command), std::size_t count = 1);
    // The next response, or nothing if the connection has ended.
    std::optional<Completion> receive();
    void wait_for_disconnect();

private:
    template <auto destroy>
    struct Deleter {
        void operator()(auto *object) const { destroy(object); }
    };
    template <typename T, auto destroy>
    using Owner = std::unique_ptr<T, Deleter<destroy>>;

    struct Memory {
        Command command;
        std::array<std::byte, 32768> data;
        std::array<Completion, max_burst> responses;
    };

    void resolve(const std::string &address);
    void create_queue_pair();
    void expect(rdma_cm_event_type type);
    void post_receive(std::size_t slot);

    std::unique_ptr<Memory> memory_ = std::make_unique<Memory>();
    Owner<rdma_event_channel, rdma_destroy_event_channel> channel_;
    Owner<ibv_cq, ibv_destroy_cq> cq_;
    Owner<rdma_cm_id, rdma_destroy_ep> id_;
    Owner<ibv_mr, ibv_dereg_mr> region_;
    unsigned granted_depth_ = 0;
    bool disconnected_ = false;
};

} // namespace nvmf
