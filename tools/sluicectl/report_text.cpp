// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <cinttypes>
#include <cstdio>

#include "report.h"
#include "text.h"

namespace sluicectl
{

namespace
{

std::string size_text(double bytes)
{
    constexpr const char *units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    char text[32];

    for (; bytes >= 1024 && unit + 1 < std::size(units); unit++)
        bytes /= 1024;
    std::snprintf(text, sizeof(text), "%.*f %s", unit ? 1 : 0, bytes, units[unit]);
    return text;
}

// Counters as they are, and as they were some seconds ago if that is known.
struct Readings {
    const Counters &now;
    const Counters *before;
    double seconds;

    double rate(const char *name) const
    {
        return (value_of(now, name) - value_of(*before, name)) / seconds;
    }

    std::string bytes(const char *name) const
    {
        return size_text(value_of(now, name)) +
               (before ? " (" + size_text(rate(name)) + "/s)" : "");
    }

    std::string count(const char *name) const
    {
        std::string total = std::to_string(value_of(now, name));

        return before ? total + " (" + std::to_string(uint64_t(rate(name))) + "/s)" : total;
    }
};

void print_row(const std::string &title, const std::string &text)
{
    std::printf("  %-10s %s\n", title.c_str(), printable(text).c_str());
}

// Whatever has no row of its own, so that a counter which this tool does not know is shown too.
std::string events_text(const Counters &counters)
{
    std::vector<std::string> events;

    for (const auto &[name, value] : counters)
        if (value && !name.starts_with("direct_") && !name.starts_with("wire_") &&
            name != "retransmits" && name != "ack_timeouts")
            events.push_back(name + " " + std::to_string(value));
    return events.empty() ? "none" : join(events, ", ");
}

void print_fabric(const Fabric &fabric)
{
    print_row("InfiniBand", fabric.peer.empty() ? "no peer" : "peer " + fabric.peer);
    print_row("LID", fabric.lid ? std::to_string(fabric.lid) + ", from the subnet manager at LID " +
                                      std::to_string(fabric.sm_lid)
                                : "none, as no subnet manager has come");
    print_row("GID 0", fabric.gid);
}

void print_device(const Device &device, const Device *earlier, double seconds)
{
    Readings port = {device.counters, earlier ? &earlier->counters : nullptr, seconds};

    std::printf("%s: %s on %s\n", printable(device.name).c_str(), device.state.c_str(),
                device.netdev.empty() ? "an interface of another namespace"
                                      : printable(device.netdev).c_str());
    if (device.infiniband)
        print_fabric(*device.infiniband);
    for (const auto &address : device.addresses)
        print_row("GID " + std::to_string(address.gid_index),
                  address.text + (address.netdev == device.netdev ? "" : " on " + address.netdev));
    print_row("direct", port.bytes("direct_bytes") + (device.direct ? "" : ", switched off"));
    print_row("wire out",
              port.bytes("wire_tx_bytes") + ", packets " + port.count("wire_tx_packets"));
    print_row("wire in",
              port.bytes("wire_rx_bytes") + ", packets " + port.count("wire_rx_packets"));
    print_row("recovery", "retransmits " + port.count("retransmits") + ", ack_timeouts " +
                              port.count("ack_timeouts"));
    print_row("events", events_text(device.counters));

    for (size_t i = 0; i < device.vectors.size(); i++) {
        bool known = earlier && i < earlier->vectors.size();
        Readings vector = {device.vectors[i], known ? &earlier->vectors[i] : nullptr, seconds};

        print_row("vector " + std::to_string(i),
                  "CPU " + std::to_string(value_of(vector.now, "cpu")) + ", completions " +
                      vector.count("completions") + ", notifications " +
                      vector.count("notifications"));
    }
}

void print_target(const Target &target)
{
    constexpr const char *columns[] = {"vector", "queues", "srqs",  "commands",     "active",
                                       "posted", "in_use", "spare", "limit_events", "refused"};

    if (target.vectors.empty()) {
        std::printf("nvmet-sluice: %s\n",
                    target.readable ? "idle" : "its statistics need root, and debugfs mounted");
        return;
    }

    std::printf("nvmet-sluice:\n  %-10s", "device");
    for (const char *column : columns)
        std::printf(" %s", column);
    for (const auto &vector : target.vectors) {
        std::printf("\n  %-10s", printable(vector.device).c_str());
        for (std::string_view column : columns)
            std::printf(" %*" PRIu64, int(column.size()), value_of(vector.counters, column));
    }
    std::putchar('\n');
}

// A device that was deleted and added again has a new index, and starts afresh.
const Device *find_same(const Device &device, const Report *report)
{
    if (report)
        for (const auto &other : report->devices)
            if (other.index == device.index)
                return &other;
    return nullptr;
}

} // namespace

void print_text(const Report &report, const Report *earlier)
{
    if (report.devices.empty())
        std::puts("There is no sluice device. 'sluicectl doctor' says how to add one.");
    for (const auto &device : report.devices)
        print_device(device, find_same(device, earlier),
                     earlier ? report.seconds - earlier->seconds : 0);
    if (report.target.loaded)
        print_target(report.target);
}

} // namespace sluicectl
