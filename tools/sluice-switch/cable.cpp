// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "cable.h"

#include <algorithm>
#include <utility>

#include "text.h"

namespace sluice_switch
{

Cable::Cable(Fabric &fabric, Places &places, Outlet &outlet, uint32_t epoch, Time now)
    : fabric_(fabric), places_(places), outlet_(outlet), epoch_(std::max(epoch, 1U)),
      heard_at_(now), next_pulse_(now + pulse_interval)
{
}

Cable::~Cable()
{
    if (port_) {
        set_link(*port_, false);
        port_->node = nullptr;
    }
}

void Cable::receive(Bytes datagram, Time now)
{
    heard_at_ = now;
    if (const auto hello = read_hello(datagram)) {
        hear(*hello, now);
    } else if (port_) {
        fabric_.receive(*port_, datagram);
    } else if (up_ && !(guid_ && description_)) {
        learn(datagram);
        if (guid_ && description_)
            find_port(now);
    }
}

bool Cable::tick(Time now)
{
    if (now - heard_at_ > patience) {
        if (port_)
            outlet_.report("has gone");
        return false;
    }
    if (now >= next_pulse_) {
        next_pulse_ = now + pulse_interval;
        greet();
        if (up_ && !port_)
            find_port(now);
    }
    return true;
}

void Cable::say_goodbye()
{
    outlet_.send(write_hello({}));
}

void Cable::count_losses(uint64_t inbound, uint64_t outbound)
{
    if (port_) {
        port_->counters.receive_errors += inbound;
        port_->counters.discards += outbound;
    }
}

// The new epoch takes the node's link down too.
void Cable::retrain()
{
    up_ = false;
    epoch_ = std::max(epoch_ + 1, 1U);
    peer_epoch_ = 0;
    if (port_)
        set_link(*port_, false);
    greet();
}

void Cable::greet()
{
    if (is_disabled())
        say_goodbye();
    else
        outlet_.send(write_hello({epoch_, peer_epoch_}));
}

void Cable::hear(Hello hello, Time now)
{
    if (is_disabled())
        return;

    if (hello.epoch != peer_epoch_) {
        if (up_)
            retrain();
        peer_epoch_ = hello.epoch;
        greet();
    }
    if (up_ || !hello.epoch || hello.heard != epoch_)
        return;

    up_ = true;
    up_since_ = now;
    if (port_)
        set_link(*port_, true);
    else if (!refused_)
        find_port(now);
}

void Cable::ask(uint16_t attribute)
{
    Mad question(IB_SMI_DIRECT_CLASS, IB_MAD_METHOD_GET, attribute, epoch_);

    direct(question, 1);
    question.set(IB_DRSMP_HOPPTR_F, 1);
    question.onward_port(1) = 1;
    outlet_.send(write_letter(smp_letter(question)));
}

void Cable::learn(Bytes datagram)
{
    const auto packet = read_packet(datagram);
    const auto letter = packet ? read_letter(*packet) : std::nullopt;

    if (!letter || !letter->mad.is_directed() || !letter->mad.get(IB_MAD_RESPONSE_F) ||
        letter->mad.get(IB_DRSMP_STATUS_F) || letter->mad.get64(IB_MAD_TRID_F) != epoch_)
        return;

    const Attribute answer = letter->mad.attribute();

    if (letter->mad.get(IB_MAD_ATTRID_F) == IB_ATTR_NODE_INFO)
        guid_ = answer.get64(IB_NODE_PORT_GUID_F);
    else if (letter->mad.get(IB_MAD_ATTRID_F) == IB_ATTR_NODE_DESC)
        description_.emplace(answer.bytes.begin(), std::ranges::find(answer.bytes, 0));
}

// A node that an M_Key keeps from answering gets a port all the same, after a while.
void Cable::find_port(Time now)
{
    if (!(guid_ && description_) && now - up_since_ < patience) {
        ask(IB_ATTR_NODE_INFO);
        ask(IB_ATTR_NODE_DESC);
        return;
    }

    port_ = places_.claim({guid_.value_or(0), description_.value_or("")}, *this);
    if (!port_) {
        if (!std::exchange(refused_, true))
            outlet_.report("must wait: no port is free, or its GUID is plugged in already");
        return;
    }

    outlet_.report("is at port " + std::to_string(port_->number) + " of " +
                   quote(port_->owner->identity.description));
    if (is_disabled())
        retrain();
    else
        set_link(*port_, true);
}

} // namespace sluice_switch
