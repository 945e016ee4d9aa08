// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "connection.h"

#include <poll.h>

#include <chrono>
#include <cstring>
#include <system_error>
#include <vector>

namespace nvmf
{
namespace
{

constexpr int resolve_timeout_ms = 10000;
constexpr int poll_interval_ms = 20;
constexpr std::chrono::seconds response_timeout{60};

void check(bool succeeded, const char *what)
{
    if (!succeeded) {
        throw std::system_error(errno, std::generic_category(), what);
    }
}

std::uint64_t address_of(const void *pointer)
{
    return std::bit_cast<std::uintptr_t>(pointer);
}

unsigned number_in_reply(const rdma_conn_param &reply)
{
    std::array<std::uint16_t, 2> words{};
    if (reply.private_data_len >= sizeof(words)) {
        std::memcpy(words.data(), reply.private_data, sizeof(words));
    }
    return words[1];
}

} // namespace

Connection::Connection(const std::string &address, const CmRequest &request, std::uint8_t ird)
    : channel_(rdma_create_event_channel())
{
    check(channel_ != nullptr, "rdma_create_event_channel");
    resolve(address);
    create_queue_pair();

    rdma_conn_param parameters{};
    parameters.private_data = &request;
    parameters.private_data_len = sizeof(request);
    parameters.responder_resources = ird;
    parameters.retry_count = 7;
    parameters.rnr_retry_count = 7;
    check(rdma_connect(id_.get(), &parameters) == 0, "rdma_connect");
    expect(RDMA_CM_EVENT_ESTABLISHED);
}

void Connection::resolve(const std::string &address)
{
    rdma_cm_id *id = nullptr;
    check(rdma_create_id(channel_.get(), &id, nullptr, RDMA_PS_TCP) == 0, "rdma_create_id");
    id_.reset(id);

    rdma_addrinfo hints{};
    hints.ai_flags = RAI_NUMERICHOST | RAI_NOROUTE;
    hints.ai_port_space = RDMA_PS_TCP;
    rdma_addrinfo *found = nullptr;
    check(rdma_getaddrinfo(address.c_str(), "4420", &hints, &found) == 0, "rdma_getaddrinfo");
    const Owner<rdma_addrinfo, rdma_freeaddrinfo> target(found);

    check(rdma_resolve_addr(id, nullptr, target->ai_dst_addr, resolve_timeout_ms) == 0,
          "rdma_resolve_addr");
    expect(RDMA_CM_EVENT_ADDR_RESOLVED);
    check(rdma_resolve_route(id, resolve_timeout_ms) == 0, "rdma_resolve_route");
    expect(RDMA_CM_EVENT_ROUTE_RESOLVED);
}

void Connection::create_queue_pair()
{
    cq_.reset(ibv_create_cq(id_->verbs, 3 * max_burst, nullptr, nullptr, 0));
    check(cq_ != nullptr, "ibv_create_cq");

    ibv_qp_init_attr attributes{};
    attributes.send_cq = cq_.get();
    attributes.recv_cq = cq_.get();
    attributes.cap = {2 * max_burst, max_burst, 1, 1, 0};
    attributes.qp_type = IBV_QPT_RC;
    attributes.sq_sig_all = 1;
    check(rdma_create_qp(id_.get(), nullptr, &attributes) == 0, "rdma_create_qp");

    constexpr unsigned access =
        IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    region_.reset(ibv_reg_mr(id_->pd, memory_.get(), sizeof(Memory), access));
    check(region_ != nullptr, "ibv_reg_mr");
    for (std::size_t slot = 0; slot < max_burst; ++slot) {
        post_receive(slot);
    }
}

void Connection::expect(rdma_cm_event_type type)
{
    rdma_cm_event *next = nullptr;
    check(rdma_get_cm_event(channel_.get(), &next) == 0, "rdma_get_cm_event");
    const Owner<rdma_cm_event, rdma_ack_cm_event> event(next);

    if (event->event == RDMA_CM_EVENT_REJECTED) {
        throw Rejected("rejected status=" + std::to_string(number_in_reply(event->param.conn)));
    }
    if (event->event != type) {
        throw std::runtime_error(std::string("unexpected ") + rdma_event_str(event->event));
    }
    if (type == RDMA_CM_EVENT_ESTABLISHED) {
        granted_depth_ = number_in_reply(event->param.conn);
    }
}

void Connection::post_receive(std::size_t slot)
{
    ibv_sge piece{address_of(&memory_->responses.at(slot)), sizeof(Completion), region_->lkey};
    ibv_recv_wr request{slot, nullptr, &piece, 1};
    ibv_recv_wr *refused = nullptr;
    errno = ibv_post_recv(id_->qp, &request, &refused);
    check(errno == 0, "ibv_post_recv");
}

Sgl Connection::keyed(std::uint32_t length) const
{
    return Sgl::make(sgl_keyed, address_of(memory_->data.data()), length, key());
}

void Connection::send(const Command &command, std::size_t size, std::size_t count)
{
    memory_->command = command;
    ibv_sge piece{address_of(&memory_->command), static_cast<std::uint32_t>(size), region_->lkey};
    std::vector<ibv_send_wr> requests(count);
    ibv_send_wr *first = nullptr;
    for (auto &request : requests) {
        request.next = first;
        request.sg_list = &piece;
        request.num_sge = size == 0 ? 0 : 1;
        request.opcode = IBV_WR_SEND;
        first = &request;
    }
    ibv_send_wr *refused = nullptr;
    errno = ibv_post_send(id_->qp, first, &refused);
    check(errno == 0, "ibv_post_send");
}

std::optional<Completion> Connection::receive()
{
    const auto deadline = std::chrono::steady_clock::now() + response_timeout;
    while (!disconnected_) {
        ibv_wc done{};
        if (ibv_poll_cq(cq_.get(), 1, &done) == 1) {
            if (done.status == IBV_WC_SUCCESS && done.opcode == IBV_WC_RECV) {
                const Completion response = memory_->responses.at(done.wr_id);
                post_receive(done.wr_id);
                return response;
            }
            // After an error of its own the host still waits for the target to hang up.
            continue;
        }
        pollfd events{channel_->fd, POLLIN, 0};
        if (poll(&events, 1, poll_interval_ms) > 0) {
            wait_for_disconnect();
        } else if (std::chrono::steady_clock::now() > deadline) {
            throw std::runtime_error("the target neither answered nor disconnected");
        }
    }
    return std::nullopt;
}

void Connection::wait_for_disconnect()
{
    if (!disconnected_) {
        expect(RDMA_CM_EVENT_DISCONNECTED);
    }
    disconnected_ = true;
}

} // namespace nvmf
