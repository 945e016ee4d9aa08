// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Integrity regions, through cursors, against a reference that works on whole flat blocks. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <linux/rhashtable.h>

#include "memory/cursor.h"
#include "memory/protection.h"

enum {
	ROUNDS = 500,
	BLOCKS = 4,
	PIECES = 6,
	TUPLE = 8,
	WIRE_BYTES = BLOCKS * (SZ_4K + TUPLE),
	UNTOUCHED = 0xa5,
	CHECK_ALL = IB_SIG_CHECK_GUARD | IB_SIG_CHECK_APPTAG | IB_SIG_CHECK_REFTAG,
};

/* Piece i of @flat ends at @ends[i]. In @memory, a byte lies between the pieces. */
struct scattered {
	u8 flat[WIRE_BYTES];
	u8 memory[WIRE_BYTES + PIECES];
	u32 ends[PIECES];
};

struct verdict {
	bool failed;
	struct ib_sig_err error;
};

/* One end of a transfer. The reference uses the flat bytes and gives @verdict. */
struct end {
	struct sluice_region *region;
	struct ib_sig_attrs attrs;
	struct scattered data;
	struct scattered tuples;
	struct sluice_sge sges[PIECES];
	struct verdict verdict;
};

struct fixture {
	struct rhashtable keys;
	struct ib_pd pd;
	struct sluice_domain domain;
	struct rnd_state random;
	u32 seed;
	u32 size;
	u32 blocks;
	struct end source;
	struct end sink;
	u8 wire[WIRE_BYTES];
	u8 sent[WIRE_BYTES];
};

static u32 below(struct fixture *f, u32 limit)
{
	return prandom_u32_state(&f->random) % limit;
}

static u16 plain_crc(u16 crc, const u8 *data, u32 length)
{
	u32 bit;

	while (length--) {
		crc ^= *data++ << 8;
		for (bit = 0; bit < 8; bit++)
			crc = crc << 1 ^ (crc & 0x8000 ? 0x8bb7 : 0);
	}
	return crc;
}

static u16 plain_checksum(u32 sum, const u8 *data, u32 length)
{
	u32 i;

	for (i = 0; i < length; i += 2)
		sum += data[i] << 8 | data[i + 1];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}

static bool has_tuples(const struct ib_sig_domain *domain)
{
	return domain->sig_type == IB_SIG_TYPE_T10_DIF;
}

static void plain_tuple(u8 *tuple, const struct ib_t10_dif_domain *dif, const u8 *data, u32 block)
{
	put_unaligned_be16(dif->bg_type == IB_T10DIF_CRC ?
			   plain_crc(dif->bg, data, dif->pi_interval) :
			   plain_checksum(dif->bg, data, dif->pi_interval), tuple);
	put_unaligned_be16(dif->app_tag, tuple + 2);
	put_unaligned_be32(dif->ref_remap ? dif->ref_tag + block : dif->ref_tag, tuple + 4);
}

static void plain_check(struct end *end, const struct ib_t10_dif_domain *dif, const u8 *data,
			u32 block, const u8 *tuple, u8 *wrong)
{
	struct ib_sig_err error = { .sig_err_offset = block * (dif->pi_interval + TUPLE) };
	u8 right[TUPLE];
	u32 i;

	if (dif->app_escape && !memchr_inv(tuple + 2, 0xff, dif->ref_escape ? 6 : 2))
		return;

	plain_tuple(right, dif, data, block);
	for (i = 0; i < TUPLE; i++)
		wrong[i] = end->attrs.check_mask & 0x80 >> i ? tuple[i] ^ right[i] : 0;
	wrong[2] &= dif->apptag_check_mask >> 8;
	wrong[3] &= dif->apptag_check_mask;

	if (end->verdict.failed || !memchr_inv(wrong, 0, TUPLE))
		return;
	if (memchr_inv(wrong, 0, 2)) {
		error.err_type = IB_SIG_BAD_GUARD;
		error.expected = get_unaligned_be16(right);
		error.actual = get_unaligned_be16(tuple);
	} else if (memchr_inv(wrong + 4, 0, 4)) {
		error.err_type = IB_SIG_BAD_REFTAG;
		error.expected = get_unaligned_be32(right + 4);
		error.actual = get_unaligned_be32(tuple + 4);
	} else {
		error.err_type = IB_SIG_BAD_APPTAG;
		error.expected = get_unaligned_be16(right + 2);
		error.actual = get_unaligned_be16(tuple + 2);
	}
	end->verdict = (struct verdict){ true, error };
}

/* Check the tuple @in that a block has in the domain @from, and write its tuple in @to. */
static void plain_cross(struct end *end, const struct ib_sig_domain *from,
			const struct ib_sig_domain *to, const u8 *data, u32 block, const u8 *in,
			u8 *out)
{
	const struct ib_t10_dif_domain *a = &from->sig.dif, *b = &to->sig.dif;
	u8 wrong[TUPLE] = {};
	u32 i;

	if (has_tuples(from))
		plain_check(end, a, data, block, in, wrong);
	if (!has_tuples(to))
		return;

	plain_tuple(out, b, data, block);
	if (!has_tuples(from))
		return;

	for (i = 0; i < TUPLE; i++)
		out[i] ^= wrong[i];
	if (a->bg_type == b->bg_type && a->bg == b->bg)
		memcpy(out, in, 2);
	if (a->app_tag == b->app_tag)
		memcpy(out + 2, in + 2, 2);
	if (a->ref_tag == b->ref_tag && a->ref_remap == b->ref_remap)
		memcpy(out + 4, in + 4, 4);
}

static u32 stride(const struct fixture *f)
{
	return f->size + (has_tuples(&f->source.attrs.wire) ? TUPLE : 0);
}

static void plain_send(struct fixture *f)
{
	struct end *end = &f->source;
	u32 block;

	for (block = 0; block < f->blocks; block++) {
		u8 *wire = f->wire + block * stride(f);

		memcpy(wire, end->data.flat + block * f->size, f->size);
		plain_cross(end, &end->attrs.mem, &end->attrs.wire, wire, block,
			    end->tuples.flat + block * TUPLE, wire + f->size);
	}
}

static void plain_receive(struct fixture *f)
{
	struct end *end = &f->sink;
	u32 block;

	for (block = 0; block < f->blocks; block++) {
		const u8 *wire = f->wire + block * stride(f);

		memcpy(end->data.flat + block * f->size, wire, f->size);
		plain_cross(end, &end->attrs.wire, &end->attrs.mem, wire, block, wire + f->size,
			    end->tuples.flat + block * TUPLE);
	}
}

/* A place from @start to @length, which half of the time is in or near a tuple. */
static u32 cut(struct fixture *f, u32 start, u32 length)
{
	u32 near = roundup(start + 1, stride(f)) + 2 - below(f, TUPLE + 4);

	return below(f, 2) && near >= start && near <= length ? near :
	       start + below(f, length - start + 1);
}

/* Cut @length flat bytes at random, put them into memory and stage that. */
static void scatter(struct kunit *test, struct scattered *bytes, u32 length,
		    struct sluice_extents *extents)
{
	struct scatterlist list[PIECES];
	u32 i, start = 0;

	memset(bytes->memory, UNTOUCHED, length + PIECES);
	sg_init_table(list, PIECES);
	for (i = 0; i < PIECES; start = bytes->ends[i++]) {
		bytes->ends[i] = i == PIECES - 1 ? length : cut(test->priv, start, length);
		sg_dma_address(&list[i]) = (uintptr_t)bytes->memory + start + i;
		sg_dma_len(&list[i]) = bytes->ends[i] - start;
		memcpy(bytes->memory + start + i, bytes->flat + start, bytes->ends[i] - start);
	}
	KUNIT_ASSERT_EQ(test, sluice_extents_stage(extents, list, PIECES, 0), PIECES);
}

static bool memory_is_flat(const struct scattered *bytes)
{
	u32 i, start = 0;

	for (i = 0; i < PIECES; start = bytes->ends[i++]) {
		const u8 *piece = bytes->memory + start + i;
		u32 length = bytes->ends[i] - start;

		if (memcmp(piece, bytes->flat + start, length) || piece[length] != UNTOUCHED)
			return false;
	}
	return true;
}

static int register_anew(struct fixture *f, struct sluice_region *region, u32 length)
{
	struct sluice_send_wqe wqe = {
		.rkey = region->index << 8 | (u8)(region->key + 1),
		.bind = { .length = length, .access = IB_ACCESS_LOCAL_WRITE },
	};
	int err;

	local_bh_disable();
	err = sluice_key_invalidate(&f->domain, region->key) ?:
	      sluice_key_register(&f->domain, &wqe);
	local_bh_enable();
	return err;
}

/* Register @end's flat bytes in pieces, and name its wire bytes by SGEs in other pieces. */
static void prepare(struct kunit *test, struct end *end)
{
	struct sluice_protection *protection = end->region->protection;
	struct fixture *f = test->priv;
	u32 i, start = 0, length = f->blocks * stride(f);

	scatter(test, &end->data, f->blocks * f->size, &end->region->extents);
	scatter(test, &end->tuples, f->blocks * TUPLE, &protection->tuples);
	KUNIT_ASSERT_EQ(test, sluice_protection_stage(protection, &end->attrs), 0);
	KUNIT_ASSERT_EQ(test, sluice_protection_next_length(protection), length);
	KUNIT_ASSERT_EQ(test, register_anew(f, end->region, length), 0);

	for (i = 0; i < PIECES; start += end->sges[i++].length)
		end->sges[i] = (struct sluice_sge){
			.addr = start,
			.length = (i == PIECES - 1 ? length : cut(f, start, length)) - start,
			.lkey = end->region->key,
		};
	end->verdict.failed = false;
}

/* Copy in bursts, each with new cursors. With @lossy, some are sent again from an earlier byte. */
static void transfer(struct kunit *test, struct sluice_cursor to, struct sluice_cursor from,
		     bool lossy)
{
	struct fixture *f = test->priv;
	u32 done = 0, length = f->blocks * stride(f);

	while (done < length) {
		struct sluice_cursor sink = to, source = from;
		u32 end = cut(f, done, length);
		struct sluice_seam seam = {};
		int err;

		sluice_cursor_skip(&sink, done);
		sluice_cursor_skip(&source, done);
		local_bh_disable();
		err = sluice_cursor_place(&sink, &source, end - done, end == length ? 0 : U32_MAX,
					  &seam);
		local_bh_enable();
		KUNIT_ASSERT_EQ_MSG(test, err, 0, "seed %u", f->seed);
		done = lossy && !below(f, 8) ? below(f, end + 1) : end;
	}
}

static struct sluice_cursor cursor_of(struct fixture *f, struct end *end)
{
	return sluice_cursor_keyed(&f->domain, end->sges, IB_ACCESS_LOCAL_WRITE, NULL);
}

static void expect_as_reference(struct kunit *test, struct end *end)
{
	const struct ib_sig_err *expected = &end->verdict.error;
	struct fixture *f = test->priv;
	struct ib_sig_err error;

	KUNIT_ASSERT_TRUE_MSG(test, memory_is_flat(&end->data), "seed %u", f->seed);
	KUNIT_ASSERT_TRUE_MSG(test, memory_is_flat(&end->tuples), "seed %u", f->seed);
	KUNIT_ASSERT_EQ_MSG(test, sluice_protection_take_error(end->region->protection, &error),
			    end->verdict.failed, "seed %u", f->seed);
	if (!end->verdict.failed)
		return;

	KUNIT_ASSERT_EQ_MSG(test, error.err_type, expected->err_type, "seed %u", f->seed);
	KUNIT_ASSERT_EQ_MSG(test, error.sig_err_offset, expected->sig_err_offset, "seed %u",
			    f->seed);
	KUNIT_ASSERT_EQ_MSG(test, error.expected, expected->expected, "seed %u", f->seed);
	KUNIT_ASSERT_EQ_MSG(test, error.actual, expected->actual, "seed %u", f->seed);
	KUNIT_ASSERT_EQ(test, error.key, end->region->key);
	KUNIT_ASSERT_FALSE(test, sluice_protection_take_error(end->region->protection, &error));
}

/* Few values for each field, so that two domains often agree on one. The tag may wrap. */
static struct ib_sig_domain random_domain(struct fixture *f, bool present)
{
	struct ib_sig_domain domain = { present ? IB_SIG_TYPE_T10_DIF : IB_SIG_TYPE_NONE };
	struct ib_t10_dif_domain *dif = &domain.sig.dif;

	dif->bg_type = below(f, 2) ? IB_T10DIF_CRC : IB_T10DIF_CSUM;
	dif->pi_interval = f->size;
	dif->bg = below(f, 4) ? 0 : 0xffff;
	dif->app_tag = below(f, 4) ? 0x1234 : 0x5678;
	dif->ref_tag = below(f, 4) ? 0xfffffffe : 0x01020304;
	dif->ref_remap = below(f, 4);
	dif->app_escape = below(f, 2);
	dif->ref_escape = below(f, 2);
	dif->apptag_check_mask = below(f, 2) ? 0xffff : below(f, 0x10000);
	return domain;
}

static void damage(struct fixture *f, u8 *data, u8 *tuple)
{
	if (!below(f, 8))
		data[below(f, f->size)] ^= BIT(below(f, 8));
	while (tuple && !below(f, 4))
		tuple[below(f, TUPLE)] ^= BIT(below(f, 8));
	if (tuple && !below(f, 6))
		memset(tuple + 2, 0xff, below(f, 2) ? 2 : 6);
}

static void invent(struct fixture *f)
{
	struct end *source = &f->source, *sink = &f->sink;
	bool on_wire = below(f, 4);
	u32 block;

	f->size = SZ_512 << (below(f, 2) ? 0 : below(f, 4));
	f->blocks = 1 + below(f, BLOCKS);
	source->attrs.wire = random_domain(f, on_wire);
	sink->attrs.wire = below(f, 8) ? source->attrs.wire : random_domain(f, on_wire);
	source->attrs.mem = random_domain(f, !on_wire || below(f, 3));
	sink->attrs.mem = random_domain(f, !on_wire || below(f, 3));
	source->attrs.check_mask = below(f, 2) ? CHECK_ALL : below(f, 0x100);
	sink->attrs.check_mask = below(f, 2) ? CHECK_ALL : below(f, 0x100);

	prandom_bytes_state(&f->random, source->data.flat, f->blocks * f->size);
	for (block = 0; block < f->blocks; block++) {
		u8 *data = source->data.flat + block * f->size;
		u8 *tuple = source->tuples.flat + block * TUPLE;

		plain_tuple(tuple, &source->attrs.mem.sig.dif, data, block);
		damage(f, data, tuple);
	}
}

/* As the roce link does it: into packets, which may be damaged, and out of them. */
static void cross_a_wire(struct kunit *test)
{
	struct fixture *f = test->priv;
	u8 *victim = f->wire + below(f, f->blocks) * stride(f);

	transfer(test, sluice_cursor_flat(f->sent), cursor_of(f, &f->source), true);
	KUNIT_ASSERT_EQ_MSG(test, memcmp(f->sent, f->wire, f->blocks * stride(f)), 0, "seed %u",
			    f->seed);
	damage(f, victim, has_tuples(&f->source.attrs.wire) ? victim + f->size : NULL);
	transfer(test, cursor_of(f, &f->sink), sluice_cursor_flat(f->wire), false);
}

static void any_split_gives_the_bytes_and_verdict_of_the_reference(struct kunit *test)
{
	struct fixture *f = test->priv;
	u32 errors[IB_SIG_BAD_APPTAG + 1] = {}, clean = 0, i;

	for (f->seed = 0; f->seed < ROUNDS; f->seed++) {
		prandom_seed_state(&f->random, hash_32(f->seed, 32));
		invent(f);
		prepare(test, &f->source);
		prepare(test, &f->sink);

		plain_send(f);
		if (below(f, 2))
			cross_a_wire(test);
		else
			transfer(test, cursor_of(f, &f->sink), cursor_of(f, &f->source), false);
		plain_receive(f);

		expect_as_reference(test, &f->source);
		expect_as_reference(test, &f->sink);
		if (f->sink.verdict.failed)
			errors[f->sink.verdict.error.err_type]++;
		else
			clean++;
	}

	KUNIT_EXPECT_GT(test, clean, ROUNDS / 4);
	for (i = 0; i < ARRAY_SIZE(errors); i++)
		KUNIT_EXPECT_GT(test, errors[i], ROUNDS / 100);
}

static const struct ib_sig_domain type1 = {
	.sig_type = IB_SIG_TYPE_T10_DIF,
	.sig.dif = {
		.bg_type = IB_T10DIF_CRC, .pi_interval = SZ_512, .app_tag = 0x0a0b,
		.ref_tag = 0x01020304, .ref_remap = true,
	},
};

/* Send two blocks of 512 bytes, and return the tuple that the second has on the wire. */
static u64 second_tuple(struct kunit *test)
{
	struct fixture *f = test->priv;

	f->size = SZ_512;
	f->blocks = 2;
	prepare(test, &f->source);
	transfer(test, sluice_cursor_flat(f->sent), cursor_of(f, &f->source), false);
	return get_unaligned_be64(f->sent + 2 * SZ_512 + TUPLE);
}

/*
 * The check value of CRC-16/T10-DIF, and the example of RFC 1071, section 3.
 * Leading zeros change neither.
 */
static void guards_have_their_published_values(struct kunit *test)
{
	static const u8 words[] = { 0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7 };
	static const u8 digits[] = { '1', '2', '3', '4', '5', '6', '7', '8', '9' };
	struct fixture *f = test->priv;
	u8 *end = f->source.data.flat + 2 * SZ_512;

	KUNIT_EXPECT_EQ(test, plain_crc(0, digits, sizeof(digits)), 0xd0db);
	KUNIT_EXPECT_EQ(test, plain_checksum(0, words, sizeof(words)), 0x220d);

	f->source.attrs.wire = type1;
	f->source.attrs.wire.sig.dif.bg_type = IB_T10DIF_CSUM;
	memcpy(end - sizeof(words), words, sizeof(words));
	KUNIT_EXPECT_EQ(test, second_tuple(test), 0x220d0a0b01020305ULL);

	f->source.attrs.wire = type1;
	memcpy(end - sizeof(digits), digits, sizeof(digits));
	KUNIT_EXPECT_EQ(test, second_tuple(test), 0xd0db0a0b01020305ULL);
}

/* A block of zeros has the CRC 0 and the checksum 0xffff. */
static void a_bad_guard_stays_bad_and_its_error_ends_with_the_registration(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct end *end = &f->source;

	end->attrs = (struct ib_sig_attrs){ IB_SIG_CHECK_GUARD, .mem = type1, .wire = type1 };
	end->attrs.mem.sig.dif.bg_type = IB_T10DIF_CSUM;
	put_unaligned_be16(0xffff, end->tuples.flat);
	put_unaligned_be16(0xfffe, end->tuples.flat + TUPLE);
	KUNIT_EXPECT_NE(test, second_tuple(test) >> 48, 0);

	put_unaligned_be16(0xffff, end->tuples.flat + TUPLE);
	KUNIT_EXPECT_EQ(test, second_tuple(test) >> 48, 0);
	expect_as_reference(test, end);
}

static void unsupported_attributes_are_refused(struct kunit *test)
{
	static const u16 sizes[] = { 0, 256, 520, SZ_8K };
	struct fixture *f = test->priv;
	struct sluice_protection *protection = f->source.region->protection;
	struct ib_sig_attrs attrs = {};
	u32 i;

	KUNIT_EXPECT_EQ(test, sluice_protection_stage(protection, &attrs), -EINVAL);
	attrs.wire = type1;
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		attrs.wire.sig.dif.pi_interval = sizes[i];
		KUNIT_EXPECT_EQ(test, sluice_protection_stage(protection, &attrs), -EINVAL);
	}

	attrs.mem = type1;
	attrs.wire.sig.dif.pi_interval = SZ_4K;
	KUNIT_EXPECT_EQ(test, sluice_protection_stage(protection, &attrs), -EINVAL);
	attrs.wire = type1;
	attrs.mem.sig.dif.bg_type = IB_T10DIF_CSUM + 1;
	KUNIT_EXPECT_EQ(test, sluice_protection_stage(protection, &attrs), -EINVAL);
	KUNIT_EXPECT_EQ(test, register_anew(f, f->source.region, 1), -EINVAL);
}

static void a_registration_covers_whole_blocks_with_their_tuples(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct end *end = &f->source;
	struct sluice_region *region = end->region;

	end->attrs.mem = type1;
	end->attrs.wire = type1;
	second_tuple(test);
	KUNIT_EXPECT_EQ(test, register_anew(f, region, 2 * (SZ_512 + TUPLE)), 0);
	KUNIT_EXPECT_EQ(test, register_anew(f, region, 2 * (SZ_512 + TUPLE) + 1), -EINVAL);

	scatter(test, &end->tuples, 2 * TUPLE - 1, &region->protection->tuples);
	KUNIT_EXPECT_EQ(test, register_anew(f, region, 1), -EINVAL);
	scatter(test, &end->data, SZ_512, &region->extents);
	KUNIT_EXPECT_EQ(test, register_anew(f, region, SZ_512 + TUPLE), 0);
	scatter(test, &end->data, SZ_512 + 1, &region->extents);
	KUNIT_EXPECT_EQ(test, register_anew(f, region, 1), -EINVAL);
}

static void set_up_end(struct kunit *test, struct fixture *f, struct end *end)
{
	end->region = sluice_region_create(&f->keys, SLUICE_REGION_FAST, &f->pd, PIECES);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->region);
	KUNIT_ASSERT_EQ(test, sluice_region_protect(end->region, PIECES), 0);
}

static int set_up(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, f);
	KUNIT_ASSERT_EQ(test, sluice_keys_init(&f->keys), 0);
	f->domain = (struct sluice_domain){ .keys = &f->keys, .pd = &f->pd };
	prandom_seed_state(&f->random, 1);
	set_up_end(test, f, &f->source);
	set_up_end(test, f, &f->sink);
	test->priv = f;
	return 0;
}

static void tear_down(struct kunit *test)
{
	struct fixture *f = test->priv;

	if (!f)
		return;
	KUNIT_EXPECT_EQ(test, sluice_region_destroy(&f->keys, f->source.region), 0);
	KUNIT_EXPECT_EQ(test, sluice_region_destroy(&f->keys, f->sink.region), 0);
	rhashtable_destroy(&f->keys);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(guards_have_their_published_values),
	KUNIT_CASE(any_split_gives_the_bytes_and_verdict_of_the_reference),
	KUNIT_CASE(a_bad_guard_stays_bad_and_its_error_ends_with_the_registration),
	KUNIT_CASE(unsupported_attributes_are_refused),
	KUNIT_CASE(a_registration_covers_whole_blocks_with_their_tuples),
	{}
};

static struct kunit_suite suite = {
	.name = "sluice-protection",
	.init = set_up,
	.exit = tear_down,
	.test_cases = cases,
};

kunit_test_suite(suite);
