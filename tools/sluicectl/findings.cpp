// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <algorithm>
#include <cstdlib>
#include <map>
#include <stdexcept>

#include "commands.h"
#include "json.h"

namespace sluicectl
{

namespace
{

constexpr char findings_file[] = "/proc/driver/sluice-findings";
constexpr long most_of_a_user = 64;

// The kernel's words KEY=VALUE. The kernel's own findings have no pid, uid or wr_id.
using Finding = std::map<std::string, std::string>;

// {KEY} stands for that value.
constexpr struct Advice {
    std::string_view kind, what, cure;
} advice[] = {
    {"buffer-changed",
     "Its send buffer of {length} bytes changed between the post and the completion.",
     "Reuse a buffer only after polling this request's completion or a later one, or send it "
     "with IBV_SEND_INLINE."},
    {"mr-deregistered", "Its MR, with lkey {lkey}, was deregistered while it was outstanding.",
     "Poll all work that uses an MR, or destroy the QP, before deregistering it."},
    {"nothing-signalled",
     "It was the last to fit: the send queue filled with {depth} unsignalled requests, and no "
     "completion will ever free a slot.",
     "Set IBV_SEND_SIGNALED on at least one request in every {depth}, and poll its completion."},
    {"cq-overrun",
     "Its completion overran a CQ of {cq_depth} entries, which is fed by send queues of "
     "{send_depths} in all, receive queues of {receive_depths} and an SRQ of {srq_depth}.",
     "Make the CQ as deep as those queues together, or keep less work outstanding."},
    {"missing-fence",
     "It sends memory that an earlier READ or atomic, wr_id {read_wr_id}, has yet to fill.",
     "Set IBV_SEND_FENCE on it, or poll the READ's completion first."},
    {"no-receive", "It found no receive posted at QP {peer_qp}, and rnr_retry is 0.",
     "Post receives before the peer may send, or raise rnr_retry; 7 tries for ever."},
};

std::string value_of(const Finding &finding, const std::string &key)
{
    const auto found = finding.find(key);

    return found == finding.end() ? "" : found->second;
}

std::string explain(const Finding &finding, std::string_view Advice::*part)
{
    const auto *known = std::ranges::find(advice, value_of(finding, "kind"), &Advice::kind);

    if (known == std::end(advice))
        return "This sluicectl is older than the module, and does not know that kind.";

    std::string text(known->*part);

    for (const auto &[key, value] : finding)
        for (size_t at; parse_number(value) && (at = text.find('{' + key + '}')) != text.npos;)
            text.replace(at, key.size() + 2, value);
    return text;
}

std::vector<Finding> read_findings()
{
    std::vector<Finding> findings;

    for (const auto &line : split(read_file(findings_file), "\n")) {
        Finding &finding = findings.emplace_back();

        for (const auto &word : split(line, " "))
            finding[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
    return findings;
}

Json from_finding(const Finding &finding)
{
    Json result = own(json_object_new_object());

    for (const char *key : {"pid", "uid", "wr_id"})
        set(result, key, nullptr);
    for (const auto &[key, value] : finding) {
        const bool is_name = key == "kind" || key == "device" || key == "process";

        set(result, key.c_str(),
            is_name ? string(value) : own(json_object_new_uint64(parse_number(value).value_or(0))));
    }
    set(result, "what", string(explain(finding, &Advice::what)));
    set(result, "cure", string(explain(finding, &Advice::cure)));
    return result;
}

void print_finding(const Finding &finding)
{
    auto field = [&](const char *key) { return printable(value_of(finding, key)); };
    std::string title = field("kind") + ": " + field("process");

    title += finding.contains("pid") ? " (pid " + field("pid") + ")" : " (kernel)";
    title += ", " + field("device") + ", QP " + field("qp");
    if (finding.contains("wr_id"))
        title += ", wr_id " + field("wr_id");
    if (field("count") != "1")
        title += "; the first of " + field("count");
    std::printf("%s\n  %s\n  Cure: %s\n", title.c_str(), explain(finding, &Advice::what).c_str(),
                explain(finding, &Advice::cure).c_str());
}

void print_findings(const std::vector<Finding> &findings)
{
    std::map<std::string, long> of_user;

    if (findings.empty())
        std::puts("No findings.");
    for (const auto &finding : findings) {
        print_finding(finding);
        if (++of_user[value_of(finding, "uid")] == most_of_a_user)
            std::puts("No more of this user's are kept until 'sluicectl findings --clear'.");
    }
}

struct Options {
    bool json = false;
    bool clear = false;
};

error_t parse_option(int key, char * /*word*/, argp_state *state)
{
    auto &options = *static_cast<Options *>(state->input);

    if (key == 'j')
        options.json = true;
    else if (key == 'c')
        options.clear = true;
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

} // namespace

int run_findings(int count, char **words)
{
    const argp_option flags[] = {
        {"json", 'j', nullptr, 0, "Print them as one line of JSON"},
        {"clear", 'c', nullptr, 0, "Forget them instead"},
        {},
    };
    const argp parser = {flags, parse_option, nullptr,
                         "List the mistakes that strict mode has seen your programs make, and "
                         "exit with 1 if there is one. Root sees everybody's."};
    Options options;

    argp_parse(&parser, count, words, 0, nullptr, &options);

    const Owned<FILE, fclose> file(std::fopen(findings_file, options.clear ? "r+e" : "re"));

    if (!file && errno == ENOENT)
        throw std::runtime_error("the module sluice is not loaded, or is one without strict mode");
    if (!file || (options.clear && (std::fputs("clear", file.get()) < 0 || fflush(file.get()))))
        throw_errno(findings_file);
    if (options.clear)
        return EXIT_SUCCESS;

    const auto findings = read_findings();

    if (options.json) {
        const Json result = own(json_object_new_object());

        set(result, "findings", array(findings, from_finding));
        print(result);
    } else {
        print_findings(findings);
    }
    return findings.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

} // namespace sluicectl
