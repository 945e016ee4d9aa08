// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Connections on slow, long and crowded paths, and through changes to their interface.
#include <support/fixture.h>

#include "scripted.h"

#include <thread>

namespace sluice::test
{
namespace
{

using namespace std::chrono_literals;

constexpr size_t kibibyte = 1024;

void shell(const std::string &script, Where where = {})
{
    run_command({"sh", "-ec", script.c_str()}, where);
}

// Packets between two local addresses cross the loopback interface, on InfiniBand too.
class Crowd : public DeviceTest
{
protected:
    ~Crowd() override { shell("tc qdisc del dev lo root"); }

    // Each QP moves so many bytes, once and all at the same time. Returns how long that took.
    Clock::duration expect_all_to_succeed(ibv_wr_opcode opcode, size_t qps, size_t size,
                                          const Path &path) const
    {
        const Cq cq(context);
        const Buffer from = filled(size), to = blank(qps * size);
        std::vector<std::unique_ptr<Pair>> pairs(qps);

        for (auto &pair : pairs)
            pair = std::make_unique<Pair>(pd, Shape{.send_cq = &cq, .recv_cq = &cq}, path);
        const auto start = Clock::now();
        for (size_t i = 0; i < qps; i++)
            pairs[i]->a.post(opcode == IBV_WR_RDMA_READ
                                 ? Send::read(1, {to.sge(i * size, size)}, from.remote())
                                 : Send::write(1, {from.sge()}, to.remote(i * size)));
        for (size_t i = 0; i < qps; i++)
            cq.expect(1);
        const auto taken = Clock::now() - start;
        for (size_t i = 0; i < qps; i++)
            EXPECT_TRUE(same(to.bytes(i * size, size), from.bytes()));
        return taken;
    }

private:
    const Switch wire_{sysfs + "/sluice/direct", false};
};

TEST_F(Crowd, HeavyNoRetryIsSpentOnPacketsThatAreStillInAFairQueue)
{
    shell("tc qdisc add dev lo root handle 1: tbf rate 100mbit burst 70k latency 50ms;"
          "tc qdisc add dev lo parent 1: fq_codel");
    for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ})
        expect_all_to_succeed(opcode, 64, 256 * kibibyte, {.mtu = IBV_MTU_4096, .timeout = 14});
}

TEST_F(Crowd, NoRetryIsSpentWhileOthersKeepAShortQueueFull)
{
    shell("tc qdisc add dev lo root tbf rate 4mbit burst 16k limit 32k");
    expect_all_to_succeed(IBV_WR_RDMA_WRITE, 32, 32 * kibibyte,
                          {.mtu = IBV_MTU_4096, .timeout = 14});
}

// netem takes packets off their sender's account, so what lies behind it is the network.
TEST_F(Crowd, HeavyFewPacketsAreWastedAtARoutersQueue)
{
    constexpr size_t size = 1024 * kibibyte;
    Path path{.timeout = 14};

    shell("tc qdisc add dev lo root handle 1: netem delay 100us limit 100000;"
          "tc qdisc add dev lo parent 1: tbf rate 100mbit burst 16k limit 256k");
    // This takes under a second if the CPU keeps up with the router. If not, the queue takes
    // longer to drain, and the timeout must keep its proportion to that.
    for (auto taken = expect_all_to_succeed(IBV_WR_RDMA_READ, 8, size, {.timeout = 17}); taken > 1s;
         taken /= 2)
        path.timeout++;
    for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ}) {
        const uint64_t before = counter("wire_tx_bytes");

        expect_all_to_succeed(opcode, 8, size, path);
        EXPECT_LT(counter("wire_tx_bytes") - before, 8 * size * 3 / 2) << "opcode " << opcode;
    }
    expect_all_to_succeed(IBV_WR_RDMA_READ, 32, size / 2, path);
}

TEST_F(Crowd, ALongPathWithoutLossGetsNoRetransmission)
{
    const uint64_t before = counter("retransmits");
    // Otherwise netem reorders packets that two CPUs take from it.
    const std::string steering = "/sys/class/net/lo/queues/rx-0/rps_cpus";
    const Finally restore([&] { write_file(steering, "0"); });

    write_file(steering, "1");
    shell("tc qdisc add dev lo root netem delay 150ms");
    for (const ibv_wr_opcode opcode : {IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ})
        expect_all_to_succeed(opcode, 1, 200 * kibibyte, {.timeout = 19});
    EXPECT_EQ(counter("retransmits"), before);
}

// A device on the interface "upper", with 203.0.113.1.
class Upper : public DeviceTest
{
protected:
    ~Upper() override
    {
        pd_.reset();
        context_.reset();
        shell("rdma link del upper0; ip link del upper; for link in one two; do "
              "ip link del $link; done");
        forget_log();
    }

    void add_device(const std::string &links)
    {
        shell("printf '%s\\n' 'link add one type dummy' 'link add two type dummy' " + links +
              " 'address add 203.0.113.1/24 dev upper' 'link set upper up' | ip -batch -;"
              "rdma link add upper0 type sluice netdev upper");
        context_ = open_device("upper0");
        pd_ = own(ibv_alloc_pd(context_.get()));
        await("the port", [&] { return is_active() && gid_index() >= 0; });
    }

    bool is_active() const
    {
        ibv_port_attr attr{};

        must(ibv_query_port(context_.get(), port, &attr));
        return attr.state == IBV_PORT_ACTIVE;
    }

    int gid_index() const
    {
        for (int index = 0; index < 16; index++)
            if (ibv_gid gid{}; !ibv_query_gid(context_.get(), port, index, &gid) &&
                               std::equal(gid.raw, std::end(gid.raw), gid_.raw))
                return index;
        return -1;
    }

    ibv_ah_attr address_of(const ibv_gid &gid) const
    {
        return route(gid, static_cast<Family>(gid_index()));
    }

    // A connection and an address handle from before the change carry on, on both links.
    void expect_to_survive(const std::string &change) const
    {
        ibv_ah_attr address = address_of(gid_);
        const Pair rc(pd_.get(), {}, {.address = &address}), ud(pd_.get(), {.type = IBV_QPT_UD});
        const auto ah = own(ibv_create_ah(pd_.get(), &address));
        const Buffer buffer(pd_.get(), page);

        shell(change);
        await("the GID to move", [&] {
            return is_active() && gid_index() >= 0 && gid_index() != address.grh.sgid_index;
        });
        for (const bool direct : {true, false}) {
            const Switch link("/sys/class/infiniband/upper0/sluice/direct", direct);

            rc.a.run(Send::read(1, {buffer.sge()}, buffer.remote()));
            ud.b.receive(2, {buffer.sge()});
            // The core may remake the entry more than once, and a datagram is lost meanwhile.
            await("a datagram", [&] {
                ibv_wc wc{};

                ud.a.run(Send::message(3).to(ah.get(), ud.b.number()));
                return ibv_poll_cq(ud.b.received.get(), 1, &wc) == 1;
            });
        }
    }

    const ibv_gid gid_ = parse_gid("::ffff:203.0.113.1");
    Owned<ibv_context> context_;
    Owned<ibv_pd> pd_;
};

TEST_F(Upper, ConnectionsSurviveABondsFailover)
{
    add_device("'link add upper type bond mode active-backup miimon 10' "
               "'link set one master upper' 'link set two master upper'");
    expect_to_survive("ip link set upper type bond active_slave two");
}

TEST_F(Upper, ConnectionsSurviveABridgesNewMacAddress)
{
    add_device("'link add upper type bridge' 'link set one master upper up'");
    expect_to_survive("ip link set two address 02:00:00:00:00:01 master upper up");
}

// Nothing leaves through the second transmit queue, which belongs to the second CPU.
TEST_F(Upper, AQpKeepsToOneTransmitQueueWhenItsPosterChangesCpu)
{
    add_device("'link add upper numtxqueues 2 type dummy'");
    shell("cd /sys/class/net/upper/queues; echo 1 >tx-0/xps_cpus; echo 2 >tx-1/xps_cpus;"
          "tc qdisc add dev upper root handle 1: mq; tc qdisc add dev upper parent 1:2 pfifo limit "
          "0");
    const ibv_ah_attr address = address_of(parse_gid("::ffff:203.0.113.9"));
    const std::string sent = "/sys/class/net/upper/statistics/tx_bytes";
    const Buffer buffer(pd_.get(), 1000);
    const Qp qp(pd_.get(), {.type = IBV_QPT_UC});

    qp.connect(2, {.address = &address});
    for (const int cpu : {0, 1, 0, 1}) {
        const uint64_t before = std::stoull(read_file(sent));

        std::jthread([&] {
            pin_to(cpu);
            qp.post(Send::message(1, {buffer.sge()}));
        }).join();
        qp.sent.expect(1);
        EXPECT_GT(std::stoull(read_file(sent)), before + 1000) << "CPU " << cpu;
    }
}

TEST_F(Upper, APeerThatAnswersNoArpFailsOnTime)
{
    add_device("'link add upper type dummy' 'link set upper arp on' "
               "'neighbour add 203.0.113.9 lladdr 02:00:00:00:00:09 dev upper' "
               "'ntable change name arp_cache dev upper mcast_probes 1000'");
    const ibv_ah_attr address = address_of(parse_gid("::ffff:203.0.113.9"));
    const Qp qp(pd_.get());

    qp.connect(2, {.timeout = 14, .address = &address});
    shell("ip neighbour del 203.0.113.9 dev upper");
    // Packets that wait in this host would stop the clock for ten seconds.
    const auto start = Clock::now();
    qp.run(Send::write(1, {}, {}), IBV_WC_RETRY_EXC_ERR);
    EXPECT_LT(Clock::now() - start, 10s);
}

} // namespace
} // namespace sluice::test
