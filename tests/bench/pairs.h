// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Connected RC QPs on one device, and a loop of RDMA writes over them.
#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <memory>
#include <string_view>
#include <system_error>
#include <vector>

template <typename T>
using Owned = std::unique_ptr<T, int (*)(T *)>;

inline void require(int error, const char *what)
{
    if (error)
        throw std::system_error(error, std::generic_category(), what);
}

template <typename T>
Owned<T> own(T *object, int (*destroy)(T *), const char *what)
{
    require(object ? 0 : errno, what);
    return {object, destroy};
}

inline double seconds_since(std::chrono::steady_clock::time_point start)
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

class Pairs
{
public:
    static constexpr unsigned depth = 64;
    static constexpr int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;

    // Every write copies the first half of one buffer to its second half.
    Pairs(std::string_view device, std::size_t message, int vector = 0)
        : context_(open(device)), pd_(own(ibv_alloc_pd(context_.get()), ibv_dealloc_pd, "PD")),
          cq_(own(ibv_create_cq(context_.get(), 4096, nullptr, nullptr, vector), ibv_destroy_cq,
                  "CQ")),
          buffer_(2 * message, 1)
    {
        add_mr();
    }

    Owned<ibv_mr> register_memory(void *address, std::size_t length, int more = 0)
    {
        return own(ibv_reg_mr(pd_.get(), address, length, access | more), ibv_dereg_mr, "MR");
    }

    void add_mr() { mrs_.push_back(register_memory(buffer_.data(), buffer_.size())); }

    void add_qp() { add_deep_qp(depth); }

    void add_deep_qp(unsigned sends)
    {
        ibv_qp_init_attr init{};
        init.send_cq = init.recv_cq = cq_.get();
        init.cap = {sends, depth, 1, 1, 0};
        init.qp_type = IBV_QPT_RC;
        init.sq_sig_all = 1;
        qps_.push_back(own(ibv_create_qp(pd_.get(), &init), ibv_destroy_qp, "QP"));
    }

    Pairs &add_pairs(unsigned count, unsigned sends = depth)
    {
        while (count--) {
            add_deep_qp(sends);
            add_qp();
            connect(qps_.end()[-2].get(), qps_.back()->qp_num);
            connect(qps_.back().get(), qps_.end()[-2]->qp_num);
        }
        return *this;
    }

    // Writes a second, taking the pairs and the MRs in turn. Completions come in the order of
    // posting only within a QP, so a write is posted to the pair that has just completed one.
    double write_for(double seconds, unsigned each_in_flight)
    {
        const auto start = std::chrono::steady_clock::now();
        std::size_t in_flight = 0, done = 0;
        std::array<ibv_wc, 16> completions{};

        for (std::size_t qp = 0; qp < qps_.size(); qp += 2)
            for (unsigned i = 0; i < each_in_flight; i++, in_flight++)
                post(qp);
        while (in_flight) {
            const int count = ibv_poll_cq(cq_.get(), completions.size(), completions.data());
            const bool more = seconds_since(start) < seconds;
            require(count < 0 ? EIO : 0, "poll");
            for (int i = 0; i < count; i++, done++) {
                require(completions[i].status ? EIO : 0, ibv_wc_status_str(completions[i].status));
                if (more)
                    post(completions[i].wr_id);
                else
                    in_flight--;
            }
        }
        return done / seconds_since(start);
    }

    // Copies the first half of the MR to its second half many times, with one system call.
    void write_chain(const ibv_mr &mr, unsigned count)
    {
        ibv_sge sge{reinterpret_cast<std::uintptr_t>(mr.addr),
                    static_cast<std::uint32_t>(mr.length / 2), mr.lkey};
        std::vector<ibv_send_wr> chain(count);
        std::array<ibv_wc, 16> completions{};
        ibv_send_wr *bad = nullptr;

        for (ibv_send_wr &wr : chain) {
            wr.next = &wr == &chain.back() ? nullptr : &wr + 1;
            wr.sg_list = &sge;
            wr.num_sge = 1;
            wr.opcode = IBV_WR_RDMA_WRITE;
            wr.wr.rdma = {sge.addr + sge.length, mr.rkey};
        }
        require(ibv_post_send(qps_[0].get(), chain.data(), &bad), "post");
        while (count) {
            const int polled = ibv_poll_cq(cq_.get(), completions.size(), completions.data());

            require(polled < 0 || (polled && completions[polled - 1].status) ? EIO : 0, "write");
            count -= polled;
        }
    }

private:
    static Owned<ibv_context> open(std::string_view name)
    {
        const std::unique_ptr<ibv_device *, void (*)(ibv_device **)> list(
            ibv_get_device_list(nullptr), ibv_free_device_list);
        for (ibv_device **device = list.get(); device && *device; device++)
            if (name == ibv_get_device_name(*device))
                return own(ibv_open_device(*device), ibv_close_device, "open");
        throw std::system_error(ENODEV, std::generic_category(), "open");
    }

    static void connect(ibv_qp *qp, unsigned peer)
    {
        constexpr int ipv4_gid = 1;
        ibv_qp_attr attr{};
        attr.port_num = attr.ah_attr.port_num = 1;
        attr.qp_access_flags = access;
        attr.path_mtu = IBV_MTU_4096;
        attr.dest_qp_num = peer;
        attr.ah_attr.is_global = 1;
        attr.ah_attr.grh.sgid_index = ipv4_gid;
        attr.max_rd_atomic = attr.max_dest_rd_atomic = 16;
        attr.timeout = 18;
        attr.retry_cnt = 7;
        require(ibv_query_gid(qp->context, 1, ipv4_gid, &attr.ah_attr.grh.dgid) ? errno : 0, "GID");

        const auto enter = [&](ibv_qp_state state, int mask) {
            attr.qp_state = state;
            require(ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask), "modify");
        };
        enter(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
        enter(IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
        enter(IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                               IBV_QP_MAX_QP_RD_ATOMIC);
    }

    void post(std::size_t qp)
    {
        const ibv_mr &mr = *mrs_[posted_++ % mrs_.size()];
        const auto message = static_cast<std::uint32_t>(buffer_.size() / 2);
        ibv_sge sge{reinterpret_cast<std::uintptr_t>(buffer_.data()), message, mr.lkey};
        ibv_send_wr wr{}, *bad = nullptr;
        wr.wr_id = qp;
        wr.sg_list = &sge;
        wr.num_sge = 1;
        wr.opcode = IBV_WR_RDMA_WRITE;
        wr.wr.rdma = {sge.addr + message, mr.rkey};
        require(ibv_post_send(qps_[qp].get(), &wr, &bad), "post");
    }

    Owned<ibv_context> context_;
    Owned<ibv_pd> pd_;
    Owned<ibv_cq> cq_;
    std::vector<char> buffer_;
    std::vector<Owned<ibv_mr>> mrs_;
    std::vector<Owned<ibv_qp>> qps_;
    std::size_t posted_ = 0;
};
