// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Print the MiB/s at which one CPU copies 64 KiB: the limit for a link that copies once.
#include <chrono>
#include <cstdio>
#include <cstring>
#include <vector>

int main()
{
    using Clock = std::chrono::steady_clock;
    constexpr std::size_t size = 65536;
    constexpr int batch = 64;
    const std::vector<char> source(size, 1);
    std::vector<char> destination(size);
    // A call through this pointer cannot be optimised away.
    void *(*volatile copy)(void *, const void *, std::size_t) = std::memcpy;

    const auto start = Clock::now();
    std::chrono::duration<double> elapsed{};
    double bytes = 0;
    while (elapsed.count() < 0.5) {
        for (int i = 0; i < batch; i++)
            copy(destination.data(), source.data(), size);
        bytes += batch * size;
        elapsed = Clock::now() - start;
    }
    std::printf("%f\n", bytes / (1 << 20) / elapsed.count());
}
