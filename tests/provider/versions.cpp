// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Recognising libibverbs and the module, and what is said about those that will not do.
#include <dlfcn.h>
#include <gmock/gmock.h>

#include "adapter/release.h"
#include "version.h"

namespace sluice
{
namespace
{

using adapter::Library;
using testing::MatchesRegex;
using testing::internal::CaptureStderr;
using testing::internal::GetCapturedStderr;

// Whichever release the loader finds, so LD_LIBRARY_PATH can try another.
void *libibverbs()
{
    return dlopen("libibverbs.so.1", RTLD_NOW);
}

Library real_library()
{
    const auto library = adapter::resolve(libibverbs());

    if (!library)
        throw std::runtime_error("libibverbs has an unknown private ABI");
    return *library;
}

TEST(Libibverbs, IsRecognisedInSilence)
{
    CaptureStderr();
    EXPECT_TRUE(adapter::identify(libibverbs()));
    EXPECT_EQ(GetCapturedStderr(), "");
}

TEST(Libibverbs, PutsItsContextWhereItWasMeasured)
{
    const auto release = adapter::measure(real_library()).value_or(adapter::Release{});
    alignas(ibv_device) static std::array<std::byte, 1024> device_room;
    auto *device = reinterpret_cast<ibv_device *>(device_room.data());

    ASSERT_NE(release.context_offset, 0);

    auto *start = static_cast<std::byte *>(
        release.library.allocate_context(device, -1, adapter::context_room, nullptr, 0));
    auto *context = reinterpret_cast<ibv_context *>(start + release.context_offset);

    ASSERT_EQ(context->device, device);
    EXPECT_EQ(verbs_get_ctx(context)->sz, release.context_offset + sizeof(ibv_context));
}

TEST(Libibverbs, WithoutAKnownPrivateAbiIsRefusedInOneLine)
{
    CaptureStderr();
    EXPECT_FALSE(adapter::identify(dlopen("libm.so.6", RTLD_NOW)));
    EXPECT_THAT(GetCapturedStderr(),
                MatchesRegex("sluice: [^\n]*libibverbs 44 to [0-9]+[^\n]*/libm[^\n]*\n"));
}

TEST(Libibverbs, WithAnotherNumberOfSlotsIsRefused)
{
    Library library = real_library();

    library.set_operations = [](void *context, const uintptr_t *table) {
        uintptr_t *private_data = *static_cast<uintptr_t **>(context);

        real_library().set_operations(context, table);
        private_data[500] = table[127];
    };
    EXPECT_FALSE(adapter::measure(library));
}

TEST(Libibverbs, WithItsSlotsInAnotherOrderIsRefused)
{
    Library library = real_library();

    library.set_operations = [](void *context, const uintptr_t *table) {
        adapter::OperationTable moved{};

        std::copy_n(table, moved.size(), moved.begin());
        std::rotate(&moved[20], &moved[21], &moved[40]);
        real_library().set_operations(context, moved.data());
    };
    EXPECT_FALSE(adapter::measure(library));
}

TEST(Libibverbs, WithTheShorterQpOfRelease43IsRefused)
{
    Library library = real_library();

    library.qp_to_qp_ex = [](ibv_qp *qp) {
        auto *extended = reinterpret_cast<ibv_qp_ex *>(qp);

        return extended->wr_atomic_write ? extended : nullptr;
    };
    EXPECT_FALSE(adapter::measure(library));
}

std::string complaint_about(uint32_t version, uint32_t oldest)
{
    CaptureStderr();

    const bool accepted =
        accept_module("sluice3", {.abi_version = version, .oldest_abi_version = oldest});
    std::string complaint = GetCapturedStderr();

    EXPECT_EQ(accepted, complaint.empty());
    return complaint;
}

TEST(Module, ThatServesThisProviderIsAccepted)
{
    EXPECT_EQ(complaint_about(SLUICE_ABI_VERSION, SLUICE_ABI_VERSION), "");
    EXPECT_EQ(complaint_about(SLUICE_ABI_VERSION + 5, 1), "");
}

TEST(Module, ThatIsTooNewAsksForANewProvider)
{
    EXPECT_THAT(complaint_about(100, 99),
                MatchesRegex("sluice: sluice3: upgrade the provider: [^\n]* 99 or later\n"));
}

TEST(Module, ThatIsTooOldAsksForANewModule)
{
    EXPECT_THAT(complaint_about(1, 1),
                MatchesRegex("sluice: sluice3: upgrade the kernel module: [^\n]* 2 or later\n"));
}

} // namespace
} // namespace sluice
