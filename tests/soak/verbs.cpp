// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Chains of SENDs, WRITEs, READs and atomics. Each WR must complete once and in order, whatever
// happens to its QP, and one that succeeds must have had its effect exactly once.
#include <support/fixture.h>

#include <support/pages.h>
#include <support/xrc.h>

#include "load.h"

#include <algorithm>
#include <optional>
#include <thread>

namespace sluice::soak
{
namespace
{

using namespace sluice::test;

constexpr size_t longest_chain = 4;
constexpr size_t slot_size = 80 << 10;
constexpr std::chrono::seconds longest_wait{120};

// Nothing if the CQ has overrun, or has gone with its device.
std::optional<ibv_wc> next(const Cq &cq)
{
    const auto deadline = Clock::now() + longest_wait;
    ibv_wc wc{};
    int count = 0;

    for (; !(count = ibv_poll_cq(cq.get(), 1, &wc)); usleep(4000))
        if (Clock::now() > deadline)
            wrong("a WR never completed");
    return count < 0 ? std::nullopt : std::optional(wc);
}

class Connection
{
public:
    // With a domain it is XRC.
    Connection(Ends ends, ibv_xrcd *domain, const Buffer &near, const Buffer &far)
        : near_(near), far_(far), sum_(ends.b, page),
          inbox_(domain ? std::make_unique<Inbox>(ends.b, domain) : nullptr),
          pair_(ends, {.type = domain ? IBV_QPT_XRC_SEND : IBV_QPT_RC},
                {.type = domain ? IBV_QPT_XRC_RECV : IBV_QPT_RC, .domain = domain},
                {.mtu = IBV_MTU_4096, .timeout = 16})
    {
    }

    // Returns false if the connection has failed.
    bool run_chain(Dice &dice)
    {
        std::vector<Send> chain;
        bool alive = true;

        for (size_t slot = 0, count = 1 + dice() % longest_chain; slot < count; slot++) {
            const Send send = prepare(slot, dice);

            chain.push_back(inbox_ ? send.to_srq(inbox_->number) : send);
        }
        pair_.a.post_all(chain);

        for (const Send &send : chain) {
            const std::optional<ibv_wc> wc = next(pair_.a.sent);

            if (!wc)
                return false;
            if (wc->wr_id != send.wr.wr_id || (!alive && wc->status != flushed))
                wrong("a completion out of turn: " + describe({wc->wr_id, wc->status}));
            alive = wc->status == IBV_WC_SUCCESS;
            if (alive && !verify(send))
                return false;
        }
        return alive;
    }

private:
    static Words slot_of(const Buffer &buffer, size_t slot, size_t length)
    {
        return {&buffer.word(slot * slot_size / sizeof(uint64_t)), length / sizeof(uint64_t)};
    }

    Send prepare(size_t slot, Dice &dice) const
    {
        const size_t length = sizeof(uint64_t) * (1 + dice() % (dice() % 4 ? 1024 : slot_size / 8));
        const size_t offset = slot * slot_size;

        fill(slot_of(near_, slot, length), dice());
        fill(slot_of(far_, slot, length), dice());
        switch (dice() % 4) {
        case 0:
            if (inbox_)
                inbox_->receive(slot, {far_.sge(offset, length)});
            else
                pair_.b.receive(slot, {far_.sge(offset, length)});
            return Send::message(slot, {near_.sge(offset, length)});
        case 1:
            return Send::write(slot, {near_.sge(offset, length)}, far_.remote(offset));
        case 2:
            return Send::read(slot, {near_.sge(offset, length)}, far_.remote(offset));
        default:
            return Send::fetch_add(slot, near_.sge(offset, sizeof(uint64_t)), sum_.remote(), 1);
        }
    }

    bool verify(const Send &send)
    {
        const size_t slot = send.wr.wr_id, length = send.sges[0].length;
        const Words mine = slot_of(near_, slot, length);

        if (send.wr.opcode == IBV_WR_SEND) {
            const std::optional<ibv_wc> wc = next(inbox_ ? inbox_->received : pair_.b.received);

            if (!wc)
                return false;
            if (wc->status != IBV_WC_SUCCESS || wc->wr_id != slot || wc->byte_len != length)
                wrong("an acknowledged SEND was not received: " +
                      describe({wc->wr_id, wc->status}));
        }
        if (send.wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD
                ? mine[0] != additions_++
                : !std::ranges::equal(mine, slot_of(far_, slot, length)))
            wrong("wrong bytes after opcode " + std::to_string(send.wr.opcode));
        report(length, pair_.a.number());
        return true;
    }

    const Buffer &near_, &far_;
    const Buffer sum_;
    const std::unique_ptr<Inbox> inbox_;
    const Pair pair_;
    uint64_t additions_ = 0;
};

class VerbsLoad : public Load
{
public:
    VerbsLoad(const std::string &kind, std::string device, std::string far_device)
        : device_(std::move(device)), far_device_(std::move(far_device)), paged_(kind == "paging"),
          xrc_(kind == "xrc")
    {
    }

    void live(uint64_t seed) override
    try {
        const Node near(device_), far(far_device_);
        const auto domain = xrc_ ? own(try_open_domain(far.context)) : nullptr;
        const Buffer mine = near.blank(longest_chain * slot_size, paged_ ? on_demand : all_access);
        const Buffer theirs = far.blank(longest_chain * slot_size, paged_ ? on_demand : all_access);
        const std::jthread stirrer([&](const std::stop_token &stop) {
            for (Dice dice(~seed); paged_ && !stop.stop_requested(); usleep(200000))
                stir((dice() % 2 ? mine : theirs).bytes(), dice);
        });

        for (Dice dice(seed);; rest(dice)) {
            for (Connection connection({near.pd, far.pd}, domain.get(), mine, theirs);
                 connection.run_chain(dice); rest(dice))
                if (paged_ && dice() % 2)
                    map_anew((dice() % 2 ? mine : theirs).bytes());
        }
    } catch (const std::runtime_error &) { // NOLINT(bugprone-empty-catch)
        // A verb was refused: the device or its address is away. The next life tries again.
    }

private:
    const std::string device_, far_device_;
    const bool paged_, xrc_;
};

} // namespace

Load &verbs_load(const std::string &kind, const std::string &device, const std::string &far_device)
{
    static VerbsLoad load(kind, device, far_device);

    return load;
}

} // namespace sluice::soak
