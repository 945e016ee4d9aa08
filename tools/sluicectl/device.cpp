// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device.h"

#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <stdexcept>

#include "netlink.h"
#include "system.h"
#include "text.h"

namespace sluicectl
{

namespace
{

std::string folder_of(const std::string &device)
{
    return "/sys/class/infiniband/" + device;
}

// Its parent tells, whatever its name and from any network namespace.
bool is_sluice(const std::string &device)
{
    return read_link(folder_of(device)).starts_with("../../devices/sluice/");
}

// GID 0 is made up from the MAC address, and is of use only if the interface has it too.
std::vector<Address> read_addresses(const std::string &device)
{
    std::string gids = folder_of(device) + "/ports/1/gids/";
    std::string netdevs = folder_of(device) + "/ports/1/gid_attrs/ndevs/";
    std::vector<Address> addresses;

    for (const auto &index : list_folder(gids)) {
        char text[INET6_ADDRSTRLEN];
        in6_addr gid;

        if (inet_pton(AF_INET6, read_file(gids + index).c_str(), &gid) != 1 ||
            IN6_IS_ADDR_UNSPECIFIED(&gid))
            continue;
        if (IN6_IS_ADDR_V4MAPPED(&gid))
            inet_ntop(AF_INET, &gid.s6_addr32[3], text, sizeof(text));
        else
            inet_ntop(AF_INET6, &gid, text, sizeof(text));
        if (IN6_IS_ADDR_LINKLOCAL(&gid) && !is_local(text))
            continue;
        addresses.push_back({text, read_file(netdevs + index),
                             static_cast<unsigned>(parse_number(index).value_or(0)),
                             IN6_IS_ADDR_LINKLOCAL(&gid)});
    }
    return addresses;
}

std::optional<Fabric> read_fabric(const std::string &device, const Attributes &port)
{
    constexpr unsigned physically_disabled = 3;
    std::string peer = read_file(peer_file(device));

    if (peer.empty())
        return std::nullopt;
    return Fabric{
        .peer = peer == "none" ? "" : peer,
        .gid = read_file(folder_of(device) + "/ports/1/gids/0"),
        .guid = "0x" + join(split(read_file(folder_of(device) + "/node_guid"), ":"), ""),
        .lid = static_cast<unsigned>(port.number(RDMA_NLDEV_ATTR_LID)),
        .sm_lid = static_cast<unsigned>(port.number(RDMA_NLDEV_ATTR_SM_LID)),
        .disabled = port.number(RDMA_NLDEV_ATTR_PORT_PHYS_STATE) == physically_disabled,
    };
}

const char *state_name(uint64_t state)
{
    switch (state) {
    case IBV_PORT_INIT:
        return "init";
    case IBV_PORT_ARMED:
        return "armed";
    case IBV_PORT_ACTIVE:
        return "active";
    default:
        return "down";
    }
}

Counters read_counters(uint32_t device)
{
    Counters counters;

    for (const auto &row : query_counters(device).table(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS))
        counters.push_back({row.text(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME),
                            row.number(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE)});
    return counters;
}

std::vector<Counters> read_vectors(const std::string &device)
{
    std::string folder = folder_of(device) + "/device/vectors/";
    std::vector<Counters> vectors;

    for (const auto &number : list_folder(folder)) {
        vectors.push_back({{"vector", parse_number(number).value_or(0)}});
        for (const char *name : {"cpu", "completions", "notifications"})
            vectors.back().push_back({name, read_number(folder + number + "/" + name)});
    }
    return vectors;
}

Device read_device(const std::string &name, uint32_t index)
{
    Attributes port = query_port(index);
    auto fabric = read_fabric(name, port);

    return {
        .name = name,
        .index = index,
        .netdev = port.text(RDMA_NLDEV_ATTR_NDEV_NAME),
        .state = state_name(port.number(RDMA_NLDEV_ATTR_PORT_STATE)),
        .direct = read_file(folder_of(name) + "/sluice/direct") != "0",
        .max_mtu = static_cast<unsigned>(read_number(folder_of(name) + "/sluice/max_mtu")),
        .infiniband = fabric,
        .addresses = fabric ? std::vector<Address>() : read_addresses(name),
        .counters = read_counters(index),
        .vectors = read_vectors(name),
    };
}

// The target writes a blank, a backslash or a byte that is not printable as \ooo.
std::string unescape(std::string_view text)
{
    std::string result;

    while (!text.empty()) {
        auto byte =
            text[0] == '\\' && text.size() > 3 ? parse_number(text.substr(1, 3), 8) : std::nullopt;

        result += byte ? static_cast<char>(*byte) : text[0];
        text.remove_prefix(byte ? 4 : 1);
    }
    return result;
}

TargetVector parse_target_vector(const std::string &line)
{
    TargetVector vector;

    for (const auto &pair : split(line, " ")) {
        std::string name = pair.substr(0, pair.find('='));
        std::string value = pair.substr(pair.find('=') + 1);

        if (name == "device")
            vector.device = unescape(value);
        else
            vector.counters.push_back({name, parse_number(value).value_or(0)});
    }
    return vector;
}

} // namespace

uint64_t value_of(const Counters &counters, std::string_view name)
{
    for (const auto &counter : counters)
        if (counter.name == name)
            return counter.value;
    return 0;
}

std::vector<Device> find_devices(const std::optional<std::string> &name)
{
    std::vector<Device> devices;
    std::vector<std::string> known;

    for (const auto &entry : query_devices()) {
        std::string found = entry.text(RDMA_NLDEV_ATTR_DEV_NAME);

        if (!is_sluice(found))
            continue;
        known.push_back(found);
        if (!name || found == *name)
            devices.push_back(read_device(found, entry.number(RDMA_NLDEV_ATTR_DEV_INDEX)));
    }
    if (name && devices.empty())
        throw std::invalid_argument(
            "there is no sluice device named '" + *name + "'; " +
            (known.empty() ? "there are none at all" : "choose from " + join(known, ", ")));
    return devices;
}

std::vector<std::string> find_rxe_devices()
{
    std::vector<std::string> names;

    for (const auto &name : list_folder(folder_of("")))
        if (!is_sluice(name) && read_file(folder_of(name) + "/node_desc") == "rxe")
            names.push_back(name);
    return names;
}

std::optional<std::string> find_hardware_roce(const std::string &netdev)
{
    for (const auto &name : list_folder(folder_of(""))) {
        if (is_sluice(name))
            continue;
        for (const auto &port : list_folder(folder_of(name) + "/ports")) {
            std::string gids = folder_of(name) + "/ports/" + port + "/gid_attrs/";

            for (const auto &index : list_folder(gids + "types"))
                if (read_file(join({gids, "types/", index}, "")) == "RoCE v2" &&
                    read_file(join({gids, "ndevs/", index}, "")) == netdev)
                    return name;
        }
    }
    return std::nullopt;
}

std::string bus_address_of(const std::string &device)
{
    std::string path = read_link(folder_of(device) + "/device");

    return path.substr(path.rfind('/') + 1);
}

std::string unused_name()
{
    for (unsigned number = 0;; number++)
        if (std::string name = "sluice" + std::to_string(number); !exists(folder_of(name)))
            return name;
}

std::string inject_file(const std::string &device)
{
    return "/sys/kernel/debug/sluice/" + device + "/inject";
}

std::string peer_file(const std::string &device)
{
    return folder_of(device) + "/sluice/peer";
}

Target find_target(const std::optional<std::string> &device)
{
    const std::string file = "/sys/kernel/debug/nvmet-sluice/vectors";
    Target target = {exists("/sys/module/nvmet_sluice"), exists(file), {}};

    for (const auto &line : split(read_file(file), "\n"))
        if (auto vector = parse_target_vector(line); !device || vector.device == *device)
            target.vectors.push_back(vector);
    return target;
}

} // namespace sluicectl
