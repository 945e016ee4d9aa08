// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Memory that the adapter has for itself.
#include <support/fixture.h>

namespace sluice::test
{
namespace
{

class DeviceMemory : public LinkTest
{
protected:
    static ibv_dm *try_allocate(ibv_context *context, size_t length, uint32_t alignment = 0)
    {
        ibv_alloc_dm_attr init{.length = length, .log_align_req = alignment};

        return ibv_alloc_dm(context, &init);
    }

    static std::vector<uint8_t> content(ibv_dm *dm, size_t offset, size_t length)
    {
        std::vector<uint8_t> bytes(length);

        must(ibv_memcpy_from_dm(bytes.data(), dm, offset, length));
        return bytes;
    }

    static constexpr unsigned zero_based = all_access | IBV_ACCESS_ZERO_BASED;
};
ON_BOTH_LINKS(DeviceMemory);

TEST_P(DeviceMemory, IsTheSourceAndTheTargetOfTransfers)
{
    constexpr uint32_t size = 70000, offset = 1000;
    const Pair pair(ends);
    const Buffer data = filled(size), found = blank();
    const auto near = own(try_allocate(context, size));
    const auto distant = own(try_allocate(far.context, offset + size + 8));
    const auto from = own(ibv_reg_dm_mr(pd, near.get(), 0, size, zero_based));
    const auto to = own(ibv_reg_dm_mr(far.pd, distant.get(), offset, size, zero_based));

    must(ibv_memcpy_to_dm(near.get(), 0, &data.word(), size));
    pair.a.run(Send::write(1, {{0, size, from->lkey}}, {0, to->rkey}));
    pair.a.run(Send::fetch_add(2, found.sge(0, 8), {16, to->rkey}, 1));
    EXPECT_EQ(found.word(), data.word(2)++);
    pair.a.run(Send::write(3, {{0, 8, from->lkey}}, {size - 7, to->rkey}), IBV_WC_REM_ACCESS_ERR);
    expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});

    auto all = content(distant.get(), 0, offset + size + 8);

    EXPECT_TRUE(untouched(Bytes(all).first(offset)) && untouched(Bytes(all).last(8)));
    EXPECT_TRUE(same(Bytes(all).subspan(offset, size), data.bytes()));
    EXPECT_EQ(ibv_free_dm(distant.get()), EBUSY);
}

TEST_P(DeviceMemory, RunsOutAndComesBackZeroed)
{
    const size_t size = limits().max_dm_size;
    const Buffer data = filled();
    const auto other = open_device(name);
    const auto most = own(try_allocate(context, size - page));

    EXPECT_EQ(size, std::stoull(read_file("/sys/module/sluice/parameters/dm_size")));
    for (int round = 0; round < 2; round++) {
        const auto rest = own(try_allocate(other.get(), page));
        auto fresh = content(rest.get(), 0, page);

        EXPECT_TRUE(untouched(fresh));
        must(ibv_memcpy_to_dm(rest.get(), 0, &data.word(), page));
        EXPECT_EQ(refusal(try_allocate(context, 4)), ENOMEM);
    }
}

TEST_P(DeviceMemory, BadSizesAndRangesAreRefused)
{
    const auto dm = own(try_allocate(context, 102, 6));
    std::array<uint8_t, 104> bytes{};

    EXPECT_EQ(refusal(try_allocate(context, 0)), EINVAL);
    EXPECT_EQ(refusal(try_allocate(context, limits().max_dm_size + 1)), EINVAL);
    EXPECT_EQ(refusal(try_allocate(context, 64, 40)), EINVAL);
    EXPECT_EQ(ibv_memcpy_to_dm(dm.get(), 0, bytes.data(), 104), EFAULT);
    EXPECT_EQ(ibv_memcpy_from_dm(bytes.data(), dm.get(), UINT64_MAX - 3, 8), EFAULT);
    EXPECT_EQ(ibv_memcpy_to_dm(dm.get(), 2, bytes.data(), 4), EINVAL);
    EXPECT_EQ(ibv_memcpy_from_dm(bytes.data(), dm.get(), 0, 3), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_dm_mr(pd, dm.get(), 0, 102, all_access)), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_dm_mr(pd, dm.get(), 4, 102, zero_based)), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_dm_mr(pd, dm.get(), 0, 102, zero_based | on_demand)), EINVAL);
    EXPECT_EQ(ibv_import_dm(context, dm->handle + 1000), nullptr);
}

TEST_P(DeviceMemory, IsSharedWithAContextThatImportsIt)
{
    const Buffer data = filled();
    const auto dm = own(try_allocate(context, page));
    const auto twin = own(ibv_import_device(dup(context->cmd_fd)));
    ibv_dm *imported = ibv_import_dm(twin.get(), dm->handle);

    ASSERT_NE(imported, nullptr);
    must(ibv_memcpy_to_dm(imported, 0, &data.word(), page));
    EXPECT_EQ(ibv_memcpy_to_dm(imported, page, &data.word(), 4), EFAULT);
    ibv_unimport_dm(imported);

    auto seen = content(dm.get(), 0, page);

    EXPECT_TRUE(same(seen, data.bytes()));
}

} // namespace
} // namespace sluice::test
