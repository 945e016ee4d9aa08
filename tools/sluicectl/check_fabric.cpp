// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An InfiniBand port: its tunnel, and its subnet manager.
#include <algorithm>
#include <net/if.h>

#include "checks.h"
#include "system.h"
#include "text.h"

namespace sluicectl
{

namespace
{

bool has_address(const std::string &netdev)
{
    return std::ranges::any_of(list_interfaces(), [&](const Interface &interface) {
        return interface.name == netdev && interface.has_address;
    });
}

// The ibportstate of rdma-core 56 cannot open a port that is down.
Finding disabled(const Device &device, const Fabric &fabric)
{
    std::string name = shell_word(device.name);
    std::string peer = fabric.peer.empty() ? "none" : fabric.peer;

    return failed("a manager has disabled the port; if ibportstate cannot enable it, the mend "
                  "makes the device anew",
                  "modprobe ib_umad && ibportstate -C " + name +
                      " -P 1 -D 0 1 enable || { rdma link del " + name + " && rdma link add " +
                      name + " type sluice-ib netdev " + shell_word(device.netdev) + " && echo " +
                      shell_word(peer) + " >" + shell_word(peer_file(device.name)) + "; }");
}

} // namespace

// Why a port whose interface is up is not active.
Finding check_cable(const Device &device, const Fabric &fabric)
{
    if (device.state != "down")
        return failed("the peer answers, but no subnet manager has activated the port; one of the "
                      "two hosts must run one, which may take 10 s",
                      "modprobe ib_umad && opensm --daemon --guid " + fabric.guid);
    if (!(flags_of(device.netdev) & IFF_RUNNING))
        return failed(device.netdev + " has no carrier; connect what this shows",
                      "ip link show dev " + shell_word(device.netdev));
    if (read_file(inject_file(device.name)).find("port-down") != std::string::npos)
        return held_down(device);
    if (fabric.disabled)
        return disabled(device, fabric);
    if (!has_address(device.netdev) && !fabric.peer.starts_with("fe80:") &&
        !fabric.peer.starts_with("[fe80:"))
        return no_address(device);
    if (fabric.peer.empty())
        return failed("the port has no peer; give it the other host's IP address",
                      "echo ADDRESS >" + shell_word(peer_file(device.name)));
    return failed("the peer " + fabric.peer +
                      " does not answer; its port must have the address of " + device.netdev +
                      " as its peer, and UDP port 4792 must pass both ways",
                  "echo ADDRESS >" + peer_file("DEVICE") + "  # on " + fabric.peer);
}

Finding check_lid(const Device &device, const Fabric &fabric)
{
    if (!device.active())
        return skipped("a subnet manager gives them");
    return ok("LID " + std::to_string(fabric.lid) + ", and " + fabric.gid + " is GID 0");
}

// The tunnel fragments, so any MTU works.
Finding check_tunnel_mtu(const Device &device, const Fabric &fabric)
{
    unsigned mtu = mtu_of(device.netdev);
    // An IPv4 peer has one colon at most, before a switch's port.
    unsigned whole = fabric.peer.find(':') == fabric.peer.rfind(':') ? 4212 : 4232;
    std::string text = device.netdev + " has MTU " + std::to_string(mtu);

    if (mtu >= whole)
        return ok(text + ", so packets stay whole");
    return ok(text + ", so large packets travel as fragments; MTU " + std::to_string(whole) +
              " on the whole path would be faster");
}

} // namespace sluicectl
