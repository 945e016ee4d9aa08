// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <gmock/gmock.h>
#include <random>
#include <set>

#include "topology.h"

namespace sluice_switch
{

namespace
{

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view discovered = R"x(#
# Topology file: generated on a Monday

Chassis 1 (guid 0xa0)
Hostname: rack

vendid=0x2c9
devid=0xc738
sysimgguid=0xa0		# Chassis 1
switchguid=0xa1(a2)	# Line 1 Chip 1
Switch	36 "S-00000000000000a1"		# "the "first" #1" enhanced port 0 lid 1 lmc 0
[1][ext 7]	"H-00000000000000c0"[2](c2) 		# "host mlx5_0" lid 2 4xEDR
[36]	"S-00000000000000b1"[8][ext 3]		# "second" lid 3 4xFDR s=4 w=2 v=4

Non-Chassis Nodes

Switch	8 "S-00000000000000b1"		# "second" base port 0 lid 3 lmc 0
[8]	"S-00000000000000a1"[36]		# "the "first" #1" lid 1 4xFDR

caguid=0xc0
Ca	2 "H-00000000000000c0"		# "host mlx5_0"
[2](c2) 	"S-00000000000000a1"[1][ext 7]		# lid 2 lmc 0 "the "first" #1" lid 1 4xEDR

rtguid=0xd0
Rt	1 "R-00000000000000d0"		# "router"
[1]	"S-00000000000000b1"[2]
)x";

// The line and the cause.
std::string fault_of(std::string_view text)
{
    try {
        parse_topology(text);
        return "none";
    } catch (const TopologyError &error) {
        return std::to_string(error.line) + ": " + error.what();
    }
}

std::string switches(unsigned count, unsigned ports)
{
    std::string text;

    for (unsigned i = 0; i < count; i++)
        text += "Switch " + std::to_string(ports) + " \"" + std::to_string(i) + "\"\n";
    return text;
}

TEST(TopologyFile, ReadsWhatIbnetdiscoverWritesWithEitherLineEnd)
{
    std::string from_windows = "\xef\xbb\xbf";

    for (const char letter : discovered)
        from_windows += letter == '\n' ? "\r\n" : std::string(1, letter);
    for (const Topology &topology : {parse_topology(discovered), parse_topology(from_windows)}) {
        ASSERT_EQ(topology.switches.size(), 2U);
        EXPECT_THAT(topology.switches[0],
                    testing::FieldsAre("the \"first\" #1", 36, 0xa1, 0xa2, 0xa0));
        EXPECT_THAT(topology.switches[1], testing::FieldsAre("second", 8, 0xb1, 0xb1, 0xb1));
        EXPECT_THAT(topology.cables, testing::ElementsAre(std::pair(PortId{0, 36}, PortId{1, 8})));
        ASSERT_EQ(topology.places.size(), 2U);
        EXPECT_THAT(topology.places[0], testing::FieldsAre(PortId{0, 1}, 0xc2, "host mlx5_0"));
        EXPECT_THAT(topology.places[1], testing::FieldsAre(PortId{1, 2}, 0xd0, "router"));
    }
}

TEST(TopologyFile, ReadsWhatIsWrittenByHand)
{
    const Topology topology =
        parse_topology("Hca 1 \"one\"\n  [1] \"left\" [4] w=4 s=2\n\nSwitch 4 \"left\" # plain");

    EXPECT_EQ(topology.switches.at(0).description, "left");
    EXPECT_THAT(topology.places, testing::ElementsAre(testing::FieldsAre(PortId{0, 4}, 0, "one")));
}

TEST(TopologyFile, WithoutAdaptersEverySparePortTakesANode)
{
    EXPECT_EQ(default_topology().places.size(), 36U);
    EXPECT_EQ(parse_topology(switches(2, 4) + "[1] \"0\"[1]").places.size(), 6U);
}

TEST(TopologyFile, AFaultGetsItsLineAndItsCause)
{
    const std::pair<std::string, std::string> faults[] = {
        {"Hub 4 \"x\"", "3: expected Switch, Ca, Hca, Rt, a port or a setting, not \"Hub\""},
        {"\x1b[2J", "3: expected Switch, Ca, Hca, Rt, a port or a setting, not \"?\""},
        {"Switch 255 \"x\"", "3: the number of ports must be from 1 to 254, not \"255\""},
        {"Switch 4 x", "3: expected a name in double quotes, not \"x\""},
        {"Switch 4 \"x", "3: the name lacks its closing quote"},
        {"Switch 4 \"x\" y", "3: expected the end of the line, not \"y\""},
        {"Ca 1 \"0\"", "3: \"0\" is already defined in line 1"},
        {"colour=red", "3: there is no setting \"colour\""},
        {"switchguid=0x12345678123456789", "3: a GUID is up to 16 hexadecimal digits"},
        {"switchguid=0x02534c0000000001\nSwitch 1 \"x\"", "4: \"x\" has the GUID of an earlier"},
        {"[0] \"0\"[1]", "3: a port must be from 1 to 254, not \"0\""},
        {"[1] \"0\"", "3: expected '['"},
        {"[5] \"0\"[1]", "3: \"1\" has no port 5"},
        {"[1] \"x\"[1]\n\n", "3: \"x\" is not defined"},
        {"[1] \"1\"[1]", "3: \"1\"[1] is cabled to itself"},
        {"[1] \"0\"[1]\n[2] \"0\"[1]", "4: \"0\"[1] is already cabled to \"1\"[1]"},
        {"Ca 2 \"x\"\n[1] \"x\"[2]", "4: neither end of the cable is a switch"}};

    for (const auto &[text, fault] : faults)
        EXPECT_THAT(fault_of(switches(2, 4) + text), StartsWith(fault));
    EXPECT_EQ(fault_of("[1] \"a\"[1]"), "1: a port comes before any node");
    EXPECT_EQ(fault_of("# nothing\n"), "0: there is no switch");
}

TEST(TopologyFile, HasItsLimits)
{
    EXPECT_EQ(fault_of(switches(1024, 64)), "none");
    EXPECT_EQ(fault_of(switches(1025, 1)), "1025: there are more than 1024 switches");
    EXPECT_EQ(fault_of(switches(259, 254)), "259: the switches have more than 65536 ports");
    EXPECT_THAT(fault_of(std::string(max_topology_bytes + 1, '\n')), HasSubstr("16 MiB"));
}

TEST(TopologyFile, RandomCablesComeBackFromWhicheverEndListsThem)
{
    std::mt19937 random(1);

    for (int round = 0; round < 50; round++) {
        std::set<std::pair<PortId, PortId>> cables;
        std::vector<std::string> records;
        std::vector<PortId> ports;
        std::string text;

        for (unsigned owner = 0; owner < 64; owner++) {
            records.push_back("Switch 16 \"" + std::to_string(owner) + "\"\n");
            for (unsigned number = 1; number <= 16; number++)
                ports.push_back({owner, number});
        }
        std::ranges::shuffle(ports, random);
        for (unsigned i = 0; i < 400; i++) {
            const PortId ends[] = {ports[2 * i], ports[2 * i + 1]};

            cables.emplace(std::minmax(ends[0], ends[1]));
            for (unsigned end = random() % 2; end < 2; end++)
                records[ends[end].owner] += "[" + std::to_string(ends[end].number) + "] \"" +
                                            std::to_string(ends[1 - end].owner) + "\"[" +
                                            std::to_string(ends[1 - end].number) + "]\n";
        }
        for (const std::string &record : records)
            text += record;

        const Topology topology = parse_topology(text);

        ASSERT_EQ(topology.cables, std::vector(cables.begin(), cables.end()));
        ASSERT_EQ(topology.places.size(), 1024U - 800);
    }
}

} // namespace

} // namespace sluice_switch
