// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The consumer's side of a completion ring: both polling interfaces, and purging.
#include <ctime>
#include <mutex>

#include "cq.h"
#include "qp.h"
#include "uverbs.h"

namespace sluice
{
namespace
{

// Such a completion is its SRQ's. Its QP may be another process's, or gone.
uint32_t xrc_srq_of(const sluice_cqe &cqe)
{
    return cqe.opcode & IBV_WC_RECV ? cqe.srq_number : 0;
}

// Passes up to 'limit' entries to 'read' and frees their places. Returns their number,
// or a negative errno if there are none and the ring will get no more.
template <typename Reader>
int take(Cq &cq, uint32_t limit, Reader read)
{
    Ring &ring = cq.ring;
    // Read first, so that entries added just before a failure are not missed.
    const int error = ring.error();
    const uint32_t first = ring.consumer();
    const uint32_t waiting = ring.producer() - first;

    if (waiting == 0)
        return -error;

    const uint32_t count = waiting < limit ? waiting : limit;

    for (uint32_t i = 0; i < count; ++i) {
        const auto &cqe = ring.at<const sluice_cqe>(first + i);
        const bool receive = cqe.opcode & IBV_WC_RECV;
        const uint32_t sq_count = cqe.sq_count;
        const uint32_t srq_number = xrc_srq_of(cqe);
        Qp *qp = cq.qps.find(cqe.qpn);

        read(cqe);
        // The place in the CQ comes first, as another thread may fill the slot at once.
        ring.set_consumer(first + i + 1);
        if (srq_number) {
            if (Srq *srq = cq.srqs.find(srq_number))
                srq->release(1);
        } else if (qp && receive) {
            qp->release_receive();
        } else if (qp) {
            qp->sq.ring.set_polled(sq_count);
        }
    }
    return static_cast<int>(count);
}

// Ends a section that has freed places, which the kernel may be waiting for.
void unlock_and_kick(Cq &cq, bool awaits_event = false)
{
    const bool kick = awaits_event || cq.ring.wants_kick();

    cq.poll_lock.unlock();
    if (kick) [[unlikely]]
        uverbs::kick_cq(*ibv_cq_ex_to_cq(&cq));
}

// The entries that stay move towards the producer's end. The kernel only appends, so it
// can go on doing that, and sees nothing but a consumer that has advanced.
template <typename Predicate>
void remove_entries(Cq &cq, Predicate goes)
{
    Ring &ring = cq.ring;

    cq.poll_lock.lock();

    uint32_t kept = ring.producer();
    const uint32_t waiting = kept - ring.consumer();
    const uint32_t oldest = kept - (waiting < ring.entries() ? waiting : ring.entries());

    for (uint32_t next = kept; next != oldest;) {
        const auto &cqe = ring.at<const sluice_cqe>(--next);

        if (!goes(cqe) && --kept != next)
            ring.at<sluice_cqe>(kept) = cqe;
    }
    if (kept == oldest) {
        cq.poll_lock.unlock();
        return;
    }
    ring.set_consumer(kept);
    unlock_and_kick(cq);
}

int advance(Cq &cq)
{
    const int taken = take(cq, 1, [&cq](const sluice_cqe &cqe) {
        cq.current = cqe;
        cq.wr_id = cqe.wr_id;
        cq.status = static_cast<ibv_wc_status>(cqe.status);
    });

    if (taken <= 0)
        return taken == 0 ? ENOENT : -taken;
    if (cq.ring.announcing()) [[unlikely]]
        uverbs::kick_cq(*ibv_cq_ex_to_cq(&cq));
    return 0;
}

int start_poll(ibv_cq_ex *cq, ibv_poll_cq_attr *attr) noexcept
{
    Cq &queue = Cq::of(cq);

    if (attr && attr->comp_mask)
        return EOPNOTSUPP;
    queue.poll_lock.lock();

    const int error = advance(queue);

    if (error)
        queue.unlock_and_help(queue.poll_lock);
    return error;
}

int next_poll(ibv_cq_ex *cq) noexcept
{
    Cq &queue = Cq::of(cq);
    const int error = advance(queue);

    // The program may keep asking, for entries that are waiting for room.
    if (error == ENOENT && queue.ring.wants_kick())
        uverbs::kick_cq(*ibv_cq_ex_to_cq(cq));
    return error;
}

void end_poll(ibv_cq_ex *cq) noexcept
{
    unlock_and_kick(Cq::of(cq));
}

template <auto field, typename Result>
Result read_field(ibv_cq_ex *cq) noexcept
{
    return static_cast<Result>(Cq::of(cq).current.*field);
}

uint64_t nanoseconds(clockid_t clock)
{
    timespec now{};

    clock_gettime(clock, &now);
    return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

uint64_t read_wallclock(ibv_cq_ex *cq) noexcept
{
    const uint64_t age = nanoseconds(CLOCK_MONOTONIC) - Cq::of(cq).current.timestamp;

    return nanoseconds(CLOCK_REALTIME) - age;
}

} // namespace

void Cq::unlock_and_help(Lock &held)
{
    const bool work = ring.has_work();

    held.unlock();
    pay_kick();
    if (work) [[unlikely]]
        uverbs::run_cq_work(*ibv_cq_ex_to_cq(this));
}

void Cq::pay_kick()
{
    if (owed_kick.load(std::memory_order_relaxed) == no_kick) [[likely]]
        return;

    const std::lock_guard guard(kick_lock);
    const uint32_t qp_handle = owed_kick.exchange(no_kick, std::memory_order_relaxed);

    if (qp_handle != no_kick)
        uverbs::kick_qp(context, qp_handle);
}

void Cq::cancel_kick(uint32_t qp_handle)
{
    const std::lock_guard guard(kick_lock);

    owed_kick.compare_exchange_strong(qp_handle, no_kick, std::memory_order_relaxed);
}

void Cq::set_poll_operations()
{
    start_poll = sluice::start_poll;
    next_poll = sluice::next_poll;
    end_poll = sluice::end_poll;
    read_opcode = read_field<&sluice_cqe::opcode>;
    read_vendor_err = [](ibv_cq_ex *) { return uint32_t{0}; };
    read_byte_len = read_field<&sluice_cqe::byte_len>;
    read_imm_data = read_field<&sluice_cqe::imm_data>;
    read_qp_num = read_field<&sluice_cqe::qpn>;
    read_src_qp = read_field<&sluice_cqe::src_qp>;
    read_wc_flags = read_field<&sluice_cqe::wc_flags>;
    read_slid = read_field<&sluice_cqe::slid>;
    read_sl = read_field<&sluice_cqe::sl>;
    read_dlid_path_bits = read_field<&sluice_cqe::dlid_path_bits>;
    read_completion_ts = read_field<&sluice_cqe::timestamp>;
    read_completion_wallclock_ns = read_wallclock;
}

void Cq::purge(uint32_t qpn)
{
    remove_entries(*this,
                   [qpn](const sluice_cqe &cqe) { return cqe.qpn == qpn && !xrc_srq_of(cqe); });
}

void Cq::forget(SrqTable::Node &node)
{
    remove_entries(*this,
                   [&node](const sluice_cqe &cqe) { return xrc_srq_of(cqe) == node.number; });

    const std::lock_guard guard(poll_lock);

    srqs.erase(node);
}

void Cq::detach(QpTable::Node &node)
{
    const std::lock_guard guard(poll_lock);

    qps.erase(node);
}

int poll_cq(ibv_cq *cq, int count, ibv_wc *completions) noexcept
{
    Cq &queue = Cq::of(cq);

    if (count < 0) [[unlikely]]
        return -EINVAL;
    queue.poll_lock.lock();

    const int taken = take(queue, count, [&completions](const sluice_cqe &cqe) {
        ibv_wc &wc = *completions++;

        wc.wr_id = cqe.wr_id;
        wc.status = static_cast<ibv_wc_status>(cqe.status);
        wc.opcode = static_cast<ibv_wc_opcode>(cqe.opcode);
        wc.vendor_err = 0;
        wc.byte_len = cqe.byte_len;
        wc.imm_data = cqe.imm_data;
        wc.qp_num = cqe.qpn;
        wc.src_qp = cqe.src_qp;
        wc.wc_flags = cqe.wc_flags;
        wc.pkey_index = cqe.pkey_index;
        wc.slid = cqe.slid;
        wc.sl = cqe.sl;
        wc.dlid_path_bits = cqe.dlid_path_bits;
    });

    if (taken > 0)
        unlock_and_kick(queue, queue.ring.announcing());
    else
        queue.unlock_and_help(queue.poll_lock);
    return taken;
}

} // namespace sluice
