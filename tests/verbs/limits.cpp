// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The device's limits, one past each, and the sizes that users bring. Suites whose names
// contain "Heavy" run on the stock kernel, as the debug kernel would take too long.
#include <support/fixture.h>

#include <deque>

namespace sluice::test
{
namespace
{

constexpr size_t gib = 1UL << 30;

using Limit = DeviceTest;

TEST_F(Limit, AreReported)
{
    const ibv_device_attr attr = limits().orig_attr;
    ibv_port_attr port_attr{};

    EXPECT_EQ(attr.max_sge, 32);
    EXPECT_EQ(attr.max_sge_rd, 32);
    EXPECT_EQ(attr.max_srq_sge, 32);
    EXPECT_EQ(attr.max_qp_wr, 32768);
    EXPECT_EQ(attr.max_srq_wr, 32768);
    EXPECT_EQ(attr.max_cqe, 1 << 20);
    EXPECT_EQ(attr.max_qp_rd_atom, 128);
    EXPECT_EQ(attr.max_qp_init_rd_atom, 128);
    EXPECT_GE(attr.max_mr_size, 2 * gib);
    EXPECT_GE(attr.max_mr, 200000);
    EXPECT_NE(attr.atomic_cap, IBV_ATOMIC_NONE);
    must(ibv_query_port(context, port, &port_attr));
    EXPECT_EQ(port_attr.max_msg_sz, gib);
    EXPECT_EQ(port_attr.active_mtu, IBV_MTU_4096);
    EXPECT_EQ(ibv_query_port(context, port + 1, &port_attr), EINVAL);
}

TEST_F(Limit, WhatIsMissingIsNeitherAdvertisedNorGranted)
{
    const ibv_device_attr_ex attr = limits();
    const Cq cq(context);
    ibv_qp_init_attr raw{.send_cq = cq.get(),
                         .recv_cq = cq.get(),
                         .cap = {1, 1, 1, 1},
                         .qp_type = IBV_QPT_RAW_PACKET};
    ibv_cq_init_attr_ex tagged{.cqe = 1, .wc_flags = IBV_WC_EX_WITH_TM_INFO};

    EXPECT_EQ(attr.orig_attr.device_cap_flags & IBV_DEVICE_AUTO_PATH_MIG, 0);
    EXPECT_EQ(refusal(ibv_create_qp(pd, &raw)), EOPNOTSUPP);
    EXPECT_EQ(refusal(ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &tagged))), EOPNOTSUPP);
}

TEST_F(Limit, OfAQp)
{
    using Field = uint32_t ibv_qp_cap::*;
    const Cq cq(context);
    const std::array<std::pair<Field, uint32_t>, 5> most{{{&ibv_qp_cap::max_send_wr, 32768},
                                                          {&ibv_qp_cap::max_recv_wr, 32768},
                                                          {&ibv_qp_cap::max_send_sge, 32},
                                                          {&ibv_qp_cap::max_recv_sge, 32},
                                                          {&ibv_qp_cap::max_inline_data, 1024}}};

    for (const auto &[field, limit] : most)
        for (const uint32_t size : {limit, limit + 1, ~0U}) {
            ibv_qp_init_attr init{.send_cq = cq.get(),
                                  .recv_cq = cq.get(),
                                  .cap = {1, 1, 1, 1},
                                  .qp_type = IBV_QPT_RC};

            init.cap.*field = size;
            EXPECT_EQ(refusal(ibv_create_qp(pd, &init)), size == limit ? 0 : EINVAL) << size;
            EXPECT_EQ(init.cap.*field, size);
        }
}

TEST_F(Limit, OfAnSrq)
{
    const auto create = [&](uint32_t wrs, uint32_t sges) {
        ibv_srq_init_attr init{.attr = {.max_wr = wrs, .max_sge = sges}};
        return refusal(ibv_create_srq(pd, &init));
    };

    EXPECT_EQ(create(32768, 1), 0);
    EXPECT_EQ(create(32769, 1), EINVAL);
    EXPECT_EQ(create(1, 32), 0);
    EXPECT_EQ(create(1, 33), EINVAL);
    EXPECT_EQ(create(0, 1), EINVAL);
}

TEST_F(Limit, OfACq)
{
    for (const int entries : {(1 << 20) + 1, INT_MAX, 0, -1})
        EXPECT_EQ(refusal(ibv_create_cq(context, entries, nullptr, nullptr, 0)), EINVAL) << entries;
    for (const int vector : {context->num_comp_vectors, -1})
        EXPECT_EQ(refusal(ibv_create_cq(context, 1, nullptr, nullptr, vector)), EINVAL) << vector;
}

TEST_F(Limit, OfAnAddress)
{
    ibv_ah_attr address = own_address(far.context, ipv6);

    address.port_num = port + 1;
    EXPECT_EQ(refusal(ibv_create_ah(pd, &address)), EINVAL);
    address.port_num = port;
    address.grh.sgid_index = 100;
    EXPECT_NE(refusal(ibv_create_ah(pd, &address)), 0);
}

TEST_F(Limit, AnAddressOnRoceIsGlobal)
{
    ibv_ah_attr address = own_address(far.context);

    address.is_global = 0;
    EXPECT_EQ(refusal(ibv_create_ah(pd, &address)), EINVAL);
}

TEST_F(Limit, AnObjectInUseCannotBeDestroyed)
{
    const Pair pair(ends);

    ASSERT_EQ(ibv_destroy_cq(pair.a.sent.get()), EBUSY);
    ASSERT_EQ(ibv_dealloc_pd(pd), EBUSY);
    pair.a.run(Send::write(1, {}, {}));
}

using HeavyObjects = DeviceTest;

TEST_F(HeavyObjects, OneMulticastAttachmentTooMany)
{
    const int limit = limits().orig_attr.max_total_mcast_qp_attach;
    const Qp qp(pd, {.type = IBV_QPT_UD});
    const auto change = [&](auto verb, int number) {
        const ibv_gid group{
            .raw = {0xff, 0x0e, static_cast<uint8_t>(number >> 8), static_cast<uint8_t>(number)}};
        return verb(qp.get(), &group, group_lid);
    };

    for (int number = 0; number <= limit; number++)
        ASSERT_EQ(change(ibv_attach_mcast, number), number < limit ? 0 : ENOMEM) << number;
    for (int number = 0; number < limit; number++)
        must(change(ibv_detach_mcast, number));
}

TEST_F(HeavyObjects, TheLargestCq)
{
    EXPECT_EQ(Cq(context, 1 << 20).get()->cqe, 1 << 20);
}

using HeavySlowObjects = DeviceTest;

TEST_F(HeavySlowObjects, TwoHundredThousandRegistrationsInARow)
{
    const Buffer from = filled(), to = far.blank();

    for (int i = 0; i < 200000; i++)
        ASSERT_EQ(refusal(ibv_reg_mr(far.pd, to.bytes().data(), page, all_access)), 0) << i;
    const auto last = own(ibv_reg_mr(far.pd, to.bytes().data(), page, all_access));
    Pair(ends).a.run(Send::write(1, {from.sge()}, {to.addr(), last->rkey}));
    EXPECT_TRUE(same(to.bytes(), from.bytes()));
}

using HeavySlowData = LinkTest;
ON_BOTH_LINKS(HeavySlowData);

TEST_P(HeavySlowData, AOneGibMessageInATwoGibRegion)
{
    constexpr size_t words_per_page = page / 8, pages = gib / page;
    const Pair pair(ends, {}, {.mtu = IBV_MTU_4096, .timeout = 20});
    const Buffer buffer = blank(2 * gib), theirs = far.share(buffer);
    ibv_wc wc{};
    auto sent = [&] { return ibv_poll_cq(pair.a.sent.get(), 1, &wc); };

    for (size_t i = 0; i < pages; i++)
        buffer.word(i * words_per_page + i % words_per_page) = i + 1;
    scribble(buffer.bytes(gib - page, page));
    pair.b.receive(1, {theirs.sge(gib)});
    pair.a.post(Send::message(2, {buffer.sge(0, gib)}));
    await("the message", sent, {}, 8 * patience);
    ASSERT_EQ(wc.status, IBV_WC_SUCCESS);
    EXPECT_EQ(pair.b.received.expect(1).byte_len, gib);
    EXPECT_TRUE(same(buffer.bytes(gib), buffer.bytes(0, gib)));

    // One byte more, and a sum that wraps 32 bits.
    for (const Sges &sges :
         {Sges{buffer.sge(0, gib + 1)}, Sges{buffer.sge(), buffer.sge(), buffer.sge(0, 8)}})
        Pair(ends).a.run(Send::write(3, sges, theirs.remote()), IBV_WC_LOC_LEN_ERR);
}

TEST_P(HeavySlowData, ACqHolds262144Completions)
{
    constexpr uint64_t depth = 32768, total = 262144;
    const Cq cq(far.context, total);
    std::deque<Pair> pairs;
    std::vector<Send> sends(depth, Send::message(0).unsignalled());

    sends.back() = Send::message(0);
    for (uint64_t first = 0; first < total; first += depth) {
        const Pair &pair =
            pairs.emplace_back(ends, Shape{.depth = depth}, Shape{.recv_cq = &cq, .depth = depth},
                               Path{.timeout = 20});

        pair.b.receive_all(receives(first, depth));
        pair.a.post_all(sends);
        pair.a.sent.expect(0);
    }
    expect_no_event();
    cq.expect_run(0, total);
    cq.expect_empty();
}

} // namespace
} // namespace sluice::test
