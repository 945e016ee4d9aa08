// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "json.h"
#include "report.h"

namespace sluicectl
{

namespace
{

Json from_counters(const Counters &counters)
{
    Json result = own(json_object_new_object());

    for (const auto &[name, value] : counters)
        set(result, name.c_str(), own(json_object_new_uint64(value)));
    return result;
}

Json from_address(const Address &address)
{
    Json result = from_counters({{"gid_index", address.gid_index}});

    set(result, "address", string(address.text));
    set(result, "netdev", string(address.netdev));
    return result;
}

Json from_fabric(const Fabric &fabric)
{
    Json result = from_counters({{"lid", fabric.lid}, {"sm_lid", fabric.sm_lid}});

    set(result, "peer", fabric.peer.empty() ? nullptr : string(fabric.peer));
    set(result, "gid", string(fabric.gid));
    return result;
}

Json from_device(const Device &device)
{
    Json result = own(json_object_new_object());

    set(result, "name", string(device.name));
    set(result, "netdev", device.netdev.empty() ? nullptr : string(device.netdev));
    set(result, "state", string(device.state));
    set(result, "direct", own(json_object_new_boolean(device.direct)));
    set(result, "addresses", array(device.addresses, from_address));
    set(result, "infiniband", device.infiniband ? from_fabric(*device.infiniband) : nullptr);
    set(result, "counters", from_counters(device.counters));
    set(result, "vectors", array(device.vectors, from_counters));
    return result;
}

Json from_target_vector(const TargetVector &vector)
{
    Json result = from_counters(vector.counters);

    set(result, "device", string(vector.device));
    return result;
}

Json from_target(const Target &target)
{
    Json result = own(json_object_new_object());

    set(result, "vectors", target.readable ? array(target.vectors, from_target_vector) : nullptr);
    return result;
}

} // namespace

void print_json(const Report &report)
{
    Json result = from_counters({{"monotonic_ms", uint64_t(report.seconds * 1000)}});

    set(result, "devices", array(report.devices, from_device));
    set(result, "target", report.target.loaded ? from_target(report.target) : nullptr);
    print(result);
}

} // namespace sluicectl
