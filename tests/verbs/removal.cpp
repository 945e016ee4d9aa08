// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What a program sees when its device is taken away.
#include <support/fixture.h>

#include <support/pages.h>
#include <support/xrc.h>

#include <future>

namespace sluice::test
{
namespace
{

// The devices are extra ones, so that the guest's stay as they are.
class Removal : public testing::Test
{
protected:
    Removal()
    {
        run_command({"ip", "link", "add", "doomed0", "up", "type", "veth", "peer", "other0"});
        run_command({"ip", "link", "set", "other0", "up"});
        run_command({"ip", "address", "add", "198.51.100.1/24", "dev", "doomed0"});
        run_command({"ip", "address", "add", "198.51.100.2/24", "dev", "other0"});
    }
    ~Removal() override { run_command({"ip", "link", "del", "doomed0"}); }

    static Owned<ibv_context> add_device()
    {
        const bool infiniband = std::getenv("FAR_DEVICE") != nullptr;
        const char *type = infiniband ? "sluice-ib" : "sluice";

        run_command({"rdma", "link", "add", "doomed", "type", type, "netdev", "doomed0"});
        if (infiniband) {
            run_command({"rdma", "link", "add", "other", "type", type, "netdev", "other0"});
            write_file("/sys/class/infiniband/doomed/sluice/peer", "198.51.100.2");
            write_file("/sys/class/infiniband/other/sluice/peer", "198.51.100.1");
            activate_ports("doomed", "other");
        }
        return open_device("doomed");
    }
};

TEST_F(Removal, WakesEverySleeperAndFailsEveryVerb)
{
    const auto context = add_device();
    const auto pd = own(ibv_alloc_pd(context.get()));
    const auto channel = own(ibv_create_comp_channel(context.get()));
    const Cq idle(context.get(), 4, channel.get());
    const Pair pair(pd.get());
    const Buffer memory(pd.get(), 32 * page);
    const Send write = Send::write(1, {memory.sge(0, 16 * page)}, memory.remote(16 * page));
    ibv_wc wc{};

    pair.a.run(write);
    auto sleeper = std::async(std::launch::async, [&] {
        ibv_cq *cq = nullptr;
        void *cq_context = nullptr;

        return ibv_get_cq_event(channel.get(), &cq, &cq_context);
    });
    auto writer = std::async(std::launch::async, [&] {
        ibv_wc done{};
        int polled = 1;

        while (polled > 0 && !try_send(pair.a.get(), {write}).error)
            await("a completion or an error",
                  [&] { return (polled = ibv_poll_cq(pair.a.sent.get(), 1, &done)) != 0; });
    });

    run_command({"rdma", "link", "del", "doomed"});
    writer.get();
    EXPECT_EQ(sleeper.get(), -1);
    EXPECT_EQ(next_event(context.get()).type, IBV_EVENT_DEVICE_FATAL);
    EXPECT_EQ(try_send(pair.b.get(), {write}).error, EIO);
    EXPECT_EQ(try_receive(pair.b.get(), receives(1, 1)).error, EIO);
    EXPECT_LT(ibv_poll_cq(idle.get(), 1, &wc), 0);
    EXPECT_EQ(refusal(ibv_alloc_pd(context.get())), EIO);
}

// The core frees the newest object first, which here is the MR.
TEST_F(Removal, IsNoMistakeOfAStrictProgram)
{
    const auto context = add_device();
    const auto pd = own(ibv_alloc_pd(context.get()));

    write_file("/sys/class/infiniband/doomed/sluice/strict", "1");
    write_file("/proc/driver/sluice-findings", "clear");

    const Pair pair(pd.get());
    const Buffer memory(pd.get(), page);

    // It finds no receive, and so stays outstanding.
    pair.a.post(Send::message(1, {memory.sge()}));
    run_command({"rdma", "link", "del", "doomed"});
    run_command({"sluicectl", "findings"});
}

TEST_F(Removal, TakesASharedXrcTargetInMidMessage)
{
    const auto context = add_device(), second = open_device("doomed");
    const File file(memory_file(0));
    const auto pd = own(ibv_alloc_pd(context.get())), second_pd = own(ibv_alloc_pd(second.get()));
    const auto domain = own(try_open_domain(context.get(), file.fd));
    const auto shared = own(try_open_domain(second.get(), file.fd));
    const XrcPair pair(pd.get(), domain.get());
    const auto opened = own(try_open_target(shared.get(), pair.b.number()));
    const Inbox inbox(second_pd.get(), shared.get());
    const Buffer from(pd.get(), page), to(second_pd.get(), system_page, on_demand);
    const Hold hold(to.bytes());

    inbox.receive(1, {to.sge()});
    pair.a.post(Send::message(2, {from.sge()}).to_srq(inbox.number));
    hold.await_fault();
    run_command({"rdma", "link", "del", "doomed"});
    EXPECT_EQ(try_receive(inbox.get(), receives(3, 1)).error, EIO);
    EXPECT_EQ(refusal(try_open_target(shared.get(), pair.b.number())), EIO);
}

TEST_F(Removal, WaitsForNoPageFaultAndLeavesDeviceMemoryUsable)
{
    ibv_alloc_dm_attr init{.length = page};
    const auto context = add_device();
    const auto pd = own(ibv_alloc_pd(context.get()));
    const auto dm = own(ibv_alloc_dm(context.get(), &init));
    const Pair pair(pd.get());
    const Buffer from(pd.get(), page), to(pd.get(), 2 * system_page, on_demand);
    const Hold transfer(to.bytes(0, system_page)), prefetch(to.bytes(system_page));

    pair.a.post(Send::write(1, {from.sge()}, to.remote()));
    auto adviser = std::async(std::launch::async, [&] {
        ibv_sge range = to.sge(system_page);

        return ibv_advise_mr(pd.get(), IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH,
                             &range, 1);
    });
    transfer.await_fault();
    prefetch.await_fault();

    run_command({"rdma", "link", "del", "doomed"});
    EXPECT_EQ(adviser.get(), EIO);
    EXPECT_EQ(ibv_memcpy_to_dm(dm.get(), 0, &from.word(), page), 0);
}

} // namespace
} // namespace sluice::test
