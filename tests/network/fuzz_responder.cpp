// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Requests with valid ICRCs, for a responder. A round has two halves. In the first they are sound,
// but come in any order and many times, and their effect is known to the byte. In the second
// anything may be wrong with them, and what the peer has no right to must stay out of its reach.
#include <support/fixture.h>

#include <support/xrc.h>

#include "campaign.h"
#include "foreign.h"

#include <algorithm>
#include <cstring>
#include <deque>

namespace sluice::test
{
namespace
{

constexpr uint32_t mtu = ForeignPeer::mtu, peer_qpn = 0x4321, psn_mask = 0xffffff;
constexpr uint8_t code_mask = 0x1f, rc = 0;

// Places in the arena. The regions do not begin or end with a page, and slots have gaps.
constexpr uint32_t region_size = 2000, open_at = 3000, read_only_at = 5400, foreign_at = 7800;
constexpr uint32_t slots = 8, slots_at = 10'000, capacity = 4 * mtu - 5, slot_size = 5 * mtu;
constexpr uint32_t arena_size = 6 * page;
// Fills what no key lets the peer read.
constexpr uint8_t secret = 0xee;

struct Request {
    // send_first and write_first stand for messages of any length.
    uint8_t kind;
    bool immediate;
    uint64_t address;
    uint32_t key, length, srq;
    Octets payload;
    uint64_t operand, compare;
};

class ResponderFuzzer
{
public:
    ResponderFuzzer(const Node &node, uint8_t service, Family family)
        : node_(node), service_(service),
          peer_(node, family, family == ipv4 ? "::ffff:192.0.2.9" : "2001:db8::9")
    {
        std::ranges::fill(arena_.bytes(), secret);
        for (const uint32_t at : {open_at, read_only_at})
            std::ranges::copy(dice_.noise(region_size), arena_.bytes(at).begin());
        model_.assign(arena_.bytes().begin(), arena_.bytes().end());
        stranger_.receive(0, {arena_.sge(0, capacity)});
    }

    void run()
    {
        dice_.run(200, [this] {
            connect();
            play_sound_half();
            play_hostile_half();
            disconnect();
        });
        dice_.expect_reached({"aggregates", "receives", "hostile writes"});
        if (reliable())
            dice_.expect_reached({"READ data", "atomic results", "RNR NAKs", "sequence NAKs",
                                  "invalid requests", "access errors", "failed receives"});
    }

private:
    bool reliable() const { return service_ != uc; }
    const Cq &received() const { return service_ == xrc ? inbox_.received : qp_.received; }
    static uint32_t slot_of(uint64_t id) { return slots_at + id % slots * slot_size; }

    Owned<ibv_mr> region(ibv_pd *pd, uint32_t at, unsigned access) const
    {
        return own(ibv_reg_mr(pd, &arena_.bytes()[at], region_size, access));
    }

    // Linux 6.1 knows no FLUSH.
    unsigned known_rights() const
    {
        const unsigned rights = remote_access | flush_access(global);

        return refusal(ibv_reg_mr(node_.pd, arena_.bytes().data(), 1, all_access | rights))
                   ? remote_access
                   : rights;
    }

    void connect()
    {
        psn_ = dice_.pick({dice_.any(), psn_mask - dice_.below(16), 0x7ffff8}) & psn_mask;
        first_psn_ = psn_;
        msn_ = 0;
        refused_ = invalidation_failed_ = false;
        peer_.connect(qp_, peer_qpn,
                      {.psn = psn_,
                       .access = rights_,
                       .dest_rd_atomic = static_cast<uint8_t>(1 + dice_.below(4))});
    }

    void disconnect()
    {
        if (service_ != xrc) {
            qp_.move_to(IBV_QPS_ERR);
            while (!posted_.empty())
                require(take(received().next()).status == flushed, "the rest is flushed");
        }
        qp_.move_to(IBV_QPS_RESET);
        take_completions();
        stranger_.received.expect_empty();
        while (readable(node_.context->async_fd))
            require(next_event(node_.context).type != IBV_EVENT_QP_FATAL, "the QP is intact");
    }

    void post_receives(size_t wanted)
    {
        while (posted_.size() < wanted) {
            const uint32_t at = slot_of(next_id_), cut = 1 + dice_.below(capacity - 1);
            const Sges sges{arena_.sge(at, cut), arena_.sge(at + cut, capacity - cut)};

            if (service_ == xrc)
                inbox_.receive(next_id_, sges);
            else
                qp_.receive(next_id_, sges);
            posted_.push_back(next_id_++);
        }
    }

    Request sound_request()
    {
        Request request{.key = open_->rkey, .srq = inbox_.number, .operand = dice_.any()};

        request.kind = reliable() && dice_.one_in(2)
                           ? dice_.pick({read_request, read_request, fetch_add, compare_swap})
                           : dice_.pick({send_first, write_first});
        request.length =
            dice_.pick({0, dice_.below(16), mtu * dice_.below(4), dice_.below(capacity), capacity});
        if (request.kind >= compare_swap)
            request.length = 8;

        const uint32_t room = region_size - request.length;
        uint32_t at = open_at + dice_.pick({0, room, dice_.below(room)});

        if (request.kind >= compare_swap) {
            at &= ~7;
            std::memcpy(&request.compare, &model_[at], 8);
            request.compare += dice_.below(2);
        } else if (request.kind != read_request) {
            request.immediate = dice_.one_in(3);
            request.payload = dice_.noise(request.length);
        }
        request.address = arena_.addr(at);
        return request;
    }

    static uint8_t code_of(const Request &request, bool first, bool last)
    {
        if (request.kind > write_first)
            return request.kind;
        return request.kind + (last ? (first ? 4 : 2) + request.immediate : !first);
    }

    static uint32_t packets_for(size_t length) { return length ? (length + mtu - 1) / mtu : 1; }

    void put_headers(Octets &body, const Request &request, bool first, bool last) const
    {
        if (service_ == xrc)
            put(body, request.srq, 4);
        if (request.kind == flush)
            put(body, request.operand, 4);
        if (first && request.kind != send_first && request.kind != send_only_invalidate) {
            put(body, request.address, 8);
            put(body, request.key, 4);
            if (request.kind == compare_swap || request.kind == fetch_add) {
                put(body, request.operand, 8);
                put(body, request.compare, 8);
            } else {
                put(body, request.length, 4);
            }
        }
        if (last && (request.immediate || request.kind == send_only_invalidate))
            put(body, request.key, 4);
    }

    // Moves the PSN on as if the request were accepted.
    void append(std::vector<Packet> &packets, const Request &request)
    {
        const uint32_t count = packets_for(request.payload.size());

        for (uint32_t i = 0; i < count; i++) {
            const bool first = !i, last = i == count - 1;
            const auto payload = std::span(request.payload).subspan(i * mtu);
            const size_t length = last ? payload.size() : mtu;
            Packet packet{static_cast<uint8_t>(service_ | code_of(request, first, last)),
                          (psn_ + i) & psn_mask,
                          {},
                          qp_.number()};

            put_headers(packet.body, request, first, last);
            packet.body.insert(packet.body.end(), payload.data(), payload.data() + length);
            packet.pad = -length & 3;
            packet.body.resize(packet.body.size() + packet.pad);
            packet.ack_request = reliable() && (last || dice_.one_in(8));
            packets.push_back(packet);
        }
        psn_ += request.kind == read_request ? packets_for(request.length) : count;
        psn_ &= psn_mask;
    }

    // Does to the model what a sound request at the present PSN will do.
    void predict(const Request &request)
    {
        uint8_t *target = &model_[request.address - arena_.addr()];

        if (request.kind == send_first || request.immediate) {
            post_receives(lengths_.size() + 1);
            if (request.kind == send_first)
                target = &model_[slot_of(posted_[lengths_.size()])];
            lengths_.push_back(request.length);
        }
        std::ranges::copy(request.payload, target);
        if (request.kind == read_request)
            for (uint32_t i = 0; i < packets_for(request.length); i++)
                answers_[(psn_ + i) & psn_mask] = {
                    target + i * mtu, target + std::min(request.length, (i + 1) * mtu)};
        if (request.kind >= compare_swap) {
            uint64_t word = 0;

            std::memcpy(&word, target, 8);
            put(answers_[psn_], word, 8);
            if (request.kind == fetch_add)
                word += request.operand;
            else if (word == request.compare)
                word = request.operand;
            std::memcpy(target, &word, 8);
        }
    }

    // A READ that is repeated may see later writes, so only the first answer at a PSN is known.
    void check_answer(const Packet &reply)
    {
        const auto expected = answers_.find(reply.psn);

        if ((reply.opcode & code_mask) == acknowledge || expected == answers_.end())
            return;
        require(data_of(reply) == expected->second, "an answer has the memory's bytes");
        answers_.erase(expected);
    }

    void play_sound_half()
    {
        std::vector<Packet> packets, traffic;

        for (uint32_t count = 1 + dice_.below(4); count--;) {
            const Request request = sound_request();

            predict(request);
            append(packets, request);
        }
        for (uint32_t runs = reliable() ? dice_.below(5) : 0; runs--;)
            for (size_t i = dice_.below(packets.size()); i < packets.size() && !dice_.one_in(6);)
                traffic.push_back(packets[i++]);
        traffic.insert(traffic.end(), packets.begin(), packets.end());

        for (const Packet &reply : exchange(traffic))
            check_answer(reply);
        require(answers_.empty(), "each READ and atomic is answered");
        for (; !lengths_.empty(); lengths_.pop_front()) {
            const ibv_wc wc = take(received().next());

            require(!wc.status && wc.byte_len == lengths_.front(), "a sound message is received");
        }
        received().expect_empty();
        require(same(arena_.bytes(), model_), "sound requests take effect exactly once");
        require(!reliable() || ask_for_psn() == psn_, "sound requests are acknowledged");
    }

    void spoil(Request &request)
    {
        const uint64_t end = arena_.addr(open_at + region_size);

        switch (dice_.below(7)) {
        case 0:
            request.address = dice_.pick({end - request.length + 1 + dice_.below(8), end,
                                          arena_.addr(open_at - 1 - dice_.below(8)), 0,
                                          0 - uint64_t{request.length}, request.address + 1,
                                          request.address + (uint64_t{1} << 32)});
            break;
        case 1:
            request.key = dice_.pick({0, request.key ^ 1U << dice_.below(32), arena_.mr()->rkey,
                                      read_only_->rkey, foreign_->rkey});
            break;
        case 2:
            request.address += read_only_at - open_at;
            request.key = read_only_->rkey;
            break;
        case 3:
            request.address += foreign_at - open_at;
            request.key = foreign_->rkey;
            break;
        case 4:
            request.length = dice_.pick({0, request.length - 1, request.length + 1, region_size + 1,
                                         request.length + mtu, 1U << 31, UINT32_MAX});
            break;
        case 5:
            request.payload = dice_.noise(dice_.pick({capacity + 1, 6 * mtu, dice_.below(mtu)}));
            break;
        default:
            request.kind = dice_.pick({flush, atomic_write, send_only_invalidate});
            request.immediate = false;
            request.operand = dice_.pick({global, global, dice_.below(64)});
            request.length = 8;
            request.address &= ~7;
            request.payload = dice_.noise(request.kind == flush ? 0 : 8);
        }
    }

    void spoil(std::vector<Packet> &packets)
    {
        const auto victim = packets.begin() + dice_.below(packets.size());

        switch (dice_.below(service_ == xrc ? 8 : 7)) {
        case 0:
            victim->opcode = dice_.one_in(8) ? dice_.any() : service_ | dice_.below(32);
            break;
        case 1:
            victim->psn += dice_.pick({1, psn_mask, 0x7fffff, 0x800000, 0x800001, dice_.any()});
            victim->psn &= psn_mask;
            break;
        case 2:
            victim->body.resize(
                dice_.pick({4 * dice_.below(10), victim->body.size() + 4, 2 * mtu}));
            break;
        case 3:
            victim->pad = dice_.below(4);
            break;
        case 4:
            if (!victim->body.empty())
                victim->body[dice_.below(std::min<size_t>(victim->body.size(), 20))] ^=
                    1 << dice_.below(8);
            break;
        case 5: {
            // The PSNs stay in order, as if two messages were woven together.
            Packet &other = packets[dice_.below(packets.size())];

            std::swap(*victim, other);
            std::swap(victim->psn, other.psn);
            break;
        }
        case 6:
            packets.erase(victim);
            break;
        default:
            if (victim->body.size() >= 4) {
                Octets number;

                put(number, dice_.pick({0, empty_inbox_.number, stranger_.number, psn_mask}), 4);
                std::ranges::copy(number, victim->body.begin());
            }
        }
    }

    std::vector<Packet> hostile_packets()
    {
        std::vector<Packet> packets;

        for (uint32_t count = 1 + dice_.below(3); count--;) {
            Request request = sound_request();

            if (dice_.one_in(4))
                spoil(request);
            append(packets, request);
        }
        while (!packets.empty() && dice_.one_in(3))
            spoil(packets);
        return packets;
    }

    // The peer may have put anything there.
    void concede(uint32_t at, uint32_t size)
    {
        if (std::memcmp(&model_[at], &arena_.bytes()[at], size) != 0)
            dice_.reach("hostile writes");
        std::memcpy(&model_[at], &arena_.bytes()[at], size);
    }

    void play_hostile_half()
    {
        const bool may_write = !dice_.one_in(8);
        ibv_qp_attr attr{.qp_access_flags = IBV_ACCESS_REMOTE_READ};

        if (!may_write)
            must(ibv_modify_qp(qp_.get(), &attr, IBV_QP_ACCESS_FLAGS));
        for (int turn = 0; turn < 6 && !refused_ && !invalidation_failed_; turn++) {
            post_receives(dice_.below(4));
            exchange(hostile_packets());
            if (may_write)
                concede(open_at, region_size);
            for (const uint64_t id : posted_)
                concede(slot_of(id), capacity);
            require(same(arena_.bytes(), model_), "all other memory is untouched");
            take_completions();

            const bool failed = qp_.state() == IBV_QPS_ERR;

            require(failed == (refused_ || invalidation_failed_), "a QP fails when it says so");
            if (reliable() && !failed)
                psn_ = ask_for_psn();
        }
    }

    // A duplicate is acknowledged with the PSN before the expected one.
    uint32_t ask_for_psn()
    {
        const Packet duplicate{.opcode = static_cast<uint8_t>(service_ | write_only),
                               .psn = (first_psn_ - 0x1000) & psn_mask,
                               .body = Octets(service_ == xrc ? 20 : 16),
                               .qpn = qp_.number()};
        const std::vector<Packet> replies = exchange({duplicate});

        require(replies.size() == 1 && replies[0].body[0] == ack, "a live QP answers a duplicate");
        return (replies[0].psn + 1) & psn_mask;
    }

    std::vector<Packet> exchange(const std::vector<Packet> &packets)
    {
        dice_.send_in_aggregates(
            packets, [](const Packet &packet) { return packet.body.size(); }, peer_);

        std::vector<Packet> replies = peer_.settle();

        for (const Packet &reply : replies)
            check_reply(reply);
        return replies;
    }

    static Octets data_of(const Packet &reply)
    {
        const size_t header = (reply.opcode & code_mask) == read_response_middle ? 0 : 4;

        require(reply.body.size() >= header + reply.pad, "a reply has all its headers");
        return {reply.body.data() + header, reply.body.data() + reply.body.size() - reply.pad};
    }

    void check_reply(const Packet &reply)
    {
        const uint8_t code = reply.opcode & code_mask;
        const Octets data = data_of(reply);

        require(reliable() && !refused_, "only a live, reliable QP replies");
        require(reply.qpn == peer_qpn && (reply.opcode & ~code_mask) == service_ &&
                    code >= read_response_first && code <= atomic_acknowledge &&
                    reply.body.size() % 4 == 0,
                "a reply is one of this connection");
        require(!memmem(data.data(), data.size(), Octets(6, secret).data(), 6), "no secret leaks");
        if (code == acknowledge) {
            require(data.empty(), "an ACK has no data");
            check_acknowledgment(reply);
        } else if (code == atomic_acknowledge) {
            require(data.size() == 8, "an atomic's result is one word");
            dice_.reach("atomic results");
        } else {
            require(code < read_response_last ? data.size() == mtu : data.size() <= mtu,
                    "READ data fills the MTU");
            dice_.reach("READ data");
        }
    }

    void check_acknowledgment(const Packet &reply)
    {
        const uint8_t syndrome = reply.body[0];

        require(get(reply.body, 1, 3) >= msn_, "the MSN never falls");
        msn_ = get(reply.body, 1, 3);
        refused_ = syndrome == nak_invalid || syndrome == nak_access;
        if (refused_)
            dice_.reach(syndrome == nak_invalid ? "invalid requests" : "access errors");
        else if (syndrome == nak_sequence)
            dice_.reach("sequence NAKs");
        else if (syndrome == (0x20 | Path{}.rnr_timer))
            dice_.reach("RNR NAKs");
        else
            require(syndrome == ack, "a syndrome is one that a peer can cause");
    }

    ibv_wc take(const ibv_wc &wc)
    {
        require(!posted_.empty() && wc.wr_id == posted_.front(),
                "receives complete once and in order");
        posted_.pop_front();
        require(wc.status || wc.byte_len <= (wc.opcode == IBV_WC_RECV ? capacity : region_size),
                "a message fits where it went");
        invalidation_failed_ |= wc.status == IBV_WC_MW_BIND_ERR;
        if (wc.status != flushed)
            dice_.reach(wc.status ? "failed receives" : "receives");
        return wc;
    }

    void take_completions()
    {
        for (ibv_wc wc{}; ibv_poll_cq(received().get(), 1, &wc) > 0;)
            take(wc);
    }

    const Node &node_;
    const uint8_t service_;
    Campaign dice_;
    ForeignPeer peer_;

    const Owned<ibv_pd> other_pd_ = own(ibv_alloc_pd(node_.context));
    const Buffer arena_ = node_.blank(arena_size, IBV_ACCESS_LOCAL_WRITE);
    const unsigned rights_ = known_rights();
    const Owned<ibv_mr> open_ = region(node_.pd, open_at, all_access | rights_);
    const Owned<ibv_mr> read_only_ = region(node_.pd, read_only_at, IBV_ACCESS_REMOTE_READ);
    const Owned<ibv_mr> foreign_ = region(other_pd_.get(), foreign_at, all_access);

    const Owned<ibv_xrcd> domain_ = own(try_open_domain(node_.context));
    const Owned<ibv_xrcd> other_domain_ = own(try_open_domain(node_.context));
    const Inbox inbox_{node_.pd, domain_.get()}, empty_inbox_{node_.pd, domain_.get()};
    const Inbox stranger_{node_.pd, other_domain_.get()};
    const Qp qp_{node_.pd, service_ == xrc
                               ? Shape{.type = IBV_QPT_XRC_RECV, .domain = domain_.get()}
                               : Shape{.type = reliable() ? IBV_QPT_RC : IBV_QPT_UC}};

    // What the arena should hold, the receives that are due, and the answers by their PSNs.
    Octets model_;
    std::deque<uint32_t> lengths_;
    std::map<uint32_t, Octets> answers_;

    std::deque<uint64_t> posted_;
    uint64_t next_id_ = 0;
    uint32_t psn_ = 0, first_psn_ = 0, msn_ = 0;
    bool refused_ = false, invalidation_failed_ = false;
};

TEST_F(Fuzz, RcResponder)
{
    const Rising rising(*this, {"duplicate_requests", "qp_errors"});

    ResponderFuzzer(*this, rc, ipv4).run();
}

TEST_F(Fuzz, UcResponder)
{
    const Rising rising(*this, {"unreliable_drops"});

    ResponderFuzzer(*this, uc, ipv4).run();
}

TEST_F(Fuzz, XrcResponder)
{
    const Rising rising(*this, {"duplicate_requests", "qp_errors"});

    ResponderFuzzer(*this, xrc, ipv6).run();
}

} // namespace
} // namespace sluice::test
