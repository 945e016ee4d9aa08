// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "lock.h"

namespace sluice
{

struct Qp;

// The QPs of a CQ, by number. It is a digital search tree whose nodes lie in the QPs, so it
// never allocates, and creating a QP need not stop a thread that polls.
class QpTable
{
    static constexpr uint32_t fanout = 8;

public:
    struct Node {
        Qp *qp = nullptr;
        uint32_t qpn = 0;
        std::array<std::atomic<Node *>, fanout> children{};
    };

    // May run beside insert(), but not beside erase().
    Qp *find(uint32_t qpn) const
    {
        const Node *node = root_.load(std::memory_order_acquire);

        for (uint32_t digits = qpn; node && node->qpn != qpn; digits /= fanout)
            node = node->children[digits % fanout].load(std::memory_order_acquire);
        return node ? node->qp : nullptr;
    }

    void insert(Node &node, Qp &qp, uint32_t qpn);
    void erase(Node &node);

private:
    using Link = std::atomic<Node *>;

    Link &link_to(const Node *node, uint32_t qpn);

    Link root_ = nullptr;
    Lock lock_;
};

} // namespace sluice
