// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "subnet_agent.h"

#include <algorithm>
#include <utility>

namespace sluice_switch
{

namespace
{

constexpr uint16_t bad_value = IB_MAD_STS_INV_ATTR_VALUE;
constexpr uint16_t not_supported = IB_MAD_STS_METHOD_ATTR_NOT_SUPPORTED;

// A link is nominally 4X QDR, like a node's, and may be told that it could be less.
constexpr unsigned width_4x = 2, widths = 3, all_widths = 255;
constexpr unsigned speed_qdr = 4, speeds = 7, all_speeds = 15;
constexpr unsigned mtu_4096 = 5;
constexpr unsigned one_lane = 1;
constexpr unsigned polling = 2, disabled = 3, link_up = 5;
constexpr uint32_t has_traps = 1 << 3, has_system_guid = 1 << 11;
constexpr unsigned words_in_block = IB_SMP_DATA_SIZE / 2;

// One Get or Set.
struct Request {
    Switch &self;
    Port &arrival;
    uint32_t modifier;
    bool is_set;
    bool has_key;
    Attribute given;
    Attribute answer;
    Port *retrain = nullptr;
};

// A manager that is locked out for a whole lease may read the M_Key, and so take over.
bool key_allows(ManagementKey &guard, const Mad &smp, Time now)
{
    if (guard.lease_end && now > *guard.lease_end)
        guard.protection = 0;
    if (!guard.key || smp.get64(IB_MAD_MKEY_F) == guard.key) {
        guard.lease_end.reset();
        return true;
    }
    if (smp.get(IB_MAD_METHOD_F) == IB_MAD_METHOD_GET && guard.protection < 2)
        return true;

    guard.violations += guard.violations < UINT16_MAX;
    if (guard.lease_seconds && !guard.lease_end)
        guard.lease_end = now + std::chrono::seconds(guard.lease_seconds);
    return false;
}

uint16_t node_description(Request &request)
{
    std::ranges::copy(request.self.identity.description, request.answer.bytes.begin());
    return request.is_set ? not_supported : 0;
}

uint16_t node_info(Request &request)
{
    const Topology::Switch &identity = request.self.identity;
    Attribute &info = request.answer;

    info.set(IB_NODE_BASE_VERS_F, 1);
    info.set(IB_NODE_CLASS_VERS_F, 1);
    info.set(IB_NODE_TYPE_F, IB_NODE_SWITCH);
    info.set(IB_NODE_NPORTS_F, identity.ports);
    info.set64(IB_NODE_SYSTEM_GUID_F, identity.system_guid);
    info.set64(IB_NODE_GUID_F, identity.guid);
    info.set64(IB_NODE_PORT_GUID_F, identity.port_guid);
    info.set(IB_NODE_PARTITION_CAP_F, request.arrival.partitions.keys.size());
    info.set(IB_NODE_LOCAL_PORT_F, request.arrival.number);
    info.set(IB_NODE_VENDORID_F, vendor_id);
    return request.is_set ? not_supported : 0;
}

uint16_t guid_info(Request &request)
{
    // The one GUID is read-only, so a Set is a Get.
    request.answer.set64(IB_GUID_GUID0_F, request.self.identity.port_guid);
    return request.modifier ? bad_value : 0;
}

uint16_t switch_info(Request &request)
{
    const unsigned top_lid = request.given.get(IB_SW_LINEAR_FDB_TOP_F);
    const bool refused = request.is_set && top_lid >= first_multicast_lid;
    Attribute &info = request.answer;
    Switch &self = request.self;

    if (request.is_set && !refused) {
        self.top_lid = top_lid;
        self.lifetime = request.given.get(IB_SW_LIFE_TIME_F);
        // OpenSM clears the bit after it has looked at the ports, and would miss a change between.
        if (request.given.get(IB_SW_STATE_CHANGE_F))
            self.port_state_changed = self.change_unread;
    }
    if (!request.is_set)
        self.change_unread = false;

    info.set(IB_SW_LINEAR_FDB_CAP_F, first_multicast_lid);
    info.set(IB_SW_MCAST_FDB_CAP_F, Switch::multicast_lids);
    info.set(IB_SW_LINEAR_FDB_TOP_F, self.top_lid);
    info.set(IB_SW_LIFE_TIME_F, self.lifetime);
    info.set(IB_SW_STATE_CHANGE_F, self.port_state_changed);
    info.set(IB_SW_PARTITION_ENFORCE_CAP_F, request.arrival.partitions.keys.size());
    info.set(IB_SW_PARTITION_ENF_INB_F, 1);
    info.set(IB_SW_PARTITION_ENF_OUTB_F, 1);
    return refused ? bad_value : 0;
}

void keep(Port &port, const Attribute &given, std::initializer_list<MAD_FIELDS> fields)
{
    for (const MAD_FIELDS field : fields)
        port.settings.set(field, given.get(field));
}

// Port 0 has the switch's addresses, and no link.
uint16_t set_addresses(Switch &self, const Attribute &given)
{
    if (given.get(IB_PORT_LID_F) >= first_multicast_lid ||
        given.get(IB_PORT_SMLID_F) >= first_multicast_lid ||
        given.get(IB_PORT_PHYS_STATE_F) == disabled)
        return bad_value;

    self.lid = given.get(IB_PORT_LID_F);
    // Links may have changed since this sweep began, even the manager's own, with nobody to tell.
    if (!std::exchange(self.manager_lid, given.get(IB_PORT_SMLID_F)))
        raise_link_trap(self);
    self.manager_level = given.get(IB_PORT_SMSL_F);
    self.guard.key = given.get64(IB_PORT_MKEY_F);
    self.guard.protection = given.get(IB_PORT_MKEY_PROT_BITS_F);
    self.guard.lease_seconds = given.get(IB_PORT_MKEY_LEASE_F);
    if (!given.get(IB_PORT_MKEY_VIOL_F))
        self.guard.violations = 0;
    self.ports[0].settings.set64(IB_PORT_GID_PREFIX_F, given.get64(IB_PORT_GID_PREFIX_F));
    keep(self.ports[0], given, {IB_PORT_SUBN_TIMEOUT_F});
    return 0;
}

// In each of these fields but the MTU, 0 asks for no change.
bool is_valid_link_setting(const Port &port, const Attribute &given)
{
    const unsigned width = given.get(IB_PORT_LINK_WIDTH_ENABLED_F);
    const unsigned speed = given.get(IB_PORT_LINK_SPEED_ENABLED_F);
    const unsigned physical = given.get(IB_PORT_PHYS_STATE_F);
    const unsigned mtu = given.get(IB_PORT_NEIGHBOR_MTU_F);
    const auto state = PortState(given.get(IB_PORT_STATE_F));

    if ((width > widths && width != all_widths) || (speed > speeds && speed != all_speeds) ||
        !mtu || mtu > mtu_4096 || given.get(IB_PORT_OPER_VLS_F) > one_lane)
        return false;
    if (physical)
        return state <= PortState::down && (physical == polling || physical == disabled);
    if (state == PortState::armed)
        return port.state == PortState::init || port.state == state;
    if (state == PortState::active)
        return port.state >= PortState::armed;
    return state <= PortState::down;
}

uint16_t set_link(Request &request, Port &port)
{
    const Attribute &given = request.given;
    const unsigned physical = given.get(IB_PORT_PHYS_STATE_F);
    const auto state = PortState(given.get(IB_PORT_STATE_F));

    if (!is_valid_link_setting(port, given))
        return bad_value;

    if (const unsigned width = given.get(IB_PORT_LINK_WIDTH_ENABLED_F))
        port.settings.set(IB_PORT_LINK_WIDTH_ENABLED_F, width & widths);
    if (const unsigned speed = given.get(IB_PORT_LINK_SPEED_ENABLED_F))
        port.settings.set(IB_PORT_LINK_SPEED_ENABLED_F, speed & speeds);
    // These have nothing to act on, but a manager wants to see them kept.
    keep(port, given,
         {IB_PORT_NEIGHBOR_MTU_F, IB_PORT_VL_HIGH_LIMIT_F, IB_PORT_VL_STALL_COUNT_F,
          IB_PORT_HOQ_LIFE_F, IB_PORT_LOCAL_PHYS_ERR_F, IB_PORT_OVERRUN_ERR_F});
    port.checks_inbound = given.get(IB_PORT_PART_EN_INB_F);
    port.checks_outbound = given.get(IB_PORT_PART_EN_OUTB_F);

    if (physical)
        port.disabled = physical == disabled;
    if (physical || state == PortState::down)
        request.retrain = &port;
    else if (state > PortState::down)
        port.state = state;
    return 0;
}

void get_addresses(const Switch &self, bool has_key, Attribute &info)
{
    info.set64(IB_PORT_MKEY_F, has_key || !self.guard.protection ? self.guard.key : 0);
    info.set(IB_PORT_MKEY_PROT_BITS_F, self.guard.protection);
    info.set(IB_PORT_MKEY_LEASE_F, self.guard.lease_seconds);
    info.set(IB_PORT_MKEY_VIOL_F, self.guard.violations);
    info.set(IB_PORT_LID_F, self.lid);
    info.set(IB_PORT_SMLID_F, self.manager_lid);
    info.set(IB_PORT_SMSL_F, self.manager_level);
    info.set(IB_PORT_CAPMASK_F, has_traps | has_system_guid);
    info.set(IB_PORT_GUID_CAP_F, 1);
    info.set(IB_PORT_RESP_TIME_VAL_F, response_time);
}

uint16_t port_info(Request &request)
{
    // The top bit says that the manager knows of extended speeds.
    const uint32_t number = request.modifier & INT32_MAX;
    Attribute &info = request.answer;
    uint16_t status = 0;

    if (number >= request.self.ports.size())
        return bad_value;

    Port &port = request.self.ports[number];

    if (request.is_set)
        status = number ? set_link(request, port) : set_addresses(request.self, request.given);

    const PortState state = request.retrain ? PortState::down : port.state;
    const unsigned without_link = port.disabled ? disabled : polling;

    info = port.settings;
    info.set(IB_PORT_LOCAL_PORT_F, request.arrival.number);
    info.set(IB_PORT_STATE_F, unsigned(state));
    info.set(IB_PORT_PHYS_STATE_F, state == PortState::down ? without_link : link_up);
    info.set(IB_PORT_PART_EN_INB_F, port.checks_inbound);
    info.set(IB_PORT_PART_EN_OUTB_F, port.checks_outbound);
    if (!number)
        get_addresses(request.self, request.has_key || request.is_set, info);
    return status;
}

uint16_t pkey_table(Request &request)
{
    const unsigned number = request.modifier >> 16, block = request.modifier & UINT16_MAX;

    if (number >= request.self.ports.size() || block)
        return bad_value;

    auto &keys = request.self.ports[number].partitions.keys;

    for (unsigned i = 0; i < words_in_block; i++) {
        if (request.is_set)
            keys[i] = load16(&request.given.bytes[2 * i]);
        store16(&request.answer.bytes[2 * i], keys[i]);
    }
    return 0;
}

uint16_t linear_table(Request &request)
{
    std::vector<uint8_t> &routes = request.self.routes;
    const size_t size = request.answer.bytes.size();

    if (request.modifier >= first_multicast_lid / size)
        return bad_value;

    const size_t first = request.modifier * size;

    routes.resize(std::max(routes.size(), first + size), Switch::no_route);
    if (request.is_set)
        std::ranges::copy(request.given.bytes, &routes[first]);
    std::copy_n(&routes[first], size, request.answer.bytes.begin());
    return 0;
}

// A block has the masks of 32 LIDs for one group of 16 ports.
uint16_t multicast_table(Request &request)
{
    const unsigned group = request.modifier >> 28, block = request.modifier & 0x0fffffff;
    const unsigned groups = request.self.masks_per_lid();
    std::vector<uint16_t> &masks = request.self.multicast_masks;

    if (group >= groups || block >= Switch::multicast_lids / words_in_block)
        return bad_value;

    masks.resize(std::max<size_t>(masks.size(), (block + 1) * words_in_block * groups));
    for (unsigned i = 0; i < words_in_block; i++) {
        uint16_t &mask = masks[(block * words_in_block + i) * groups + group];

        if (request.is_set)
            mask = load16(&request.given.bytes[2 * i]);
        store16(&request.answer.bytes[2 * i], mask);
    }
    return 0;
}

uint16_t serve(Request &request, uint16_t attribute)
{
    switch (attribute) {
    case IB_ATTR_NODE_DESC:
        return node_description(request);
    case IB_ATTR_NODE_INFO:
        return node_info(request);
    case IB_ATTR_SWITCH_INFO:
        return switch_info(request);
    case IB_ATTR_GUID_INFO:
        return guid_info(request);
    case IB_ATTR_PORT_INFO:
        return port_info(request);
    case IB_ATTR_PKEY_TBL:
        return pkey_table(request);
    case IB_ATTR_LINEARFORWTBL:
        return linear_table(request);
    case IB_ATTR_MULTICASTFORWTBL:
        return multicast_table(request);
    default:
        return not_supported;
    }
}

} // namespace

void reset_settings(Port &port)
{
    Attribute &info = port.settings = {};

    info.set64(IB_PORT_GID_PREFIX_F, port.number ? 0 : IB_DEFAULT_SUBN_PREFIX);
    info.set(IB_PORT_LINK_WIDTH_SUPPORTED_F, widths);
    info.set(IB_PORT_LINK_WIDTH_ENABLED_F, widths);
    info.set(IB_PORT_LINK_WIDTH_ACTIVE_F, width_4x);
    info.set(IB_PORT_LINK_SPEED_SUPPORTED_F, speeds);
    info.set(IB_PORT_LINK_SPEED_ENABLED_F, speeds);
    info.set(IB_PORT_LINK_SPEED_ACTIVE_F, speed_qdr);
    info.set(IB_PORT_LINK_DOWN_DEF_F, polling);
    info.set(IB_PORT_MTU_CAP_F, mtu_4096);
    info.set(IB_PORT_NEIGHBOR_MTU_F, mtu_4096);
    info.set(IB_PORT_VL_CAP_F, one_lane);
    info.set(IB_PORT_OPER_VLS_F, one_lane);
}

SmpOutcome answer_smp(Port &arrival, Mad &smp, Time now)
{
    const bool represses = smp.get(IB_MAD_METHOD_F) == IB_MAD_METHOD_TRAP_REPRESS;
    Switch &self = *arrival.owner;

    if ((!represses && !smp.wants_answer()) || !key_allows(self.guard, smp, now))
        return {};
    if (represses) {
        if (uint32_t(smp.get64(IB_MAD_TRID_F)) == self.trap_serial)
            self.trap_due.reset();
        return {};
    }

    Request request = {.self = self,
                       .arrival = arrival,
                       .modifier = smp.get(IB_MAD_ATTRMOD_F),
                       .is_set = smp.is_set(),
                       .has_key = smp.get64(IB_MAD_MKEY_F) == self.guard.key,
                       .given = smp.attribute()};

    smp.turn_into_answer(smp.has_known_version() ? serve(request, smp.get(IB_MAD_ATTRID_F))
                                                 : uint16_t{IB_MAD_STS_BAD_BASE_VER_OR_CLASS});
    smp.set_attribute(request.answer);
    return {true, request.retrain};
}

void raise_link_trap(Switch &self)
{
    if (self.manager_lid) {
        self.trap_serial++;
        self.trap_due = Time::min();
    }
}

Letter link_trap(const Switch &self)
{
    constexpr unsigned urgent = 1, link_state_changed = 128;
    Mad trap(IB_SMI_CLASS, IB_MAD_METHOD_TRAP, NOTICE, self.trap_serial);
    Attribute notice;

    notice.set(IB_NOTICE_IS_GENERIC_F, 1);
    notice.set(IB_NOTICE_TYPE_F, urgent);
    notice.set(IB_NOTICE_PRODUCER_F, IB_NODE_SWITCH);
    notice.set(IB_NOTICE_TRAP_NUMBER_F, link_state_changed);
    notice.set(IB_NOTICE_ISSUER_LID_F, self.lid);
    notice.set(IB_NOTICE_DATA_LID_F, self.lid);
    trap.set_attribute(notice);

    Letter letter = smp_letter(trap, self.manager_lid, self.lid);

    letter.headers.level = self.manager_level;
    return letter;
}

} // namespace sluice_switch
