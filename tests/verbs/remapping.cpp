// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// An on-demand region meets the pages that its program would, whatever was done to them.
#include <support/fixture.h>

#include <support/pages.h>
#include <support/process.h>

#include <fcntl.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/swap.h>

#include <atomic>
#include <thread>

namespace sluice::test
{
namespace
{

// A block device, whose disk is a file that can be read past the device's page cache.
class Disk
{
public:
    explicit Disk(size_t size)
        : backing(memory_file(size)), path(free_device()), device(open(path.c_str(), O_RDWR))
    {
        const loop_config config{.fd = static_cast<uint32_t>(backing.fd),
                                 .info = {.lo_flags = LO_FLAGS_AUTOCLEAR}};

        must(ioctl(device.fd, LOOP_CONFIGURE, &config));
    }

    const File backing;
    const std::string path;
    const File device;

private:
    static std::string free_device()
    {
        if (access("/dev/loop-control", F_OK))
            run_command({"modprobe", "loop"});

        const File control(open("/dev/loop-control", O_RDWR));

        return "/dev/loop" + std::to_string(ioctl(control.fd, LOOP_CTL_GET_FREE));
    }
};

class Swap
{
public:
    Swap()
    {
        run_command({"mkswap", "--quiet", disk_.path.c_str()});
        must(swapon(disk_.path.c_str(), 0));
    }
    Swap(const Swap &) = delete;
    Swap &operator=(const Swap &) = delete;
    ~Swap() { EXPECT_EQ(swapoff(disk_.path.c_str()), 0); }

private:
    const Disk disk_{128 * mebibyte};
};

// A huge page's worth of a buffer that has room for two, at such a page's boundary.
Bytes huge_part(const Buffer &buffer)
{
    return buffer.bytes(-buffer.addr() % huge_page, huge_page);
}

class Remapping : public LinkTest
{
protected:
    // The adapter reads what the program has there, and then the program what the adapter wrote.
    void expect_shared(const Buffer &region, Bytes bytes, Where where = {}) const
    {
        const Remote remote{reinterpret_cast<uintptr_t>(bytes.data()), region.mr()->rkey};
        const Buffer copy = blank(bytes.size());

        pair.a.run(Send::read(1, {copy.sge()}, remote), IBV_WC_SUCCESS, where);
        if (!same(copy.bytes(), bytes))
            fail("the adapter reads other pages", where);
        scribble(copy.bytes());
        pair.a.run(Send::write(2, {copy.sge()}, remote), IBV_WC_SUCCESS, where);
        if (!same(copy.bytes(), bytes))
            fail("the adapter writes other pages", where);
    }

    // The adapter knows the old pages when they change, and the program is first on the new ones.
    void follows(const std::function<void()> &change, Where where = {}) const
    {
        expect_shared(memory, memory.bytes(), where);
        change();
        expect_shared(memory, memory.bytes(), where);
        change();
        scribble(memory.bytes());
        expect_shared(memory, memory.bytes(), where);
    }

    const Pair pair{ends};
    const size_t size = 8 * system_page;
    const Buffer memory = far.filled(size, on_demand);
    void *const start = memory.bytes().data();
};
ON_BOTH_LINKS(Remapping);

TEST_P(Remapping, UnmappingAndDiscarding)
{
    follows([&] {
        must(munmap(start, size));
        map_anew(memory.bytes());
    });
    follows([&] { must(madvise(start, size, MADV_DONTNEED)); });
    follows([&] {
        must(mprotect(start, size, PROT_NONE));
        must(mprotect(start, size, PROT_READ | PROT_WRITE));
    });
}

TEST_P(Remapping, MovingPagesInAndOut)
{
    const Buffer other = filled(size, on_demand);
    const auto move = [&](void *from, void *to) {
        must(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to ? 0 : -1);
        map_anew({static_cast<uint8_t *>(from), size});
    };

    follows([&] { move(&other.word(), start); });
    follows([&] { move(start, &other.word()); });
}

TEST_P(Remapping, AChildKeepsWhatItInherited)
{
    const Buffer from = filled(size);
    std::array<int, 2> signal{};
    int status = -1;

    expect_shared(memory, memory.bytes());
    must(pipe(signal.data()));

    std::vector<uint8_t> before(memory.bytes().begin(), memory.bytes().end());
    const pid_t child = fork();

    close(signal[child ? 0 : 1]);
    if (!child)
        _exit(read(signal[0], &status, 1) || !same(memory.bytes(), before));
    scribble(memory.bytes(0, size / 2));
    expect_shared(memory, memory.bytes());
    close(signal[1]);
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
}

TEST_P(Remapping, Swapping)
{
    {
        const Swap swap;

        follows([&] {
            await("the swapping", [&] {
                must(madvise(start, size, MADV_PAGEOUT));
                return !frame_of(start);
            });
        });

        // The adapter's write is all that makes these pages differ from their copies on disk.
        const Buffer from = filled(size);

        pair.a.run(Send::write(1, {from.sge()}, memory.remote()));
        must(madvise(start, size, MADV_PAGEOUT));
        EXPECT_TRUE(same(memory.bytes(), from.bytes()));
    }
    forget_log();
}

TEST_P(Remapping, Migration)
{
    follows([&] {
        const uint64_t frame = frame_of(start);

        // This empties each CPU's batches of pages on their way to a list, which hold references.
        write_file("/proc/sys/vm/compact_memory", "1");
        must(madvise(start, system_page, madvise_soft_offline));
        EXPECT_NE(frame_of(start), frame);
    });
    forget_log();
}

TEST_P(Remapping, JoiningAndSplittingAHugePage)
{
    const Buffer large = far.blank(2 * huge_page, on_demand);
    const Bytes huge = huge_part(large), some = huge.subspan(huge_page / 2, size);
    const auto huge_bytes = [] {
        return number_after("AnonHugePages:", "/proc/self/smaps_rollup");
    };

    expect_shared(large, some);
    await("a huge page", [&] { return !madvise(huge.data(), huge.size(), madvise_collapse); });
    scribble(some);
    expect_shared(large, some);

    const size_t joined = huge_bytes();

    // Advice for a part of it splits it.
    must(madvise(some.data(), system_page, MADV_COLD));
    must(madvise(some.data(), system_page, MADV_DONTNEED));
    EXPECT_LT(huge_bytes(), joined);
    expect_shared(large, some);
}

TEST_P(Remapping, TruncatingAFile)
{
    const File file(memory_file(size));
    const Buffer mapped(far.pd, size, on_demand, MAP_SHARED, file.fd), copy = blank(size);

    expect_shared(mapped, mapped.bytes());
    must(ftruncate(file.fd, 0));
    pair.a.run(Send::read(1, {copy.sge()}, mapped.remote()), IBV_WC_REM_ACCESS_ERR);
    expect_events({{IBV_EVENT_QP_ACCESS_ERR, pair.b.get()}});

    pair.reconnect();
    must(ftruncate(file.fd, size));
    expect_shared(mapped, mapped.bytes());
}

// After the first round the pages are clean, and still known to the adapter unless it was told.
TEST_P(Remapping, WrittenFilePagesReachTheDisk)
{
    const Disk disk(size);
    const Buffer mapped(far.pd, size, on_demand, MAP_SHARED, disk.device.fd);
    std::vector<uint8_t> stored(size);

    forget_log();
    for (int round = 0; round < 3; round++) {
        const Buffer from = filled(size);

        pair.a.run(Send::write(1, {from.sge()}, mapped.remote()));
        must(fsync(disk.device.fd));
        ASSERT_EQ(pread(disk.backing.fd, stored.data(), size, 0), size);
        EXPECT_TRUE(same(stored, from.bytes()));
    }
}

// One thread stirs all pages at all times. The other also replaces them, between its transfers.
TEST_P(Remapping, AtRandomUnderTraffic)
{
    constexpr size_t slots = 4, slot = 256 << 10;
    const uint64_t seed =
        1 + testing::UnitTest::GetInstance()->random_seed() * GTEST_FLAG_GET(shuffle);
    auto swap = std::make_unique<Swap>();
    const Buffer arena = blank(std::max(2 * huge_page, 4 * mebibyte), on_demand);
    const auto everything = own(ibv_reg_mr(far.pd, nullptr, SIZE_MAX, on_demand));
    const size_t base = -arena.addr() % huge_page;
    std::mt19937_64 dice(seed);
    std::atomic<unsigned> stirs = 0;
    std::jthread stirrer([&](const std::stop_token &stop) {
        for (std::mt19937_64 own_dice(~seed); !stop.stop_requested(); stirs++, usleep(3000))
            stir(arena.bytes(base, 2 * slots * slot), own_dice);
    });

    SCOPED_TRACE("seed " + std::to_string(seed));
    for (int round = 0; round < 25 || stirs < 50; round++) {
        std::vector<Send> chain;
        std::vector<std::pair<Bytes, Bytes>> copies;

        for (size_t i = 0; i < slots; i++) {
            const size_t length = 1 + dice() % (dice() % 4 ? 9000 : slot / 2);
            const size_t here = base + 2 * i * slot + dice() % (slot - length), there = here + slot;
            const ibv_sge local = arena.sge(here, length);
            const Remote remote{arena.addr(there), everything->rkey};
            const uint64_t kind = dice() % 3;

            if (const Bytes both = arena.bytes(base + 2 * i * slot, 2 * slot); dice() % 4 == 0)
                map_anew(both);
            else if (dice() % 4 == 0)
                must(madvise(both.data(), both.size(), MADV_DONTNEED));
            scribble(arena.bytes(kind ? here : there, length));
            if (kind == 1)
                pair.b.receive(i, {{remote.addr, local.length, everything->lkey}});
            chain.push_back(kind == 0   ? Send::read(i, {local}, remote)
                            : kind == 1 ? Send::message(i, {local})
                                        : Send::write(i, {local}, remote));
            copies.emplace_back(arena.bytes(here, length), arena.bytes(there, length));
        }
        pair.a.post_all(chain);
        pair.a.sent.expect_run(0, slots);
        for (size_t i = 0; i < slots; i++) {
            if (chain[i].wr.opcode == IBV_WR_SEND)
                pair.b.received.expect(i);
            ASSERT_NE(copies[i].first[0], 0) << "round " << round;
            ASSERT_TRUE(same(copies[i].first, copies[i].second)) << "round " << round;
        }
    }
    swap.reset();
    forget_log();
}

} // namespace
} // namespace sluice::test
