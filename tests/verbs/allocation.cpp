// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Who pays for an object's memory, and what happens when there is none.
#include <support/fixture.h>

#include <support/process.h>
#include <support/xrc.h>

#include <fcntl.h>

#include <deque>

namespace sluice::test
{
namespace
{

class Allocation : public DeviceTest
{
protected:
    // Each makes something of a mebibyte or a little more, and returns an errno.
    std::vector<std::function<int()>> large_objects()
    {
        const auto keep = [this](auto *created) {
            const int error = created ? 0 : errno;

            if (created)
                kept.emplace_front(own(created));
            return error;
        };

        return {
            [=, this] { return keep(ibv_create_cq(context, 16384, nullptr, nullptr, 0)); },
            [=, this] { return keep(try_create_qp(16384, 1)); },
            [=, this] { return keep(try_create_qp(1, 32768)); },
            [=, this] { return keep(try_create_srq(32768)); },
        };
    }

    ibv_qp *try_create_qp(uint32_t sends, uint32_t receives) const
    {
        ibv_qp_init_attr init{.send_cq = cq.get(),
                              .recv_cq = cq.get(),
                              .cap = {sends, receives, 1, 1},
                              .qp_type = IBV_QPT_RC};

        return ibv_create_qp(pd, &init);
    }

    ibv_srq *try_create_srq(uint32_t depth) const
    {
        ibv_srq_init_attr init{.attr = {.max_wr = depth, .max_sge = 1}};

        return ibv_create_srq(pd, &init);
    }

    const Cq cq{context, 1};
    const Buffer memory = blank(mebibyte);
    std::deque<std::shared_ptr<void>> kept;
};

TEST_F(Allocation, RingsAndRegionsCountAgainstMemlock)
{
    const size_t before = pinned_bytes();
    auto makers = large_objects();
    const Unprivileged user;

    // It comes straight after a ring, whose charge must not be in its way.
    makers.emplace_back([&] {
        ibv_mr *mr = ibv_reg_mr(pd, &memory.word(), mebibyte, all_access);

        return mr ? (kept.emplace_front(own(mr)), 0) : errno;
    });
    for (const auto &make : makers) {
        EXPECT_EQ(make(), 0);
        EXPECT_GE(pinned_bytes(), before + mebibyte);
        EXPECT_EQ(make(), ENOMEM);
        kept.clear();
    }
    EXPECT_EQ(pinned_bytes(), before);
    EXPECT_EQ(ibv_resize_cq(cq.get(), 32768), ENOMEM);
}

TEST_F(Allocation, AChildsMappingsDoNotCountAgainstItsParent)
{
    const size_t before = pinned_bytes();
    const Unprivileged user;

    for (const auto &make : large_objects()) {
        must(make());

        const IdleChild child;

        kept.clear();
        EXPECT_EQ(pinned_bytes(), before);
        EXPECT_EQ(make(), 0);
        kept.clear();
    }
}

TEST_F(Allocation, ARingThatStaysMappedIsChargedButNotLocked)
{
    const MemoryCgroup group;

    for (const auto &make : large_objects()) {
        must(make());
        await("a locked ring", [&] { return group.stat("unevictable") >= mebibyte / 2; });
        {
            const IdleChild child;

            kept.clear();
            await("the unlocking", [&] { return group.stat("unevictable") < mebibyte / 2; });
            EXPECT_GE(group.stat("shmem"), mebibyte);
        }
        await("the refund", [&] { return group.stat("shmem") < mebibyte / 2; });
    }
}

TEST_F(Allocation, ASmallRingLocksNoHugePage)
{
    const std::string policy = "/sys/kernel/mm/transparent_hugepage/shmem_enabled";
    const MemoryCgroup group;

    ASSERT_TRUE(read_file(policy).starts_with("[always]"));
    for (int i = 0; i < 8; i++)
        kept.emplace_front(own(try_create_qp(128, 1)));
    EXPECT_LT(group.charged(), huge_page);
}

TEST_F(Allocation, RingsCountAgainstTheMemoryCgroup)
{
    const MemoryCgroup group;

    for (const auto &make : large_objects()) {
        const size_t before = group.charged();

        for (int i = 0; i < 4; i++)
            must(make());
        EXPECT_GE(group.charged() + group.slack(), before + 3 * mebibyte);
    }
}

TEST_F(Allocation, DeviceMemoryIsChargedToItsUser)
{
    ibv_alloc_dm_attr init{.length = mebibyte};
    const size_t pinned = pinned_bytes();
    const MemoryCgroup group;
    const Unprivileged user;

    must(large_objects()[0]());
    EXPECT_EQ(refusal(ibv_alloc_dm(context, &init)), ENOMEM);
    kept.clear();
    await("the refund", [&] { return group.stat("shmem") < mebibyte / 2; });
    kept.emplace_front(own(ibv_alloc_dm(context, &init)));
    EXPECT_EQ(pinned_bytes(), pinned + mebibyte);
    await("the charge", [&] { return group.stat("shmem") >= mebibyte / 2; });
}

// Each page here takes a leaf of the driver's page table. The program's own is there already.
TEST_F(Allocation, AnOnDemandRegionPinsNothingAndPaysForThePagesThatItMet)
{
    constexpr size_t tebibyte = size_t{1} << 40, pages = 2048, leaf = 512;
    const size_t stride = 64 * system_page, pinned = pinned_bytes();
    const MemoryCgroup group;
    const Unprivileged user;
    const size_t at_first = group.charged();
    const Buffer vast(pd, tebibyte, on_demand, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    Sges touched;

    EXPECT_LT(group.charged(), at_first + mebibyte / 2 + group.slack());
    for (size_t i = 0; i < pages; i++) {
        ASSERT_EQ(vast.bytes(tebibyte / 2 + i * stride)[0], 0);
        touched.push_back(vast.sge(tebibyte / 2 + i * stride, 1));
    }
    must(ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH, touched.data(),
                       touched.size()));
    await("the charge", [&] { return group.stat("slab") >= pages * leaf; });
    EXPECT_LT(group.stat("slab"), pages * leaf * 4);
    EXPECT_EQ(pinned_bytes(), pinned);
}

// What the kernel has allocated, but for its own page tables.
long kernel_memory()
{
    size_t kibibytes = 0;

    for (const char *kind : {"Slab:", "Percpu:", "VmallocUsed:", "PageTables:", "Shmem:"})
        kibibytes += number_after(kind, "/proc/meminfo");
    return static_cast<long>(kibibytes << 10);
}

class HeavyCharge : public Allocation
{
protected:
    // The core's part of an object cannot be charged, and is up to about half of it.
    template <class Create>
    void expect_charged(long count, Create create, long least = 1)
    {
        const MemoryCgroup group;
        const long before = kernel_memory();
        long paid = 0;

        for (long i = 0; i < count; i++)
            kept.emplace_front(own(create()));

        const long used = (kernel_memory() - before) / count;

        // The cgroup's statistics lag by up to two seconds.
        await(
            "the charge",
            [&] {
                paid = static_cast<long>(group.stat("kernel") + group.stat("shmem")) / count;
                return paid >= std::max(least, used / 3);
            },
            {}, std::chrono::seconds(5));
    }
};

TEST_F(HeavyCharge, OfPds)
{
    expect_charged(16384, [&] { return ibv_alloc_pd(context); });
}

TEST_F(HeavyCharge, OfXrcDomains)
{
    expect_charged(16384, [&] { return try_open_domain(context); });
}

TEST_F(HeavyCharge, OfAddressHandles)
{
    ibv_ah_attr address = own_address(context, ipv6);
    auto create = [&] { return ibv_create_ah(pd, &address); };

    // On RoCE a group needs no neighbour lookup, which takes long.
    if (!address.dlid)
        address.grh.dgid = {.raw = {0xff, 0x0e, 1}};
    expect_charged(16384, create, 128);
}

TEST_F(HeavyCharge, OfWindows)
{
    expect_charged(16384, [&] { return ibv_alloc_mw(pd, IBV_MW_TYPE_2); });
}

TEST_F(HeavyCharge, OfSmallRegions)
{
    expect_charged(8192, [&] { return ibv_reg_mr(pd, &memory.word(), page, all_access); });
}

TEST_F(HeavyCharge, OfScatteredRegions)
{
    constexpr long list_entry = 32, table_entry = 8;
    const size_t pages = mebibyte / system_page;
    const std::unique_ptr<uint8_t, Unmap> start(
        static_cast<uint8_t *>(
            mmap(nullptr, mebibyte, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)),
        {mebibyte});

    must(madvise(start.get(), mebibyte, MADV_NOHUGEPAGE));
    for (size_t i = 0; i < pages; i++)
        start.get()[i * 37 % pages * system_page] = 1;
    expect_charged(
        256, [&] { return ibv_reg_mr(pd, start.get(), mebibyte, all_access); },
        static_cast<long>(pages) * (list_entry + table_entry));
}

TEST_F(HeavyCharge, OfCqs)
{
    expect_charged(1024, [&] { return ibv_create_cq(context, 1, nullptr, nullptr, 0); });
}

TEST_F(HeavyCharge, OfSrqs)
{
    expect_charged(1024, [&] { return try_create_srq(1); });
}

TEST_F(HeavyCharge, OfQps)
{
    expect_charged(1024, [&] { return try_create_qp(1, 1); });
}

// Fails the Nth slab allocation or user copy of this thread.
class FailNth
{
public:
    FailNth()
    {
        write_file(debugfs_ + "failslab/verbose", "0");
        write_file(debugfs_ + "fail_usercopy/verbose", "0");
        write_file(debugfs_ + "failslab/ignore-gfp-wait", "N");
    }
    FailNth(const FailNth &) = delete;
    FailNth &operator=(const FailNth &) = delete;
    ~FailNth()
    {
        close(fd_);
        write_file(debugfs_ + "failslab/ignore-gfp-wait", "Y");
    }

    void arm(int nth) const
    {
        const std::string text = std::to_string(nth);

        must(pwrite(fd_, text.data(), text.size(), 0) < 0 ? -1 : 0);
    }

    // Returns whether the failure has happened. If not, it may hit either call here.
    bool disarm() const
    {
        char first = 0;
        const bool spent = pread(fd_, &first, 1, 0) == 1 && first == '0';

        while (pwrite(fd_, "0", 1, 0) < 0 && (errno == EFAULT || errno == ENOMEM)) {
        }
        return spent;
    }

private:
    const std::string debugfs_ = "/sys/kernel/debug/";
    const int fd_ = open("/proc/thread-self/fail-nth", O_RDWR);
};

// Not a DeviceTest, as the core and the network stack log some of these failures.
// It needs the debug kernel.
class SlowFailslab : public testing::Test
{
protected:
    // 'attempt' returns an errno and cleans up, after it has called 'done'.
    void fail_each(const char *what, const std::function<int()> &attempt)
    {
        int refusals = 0, nth = 0;

        SCOPED_TRACE(what);
        must(attempt());
        do {
            fail_.arm(++nth);

            const int error = attempt();

            refusals += error != 0;
            ASSERT_TRUE(error >= 0 && (!error || struck_)) << "at " << nth << ": " << error;
        } while (struck_);
        EXPECT_GT(refusals, 0);
        std::cout << what << ": " << nth - 1 << " failures, " << refusals << " refusals\n";
    }

    int done(int error)
    {
        struck_ = fail_.disarm();
        return error;
    }

    template <class T>
    int done(T *created)
    {
        const int error = done(created ? 0 : errno ? errno : -1);
        const Owned<T> destroyed(created);

        return error;
    }

    const Owned<ibv_context> context = open_device(std::getenv("GUEST_DEVICE"));
    const Owned<ibv_pd> pd = own(ibv_alloc_pd(context.get()));

private:
    const FailNth fail_;
    bool struck_ = false;
};

TEST_F(SlowFailslab, EachFailureOfACreationGivesAnErrno)
{
    const Cq cq(context.get());
    const Buffer memory(pd.get(), 8 * page);
    const Qp datagram(pd.get(), {.type = IBV_QPT_UD}), connected(pd.get());
    ibv_srq_init_attr srq_init{.attr = {.max_wr = 4, .max_sge = 1}};
    ibv_qp_init_attr qp_init{
        .send_cq = cq.get(), .recv_cq = cq.get(), .cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_RC};
    const auto domain = own(try_open_domain(context.get()));
    ibv_alloc_dm_attr dm_init{.length = 2 * system_page};
    ibv_ah_attr address = own_address(context.get());
    const ibv_gid group{.raw = {0xff, 0x0e, 1, 2, 3}};
    const size_t pinned = pinned_bytes();

    fail_each("PD", [&] { return done(ibv_alloc_pd(context.get())); });
    fail_each("CQ", [&] { return done(ibv_create_cq(context.get(), 4, nullptr, nullptr, 0)); });
    fail_each("SRQ", [&] { return done(ibv_create_srq(pd.get(), &srq_init)); });
    fail_each("QP", [&] { return done(ibv_create_qp(pd.get(), &qp_init)); });
    fail_each("XRC domain", [&] { return done(try_open_domain(context.get())); });
    fail_each("XRC SRQ", [&] { return done(try_create_inbox(pd.get(), domain.get(), 4, cq)); });
    fail_each("AH", [&] { return done(ibv_create_ah(pd.get(), &address)); });
    fail_each("MW", [&] { return done(ibv_alloc_mw(pd.get(), IBV_MW_TYPE_2)); });
    fail_each("MR", [&] { return done(ibv_reg_mr(pd.get(), &memory.word(), 8 * page, 0)); });
    fail_each("on-demand MR",
              [&] { return done(ibv_reg_mr(pd.get(), &memory.word(), 8 * page, on_demand)); });
    fail_each("DM", [&] { return done(ibv_alloc_dm(context.get(), &dm_init)); });
    fail_each("context", [&] { return done(ibv_open_device(context->device)); });
    fail_each("attachment", [&] {
        const int error = done(ibv_attach_mcast(datagram.get(), &group, group_lid));

        return error ? error : ibv_detach_mcast(datagram.get(), &group, group_lid);
    });

    must(connected.try_step(IBV_QPS_INIT, 0));
    fail_each("RTR", [&] {
        ibv_qp_attr attr{.qp_state = IBV_QPS_RTR,
                         .path_mtu = IBV_MTU_1024,
                         .ah_attr = address,
                         .max_dest_rd_atomic = 4};
        const int error = done(ibv_modify_qp(connected.get(), &attr,
                                             IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                                                 IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                                 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));

        EXPECT_EQ(connected.state(), error ? IBV_QPS_INIT : IBV_QPS_RTR);
        connected.move_to(IBV_QPS_RESET);
        must(connected.try_step(IBV_QPS_INIT, 0));
        return error;
    });
    EXPECT_EQ(pinned_bytes(), pinned);
    Pair(pd.get()).a.run(Send::write(1, {memory.sge()}, memory.remote()));
}

} // namespace
} // namespace sluice::test
