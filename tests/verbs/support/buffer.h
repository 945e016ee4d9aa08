// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Registered memory.
#ifndef SLUICE_TESTS_BUFFER_H
#define SLUICE_TESTS_BUFFER_H

#include "owned.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <span>

namespace sluice::test
{

using Bytes = std::span<uint8_t>;

// The unit of the tests' sizes, and the largest MTU. The machine's pages may be larger.
constexpr size_t page = 4096;
inline const size_t system_page = getpagesize();
// What one page of table entries maps.
inline const size_t huge_page = system_page * system_page / 8;
constexpr unsigned remote_access =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;
constexpr unsigned all_access = remote_access | IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
constexpr unsigned on_demand = all_access | IBV_ACCESS_ON_DEMAND;

// Fills with bytes that are never zero, and differ from call to call.
void scribble(Bytes bytes);
bool same(Bytes left, Bytes right);
bool untouched(Bytes bytes);

struct Remote {
    uint64_t addr;
    uint32_t rkey;
};

struct Unmap {
    void operator()(uint8_t *start) const { munmap(start, size); }
    size_t size;
};

// A mapping, which starts as zeros, and a region that covers it.
class Buffer
{
public:
    Buffer(ibv_pd *pd, size_t size, unsigned access = all_access,
           int map_flags = MAP_PRIVATE | MAP_ANONYMOUS, int fd = -1);
    // Another region on the memory of the original.
    Buffer(ibv_pd *pd, const Buffer &original);

    Bytes bytes(size_t offset = 0, size_t length = std::dynamic_extent) const;
    uint64_t &word(size_t index = 0) const;
    uint64_t addr(size_t offset = 0) const;
    ibv_sge sge(size_t offset = 0, size_t length = std::dynamic_extent) const;
    Remote remote(size_t offset = 0) const { return {addr(offset), mr_->rkey}; }
    ibv_mr *mr() const { return mr_.get(); }
    void deregister() { mr_.reset(); }

private:
    std::shared_ptr<uint8_t> memory_;
    size_t size_;
    Owned<ibv_mr> mr_;
};

} // namespace sluice::test

#endif
