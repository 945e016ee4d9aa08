// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "release.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>

namespace sluice::adapter
{
namespace
{

struct Signature {
    unsigned private_abi;
    std::size_t slot_count;
    std::size_t column;
};

// provider.mk reads the private ABI numbers from this table.
constexpr auto signatures = std::to_array<Signature>({
    {.private_abi = 34, .slot_count = 76, .column = 0}, // 44 to 56
    {.private_abi = 57, .slot_count = 76, .column = 0}, // 57 and 58
    {.private_abi = 59, .slot_count = 79, .column = 1}, // 59 to 61
    {.private_abi = 59, .slot_count = 81, .column = 2}, // 62 and 63
    {.private_abi = 64, .slot_count = 83, .column = 3}, // 64
    {.private_abi = 65, .slot_count = 93, .column = 4}, // 65
});
constexpr const char *known_releases = "44 to 65";

struct Row {
    Operation operation;
    std::array<uint8_t, signatures.back().column + 1> slots;
    // Where in the public ibv_context_ops the library leaves a copy, if it does.
    std::optional<std::size_t> mirror;
};

constexpr std::array<Row, static_cast<std::size_t>(Operation::count)> rows{{
    {Operation::alloc_pd, {5, 6, 6, 7, 7}, offsetof(ibv_context_ops, _compat_alloc_pd)},
    {Operation::attach_mcast, {9, 10, 10, 11, 11}, offsetof(ibv_context_ops, _compat_attach_mcast)},
    {Operation::create_ah, {13, 14, 14, 15, 15}, offsetof(ibv_context_ops, _compat_create_ah)},
    {Operation::create_cq, {15, 16, 16, 17, 18}, offsetof(ibv_context_ops, _compat_create_cq)},
    {Operation::create_cq_ex, {16, 17, 17, 18, 19}},
    {Operation::create_qp, {19, 20, 20, 21, 22}, offsetof(ibv_context_ops, _compat_create_qp)},
    {Operation::create_srq, {22, 23, 23, 24, 25}, offsetof(ibv_context_ops, _compat_create_srq)},
    {Operation::dealloc_pd, {26, 28, 28, 29, 30}, offsetof(ibv_context_ops, _compat_dealloc_pd)},
    {Operation::dereg_mr, {28, 30, 30, 31, 32}, offsetof(ibv_context_ops, _compat_dereg_mr)},
    {Operation::destroy_ah, {29, 31, 31, 32, 33}, offsetof(ibv_context_ops, _compat_destroy_ah)},
    {Operation::destroy_cq, {31, 33, 33, 34, 36}, offsetof(ibv_context_ops, _compat_destroy_cq)},
    {Operation::destroy_qp, {34, 36, 36, 37, 39}, offsetof(ibv_context_ops, _compat_destroy_qp)},
    {Operation::destroy_srq, {36, 38, 38, 39, 41}, offsetof(ibv_context_ops, _compat_destroy_srq)},
    {Operation::detach_mcast,
     {38, 40, 40, 41, 43},
     offsetof(ibv_context_ops, _compat_detach_mcast)},
    {Operation::free_context, {39, 41, 42, 44, 46}},
    {Operation::import_dm, {42, 44, 45, 47, 49}},
    {Operation::import_mr, {43, 45, 46, 48, 50}},
    {Operation::import_pd, {44, 46, 47, 49, 51}},
    {Operation::modify_qp, {47, 49, 50, 52, 56}, offsetof(ibv_context_ops, _compat_modify_qp)},
    {Operation::modify_srq, {49, 51, 52, 54, 58}, offsetof(ibv_context_ops, _compat_modify_srq)},
    {Operation::query_device_ex, {58, 60, 61, 63, 69}},
    {Operation::query_port, {60, 62, 63, 65, 71}},
    {Operation::query_qp, {61, 63, 65, 67, 73}, offsetof(ibv_context_ops, _compat_query_qp)},
    {Operation::query_srq, {64, 66, 68, 70, 76}, offsetof(ibv_context_ops, _compat_query_srq)},
    {Operation::reg_dmabuf_mr, {67, 69, 71, 73, 81}},
    {Operation::reg_mr, {68, 70, 72, 74, 82}, offsetof(ibv_context_ops, _compat_reg_mr)},
    {Operation::rereg_mr, {70, 73, 75, 77, 85}, offsetof(ibv_context_ops, _compat_rereg_mr)},
    {Operation::resize_cq, {71, 74, 76, 78, 86}, offsetof(ibv_context_ops, _compat_resize_cq)},
    {Operation::unimport_dm, {73, 76, 78, 80, 90}},
    {Operation::unimport_mr, {74, 77, 79, 81, 91}},
    {Operation::unimport_pd, {75, 78, 80, 82, 92}},
}};
static_assert(std::ranges::is_sorted(rows, {}, &Row::operation), "rows are indexed by operation");

template <typename Function>
bool find_private(void *handle, const char *name, unsigned private_abi, Function &function)
{
    std::array<char, 32> version{};

    std::snprintf(version.data(), version.size(), "IBVERBS_PRIVATE_%u", private_abi);
    function = reinterpret_cast<Function>(dlvsym(handle, name, version.data()));
    return function != nullptr;
}

// Lets the library install a table whose entries are their own positions, counted
// from one, in a mock context, and then looks at where they went.
class TableProbe
{
public:
    explicit TableProbe(const Library &library)
    {
        OperationTable tags{};

        for (std::size_t slot = 0; slot < tags.size(); ++slot)
            tags[slot] = slot + 1;
        // One of these words is the pointer to the private data.
        context_.fill(reinterpret_cast<uintptr_t>(private_data_.data()));
        library.set_operations(context_.data(), tags.data());
    }

    std::size_t slot_count() const { return std::ranges::max(private_data_); }

    // The copy of async_event is the last word that the library writes.
    std::optional<std::size_t> context_offset() const
    {
        constexpr std::size_t last_copy = offsetof(ibv_context, ops._compat_async_event);

        for (std::size_t offset = context_room - sizeof(ibv_context); offset > 0;
             offset -= sizeof(uintptr_t)) {
            if (word(offset + last_copy) <= slot_count())
                return offset;
        }
        return std::nullopt;
    }

    bool agrees_with(const Release &release) const
    {
        const std::size_t ops = release.context_offset + offsetof(ibv_context, ops);

        return std::ranges::all_of(rows, [&](const Row &row) {
            return !row.mirror || word(ops + *row.mirror) == release.slot(row.operation) + 1;
        });
    }

private:
    uintptr_t word(std::size_t offset) const { return context_[offset / sizeof(uintptr_t)]; }

    std::array<uintptr_t, context_room / sizeof(uintptr_t)> context_{};
    std::array<uintptr_t, 512> private_data_{};
};

// Before release 44 the mask lay inside today's ibv_qp_ex, which rules those out.
std::optional<std::size_t> find_qp_mask(const Library &library)
{
    // A library whose mask lies beyond the room reads it here too.
    alignas(ibv_qp_ex) std::array<uint32_t, 2 * qp_room / sizeof(uint32_t)> qp{};

    for (std::size_t offset = flush_offset; offset < qp_room; offset += sizeof(uint32_t)) {
        qp[offset / sizeof(uint32_t)] = qp_is_extended;
        if (library.qp_to_qp_ex(reinterpret_cast<ibv_qp *>(qp.data())))
            return offset;
    }
    return std::nullopt;
}

// The name of the library's real file ends in its release.
void refuse(void *handle)
{
    std::array<char, PATH_MAX> path{};
    const link_map *map = nullptr;
    const bool named =
        dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && realpath(map->l_name, path.data());

    std::fprintf(stderr, "sluice: this provider works with libibverbs %s, and does not know %s\n",
                 known_releases, named ? path.data() : "the one in use");
}

} // namespace

std::size_t Release::slot(Operation operation) const
{
    return rows[static_cast<std::size_t>(operation)].slots[column];
}

std::optional<Library> resolve(void *handle)
{
    for (const Signature &signature : signatures) {
        const unsigned abi = signature.private_abi;
        Library library{.private_abi = abi};
        std::array<char, 40> register_name{};

        std::snprintf(register_name.data(), register_name.size(), "verbs_register_driver_%u", abi);
        library.qp_to_qp_ex =
            reinterpret_cast<decltype(library.qp_to_qp_ex)>(dlsym(handle, "ibv_qp_to_qp_ex"));
        if (library.qp_to_qp_ex &&
            find_private(handle, register_name.data(), abi, library.register_driver) &&
            find_private(handle, "_verbs_init_and_alloc_context", abi, library.allocate_context) &&
            find_private(handle, "verbs_set_ops", abi, library.set_operations) &&
            find_private(handle, "verbs_uninit_context", abi, library.release_context))
            return library;
    }
    return std::nullopt;
}

std::optional<Release> measure(const Library &library)
{
    const TableProbe probe(library);
    const auto *signature = std::ranges::find_if(signatures, [&](const Signature &known) {
        return known.private_abi == library.private_abi && known.slot_count == probe.slot_count();
    });
    const auto context_offset = probe.context_offset();
    const auto qp_mask_offset = find_qp_mask(library);

    if (signature == signatures.end() || !context_offset || !qp_mask_offset)
        return std::nullopt;

    const Release release{library, signature->column, *context_offset, *qp_mask_offset};

    if (!probe.agrees_with(release))
        return std::nullopt;
    return release;
}

std::optional<Release> identify(void *handle)
{
    const auto library = resolve(handle);
    const auto release = library ? measure(*library) : std::nullopt;

    if (!release)
        refuse(handle);
    return release;
}

} // namespace sluice::adapter
