// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The wire format: what is written parses back, and the ICRC is the specification's. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "link/buffer.h"
#include "link/icrc.h"
#include "link/path.h"

static void check_round_trip(struct kunit *test, const struct sluice_burst *burst, u8 *buffer)
{
	u32 i, length = 0, size = 0;

	for (i = 0; i < burst->packets; i++) {
		struct sluice_packet packet = sluice_packet_shape(burst, i);
		u8 flags = burst->flags;
		struct sluice_burst read;

		if (i)
			flags &= ~SLUICE_BURST_FIRST;
		if (i != burst->packets - 1)
			flags &= SLUICE_BURST_FIRST;

		sluice_packet_write(buffer, &packet, burst, i);
		KUNIT_ASSERT_EQ(test, sluice_packet_parse(&read, buffer, packet.size),
				packet.header);
		KUNIT_EXPECT_EQ(test, read.service, burst->service);
		KUNIT_EXPECT_EQ(test, read.op, burst->op);
		KUNIT_EXPECT_EQ(test, read.flags, flags);
		KUNIT_EXPECT_EQ(test, read.qpn, burst->qpn);
		KUNIT_EXPECT_EQ(test, read.psn, (burst->psn + i) & SLUICE_PSN_MASK);
		if (flags & (SLUICE_BURST_IMM | SLUICE_BURST_INV))
			KUNIT_EXPECT_EQ(test, read.invalidate_rkey, burst->invalidate_rkey);
		if (burst->op == SLUICE_OP_WRITE && (flags & SLUICE_BURST_FIRST))
			KUNIT_EXPECT_EQ(test, read.remote_addr, burst->remote_addr);
		if (burst->service == SLUICE_XRC && !sluice_op_is_reply(burst->op))
			KUNIT_EXPECT_EQ(test, read.srq_number, burst->srq_number);
		KUNIT_EXPECT_EQ(test, sluice_packet_parse(&read, buffer, packet.header), -EPROTO);
		length += packet.payload;
		size += packet.size;
	}
	KUNIT_EXPECT_EQ(test, size, sluice_burst_size(burst));
	KUNIT_EXPECT_EQ(test, length, burst->length);
}

static void a_burst_parses_back_packet_by_packet(struct kunit *test)
{
	static const u8 kinds[][3] = {
		{ SLUICE_RC, SLUICE_OP_SEND },
		{ SLUICE_RC, SLUICE_OP_SEND, SLUICE_BURST_IMM | SLUICE_BURST_SOLICITED },
		{ SLUICE_RC, SLUICE_OP_SEND, SLUICE_BURST_INV | SLUICE_BURST_ACK_REQ },
		{ SLUICE_RC, SLUICE_OP_WRITE },
		{ SLUICE_UC, SLUICE_OP_WRITE, SLUICE_BURST_IMM },
		{ SLUICE_RC, SLUICE_OP_READ_DATA },
		{ SLUICE_XRC, SLUICE_OP_SEND, SLUICE_BURST_INV },
		{ SLUICE_XRC, SLUICE_OP_WRITE, SLUICE_BURST_IMM },
		{ SLUICE_XRC, SLUICE_OP_READ_DATA },
	};
	u8 *buffer = kunit_kzalloc(test, SLUICE_MAX_PACKET, GFP_KERNEL);
	struct rnd_state random;
	int round;

	KUNIT_ASSERT_NOT_NULL(test, buffer);
	prandom_seed_state(&random, 4);
	for (round = 0; round < 900; round++) {
		const u8 *kind = kinds[round % ARRAY_SIZE(kinds)];
		struct sluice_burst burst;

		prandom_bytes_state(&random, &burst, sizeof(burst));
		burst.service = kind[0];
		burst.op = kind[1];
		burst.flags &= SLUICE_BURST_ONLY;
		burst.qpn &= SLUICE_MULTICAST_QPN;
		burst.srq_number &= SLUICE_SRQ_NUMBER_MASK;
		burst.psn = SLUICE_PSN_MASK - burst.psn % 4;
		burst.mtu = 256 << burst.mtu % 5;
		burst.packets = 1 + burst.packets % 4;
		if (burst.flags & SLUICE_BURST_LAST) {
			burst.flags |= kind[2];
			burst.length = burst.packets * burst.mtu - burst.length % burst.mtu;
		} else {
			burst.length = burst.packets * burst.mtu;
		}
		check_round_trip(test, &burst, buffer);
	}
}

static void a_flush_has_its_own_header_before_the_range(struct kunit *test)
{
	static const u8 wanted[] = {
		0x1c, 0, 0xff, 0xff, 0, 0, 0, 7, 0, 0, 0, 9,
		0, 0, 0, 0x12,
		0, 0, 0, 0, 0, 0, 0x30, 0, 0, 0, 0x04, 0x05, 0, 0, 0x06, 0,
	};
	struct sluice_burst read, burst = {
		.service = SLUICE_RC, .op = SLUICE_OP_FLUSH, .flags = SLUICE_BURST_ONLY,
		.pkey = 0xffff, .qpn = 7, .psn = 9, .packets = 1, .mtu = 1024,
		.feth = SLUICE_FETH_WHOLE_REGION | SLUICE_FETH_PERSISTENT,
		.remote_addr = 0x3000, .rkey = 0x405, .remote_length = 0x600,
	};
	struct sluice_packet packet = sluice_packet_shape(&burst, 0);
	u8 bytes[sizeof(wanted) + SLUICE_ICRC_SIZE];

	KUNIT_ASSERT_EQ(test, packet.size, sizeof(bytes));
	sluice_packet_write(bytes, &packet, &burst, 0);
	KUNIT_EXPECT_EQ(test, memcmp(bytes, wanted, sizeof(wanted)), 0);
	KUNIT_ASSERT_EQ(test, sluice_packet_parse(&read, bytes, packet.size), sizeof(wanted));
	KUNIT_EXPECT_EQ(test, read.feth, burst.feth);
	KUNIT_EXPECT_EQ(test, read.remote_length, burst.remote_length);
}

static void every_packet_of_an_xrc_request_names_its_srq(struct kunit *test)
{
	static const u8 wanted[] = { 0xa7, 0, 0xff, 0xff, 0, 0, 0, 7, 0, 0, 0, 10, 0, 1, 2, 3 };
	struct sluice_burst burst = {
		.service = SLUICE_XRC, .op = SLUICE_OP_WRITE, .flags = SLUICE_BURST_ONLY,
		.pkey = 0xffff, .qpn = 7, .psn = 9, .packets = 3, .mtu = 256, .length = 600,
		.srq_number = 0x010203,
	};
	struct sluice_packet middle = sluice_packet_shape(&burst, 1);
	u8 bytes[sizeof(wanted)];

	KUNIT_ASSERT_EQ(test, middle.header, sizeof(wanted));
	sluice_packet_write(bytes, &middle, &burst, 1);
	KUNIT_EXPECT_EQ(test, memcmp(bytes, wanted, sizeof(wanted)), 0);

	/* The quick way for middle packets would take the XRCETH for payload. */
	burst.packets = 1;
	KUNIT_EXPECT_FALSE(test, sluice_packet_is_middle(&burst, bytes));
}

static u32 crc_by_bits(u32 crc, const u8 *data, u32 length)
{
	u32 i;

	for (i = 0; i < length * 8; i++)
		crc = crc >> 1 ^ ((crc ^ data[i / 8] >> i % 8) & 1 ? 0xedb88320 : 0);
	return crc;
}

/* The second packet of an aggregate, whose IPv4 identification is one higher. */
static void the_icrc_covers_what_the_specification_says(struct kunit *test)
{
	static const u8 lower[] = {
		0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
		0x45, 0xff, 0x04, 0x2c, 0x00, 0x01, 0x40, 0x00, 0xff, 0x11, 0xff, 0xff,
		192, 0, 2, 1, 192, 0, 2, 2,
		0xc0, 0x00, 0x12, 0xb7, 0x04, 0x18, 0xff, 0xff,
	};
	struct udphdr udp = { .source = cpu_to_be16(0xc000), .dest = cpu_to_be16(4791) };
	struct sluice_path path = { .traffic_class = 0x22, .hop_limit = 9 };
	u32 size = SLUICE_BTH_SIZE + 1024 + SLUICE_ICRC_SIZE, crc;
	u8 *packet = kunit_kmalloc(test, size, GFP_KERNEL);
	union rdma_network_hdr header;
	struct sluice_icrc icrc;
	struct rnd_state random;
	struct sluice_crc sum = {};

	KUNIT_ASSERT_NOT_NULL(test, packet);
	KUNIT_ASSERT_EQ(test, ~crc_by_bits(~0, "123456789", 9), 0xcbf43926);
	prandom_seed_state(&random, 5);
	prandom_bytes_state(&random, packet, size);
	ipv6_addr_set_v4mapped(cpu_to_be32(0xc0000201), &path.sgid);
	ipv6_addr_set_v4mapped(cpu_to_be32(0xc0000202), &path.dgid);

	sluice_icrc_begin(&icrc, sluice_path_ip_header(&path, &header, 9999), &udp);
	sluice_icrc_next(&icrc, &sum, packet, 64);
	sluice_icrc_next(&icrc, &sum, packet, size);
	sluice_crc_add(&sum, packet + SLUICE_BTH_SIZE, 1024);

	packet[4] = 0xff;
	crc = crc_by_bits(crc_by_bits(~0, lower, sizeof(lower)), packet, size - SLUICE_ICRC_SIZE);
	KUNIT_EXPECT_EQ(test, sum.value, crc);
}

static void a_step_gives_the_sum_of_the_next_headers(struct kunit *test)
{
	struct sluice_path path = { .hop_limit = 9 };
	struct sluice_icrc stepped, summed;
	union rdma_network_hdr header;
	u8 bth[SLUICE_BTH_SIZE] = {};
	struct sluice_crc crc = {};
	struct udphdr udp = {};
	u32 bits, i;

	/* Each carry in the PSN and in the identification, their wrapping too. */
	for (bits = 0; bits < 2 * 25; bits++) {
		u32 psn = BIT(bits / 2) - 2;
		struct iphdr *ip;

		ipv6_addr_set(&path.dgid, 0, 0, bits % 2 ? cpu_to_be32(0xffff) : 0, cpu_to_be32(1));
		ip = sluice_path_ip_header(&path, &header, 0);
		if (bits % 2)
			ip->id = cpu_to_be16(BIT(bits / 2 % 17) - 3);
		sluice_icrc_begin(&summed, ip, &udp);
		for (i = 0; i < 5; i++) {
			stepped = summed;
			put_unaligned_be24(psn + i, bth + 9);
			sluice_icrc_next(&summed, &crc, bth, 1040);
			summed.head = crc.value;
			if (!i)
				continue;
			KUNIT_ASSERT_EQ(test, sluice_icrc_step(&stepped, psn + i - 1), crc.value);
			KUNIT_ASSERT_TRUE(test, !(bits % 2) || stepped.id == summed.id);
		}
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_burst_parses_back_packet_by_packet),
	KUNIT_CASE(a_flush_has_its_own_header_before_the_range),
	KUNIT_CASE(every_packet_of_an_xrc_request_names_its_srq),
	KUNIT_CASE(the_icrc_covers_what_the_specification_says),
	KUNIT_CASE(a_step_gives_the_sum_of_the_next_headers),
	{}
};

static struct kunit_suite suite = { .name = "sluice-packet", .test_cases = cases };
kunit_test_suite(suite);
