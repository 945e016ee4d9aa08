// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// XRC's requests, and how they fail.
#include <support/fixture.h>

#include <support/xrc.h>

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <rdma/sluice-abi.h>
#include <sys/ioctl.h>

#include <cstring>

namespace sluice::test
{
namespace
{

class Xrc : public LinkTest
{
protected:
    ~Xrc() override
    {
        for (const Node *node : nodes)
            write_file(node->faults, "clear");
    }

    // One request of each kind, for the first eight bytes of 'to'.
    std::vector<Send> each_kind(const Buffer &to) const
    {
        const ibv_sge word = source.sge(0, 8);

        return {Send::message(1, {word}),
                Send::write(2, {word}, to.remote()),
                Send::write(3, {word}, to.remote()).with_imm(1),
                Send::read(4, {word}, to.remote()),
                Send::fetch_add(5, word, to.remote(), 1),
                Send::compare_swap(6, word, to.remote(), 0, 1)};
    }

    void move_data(unsigned access, size_t length, Path path = {}) const
    {
        const Buffer from = filled(length, access), back = blank(length, access);
        const Buffer sent = far.blank(length, access), written = far.blank(length, access);
        const Buffer word = far.blank(8, access), original = blank(16, access);
        const XrcPair own(ends, domain.get(), path);

        inbox.receive(1, {sent.sge(0, length / 2), sent.sge(length / 2)});
        inbox.receive(2);
        own.a.post_all({
            Send::message(1, {from.sge()}).with_imm(7).to_srq(inbox.number),
            Send::write(2, {from.sge()}, written.remote()).with_imm(8).to_srq(inbox.number),
            Send::read(3, {back.sge()}, written.remote()).to_srq(inbox.number),
            Send::fetch_add(4, original.sge(0, 8), word.remote(), 5).to_srq(inbox.number),
            Send::compare_swap(5, original.sge(8), word.remote(), 5, 9).to_srq(inbox.number),
        });
        own.a.sent.expect_run(1, 5);
        for (const uint64_t id : {1, 2}) {
            const ibv_wc wc = inbox.received.expect(id);

            EXPECT_EQ(wc.opcode, id == 1 ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
            EXPECT_EQ(wc.byte_len, length);
            EXPECT_EQ(wc.imm_data, 6 + id);
            EXPECT_EQ(wc.qp_num, own.b.number());
        }
        EXPECT_TRUE(same(sent.bytes(), from.bytes()) && same(written.bytes(), from.bytes()) &&
                    same(back.bytes(), from.bytes()))
            << length;
        EXPECT_EQ(original.word(1), 5);
        EXPECT_EQ(word.word(), 9);
    }

    const Owned<ibv_xrcd> domain = own(try_open_domain(far.context));
    const Inbox inbox{far.pd, domain.get()};
    const Buffer source = filled(), memory = far.blank();
    const XrcPair pair{ends, domain.get()};
};
ON_BOTH_LINKS(Xrc);

TEST_P(Xrc, CarriesEveryOperation)
{
    for (const size_t length : {2, 1023, 1024, 1025, 5 * 1024 + 3, 200'001})
        move_data(all_access, length);
    move_data(all_access, 5 * page, {.family = ipv6, .mtu = IBV_MTU_4096, .psn = 0xfffffe});
    EXPECT_TRUE(limits().orig_attr.device_cap_flags & IBV_DEVICE_XRC);
}

TEST_P(Xrc, PagesOnDemand)
{
    constexpr uint32_t wanted = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_SRQ_RECV |
                                IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ |
                                IBV_ODP_SUPPORT_ATOMIC;

    move_data(on_demand, 200'001);
    EXPECT_EQ(limits().xrc_odp_caps & wanted, wanted);
}

TEST_P(Xrc, DataSurvivesLossAndDuplicates)
{
    const uint64_t before = counter("retransmits");

    for (const Node *node : nodes) {
        write_file(node->faults, "drop percent=1");
        write_file(node->faults, "duplicate percent=1 seed=2");
    }
    for (int round = 0; round < 4; round++)
        move_data(all_access, 100'001, {.timeout = 15});
    EXPECT_GT(counter("retransmits"), before);
}

TEST_P(Xrc, TheWrInterfaceNeedsAnSrqForEachRequest)
{
    const XrcPair other(ends, domain.get(), {},
                        {.send_ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_ATOMIC_WRITE |
                                     IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ |
                                     IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD});
    ibv_qp_ex *qp = ibv_qp_to_qp_ex(other.a.get());
    const Buffer back = blank();
    const auto finish = [&](const ibv_sge &sge) {
        ibv_wr_set_xrc_srqn(qp, inbox.number);
        ibv_wr_set_sge_list(qp, 1, &sge);
        qp->wr_id++;
    };

    ibv_wr_start(qp);
    ibv_wr_send(qp);
    EXPECT_EQ(ibv_wr_complete(qp), EINVAL);

    inbox.receive(9, {memory.sge(0, 64)});
    ibv_wr_start(qp);
    qp->wr_id = 1;
    qp->wr_flags = IBV_SEND_SIGNALED;
    ibv_wr_send(qp);
    finish(source.sge(0, 64));
    ibv_wr_rdma_write(qp, memory.mr()->rkey, memory.addr(64));
    finish(source.sge(64, 64));
    ibv_wr_rdma_read(qp, memory.mr()->rkey, memory.addr());
    finish(back.sge(0, 128));
    ibv_wr_atomic_fetch_add(qp, memory.mr()->rkey, memory.addr(128), 3);
    finish(back.sge(128, 8));
    ibv_wr_atomic_write(qp, memory.mr()->rkey, memory.addr(136), &source.word());
    ibv_wr_set_xrc_srqn(qp, inbox.number);
    must(ibv_wr_complete(qp));
    other.a.sent.expect_run(1, 5);
    inbox.received.expect(9);
    EXPECT_TRUE(same(back.bytes(0, 128), source.bytes(0, 128)));
    EXPECT_EQ(memory.word(16), 3);
    EXPECT_EQ(memory.word(17), source.word());
}

TEST_P(Xrc, KeysAreCheckedAgainstTheSrqsPd)
{
    const auto other_pd = own(ibv_alloc_pd(far.context));
    const Inbox other(other_pd.get(), domain.get());
    const Buffer others(other_pd.get(), page);

    for (const Send &send : each_kind(memory)) {
        const bool receives = send.wr.opcode == IBV_WR_SEND;

        // The PD of the request before must not serve.
        pair.a.run(Send::read(7, {source.sge(8, 8)}, memory.remote()).to_srq(inbox.number));
        other.receive(8, {memory.sge()});
        pair.a.run(send.to_srq(other.number), receives ? IBV_WC_REM_OP_ERR : IBV_WC_REM_ACCESS_ERR);
        pair.reconnect();
    }
    other.received.expect_all({{8, IBV_WC_LOC_PROT_ERR}, {8, IBV_WC_LOC_ACCESS_ERR}});
    EXPECT_TRUE(untouched(memory.bytes()));
    pair.a.run(Send::write(9, {source.sge()}, others.remote()).to_srq(other.number));
    EXPECT_TRUE(same(others.bytes(), source.bytes()));
}

TEST_P(Xrc, ARepeatedReadKeepsThePdOfItsOwnSrq)
{
    const auto other_pd = own(ibv_alloc_pd(far.context));
    const Inbox other(other_pd.get(), domain.get());
    const Buffer others(other_pd.get(), page), back = blank();

    scribble(memory.bytes());
    write_file(faults, "drop only=replies qp=" + std::to_string(pair.a.number()));
    pair.a.post_all({Send::read(1, {back.sge()}, memory.remote()).to_srq(inbox.number),
                     Send::write(2, {source.sge()}, others.remote()).to_srq(other.number)});
    pair.a.sent.expect_run(1, 2);
    EXPECT_TRUE(same(back.bytes(), memory.bytes()));
}

TEST_P(Xrc, AMissingOrForeignSrqIsRefused)
{
    const auto foreign_domain = own(try_open_domain(far.context));
    const Inbox foreign(far.pd, foreign_domain.get());
    const uint32_t gone = Inbox(far.pd, domain.get()).number;
    const uint64_t word = source.word();

    inbox.receive(8, {memory.sge()});
    foreign.receive(8, {memory.sge()});
    for (const uint32_t number : {foreign.number, gone, 0U})
        for (const Send &send : each_kind(memory)) {
            pair.a.run(Send::write(7, {}, {}).to_srq(inbox.number));
            pair.a.run(send.to_srq(number), IBV_WC_REM_INV_REQ_ERR);
            expect_events({{IBV_EVENT_QP_REQ_ERR, pair.b.get()},
                           {IBV_EVENT_QP_LAST_WQE_REACHED, pair.b.get()}});
            pair.reconnect();
        }
    EXPECT_TRUE(untouched(memory.bytes()));
    EXPECT_EQ(source.word(), word);
    inbox.received.expect_empty();
    foreign.received.expect_empty();
    EXPECT_EQ(try_send(pair.a.get(), {Send::message(9).to_srq(inbox.number | 1 << 24)}),
              Posted(EINVAL, 9));
}

// A target is created with no udata, as the kernel's QPs are.
TEST_P(Xrc, TheKernelsKeyIsRefused)
{
    constexpr uint32_t dma_key = 1;
    // Were the key honoured, this would pass for a kernel address, and fault.
    const ibv_sge kernel{page, 8, dma_key};
    const ibv_sge word = source.sge(0, 8);
    const Remote remote{kernel.addr, dma_key};
    const std::vector<std::pair<Send, ibv_wc_status>> attempts{
        {Send::write(1, {kernel}, memory.remote()), IBV_WC_LOC_PROT_ERR},
        {Send::read(2, {kernel}, memory.remote()), IBV_WC_LOC_PROT_ERR},
        {Send::write(3, {word}, remote), IBV_WC_REM_ACCESS_ERR},
        {Send::read(4, {word}, remote), IBV_WC_REM_ACCESS_ERR},
        {Send::fetch_add(5, word, remote, 0), IBV_WC_REM_ACCESS_ERR},
        {Send::message(6, {word}), IBV_WC_REM_OP_ERR}};

    inbox.receive(8, {kernel});
    for (const auto &[send, status] : attempts) {
        pair.a.run(send.to_srq(inbox.number), status);
        pair.reconnect();
    }
    inbox.received.expect(8, IBV_WC_LOC_PROT_ERR);
}

TEST_P(Xrc, AnEmptySrqIsNotReady)
{
    const Inbox other(far.pd, domain.get());
    const XrcPair hasty(ends, domain.get(), {.rnr_retries = 0});
    const uint64_t before = counter("rnr_naks_sent");

    other.receive(1);
    pair.a.post(Send::message(2).to_srq(inbox.number));
    await("an RNR NAK", [&] { return counter("rnr_naks_sent") > before; });
    hasty.a.run(Send::message(3).to_srq(inbox.number), IBV_WC_RNR_RETRY_EXC_ERR);
    inbox.receive(4);
    pair.a.sent.expect(2);
    inbox.received.expect(4);
    other.received.expect_empty();
}

TEST_P(Xrc, AFailureFlushesTheInitiatorAndNoSrq)
{
    inbox.receive(1, {memory.sge(0, 8)});
    inbox.receive(2, {memory.sge()});
    pair.a.post_all({Send::message(3, {source.sge()}).to_srq(inbox.number),
                     Send::message(4).unsignalled().to_srq(inbox.number)});
    pair.a.sent.expect_all({{3, IBV_WC_REM_INV_REQ_ERR}, {4, flushed}});
    inbox.received.expect(1, IBV_WC_LOC_LEN_ERR);
    expect_events({{IBV_EVENT_QP_LAST_WQE_REACHED, pair.b.get()}});
    pair.reconnect();
    pair.a.run(Send::message(5, {source.sge()}).to_srq(inbox.number));
    inbox.received.expect(2);
}

TEST_P(Xrc, FaultsCanBeInjected)
{
    const std::string target = " qp=" + std::to_string(pair.b.number());
    const std::string initiator = " qp=" + std::to_string(pair.a.number());
    const uint64_t before = counter("rnr_naks_sent");

    // Neither has such a queue.
    EXPECT_ANY_THROW(write_file(far.faults, "cq-overrun" + target));
    EXPECT_ANY_THROW(write_file(faults, "cq-overrun queue=recv" + initiator));

    write_file(far.faults, "rnr" + target);
    inbox.receive(1);
    pair.a.run(Send::message(2).to_srq(inbox.number));
    EXPECT_EQ(counter("rnr_naks_sent"), before + 1);
    write_file(faults, "fail-wr status=rem-op" + initiator);
    pair.a.run(Send::message(3).to_srq(inbox.number), IBV_WC_REM_OP_ERR);
    write_file(far.faults, "qp-error" + target);
    expect_events(
        {{IBV_EVENT_QP_FATAL, pair.b.get()}, {IBV_EVENT_QP_LAST_WQE_REACHED, pair.b.get()}});
}

TEST_P(Xrc, OnlyAWindowOfType1IsReachedThroughATarget)
{
    const XrcPair binder(far.pd, domain.get());
    const auto first = own(ibv_alloc_mw(far.pd, IBV_MW_TYPE_1));
    const auto second = own(ibv_alloc_mw(far.pd, IBV_MW_TYPE_2));
    const ibv_mw_bind_info range{memory.mr(), memory.addr(), page, remote_access};
    ibv_mw_bind bind{1, IBV_SEND_SIGNALED, range};
    const auto through = [&](const ibv_mw *window) {
        return Send::write(3, {source.sge()}, {memory.addr(), window->rkey}).to_srq(inbox.number);
    };

    EXPECT_EQ(ibv_bind_mw(binder.b.get(), first.get(), &bind), EINVAL);
    must(ibv_bind_mw(binder.a.get(), first.get(), &bind));
    binder.a.sent.expect(1);
    binder.a.run(Send::bind(2, second.get(), ibv_inc_rkey(second->rkey), range));
    pair.a.run(through(first.get()));
    EXPECT_TRUE(same(memory.bytes(), source.bytes()));
    pair.a.run(through(second.get()), IBV_WC_REM_ACCESS_ERR);
}

TEST_P(Xrc, EachEndHasOneSide)
{
    const Path brief{.timeout = 10, .retries = 1};
    const Send write = Send::write(1, {source.sge()}, memory.remote()).to_srq(inbox.number);

    EXPECT_EQ(try_send(pair.b.get(), {write}), Posted(EINVAL, 1));
    EXPECT_EQ(try_receive(pair.a.get(), {{2}}), Posted(EINVAL, 2));
    EXPECT_EQ(try_receive(pair.b.get(), {{3}}), Posted(EINVAL, 3));
    EXPECT_EQ(pair.a.query().cap.max_recv_wr, 0);
    EXPECT_EQ(pair.b.query().cap.max_send_wr, 0);

    for (const auto &[from, to] : {std::pair{IBV_QPT_XRC_SEND, IBV_QPT_XRC_SEND},
                                   {IBV_QPT_XRC_SEND, IBV_QPT_RC},
                                   {IBV_QPT_RC, IBV_QPT_XRC_RECV}})
        Pair(ends, {.type = from}, {.type = to, .domain = domain.get()}, brief)
            .a.run(write, IBV_WC_RETRY_EXC_ERR);
    EXPECT_TRUE(untouched(memory.bytes()));
}

TEST_P(Xrc, ATargetCannotBeKicked)
{
    const ib_uverbs_attr handle{.attr_id = SLUICE_ATTR_KICK_HANDLE, .data = pair.b.get()->handle};
    const ib_uverbs_ioctl_hdr header{.length = sizeof(header) + sizeof(handle),
                                     .object_id = UVERBS_OBJECT_QP,
                                     .method_id = SLUICE_METHOD_QP_KICK,
                                     .num_attrs = 1,
                                     .driver_id = SLUICE_DRIVER_ID};
    std::vector<std::byte> call(header.length);

    std::memcpy(call.data(), &header, sizeof(header));
    std::memcpy(call.data() + sizeof(header), &handle, sizeof(handle));
    EXPECT_EQ(ioctl(far.context->cmd_fd, RDMA_VERBS_IOCTL, call.data()) ? errno : 0, EINVAL);
}

TEST_P(Xrc, AReceiveKeepsItsSlotUntilItIsPolled)
{
    const Cq cq(far.context);
    const Inbox first(far.pd, domain.get(), 1, &cq);
    Inbox second(far.pd, domain.get(), 1, &cq);
    ibv_srq_attr larger{.max_wr = 2};

    first.receive(1);
    second.receive(2);
    pair.a.run(Send::message(3).to_srq(first.number));
    pair.a.run(Send::message(4).to_srq(second.number));
    // The completions are the SRQs', whatever becomes of the target.
    pair.reconnect();
    EXPECT_EQ(try_receive(first.get(), {{5}}), Posted(ENOMEM, 5));
    cq.expect(1);
    first.receive(5);
    EXPECT_EQ(try_receive(second.get(), {{6}}), Posted(ENOMEM, 6));

    must(ibv_modify_srq(first.get(), &larger, IBV_SRQ_MAX_WR));
    first.receive(7);
    pair.a.run(Send::message(8).to_srq(first.number));
    second.destroy();
    cq.expect(5);
    cq.expect_empty();
}

} // namespace
} // namespace sluice::test
