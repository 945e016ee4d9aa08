// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <support/fixture.h>

#include "mistakes.h"

namespace sluice::test
{
namespace
{

bool succeeds(const Cq &cq)
{
    return cq.next().status == IBV_WC_SUCCESS;
}

bool reuse_buffer(const Node &near, const Node &far, bool corrected)
{
    const Pair pair({near.pd, far.pd});
    const Buffer from = near.blank(), to = far.blank();

    pair.b.receive(1, {to.sge()});
    from.word() = 1;
    pair.a.post(Send::message(7, {from.sge()}));
    if (corrected)
        pair.a.sent.expect(7);
    from.word() = 2;
    if (!corrected)
        pair.a.sent.expect(7);
    return succeeds(pair.b.received) && to.word() == 1;
}

bool deregister_under_send(const Node &near, const Node &far, bool corrected)
{
    const Pair pair({near.pd, far.pd});
    const Buffer to = far.blank();
    Buffer from = near.filled();

    pair.a.post(Send::write(7, {from.sge()}, to.remote()));
    if (corrected)
        pair.a.sent.expect(7);
    from.deregister();
    return corrected || succeeds(pair.a.sent);
}

bool deregister_under_receive(const Node &near, const Node &far, bool corrected)
{
    const Pair pair({near.pd, far.pd});
    const Buffer from = near.filled();
    Buffer to = far.blank();

    pair.b.receive_all(receives(7, 2, {to.sge()}));
    if (!corrected)
        to.deregister();
    pair.a.post(Send::message(1, {from.sge()}));

    const bool sent = succeeds(pair.a.sent);

    // A receive that no message comes for may lose its MR.
    to.deregister();
    return succeeds(pair.b.received) && sent;
}

bool signal_nothing(const Node &near, const Node &far, bool corrected)
{
    const Buffer from = near.blank(), to = far.blank();
    const Pair pair({near.pd, far.pd});

    for (uint64_t id = 1; id <= 40; id++) {
        const Send write = Send::write(id, {from.sge(0, 8)}, to.remote());

        if (corrected && id % 16 == 0)
            pair.a.run(write);
        else if (try_send(pair.a.get(), {write.unsignalled()}).error)
            return false;
    }
    return true;
}

bool overrun_cq(const Node &near, const Node &far, bool corrected)
{
    const Cq cq(far.context, corrected ? 32 : 4);
    const Pair pair({near.pd, far.pd}, {}, {.send_cq = &cq, .recv_cq = &cq}, {.timeout = 10});

    pair.b.receive_all(receives(1, 5));
    for (uint64_t id = 1; id <= 5; id++) {
        pair.a.post(Send::message(id));
        pair.a.sent.next();
    }
    return pair.b.state() == IBV_QPS_RTS;
}

bool forward_without_fence(const Node &near, const Node &far, bool corrected)
{
    const Pair pair({near.pd, far.pd});
    const Buffer source = far.filled(), middle = near.blank(), to = far.blank();

    pair.b.receive(1, {to.sge()});
    pair.a.post(Send::read(6, {middle.sge()}, source.remote()));
    pair.a.post(Send::message(7, {middle.sge()}).with_flags(corrected ? IBV_SEND_FENCE : 0));
    pair.a.sent.expect_run(6, 2);
    return succeeds(pair.b.received) && same(to.bytes(), source.bytes());
}

bool send_before_receive(const Node &near, const Node &far, bool corrected)
{
    const Pair pair({near.pd, far.pd}, {}, {.rnr_retries = 0});

    if (corrected)
        pair.b.receive(1);
    pair.a.post(Send::message(7));
    return succeeds(pair.a.sent);
}

} // namespace

std::vector<Mistake> mistakes()
{
    return {
        {"reuse_buffer", "buffer-changed", "wr_id=7 .* length=4096", true, reuse_buffer},
        {"deregister_under_send", "mr-deregistered", "wr_id=7 .* lkey=", true,
         deregister_under_send},
        {"deregister_under_receive", "mr-deregistered", "wr_id=7 .* lkey=", false,
         deregister_under_receive},
        {"signal_nothing", "nothing-signalled", "wr_id=16 .* depth=16", true, signal_nothing},
        {"overrun_cq", "cq-overrun",
         "wr_id=5 .* cq_depth=4 send_depths=16 receive_depths=16 srq_depth=0", false, overrun_cq},
        {"forward_without_fence", "missing-fence", "wr_id=7 .* read_wr_id=6", true,
         forward_without_fence},
        {"send_before_receive", "no-receive", "wr_id=7 .* peer_qp=", false, send_before_receive},
    };
}

} // namespace sluice::test
