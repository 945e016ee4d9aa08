// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// XRC domains that several processes share, and what happens when one of them goes.
#include <support/fixture.h>

#include <support/pages.h>
#include <support/xrc.h>

#include <sys/socket.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <future>

namespace sluice::test
{
namespace
{

// A child that lives until it is killed. It and its parent each have an end of a line.
class Tenant
{
public:
    explicit Tenant(const std::function<void(const Tenant &)> &life)
    {
        std::array<int, 2> ends{};

        must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()));
        pid_ = fork();
        must(pid_ < 0 ? -1 : 0);
        line_ = ends.at(!pid_);
        close(ends.at(!!pid_));
        if (pid_)
            return;
        try {
            life(*this);
        } catch (const std::exception &error) {
            std::cerr << "the child: " << error.what() << '\n';
        }
        _exit(1);
    }
    Tenant(const Tenant &) = delete;
    Tenant &operator=(const Tenant &) = delete;
    ~Tenant()
    {
        kill(pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
        close(line_);
    }

    template <class T>
    void tell(const T &value) const
    {
        must(send(line_, &value, sizeof(value), MSG_NOSIGNAL) < 0 ? -1 : 0);
    }
    template <class T>
    T hear() const
    {
        T value{};

        if (recv(line_, &value, sizeof(value), 0) != sizeof(value))
            fail("the other process has gone");
        return value;
    }

private:
    pid_t pid_;
    int line_;
};

struct Address {
    uint32_t srq;
    Remote memory;
};

constexpr size_t size = 64 * page;

class XrcSharing : public LinkTest
{
protected:
    // It says where it lives, and then the first word of each message that it gets.
    std::unique_ptr<Tenant> listener() const
    {
        return std::make_unique<Tenant>([&](const Tenant &parent) {
            const Node node(far.name);
            const auto shared = own(try_open_domain(node.context, file.fd, 0));
            const Inbox inbox(node.pd, shared.get());
            const Buffer memory = node.blank();

            parent.tell(Address{inbox.number, memory.remote()});
            for (uint64_t id = 0;; id++) {
                inbox.receive(id, {memory.sge()});
                parent.hear<bool>();
                inbox.received.expect(id);
                parent.tell(memory.word());
            }
        });
    }

    void deliver(const Qp &initiator, const Tenant &tenant, const Address &address) const
    {
        scribble(source.bytes(0, 8));
        initiator.run(Send::message(1, {source.sge(0, page)}).to_srq(address.srq));
        tenant.tell(true);
        EXPECT_EQ(tenant.hear<uint64_t>(), source.word());
    }

    // Other connections, and the other SRQs, still work.
    void expect_unharmed(const Pair &other) const
    {
        const Inbox inbox(far.pd, domain.get());

        inbox.receive(1);
        other.a.run(Send::message(2).to_srq(inbox.number));
        inbox.received.expect(1);
    }

    const File file{memory_file(0)};
    const Owned<ibv_xrcd> domain = own(try_open_domain(far.context, file.fd));
    const Buffer source = filled(size);
};
ON_BOTH_LINKS(XrcSharing);

TEST_P(XrcSharing, AFileNamesOneDomain)
{
    const File other(memory_file(0));
    const auto again = own(try_open_domain(far.context, file.fd, 0));
    const auto apart = own(try_open_domain(far.context));
    const XrcPair pair(ends, again.get());

    EXPECT_EQ(refusal(try_open_domain(far.context, file.fd, O_CREAT | O_EXCL)), EINVAL);
    EXPECT_EQ(refusal(try_open_domain(far.context, other.fd, 0)), EAGAIN);
    EXPECT_EQ(refusal(try_open_target(apart.get(), pair.b.number())), EINVAL);
    EXPECT_EQ(refusal(try_open_target(domain.get(), pair.b.number())), 0);
    EXPECT_EQ(ibv_close_xrcd(again.get()), EBUSY);
    expect_unharmed(pair);
}

TEST_P(XrcSharing, OneConnectionServesSeveralProcessesAndOutlivesEach)
{
    std::array tenants{listener(), listener(), listener()};
    const XrcPair pair(ends, domain.get());
    std::vector<Address> addresses;

    addresses.reserve(tenants.size());
    for (const auto &tenant : tenants)
        addresses.push_back(tenant->hear<Address>());
    pair.a.run(Send::write(2, {source.sge(0, 8)}, addresses[0].memory).to_srq(addresses[0].srq));
    pair.a.run(Send::write(3, {source.sge(0, 8)}, addresses[0].memory).to_srq(addresses[1].srq),
               IBV_WC_REM_ACCESS_ERR);
    pair.reconnect();

    // Each dies while the target has its SRQ in use.
    for (size_t alive = tenants.size(); alive; tenants.at(--alive).reset())
        for (size_t i = 0; i < alive; i++)
            deliver(pair.a, *tenants.at(i), addresses[i]);
    expect_unharmed(pair);
    pair.a.run(Send::message(4).to_srq(addresses[0].srq), IBV_WC_REM_INV_REQ_ERR);
}

TEST_P(XrcSharing, ATargetOutlivesItsCreatorWhileItIsOpen)
{
    const Qp initiator(pd, {.type = IBV_QPT_XRC_SEND});
    const ibv_ah_attr here = own_address(context), there = own_address(far.context);
    const Inbox inbox(far.pd, domain.get());
    auto creator = std::make_unique<Tenant>([&](const Tenant &parent) {
        const Node node(far.name);
        const auto shared = own(try_open_domain(node.context, file.fd, 0));
        const Qp target(node.pd, {.type = IBV_QPT_XRC_RECV, .domain = shared.get()});

        target.connect(initiator.number(), {.address = &here});
        parent.tell(target.number());
        parent.hear<bool>();
    });
    const auto number = creator->hear<uint32_t>();
    auto opened = own(try_open_target(domain.get(), number));
    ibv_qp_attr attr{};
    ibv_qp_init_attr init{};

    creator.reset();
    initiator.connect(number, {.timeout = 14, .address = &there});
    inbox.receive(1);
    initiator.run(Send::message(2).to_srq(inbox.number));
    EXPECT_EQ(inbox.received.expect(1).qp_num, number);
    must(ibv_query_qp(opened.get(), &attr, IBV_QP_STATE, &init));
    EXPECT_EQ(attr.qp_state, IBV_QPS_RTS);
    EXPECT_EQ(ibv_attach_mcast(opened.get(), &here.grh.dgid, group_lid), EINVAL);
    EXPECT_EQ(ibv_detach_mcast(opened.get(), &here.grh.dgid, group_lid), EINVAL);

    opened.reset();
    EXPECT_EQ(refusal(try_open_target(domain.get(), number)), EINVAL);
    initiator.run(Send::write(3, {}, {}).to_srq(inbox.number), IBV_WC_RETRY_EXC_ERR);
}

TEST_P(XrcSharing, AnSrqCanGoInMidMessage)
{
    for (const bool writes : {false, true}) {
        Inbox inbox(far.pd, domain.get());
        const Buffer to = far.blank(size, on_demand);
        const Hold hold(to.bytes(size / 2));
        const XrcPair pair(ends, domain.get()), other(ends, domain.get());
        const Send send =
            writes ? Send::write(1, {source.sge()}, to.remote()) : Send::message(1, {source.sge()});

        other.a.run(Send::write(2, {}, {}).to_srq(inbox.number));
        inbox.receive(3, {to.sge()});
        pair.a.post(send.to_srq(inbox.number));
        hold.await_fault();
        inbox.destroy();
        pair.a.sent.expect(1, IBV_WC_REM_INV_REQ_ERR);
        inbox.received.expect_empty();
        expect_unharmed(other);
    }
}

TEST_P(XrcSharing, AProcessCanDieInMidMessage)
{
    const XrcPair pair(ends, domain.get()), other(ends, domain.get());
    auto tenant = std::make_unique<Tenant>([&](const Tenant &parent) {
        const Node node(far.name);
        const auto shared = own(try_open_domain(node.context, file.fd, 0));
        const Inbox inbox(node.pd, shared.get());
        const Buffer to = node.blank(size, on_demand);
        const Hold hold(to.bytes(size / 2));

        inbox.receive(1, {to.sge()});
        parent.tell(inbox.number);
        hold.await_fault();
        parent.tell(true);
        parent.hear<bool>();
    });
    const auto number = tenant->hear<uint32_t>();

    other.a.run(Send::write(2, {}, {}).to_srq(number));
    pair.a.post(Send::message(3, {source.sge()}).to_srq(number));
    tenant->hear<bool>();
    tenant.reset();
    // By whether its memory or its SRQ went first.
    const ibv_wc_status status = pair.a.sent.next().status;
    EXPECT_TRUE(status == IBV_WC_REM_OP_ERR || status == IBV_WC_REM_INV_REQ_ERR) << status;
    expect_unharmed(other);
}

TEST_P(XrcSharing, ATargetThatGoesInMidMessageReturnsItsReceive)
{
    const Inbox inbox(far.pd, domain.get(), 1);
    const Buffer to = far.blank(size, on_demand);
    const Hold hold(to.bytes(size / 2));
    XrcPair pair(ends, domain.get());

    inbox.receive(1, {to.sge()});
    pair.a.post(Send::message(2, {source.sge()}).to_srq(inbox.number));
    hold.await_fault();
    pair.b.destroy();
    inbox.received.expect(1, flushed);
    inbox.receive(3);
}

TEST_P(XrcSharing, ACompletionThatWaitsForRoomOutlivesItsTargetButNotItsSrq)
{
    for (const auto &[target_goes, srq_goes] :
         {std::pair{true, false}, {false, true}, {true, true}}) {
        const Cq full(far.context, 1);
        const Qp filler(far.pd, {.recv_cq = &full});
        Inbox inbox(far.pd, domain.get(), 1, &full);
        XrcPair pair(ends, domain.get());

        filler.connect(filler);
        filler.move_to(IBV_QPS_ERR);
        filler.receive_all(receives(1, full.get()->cqe));
        inbox.receive(9);
        pair.a.run(Send::message(8).to_srq(inbox.number));
        if (target_goes)
            pair.b.destroy();
        if (srq_goes)
            inbox.destroy();
        if (!target_goes)
            expect_unharmed(pair);
        full.expect_run(1, full.get()->cqe, flushed);
        if (!srq_goes)
            full.expect(9);
        full.expect_empty();
    }
}

TEST_P(XrcSharing, SrqsComeAndGoUnderTraffic)
{
    const XrcPair pair(ends, domain.get()), steady(ends, domain.get());
    const Inbox lasting(far.pd, domain.get());
    const Buffer to = far.blank(size), back = blank(size);

    for (uint32_t round = 0; round < 12; round++) {
        Inbox inbox(far.pd, domain.get());
        std::atomic<int> done = 0;
        auto traffic = std::async(std::launch::async, [&] {
            for (;; done++) {
                pair.a.post(Send::read(1, {back.sge()}, to.remote()).to_srq(inbox.number));
                pair.a.post(Send::write(2, {source.sge()}, to.remote())
                                .to_srq(round % 2 ? inbox.number : lasting.number));
                const ibv_wc_status first = pair.a.sent.next().status;
                const ibv_wc_status second = pair.a.sent.next().status;

                if (first || second)
                    return first ? first : second;
            }
        });

        await("traffic", [&] { return done > 0; });
        inbox.destroy();
        const ibv_wc_status status = traffic.get();
        EXPECT_TRUE(status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_ACCESS_ERR) << status;
        steady.a.run(Send::write(3, {source.sge(0, 8)}, to.remote()).to_srq(lasting.number));
        pair.reconnect({.psn = round << 16});
    }
}

} // namespace
} // namespace sluice::test
