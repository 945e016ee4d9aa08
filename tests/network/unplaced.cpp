// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Answers that a requester drops, and asks for again, because their page is absent.
#include <support/fixture.h>

#include "scripted.h"

namespace sluice::test
{
namespace
{

class Unplaced : public ScriptedPeer
{
protected:
    // The atomic with this index, which is also its id, has a word of its own.
    Send request(uint32_t index) const
    {
        return Send::fetch_add(index, found.sge(index * sizeof(uint64_t), 8), memory.remote(), 1);
    }

    void respond(uint32_t index) const
    {
        Octets body{ack, 0, 0, 0};

        put(body, 100 + index, 8);
        inject(packet(atomic_acknowledge, first_psn + index, body));
    }

    // Leaves the first of three complete, the second's answer dropped, and the third's to come.
    void complete_first(uint8_t retries) const
    {
        const auto expect_requests = [&] {
            for (uint32_t index = 0; index < 3; index++)
                expect(fetch_add, first_psn + index);
        };

        connect(0, retries);
        qp.post_all({request(0), request(1), request(2)});
        expect_requests();
        respond(0);
        respond(1);
        expect_requests();
        respond(0);
        qp.sent.expect(0);
    }

    const Buffer found = blank(page, on_demand);
};
OVER_BOTH_FAMILIES(Unplaced);

TEST_P(Unplaced, AnAnswerAheadOfTheRepeatedOnesIsNoLoss)
{
    complete_first(0);
    for (const uint32_t index : {2, 1, 2})
        respond(index);
    qp.sent.expect_run(1, 2);
    for (uint32_t index = 0; index < 3; index++)
        EXPECT_EQ(found.word(index), 100 + index);
}

TEST_P(Unplaced, AnAnswerBeyondTheRepeatedOnesShowsALoss)
{
    complete_first(0);
    qp.post(request(3));
    expect(fetch_add, first_psn + 3);
    respond(3);
    qp.sent.expect_all({{1, IBV_WC_RETRY_EXC_ERR}, {2, flushed}, {3, flushed}});
}

TEST_P(Unplaced, NobodyWaitsForAResponderThatHasFailed)
{
    complete_first(7);
    inject(answer(first_psn + 2, nak_access));
    qp.sent.expect_all({{1, IBV_WC_RETRY_EXC_ERR}, {2, flushed}});
}

} // namespace
} // namespace sluice::test
