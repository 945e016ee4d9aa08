// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "mock_kernel.h"

#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

extern "C" int __wrap_ioctl(int /*fd*/, unsigned long /*request*/, void *message)
{
    ++sluice::Ioctls::count;
    if (sluice::Ioctls::handler)
        sluice::Ioctls::handler(*static_cast<const ib_uverbs_ioctl_hdr *>(message));
    errno = sluice::Ioctls::error;
    return errno ? -1 : 0;
}

namespace sluice
{

KernelRing::KernelRing(Ring &user, uint32_t entries, uint32_t stride, uint32_t first_count)
    : info_{.mmap_size = sizeof(sluice_ring_record) + entries * stride,
            .entries = entries,
            .stride = stride}
{
    const int fd = memfd_create("ring", 0);

    if (fd < 0 || ftruncate(fd, info_.mmap_size) != 0 || user.map(fd, info_) != 0)
        throw std::system_error(errno, std::generic_category(), "mapping a ring");
    address_ = mmap(nullptr, info_.mmap_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    (*this)->producer = first_count;
    (*this)->consumer = first_count;
    (*this)->freed = first_count;
    (*this)->polled = first_count;
    (*this)->state = SLUICE_RING_OPEN;
}

KernelRing::~KernelRing()
{
    munmap(address_, info_.mmap_size);
}

} // namespace sluice
