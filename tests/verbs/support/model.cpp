// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "model.h"

#include <algorithm>

namespace sluice::test::model
{
namespace
{

void complete(Queue &queue, ibv_wc_status status, uint32_t length = 0)
{
    queue.owed.push_back({queue.waiting.front().id, status, length});
    queue.waiting.pop_front();
}

void retire(End &end, ibv_wc_status status)
{
    if (status == IBV_WC_SUCCESS && !end.sends.waiting.front().signalled) {
        end.unconfirmed.push_back(end.sends.waiting.front().id);
        end.sends.waiting.pop_front();
        return;
    }
    end.unconfirmed.clear();
    complete(end.sends, status);
    end.failed = status != IBV_WC_SUCCESS;
}

void flush(End &end)
{
    for (const uint64_t id : end.unconfirmed)
        end.sends.owed.push_back({id, IBV_WC_WR_FLUSH_ERR, 0, true});
    end.unconfirmed.clear();
    for (Queue *queue : {&end.sends, &end.receives.front()})
        while (!end.is_target && !queue->waiting.empty())
            complete(*queue, IBV_WC_WR_FLUSH_ERR);
}

// Carries out the oldest request, unless it has to wait.
bool step(End &requester, End &responder)
{
    if (requester.failed || requester.sends.waiting.empty())
        return false;
    const Request request = requester.sends.waiting.front();
    Queue &receives = responder.receives.at(request.queue);
    const bool needs_receive = request.kind == Kind::send || request.kind == Kind::write_imm;

    if (request.kind == Kind::bad_lkey) {
        retire(requester, IBV_WC_LOC_PROT_ERR);
    } else if (responder.failed || (needs_receive && receives.waiting.empty())) {
        return false;
    } else if (request.kind == Kind::bad_rkey || request.kind == Kind::bad_srq) {
        retire(requester,
               request.kind == Kind::bad_srq ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_ACCESS_ERR);
        responder.failed = true;
    } else if (request.kind == Kind::send && request.length > receives.waiting.front().length) {
        retire(requester, IBV_WC_REM_INV_REQ_ERR);
        complete(receives, IBV_WC_LOC_LEN_ERR);
        responder.failed = true;
    } else {
        retire(requester, IBV_WC_SUCCESS);
        if (needs_receive)
            complete(receives, IBV_WC_SUCCESS, request.length);
    }
    return true;
}

} // namespace

void Connection::post_send(size_t end, const Request &request)
{
    ends.at(end).sends.waiting.push_back(request);
    advance();
}

void Connection::post_receive(size_t end, const Request &request)
{
    ends.at(end).receives.at(request.queue).waiting.push_back(request);
    advance();
}

void Connection::fail(size_t end)
{
    ends.at(end).failed = true;
    advance();
}

bool Connection::settled() const
{
    return std::all_of(ends.begin(), ends.end(), [](const End &end) {
        return end.sends.owed.empty() && end.receives[0].owed.empty() &&
               end.receives[1].owed.empty();
    });
}

void Connection::advance()
{
    while (step(ends[0], ends[1]) || step(ends[1], ends[0]))
        continue;
    for (End &end : ends)
        if (end.failed)
            flush(end);
}

} // namespace sluice::test::model
