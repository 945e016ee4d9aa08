// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The fixtures, which open the guest's device. Any line in the kernel's log fails a test.
#ifndef SLUICE_TESTS_FIXTURE_H
#define SLUICE_TESTS_FIXTURE_H

#include "queues.h"

#include <gtest/gtest.h>

namespace sluice::test
{

Owned<ibv_context> open_device(const std::string &name);

// An asynchronous event, and its CQ, QP or SRQ if it has one.
struct Event {
    ibv_event_type type;
    const void *object = nullptr;
};

Event next_event(ibv_context *context, Where where = {});

// For what moves no data.
class DeviceTest : public testing::Test
{
protected:
    DeviceTest();
    ~DeviceTest() override;

    Buffer blank(size_t size = page, unsigned access = all_access) const
    {
        return {pd, size, access};
    }
    Buffer filled(size_t size = page, unsigned access = all_access) const;
    Owned<ibv_srq> create_srq(uint32_t depth, uint32_t sges = 1) const;
    Owned<ibv_ah> create_ah(Family family) const;
    ibv_device_attr_ex limits() const;
    uint64_t counter(const std::string &name) const;

    // Waits for these events, in any order, and no others.
    void expect_events(std::vector<Event> events, Where where = {}) const;
    void expect_no_event(Where where = {}) const { expect_events({}, where); }

    const std::string name;
    const std::string sysfs = "/sys/class/infiniband/" + name;

    // For a test whose interfaces announce themselves.
    void forget_log() const { log_.news(); }

private:
    KernelLog log_;
    Owned<ibv_context> context_ = open_device(name);
    Owned<ibv_pd> pd_ = own(ibv_alloc_pd(context_.get()));

protected:
    ibv_context *const context = context_.get();
    ibv_pd *const pd = pd_.get();
};

enum class Link { direct, roce };

std::ostream &operator<<(std::ostream &out, Link link);

// For TEST_P, after ON_BOTH_LINKS.
class LinkTest : public DeviceTest, public testing::WithParamInterface<Link>
{
protected:
    LinkTest();
    ~LinkTest() override;

    static bool on_wire() { return GetParam() == Link::roce; }

private:
    const std::string switch_ = sysfs + "/sluice/direct";
    const std::string old_setting_ = read_file(switch_);
};

#define ON_BOTH_LINKS(Suite)                                                                       \
    INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Link::direct, Link::roce),                   \
                             testing::PrintToStringParamName())

} // namespace sluice::test

#endif
