// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Random posts, errors, resets and destroys on RC and XRC QPs that share CQs, checked against a
// model.
#include <support/fixture.h>

#include <support/model.h>
#include <support/xrc.h>

#include <memory>
#include <random>

namespace sluice::test
{
namespace
{

using model::Kind;

constexpr uint32_t depth = 64, longest = 3000;

// The low bit of an id tells a receive from a send, as a failed completion has no opcode.
// The next bit tells which of a target's two SRQs a receive is for.
class Exercise
{
public:
    Exercise(Ends ends, unsigned seed) : ends_(ends), random_(seed)
    {
        subjects_.back().xrc = true;
        for (Subject &subject : subjects_)
            create(subject);
    }

    void step()
    {
        Subject &subject = subjects_.at(pick(subjects_.size()));
        const size_t end = pick(2), dice = pick(100);

        if (subject.posts > depth - 20 || dice < 2 + 8U * subject.model.failures())
            restart(subject);
        else if (dice < 45)
            post_receives(subject, end);
        else if (dice < 85)
            post_sends(subject, end);
        else if (dice < 87)
            break_qp(subject, end);
        else
            settle(subject);
    }

    // Flushing everything shows that nothing is owed beyond what the model has.
    void finish()
    {
        for (Subject &subject : subjects_) {
            for (const size_t end : {0, 1}) {
                break_qp(subject, end);
                post_receives(subject, end);
                post_sends(subject, end);
            }
            settle(subject);
        }
        for (const Cq &cq : cqs_)
            cq.expect_empty();
    }

    size_t checked() const { return checked_; }

private:
    struct Subject {
        const Qp &qp(size_t end) const { return end ? pair->b : pair->a; }

        bool xrc = false;
        std::array<std::unique_ptr<Inbox>, 2> inboxes;
        std::unique_ptr<Pair> pair;
        model::Connection model;
        uint32_t posts = 0;
    };

    uint32_t pick(size_t count) { return random_() % count; }

    // With no timeout, a request to a failed QP waits. Packets of an earlier life have other PSNs.
    Path path() { return {.psn = pick(1 << 24), .timeout = 0, .rnr_timer = 16}; }

    const Cq *pick_cq(const ibv_pd *pd)
    {
        for (;;)
            if (const Cq &cq = cqs_.at(pick(cqs_.size())); cq.get()->context == pd->context)
                return &cq;
    }

    void create(Subject &subject)
    {
        const auto shape = [&](const ibv_pd *pd) {
            return Shape{.send_cq = pick_cq(pd), .recv_cq = pick_cq(pd), .depth = depth};
        };
        Shape a = shape(ends_.a), b = shape(ends_.b);

        if (subject.xrc) {
            a.type = IBV_QPT_XRC_SEND;
            b.type = IBV_QPT_XRC_RECV;
            b.domain = domain_.get();
        }
        subject.pair.reset();
        subject.pair = std::make_unique<Pair>(ends_, a, b, path());
        begin(subject);
    }

    void begin(Subject &subject)
    {
        subject.model = {};
        subject.model.ends[1].is_target = subject.xrc;
        subject.posts = 0;
        for (auto &inbox : subject.inboxes)
            if (subject.xrc)
                inbox = std::make_unique<Inbox>(ends_.b, domain_.get(), depth, pick_cq(ends_.b));
    }

    // Whatever the two QPs were owed, or are about to be, must vanish.
    void restart(Subject &subject)
    {
        if (pick(2))
            return create(subject);
        subject.pair->reconnect(path());
        begin(subject);
    }

    // A failure would race with other work, so what came before is collected, and the failure
    // awaited.
    void act(Subject &subject, const std::function<void(model::Connection &)> &predict,
             const std::function<void()> &deed)
    {
        model::Connection trial = subject.model;

        predict(trial);
        const bool fails = trial.failures() != subject.model.failures();
        if (fails)
            settle(subject);
        predict(subject.model);
        deed();
        for (const size_t end : {0, 1})
            if (fails && subject.model.ends.at(end).failed)
                await("the error state", [&] { return subject.qp(end).state() == IBV_QPS_ERR; });
    }

    void break_qp(Subject &subject, size_t end)
    {
        act(
            subject, [&](model::Connection &model) { model.fail(end); },
            [&] { subject.qp(end).move_to(IBV_QPS_ERR); });
    }

    void post_receives(Subject &subject, size_t end)
    {
        end = subject.xrc ? 1 : end;
        for (uint32_t count = 1 + pick(3); count--; subject.posts++) {
            const size_t queue = pick(1 + subject.xrc);
            const model::Request request{.id = 4 * ++last_id_ + 2 * queue + 1,
                                         .length = pick(25) ? longest : pick(longest),
                                         .queue = queue};
            const Sges sges{memory_.at(end).sge(0, request.length)};

            act(
                subject, [&](model::Connection &model) { model.post_receive(end, request); },
                [&] {
                    if (subject.xrc)
                        subject.inboxes.at(queue)->receive(request.id, sges);
                    else
                        subject.qp(end).receive(request.id, sges);
                });
        }
    }

    void post_sends(Subject &subject, size_t end)
    {
        constexpr std::array good{Kind::send,      Kind::send, Kind::write,
                                  Kind::write_imm, Kind::read, Kind::fetch_add};
        constexpr std::array bad{Kind::bad_lkey, Kind::bad_rkey, Kind::bad_srq};
        std::vector<model::Request> requests(1 + pick(4));
        std::vector<Send> chain;

        end = subject.xrc ? 0 : end;
        for (model::Request &request : requests) {
            request = {4 * ++last_id_, 1 + pick(longest),
                       pick(40) ? good.at(pick(good.size()))
                                : bad.at(pick(bad.size() - !subject.xrc)),
                       pick(2) || &request == &requests.back(), pick(1 + subject.xrc)};
            chain.push_back(request.signalled ? send_for(request, end)
                                              : send_for(request, end).unsignalled());
            if (subject.xrc && request.kind != Kind::bad_srq)
                chain.back() = chain.back().to_srq(subject.inboxes.at(request.queue)->number);
        }
        subject.posts += chain.size();
        act(
            subject,
            [&](model::Connection &model) {
                for (const model::Request &request : requests)
                    model.post_send(end, request);
            },
            [&] { subject.qp(end).post_all(chain); });
    }

    Send send_for(const model::Request &request, size_t end) const
    {
        const ibv_sge local = memory_.at(end).sge(0, request.length);
        const Remote remote = memory_.at(1 - end).remote();

        switch (request.kind) {
        case Kind::write:
        case Kind::bad_srq:
            return Send::write(request.id, {local}, remote);
        case Kind::write_imm:
            return Send::write(request.id, {local}, remote).with_imm(0);
        case Kind::read:
            return Send::read(request.id, {local}, remote);
        case Kind::fetch_add:
            return Send::fetch_add(request.id, {local.addr, 8, local.lkey}, remote, 1);
        case Kind::bad_lkey:
            return Send::write(request.id, {{local.addr, local.length, 0}}, remote);
        case Kind::bad_rkey:
            return Send::write(request.id, {local}, {remote.addr, 0});
        default:
            return Send::message(request.id, {local});
        }
    }

    // Polls no further than it must, so that resets find completions in the CQs.
    void settle(const Subject &subject)
    {
        await("the completions that the model owes", [&] {
            ibv_wc wc{};

            for (const Cq &cq : cqs_)
                while (!subject.model.settled() && ibv_poll_cq(cq.get(), 1, &wc) == 1)
                    check(wc, cq);
            return subject.model.settled();
        });
    }

    std::deque<model::Owed> &owed_by(const ibv_wc &wc, const Cq &cq)
    {
        const bool receive = wc.wr_id & 1;
        const size_t queue = wc.wr_id >> 1 & 1;

        for (Subject &subject : subjects_)
            for (const size_t end : {0, 1}) {
                const Qp &qp = subject.qp(end);
                model::End &state = subject.model.ends.at(end);
                const Cq &received =
                    subject.xrc ? subject.inboxes.at(queue)->received : qp.received;

                if (qp.number() == wc.qp_num && &cq == (receive ? &received : &qp.sent))
                    return receive ? state.receives.at(queue).owed : state.sends.owed;
            }
        fail("WR " + std::to_string(wc.wr_id) + " is of no QP of this CQ");
    }

    void check(const ibv_wc &wc, const Cq &cq)
    {
        std::deque<model::Owed> &owed = owed_by(wc, cq);
        const std::string got = "got " + describe({wc.wr_id, wc.status});

        while (!owed.empty() && owed.front().optional && owed.front().id != wc.wr_id)
            owed.pop_front();
        if (owed.empty())
            fail(got + " when nothing was owed");
        if (owed.front().id != wc.wr_id || owed.front().status != wc.status)
            fail(got + " in place of " + describe({owed.front().id, owed.front().status}));
        if (owed.front().length && owed.front().length != wc.byte_len)
            fail(got + " with the wrong length");
        owed.pop_front();
        checked_++;
    }

    const Ends ends_;
    std::mt19937 random_;
    const std::array<Buffer, 2> memory_{Buffer(ends_.a, longest), Buffer(ends_.b, longest)};
    const std::array<Cq, 3> cqs_{Cq(ends_.a->context, 8 * depth), Cq(ends_.a->context, 8 * depth),
                                 Cq(ends_.b->context, 8 * depth)};
    const Owned<ibv_xrcd> domain_ = own(try_open_domain(ends_.b->context));
    std::array<Subject, 4> subjects_;
    uint64_t last_id_ = 0;
    size_t checked_ = 0;
};

using Property = LinkTest;
ON_BOTH_LINKS(Property);

// --gtest_random_seed=N runs other seeds.
TEST_P(Property, CompletionsAgreeWithTheModel)
{
    constexpr unsigned seeds = 6, steps = 330;
    const unsigned first = GTEST_FLAG_GET(random_seed) * seeds;

    for (unsigned seed = first; seed < first + seeds; seed++) {
        Exercise run(ends, seed);
        unsigned step = 0;

        try {
            for (; step < steps; step++)
                run.step();
            run.finish();
        } catch (const std::runtime_error &error) {
            FAIL() << "seed " << seed << ", step " << step << ": " << error.what();
        }
        EXPECT_GT(run.checked(), steps / 4);
    }
}

} // namespace
} // namespace sluice::test
