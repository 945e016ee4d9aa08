// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Doing things to a program's pages.
#ifndef SLUICE_TESTS_PAGES_H
#define SLUICE_TESTS_PAGES_H

#include "buffer.h"
#include "system.h"

#include <random>

namespace sluice::test
{

// MADV_COLLAPSE and MADV_SOFT_OFFLINE, which the C library may not know.
constexpr int madvise_collapse = 25, madvise_soft_offline = 101;

// A descriptor that closes itself.
class File
{
public:
    explicit File(int fd, Where where = {}) : fd(fd) { must(fd < 0 ? -1 : 0, where); }
    File(const File &) = delete;
    File &operator=(const File &) = delete;
    ~File() { close(fd); }

    const int fd;
};

// A file in memory, of that size. The flags are memfd_create()'s.
int memory_file(size_t size, unsigned flags = 0);

// Puts new, zeroed memory in the place of whole pages.
void map_anew(Bytes pages);
// The physical page of a byte, or 0 if it is not in memory.
uint64_t frame_of(const void *byte);

// Does one of many things that give the bytes other pages, but leave them as they are.
void stir(Bytes pages, std::mt19937_64 &dice);

// Makes faults on pages that are absent wait, with userfaultfd, until this is destroyed.
class Hold
{
public:
    explicit Hold(Bytes pages);

    // Until somebody waits.
    void await_fault(Where where = {}) const;
    // Supplies all the pages, as a copy of these bytes.
    void release(Bytes content) const;

private:
    const Bytes pages_;
    const File faults_;
};

} // namespace sluice::test

#endif
