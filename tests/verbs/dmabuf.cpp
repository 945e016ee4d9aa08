// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Regions of dma-bufs. Debian's Linux 6.1 has nothing that exports one.
#include <support/fixture.h>

#include <support/pages.h>
#include <support/process.h>

#include <fcntl.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>

namespace sluice::test
{
namespace
{

int export_file(const File &file, size_t offset, size_t size)
{
    const File device(open("/dev/udmabuf", O_RDWR));
    udmabuf_create request{static_cast<uint32_t>(file.fd), UDMABUF_FLAGS_CLOEXEC, offset, size};

    must(fcntl(file.fd, F_ADD_SEALS, F_SEAL_SHRINK));
    return ioctl(device.fd, UDMABUF_CREATE, &request);
}

class Dmabuf : public LinkTest
{
protected:
    // The program sees the buffer's bytes in the file, from that offset on.
    void expect_reachable(int buffer, size_t size, int file, size_t offset, Where where = {}) const
    {
        constexpr uint64_t base = 0x5a5a00000000;
        const size_t skipped = system_page + 24, length = size - skipped - 1000;
        const auto mr =
            own(ibv_reg_dmabuf_mr(far.pd, skipped, length, base + skipped, buffer, rights), where);
        const Buffer view(pd, offset + size, IBV_ACCESS_ON_DEMAND, MAP_SHARED, file);
        const Buffer from = filled(length), back = blank(length);
        const Remote remote{base + skipped, mr->rkey};

        pair.a.run(Send::write(1, {from.sge()}, remote), IBV_WC_SUCCESS, where);
        EXPECT_TRUE(untouched(view.bytes(0, offset + skipped)));
        EXPECT_TRUE(same(view.bytes(offset + skipped, length), from.bytes()));
        EXPECT_TRUE(untouched(view.bytes(offset + skipped + length)));
        scribble(view.bytes(offset + skipped, length));
        pair.a.run(Send::read(2, {back.sge()}, remote), IBV_WC_SUCCESS, where);
        EXPECT_TRUE(same(view.bytes(offset + skipped, length), back.bytes()));
    }

    static constexpr int rights = remote_access | IBV_ACCESS_LOCAL_WRITE;
    const size_t size = 64 * system_page;
    const Pair pair{ends};
};
ON_BOTH_LINKS(Dmabuf);

TEST_P(Dmabuf, OfAFileInMemory)
{
    const File file(memory_file(size + 3 * system_page, MFD_ALLOW_SEALING));

    expect_reachable(File(export_file(file, 3 * system_page, size)).fd, size, file.fd,
                     3 * system_page);
}

TEST_P(Dmabuf, AcrossHugePages)
{
    const std::string reserve = "/proc/sys/vm/nr_hugepages";
    const Finally give_back([&] { write_file(reserve, "0"); });

    // Mapping the file reserves as many again.
    write_file(reserve, "4");
    for (const unsigned kind : {0U, MFD_HUGETLB}) {
        const File file(memory_file(2 * huge_page, MFD_ALLOW_SEALING | kind));
        const size_t offset = huge_page - size / 2;
        const File buffer(export_file(file, offset, 2 * huge_page - offset));

        expect_reachable(buffer.fd, 2 * huge_page - offset, file.fd, offset);
    }
}

TEST_P(Dmabuf, OfTheSystemHeap)
{
    const File heap(open("/dev/dma_heap/system", O_RDONLY));
    dma_heap_allocation_data request{.len = mebibyte + size + system_page, .fd_flags = O_RDWR};

    must(ioctl(heap.fd, DMA_HEAP_IOCTL_ALLOC, &request));

    const File buffer(static_cast<int>(request.fd));

    expect_reachable(buffer.fd, request.len, buffer.fd, 0);
}

TEST_P(Dmabuf, OutlivesItsDescriptors)
{
    const Buffer from = filled(size), back = blank(size);
    const auto mr = [&] {
        const File file(memory_file(size, MFD_ALLOW_SEALING));

        return own(
            ibv_reg_dmabuf_mr(far.pd, 0, size, 0, File(export_file(file, 0, size)).fd, rights));
    }();

    pair.a.run(Send::write(1, {from.sge()}, {0, mr->rkey}));
    pair.a.run(Send::read(2, {back.sge()}, {0, mr->rkey}));
    EXPECT_TRUE(same(back.bytes(), from.bytes()));
}

TEST_P(Dmabuf, BadDescriptorsAndRangesAreRefused)
{
    const File file(memory_file(size, MFD_ALLOW_SEALING)), buffer(export_file(file, 0, size));

    EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, size, 0, -1, rights)), EBADF);
    EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, size, 0, file.fd, rights)), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 0, 0, 0, buffer.fd, rights)), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, 1, size, 1, buffer.fd, rights)), EINVAL);
    EXPECT_EQ(refusal(ibv_reg_dmabuf_mr(pd, -system_page, size, 0, buffer.fd, rights)), EINVAL);
}

} // namespace
} // namespace sluice::test
