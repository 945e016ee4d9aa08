// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The counts that the provider keeps because the kernel cannot.
#include "mock_kernel.h"
#include "mr.h"
#include "pd.h"

namespace sluice
{
namespace
{

using Domains = MockKernel;

TEST_F(Domains, NoneCanBeFreedWhileItIsInUse)
{
    ibv_td_init_attr td_attr{};
    ibv_parent_domain_init_attr attr{.pd = alloc_pd(&context), .td = alloc_td(&context, &td_attr)};
    ibv_pd *parent = alloc_parent_domain(&context, &attr);

    ASSERT_NE(parent, nullptr);

    ibv_mr *mr = import_mr(parent, 0);

    EXPECT_EQ(dealloc_pd(parent), EBUSY);
    EXPECT_EQ(dealloc_pd(attr.pd), EBUSY);
    EXPECT_EQ(dealloc_td(attr.td), EBUSY);
    unimport_mr(mr);
    Ioctls::count = 0;
    EXPECT_EQ(dealloc_pd(parent), 0);
    EXPECT_EQ(dealloc_td(attr.td), 0);
    EXPECT_EQ(Ioctls::count, 0);
    EXPECT_EQ(dealloc_pd(attr.pd), 0);
    EXPECT_EQ(Ioctls::count, 1);
}

TEST_F(Domains, ARefusalKeepsTheObjectAndARemovedDeviceFreesIt)
{
    ibv_pd *pd = alloc_pd(&context);

    Ioctls::error = EBUSY;
    EXPECT_EQ(dealloc_pd(pd), EBUSY);
    Ioctls::error = EIO;
    EXPECT_EQ(dealloc_pd(pd), 0);
}

} // namespace
} // namespace sluice
