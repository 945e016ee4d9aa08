// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "ring.h"

#include <sys/mman.h>

#include <utility>

namespace sluice
{

Ring::~Ring()
{
    if (mapped())
        munmap(record_, size_);
}

int Ring::map(int fd, const sluice_ring_info &info)
{
    const uint64_t needed = sizeof(sluice_ring_record) + uint64_t{info.entries} * info.stride;

    if (info.entries == 0 || (info.entries & (info.entries - 1)) || info.mmap_size < needed)
        return EPROTO;
    if (!std::in_range<std::size_t>(info.mmap_size))
        return ENOMEM;

    // Populated, so that posting and polling take no page fault.
    void *address = mmap64(nullptr, info.mmap_size, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_POPULATE, fd, static_cast<off64_t>(info.mmap_offset));
    if (address == MAP_FAILED)
        return errno;

    if (mapped())
        munmap(record_, size_);
    record_ = static_cast<sluice_ring_record *>(address);
    mask_ = info.entries - 1;
    stride_ = info.stride;
    size_ = info.mmap_size;
    return 0;
}

} // namespace sluice
