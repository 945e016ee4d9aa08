// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Usage: size-sweep [SERVER]
// Two hosts send each other verified messages of every kind, with sizes around each MTU,
// over IPv4 and IPv6.
#include <support/fixture.h>

#include "meeting.h"

#include <cstring>

namespace sluice::test
{
namespace
{

constexpr size_t largest_mtu = 4096, grh_size = 40, room = 6 * largest_mtu;

class Sweep : Meeting
{
public:
    Sweep(const char *device, const char *server) : Meeting(server), context_(open_device(device))
    {
        // Both ends make the same two patterns, and each takes a different one as its own.
        scribble((server ? own_ : theirs_).bytes());
        scribble((server ? theirs_ : own_).bytes());
    }

    // Returns the number of sizes tried.
    int run() const
    {
        int sizes = 0;

        for (const Family family : {ipv4, ipv6})
            for (int mtu = IBV_MTU_256; mtu <= IBV_MTU_4096; mtu++)
                for (const ibv_qp_type type : {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD})
                    sizes += try_sizes(family, static_cast<ibv_mtu>(mtu), type);
        return sizes;
    }

private:
    int try_sizes(Family family, ibv_mtu mtu, ibv_qp_type type) const
    {
        const Qp qp(pd_.get(), {.type = type});
        ibv_ah_attr address = route(swap(local_gid(context_.get(), family)), family);
        const uint32_t peer = swap(qp.number());
        const auto ah = own(ibv_create_ah(pd_.get(), &address));
        int count = 0;

        qp.connect(peer, {.mtu = mtu, .psn = 0xfffff0, .timeout = 18, .address = &address});
        for (const size_t packets : {1, 2, 5}) {
            const size_t full = packets * 128 << mtu;

            for (const size_t size : {full - 1, full, full + 1}) {
                if (type != IBV_QPT_UD)
                    exchange_connected(qp, size);
                else if (packets == 1 && size <= largest_mtu)
                    exchange(qp, Send::message(1, {own_.sge(0, size)}).to(ah.get(), peer), size);
                else
                    continue;
                count++;
            }
        }
        if (type == IBV_QPT_RC)
            exchange_atomics(qp);
        swap(0);
        return count;
    }

    // Both ends do the work, which must bring each exactly so many of the other's bytes.
    void exchange(const Qp &qp, const Send &work, size_t size) const
    {
        const size_t start = qp.get()->qp_type == IBV_QPT_UD ? grh_size : 0;
        const bool receives = work.wr.opcode != IBV_WR_RDMA_READ;

        std::memset(inbox_.bytes().data(), 0, room);
        if (receives)
            qp.receive(2, {inbox_.sge()});
        swap(0);
        qp.run(work);
        if ((receives && qp.received.expect(2).byte_len != start + size) ||
            !same(inbox_.bytes(start, size), theirs_.bytes(0, size)) ||
            !untouched(inbox_.bytes(start + size)))
            fail("wrong data: opcode " + std::to_string(work.wr.opcode) + ", size " +
                 std::to_string(size));
    }

    void exchange_connected(const Qp &qp, size_t size) const
    {
        exchange(qp, Send::message(1, {own_.sge(0, size)}), size);
        exchange(qp, Send::write(1, {own_.sge(0, size)}, their_inbox_).with_imm(size), size);
        if (qp.get()->qp_type == IBV_QPT_RC)
            exchange(qp, Send::read(1, {inbox_.sge(0, size)}, their_own_), size);
    }

    void exchange_atomics(const Qp &qp) const
    {
        constexpr uint64_t first = 0x0102030405060708, last = 0x1112131415161718;

        inbox_.word() = first;
        swap(0);
        qp.run(Send::fetch_add(1, inbox_.sge(8, 8), their_inbox_, 0xff));
        qp.run(Send::compare_swap(1, inbox_.sge(16, 8), their_inbox_, first + 0xff, last));
        swap(0);
        if (inbox_.word(0) != last || inbox_.word(1) != first || inbox_.word(2) != first + 0xff)
            fail("wrong result of an atomic");
    }

    const Owned<ibv_context> context_;
    const Owned<ibv_pd> pd_ = own(ibv_alloc_pd(context_.get()));
    const Buffer own_{pd_.get(), room}, theirs_{pd_.get(), room}, inbox_{pd_.get(), room};
    const Remote their_own_ = swap(own_.remote()), their_inbox_ = swap(inbox_.remote());
};

} // namespace
} // namespace sluice::test

int main(int /*argc*/, char **argv)
{
    return sluice::test::sweep<sluice::test::Sweep>(argv, "sizes verified");
}
