// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The sockets and the server, on loopback addresses that this process alone uses.
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <thread>
#include <unistd.h>

#include "far_end.h"
#include "lab.h"
#include "server.h"

namespace sluice_switch
{

namespace
{

Address loopback(uint8_t host, uint16_t port = tunnel_port)
{
    Address address = Address::parse("127.0.0.1");

    store16(&address.ip[13], getpid() % 0xfe00 + 0x100);
    address.ip[15] = host;
    address.port = port;
    return address;
}

struct Endpoint {
    Endpoint(const Address &own, const Address &other) : socket(connect_from(own, other)) {}

    // Returns the number that were lost.
    size_t send(const std::vector<Datagram> &datagrams)
    {
        for (const Datagram &datagram : datagrams)
            outbox.lend(datagram);
        return outbox.flush(socket);
    }

    bool has_mail(int patience) const
    {
        pollfd wanted = {socket.get(), POLLIN};

        return !received.empty() || poll(&wanted, 1, patience) == 1;
    }

    Datagram next()
    {
        while (received.empty()) {
            if (!has_mail(60'000))
                throw std::runtime_error("nothing came");
            for (const Inbox::Message &message : inbox.read(socket)) {
                messages++;
                for (size_t at = 0; at < message.bytes.size(); at += message.segment) {
                    const Bytes rest = message.bytes.subspan(at);

                    received.emplace_back(rest.data(),
                                          rest.data() + std::min(message.segment, rest.size()));
                }
            }
        }

        Datagram datagram = std::move(received.front());

        received.pop_front();
        return datagram;
    }

    Descriptor socket;
    Inbox inbox;
    Outbox outbox;
    std::deque<Datagram> received;
    size_t messages = 0;
};

TEST(Addresses, AreReadAsTheyAreShown)
{
    for (const char *text : {"192.0.2.1", "192.0.2.1:1", "2001:db8::1", "[2001:db8::1]:65535"}) {
        EXPECT_EQ(Address::parse(text).text(), text);
        EXPECT_EQ(Address::from(Address::parse(text).for_socket()), Address::parse(text));
    }
    EXPECT_EQ(Address::parse("fe80::1%lo").scope, 1U);
    for (const char *text : {"", "host", "0.0.0.0", "::", "224.0.0.1", "ff02::1", "192.0.2.1:",
                             "192.0.2.1:0", "192.0.2.1:65536", "[::1", "[::1]", "fe80::1%"})
        EXPECT_THROW(Address::parse(text), std::invalid_argument) << text;
}

TEST(Addresses, ANetworkHasOnlyItsOwn)
{
    const auto has = [](const char *network, const char *address) {
        return Network(network).contains(Address::parse(address));
    };

    EXPECT_TRUE(has("192.0.2.64/26", "192.0.2.127"));
    EXPECT_FALSE(has("192.0.2.64/26", "192.0.2.128"));
    EXPECT_FALSE(has("192.0.2.1", "192.0.2.2"));
    EXPECT_TRUE(has("2001:db8::/33", "2001:db8:7fff::1"));
    EXPECT_FALSE(has("2001:db8::/33", "2001:db8:8000::1"));
    EXPECT_FALSE(has("::/0", "192.0.2.1"));
    for (const char *text : {"", "192.0.2.0/", "192.0.2.0/33", "::/129", "192.0.2.0/-1"})
        EXPECT_THROW(Network{text}, std::invalid_argument) << text;
}

TEST(Sockets, DatagramsOfAnySizesArriveWholeAndInOrder)
{
    Endpoint sender(loopback(1), loopback(2)), receiver(loopback(2), loopback(1));
    std::mt19937 random(1);

    for (int round = 0; round < 200; round++) {
        std::vector<Datagram> datagrams(1 + random() % 30);
        size_t size = 4124;

        for (Datagram &datagram : datagrams) {
            if (random() % 4 == 0)
                size = 12 + random() % 4200;
            datagram.assign(size, random());
        }
        ASSERT_EQ(sender.send(datagrams), 0U);
        for (const Datagram &datagram : datagrams)
            ASSERT_EQ(receiver.next(), datagram);
    }
}

TEST(Sockets, EqualDatagramsTravelAsOneMessage)
{
    Endpoint sender(loopback(1), loopback(2)), receiver(loopback(2), loopback(1));

    sender.send(std::vector(64 + 64, Datagram(100)));
    for (int i = 0; i < 128; i++)
        receiver.next();
    EXPECT_EQ(receiver.messages, 2U);
}

// Hosts 1 to 127 may plug in.
struct Served : testing::Test {
    struct Node : Endpoint, FarEnd {
        explicit Node(uint8_t host, uint16_t port = tunnel_port)
            : Endpoint(loopback(host, port), loopback(200)), FarEnd{{host}}
        {
            send({hello()});
        }

        // Returns once it has a port: the switch asks two questions first.
        void plug_in()
        {
            for (int answers = 0; answers < 2;) {
                const Datagram datagram = next();

                answers += !read_hello(datagram);
                if (const Datagram reply = reply_to(datagram); !reply.empty())
                    send({reply});
            }
            ask_switch();
        }

        void ask_switch()
        {
            send(
                {write_letter(smp_letter(directed_smp(IB_MAD_METHOD_GET, {}, IB_ATTR_NODE_INFO)))});
            while (read_hello(next()))
                continue;
        }
    };

    ~Served() override { stop(); }

    void stop()
    {
        eventfd_write(stopper.get(), 1);
        if (thread.joinable())
            thread.join();
    }

    const Descriptor stopper{eventfd(0, 0), "make an event"};
    Server server{default_topology(), loopback(200), {Network(loopback(1).text() + "/25")}};
    std::thread thread{[this] { server.run(stopper); }};
};

TEST_F(Served, AStrangerAndAnotherPortGetNoAnswer)
{
    const Node stranger(128), other_port(2, tunnel_port + 1);

    Node(1).plug_in();
    stop();
    EXPECT_FALSE(stranger.has_mail(0));
    EXPECT_FALSE(other_port.has_mail(0));
}

TEST_F(Served, ASecondSwitchCannotTakeTheAddress)
{
    EXPECT_THROW(listen_at(loopback(200)), std::system_error);
}

TEST_F(Served, ItSaysGoodbye)
{
    Node node(1);

    node.plug_in();
    stop();
    while (node.has_mail(0))
        node.reply_to(node.next());
    EXPECT_EQ(node.heard, 0U);
}

// The flooders read none of their answers. The quiet node never repeats a request.
TEST_F(Served, FloodsAndDeafNodesCostAnotherNoPacket)
{
    const std::vector flood(
        640, write_letter(smp_letter(directed_smp(IB_MAD_METHOD_GET, {}, IB_ATTR_NODE_INFO))));
    Node flooder(1), stranger(128), quiet(2);

    flooder.plug_in();
    quiet.plug_in();

    const std::jthread flooding([&](const std::stop_token &enough) {
        while (!enough.stop_requested())
            for (Node *node : {&flooder, &stranger})
                node->send(flood);
    });

    for (int i = 0; i < 100; i++)
        ASSERT_NO_THROW(quiet.ask_switch());
}

} // namespace

} // namespace sluice_switch
