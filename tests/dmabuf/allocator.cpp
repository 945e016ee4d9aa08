// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Preloaded, this gives rdma-core's test suite udmabufs where it would ask a GPU for memory.
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

extern "C" {

// The suite maps a buffer through the GPU's descriptor. Here that is the buffer's own.
int *dmabuf_alloc(uint64_t size, int /*gpu*/, int /*gtt*/)
{
    const uint64_t page = getpagesize(), rounded = (size + page - 1) / page * page;
    const int file = memfd_create("dma-buf", MFD_ALLOW_SEALING);
    const int device = open("/dev/udmabuf", O_RDWR);
    udmabuf_create request{static_cast<uint32_t>(file), 0, 0, rounded};
    const bool failed =
        ftruncate(file, static_cast<off_t>(rounded)) || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK);
    const int buffer = failed ? -1 : ioctl(device, UDMABUF_CREATE, &request);

    close(device);
    close(file);
    return buffer < 0 ? nullptr : new int(buffer);
}

void dmabuf_free(const int *buffer)
{
    close(*buffer);
    delete buffer;
}

int dmabuf_get_drm_fd(const int *buffer)
{
    return *buffer;
}

int dmabuf_get_fd(const int *buffer)
{
    return *buffer;
}

uint64_t dmabuf_get_offset(const int * /*buffer*/)
{
    return 0;
}
}
