// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "lock.h"

namespace sluice
{

// The QPs or XRC SRQs of a CQ, by number. It is a digital search tree whose nodes lie in
// those objects, so it never allocates, and creating one need not stop a thread that polls.
template <typename Object>
class NumberTable
{
    static constexpr uint32_t fanout = 8;

public:
    struct Node {
        Object *object = nullptr;
        uint32_t number = 0;
        std::array<std::atomic<Node *>, fanout> children{};
    };

    // May run beside insert(), but not beside erase().
    Object *find(uint32_t number) const
    {
        const Node *node = root_.load(std::memory_order_acquire);

        for (uint32_t digits = number; node && node->number != number; digits /= fanout)
            node = node->children[digits % fanout].load(std::memory_order_acquire);
        return node ? node->object : nullptr;
    }

    void insert(Node &node, Object &object, uint32_t number)
    {
        const std::lock_guard guard(lock_);

        node.object = &object;
        node.number = number;
        link_to(nullptr, number) = &node;
    }

    // Any leaf below the node can take its place, as their numbers spell the same path to it.
    void erase(Node &node)
    {
        const std::lock_guard guard(lock_);
        Link &place = link_to(&node, node.number);
        Link *last = &place;

        for (;;) {
            auto &children = last->load()->children;
            auto *child = std::ranges::find_if(children, [](const Node *next) { return next; });

            if (child == children.end())
                break;
            last = child;
        }

        Node *leaf = last->exchange(nullptr);

        if (leaf == &node)
            return;
        for (uint32_t i = 0; i < fanout; ++i)
            leaf->children[i] = node.children[i].load();
        place = leaf;
    }

private:
    using Link = std::atomic<Node *>;

    // The link that holds 'node', which is on the path that the digits of 'number' spell.
    Link &link_to(const Node *node, uint32_t number)
    {
        Link *link = &root_;

        for (uint32_t digits = number; *link != node; digits /= fanout)
            link = &link->load()->children[digits % fanout];
        return *link;
    }

    Link root_ = nullptr;
    Lock lock_;
};

struct Qp;
struct Srq;
using QpTable = NumberTable<Qp>;
using SrqTable = NumberTable<Srq>;

} // namespace sluice
