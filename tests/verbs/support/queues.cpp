// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "queues.h"

namespace sluice::test
{
namespace
{

int step_mask(ibv_qp_type type, ibv_qp_state state)
{
    const bool connected = type != IBV_QPT_UD;
    const bool reliable = connected && type != IBV_QPT_UC;

    if (state == IBV_QPS_INIT)
        return IBV_QP_PKEY_INDEX | IBV_QP_PORT | (connected ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
    if (state == IBV_QPS_RTR)
        return (connected ? IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN : 0) |
               (reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
    return IBV_QP_SQ_PSN | (reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                           IBV_QP_MAX_QP_RD_ATOMIC
                                     : 0);
}

} // namespace

ibv_gid local_gid(ibv_context *context, Family family)
{
    ibv_gid gid{};

    must(ibv_query_gid(context, port, family, &gid));
    return gid;
}

ibv_ah_attr route(const ibv_gid &to, Family family)
{
    return {.grh = {.dgid = to, .sgid_index = family, .hop_limit = 64},
            .is_global = 1,
            .port_num = port};
}

ibv_ah_attr own_address(ibv_context *context, Family family)
{
    ibv_port_attr attr{};

    must(ibv_query_port(context, port, &attr));
    if (attr.link_layer != IBV_LINK_LAYER_INFINIBAND)
        return route(local_gid(context, family), family);

    ibv_ah_attr address{.dlid = attr.lid, .is_global = family == ipv6, .port_num = port};

    if (address.is_global)
        must(ibv_query_gid(context, port, 0, &address.grh.dgid));
    return address;
}

std::string describe(const Outcome &outcome)
{
    return "WR " + std::to_string(outcome.id) + " (" + ibv_wc_status_str(outcome.status) + ")";
}

Cq::Cq(ibv_context *context, int entries, ibv_comp_channel *channel, int vector)
    : cq_(own(ibv_create_cq(context, entries, nullptr, channel, vector)))
{
}

ibv_wc Cq::next(Where where) const
{
    ibv_wc wc{};
    int count = 0;
    auto polled = [&] { return (count = ibv_poll_cq(get(), 1, &wc)) != 0; };

    await("a completion", polled, where);
    if (count < 0)
        fail("polling failed", where);
    return wc;
}

ibv_wc Cq::expect(uint64_t id, ibv_wc_status status, Where where) const
{
    const ibv_wc wc = next(where);

    if (wc.wr_id != id || wc.status != status)
        fail("expected " + describe({id, status}) + ", got " + describe({wc.wr_id, wc.status}),
             where);
    return wc;
}

ibv_wc Cq::expect_all(const std::vector<Outcome> &outcomes, Where where) const
{
    ibv_wc wc{};

    for (const Outcome &outcome : outcomes)
        wc = expect(outcome.id, outcome.status, where);
    return wc;
}

void Cq::expect_run(uint64_t first, size_t count, ibv_wc_status status, Where where) const
{
    for (size_t i = 0; i < count; i++)
        expect(first + i, status, where);
}

void Cq::expect_empty(Where where) const
{
    ibv_wc wc{};

    if (const int count = ibv_poll_cq(get(), 1, &wc))
        fail(count < 0 ? "polling failed" : "unexpected " + describe({wc.wr_id, wc.status}), where);
}

void Cq::expect_notification(Where where) const
{
    ibv_cq *source = nullptr;
    void *cq_context = nullptr;

    if (!readable(cq_->channel->fd, patience))
        fail("waited in vain for a completion event", where);
    must(ibv_get_cq_event(cq_->channel, &source, &cq_context), where);
    ibv_ack_cq_events(source, 1);
    if (source != get())
        fail("the event is another CQ's", where);
}

Qp::Qp(ibv_pd *pd, const Shape &shape)
    : own_send_cq_(shape.send_cq ? nullptr
                                 : new Cq(pd->context, 2 * static_cast<int>(shape.depth))),
      own_recv_cq_(shape.recv_cq ? nullptr
                                 : new Cq(pd->context, 2 * static_cast<int>(shape.depth))),
      sent(shape.send_cq ? *shape.send_cq : *own_send_cq_),
      received(shape.recv_cq ? *shape.recv_cq : *own_recv_cq_)
{
    ibv_qp_init_attr_ex attr{
        .send_cq = sent.get(),
        .recv_cq = received.get(),
        .srq = shape.srq,
        .cap = {shape.depth, shape.depth, shape.sges, shape.sges, shape.inline_bytes},
        .qp_type = shape.type,
        .sq_sig_all = shape.signal_all,
        .comp_mask = IBV_QP_INIT_ATTR_PD,
        .pd = pd,
        .xrcd = shape.domain,
        .create_flags = shape.create_flags,
        .send_ops_flags = shape.send_ops,
    };

    if (shape.domain)
        attr.comp_mask |= IBV_QP_INIT_ATTR_XRCD;
    if (shape.create_flags)
        attr.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
    if (shape.send_ops)
        attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
    qp_ = own(ibv_create_qp_ex(pd->context, &attr));
    granted = attr.cap;
}

ibv_qp_attr Qp::query() const
{
    ibv_qp_attr attr{};
    ibv_qp_init_attr init{};

    must(ibv_query_qp(get(), &attr, IBV_QP_STATE | IBV_QP_CAP, &init));
    return attr;
}

int Qp::try_step(ibv_qp_state state, uint32_t peer, const Path &path) const
{
    ibv_qp_attr attr{
        .qp_state = state,
        .path_mtu = path.mtu,
        .qkey = default_qkey,
        .rq_psn = path.psn,
        .sq_psn = path.psn,
        .dest_qp_num = peer,
        .qp_access_flags = path.access,
        .pkey_index = path.pkey_index,
        .max_rd_atomic = path.rd_atomic,
        .max_dest_rd_atomic = path.dest_rd_atomic,
        .min_rnr_timer = path.rnr_timer,
        .port_num = port,
        .timeout = path.timeout,
        .retry_cnt = path.retries,
        .rnr_retry = path.rnr_retries,
    };
    const int mask = IBV_QP_STATE | step_mask(qp_->qp_type, state);

    if (mask & IBV_QP_AV)
        attr.ah_attr = path.address ? *path.address : own_address(qp_->context, path.family);
    return ibv_modify_qp(get(), &attr, mask);
}

void Qp::connect(uint32_t peer, const Path &path, ibv_qp_state last) const
{
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
        if (state <= last)
            must(try_step(state, peer, path));
}

void Qp::connect(const Qp &peer, Path path, ibv_qp_state last) const
{
    const ibv_ah_attr address = own_address(peer.get()->context, path.family);

    if (!path.address)
        path.address = &address;
    connect(peer.number(), path, last);
}

void Qp::move_to(ibv_qp_state state, Where where) const
{
    ibv_qp_attr attr{.qp_state = state};

    must(ibv_modify_qp(get(), &attr, IBV_QP_STATE), where);
}

void Qp::post_all(const std::vector<Send> &chain, Where where) const
{
    must(try_send(get(), chain).error, where);
}

void Qp::receive_all(const std::vector<Receive> &chain, Where where) const
{
    must(try_receive(get(), chain).error, where);
}

ibv_wc Qp::run(const Send &send, ibv_wc_status status, Where where) const
{
    post(send, where);
    return sent.expect(send.wr.wr_id, status, where);
}

Pair::Pair(Ends ends, const Shape &shape_a, const Shape &shape_b, const Path &path)
    : a(ends.a, shape_a), b(ends.b, shape_b)
{
    a.connect(b, path);
    b.connect(a, path);
}

void Pair::reconnect(const Path &path) const
{
    a.move_to(IBV_QPS_RESET);
    b.move_to(IBV_QPS_RESET);
    a.connect(b, path);
    b.connect(a, path);
}

} // namespace sluice::test
