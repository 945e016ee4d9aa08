// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Usage: fault-sweep [SERVER]
// The client, on any adapter, makes requests that meet a slow page fault in the server.
#include <support/fixture.h>

#include <support/pages.h>

#include "meeting.h"

#include <thread>

namespace sluice::test
{
namespace
{

using namespace std::chrono_literals;

constexpr size_t size = 64 << 10;

class Sweep : Meeting
{
public:
    Sweep(const char *device, const char *server)
        : Meeting(server), is_client_(server), node_(device)
    {
    }

    // Returns how many requests outlasted their fault.
    int run() const
    {
        int count = 0;

        for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_SEND, IBV_WR_RDMA_READ}) {
            // The fault outlasts the retries of the first, but not those of the second.
            count += exchange(opcode, {.timeout = 16, .rnr_retries = 7}, 4s);
            count += exchange(opcode, {.timeout = 19, .rnr_retries = 0}, 3s);
        }
        return count;
    }

private:
    int exchange(ibv_wr_opcode opcode, Path path, std::chrono::seconds delay) const
    {
        const Qp qp(node_.pd);
        const ibv_ah_attr address = route(swap(local_gid(node_.context, ipv4)), ipv4);
        const Buffer memory = is_client_ ? node_.filled(size) : node_.blank(size, on_demand);
        const Remote remote = swap(memory.remote());

        path.address = &address;
        qp.connect(swap(qp.number()), path);
        if (is_client_) {
            swap(0);
            qp.run(opcode == IBV_WR_SEND        ? Send::message(1, {memory.sge()})
                   : opcode == IBV_WR_RDMA_READ ? Send::read(1, {memory.sge()}, remote)
                                                : Send::write(1, {memory.sge()}, remote));
        } else {
            const Hold hold(memory.bytes());

            qp.receive(2, {memory.sge()});
            swap(0);
            hold.await_fault();
            std::this_thread::sleep_for(delay);
            // The pattern's first half would be the same as the client's.
            hold.release(node_.filled(2 * size).bytes(size));
        }
        swap(0);

        const std::string_view bytes(reinterpret_cast<char *>(memory.bytes().data()), size);
        const size_t digest = std::hash<std::string_view>{}(bytes);

        if (swap(digest) != digest)
            fail("wrong data: opcode " + std::to_string(opcode));
        return 1;
    }

    const bool is_client_;
    const Node node_;
};

} // namespace
} // namespace sluice::test

int main(int /*argc*/, char **argv)
{
    return sluice::test::sweep<sluice::test::Sweep>(argv, "faults outlasted");
}
