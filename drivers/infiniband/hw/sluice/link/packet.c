// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/align.h>
#include <linux/bitfield.h>
#include <linux/errno.h>
#include <linux/string.h>
#include <linux/unaligned.h>

#include "link/packet.h"

#define BTH_SOLICITED	BIT(7)
#define BTH_PAD		GENMASK(5, 4)
#define BTH_VERSION	GENMASK(3, 0)
#define BTH_BECN	BIT(6)
#define BTH_ACK_REQ	BIT(7)
#define OPCODE_SERVICE	GENMASK(7, 5)
#define OPCODE_CODE	GENMASK(4, 0)
#define OPCODE_CNP	0x81

enum {
	DETH_SIZE = 8,
	XRCETH_SIZE = 4,
	FETH_SIZE = 4,
	RETH_SIZE = 16,
	ATOMIC_SIZE = 28,
	AETH_SIZE = 4,
	ORIGINAL_SIZE = 8,
	/* Immediate data, or the key to invalidate. */
	EXTRA_SIZE = 4,
	CNP_SIZE = 16,
};

/* What follows the BTH, in this order; and which unreliable services have the code. */
enum {
	FETH = BIT(0),
	RETH = BIT(1),
	ATOMIC = BIT(2),
	AETH = BIT(3),
	ORIGINAL = BIT(4),
	PAYLOAD = BIT(5),
	ON_UC = BIT(6),
	ON_UD = BIT(7),
};

enum {
	FIRST = SLUICE_BURST_FIRST,
	MIDDLE = 0,
	LAST = SLUICE_BURST_LAST,
	ONLY = SLUICE_BURST_ONLY,
	IMM = SLUICE_BURST_IMM,
	INV = SLUICE_BURST_INV,
};

struct format {
	u8 op;
	u8 flags;
	u8 parts;
};

/* By the low five bits of the opcode. */
static const struct format formats[32] = {
	[0x00] = { SLUICE_OP_SEND, FIRST, PAYLOAD | ON_UC },
	[0x01] = { SLUICE_OP_SEND, MIDDLE, PAYLOAD | ON_UC },
	[0x02] = { SLUICE_OP_SEND, LAST, PAYLOAD | ON_UC },
	[0x03] = { SLUICE_OP_SEND, LAST | IMM, PAYLOAD | ON_UC },
	[0x04] = { SLUICE_OP_SEND, ONLY, PAYLOAD | ON_UC | ON_UD },
	[0x05] = { SLUICE_OP_SEND, ONLY | IMM, PAYLOAD | ON_UC | ON_UD },
	[0x06] = { SLUICE_OP_WRITE, FIRST, RETH | PAYLOAD | ON_UC },
	[0x07] = { SLUICE_OP_WRITE, MIDDLE, PAYLOAD | ON_UC },
	[0x08] = { SLUICE_OP_WRITE, LAST, PAYLOAD | ON_UC },
	[0x09] = { SLUICE_OP_WRITE, LAST | IMM, PAYLOAD | ON_UC },
	[0x0a] = { SLUICE_OP_WRITE, ONLY, RETH | PAYLOAD | ON_UC },
	[0x0b] = { SLUICE_OP_WRITE, ONLY | IMM, RETH | PAYLOAD | ON_UC },
	[0x0c] = { SLUICE_OP_READ, ONLY, RETH },
	[0x0d] = { SLUICE_OP_READ_DATA, FIRST, AETH | PAYLOAD },
	[0x0e] = { SLUICE_OP_READ_DATA, MIDDLE, PAYLOAD },
	[0x0f] = { SLUICE_OP_READ_DATA, LAST, AETH | PAYLOAD },
	[0x10] = { SLUICE_OP_READ_DATA, ONLY, AETH | PAYLOAD },
	[0x11] = { SLUICE_OP_ACK, ONLY, AETH },
	[0x12] = { SLUICE_OP_ATOMIC_ACK, ONLY, AETH | ORIGINAL },
	[0x13] = { SLUICE_OP_CMP_SWAP, ONLY, ATOMIC },
	[0x14] = { SLUICE_OP_FETCH_ADD, ONLY, ATOMIC },
	[0x16] = { SLUICE_OP_SEND, LAST | INV, PAYLOAD },
	[0x17] = { SLUICE_OP_SEND, ONLY | INV, PAYLOAD },
	[0x1c] = { SLUICE_OP_FLUSH, ONLY, FETH | RETH },
	[0x1d] = { SLUICE_OP_ATOMIC_WRITE, ONLY, RETH | PAYLOAD },
};

/* The reverse of formats[], by operation and by the FIRST and LAST bits. */
static const u8 codes[][4] = {
	[SLUICE_OP_SEND] = { [FIRST] = 0x00, [MIDDLE] = 0x01, [LAST] = 0x02, [ONLY] = 0x04 },
	[SLUICE_OP_WRITE] = { [FIRST] = 0x06, [MIDDLE] = 0x07, [LAST] = 0x08, [ONLY] = 0x0a },
	[SLUICE_OP_READ] = { [ONLY] = 0x0c },
	[SLUICE_OP_READ_DATA] = { [FIRST] = 0x0d, [MIDDLE] = 0x0e, [LAST] = 0x0f, [ONLY] = 0x10 },
	[SLUICE_OP_ACK] = { [ONLY] = 0x11 },
	[SLUICE_OP_ATOMIC_ACK] = { [ONLY] = 0x12 },
	[SLUICE_OP_CMP_SWAP] = { [ONLY] = 0x13 },
	[SLUICE_OP_FETCH_ADD] = { [ONLY] = 0x14 },
	[SLUICE_OP_ATOMIC_WRITE] = { [ONLY] = 0x1d },
	[SLUICE_OP_FLUSH] = { [ONLY] = 0x1c },
};

static const struct format cnp_format = { SLUICE_OP_CNP, ONLY };

static const struct format *format_of(u8 opcode)
{
	return opcode == OPCODE_CNP ? &cnp_format : &formats[FIELD_GET(OPCODE_CODE, opcode)];
}

static __always_inline u8 opcode_of(const struct sluice_burst *burst, u32 index)
{
	u8 place = burst->flags & ONLY;
	u8 code;

	if (burst->op == SLUICE_OP_CNP)
		return OPCODE_CNP;

	if (index)
		place &= ~FIRST;
	if (index != burst->packets - 1)
		place &= ~LAST;

	code = codes[burst->op][place];
	if ((place & LAST) && (burst->flags & IMM))
		code++;
	else if ((place & LAST) && (burst->flags & INV))
		code = place == ONLY ? 0x17 : 0x16;
	return FIELD_PREP(OPCODE_SERVICE, burst->service) | code;
}

/* Every packet of a request has one, and no reply. */
static __always_inline bool has_xrceth(const struct format *format, u8 service)
{
	return sluice_service_has(service, SLUICE_NAMES_SRQ) && !sluice_op_is_reply(format->op);
}

static __always_inline u32 header_size(const struct format *format, u8 service)
{
	return SLUICE_BTH_SIZE +
	       (format->op == SLUICE_OP_CNP ? CNP_SIZE : 0) +
	       (service == SLUICE_UD ? DETH_SIZE : 0) +
	       (has_xrceth(format, service) ? XRCETH_SIZE : 0) +
	       (format->parts & FETH ? FETH_SIZE : 0) +
	       (format->parts & RETH ? RETH_SIZE : 0) +
	       (format->parts & ATOMIC ? ATOMIC_SIZE : 0) +
	       (format->parts & AETH ? AETH_SIZE : 0) +
	       (format->parts & ORIGINAL ? ORIGINAL_SIZE : 0) +
	       (format->flags & (IMM | INV) ? EXTRA_SIZE : 0);
}

struct sluice_packet sluice_packet_shape(const struct sluice_burst *burst, u32 index)
{
	struct sluice_packet packet = { .opcode = opcode_of(burst, index) };

	packet.header = header_size(format_of(packet.opcode), burst->service);
	packet.payload = index == burst->packets - 1 ? burst->length - index * burst->mtu :
						       burst->mtu;
	packet.size = packet.header + ALIGN(packet.payload, 4) + SLUICE_ICRC_SIZE;
	return packet;
}

/* The sizes of all its packets. Those between the first and the last are alike. */
u32 sluice_burst_size(const struct sluice_burst *burst)
{
	u32 size = ALIGN(burst->length, 4) + burst->packets * SLUICE_ICRC_SIZE +
		   header_size(format_of(opcode_of(burst, 0)), burst->service);
	u32 last = burst->packets - 1;

	if (last) {
		const struct format *format = format_of(opcode_of(burst, last));
		u32 xrceth = has_xrceth(format, burst->service) ? XRCETH_SIZE : 0;

		size += (last - 1) * (SLUICE_BTH_SIZE + xrceth) +
			header_size(format, burst->service);
	}
	return size;
}

/* Write all of packet @index of @burst, except for its payload and its ICRC. */
void sluice_packet_write(void *buffer, const struct sluice_packet *packet,
			 const struct sluice_burst *burst, u32 index)
{
	const struct format *format = format_of(packet->opcode);
	u8 flags = index == burst->packets - 1 ? burst->flags : 0;
	u32 pad = -packet->payload & 3;
	u8 *at = buffer;

	if (pad)
		memset(at + packet->header + packet->payload, 0, pad);

	at[0] = packet->opcode;
	at[1] = (flags & SLUICE_BURST_SOLICITED ? BTH_SOLICITED : 0) | FIELD_PREP(BTH_PAD, pad);
	put_unaligned_be16(burst->pkey, at + 2);
	at[4] = format->op == SLUICE_OP_CNP ? BTH_BECN : 0;
	put_unaligned_be24(burst->qpn, at + 5);
	at[8] = flags & SLUICE_BURST_ACK_REQ ? BTH_ACK_REQ : 0;
	put_unaligned_be24(burst->psn + index, at + 9);
	at += SLUICE_BTH_SIZE;

	if (format->op == SLUICE_OP_CNP)
		memset(at, 0, CNP_SIZE);
	if (burst->service == SLUICE_UD) {
		put_unaligned_be32(burst->qkey, at);
		put_unaligned_be32(burst->source_qpn, at + 4);
		at += DETH_SIZE;
	}
	if (has_xrceth(format, burst->service)) {
		put_unaligned_be32(burst->srq_number, at);
		at += XRCETH_SIZE;
	}
	if (format->parts & FETH) {
		put_unaligned_be32(burst->feth, at);
		at += FETH_SIZE;
	}
	if (format->parts & (RETH | ATOMIC)) {
		put_unaligned_be64(burst->remote_addr, at);
		put_unaligned_be32(burst->rkey, at + 8);
	}
	if (format->parts & RETH) {
		put_unaligned_be32(burst->remote_length, at + 12);
		at += RETH_SIZE;
	}
	if (format->parts & ATOMIC) {
		put_unaligned_be64(burst->operand, at + 12);
		put_unaligned_be64(burst->compare, at + 20);
	}
	if (format->parts & AETH) {
		at[0] = burst->syndrome;
		put_unaligned_be24(burst->msn, at + 1);
	}
	if (format->parts & ORIGINAL)
		put_unaligned_be64(burst->operand, at + AETH_SIZE);
	if (format->flags & IMM)
		memcpy(at, &burst->imm_data, EXTRA_SIZE);
	if (format->flags & INV)
		put_unaligned_be32(burst->invalidate_rkey, at);
}

static bool has_format(u8 service, const struct format *format)
{
	return sluice_service_has(service, SLUICE_RELIABLE) ||
	       (service == SLUICE_UC && (format->parts & ON_UC)) ||
	       (service == SLUICE_UD && (format->parts & ON_UD));
}

static void parse_extensions(struct sluice_burst *burst, const struct format *format, const u8 *at)
{
	if (burst->service == SLUICE_UD) {
		burst->qkey = get_unaligned_be32(at);
		burst->source_qpn = get_unaligned_be24(at + 5);
		at += DETH_SIZE;
	}
	if (has_xrceth(format, burst->service)) {
		burst->srq_number = get_unaligned_be24(at + 1);
		at += XRCETH_SIZE;
	}
	if (format->parts & FETH) {
		burst->feth = get_unaligned_be32(at) & (SLUICE_FETH_PLACEMENT | SLUICE_FETH_LEVEL);
		at += FETH_SIZE;
	}
	if (format->parts & (RETH | ATOMIC)) {
		burst->remote_addr = get_unaligned_be64(at);
		burst->rkey = get_unaligned_be32(at + 8);
	}
	if (format->parts & RETH) {
		burst->remote_length = get_unaligned_be32(at + 12);
		at += RETH_SIZE;
	}
	if (format->parts & ATOMIC) {
		burst->remote_length = sizeof(u64);
		burst->operand = get_unaligned_be64(at + 12);
		burst->compare = get_unaligned_be64(at + 20);
	}
	if (format->parts & AETH) {
		burst->syndrome = at[0];
		burst->msn = get_unaligned_be24(at + 1);
	}
	if (format->parts & ORIGINAL)
		burst->operand = get_unaligned_be64(at + AETH_SIZE);
	if (format->flags & IMM)
		memcpy(&burst->imm_data, at, EXTRA_SIZE);
	if (format->flags & INV)
		burst->invalidate_rkey = get_unaligned_be32(at);
}

/**
 * sluice_packet_parse() - decode an untrusted packet
 * @burst: becomes a burst of one packet, with no path and no cursor yet
 * @buffer: the packet, from its BTH on
 * @size: its length, with the ICRC
 *
 * A reliable service's opcode that is reserved or not supported gives SLUICE_OP_NONE,
 * since the responder must answer it with a NAK.
 *
 * Return: the offset of the payload, or -EPROTO if the packet is to be dropped.
 */
int sluice_packet_parse(struct sluice_burst *burst, const void *buffer, u32 size)
{
	const struct format *format;
	struct sluice_bth copy;
	const u8 *bth = copy.bytes;
	u32 header, pad;
	u8 service;

	if (size < SLUICE_BTH_SIZE + SLUICE_ICRC_SIZE || !IS_ALIGNED(size, 4))
		return -EPROTO;

	copy = *(const struct sluice_bth *)buffer;
	format = format_of(bth[0]);
	service = bth[0] == OPCODE_CNP ? SLUICE_RC : FIELD_GET(OPCODE_SERVICE, bth[0]);
	if (FIELD_GET(BTH_VERSION, bth[1]) || !has_format(service, format))
		return -EPROTO;

	header = header_size(format, service);
	pad = FIELD_GET(BTH_PAD, bth[1]);
	if (size < header + pad + SLUICE_ICRC_SIZE)
		return -EPROTO;

	*burst = (struct sluice_burst){
		.service = service,
		.op = format->op,
		.flags = format->flags | (bth[1] & BTH_SOLICITED ? SLUICE_BURST_SOLICITED : 0) |
			 (bth[8] & BTH_ACK_REQ ? SLUICE_BURST_ACK_REQ : 0),
		.pkey = get_unaligned_be16(bth + 2),
		.qpn = get_unaligned_be24(bth + 5),
		.psn = get_unaligned_be24(bth + 9),
		.packets = 1,
		.length = size - header - pad - SLUICE_ICRC_SIZE,
	};
	if (burst->length && sluice_op_is_reply(format->op) && !(format->parts & PAYLOAD))
		return -EPROTO;

	parse_extensions(burst, format, buffer + SLUICE_BTH_SIZE);
	return header;
}

/* Is the untrusted BTH at @buffer all the headers of a middle packet that goes on with @burst? */
bool sluice_packet_is_middle(const struct sluice_burst *burst, const void *buffer)
{
	u8 opcode = FIELD_PREP(OPCODE_SERVICE, burst->service) | codes[burst->op][MIDDLE];

	return !has_xrceth(format_of(opcode), burst->service) &&
	       get_unaligned_be32(buffer) == ((u32)opcode << 24 | burst->pkey) &&
	       get_unaligned_be32(buffer + 4) == burst->qpn &&
	       get_unaligned_be32(buffer + 8) == ((burst->psn + burst->packets) & SLUICE_PSN_MASK);
}

bool sluice_packet_is_flush(const u8 *bth)
{
	return bth[0] == codes[SLUICE_OP_FLUSH][ONLY];
}

/* More of its message follows. */
bool sluice_packet_is_unfinished(const u8 *bth)
{
	const struct format *format = format_of(bth[0]);

	return format->op != SLUICE_OP_NONE && !(format->flags & LAST);
}

/* Its sender may not know yet what request comes next. A reliable one then asks for an ACK. */
bool sluice_packet_ends_requests(const u8 *bth)
{
	if (sluice_packet_is_unfinished(bth))
		return false;
	return !sluice_service_has(FIELD_GET(OPCODE_SERVICE, bth[0]), SLUICE_RELIABLE) ||
	       (bth[8] & BTH_ACK_REQ);
}
