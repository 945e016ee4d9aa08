// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "pages.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace sluice::test
{

int memory_file(size_t size, unsigned flags)
{
    const int fd = memfd_create("test", flags);

    must(fd < 0 ? -1 : ftruncate(fd, static_cast<off_t>(size)));
    return fd;
}

void map_anew(Bytes pages)
{
    const void *start = mmap(pages.data(), pages.size(), PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

    must(start == MAP_FAILED ? -1 : 0);
}

uint64_t frame_of(const void *byte)
{
    constexpr uint64_t present = uint64_t{1} << 63, frame = (uint64_t{1} << 55) - 1;
    const File map(open("/proc/self/pagemap", O_RDONLY));
    uint64_t entry = 0;
    const auto place =
        static_cast<off_t>(reinterpret_cast<uintptr_t>(byte) / system_page * sizeof(entry));

    must(pread(map.fd, &entry, sizeof(entry), place) < 0 ? -1 : 0);
    return entry & present ? entry & frame : 0;
}

// The advice is only that, and is refused for pages that are busy or absent.
void stir(Bytes pages, std::mt19937_64 &dice)
{
    const size_t count = pages.size() / system_page, first = dice() % count;
    const Bytes some =
        pages.subspan(first * system_page, (1 + dice() % (count - first)) * system_page);

    switch (dice() % 8) {
    case 0:
        // Every page becomes read-only, and the first to be written are copied.
        if (const pid_t child = fork()) {
            must(child < 0 ? -1 : 0);
            madvise(some.data(), some.size(), MADV_POPULATE_WRITE);
            waitpid(child, nullptr, 0);
            return;
        }
        _exit(usleep(1000));
    case 1:
        madvise(pages.data(), pages.size(), madvise_collapse);
        return;
    case 2:
    case 3:
        must(mprotect(some.data(), some.size(), PROT_READ | PROT_WRITE | PROT_EXEC));
        must(mprotect(some.data(), some.size(), PROT_READ | PROT_WRITE));
        return;
    default:
        madvise(some.data(), some.size(), MADV_PAGEOUT);
    }
}

Hold::Hold(Bytes pages)
    : pages_(pages), faults_(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK)))
{
    uffdio_api api{.api = UFFD_API};
    uffdio_register range{.range = {reinterpret_cast<uintptr_t>(pages.data()), pages.size()},
                          .mode = UFFDIO_REGISTER_MODE_MISSING};

    must(ioctl(faults_.fd, UFFDIO_API, &api));
    must(ioctl(faults_.fd, UFFDIO_REGISTER, &range));
}

void Hold::await_fault(Where where) const
{
    if (!readable(faults_.fd, patience))
        fail("waited in vain for a page fault", where);
}

void Hold::release(Bytes content) const
{
    uffdio_copy copy{.dst = reinterpret_cast<uintptr_t>(pages_.data()),
                     .src = reinterpret_cast<uintptr_t>(content.data()),
                     .len = pages_.size()};

    must(ioctl(faults_.fd, UFFDIO_COPY, &copy));
}

} // namespace sluice::test
