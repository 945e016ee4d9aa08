// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Shared receive queues.
#include <support/fixture.h>

#include <rdma/sluice-abi.h>

#include <set>

namespace sluice::test
{
namespace
{

ibv_srq_attr query(ibv_srq *srq)
{
    ibv_srq_attr attr{};

    must(ibv_query_srq(srq, &attr));
    return attr;
}

std::set<uintptr_t> mapped_rings()
{
    std::istringstream maps(read_file("/proc/self/maps"));
    std::set<uintptr_t> starts;

    for (std::string line; std::getline(maps, line);)
        if (line.find("/dev/infiniband/uverbs") != std::string::npos)
            starts.insert(std::stoull(line, nullptr, 16));
    return starts;
}

// The pair's b receives from an SRQ of eight entries.
class Srq : public LinkTest
{
protected:
    void post(uint64_t first, size_t count, const Sges &sges = {}) const
    {
        must(try_receive(srq.get(), receives(first, count, sges)).error);
    }

    void consume(uint64_t first, size_t count) const
    {
        for (uint64_t id = first; id < first + count; id++) {
            pair.a.run(Send::message(id));
            pair.b.received.expect(id);
        }
    }

    int modify(int mask, ibv_srq_attr attr) const { return ibv_modify_srq(srq.get(), &attr, mask); }

    const Owned<ibv_srq> srq = far.create_srq(7, 2);
    Pair pair{ends, {}, {.srq = srq.get()}, {}};
};
ON_BOTH_LINKS(Srq);

TEST_P(Srq, ServesItsQpsInTheOrderOfPosting)
{
    const Pair other(ends, {}, {.srq = srq.get()}, {});
    const Buffer from = filled(), to = far.blank();

    for (uint64_t id = 0; id < 20; id++) {
        const Pair &next = id % 3 ? pair : other;

        scribble(from.bytes());
        post(id, 1, {to.sge(0, 100), to.sge(100)});
        next.a.run(Send::message(id, {from.sge()}));
        EXPECT_EQ(next.b.received.expect(id).qp_num, next.b.number());
        EXPECT_TRUE(same(to.bytes(), from.bytes()));
    }
}

TEST_P(Srq, ServesDatagrams)
{
    const Pair ud(ends, {.type = IBV_QPT_UD}, {.type = IBV_QPT_UD, .srq = srq.get()}, {});
    const auto ah = create_ah(far);
    const Buffer from = filled(100), to = far.blank();

    post(1, 1, {to.sge()});
    ud.a.run(Send::message(2, {from.sge()}).to(ah.get(), ud.b.number()));
    ud.b.received.expect(1);
    EXPECT_TRUE(same(to.bytes(sizeof(ibv_grh), 100), from.bytes()));
}

TEST_P(Srq, AnEmptyOneMakesTheSenderWait)
{
    const uint64_t naks = counter("rnr_naks_sent");

    pair.a.post(Send::message(1));
    await("an RNR NAK", [&] { return counter("rnr_naks_sent") > naks; });
    post(2, 1);
    pair.b.received.expect(2);
    pair.a.sent.expect(1);
}

TEST_P(Srq, RefusesBadPostsAndKeepsTheRest)
{
    const Buffer buffer = blank();
    const ibv_srq_attr attr = query(srq.get());

    EXPECT_EQ(attr.max_wr, 8);
    EXPECT_GE(attr.max_sge, 2);
    EXPECT_EQ(attr.srq_limit, 0);
    EXPECT_EQ(try_receive(pair.b.get(), receives(100, 1)), Posted(EINVAL, 100));
    EXPECT_EQ(try_receive(srq.get(), {{1, {}}, {100, Sges(attr.max_sge + 1, buffer.sge())}}),
              Posted(EINVAL, 100));
    EXPECT_EQ(try_receive(srq.get(), receives(2, 9)), Posted(ENOMEM, 9));
    consume(1, 1);
    post(9, 1);
    consume(2, 8);
}

TEST_P(Srq, CannotBeDestroyedWhileAttached)
{
    ASSERT_EQ(ibv_destroy_srq(srq.get()), EBUSY);
    post(1, 1);
    consume(1, 1);
}

TEST_P(Srq, ResizingKeepsWhatIsPosted)
{
    post(1, 6);
    consume(1, 5);
    post(7, 7);
    must(modify(IBV_SRQ_MAX_WR, {.max_wr = 16}));
    EXPECT_EQ(query(srq.get()).max_wr, 16);
    EXPECT_EQ(try_receive(srq.get(), receives(14, 9)), Posted(ENOMEM, 22));
    consume(6, 12);

    EXPECT_EQ(modify(IBV_SRQ_MAX_WR, {.max_wr = 2}), EINVAL);
    EXPECT_EQ(modify(IBV_SRQ_MAX_WR, {.max_wr = limits().orig_attr.max_srq_wr + 1U}), EINVAL);
    must(modify(IBV_SRQ_MAX_WR, {.max_wr = 4}));
    EXPECT_EQ(try_receive(srq.get(), receives(22, 1)), Posted(ENOMEM, 22));
    consume(18, 4);
}

TEST_P(Srq, TheLimitEventFiresOncePerArming)
{
    EXPECT_EQ(modify(IBV_SRQ_LIMIT, {.srq_limit = 9}), EINVAL);
    for (int arming = 0; arming < 2; arming++) {
        post(1, 6);
        must(modify(IBV_SRQ_LIMIT, {.srq_limit = 4}));
        consume(1, 2);
        EXPECT_EQ(query(srq.get()).srq_limit, 4);
        expect_no_event();
        consume(3, 1);
        expect_events({{IBV_EVENT_SRQ_LIMIT_REACHED, srq.get()}});
        EXPECT_EQ(query(srq.get()).srq_limit, 0);
        consume(4, 3);
        expect_no_event();
    }
}

TEST_P(Srq, AQpInErrReachesItsLastWqeAndFlushesNothing)
{
    const Pair other(ends, {}, {.srq = srq.get()}, {});

    post(1, 2);
    other.b.move_to(IBV_QPS_ERR);
    expect_events({{IBV_EVENT_QP_LAST_WQE_REACHED, other.b.get()}});
    other.b.move_to(IBV_QPS_ERR);
    other.b.run(Send::message(3), flushed);
    other.b.received.expect_empty();
    consume(1, 2);
    expect_no_event();
}

TEST_P(Srq, AFailedReceiveCompletesBeforeTheLastWqeEvent)
{
    const Pair other(ends, {}, {.srq = srq.get()}, {});
    const Buffer from = filled();
    ibv_wc wc{};

    post(1, 2);
    other.a.post(Send::message(3, {from.sge()}));
    while (next_event(far.context).type != IBV_EVENT_QP_LAST_WQE_REACHED)
        continue;
    ASSERT_EQ(ibv_poll_cq(other.b.received.get(), 1, &wc), 1);
    EXPECT_EQ(wc.wr_id, 1);
    EXPECT_EQ(wc.status, IBV_WC_LOC_LEN_ERR);
    consume(2, 1);
}

TEST_P(Srq, KeysAreThoseOfItsOwnPd)
{
    const auto other_pd = own(ibv_alloc_pd(far.context));
    const Pair other({pd, other_pd.get()}, {}, {.srq = srq.get()}, {});
    const Buffer from = filled(), to = far.blank();

    post(1, 1, {to.sge()});
    other.a.run(Send::message(2, {from.sge()}));
    other.b.received.expect(1);
    EXPECT_TRUE(same(to.bytes(), from.bytes()));
}

TEST_P(Srq, AStrayWriteToItsProducerIndexRaisesSrqErr)
{
    const auto known = mapped_rings();
    const auto broken = far.create_srq(8);
    auto added = mapped_rings();
    std::erase_if(added, [&](uintptr_t start) { return known.contains(start); });
    ASSERT_EQ(added.size(), 1);
    const Pair other(ends, {}, {.srq = broken.get()}, {.timeout = 12});
    auto *record = reinterpret_cast<sluice_ring_record *>(*added.begin());

    const uint32_t start = record->producer;
    must(try_receive(broken.get(), receives(1, 2)).error);
    EXPECT_EQ(record->producer, start + 2);
    record->producer += 100;
    other.a.post(Send::message(3));
    expect_events({{IBV_EVENT_SRQ_ERR, broken.get()},
                   {IBV_EVENT_QP_FATAL, other.b.get()},
                   {IBV_EVENT_QP_LAST_WQE_REACHED, other.b.get()}});
    EXPECT_NE(other.a.sent.next().status, IBV_WC_SUCCESS);
    other.b.received.expect_empty();
    post(4, 1);
    consume(4, 1);
}

TEST_P(Srq, TheExtendedCallCreatesOnlyBasicOnes)
{
    ibv_srq_init_attr_ex init{.srq_context = this,
                              .attr = {.max_wr = 3, .max_sge = 1},
                              .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
                              .srq_type = IBV_SRQT_BASIC,
                              .pd = far.pd};
    const auto basic = own(ibv_create_srq_ex(far.context, &init));
    const Pair other(ends, {}, {.srq = basic.get()}, {});

    EXPECT_EQ(init.attr.max_wr, 4);
    EXPECT_EQ(basic->srq_context, this);
    must(try_receive(basic.get(), receives(1, 1)).error);
    other.a.run(Send::message(2));
    other.b.received.expect(1);
    for (const ibv_srq_type type : {IBV_SRQT_XRC, IBV_SRQT_TM}) {
        init.srq_type = type;
        EXPECT_EQ(refusal(ibv_create_srq_ex(far.context, &init)),
                  type == IBV_SRQT_XRC ? EINVAL : EOPNOTSUPP);
    }
}

} // namespace
} // namespace sluice::test
