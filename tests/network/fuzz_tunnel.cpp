// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Datagrams for an active InfiniBand port, most with a right ICRC over wrong headers. The test
// judges each by the documented format, and a UD QP must receive exactly those that it passes.
#include <support/fixture.h>

#include "cable.h"
#include "campaign.h"

#include <algorithm>

namespace sluice::test
{
namespace
{

constexpr uint16_t own_lid = 0x120, lmc = 2;
constexpr uint32_t multicast_qpn = 0xffffff, port_mtu = 1024;
constexpr uint32_t batch = 24, slots = 32, capacity = grh_size + port_mtu + 64, slot_size = 1200;
// More than any packet has.
constexpr size_t giant = 5000;

struct Delivery {
    Octets datagram, payload;
};

class TunnelFuzzer
{
public:
    TunnelFuzzer()
    {
        cable_.activate(own_lid, lmc);
        must(ibv_query_gid(node_.context, port, 0, &own_gid_));
        qp_.connect(0);
        must(ibv_attach_mcast(qp_.get(), &group_, group_lid));
        for (uint64_t id = 0; id < slots; id++)
            post_receive(id);
    }

    ~TunnelFuzzer() { EXPECT_EQ(ibv_detach_mcast(qp_.get(), &group_, group_lid), 0); }

    void run()
    {
        const Rising rising(node_, {"malformed_packets", "address_errors", "no_qp_drops",
                                    "pkey_errors", "qkey_errors"});

        dice_.run(150, [this] { round(); });
        dice_.expect_reached({"aggregates", "deliveries", "GRHs", "multicasts", "bad ICRCs",
                              "harmless hellos", "link downs"});
        EXPECT_EQ(node_.own_counter("icrc_errors"), bad_icrcs_);
    }

private:
    Octets sound_datagram(size_t length)
    {
        Route route{static_cast<uint16_t>(own_lid + dice_.below(1 << lmc)),
                    static_cast<uint16_t>(1 + dice_.below(0xbfff)),
                    static_cast<uint8_t>(dice_.below(16))};
        Packet packet =
            ud_packet(qp_.number(), default_qkey, 2 + dice_.below(1000), dice_.noise(length));

        if (dice_.one_in(3))
            route.dgid = own_gid_;
        if (dice_.one_in(6)) {
            route.dlid = group_lid;
            route.dgid = group_;
            packet.qpn = multicast_qpn;
        }
        return tunnel(route, packet);
    }

    void resize(Octets &bytes)
    {
        const size_t bth = bth_offset(bytes);

        bytes.resize(dice_.pick({1 + dice_.below(bth + 28), bth + 4 * dice_.below(8),
                                 bytes.size() + 1 + dice_.below(8)}));
        if (bytes.size() < bth || dice_.one_in(4))
            return;
        set(bytes, lrh_at + 4, (bytes.size() - lrh_at) / 4, 2);
        if (bth != grh_at)
            set(bytes, grh_at + 4, bytes.size() - bth, 2);
    }

    void spoil(Octets &bytes)
    {
        const size_t bth = bth_offset(bytes);

        switch (dice_.below(8)) {
        case 0:
            set(bytes, lrh_at + 2,
                dice_.pick({0, own_lid - 1, own_lid + (1 << lmc), own_lid, 0xbfff, 0xc000, 0xfffe,
                            permissive_lid}),
                2);
            break;
        case 1:
            bytes[lrh_at] = dice_.pick({0xf0, 0xe0, 0x01});
            break;
        case 2:
            bytes[bth] = dice_.one_in(2) ? ud_send + 1 : dice_.any();
            break;
        case 3:
            set(bytes, bth + 5, dice_.pick({0, 1, multicast_qpn, qp_.number(), 0xabcdef}), 3);
            bytes[lrh_at] = dice_.pick({0, 0xf0});
            break;
        case 4:
            set(bytes, bth + 2, dice_.pick({0, 0x8000, 0x7fff, 0xfffe}), 2);
            break;
        case 5:
            bytes[dice_.below(grh_at + 8)] ^= 1 << dice_.below(8);
            break;
        default:
            bytes[dice_.below(std::min(bth + 20, bytes.size()))] ^= 1 << dice_.below(8);
        }
    }

    // No length is near that of a MAD, whose faults the core would log.
    Octets any_datagram(size_t length)
    {
        if (dice_.one_in(30)) {
            Octets bytes = Cable::hello(dice_.one_in(4) ? dice_.pick({0, dice_.any() | 1U << 31})
                                                        : cable_.own_epoch(),
                                        dice_.pick({0, cable_.port_epoch()}));

            bytes.resize(dice_.pick({12, 12, 11, 13, 100}));
            return bytes;
        }

        Octets bytes = sound_datagram(length);

        while (bytes.size() >= bth_offset(bytes) + 20 && dice_.one_in(2))
            spoil(bytes);
        if (dice_.one_in(8))
            resize(bytes);
        if (has_room_for_icrc(bytes) && !dice_.one_in(10))
            set(bytes, bytes.size() - 4, tunnel_icrc(bytes), 4);
        return bytes;
    }

    static bool has_room_for_icrc(const Octets &bytes)
    {
        return bytes.size() > grh_at && bytes.size() >= bth_offset(bytes) + 16;
    }

    static bool is_framed(const Octets &bytes)
    {
        return has_room_for_icrc(bytes) && get(bytes, 0, 4) == packet_mark &&
               !(bytes[lrh_at] & 0xf) && (bytes[lrh_at + 1] & 2) &&
               (get(bytes, lrh_at + 4, 2) & 0x7ff) * 4 == bytes.size() - lrh_at;
    }

    bool is_for_the_qp(const Octets &bytes) const
    {
        const size_t bth = bth_offset(bytes);
        const uint64_t dlid = get(bytes, lrh_at + 2, 2), qpn = get(bytes, bth + 5, 3);
        const bool global = bth != grh_at;
        const auto goes_to = [&](const ibv_gid &gid) {
            return std::equal(gid.raw, std::end(gid.raw), &bytes[grh_at + 24]);
        };

        if (bytes[lrh_at] >> 4 == 15 ||
            (global && (bytes[grh_at] >> 4 != 6 || bytes[grh_at + 6] != 0x1b ||
                        get(bytes, grh_at + 4, 2) != bytes.size() - bth)))
            return false;
        if (dlid >= 0xc000 && dlid != permissive_lid)
            return global && qpn == multicast_qpn && goes_to(group_);
        return dlid >> lmc == own_lid >> lmc && qpn == qp_.number() &&
               (!global || goes_to(own_gid_));
    }

    static std::optional<Octets> payload_of(const Octets &bytes)
    {
        const size_t bth = bth_offset(bytes), first = bth + (bytes[bth] == ud_send ? 20 : 24);
        const size_t end = bytes.size() - 4 - (bytes[bth + 1] >> 4 & 3);

        if ((bytes[bth] & ~1) != ud_send || (bytes[bth + 1] & 0xf) || end < first ||
            end - first > port_mtu || (get(bytes, bth + 2, 2) & 0x7fff) != 0x7fff ||
            get(bytes, bth + 12, 4) != default_qkey)
            return {};
        return Octets(bytes.data() + first, bytes.data() + end);
    }

    void judge(const Octets &bytes)
    {
        if (bytes.size() >= 12 && get(bytes, 0, 4) == hello_mark) {
            if (up_)
                dice_.reach(get(bytes, 4, 4) == cable_.own_epoch() ? "harmless hellos"
                                                                   : "link downs");
            up_ &= get(bytes, 4, 4) == cable_.own_epoch();
        } else if (!is_framed(bytes)) {
            dice_.reach("bad frames");
        } else if (get(bytes, bytes.size() - 4, 4) != tunnel_icrc(bytes)) {
            dice_.reach("bad ICRCs");
            bad_icrcs_++;
        } else if (const auto payload = payload_of(bytes); payload && up_ && is_for_the_qp(bytes)) {
            due_.push_back({bytes, *payload});
        } else {
            dice_.reach("drops");
        }
    }

    void round()
    {
        std::vector<Octets> datagrams;

        for (size_t length = 0; datagrams.size() < batch;) {
            if (dice_.one_in(4))
                length = dice_.pick({0, dice_.below(64), dice_.below(200), 512, port_mtu,
                                     port_mtu + 1 + dice_.below(4)});
            judge(datagrams.emplace_back(any_datagram(length)));
        }
        dice_.send_in_aggregates(
            datagrams, [](const Octets &bytes) { return bytes.size(); }, cable_);
        if (dice_.one_in(10))
            cable_.send({{sound_datagram(giant + dice_.below(3000))}});

        if (!up_) {
            cable_.await_state(IBV_PORT_DOWN);
            cable_.train();
            cable_.activate(own_lid, lmc);
            up_ = true;
        }

        // Whatever was delivered wrongly comes before this one.
        const Octets last = sound_datagram(32);

        judge(last);
        cable_.send({{last}});
        for (const Delivery &delivery : std::exchange(due_, {}))
            expect(delivery);
        qp_.received.expect_empty();
        require(untouched(memory_.bytes()), "only the bytes of messages are written");
        while (readable(node_.context->async_fd))
            next_event(node_.context);
    }

    void post_receive(uint64_t id) const
    {
        qp_.receive(id, {memory_.sge(id % slots * slot_size, capacity)});
    }

    void expect(Delivery delivery)
    {
        const Octets &bytes = delivery.datagram;
        const size_t bth = bth_offset(bytes), length = delivery.payload.size();
        const bool global = bth != grh_at, multicast = get(bytes, bth + 5, 3) == multicast_qpn;
        const ibv_wc wc = qp_.received.expect(next_id_);
        const Bytes slot = memory_.bytes(next_id_ % slots * slot_size, grh_size + length);

        require(wc.byte_len == slot.size() && same(slot.subspan(grh_size), delivery.payload),
                "exactly the sound datagrams arrive");
        require(wc.slid == get(bytes, lrh_at + 6, 2) && wc.sl == bytes[lrh_at + 1] >> 4 &&
                    wc.src_qp == get(bytes, bth + 17, 3) &&
                    wc.dlid_path_bits == (multicast ? 0 : get(bytes, lrh_at + 2, 2) - own_lid) &&
                    wc.wc_flags ==
                        global * unsigned{IBV_WC_GRH} + (bytes[bth] & 1) * IBV_WC_WITH_IMM,
                "a completion tells its packet's headers");
        require(global ? same(slot.first(grh_size), {&delivery.datagram[grh_at], grh_size})
                       : untouched(slot.first(grh_size)),
                "a receive starts with its packet's GRH");
        dice_.reach(multicast ? "multicasts" : global ? "GRHs" : "deliveries");
        std::fill_n(slot.data(), slot.size(), uint8_t{});
        post_receive(next_id_++ + slots);
    }

    Campaign dice_;
    Cable cable_;
    const Node &node_ = cable_.node;
    const Buffer memory_ = node_.blank(slots * slot_size);
    const Qp qp_{node_.pd, {.type = IBV_QPT_UD, .depth = slots}};
    const ibv_gid group_ = parse_gid("ff12:401b:ffff::7");
    ibv_gid own_gid_{};

    std::vector<Delivery> due_;
    uint64_t next_id_ = 0, bad_icrcs_ = 0;
    bool up_ = true;
};

TEST_F(Fuzz, Tunnel)
{
    TunnelFuzzer().run();
}

} // namespace
} // namespace sluice::test
