// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <argp.h>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <system_error>

#include "server.h"

const char *argp_program_version = "sluice-switch " SLUICE_VERSION;

namespace sluice_switch
{

namespace
{

constexpr int exit_usage = 2;

constexpr argp_option options[] = {
    {"listen", 'l', "ADDRESS[:PORT]", 0,
     "The address that nodes write to their peer file. On a host that has a node, give a port "
     "other than 4792."},
    {"allow", 'a', "NETWORK", 0, "Let nodes of this network plug in. May be repeated."},
    {"topology", 't', "FILE", 0,
     "Build the switches and cables of this file, in ibnetdiscover's format, and not one switch of "
     "36 ports."},
    {}};

struct Arguments {
    std::optional<Address> address;
    std::vector<Network> allowed;
    std::optional<std::string> topology;
};

error_t parse_option(int key, char *word, argp_state *state)
{
    auto &arguments = *static_cast<Arguments *>(state->input);

    if ((key == 'l' && arguments.address) || (key == 't' && arguments.topology))
        argp_error(state, "give --%s only once", key == 'l' ? "listen" : "topology");

    try {
        if (key == 'l')
            arguments.address = Address::parse(word);
        else if (key == 'a')
            arguments.allowed.emplace_back(word);
        else if (key == 't')
            arguments.topology = word;
        else
            return ARGP_ERR_UNKNOWN;
    } catch (const std::invalid_argument &error) {
        argp_error(state, "%s", error.what());
    }
    return 0;
}

// Each node takes one.
void allow_all_descriptors()
{
    rlimit limit;

    if (!getrlimit(RLIMIT_NOFILE, &limit)) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

Descriptor catch_stop_signals()
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    // The fabric outlives the reader of its log.
    std::signal(SIGPIPE, SIG_IGN);
    return {signalfd(-1, &signals, 0), "catch signals"};
}

void run(int count, char **words)
{
    const argp parser = {options, parse_option, nullptr,
                         "Join sluice's InfiniBand ports by one switch, or by many."};
    Arguments arguments;

    argp_err_exit_status = exit_usage;
    argp_parse(&parser, count, words, 0, nullptr, &arguments);
    if (!arguments.address)
        throw std::invalid_argument("give an address of this host with --listen");
    if (arguments.allowed.empty())
        throw std::invalid_argument("say who may plug in with --allow");

    const Address &address = *arguments.address;
    const Topology topology =
        arguments.topology ? load_topology(*arguments.topology) : default_topology();
    const Descriptor stop = catch_stop_signals();

    allow_all_descriptors();
    try {
        Server(topology, address, arguments.allowed).run(stop);
    } catch (const std::system_error &error) {
        if (error.code() != std::errc::address_in_use || address.port != tunnel_port)
            throw;
        throw std::runtime_error(std::string(error.what()) + "; if this host has a node, try " +
                                 Address{address.ip, tunnel_port + 1}.text());
    }
}

} // namespace

} // namespace sluice_switch

int main(int count, char **words)
{
    try {
        sluice_switch::run(count, words);
        return EXIT_SUCCESS;
    } catch (const std::exception &error) {
        std::fprintf(stderr, "sluice-switch: %s\n", error.what());
        return dynamic_cast<const std::invalid_argument *>(&error) ? sluice_switch::exit_usage
                                                                   : EXIT_FAILURE;
    }
}
