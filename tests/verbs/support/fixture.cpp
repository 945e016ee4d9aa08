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
void Destroy::operator()(ibv_dm *dm) const
{
    destroyed("device memory", ibv_free_dm(dm));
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
void Destroy::operator()(ibv_xrcd *xrcd) const
{
    destroyed("an XRC domain", ibv_close_xrcd(xrcd));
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

DeviceTest::DeviceTest()
    : Node(guest_device()),
      far(std::getenv("FAR_DEVICE") ? Node(std::getenv("FAR_DEVICE")) : Node(*this))
{
    if (far.context != context)
        nodes.push_back(&far);
}

uint64_t DeviceTest::counter(const std::string &counter) const
{
    uint64_t sum = 0;

    for (const Node *node : nodes)
        sum += node->own_counter(counter);
    return sum;
}

void DeviceTest::expect_events(std::vector<Event> events, Where where) const
{
    const auto pending = [&] {
        return readable(context->async_fd) || readable(far.context->async_fd);
    };

    while (!events.empty() || pending()) {
        await("an event", pending, where);

        const Event event = next_event(readable(context->async_fd) ? context : far.context, where);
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
    return out << (link == Link::direct ? "direct" : "wire");
}

LinkTest::LinkTest()
{
    set_direct(on_wire() ? "0" : "1");
}

LinkTest::~LinkTest()
{
    set_direct(old_setting_);
}

void LinkTest::set_direct(const std::string &setting) const
{
    for (const Node *node : nodes)
        write_file(node->sysfs + "/sluice/direct", setting);
}

} // namespace sluice::test
