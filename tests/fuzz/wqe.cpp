// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The input is a queue's limits and then a ring entry. A WQE that the validator accepts fits its
// entry, is allowed on that queue, and is as long as the validator says.
#include "kernel.h"

extern "C" {
#include "limits.h"
#include "transport/wqe.h"
}

#include <fuzzer/FuzzedDataProvider.h>

#include <cassert>
#include <span>
#include <vector>

namespace
{

sluice_send_wqe *wqe_in(std::vector<uint8_t> &entry)
{
    return reinterpret_cast<sluice_send_wqe *>(entry.data());
}

uint64_t length_of(const sluice_send_wqe &wqe, const sluice_wqe_limits &limits)
{
    uint64_t length = 0;

    if (wqe.flags & SLUICE_WQE_INLINE) {
        assert(wqe.inline_length <= limits.max_inline || wqe.opcode == SLUICE_WQE_ATOMIC_WRITE);
        assert(!sluice_wqe_kind(&wqe)->fills_sges);
        return wqe.inline_length;
    }
    assert(wqe.num_sge <= limits.max_sge);
    for (const sluice_sge &sge : std::span(sluice_wqe_sges(&wqe), wqe.num_sge))
        length += sge.length;
    return length;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FuzzedDataProvider input(data, size);
    const u8 service = input.PickValueInArray<u8>({SLUICE_RC, SLUICE_UC, SLUICE_UD, SLUICE_XRC});
    const bool atomics = input.ConsumeBool();
    const sluice_wqe_limits limits{
        .max_sge = input.ConsumeIntegralInRange<u32>(1, SLUICE_MAX_SGE),
        .max_inline = input.ConsumeIntegralInRange<u32>(0, SLUICE_MAX_INLINE),
        .max_message = input.ConsumeIntegralInRange<u32>(1 << 16, SLUICE_MAX_MESSAGE),
        .opcodes = sluice_wqe_opcodes(service, false, atomics),
        .service = service,
    };
    const size_t stride = sluice_wqe_stride(&limits);
    std::vector<uint8_t> entry(stride), copy(stride), stale(stride, 0xff);

    input.ConsumeData(entry.data(), stride);
    sluice_wqe_copy(wqe_in(copy), wqe_in(entry), &limits);
    sluice_wqe_copy(wqe_in(stale), wqe_in(entry), &limits);

    const sluice_send_wqe &wqe = *wqe_in(copy);
    const int length = sluice_wqe_check(&wqe, &limits);
    const auto op = static_cast<sluice_op>(sluice_wqe_kind(&wqe)->op);

    // What an earlier WQE left in the private copy has no say.
    assert(sluice_wqe_check(wqe_in(stale), &limits) == length);
    if (length < 0)
        return 0;

    assert(wqe.opcode != SLUICE_WQE_REG_MR && static_cast<u32>(length) <= limits.max_message);
    assert(atomics || !sluice_op_is_atomic(op));
    assert(limits.service != SLUICE_UD || op == SLUICE_OP_SEND);
    assert(limits.service == SLUICE_RC || limits.service == SLUICE_XRC ||
           !sluice_op_wants_data(op));
    assert(limits.service != SLUICE_XRC || op == SLUICE_OP_NONE || wqe.xrc.srq_number >> 24 == 0);
    assert(!sluice_op_wants_data(op) || op == SLUICE_OP_READ ||
           length == (op == SLUICE_OP_FLUSH ? 0 : sizeof(uint64_t)));
    assert(static_cast<uint64_t>(length) == (op == SLUICE_OP_NONE ? 0 : length_of(wqe, limits)));
    return 0;
}
