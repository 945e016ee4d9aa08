// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <support/fixture.h>

#include <algorithm>

namespace sluice::test
{
namespace
{

// The tests change interfaces and kernel settings, so they refuse to run outside a guest.
std::string guest_device()
{
    const char *name = std::getenv("GUEST_DEVICE");

    if (!name)
        fail("run this in a guest: scripts/guest verbs-tests");
    return name;
}

void destroyed(const char *what, int error)
{
    EXPECT_EQ(error, 0) << "destroying " << what;
}

} // namespace

void Destroy::operator()(ibv_ah *ah) const
{
    destroyed("an AH", ibv_destroy_ah(ah));
}
void Destroy::operator()(ibv_comp_channel *channel) const
{
    destroyed("a channel", ibv_destroy_comp_channel(channel));
}
void Destroy::operator()(ibv_context *context) const
{
    destroyed("a context", ibv_close_device(context));
}
void Destroy::operator()(ibv_cq *cq) const
{
    destroyed("a CQ", ibv_destroy_cq(cq));
}
void Destroy::operator()(ibv_mr *mr) const
{
    destroyed("an MR", ibv_dereg_mr(mr));
}
void Destroy::operator()(ibv_mw *mw) const
{
    destroyed("a window", ibv_dealloc_mw(mw));
}
void Destroy::operator()(ibv_pd *pd) const
{
    destroyed("a PD", ibv_dealloc_pd(pd));
}
void Destroy::operator()(ibv_qp *qp) const
{
    destroyed("a QP", ibv_destroy_qp(qp));
}
void Destroy::operator()(ibv_srq *srq) const
{
    destroyed("an SRQ", ibv_destroy_srq(srq));
}
void Destroy::operator()(ibv_td *td) const
{
    destroyed("a thread domain", ibv_dealloc_td(td));
}

Owned<ibv_context> open_device(const std::string &name)
{
    const std::unique_ptr<ibv_device *, decltype(&ibv_free_device_list)> list(
        ibv_get_device_list(nullptr), ibv_free_device_list);

    for (ibv_device **device = list.get(); device && *device; device++)
        if (name == ibv_get_device_name(*device))
            return own(ibv_open_device(*device));
    fail("libibverbs does not list " + name);
}

Event next_event(ibv_context *context, Where where)
{
    ibv_async_event event{};

    if (!readable(context->async_fd, patience))
        fail("waited in vain for an event", where);
    must(ibv_get_async_event(context, &event), where);
    ibv_ack_async_event(&event);
    switch (event.event_type) {
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_GID_CHANGE:
    case IBV_EVENT_DEVICE_FATAL:
        return {event.event_type};
    default:
        return {event.event_type, event.element.qp};
    }
}

DeviceTest::DeviceTest() : name(guest_device()) {}

DeviceTest::~DeviceTest()
{
    pd_.reset();
    context_.reset();
    EXPECT_EQ(log_.news(), "");
}

Buffer DeviceTest::filled(size_t size, unsigned access) const
{
    Buffer buffer = blank(size, access);

    scribble(buffer.bytes());
    return buffer;
}

Owned<ibv_srq> DeviceTest::create_srq(uint32_t depth, uint32_t sges) const
{
    ibv_srq_init_attr init{.attr = {.max_wr = depth, .max_sge = sges}};

    return own(ibv_create_srq(pd, &init));
}

Owned<ibv_ah> DeviceTest::create_ah(Family family) const
{
    ibv_ah_attr address = own_address(context, family);

    return own(ibv_create_ah(pd, &address));
}

ibv_device_attr_ex DeviceTest::limits() const
{
    ibv_device_attr_ex attr{};

    must(ibv_query_device_ex(context, nullptr, &attr));
    return attr;
}

uint64_t DeviceTest::counter(const std::string &name) const
{
    const std::string folder = sysfs + "/ports/1/hw_counters/";

    // Even so the core answers from its cache until the next tick.
    write_file(folder + "lifespan", "0");
    await_tick();
    return std::stoull(read_file(folder + name));
}

void DeviceTest::expect_events(std::vector<Event> events, Where where) const
{
    while (!events.empty() || readable(context->async_fd)) {
        const Event event = next_event(context, where);
        const auto match = std::find_if(events.begin(), events.end(), [&](const Event &wanted) {
            return wanted.type == event.type && wanted.object == event.object;
        });

        if (match == events.end())
            fail(std::string("unexpected event: ") + ibv_event_type_str(event.type), where);
        events.erase(match);
    }
}

std::ostream &operator<<(std::ostream &out, Link link)
{
    return out << (link == Link::direct ? "direct" : "roce");
}

LinkTest::LinkTest()
{
    write_file(switch_, on_wire() ? "0" : "1");
}

LinkTest::~LinkTest()
{
    write_file(switch_, old_setting_);
}

} // namespace sluice::test
