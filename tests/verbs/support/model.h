// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Which completions an RC or XRC connection owes, if its QPs retry for ever.
#ifndef SLUICE_TESTS_MODEL_H
#define SLUICE_TESTS_MODEL_H

#include <infiniband/verbs.h>

#include <array>
#include <cstdint>
#include <deque>

namespace sluice::test::model
{

enum class Kind { send, write, write_imm, read, fetch_add, bad_lkey, bad_rkey, bad_srq };

struct Request {
    uint64_t id;
    uint32_t length;
    Kind kind = Kind::send;
    bool signalled = true;
    // Which of the responder's queues it is for. Only XRC has a second.
    size_t queue = 0;
};

struct Owed {
    uint64_t id;
    ibv_wc_status status;
    uint32_t length = 0;
    // An unsignalled request that was carried out flushes only if its ACK was still on the way.
    bool optional = false;
};

struct Queue {
    std::deque<Request> waiting;
    std::deque<Owed> owed;
};

struct End {
    bool failed = false;
    // Its receives are those of SRQs, which no failure flushes.
    bool is_target = false;
    Queue sends;
    std::array<Queue, 2> receives;
    std::deque<uint64_t> unconfirmed;
};

class Connection
{
public:
    void post_send(size_t end, const Request &request);
    void post_receive(size_t end, const Request &request);
    void fail(size_t end);

    int failures() const { return ends[0].failed + ends[1].failed; }
    bool settled() const;

    std::array<End, 2> ends;

private:
    void advance();
};

} // namespace sluice::test::model

#endif
