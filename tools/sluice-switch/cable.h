// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The switch's end of a tunnel: it trains the link, asks the node who it is, and finds it a port.
#pragma once

#include "places.h"

namespace sluice_switch
{

class Cable final : public Attachment
{
public:
    // The way to the node, and to the operator.
    class Outlet
    {
    public:
        virtual void send(Bytes datagram) = 0;
        virtual void report(const std::string &event) = 0;

    protected:
        ~Outlet() = default;
    };

    static constexpr std::chrono::milliseconds pulse_interval{500};
    // For a silent node, and for one that does not say who it is.
    static constexpr std::chrono::seconds patience{5};

    // The epoch should be one that the node has not heard before.
    Cable(Fabric &fabric, Places &places, Outlet &outlet, uint32_t epoch, Time now);
    Cable(const Cable &) = delete;
    ~Cable();

    void receive(Bytes datagram, Time now);
    // Returns false once the node has been silent for too long.
    bool tick(Time now);
    void say_goodbye();
    // Of datagrams that the host had no room for.
    void count_losses(uint64_t inbound, uint64_t outbound);

    void deliver(Bytes datagram) override { outlet_.send(datagram); }
    void retrain() override;

private:
    bool is_disabled() const { return port_ && port_->disabled; }
    void greet();
    void hear(Hello hello, Time now);
    void ask(uint16_t attribute);
    void learn(Bytes datagram);
    void find_port(Time now);

    Fabric &fabric_;
    Places &places_;
    Outlet &outlet_;
    Port *port_ = nullptr;

    uint32_t epoch_;
    uint32_t peer_epoch_ = 0;
    bool up_ = false;
    Time up_since_;
    Time heard_at_;
    Time next_pulse_;

    std::optional<uint64_t> guid_;
    std::optional<std::string> description_;
    bool refused_ = false;
};

} // namespace sluice_switch
