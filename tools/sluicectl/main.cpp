// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include "commands.h"
#include "system.h"
#include "text.h"

const char *argp_program_version = "sluicectl " SLUICE_VERSION;

namespace sluicectl
{

error_t parse_device(int key, const char *word, std::optional<std::string> &device)
{
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    if (device)
        throw std::invalid_argument("name one device at most, not also '" + std::string(word) +
                                    "'");
    device = word;
    return 0;
}

namespace
{

constexpr struct {
    std::string_view name;
    int (*run)(int, char **);
} commands[] = {{"status", run_status},
                {"doctor", run_doctor},
                {"findings", run_findings},
                {"inject", run_inject}};

constexpr char help[] = "Show, check and disturb sluice's RDMA devices.\v"
                        "Commands:\n"
                        "  status    addresses with their GID indexes, traffic, errors and load\n"
                        "  doctor    find what keeps RDMA from working, and how to mend it\n"
                        "  findings  list the mistakes that strict mode has seen\n"
                        "  inject    make a device fail on demand\n"
                        "\n"
                        "'sluicectl COMMAND --help' says more about each.";

error_t find_command(int key, char * /*word*/, argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr,
                        ARGP_HELP_SHORT_USAGE | ARGP_HELP_POST_DOC | ARGP_HELP_EXIT_ERR);
    return ARGP_ERR_UNKNOWN;
}

int run(int count, char **words)
{
    const argp parser = {nullptr, find_command, "COMMAND [ARGUMENT...]", help};
    int first = 0;

    argp_err_exit_status = exit_usage;
    argp_parse(&parser, count, words, ARGP_IN_ORDER, &first, nullptr);
    if (first >= count)
        throw std::invalid_argument("name a command: status, doctor, findings or inject");

    for (const auto &command : commands) {
        if (command.name != words[first])
            continue;

        std::string title = "sluicectl " + std::string(command.name);

        words[first] = title.data();
        int status = command.run(count - first, words + first);
        if (std::fflush(stdout))
            throw_errno("cannot write the output");
        return status;
    }
    throw std::invalid_argument("there is no command '" + std::string(words[first]) +
                                "'; choose from status, doctor, findings, inject");
}

} // namespace

} // namespace sluicectl

int main(int count, char **words)
{
    try {
        return sluicectl::run(count, words);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "sluicectl: %s\n", sluicectl::printable(error.what()).c_str());
        return dynamic_cast<const std::invalid_argument *>(&error) ? sluicectl::exit_usage
                                                                   : EXIT_FAILURE;
    }
}
