// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// MADs for an InfiniBand port's two agents, down its cable. Their base version is always right,
// since the core logs any other.
#include <support/fixture.h>

#include "cable.h"
#include "campaign.h"

#include <algorithm>

namespace sluice::test
{
namespace
{

constexpr uint8_t polling = 2, disabled = 3;

Octets data_of(const Octets &bytes)
{
    return {&bytes[mad::data], &bytes[mad::data + mad::data_size]};
}

void check_response(const Octets &request, const Octets &response, uint16_t status)
{
    require(get(response, 0, 3) == get(request, 0, 3) && response[mad::method] == mad::response &&
                std::equal(&request[mad::id], &request[mad::key], &response[mad::id]),
            "a response repeats its request's header");
    require(get(response, mad::status, 2) ==
                (request[mad::group] == mad::directed ? 0x8000U : 0) + status,
            "a response has the status that its request deserves");
}

// After each SMP the test reads PortInfo and the P_Keys back, and compares them with its model.
class SubnetAgentFuzzer
{
public:
    void run()
    {
        dice_.run(600, [this] {
            if (dice_.one_in(8))
                send_stray();
            else
                send_request();
            require(cable_.manage(mad::get, mad::port_info) == info_, "PortInfo is as it was set");
            require(cable_.manage(mad::get, mad::pkey_table) == pkeys_, "P_Keys are as set");
            check_verbs();
        });
        dice_.expect_reached({"PortInfos set", "P_Keys set", "bad values", "M_Key violations",
                              "hidden M_Keys", "link downs", "active ports", "strays"});
    }

private:
    uint8_t state() const { return info_[info::speeds_and_state] & 0xf; }
    uint8_t protection() const { return info_[info::protection_and_lmc] >> 6; }
    void set_state(uint8_t state) { info_[info::speeds_and_state] += state - this->state(); }

    Octets any_port_info()
    {
        const uint8_t lmc = dice_.below(8);
        Octets wanted = dice_.noise(mad::data_size);

        set(wanted, info::key, dice_.pick({0, cable_.mkey, dice_.any()}), 8);
        set(wanted, info::lid, dice_.below(0xc000) >> lmc << lmc, 2);
        set(wanted, info::sm_lid, dice_.below(0xc000), 2);
        wanted[info::protection_and_lmc] = (wanted[info::protection_and_lmc] & ~7) | lmc;
        wanted[info::widths] = dice_.pick({0, 1, 2, 3, 255});
        wanted[info::speed_and_speeds] = dice_.pick({dice_.below(8), 15});
        wanted[info::mtu_and_level] = (1 + dice_.below(5)) << 4 | dice_.below(16);
        wanted[info::lanes] &= 0x1f;
        wanted[info::speeds_and_state] = dice_.pick({0, 0, state(), state() + 1U, dice_.below(5)});
        wanted[info::physical_state] = dice_.one_in(12) ? polling << 4 : 0;
        if (dice_.one_in(3))
            set(wanted, info::key_violations, 0, 2);
        while (dice_.one_in(3))
            wanted[dice_.pick({info::lid, info::lid + 1, info::sm_lid, info::widths, info::lanes,
                               info::speeds_and_state + dice_.below(5)})] = dice_.any();

        // The core repeats its queries to earlier managers. One that came back to the port could
        // count as a P_Key violation, so their LIDs differ in a bit that no LMC covers.
        wanted[info::lid] &= ~1;
        wanted[info::sm_lid] |= 1;

        // No lease may end during a round, and no SMP from the cable could enable the port again.
        set(wanted, info::lease, dice_.pick({0, dice_.any() | 0x1000}), 2);
        if (wanted[info::physical_state] >> 4 == disabled)
            wanted[info::physical_state] = 0;
        return wanted;
    }

    Octets any_request()
    {
        const uint16_t attribute =
            dice_.one_in(2) ? uint64_t{mad::port_info}
                            : dice_.pick({mad::port_info, mad::pkey_table, mad::pkey_table,
                                          0x10 + dice_.below(16), 0x100 | dice_.any()});
        Octets data = attribute == mad::port_info ? any_port_info() : dice_.noise(mad::data_size);

        // The core complains of a table without the default partition.
        if (attribute == mad::pkey_table)
            set(data, 2 * dice_.below(32), dice_.pick({0xffff, 0x7fff}), 2);

        Octets request =
            cable_.request(dice_.pick({mad::directed, mad::by_lid}),
                           dice_.pick({mad::get, mad::set, mad::set}), attribute, data);

        if (dice_.one_in(5))
            set(request, mad::key, dice_.pick({0, cable_.mkey ^ 1ULL << dice_.below(64)}), 8);
        if (dice_.one_in(5))
            set(request, mad::modifier, dice_.pick({1, 2, 1ULL << dice_.below(32), dice_.any()}),
                4);
        if (dice_.one_in(30))
            request[mad::version] = dice_.pick({0, 2, 255});
        return request;
    }

    bool is_acceptable(const Octets &wanted) const
    {
        const uint64_t lid = get(wanted, info::lid, 2);
        const uint8_t widths = wanted[info::widths], speeds = wanted[info::speed_and_speeds] & 0xf;
        const uint8_t mtu = wanted[info::mtu_and_level] >> 4;
        const uint8_t physical = wanted[info::physical_state] >> 4;
        const uint8_t next = wanted[info::speeds_and_state] & 0xf;
        const bool steps_up = (next == IBV_PORT_ARMED || next == IBV_PORT_ACTIVE) && !physical &&
                              (next == state() || next == state() + 1);

        return lid < 0xc000 && lid % (1 << (wanted[info::protection_and_lmc] & 7)) == 0 &&
               get(wanted, info::sm_lid, 2) < 0xc000 && mtu >= IBV_MTU_256 && mtu <= IBV_MTU_4096 &&
               (widths <= 3 || widths == 255) && (speeds <= 7 || speeds == 15) &&
               wanted[info::lanes] >> 4 <= 1 && (!physical || physical == polling) &&
               (next <= IBV_PORT_DOWN || steps_up);
    }

    uint16_t status_for(const Octets &request) const
    {
        const uint64_t modifier = get(request, mad::modifier, 4);
        const bool sets = request[mad::method] == mad::set;

        if (request[mad::version] != 1)
            return mad::bad_version;
        switch (get(request, mad::attribute, 2)) {
        case mad::port_info:
            return (modifier & 0x7ffffffe) || (sets && !is_acceptable(data_of(request)))
                       ? mad::bad_value
                       : 0;
        case mad::pkey_table:
            return modifier & 0xffff ? mad::bad_value : 0;
        case mad::node_description:
        case mad::node_info:
            if (sets)
                return mad::unsupported;
            [[fallthrough]];
        case mad::guid_info:
            return modifier ? mad::bad_value : 0;
        default:
            return mad::unsupported;
        }
    }

    // Returns false if it takes the link down.
    bool apply(const Octets &wanted)
    {
        const uint8_t next = wanted[info::speeds_and_state] & 0xf;
        const bool stays_up = !(wanted[info::physical_state] >> 4) && next != IBV_PORT_DOWN;

        std::copy_n(wanted.begin(), info::sm_lid + 2, info_.begin());
        for (const size_t at : {info::lease, info::Offset(info::lease + 1), info::mtu_and_level,
                                info::high_limit, info::stall, info::thresholds})
            info_[at] = wanted[at];
        info_[info::protection_and_lmc] = wanted[info::protection_and_lmc] & 0xc7;
        info_[info::timeout] = wanted[info::timeout] & 0x1f;
        if (wanted[info::widths])
            info_[info::widths] = wanted[info::widths] & 3;
        if (wanted[info::speed_and_speeds] & 0xf)
            info_[info::speed_and_speeds] = 0x40 | (wanted[info::speed_and_speeds] & 7);
        if (!get(wanted, info::key_violations, 2))
            set(info_, info::key_violations, 0, 2);
        if (next || !stays_up)
            set_state(stays_up ? next : uint8_t{IBV_PORT_INIT});
        cable_.mkey = get(wanted, info::key, 8);
        dice_.reach(state() == IBV_PORT_ACTIVE ? "active ports" : "PortInfos set");
        return stays_up;
    }

    void send_request()
    {
        const Octets request = any_request();
        const uint64_t attribute = get(request, mad::attribute, 2);
        const uint16_t status = status_for(request);
        const bool sets = request[mad::method] == mad::set;
        const bool lacks_key = cable_.mkey && get(request, mad::key, 8) != cable_.mkey;

        cable_.post(request);
        // A response would be found in the place of the next one.
        if (lacks_key && status != mad::bad_version && (sets || protection() >= 2)) {
            set(info_, info::key_violations,
                std::min<uint64_t>(get(info_, info::key_violations, 2) + 1, 0xffff), 2);
            dice_.reach("M_Key violations");
            return;
        }
        if (sets && !status && attribute == mad::port_info && !apply(data_of(request))) {
            dice_.reach("link downs");
            await_silence();
            return;
        }
        if (sets && !status && attribute == mad::pkey_table) {
            pkeys_ = data_of(request);
            dice_.reach("P_Keys set");
        }

        const Octets response = cable_.response();

        check_response(request, response, status);
        if (status == mad::bad_value)
            dice_.reach("bad values");
        if (!sets && attribute == mad::port_info && lacks_key && protection()) {
            // A refusal returns the request's own data, which may hold the key.
            require(status ? data_of(response) == data_of(request)
                           : get(data_of(response), info::key, 8) == 0,
                    "the M_Key is hidden");
            dice_.reach("hidden M_Keys");
        }
    }

    // The response to a Set that took the link down is lost, unless the link is up again first.
    void await_silence()
    {
        cable_.await_state(IBV_PORT_DOWN);
        cable_.train();
        cable_.skip_response();
    }

    // Any method but Set, or any directed route. It need not be answered, and changes nothing.
    void send_stray()
    {
        Octets request = any_request();

        set(request, mad::key, cable_.mkey, 8);
        request[mad::method] =
            dice_.pick({mad::get, mad::get, 3 + dice_.below(5), dice_.any() | 4});
        if (dice_.one_in(4))
            set(request, mad::attribute, mad::sm_info, 2);
        while (dice_.one_in(2))
            request[dice_.pick({mad::status, mad::hop_pointer, mad::hop_count,
                                mad::route_lids + dice_.below(4), mad::path + dice_.below(3)})] =
                dice_.pick({0, 1, 2, 63, 64, 0x80, 0xff});
        cable_.post(request);
        cable_.skip_response();
        dice_.reach("strays");
    }

    void check_verbs() const
    {
        const ibv_port_attr attr = cable_.query();

        require(attr.state == state() && attr.lid == get(info_, info::lid, 2) &&
                    attr.lmc == (info_[info::protection_and_lmc] & 7) &&
                    attr.sm_lid == get(info_, info::sm_lid, 2) &&
                    attr.active_mtu == info_[info::mtu_and_level] >> 4,
                "programs see what the manager set");
        while (readable(cable_.node.context->async_fd))
            next_event(cable_.node.context);
    }

    Campaign dice_;
    Cable cable_;
    Octets info_ = cable_.manage(mad::get, mad::port_info);
    Octets pkeys_ = cable_.manage(mad::get, mad::pkey_table);
};

TEST_F(Fuzz, SubnetManagementAgent)
{
    SubnetAgentFuzzer().run();
}

using DirectedRoute = Fuzz;

TEST_F(DirectedRoute, NoShortOneMakesTheKernelLogAnError)
{
    Cable cable;

    for (const uint16_t attribute : {mad::node_info, mad::sm_info})
        for (unsigned bits = 0; bits < 256; bits++) {
            Octets request = cable.request(mad::directed, mad::get, attribute);

            request[mad::hop_pointer] = bits & 3;
            request[mad::hop_count] = bits >> 2 & 3;
            request[mad::status] = bits & 0x80;
            request[mad::route_lids] = bits & 0x40 ? 0xff : 0;
            request[mad::route_lids + 2] = bits & 0x20 ? 0xff : 0;
            std::fill_n(&request[mad::path + 64], 4, bits & 0x10 ? 1 : 0);
            cable.post(request);
            cable.skip_response();
        }
    EXPECT_GT(cable.node.own_counter("address_errors"), 0);
}

// The port receives nothing else, so its count of packets is known.
TEST_F(Fuzz, PerformanceAgent)
{
    constexpr uint16_t lid = 5, class_info = 1, basic = 0x12, extended = 0x1d;
    constexpr size_t port_select = mad::data + 1, counter_select = mad::data + 2;
    Campaign dice;
    Cable cable;

    cable.activate(lid);

    uint64_t packets = cable.node.own_counter("wire_rx_packets");

    dice.run(500, [&] {
        const uint16_t attribute = dice.pick({basic, extended, class_info, dice.any()});
        const bool sets = dice.one_in(3), counters = attribute == basic || attribute == extended;
        Octets request = cable.request(mad::performance, sets ? mad::set : mad::get, attribute,
                                       dice.noise(mad::size - mad::data));
        uint16_t status = counters || (attribute == class_info && !sets) ? 0 : mad::unsupported;

        request[port_select] = dice.pick({0, 1, 1, dice.any()});
        if (dice.one_in(8))
            set(request, mad::modifier, 1U << dice.below(32), 4);
        if (counters && (request[port_select] > 1 || get(request, mad::modifier, 4)))
            status = mad::bad_value;
        cable.post(request, {.dlid = lid, .slid = 9});
        packets++;

        const Octets response = cable.response();

        check_response(request, response, status);
        require(std::all_of(&response[mad::data + 72], response.data() + mad::size,
                            [](uint8_t byte) { return !byte; }),
                "a response is empty behind its attribute");
        if (status || !counters) {
            dice.reach(status ? "refusals" : "class queries");
            return;
        }
        if (sets && get(request, counter_select, 2) & (attribute == basic ? 0x8000 : 0x8)) {
            packets = 0;
            dice.reach("resets");
        }
        require(packets == (attribute == basic ? get(response, mad::data + 36, 4)
                                               : get(response, mad::data + 32, 8)),
                "received packets are counted from the last reset");
        dice.reach(request[port_select] ? "readings" : "readings of port 0");
    });
    dice.expect_reached({"refusals", "class queries", "resets", "readings", "readings of port 0"});
}

} // namespace
} // namespace sluice::test
