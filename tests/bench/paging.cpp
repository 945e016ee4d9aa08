// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Usage: bench-paging DEVICE pinned|paged
// Print the nanoseconds of a 64 KiB WRITE between pages that are present, and lie scattered.
#include "pairs.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <iostream>

int main(int argc, char **argv)
try {
    constexpr std::size_t message = 64 << 10, page = 4096;
    // As many as a post runs by itself, since a system call is slow under User-Mode Linux.
    constexpr unsigned chain = 240;

    require(argc == 3 ? 0 : EINVAL, "usage: bench-paging DEVICE pinned|paged");

    Pairs pairs(argv[1], page);
    auto *memory = static_cast<char *>(
        mmap(nullptr, 2 * message, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    std::array<double, 100> seconds{};

    for (std::size_t i = 0; i < 2 * message / page; i++)
        std::memset(memory + i * 11 * page % (2 * message), static_cast<int>(i), page);

    const auto mr = pairs.add_pairs(1, chain).register_memory(
        memory, 2 * message, std::string_view(argv[2]) == "paged" ? IBV_ACCESS_ON_DEMAND : 0);

    for (double &window : seconds) {
        const auto start = std::chrono::steady_clock::now();

        for (int i = 0; i < 4; i++)
            pairs.write_chain(*mr, chain);
        window = seconds_since(start) / (4 * chain);
    }
    require(std::memcmp(memory, memory + message, message) ? EIO : 0, "the data");
    // A busy host slows many windows.
    std::ranges::sort(seconds);
    std::cout << static_cast<long>(seconds[seconds.size() / 10] * 1e9) << '\n';
    return 0;
} catch (const std::exception &error) {
    std::cerr << "bench-paging: " << error.what() << '\n';
    return 1;
}
