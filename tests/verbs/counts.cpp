// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// As many objects of a kind as the device reports, and then one more.
#include <support/fixture.h>

namespace sluice::test
{
namespace
{

class HeavySlowCount : public DeviceTest
{
protected:
    // Each queue is a mapping.
    HeavySlowCount() { write_file(map_limit_, "1048576"); }
    ~HeavySlowCount() override { write_file(map_limit_, old_map_limit_); }

    template <class Create>
    static void exhaust(size_t limit, Create create)
    {
        std::vector<decltype(own(create()))> objects;

        while (auto *created = create()) {
            objects.emplace_back(created);
            ASSERT_LE(objects.size(), limit);
        }
        EXPECT_EQ(errno, ENOMEM);
        ASSERT_EQ(objects.size(), limit);
        objects.pop_back();
        objects.push_back(own(create()));
        EXPECT_EQ(refusal(create()), ENOMEM);
    }

    const ibv_device_attr most = limits().orig_attr;

private:
    const std::string map_limit_ = "/proc/sys/vm/max_map_count";
    const std::string old_map_limit_ = read_file(map_limit_);
};

TEST_F(HeavySlowCount, OfPds)
{
    // The fixture has one.
    exhaust(most.max_pd - 1, [&] { return ibv_alloc_pd(context); });
}

TEST_F(HeavySlowCount, OfCqs)
{
    exhaust(most.max_cq, [&] { return ibv_create_cq(context, 1, nullptr, nullptr, 0); });
}

TEST_F(HeavySlowCount, OfSrqs)
{
    ibv_srq_init_attr init{.attr = {.max_wr = 1, .max_sge = 1}};

    exhaust(most.max_srq, [&] { return ibv_create_srq(pd, &init); });
}

TEST_F(HeavySlowCount, OfQps)
{
    const Cq cq(context);
    ibv_qp_init_attr init{
        .send_cq = cq.get(), .recv_cq = cq.get(), .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};

    exhaust(most.max_qp, [&] { return ibv_create_qp(pd, &init); });
}

} // namespace
} // namespace sluice::test
