// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// XRC domains, their SRQs and their connections.
#ifndef SLUICE_TESTS_XRC_H
#define SLUICE_TESTS_XRC_H

#include "queues.h"

#include <fcntl.h>

namespace sluice::test
{

// Without a file, a domain that nobody else can open.
ibv_xrcd *try_open_domain(ibv_context *context, int fd = -1, int flags = O_CREAT);
ibv_qp *try_open_target(ibv_xrcd *domain, uint32_t number);
ibv_srq *try_create_inbox(ibv_pd *pd, ibv_xrcd *domain, uint32_t depth, const Cq &cq);

// An XRC SRQ. It gets a CQ of its own if it is given none.
class Inbox
{
    std::unique_ptr<Cq> own_cq_;

public:
    Inbox(ibv_pd *pd, ibv_xrcd *domain, uint32_t depth = 16, const Cq *shared_cq = nullptr);

    ibv_srq *get() const { return srq_.get(); }
    void receive(uint64_t id, const Sges &sges = {}, Where where = {}) const
    {
        must(try_receive(get(), {{id, sges}}).error, where);
    }
    void destroy() { srq_.reset(); }

    const Cq &received;
    uint32_t number = 0;

private:
    Owned<ibv_srq> srq_;
};

// An initiator, a, and a target, b.
struct XrcPair : Pair {
    XrcPair(Ends ends, ibv_xrcd *domain, const Path &path = {}, Shape initiator = {})
        : Pair(ends, (initiator.type = IBV_QPT_XRC_SEND, initiator),
               {.type = IBV_QPT_XRC_RECV, .domain = domain}, path)
    {
    }
};

} // namespace sluice::test

#endif
