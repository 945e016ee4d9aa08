// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// A packet that the parser accepts has its payload inside it, and means the same when it is
// written out and parsed again.
#include "kernel.h"

extern "C" {
#include "link/packet.h"
}

#include <cassert>
#include <vector>

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    sluice_burst burst{}, again{};
    const int header = sluice_packet_parse(&burst, data, size);

    if (header < 0)
        return 0;

    const size_t unpadded = size_t{burst.length} + header + SLUICE_ICRC_SIZE;

    assert(header >= SLUICE_BTH_SIZE && unpadded <= size && size - unpadded < 4);
    assert(burst.packets == 1 && burst.op <= SLUICE_OP_CNP);
    assert(burst.service == SLUICE_RC || burst.service == SLUICE_XRC ||
           burst.op == SLUICE_OP_SEND ||
           (burst.service == SLUICE_UC && burst.op == SLUICE_OP_WRITE));
    // The XRCETH of a request follows its BTH. No other connected packet names an SRQ.
    if (burst.service == SLUICE_XRC && burst.op < SLUICE_OP_ACK)
        assert(header >= 16 && burst.srq_number == static_cast<uint32_t>(data[13] << 16 |
                                                                         data[14] << 8 | data[15]));
    else
        assert(burst.service == SLUICE_UD || !burst.srq_number);
    if (burst.op == SLUICE_OP_NONE)
        return 0;

    const sluice_packet shape = sluice_packet_shape(&burst, 0);
    std::vector<uint8_t> written(size);

    assert(shape.opcode == data[0] && shape.size == size);
    sluice_packet_write(written.data(), &shape, &burst, 0);
    assert(sluice_packet_parse(&again, written.data(), size) == header);
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): both began as zeros
    assert(!memcmp(&burst, &again, sizeof(burst)));
    return 0;
}
