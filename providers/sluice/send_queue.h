// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#pragma once

#include <cstring>
#include <utility>

#include "ah.h"
#include "work_queue.h"

namespace sluice
{

// A set of sluice_wqe_opcode values.
using Opcodes = uint32_t;

template <typename... Opcode>
constexpr Opcodes opcode_set(Opcode... opcode)
{
    return ((1U << opcode) | ...);
}

constexpr Opcodes ud_opcodes = opcode_set(SLUICE_WQE_SEND, SLUICE_WQE_SEND_IMM);
constexpr Opcodes local_opcodes =
    opcode_set(SLUICE_WQE_LOCAL_INV, SLUICE_WQE_BIND_MW1, SLUICE_WQE_BIND_MW2);
constexpr Opcodes fetching_opcodes =
    opcode_set(SLUICE_WQE_READ, SLUICE_WQE_CMP_SWAP, SLUICE_WQE_FETCH_ADD);
constexpr Opcodes uc_opcodes =
    ud_opcodes | local_opcodes | opcode_set(SLUICE_WQE_WRITE, SLUICE_WQE_WRITE_IMM);
constexpr Opcodes rc_opcodes =
    uc_opcodes | fetching_opcodes |
    opcode_set(SLUICE_WQE_SEND_INV, SLUICE_WQE_ATOMIC_WRITE, SLUICE_WQE_FLUSH);
constexpr Opcodes xrc_requests = rc_opcodes & ~local_opcodes;

struct SendQueue : WorkQueue {
    bool is_datagram() const { return opcodes == ud_opcodes; }
    bool names_srq() const { return addressed == xrc_requests; }

    // Whether the entry with this count may be written.
    bool make_room(uint32_t count) { return count - ring.freed() < ring.entries() || reclaim(); }

    // Frees the oldest slot if the kernel is done with it and it has no completion left to
    // poll. The result is recorded, as a batch that is aborted has overwritten the flags.
    bool reclaim()
    {
        const uint32_t oldest = ring.freed();
        const uint32_t polled = ring.polled();
        const uint32_t done = ring.consumer() - oldest;

        if (done == 0 || done > ring.entries())
            return false;
        // Unsignalled sends leave the polled count behind.
        if (polled != oldest && polled - oldest <= done)
            ring.set_freed(polled);
        else if (!is_signalled(oldest) && !ring.strict())
            ring.set_freed(oldest + 1);
        else
            return false;
        return true;
    }

    bool is_signalled(uint32_t count) const
    {
        return signal_all || (ring.at<sluice_send_wqe>(count).flags & SLUICE_WQE_SIGNALED);
    }

    // The queue is full up to 'head'. If no completion will ever free a slot, this says so in
    // the ring, and the caller kicks.
    [[gnu::cold, gnu::noinline]] bool report_starving(uint32_t head)
    {
        if (!ring.strict())
            return false;
        for (uint32_t count = head - ring.entries(); count != head; ++count)
            if (is_signalled(count))
                return false;
        ring.set_starved();
        return true;
    }

    uint32_t max_inline = 0;
    Opcodes opcodes = 0;
    // Those that need a destination, or an SRQ number.
    Opcodes addressed = 0;
    bool signal_all = false;
};

// Writes WQEs behind the producer count, for ibv_post_send(), ibv_bind_mw() and the
// ibv_wr_*() functions alike. It remembers its first error and then writes nothing more.
// The queue's lock is held throughout its life; to drop it is to discard its work.
class SendBuilder
{
public:
    SendBuilder() = default;

    explicit SendBuilder(SendQueue &queue)
        : queue_(&queue), error_(queue.ring.error()), head_(queue.ring.producer())
    {
    }

    // Ends the WQE in hand, if any, and starts the next.
    void begin(sluice_wqe_opcode opcode, uint64_t wr_id, unsigned flags)
    {
        static_assert(int{IBV_SEND_FENCE} == SLUICE_WQE_FENCE &&
                      int{IBV_SEND_SIGNALED} == SLUICE_WQE_SIGNALED &&
                      int{IBV_SEND_SOLICITED} == SLUICE_WQE_SOLICITED);
        constexpr unsigned copied_flags = IBV_SEND_FENCE | IBV_SEND_SIGNALED | IBV_SEND_SOLICITED;

        if (end()) [[unlikely]]
            return;
        if (!(queue_->opcodes & opcode_set(opcode)) || (flags & ~(copied_flags | IBV_SEND_INLINE)))
            [[unlikely]]
            return reject(EINVAL);
        if (!queue_->make_room(head_)) [[unlikely]] {
            starved_ = queue_->report_starving(head_);
            return reject(ENOMEM);
        }
        wqe_ = &queue_->ring.at<sluice_send_wqe>(head_);
        wqe_->wr_id = wr_id;
        wqe_->opcode = opcode;
        wqe_->flags = flags & copied_flags;
        wqe_->num_sge = 0;
        wqe_->inline_length = 0;
        lacks_destination_ = queue_->addressed & opcode_set(opcode);
    }

    void set_remote(uint32_t rkey, uint64_t address)
    {
        if (!wqe_)
            return;
        wqe_->rkey = rkey;
        wqe_->remote_addr = address;
    }

    // Immediate data and the key to invalidate share a field, as they do in ibv_send_wr.
    void set_immediate_or_key(uint32_t value)
    {
        if (wqe_)
            wqe_->invalidate_rkey = value;
    }

    void set_atomic(uint64_t compare_add, uint64_t swap)
    {
        if (wqe_)
            wqe_->atomic = {.compare_add = compare_add, .swap = swap};
    }

    // The operand of an atomic write. It fits any entry, even if no inline data was granted.
    void set_word(const void *word)
    {
        if (!wqe_)
            return;
        std::memcpy(wqe_ + 1, word, sizeof(uint64_t));
        wqe_->inline_length = sizeof(uint64_t);
        wqe_->flags |= SLUICE_WQE_INLINE;
    }

    void set_flush(std::size_t length, uint8_t placement, uint8_t level)
    {
        constexpr uint8_t global_and_persistent = 3;

        if (!wqe_ || !placement || placement > global_and_persistent || level > 1 ||
            (!level && !std::in_range<uint32_t>(length)))
            return reject(EINVAL);
        wqe_->flush = {
            .length = static_cast<uint32_t>(length), .placement = placement, .whole_region = level};
    }

    void set_destination(const ibv_ah *ah, uint32_t qpn, uint32_t qkey)
    {
        if (!wqe_ || !ah || !queue_->is_datagram()) [[unlikely]]
            return reject(EINVAL);
        wqe_->ud = {.ah_number = static_cast<const Ah *>(ah)->number, .qpn = qpn, .qkey = qkey};
        lacks_destination_ = false;
    }

    // Local work goes nowhere, and a bind has its operands in that place.
    void set_srq_number(uint32_t number)
    {
        if (!wqe_ || !queue_->names_srq() || number >> 24)
            return reject(EINVAL);
        if (opcode_set(wqe_->opcode) & xrc_requests)
            wqe_->xrc.srq_number = number;
        lacks_destination_ = false;
    }

    // Only a type 1 window can be bound to nothing, which unbinds it.
    void set_bind(ibv_mw *mw, uint32_t rkey, const ibv_mw_bind_info &info)
    {
        const bool type_1 = wqe_ && wqe_->opcode == SLUICE_WQE_BIND_MW1;

        if (!wqe_ || !mw || mw->type != (type_1 ? IBV_MW_TYPE_1 : IBV_MW_TYPE_2) ||
            (!info.mr && (!type_1 || info.length)))
            return reject(EINVAL);
        set_remote(rkey, info.addr);
        wqe_->bind = {
            .length = info.length,
            .mw_rkey = mw->rkey,
            .mr_lkey = info.mr ? info.mr->lkey : 0,
            .access = info.mw_access_flags,
            .user_handle = reinterpret_cast<uintptr_t>(mw),
        };
        binds_type_2_ |= !type_1;
    }

    void set_sges(const ibv_sge *list, std::size_t count)
    {
        if (!wqe_ || count > queue_->max_sge || (wqe_->flags & SLUICE_WQE_INLINE)) [[unlikely]]
            return reject(EINVAL);
        write_sges(*wqe_, list, count);
    }

    void append_inline(const void *data, std::size_t length)
    {
        if (!wqe_ || (opcode_set(wqe_->opcode) & fetching_opcodes) || wqe_->num_sge ||
            std::cmp_greater(length, int64_t{queue_->max_inline} - wqe_->inline_length))
            [[unlikely]]
            return reject(EINVAL);
        if (length)
            std::memcpy(reinterpret_cast<std::byte *>(wqe_ + 1) + wqe_->inline_length, data,
                        length);
        wqe_->inline_length += length;
        wqe_->flags |= SLUICE_WQE_INLINE;
    }

    // Drops the WQE in hand.
    void reject(int error)
    {
        if (!error_)
            error_ = error;
        wqe_ = nullptr;
    }

    // Ends the WQE in hand, if any. Returns the first error so far.
    int end()
    {
        if (lacks_destination_) [[unlikely]]
            reject(EINVAL);
        if (wqe_)
            ++head_;
        wqe_ = nullptr;
        return error_;
    }

    // Hands the ended WQEs to the kernel. Returns the sluice_kick that it wants for them.
    uint32_t publish()
    {
        if (head_ == queue_->ring.producer()) [[unlikely]]
            return starved_ ? SLUICE_KICK_NOW : SLUICE_KICK_NEVER;
        if (binds_type_2_) [[unlikely]]
            store_keys(queue_->ring, head_);
        queue_->ring.set_producer(head_);
        return queue_->ring.kick_wanted();
    }

    bool starved() const { return starved_; }

private:
    // Gives each type 2 window the key that the kernel will make of its bind.
    [[gnu::cold, gnu::noinline]] static void store_keys(const Ring &ring, uint32_t head)
    {
        for (uint32_t count = ring.producer(); count != head; ++count) {
            const auto &wqe = ring.at<const sluice_send_wqe>(count);

            if (wqe.opcode == SLUICE_WQE_BIND_MW2)
                reinterpret_cast<ibv_mw *>(wqe.bind.user_handle)->rkey =
                    (wqe.bind.mw_rkey & ~0xffU) | (wqe.rkey & 0xffU);
        }
    }

    SendQueue *queue_ = nullptr;
    sluice_send_wqe *wqe_ = nullptr;
    int error_ = 0;
    uint32_t head_ = 0;
    bool lacks_destination_ = false;
    bool binds_type_2_ = false;
    bool starved_ = false;
};

} // namespace sluice
