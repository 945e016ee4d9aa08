// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Usage: [PMEM=FILE] [PAGED=1] flush-sweep [SERVER]
// Two hosts send each other FLUSHes with ibv_wr_flush(), which needs libibverbs 45 or later.
// An end with PMEM offers a part of that file as persistent memory.
#include <support/fixture.h>

#include <support/pages.h>

#include "meeting.h"

#include <fcntl.h>

#include <cstring>

namespace sluice::test
{
namespace
{

constexpr size_t size = 4 << 20;

struct Offer {
    Remote memory;
    bool persistent;
};

class Sweep : Meeting
{
public:
    Sweep(const char *device, const char *server)
        : Meeting(server), is_client_(server), node_(device)
    {
        const char *path = std::getenv("PMEM");
        const File file(path ? open(path, O_RDWR) : memory_file(2 * size));
        const unsigned access = (std::getenv("PAGED") ? on_demand : all_access) |
                                flush_access(global) | (path ? flush_access(persistent) : 0);
        void *start =
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, server ? size : 0);

        must(start == MAP_FAILED ? -1 : 0);
        memory_ = {static_cast<uint8_t *>(start), size};
        mr_ = own(ibv_reg_mr(node_.pd, start, size, access));
        theirs_ = swap(Offer{{reinterpret_cast<uintptr_t>(start), mr_->rkey}, path != nullptr});
    }

    // Returns how many FLUSHes went as they should.
    int run() const
    {
        int count = 0;

        for (const uint8_t placement : {global, persistent, uint8_t{global | persistent}}) {
            const bool allowed = theirs_.persistent || placement == global;

            for (const bool whole : {false, true})
                for (const size_t length : {size_t{1}, size_t{70000}, size - 3})
                    count += exchange(placement, whole, length,
                                      allowed ? IBV_WC_SUCCESS : IBV_WC_REM_ACCESS_ERR);
        }
        return count + exchange(global, false, size - 2, IBV_WC_REM_ACCESS_ERR);
    }

private:
    // Each end in turn writes into the other's memory and flushes, on a new connection.
    int exchange(uint8_t placement, bool whole, size_t length, ibv_wc_status status) const
    {
        for (const bool active : {is_client_, !is_client_}) {
            const Qp qp(node_.pd, {.send_ops = with_flush});
            const ibv_ah_attr address = route(swap(local_gid(node_.context, ipv4)), ipv4);

            qp.connect(swap(qp.number()),
                       {.access = remote_access | flush_access(global | persistent),
                        .timeout = 18,
                        .address = &address});
            scribble(active ? own_.bytes() : memory_.first(page));
            swap(0);
            if (active) {
                qp.post(Send::write(1, {own_.sge()}, theirs_.memory).unsignalled());
                flush(qp, placement, whole, length);
                if (qp.sent.expect(2, status).opcode != flush_completion && !status)
                    fail("a FLUSH has completed as something else");
            }
            if (swap(own_.word(100)) != reinterpret_cast<uint64_t *>(memory_.data())[100] &&
                !active)
                fail("the WRITE before a FLUSH is not visible");
        }
        return 1;
    }

    // Older headers do not have the operation, which follows wr_atomic_write.
    void flush(const Qp &qp, uint8_t placement, bool whole, size_t length) const
    {
        ibv_qp_ex *extended = ibv_qp_to_qp_ex(qp.get());
        void (*wr_flush)(ibv_qp_ex *, uint32_t, uint64_t, size_t, uint8_t, uint8_t) = nullptr;

        std::memcpy(static_cast<void *>(&wr_flush),
                    static_cast<void *>(&extended->wr_atomic_write + 1), sizeof(wr_flush));
        ibv_wr_start(extended);
        extended->wr_id = 2;
        extended->wr_flags = IBV_SEND_SIGNALED;
        wr_flush(extended, theirs_.memory.rkey, theirs_.memory.addr + 3, length, placement, whole);
        must(ibv_wr_complete(extended));
    }

    const bool is_client_;
    const Node node_;
    const Buffer own_ = node_.blank();
    Bytes memory_;
    Owned<ibv_mr> mr_;
    Offer theirs_{};
};

} // namespace
} // namespace sluice::test

int main(int /*argc*/, char **argv)
{
    return sluice::test::sweep<sluice::test::Sweep>(argv, "flushes verified");
}
