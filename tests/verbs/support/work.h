// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Work requests as values. A send is signalled unless it says otherwise.
#ifndef SLUICE_TESTS_WORK_H
#define SLUICE_TESTS_WORK_H

#include "buffer.h"

#include <iosfwd>
#include <vector>

namespace sluice::test
{

using Sges = std::vector<ibv_sge>;

constexpr uint32_t default_qkey = 0x1ee7c0de;

// What the headers of libibverbs 44 lack for FLUSH.
constexpr uint8_t global = 1, persistent = 2;
constexpr uint64_t with_flush = 1 << 11;
constexpr int flush_completion = 8;

constexpr unsigned flush_access(unsigned placement)
{
    return placement << 8;
}

struct Send {
    static Send message(uint64_t id, Sges from = {});
    static Send write(uint64_t id, Sges from, Remote to);
    static Send read(uint64_t id, Sges to, Remote from);
    static Send fetch_add(uint64_t id, ibv_sge result, Remote word, uint64_t add);
    static Send compare_swap(uint64_t id, ibv_sge result, Remote word, uint64_t compare,
                             uint64_t swap);
    static Send bind(uint64_t id, ibv_mw *window, uint32_t rkey, ibv_mw_bind_info range);
    static Send invalidate(uint64_t id, uint32_t rkey);

    Send with_imm(__be32 data) const;
    Send with_invalidate(uint32_t rkey) const;
    Send with_flags(unsigned flags) const;
    Send unsignalled() const;
    Send to(ibv_ah *ah, uint32_t qpn, uint32_t qkey = default_qkey) const;
    Send to_srq(uint32_t number) const;

    ibv_send_wr wr;
    Sges sges;
};

struct Receive {
    uint64_t id;
    Sges sges;
};

// Receives with the ids first, first + 1...
std::vector<Receive> receives(uint64_t first, size_t count, const Sges &sges = {});

// What posting a chain returned, and the id of bad_wr.
struct Posted {
    Posted(int error, uint64_t bad_id) : error(error), bad_id(bad_id) {}
    bool operator==(const Posted &) const = default;
    int error;
    uint64_t bad_id;
};

std::ostream &operator<<(std::ostream &out, const Posted &posted);

Posted try_send(ibv_qp *qp, std::vector<Send> chain);
Posted try_receive(ibv_qp *qp, std::vector<Receive> chain);
Posted try_receive(ibv_srq *srq, std::vector<Receive> chain);

} // namespace sluice::test

#endif
