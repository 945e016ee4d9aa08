// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "topology.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include "text.h"

namespace sluice_switch
{

namespace
{

constexpr size_t description_size = 64;
constexpr std::string_view blanks = " \t\r";

// What is left of one line.
class Line
{
public:
    Line(std::string_view text, unsigned number) : number(number), rest_(text) {}

    const unsigned number;

    [[noreturn]] void fail(const std::string &cause) const { throw TopologyError(number, cause); }

    bool at_end()
    {
        skip_blanks();
        return rest_.empty() || rest_.front() == '#';
    }

    bool take(std::string_view mark)
    {
        skip_blanks();
        if (!rest_.starts_with(mark))
            return false;
        rest_.remove_prefix(mark.size());
        return true;
    }

    void expect(std::string_view mark)
    {
        if (!take(mark))
            expected("'" + std::string(mark) + "'");
    }

    void expect_end()
    {
        if (!at_end())
            expected("the end of the line");
    }

    std::string_view word()
    {
        skip_blanks();
        return cut(rest_.find_first_of(" \t\r=#\"[]()"));
    }

    unsigned port_number(const std::string &what)
    {
        const std::string_view digits = word();
        const uint64_t value = parse_number(digits).value_or(0);

        if (value < 1 || value > max_ports_of_node)
            fail(what + " must be from 1 to " + std::to_string(max_ports_of_node) + ", not " +
                 quote(digits));
        return value;
    }

    uint64_t guid()
    {
        take("0x");

        const std::string_view digits = word();
        const auto value = parse_number(digits, 16);

        if (!value)
            fail("a GUID is up to 16 hexadecimal digits, not " + quote(digits));
        return *value;
    }

    // 0 if there is none.
    uint64_t guid_in_parentheses()
    {
        if (!take("("))
            return 0;

        const uint64_t value = guid();

        expect(")");
        return value;
    }

    std::string_view name()
    {
        if (!take("\""))
            expected("a name in double quotes");

        const std::string_view name = cut(rest_.find('"'));

        if (!take("\""))
            fail("the name lacks its closing quote");
        return name;
    }

    // What a comment has in quotes, which may itself hold quotes.
    std::optional<std::string_view> quoted_comment() const
    {
        const size_t first = rest_.find('"'), last = rest_.rfind('"');

        if (first == last)
            return std::nullopt;
        return rest_.substr(first + 1, last - first - 1);
    }

private:
    std::string_view cut(size_t length)
    {
        const std::string_view head = rest_.substr(0, length);

        rest_.remove_prefix(head.size());
        return head;
    }

    void skip_blanks() { cut(rest_.find_first_not_of(blanks)); }

    [[noreturn]] void expected(const std::string &what) const
    {
        fail("expected " + what + (rest_.empty() ? "" : ", not " + quote(rest_)));
    }

    std::string_view rest_;
};

struct Guids {
    uint64_t node = 0;
    uint64_t port = 0;
    uint64_t system = 0;
};

// A switch, an adapter or a router.
struct Node {
    std::string_view name;
    std::string_view description;
    unsigned line;
    unsigned ports;
    uint64_t guid;
    bool is_switch;
    // Among the switches.
    unsigned index;
};

// One end of a cable, as a line gives it.
struct Mention {
    std::string_view node;
    unsigned port;
    uint64_t guid;
};

struct Wire {
    unsigned line;
    Mention near;
    Mention far;
};

// ibnetdiscover names a node by a letter, a hyphen and its GUID.
uint64_t guid_in_name(std::string_view name)
{
    return name.size() == 18 && name[1] == '-' ? parse_number(name.substr(2), 16).value_or(0) : 0;
}

class Parser
{
public:
    void read(Line line)
    {
        if (line.at_end())
            return;
        if (line.take("["))
            return read_wire(line);

        const std::string_view word = line.word();

        if (line.take("="))
            read_setting(line, word);
        else if (word == "Switch" || word == "Ca" || word == "Hca" || word == "Rt")
            read_node(line, word == "Switch");
        // These are the headings of ibnetdiscover --grouping.
        else if (word != "Chassis" && word != "Non-Chassis" && word != "Hostname:")
            line.fail("expected Switch, Ca, Hca, Rt, a port or a setting, not " + quote(word));
    }

    Topology finish()
    {
        if (topology_.switches.empty())
            throw TopologyError(0, "there is no switch");
        for (const Wire &wire : wires_)
            connect(wire);
        for (const auto &[near, far] : far_ends_)
            lay_cable(near, far);
        if (topology_.places.empty())
            offer_spare_ports();
        return std::move(topology_);
    }

private:
    // An index into nodes_, and a port.
    using End = std::pair<unsigned, unsigned>;

    void read_setting(Line &line, std::string_view key)
    {
        if (key == "switchguid" || key == "caguid" || key == "hcaguid" || key == "rtguid") {
            next_.node = line.guid();
            next_.port = line.guid_in_parentheses();
        } else if (key == "sysimgguid") {
            next_.system = line.guid();
        } else if (key == "vendid" || key == "devid") {
            // Tools would expect a vendor's own attributes of a switch that took these.
            line.word();
        } else {
            line.fail("there is no setting " + quote(key));
        }
        line.expect_end();
    }

    void read_node(Line &line, bool is_switch)
    {
        const Guids guids = std::exchange(next_, {});
        const unsigned ports = line.port_number("the number of ports");
        const std::string_view name = line.name();

        line.expect_end();
        if (const auto [old, added] = by_name_.emplace(name, nodes_.size()); !added)
            line.fail(quote(name) + " is already defined in line " +
                      std::to_string(nodes_[old->second].line));

        nodes_.push_back({name, line.quoted_comment().value_or(name).substr(0, description_size),
                          line.number, ports, guids.node ? guids.node : guid_in_name(name),
                          is_switch, unsigned(topology_.switches.size())});
        if (is_switch)
            add_switch(line, nodes_.back(), guids);
    }

    void add_switch(const Line &line, const Node &node, const Guids &guids)
    {
        const uint64_t guid = node.guid ? node.guid : (uint64_t{vendor_id} << 40) + node.index + 1;
        const uint64_t port_guid = guids.port ? guids.port : guid;

        ports_ += node.ports;
        if (node.index == max_switches)
            line.fail("there are more than " + std::to_string(max_switches) + " switches");
        if (ports_ > max_ports)
            line.fail("the switches have more than " + std::to_string(max_ports) + " ports");
        if (!guids_.insert(guid).second || (port_guid != guid && !guids_.insert(port_guid).second))
            line.fail(quote(node.name) + " has the GUID of an earlier switch");
        topology_.switches.push_back({std::string(node.description), node.ports, guid, port_guid,
                                      guids.system ? guids.system : guid});
    }

    // After the opening bracket.
    static Mention read_port(Line &line, std::string_view node)
    {
        const unsigned port = line.port_number("a port");

        line.expect("]");
        // The label on a chassis.
        if (line.take("[ext")) {
            line.word();
            line.expect("]");
        }
        return {node, port, line.guid_in_parentheses()};
    }

    void read_wire(Line &line)
    {
        if (nodes_.empty())
            line.fail("a port comes before any node");

        const Mention near = read_port(line, nodes_.back().name);
        const std::string_view other = line.name();

        line.expect("[");
        wires_.push_back({line.number, near, read_port(line, other)});
        // ibsim's widths and speeds.
        while (line.take("w=") || line.take("s=") || line.take("e="))
            line.word();
        line.expect_end();
    }

    End find(unsigned line, const Mention &mention)
    {
        const auto found = by_name_.find(mention.node);

        if (found == by_name_.end())
            throw TopologyError(line, quote(mention.node) + " is not defined");
        if (mention.port > nodes_[found->second].ports)
            throw TopologyError(line, quote(mention.node) + " has no port " +
                                          std::to_string(mention.port));

        const End end = {found->second, mention.port};

        if (mention.guid)
            port_guids_[end] = mention.guid;
        return end;
    }

    std::string name_of(End end) const
    {
        return quote(nodes_[end.first].name) + "[" + std::to_string(end.second) + "]";
    }

    // A cable may be listed at one of its ends, or at both.
    void connect(const Wire &wire)
    {
        const End near = find(wire.line, wire.near), far = find(wire.line, wire.far);

        if (near == far)
            throw TopologyError(wire.line, name_of(near) + " is cabled to itself");
        if (!nodes_[near.first].is_switch && !nodes_[far.first].is_switch)
            throw TopologyError(wire.line, "neither end of the cable is a switch");
        for (const auto &[from, to] : {std::pair(near, far), std::pair(far, near)})
            if (const End old = far_ends_.emplace(from, to).first->second; old != to)
                throw TopologyError(wire.line,
                                    name_of(from) + " is already cabled to " + name_of(old));
    }

    void lay_cable(End near, End far)
    {
        const Node &node = nodes_[near.first], &other = nodes_[far.first];
        const PortId port = {other.index, far.second};

        if (!node.is_switch)
            topology_.places.push_back({port,
                                        port_guids_.contains(near) ? port_guids_[near] : node.guid,
                                        std::string(node.description)});
        else if (other.is_switch && near < far)
            topology_.cables.emplace_back(PortId{node.index, near.second}, port);
    }

    void offer_spare_ports()
    {
        for (unsigned node = 0; node < nodes_.size(); node++)
            for (unsigned port = 1; nodes_[node].is_switch && port <= nodes_[node].ports; port++)
                if (!far_ends_.contains({node, port}))
                    topology_.places.push_back({.port = {nodes_[node].index, port}});
    }

    Topology topology_;
    // For the next node.
    Guids next_;
    std::vector<Node> nodes_;
    std::vector<Wire> wires_;
    std::map<std::string_view, unsigned> by_name_;
    std::map<End, End> far_ends_;
    std::map<End, uint64_t> port_guids_;
    std::set<uint64_t> guids_;
    unsigned ports_ = 0;
};

} // namespace

Topology parse_topology(std::string_view text)
{
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    Parser parser;

    if (text.size() > max_topology_bytes)
        throw TopologyError(0, "it is larger than " + std::to_string(max_topology_bytes >> 20) +
                                   " MiB");
    if (text.starts_with(byte_order_mark))
        text.remove_prefix(byte_order_mark.size());

    for (unsigned number = 1; !text.empty(); number++) {
        const std::string_view line = text.substr(0, text.find('\n'));

        parser.read(Line(line, number));
        text.remove_prefix(std::min(line.size() + 1, text.size()));
    }
    return parser.finish();
}

Topology load_topology(const std::string &path)
{
    std::string text(max_topology_bytes + 1, '\0');
    std::ifstream file(path, std::ios::binary);

    if (!file || file.read(text.data(), text.size()).bad())
        throw std::system_error(errno, std::generic_category(), path);
    text.resize(file.gcount());

    try {
        return parse_topology(text);
    } catch (const TopologyError &error) {
        throw std::runtime_error(path + (error.line ? ":" + std::to_string(error.line) : "") +
                                 ": " + error.what());
    }
}

Topology default_topology()
{
    return parse_topology("Switch 36 \"sluice-switch\"");
}

} // namespace sluice_switch
