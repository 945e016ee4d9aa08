// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A device's interface.
#include <net/if.h>

#include "checks.h"
#include "system.h"
#include "text.h"

namespace sluicectl
{

namespace
{

// The room that the RDMA core leaves for headers.
constexpr unsigned headers = 96;
constexpr unsigned smallest_payload = 256, largest_payload = 4096;

// 0 if not even the smallest fits.
unsigned payload_for(unsigned mtu)
{
    for (unsigned payload = largest_payload; payload >= smallest_payload; payload /= 2)
        if (payload + headers <= mtu)
            return payload;
    return 0;
}

unsigned most_payload(const Device &device)
{
    return device.max_mtu ? device.max_mtu : largest_payload;
}

std::string set_link(const std::string &netdev, const std::string &setting)
{
    return "ip link set dev " + shell_word(netdev) + " " + setting;
}

} // namespace

Finding check_link(const Device &device)
{
    std::string name = shell_word(device.name);

    if (device.netdev.empty())
        return device.active() ? ok("active, on an interface of another namespace")
                               : failed("down; ask in the network namespace of its interface",
                                        "ip -all netns exec sluicectl doctor " + name);
    if (device.active())
        return ok("active on " + device.netdev);

    unsigned flags = flags_of(device.netdev);
    if (!(flags & IFF_UP))
        return failed(device.netdev + " is down", set_link(device.netdev, "up"));
    if (device.infiniband)
        return check_cable(device, *device.infiniband);
    if (!(flags & IFF_RUNNING))
        return failed(device.netdev + " has no carrier; connect it, or settle for traffic within "
                                      "this host",
                      "rdma link del " + name + " && rdma link add " + name +
                          " type sluice netdev lo");
    if (!payload_for(mtu_of(device.netdev)))
        return skipped("down because of the MTU");
    return held_down(device);
}

Finding check_addresses(const Device &device)
{
    std::vector<std::string> usable;

    if (device.infiniband)
        return check_lid(device, *device.infiniband);
    for (const auto &address : device.addresses)
        if (!address.link_local)
            usable.push_back(address.text + " is GID " + std::to_string(address.gid_index));
    if (!usable.empty())
        return ok(join(usable, ", "));
    if (device.netdev.empty())
        return skipped("the interface is in another namespace");
    if (!(flags_of(device.netdev) & IFF_UP))
        return skipped("the interface is down");
    return no_address(device);
}

Finding check_mtu(const Device &device)
{
    if (device.netdev.empty())
        return skipped("the interface is in another namespace");
    if (device.infiniband)
        return check_tunnel_mtu(device, *device.infiniband);

    unsigned mtu = mtu_of(device.netdev), payload = payload_for(mtu);
    auto has = [](const std::string &netdev) {
        return netdev + " has MTU " + std::to_string(mtu_of(netdev));
    };

    if (!payload)
        return failed(has(device.netdev) + ", and RoCE needs at least " +
                          std::to_string(smallest_payload + headers),
                      set_link(device.netdev, "mtu 1500"));

    if (payload > most_payload(device))
        return failed(
            has(device.netdev) + ", so the connection manager asks for more than " +
                "the link's max_mtu of " + std::to_string(device.max_mtu) +
                (device.max_mtu < 1024 ? "; an MTU that fits is too small for IPv6" : ""),
            set_link(device.netdev, "mtu " + std::to_string(2 * device.max_mtu + headers - 1)));

    for (const auto &address : device.addresses)
        if (!address.netdev.empty() && payload_for(mtu_of(address.netdev)) < payload)
            return failed(has(address.netdev) + ", too little for the port's packets of " +
                              std::to_string(payload) + " bytes",
                          set_link(address.netdev, "mtu " + std::to_string(mtu)));

    std::string text = has(device.netdev) + ", so a packet carries " + std::to_string(payload);
    if (payload < most_payload(device))
        return ok(text + " bytes; MTU " + std::to_string(most_payload(device) + headers) +
                  " on the whole path would be faster");
    return ok(text + " bytes");
}

std::optional<Finding> check_peers_mtu(const Device &device)
{
    uint64_t refusals = value_of(device.counters, "path_mtu_refusals");
    unsigned payload = payload_for(mtu_of(device.netdev));

    if (!refusals || device.infiniband || device.netdev.empty() || payload >= most_payload(device))
        return std::nullopt;
    return warned(std::to_string(refusals) + " connections were refused, as their peers wanted " +
                      "packets of more than " + std::to_string(payload) +
                      " bytes; give both ends the same MTU",
                  set_link(device.netdev, "mtu 9000") + "  # or, on the peer: mtu " +
                      std::to_string(mtu_of(device.netdev)));
}

std::optional<Finding> check_nic(const Device &device)
{
    auto adapter = device.infiniband ? std::nullopt : find_hardware_roce(device.netdev);

    if (!adapter)
        return std::nullopt;

    std::string devlink = shell_word("pci/" + bus_address_of(*adapter));

    return warned(device.netdev + " has RoCE of its own, " + *adapter +
                      ", which takes packets for UDP port 4791 before the kernel sees them",
                  "devlink dev param set " + devlink +
                      " name enable_roce value false cmode driverinit && devlink dev reload " +
                      devlink);
}

} // namespace sluicectl
