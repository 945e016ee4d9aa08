// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// What keeps a link up, and what a device must let go of.
#include <support/fixture.h>

#include "cable.h"

#include <net/if.h>

namespace sluice::test
{
namespace
{

using Lifetime = DeviceTest;

TEST_F(Lifetime, PacketsKeepALinkUpThatHearsNoHello)
{
    constexpr std::chrono::milliseconds beyond_its_patience{6500};
    Cable cable;
    const Clock::time_point end = Clock::now() + beyond_its_patience;

    await("the end of its patience, or of the link", [&] {
        cable.send({{tunnel({}, ud_packet(2, 0, 2, {}))}});
        return Clock::now() > end || cable.query().state == IBV_PORT_DOWN;
    });
    EXPECT_EQ(cable.query().state, IBV_PORT_INIT);
}

// An IPv6 route points into its namespace without holding it. KASAN sees a late use.
TEST_F(Lifetime, AQpOutlivesTheNamespaceOfItsIpv6Route)
{
    const Finally remove([this] {
        run_command({"sh", "-c", "rdma link del lodger; ip link del moving"});
        forget_log();
    });
    const auto set_up = [](const std::string &ip) {
        run_command(
            {"sh", "-ec",
             (ip + " link set moving up;" + ip + " address add 2001:db8:1::1/64 dev moving nodad")
                 .c_str()});
    };

    run_command({"sh", "-ec",
                 "ip netns add doomed; ip -n doomed link add moving type dummy;"
                 "ip link add witness type veth peer inside netns doomed;"
                 "ip netns exec doomed rdma link add lodger type sluice netdev moving"});
    set_up("ip -n doomed");

    const Node node("lodger");
    const ibv_gid own = parse_gid("2001:db8:1::1");
    ibv_ah_attr address = route(parse_gid("2001:db8:1::2"), ipv6);
    const auto send_from_new_qp = [&] {
        Qp qp(node.pd, {.type = IBV_QPT_UC});

        await("the address's GID", [&] {
            ibv_gid gid{};

            address.grh.sgid_index = (address.grh.sgid_index + 1) % 4;
            return !ibv_query_gid(node.context, port, address.grh.sgid_index, &gid) &&
                   gid.global.subnet_prefix == own.global.subnet_prefix;
        });
        qp.connect(2, {.address = &address});
        qp.run(Send::message(1));
        return qp;
    };
    Qp old = send_from_new_qp();

    EXPECT_EQ(node.own_counter("wire_tx_packets"), 1);
    run_command({"sh", "-ec", "ip -n doomed link set moving netns $$; ip netns del doomed"});
    await("the namespace's end", [] { return !if_nametoindex("witness"); });

    // One namespace is freed before the next one's interfaces go, on newer kernels the next but
    // one.
    for (int i = 0; i < 2; i++) {
        run_command({"sh", "-ec",
                     "ip netns add next; ip link add witness type veth peer inside netns next;"
                     "ip netns del next"});
        await("the next namespace's end", [] { return !if_nametoindex("witness"); });
    }
    old.destroy();
    set_up("ip");
    send_from_new_qp();
    EXPECT_EQ(node.own_counter("wire_tx_packets"), 2);
}

} // namespace
} // namespace sluice::test
