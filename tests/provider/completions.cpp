// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Polling, arming and purging a CQ.
#include <algorithm>
#include <deque>
#include <random>
#include <thread>

#include "cq.h"
#include "mock_kernel.h"
#include "uverbs.h"

namespace sluice
{
namespace
{

class Completions : public MockKernel
{
protected:
    static constexpr uint32_t entries = 16;

    Completions() { cq.set_poll_operations(); }

    std::vector<uint64_t> poll(int limit)
    {
        std::vector<ibv_wc> completions(limit);
        std::vector<uint64_t> ids(std::max(0, poll_cq(classic, limit, completions.data())));

        for (std::size_t i = 0; i < ids.size(); ++i)
            ids[i] = completions[i].wr_id;
        return ids;
    }

    std::vector<uint64_t> poll_extended(std::size_t limit)
    {
        std::vector<uint64_t> ids;

        if (limit == 0 || ibv_start_poll(&cq, &poll_attr) != 0)
            return ids;
        do
            ids.push_back(cq.wr_id);
        while (ids.size() < limit && ibv_next_poll(&cq) == 0);
        ibv_end_poll(&cq);
        return ids;
    }

    Cq cq{{.context = &context}};
    ibv_cq *classic = ibv_cq_ex_to_cq(&cq);
    KernelRing kernel{cq.ring, entries, sizeof(sluice_cqe), near_wrap};
    ibv_poll_cq_attr poll_attr{};
    ibv_wc wc{};
};

TEST_F(Completions, RandomPollsAndPurgesAgreeWithAModel)
{
    std::mt19937 random(1);
    std::deque<sluice_cqe> model;

    for (uint64_t step = 0; step < 200'000; ++step) {
        const uint32_t action = random() % 8;
        const uint32_t qpn = random() % 3;

        if (action < 6 && model.size() < entries) {
            model.push_back({.wr_id = step, .qpn = qpn});
            kernel.produce(model.back());
        } else if (action == 6) {
            const uint32_t producer = kernel->producer;

            cq.purge(qpn);
            std::erase_if(model, [qpn](const sluice_cqe &cqe) { return cqe.qpn == qpn; });
            ASSERT_EQ(kernel->producer, producer);
        } else {
            const int limit = random() % 6;
            std::vector<uint64_t> expected;

            for (; !model.empty() && std::ssize(expected) < limit; model.pop_front())
                expected.push_back(model.front().wr_id);
            ASSERT_EQ(random() % 2 ? poll(limit) : poll_extended(limit), expected) << step;
        }
        ASSERT_EQ(kernel.used(), model.size()) << step;
    }
    EXPECT_EQ(Ioctls::count, 0);
}

TEST_F(Completions, PurgingBesideAProducerAndAPollerKeepsTheOthersInOrder)
{
    constexpr uint64_t total = 20'000;
    const std::jthread producer([this] {
        for (uint64_t id = 0; id < 2 * total; ++id) {
            while (kernel.used() >= entries)
                std::this_thread::yield();
            kernel.produce({.wr_id = id, .qpn = static_cast<uint32_t>(id % 2)});
        }
    });
    const std::jthread purger([this](const std::stop_token &stop) {
        for (; !stop.stop_requested(); std::this_thread::yield())
            cq.purge(0);
    });

    for (uint64_t next = 1; next < 2 * total;) {
        if (poll_cq(classic, 1, &wc) == 0) {
            std::this_thread::yield();
        } else if (wc.qp_num == 1) {
            EXPECT_EQ(wc.wr_id, next);
            next = wc.wr_id + 2;
        }
    }
}

TEST_F(Completions, BothInterfacesReturnEveryField)
{
    sluice_cqe cqe{.wr_id = 1,
                   .timestamp = 2,
                   .qpn = 3,
                   .byte_len = 4,
                   .src_qp = 6,
                   .status = IBV_WC_REM_OP_ERR,
                   .opcode = IBV_WC_RECV,
                   .wc_flags = IBV_WC_GRH | IBV_WC_WITH_IMM,
                   .sl = 7,
                   .pkey_index = 8,
                   .slid = 9,
                   .dlid_path_bits = 10};
    const std::array<uint64_t, 11> expected{
        1, 3, 4, 5, 6, IBV_WC_REM_OP_ERR, IBV_WC_RECV, cqe.wc_flags, 7, 9, 10};

    cqe.imm_data = 5;
    kernel.produce(cqe);
    kernel.produce(cqe);
    ASSERT_EQ(poll_cq(classic, 1, &wc), 1);
    EXPECT_EQ(expected, std::to_array<uint64_t>({wc.wr_id, wc.qp_num, wc.byte_len, wc.imm_data,
                                                 wc.src_qp, wc.status, wc.opcode, wc.wc_flags,
                                                 wc.sl, wc.slid, wc.dlid_path_bits}));
    EXPECT_EQ(wc.pkey_index, 8);
    ASSERT_EQ(ibv_start_poll(&cq, &poll_attr), 0);
    EXPECT_EQ(expected,
              std::to_array<uint64_t>({cq.wr_id, ibv_wc_read_qp_num(&cq), ibv_wc_read_byte_len(&cq),
                                       ibv_wc_read_imm_data(&cq), ibv_wc_read_src_qp(&cq),
                                       cq.status, ibv_wc_read_opcode(&cq),
                                       ibv_wc_read_wc_flags(&cq), ibv_wc_read_sl(&cq),
                                       ibv_wc_read_slid(&cq), ibv_wc_read_dlid_path_bits(&cq)}));
    EXPECT_EQ(ibv_wc_read_completion_ts(&cq), 2);
    ibv_end_poll(&cq);
}

TEST_F(Completions, EveryWayOfMakingRoomKicksAWaitingKernel)
{
    for (uint32_t qpn = 0; qpn < 4; ++qpn)
        kernel.produce({.qpn = qpn});
    kernel->kick = 1;
    poll(1);
    EXPECT_EQ(Ioctls::count, 1);
    poll_extended(1);
    EXPECT_EQ(Ioctls::count, 2);
    cq.purge(3);
    EXPECT_EQ(Ioctls::count, 3);
    ASSERT_EQ(ibv_start_poll(&cq, &poll_attr), 0);
    EXPECT_EQ(ibv_next_poll(&cq), ENOENT);
    EXPECT_EQ(Ioctls::count, 4);
    ibv_end_poll(&cq);
}

TEST_F(Completions, AProgramThatIsAboutToWaitDoesTheKernelsWorkWithNoLockHeld)
{
    Ioctls::handler = [this](const ib_uverbs_ioctl_hdr &call) {
        EXPECT_EQ(call.object_id, UVERBS_OBJECT_CQ);
        EXPECT_EQ(call.method_id, SLUICE_METHOD_CQ_WORK);
        kernel->work = 0;
        // These would spin on a lock that is still held.
        EXPECT_EQ(poll_cq(classic, 1, &wc), 0);
        EXPECT_EQ(req_notify_cq(classic, 0), 0);
    };
    kernel->work = 1;
    kernel.produce({});
    kernel.produce({});
    EXPECT_EQ(poll(1).size() + poll_extended(2).size(), 2);
    EXPECT_EQ(Ioctls::count, 0);

    EXPECT_EQ(poll_cq(classic, 1, &wc), 0);
    EXPECT_EQ(Ioctls::count, 1);
    kernel->work = 1;
    EXPECT_EQ(ibv_start_poll(&cq, &poll_attr), ENOENT);
    EXPECT_EQ(Ioctls::count, 2);
    kernel->work = 1;
    EXPECT_EQ(req_notify_cq(classic, 0), 0);
    EXPECT_EQ(Ioctls::count, 3);
}

TEST_F(Completions, NoEntryIsHandedOverBeforeItsEvent)
{
    const auto produce = [this] {
        kernel->announcing = 1;
        kernel.produce({});
    };

    Ioctls::handler = [this](const ib_uverbs_ioctl_hdr &call) {
        EXPECT_EQ(call.object_id, UVERBS_OBJECT_CQ);
        EXPECT_EQ(call.method_id, SLUICE_METHOD_CQ_KICK);
        kernel->announcing = 0;
    };
    kernel->announcing = 1;
    EXPECT_EQ(poll_cq(classic, 1, &wc), 0);
    EXPECT_EQ(Ioctls::count, 0);

    produce();
    EXPECT_EQ(poll_cq(classic, 1, &wc), 1);
    EXPECT_EQ(Ioctls::count, 1);
    produce();
    ASSERT_EQ(ibv_start_poll(&cq, &poll_attr), 0);
    EXPECT_EQ(Ioctls::count, 2);
    produce();
    EXPECT_EQ(ibv_next_poll(&cq), 0);
    EXPECT_EQ(Ioctls::count, 3);
    ibv_end_poll(&cq);
    EXPECT_EQ(Ioctls::count, 3);
}

TEST_F(Completions, ADeadRingGivesItsEntriesAndThenAnError)
{
    for (const auto state : {SLUICE_RING_FAILED, SLUICE_RING_GONE}) {
        kernel.produce({});
        kernel->state = state;
        EXPECT_EQ(poll_cq(classic, 1, &wc), 1);
        EXPECT_EQ(poll_cq(classic, 1, &wc), -EIO);
        EXPECT_EQ(ibv_start_poll(&cq, &poll_attr), EIO);
        EXPECT_EQ(req_notify_cq(classic, 0), EIO);
    }
}

TEST_F(Completions, ArmingAddsUpAndWorksInsideAnExtendedPoll)
{
    kernel.produce({});
    ASSERT_EQ(ibv_start_poll(&cq, &poll_attr), 0);
    EXPECT_EQ(req_notify_cq(classic, 0), 0);
    EXPECT_EQ(req_notify_cq(classic, 1), 0);
    EXPECT_EQ(kernel->arm, SLUICE_CQ_ARM_NEXT | SLUICE_CQ_ARM_SOLICITED);
    ibv_end_poll(&cq);
    EXPECT_EQ(Ioctls::count, 0);
}

TEST_F(Completions, ARefusedResizeKeepsTheRing)
{
    kernel.produce({.wr_id = 7});
    Ioctls::error = EINVAL;
    EXPECT_EQ(resize_cq(classic, 1), EINVAL);
    EXPECT_EQ(poll(2), std::vector<uint64_t>{7});
}

} // namespace
} // namespace sluice
