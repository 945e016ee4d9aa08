// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A device as a program meets it.
#include <cstdlib>
#include <cstring>
#include <net/if.h>
#include <stdexcept>
#include <unistd.h>

#include "checks.h"
#include "loopback.h"
#include "netlink.h"
#include "system.h"
#include "text.h"

namespace sluicectl
{

namespace
{

constexpr char install_provider[] = "apt install --reinstall -o Dpkg::Options::=--force-confmiss "
                                    "./build/deb/sluice_*.deb  # or, in the source: make install";

using Context = Owned<ibv_context, ibv_close_device>;

// On failure errno is ENODEV if no provider claims the device.
Context open_device(const std::string &name)
{
    Owned<ibv_device *, ibv_free_device_list> list(ibv_get_device_list(nullptr));
    ibv_context *context = nullptr;
    int error = ENODEV;

    for (ibv_device **device = list.get(); device && *device; device++) {
        if (name == ibv_get_device_name(*device)) {
            context = ibv_open_device(*device);
            error = errno;
        }
    }
    list.reset();
    errno = error;
    return Context(context);
}

} // namespace

Finding check_permissions(const Device &device)
{
    const std::string folder = "/dev/infiniband/";
    std::string uverbs = query_uverbs(device.index).text(RDMA_NLDEV_ATTR_CHARDEV_NAME);
    std::vector<std::string> closed;

    if (uverbs.empty())
        return failed("ib_uverbs is not loaded", "modprobe ib_uverbs");
    if (!exists("/sys/class/misc/rdma_cm"))
        return failed("rdma_ucm is not loaded", "modprobe rdma_ucm");

    for (const auto &[name, kind] : {std::pair(uverbs, "/sys/class/infiniband_verbs/"),
                                     std::pair(std::string("rdma_cm"), "/sys/class/misc/")}) {
        std::string path = folder + name;

        if (!exists(path))
            return failed(path + " is missing; a container has to be given /dev/infiniband",
                          join({"mkdir -p", folder, "&& mknod -m 666", path, "c",
                                join(split(read_file(kind + name + "/dev"), ":"), " ")},
                               " "));
        if (access(path.c_str(), R_OK | W_OK))
            closed.push_back(path);
    }
    if (!closed.empty())
        return failed("this user may not open " + join(closed, " and ") +
                          "; the udev rules of rdma-core open them to all",
                      "chmod a+rw " + join(closed, " "));
    return ok("this user may open " + uverbs + " and rdma_cm");
}

Finding check_provider_listed()
{
    const std::string folder = "/etc/libibverbs.d/";
    const char *named = std::getenv("RDMAV_DRIVERS");

    if (named && std::strstr(named, "sluice"))
        return ok("RDMAV_DRIVERS names it");
    for (const auto &name : list_folder(folder))
        for (const auto &line : split(read_file(folder + name), "\n"))
            if (line.starts_with("driver") && line.ends_with("sluice"))
                return ok("libibverbs is told of it in " + (folder + name));
    return failed("no file in " + folder + " names the provider", install_provider);
}

// Where the provider refuses, it has just printed why.
Finding check_provider(const Device &device)
{
    if (open_device(device.name))
        return ok("libibverbs opens the device");

    int error = errno;
    if (error == EPROTO)
        return failed("the provider and the loaded module are from releases that do not fit; "
                      "install both from one, and reload the module",
                      "modprobe -r sluice && modprobe sluice");
    if (error != ENODEV)
        return failed("libibverbs cannot open the device: " + std::string(std::strerror(error)) +
                          "; a container or a service has to be allowed /dev/infiniband",
                      "strace -Z ibv_devinfo -d " + shell_word(device.name));
    if (Finding listed = check_provider_listed(); listed.verdict != Finding::Verdict::ok)
        return listed;
    return failed("the provider's library is missing, or does not know this libibverbs",
                  install_provider);
}

Finding check_loopback(const Device &device)
{
    std::optional<Address> address;
    std::string name = shell_word(device.name);
    bool by_packets = !device.direct && !device.infiniband;

    if (device.infiniband)
        address = {.text = "LID " + std::to_string(device.infiniband->lid)};
    for (const auto &candidate : device.addresses)
        if (!address && !candidate.link_local)
            address = candidate;
    if (!address || !device.active())
        return skipped("it needs an active port with an address");

    try {
        size_t bytes = loop_back(open_device(device.name).get(), address->gid_index);

        return ok("wrote and read back " + std::to_string(bytes) + " bytes at " + address->text);
    } catch (const std::runtime_error &error) {
        std::string what = error.what();

        if (!read_file(inject_file(device.name)).empty())
            return failed(what + ", and injected faults are in force",
                          "sluicectl inject " + name + " clear");
        if (by_packets && !(flags_of("lo") & IFF_UP))
            return failed(what + ", as lo is down", "ip link set dev lo up");
        if (by_packets)
            return failed(what + "; a firewall may be dropping UDP port 4791",
                          "iptables -I INPUT -p udp --dport 4791 -j ACCEPT");
        return failed(what + "; root's doctor can tell whether faults are injected",
                      "sluicectl doctor " + name);
    }
}

} // namespace sluicectl
