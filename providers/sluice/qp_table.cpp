// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "qp_table.h"

#include <algorithm>
#include <mutex>

namespace sluice
{

// The link that holds 'node', which is on the path that the digits of 'qpn' spell.
QpTable::Link &QpTable::link_to(const Node *node, uint32_t qpn)
{
    Link *link = &root_;

    for (uint32_t digits = qpn; *link != node; digits /= fanout)
        link = &link->load()->children[digits % fanout];
    return *link;
}

void QpTable::insert(Node &node, Qp &qp, uint32_t qpn)
{
    const std::lock_guard guard(lock_);

    node.qp = &qp;
    node.qpn = qpn;
    link_to(nullptr, qpn) = &node;
}

// Any leaf below the node can take its place, as their numbers spell the same path to it.
void QpTable::erase(Node &node)
{
    const std::lock_guard guard(lock_);
    Link &place = link_to(&node, node.qpn);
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

} // namespace sluice
