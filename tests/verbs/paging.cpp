// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Every operation on regions that are paged on demand, and prefetching.
#include <support/fixture.h>

#include <support/pages.h>
#include <support/process.h>

namespace sluice::test
{
namespace
{

// Not a whole number of packets or of pages, and more than one burst.
constexpr size_t size = 300001;
constexpr size_t grh = 40;

class Paging : public LinkTest
{
protected:
    // What `rdma statistic` says of the device's only on-demand MR.
    uint64_t statistic(const std::string &label) const
    {
        const std::string file = "/run/mr-statistics";

        run_command({"sh", "-c", R"(rdma -j statistic show mr | tr } '\n' | grep -w "$0" >"$1")",
                     name.c_str(), file.c_str()});
        return number_after(label + "\":", file);
    }

    int advise(ibv_advise_mr_advice advice, ibv_sge range,
               uint32_t flags = IBV_ADVISE_MR_FLAG_FLUSH) const
    {
        return ibv_advise_mr(pd, advice, flags, &range, 1);
    }

    // Neither a loss nor a refusal is forgiven.
    const Pair pair{ends, {}, {.timeout = 0, .retries = 0, .rnr_retries = 0}};
};
ON_BOTH_LINKS(Paging);

TEST_P(Paging, IsAdvertised)
{
    constexpr uint32_t ud = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_SRQ_RECV;
    constexpr uint32_t rc =
        ud | IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
    const ibv_odp_caps caps = limits().odp_caps;

    EXPECT_EQ(caps.general_caps, IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT);
    EXPECT_EQ(caps.per_transport_caps.rc_odp_caps & rc, rc);
    EXPECT_EQ(caps.per_transport_caps.ud_odp_caps, ud);
}

TEST_P(Paging, WritesAndReads)
{
    const Buffer from = filled(size, on_demand), back = blank(size, on_demand);
    const Buffer to = far.blank(size + 3, on_demand), zeros = far.blank(size, on_demand);

    pair.a.post_all({Send::write(1, {from.sge(0, 5000), from.sge(5000)}, to.remote(3)),
                     Send::read(2, {back.sge(0, 70001), back.sge(70001)}, to.remote(3)),
                     Send::message(3).with_flags(IBV_SEND_FENCE)});
    pair.a.sent.expect_all({{1}, {2}, {3, IBV_WC_RNR_RETRY_EXC_ERR}});
    EXPECT_TRUE(same(to.bytes(3), from.bytes()));
    EXPECT_TRUE(same(back.bytes(), from.bytes()));

    pair.reconnect({.timeout = 0});
    pair.a.run(Send::read(4, {back.sge()}, zeros.remote()));
    EXPECT_TRUE(untouched(back.bytes()));
}

TEST_P(Paging, SendsInOrderToAQueueOfItsOwnAndToAnSrq)
{
    constexpr size_t count = 8;
    const auto srq = far.create_srq(count);
    const Pair shared(ends, {}, {.srq = srq.get()}, {.timeout = 0, .rnr_retries = 0});

    for (const Pair *each : {&pair, &shared}) {
        const Buffer from = filled(count * size, on_demand);
        const Buffer to = far.blank(count * size, on_demand);
        std::vector<Send> sends;

        for (size_t i = 0; i < count; i++) {
            const Receive receive{i, {to.sge(i * size, size)}};

            must(each == &shared ? try_receive(srq.get(), {receive}).error
                                 : try_receive(pair.b.get(), {receive}).error);
            sends.push_back(Send::message(i, {from.sge(i * size, size)}).with_imm(i));
        }
        each->a.post_all(sends);
        for (size_t i = 0; i < count; i++) {
            const ibv_wc wc = each->b.received.expect(i);

            EXPECT_EQ(wc.imm_data, i);
            EXPECT_EQ(wc.byte_len, size);
            EXPECT_TRUE(same(to.bytes(i * size, size), from.bytes(i * size, size)));
        }
        each->a.sent.expect_run(0, count);
    }
}

TEST_P(Paging, FaultsMeetLostRepeatedAndLatePackets)
{
    constexpr size_t length = 70001;
    const Pair lossy(ends);
    const Buffer from = blank(length, on_demand), back = blank(length, on_demand);
    const Buffer to = far.blank(length, on_demand), inbox = far.blank(length, on_demand);
    const Buffer found = blank(8, on_demand), sum = far.blank(8, on_demand);
    const Finally clear([&] {
        for (const Node *node : nodes)
            write_file(node->faults, "clear");
    });
    int seed = 0;

    for (const std::string fault : {"drop", "duplicate", "delay ms=2"})
        for (const auto &[file, qp] : {std::pair{faults, &lossy.a}, {far.faults, &lossy.b}})
            write_file(file, fault + " count=all percent=2 seed=" + std::to_string(++seed) +
                                 " qp=" + std::to_string(qp->number()));

    for (int round = 0; round < 10; round++) {
        for (const Buffer *each : {&from, &back, &to, &inbox, &found, &sum})
            map_anew(each->bytes());
        scribble(from.bytes());
        lossy.b.receive(5, {inbox.sge()});
        lossy.a.post_all({Send::write(1, {from.sge()}, to.remote()),
                          Send::fetch_add(2, found.sge(), sum.remote(), 3),
                          Send::read(3, {back.sge()}, to.remote()),
                          Send::message(4, {from.sge()})});
        lossy.a.sent.expect_run(1, 4);
        lossy.b.received.expect(5);
        ASSERT_TRUE(same(back.bytes(), from.bytes()) && same(inbox.bytes(), from.bytes()));
        ASSERT_EQ(found.word() + sum.word(), 3);
    }
}

TEST_P(Paging, AtomicsHappenOnce)
{
    const Buffer found = blank(4 * system_page, on_demand), sum = far.blank(page, on_demand);
    Send store = Send::write(3, {found.sge(3 * system_page, 8)}, sum.remote());

    pair.a.post_all({Send::fetch_add(0, found.sge(0, 8), sum.remote(), 5),
                     Send::fetch_add(1, found.sge(system_page, 8), sum.remote(), 7),
                     Send::compare_swap(2, found.sge(2 * system_page, 8), sum.remote(), 12, 99)});
    pair.a.sent.expect_run(0, 3);
    EXPECT_EQ(found.word(system_page / 8), 5);
    EXPECT_EQ(found.word(2 * system_page / 8), 12);
    EXPECT_EQ(sum.word(), 99);

    map_anew(sum.bytes());
    found.word(3 * system_page / 8) = 42;
    store.wr.opcode = IBV_WR_ATOMIC_WRITE;
    pair.a.run(store);
    EXPECT_EQ(sum.word(), 42);
}

TEST_P(Paging, LosesNoDatagramAndNoUnreliableMessage)
{
    constexpr size_t count = 12, length = 3000;
    const uint64_t drops = counter("unreliable_drops");
    const auto ah = create_ah(far);
    const auto srq = far.create_srq(count);

    for (const Shape &shape : {Shape{.type = IBV_QPT_UD}, Shape{.type = IBV_QPT_UC},
                               Shape{.type = IBV_QPT_UD, .srq = srq.get()}}) {
        const Pair unreliable(ends, {.type = shape.type}, shape, {});
        const size_t header = shape.type == IBV_QPT_UD ? grh : 0, slot = 5 * system_page;
        const Buffer from = filled(count * slot, on_demand);
        const Buffer to = far.blank(count * slot, on_demand);

        for (size_t i = 0; i < count; i++) {
            const Receive receive{i, {to.sge(i * slot + system_page - 100, header + length)}};
            const Send send = Send::message(i, {from.sge(i * slot + system_page - 2000, length)});

            must(shape.srq ? try_receive(shape.srq, {receive}).error
                           : try_receive(unreliable.b.get(), {receive}).error);
            unreliable.a.post(header ? send.to(ah.get(), unreliable.b.number()) : send);
        }
        for (size_t i = 0; i < count; i++) {
            unreliable.b.received.expect(i);
            EXPECT_TRUE(same(to.bytes(i * slot + system_page - 100 + header, length),
                             from.bytes(i * slot + system_page - 2000, length)));
        }
        unreliable.a.sent.expect_run(0, count);
    }
    EXPECT_EQ(counter("unreliable_drops"), drops);
}

TEST_P(Paging, EachMemberOfAGroupGetsOneCopy)
{
    const ibv_gid group{.raw = {0xff, 0x0e, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 17}};
    const Pair members(Ends{pd, far.pd}, {.type = IBV_QPT_UD});
    const Buffer from = filled(1000, on_demand), near = blank(page, on_demand);
    const Buffer distant = far.blank(page, on_demand);
    ibv_ah_attr address = own_address(context, ipv6);

    address.dlid = group_lid;
    address.grh.dgid = group;

    const auto ah = own(ibv_create_ah(pd, &address));

    for (const auto &[qp, to] : {std::pair{&members.a, &near}, {&members.b, &distant}}) {
        must(ibv_attach_mcast(qp->get(), &group, group_lid));
        qp->receive_all(receives(1, 3, {to->sge()}));
    }
    members.a.run(Send::message(1, {from.sge()}).to(ah.get(), 0xffffff));
    members.a.run(Send::message(2).to(ah.get(), 0xffffff));
    for (const auto &[qp, to] : {std::pair{&members.a, &near}, {&members.b, &distant}}) {
        EXPECT_EQ(qp->received.expect(1).byte_len, grh + 1000);
        EXPECT_EQ(qp->received.expect(2).byte_len, grh);
        EXPECT_TRUE(same(to->bytes(grh, 1000), from.bytes()));
        must(ibv_detach_mcast(qp->get(), &group, group_lid));
    }
}

TEST_P(Paging, AnImplicitRegionCoversTheStackTheHeapAndNothingOfTheKernels)
{
    const auto here = own(ibv_reg_mr(pd, nullptr, SIZE_MAX, on_demand));
    const auto there = own(ibv_reg_mr(far.pd, nullptr, SIZE_MAX, on_demand));
    std::array<uint8_t, 10000> stack{};
    std::vector<uint8_t> heap(stack.size());
    const ibv_sge from{reinterpret_cast<uintptr_t>(stack.data()), stack.size(), here->lkey};
    const auto target = reinterpret_cast<uintptr_t>(heap.data());

    scribble(stack);
    pair.a.run(Send::write(1, {from}, {target, there->rkey}));
    EXPECT_TRUE(same(heap, stack));

    for (const uint64_t address : {uint64_t{0}, target | uint64_t{2} << 56, 0xffffffff81000000}) {
        pair.a.run(Send::read(2, {from}, {address, there->rkey}), IBV_WC_REM_ACCESS_ERR);
        expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});
        pair.reconnect();
    }
    EXPECT_EQ(refusal(ibv_reg_mr(pd, nullptr, SIZE_MAX, on_demand | IBV_ACCESS_HUGETLB)), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_mr(pd, stack.data(), SIZE_MAX / 2, on_demand)), EFAULT);
}

TEST_P(Paging, AWindowFollowsItsRegionsPages)
{
    const Buffer from = filled(), to = far.blank(3 * system_page, on_demand);
    const auto window = own(ibv_alloc_mw(far.pd, IBV_MW_TYPE_2));
    const uint32_t key = ibv_inc_rkey(window->rkey);

    pair.b.run(Send::bind(
        1, window.get(), key,
        {to.mr(), to.addr(system_page), page, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED}));
    for (int round = 0; round < 2; round++) {
        map_anew(to.bytes());
        pair.a.run(Send::write(2, {from.sge()}, {0, key}));
        EXPECT_TRUE(same(to.bytes(system_page, page), from.bytes()));
    }
}

TEST_P(Paging, ARegionChangesBetweenPinnedAndPaged)
{
    const Buffer from = filled(system_page), to = far.blank(system_page);

    for (const unsigned access : {on_demand, all_access, on_demand}) {
        map_anew(to.bytes());
        ASSERT_EQ(ibv_rereg_mr(to.mr(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, access),
                  0);
        if (access == on_demand)
            map_anew(to.bytes());
        pair.a.run(Send::write(1, {from.sge()}, to.remote()));
        EXPECT_TRUE(same(to.bytes(), from.bytes()));
    }
}

TEST_P(Paging, AHoleOrAMissingRightFailsItsQpAlone)
{
    const Buffer good = filled(3 * system_page), far_good = far.share(good);
    const Buffer bad = blank(3 * system_page, on_demand);
    const auto far_bad = own(ibv_reg_mr(far.pd, &bad.word(), 3 * system_page, on_demand));
    const Bytes middle = bad.bytes(system_page, system_page);
    const Remote remote{bad.addr(), far_bad->rkey}, word{bad.addr(system_page), far_bad->rkey};
    const Pair victim(ends);
    const auto expect = [&](const Send &send, ibv_wc_status status, Where where = {}) {
        victim.a.run(send, status, where);
        if (status == IBV_WC_REM_ACCESS_ERR)
            expect_events({{IBV_EVENT_QP_ACCESS_ERR, victim.b.get()}}, where);
        victim.reconnect();
        pair.a.run(Send::write(0, {good.sge(0, 8)}, far_good.remote(8)), IBV_WC_SUCCESS, where);
    };

    for (const int rights : {PROT_READ | PROT_WRITE, PROT_READ, PROT_NONE, -1}) {
        const bool readable = rights > PROT_NONE, writable = readable && (rights & PROT_WRITE);

        must(rights < 0 ? munmap(middle.data(), middle.size())
                        : mprotect(middle.data(), middle.size(), rights));
        expect(Send::write(1, {good.sge()}, remote),
               writable ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
        expect(Send::fetch_add(2, good.sge(0, 8), word, 1),
               writable ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
        expect(Send::read(3, {good.sge()}, remote),
               readable ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
        expect(Send::write(4, {bad.sge()}, far_good.remote()),
               readable ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR);
        expect(Send::read(5, {bad.sge()}, far_good.remote()),
               writable ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR);
        victim.b.receive(6, {{bad.addr(), bad.sge().length, far_bad->lkey}});
        victim.a.run(Send::message(6, {good.sge()}), writable ? IBV_WC_SUCCESS : IBV_WC_REM_OP_ERR);
        victim.b.received.expect(6, writable ? IBV_WC_SUCCESS : IBV_WC_LOC_PROT_ERR);
        victim.reconnect();
    }
    map_anew(middle);
    expect(Send::write(7, {good.sge()}, remote), IBV_WC_SUCCESS);
}

TEST_P(Paging, AReadMeetsItsHoleThoughThePacketsBeforeThatAreLate)
{
    const Buffer to = blank(2 * page), from = far.filled(2 * system_page, on_demand);
    const Finally clear([&] {
        for (const Node *node : nodes)
            write_file(node->faults, "clear");
    });

    must(mprotect(from.bytes(system_page).data(), system_page, PROT_NONE));
    pair.reconnect({.timeout = 0});
    pair.a.run(Send::read(1, {to.sge(0, 1)}, from.remote()));
    // The direct link finds the hole only when it is asked again, as it reads only what is placed.
    if (on_wire())
        write_file(far.faults, "drop skip=1 count=all qp=" + std::to_string(pair.b.number()));
    write_file(faults, "delay only=replies ms=500 qp=" + std::to_string(pair.a.number()));
    pair.a.run(Send::read(2, {to.sge()}, from.remote(system_page - page)), IBV_WC_REM_ACCESS_ERR);
    if (on_wire())
        expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});
}

TEST_P(Paging, AReadIntoAbsentPagesStillMeetsItsErrors)
{
    const Buffer to = blank(3 * system_page, on_demand), own = filled();
    const Buffer from = far.filled(3 * system_page, on_demand), good = far.filled();

    // The hole shows only when the READ is asked for again, or while its answer is being dropped.
    must(mprotect(from.bytes(2 * system_page).data(), system_page, PROT_NONE));
    pair.a.run(Send::read(1, {to.sge()}, from.remote()), IBV_WC_REM_ACCESS_ERR);
    if (pair.b.state() == IBV_QPS_ERR)
        expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});

    // The READ succeeds only if its page comes before the WRITE has failed the responder.
    map_anew(to.bytes());
    pair.reconnect({.timeout = 0});
    pair.a.post_all({Send::read(2, {to.sge(0, page)}, good.remote()),
                     Send::write(3, {own.sge()}, {0, good.mr()->rkey})});

    const ibv_wc_status status = pair.a.sent.next().status;

    EXPECT_TRUE(status == IBV_WC_SUCCESS || status == IBV_WC_RETRY_EXC_ERR) << status;
    pair.a.sent.expect(3, status ? flushed : IBV_WC_REM_ACCESS_ERR);
    expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});
}

TEST_P(Paging, FaultsInvalidationsAndPrefetchesAreCounted)
{
    const Buffer own = blank(16 * system_page, on_demand), other = far.filled(16 * system_page);
    const auto pages = [&](size_t first, size_t count) {
        return own.sge(first * system_page, count * system_page);
    };

    must(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, pages(0, 3)));
    EXPECT_NE(frame_of(&own.bytes()[2 * system_page]), 0);
    own.bytes()[5 * system_page] = 1;
    must(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, pages(3, 13)));
    EXPECT_EQ(frame_of(&own.bytes()[4 * system_page]), 0);
    pair.a.run(Send::read(1, {pages(0, 5)}, other.remote()));
    must(madvise(&own.word(), 16 * system_page, MADV_DONTNEED));
    EXPECT_EQ(statistic("page_prefetch"), 4);
    EXPECT_EQ(statistic("page_faults"), 2);
    EXPECT_EQ(statistic("page_invalidations"), 6);

    must(advise(IBV_ADVISE_MR_ADVICE_PREFETCH, pages(15, 1), 0));
    await("the prefetch", [&] { return statistic("page_prefetch") == 5; });
}

TEST_P(Paging, BadAdviceIsRefused)
{
    constexpr auto read = IBV_ADVISE_MR_ADVICE_PREFETCH;
    const Buffer paged = blank(2 * system_page, IBV_ACCESS_ON_DEMAND), pinned = blank();
    const auto other_pd = own(ibv_alloc_pd(context));
    const Buffer foreign(other_pd.get(), page, on_demand);
    Sges many(5000, paged.sge(0, 1));

    EXPECT_EQ(advise(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, paged.sge()), EPERM);
    EXPECT_EQ(advise(read, pinned.sge()), EINVAL);
    EXPECT_EQ(advise(read, foreign.sge()), EFAULT);
    EXPECT_EQ(advise(read, paged.sge(1, 2 * system_page)), EFAULT);
    EXPECT_EQ(advise(read, paged.sge(), 2), EINVAL);
    EXPECT_EQ(advise(static_cast<ibv_advise_mr_advice>(3), paged.sge()), EOPNOTSUPP);

    must(mprotect(&paged.bytes()[system_page], system_page, PROT_NONE));
    many.back() = paged.sge();
    EXPECT_EQ(ibv_advise_mr(pd, read, 0, many.data(), many.size()), 0);
    EXPECT_EQ(advise(read, paged.sge()), EFAULT);
    many.back() = pinned.sge();
    EXPECT_EQ(ibv_advise_mr(pd, read, 0, many.data(), many.size()), EINVAL);
}

} // namespace
} // namespace sluice::test
