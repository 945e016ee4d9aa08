// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// RDMA FLUSH, written straight into the ring, as Debian 12's libibverbs cannot post one.
#include <support/fixture.h>

#include <support/process.h>
#include <support/xrc.h>

#include <rdma/sluice-abi.h>

#include <cstring>

namespace sluice::test
{
namespace
{

class RdmaFlush : public LinkTest
{
protected:
    // A WRITE is posted in its place, and changed while the QP is drained.
    void flush(Remote to, sluice_wqe_flush how, ibv_wc_status status, Where where = {}) const
    {
        flush_on(pair, 0, to, how, status, where);
    }

    void flush_on(const Pair &pair, uint32_t srq, Remote to, sluice_wqe_flush how,
                  ibv_wc_status status, Where where = {}) const
    {
        constexpr uint64_t id = 0xf1a5f1a5f1a5f1a5;
        const Path path{.access = qp_access};

        pair.reconnect(path);
        pair.a.move_to(IBV_QPS_SQD);
        pair.a.post_all({Send::write(1, {from.sge()}, memory.remote()).to_srq(srq),
                         Send::write(id, {}, to).to_srq(srq)});
        for (const Bytes ring : mapped_rings()) {
            for (void *at = ring.data();
                 (at = memmem(at, ring.data() + ring.size() - static_cast<uint8_t *>(at), &id,
                              sizeof(id)));) {
                auto &wqe = *static_cast<sluice_send_wqe *>(at);

                wqe.wr_id = 2;
                wqe.opcode = SLUICE_WQE_FLUSH;
                wqe.flush = how;
            }
        }
        pair.a.move_to(IBV_QPS_RTS);

        const ibv_wc wc = pair.a.sent.expect_all({{1}, {2, status}}, where);

        EXPECT_TRUE(status || wc.opcode == flush_completion);
        EXPECT_TRUE(same(memory.bytes(0, page), from.bytes()));
    }

    Owned<ibv_mr> flushable(unsigned access = all_access) const
    {
        return own(ibv_reg_mr(far.pd, &memory.word(), 2 * page, access | flush_access(global)));
    }

    const Pair pair{ends};
    const Buffer from = filled(), memory = far.blank(2 * page);
    unsigned qp_access = remote_access | flush_access(global | persistent);
};
ON_BOTH_LINKS(RdmaFlush);

TEST_P(RdmaFlush, ThroughAnXrcTarget)
{
    const auto domain = own(try_open_domain(far.context));
    const Inbox inbox(far.pd, domain.get());
    const XrcPair xrc(ends, domain.get());
    const auto mr = flushable();

    flush_on(xrc, inbox.number, {memory.addr(), mr->rkey}, {page, global}, IBV_WC_SUCCESS);
    flush_on(xrc, inbox.number, memory.remote(), {page, global}, IBV_WC_REM_ACCESS_ERR);
}

TEST_P(RdmaFlush, OfARangeOrOfAllThatAKeyCovers)
{
    constexpr uint64_t both_kinds = uint64_t{3} << 38;

    EXPECT_EQ(limits().device_cap_flags_ex & both_kinds, both_kinds);
    for (const unsigned access : {all_access, on_demand}) {
        const auto mr = flushable(access);

        flush({memory.addr(1), mr->rkey}, {2 * page - 1, global}, IBV_WC_SUCCESS);
        flush({0, mr->rkey}, {UINT32_MAX, global, 1}, IBV_WC_SUCCESS);
    }
}

TEST_P(RdmaFlush, NeedsTheRightsOfItsKeyAndOfTheQp)
{
    const auto mr = flushable();
    const Remote start{memory.addr(), mr->rkey};
    const auto refused = [&](Remote to, sluice_wqe_flush how, ibv_wc_status status,
                             ibv_event_type event, Where where = {}) {
        flush(to, how, status, where);
        expect_events({{event, pair.b.get()}}, where);
    };

    refused(start, {2 * page + 1, global}, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
    for (const uint8_t whole : {0, 1}) {
        refused(start, {1, persistent, whole}, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
        refused(memory.remote(), {1, global, whole}, IBV_WC_REM_ACCESS_ERR,
                IBV_EVENT_QP_ACCESS_ERR);
    }
    for (const uint8_t placement : {0, 5})
        refused(start, {1, placement}, IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_ACCESS_ERR);
    flush(start, {1, global, 2}, IBV_WC_LOC_QP_OP_ERR);
    qp_access = remote_access | flush_access(persistent);
    refused(start, {1, global}, IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
}

TEST_P(RdmaFlush, OrdinaryMemoryIsNeverCalledPersistent)
{
    constexpr unsigned rights = flush_access(persistent);
    const auto paged = own(ibv_reg_mr(far.pd, &memory.word(), page, on_demand | rights));

    EXPECT_EQ(refusal(ibv_reg_mr(far.pd, &memory.word(), page, all_access | rights)), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_mr(far.pd, nullptr, SIZE_MAX, on_demand | rights)), EINVAL);
    flush({memory.addr(), paged->rkey}, {1, persistent}, IBV_WC_REM_ACCESS_ERR);
    expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});
}

} // namespace
} // namespace sluice::test
