// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Usage: xrc-sweep [SERVER]
// Two hosts send each other verified XRC requests of every kind, to two SRQs in turn.
#include <support/fixture.h>

#include <support/xrc.h>

#include "meeting.h"

#include <algorithm>

namespace sluice::test
{
namespace
{

constexpr size_t room = 100'003;

// An SRQ with a PD of its own.
struct Place {
    Place(ibv_context *context, ibv_xrcd *domain)
        : pd(own(ibv_alloc_pd(context))), inbox(pd.get(), domain)
    {
    }

    const Owned<ibv_pd> pd;
    const Inbox inbox;
    const Buffer sent{pd.get(), room}, written{pd.get(), room}, word{pd.get(), 8};
};

class Sweep : Meeting
{
public:
    Sweep(const char *device, const char *server) : Meeting(server), node_(device)
    {
        // Both ends make the same two patterns, and each takes a different one as its own.
        scribble((server ? own_ : theirs_).bytes());
        scribble((server ? theirs_ : own_).bytes());
    }

    // Returns the number of rounds.
    int run() const
    {
        int rounds = 0;

        for (const auto &[family, mtu] : {std::pair{ipv4, IBV_MTU_1024}, {ipv6, IBV_MTU_4096}}) {
            const Qp initiator(node_.pd, {.type = IBV_QPT_XRC_SEND});
            const Qp target(node_.pd, {.type = IBV_QPT_XRC_RECV, .domain = domain_.get()});
            const ibv_ah_attr address = swap(own_address(node_.context, family));
            const Path path{.mtu = mtu, .psn = 0xfffff0, .timeout = 18, .address = &address};

            initiator.connect(swap(target.number()), path);
            target.connect(swap(initiator.number()), path);
            for (const size_t size : {1UL, page - 1, page, page + 1, 5 * page, room})
                for (const Place &place : places_) {
                    exchange(initiator, place, size);
                    rounds++;
                }
        }
        return rounds;
    }

private:
    void exchange(const Qp &initiator, const Place &place, size_t size) const
    {
        for (const Buffer *buffer : {&place.sent, &place.written, &place.word, &back_})
            std::ranges::fill(buffer->bytes(), 0);
        place.inbox.receive(1, {place.sent.sge()});
        place.inbox.receive(2);

        const uint32_t srq = swap(place.inbox.number);
        const Remote written = swap(place.written.remote()), word = swap(place.word.remote());

        initiator.post_all({
            Send::message(1, {own_.sge(0, size)}).to_srq(srq),
            Send::write(2, {own_.sge(0, size)}, written).with_imm(1).to_srq(srq),
            Send::read(3, {back_.sge(0, size)}, written).to_srq(srq),
            Send::fetch_add(4, original_.sge(), word, size).to_srq(srq),
            Send::compare_swap(5, original_.sge(), word, size, ~size).to_srq(srq),
        });
        initiator.sent.expect_run(1, 5);
        swap(0);
        for (const Buffer *buffer : {&place.sent, &place.written})
            if (place.inbox.received.expect(buffer == &place.sent ? 1 : 2).byte_len != size ||
                !same(buffer->bytes(0, size), theirs_.bytes(0, size)) ||
                !untouched(buffer->bytes(size)))
                fail("wrong data arrived, of size " + std::to_string(size));
        if (!same(back_.bytes(0, size), own_.bytes(0, size)) || original_.word() != size ||
            place.word.word() != ~size)
            fail("a wrong answer came, of size " + std::to_string(size));
    }

    const Node node_;
    const Owned<ibv_xrcd> domain_ = own(try_open_domain(node_.context));
    const std::array<Place, 2> places_{Place(node_.context, domain_.get()),
                                       Place(node_.context, domain_.get())};
    const Buffer own_ = node_.blank(room), theirs_ = node_.blank(room), back_ = node_.blank(room);
    const Buffer original_ = node_.blank(8);
};

} // namespace
} // namespace sluice::test

int main(int /*argc*/, char **argv)
{
    return sluice::test::sweep<sluice::test::Sweep>(argv, "rounds verified");
}
