// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Keys and cursors, on regions that belong to no device. */
#include <kunit/test.h>
#include <linux/prandom.h>
#include <linux/rhashtable.h>

#include "memory/cursor.h"

enum {
	SIZE = SZ_128K,
	IOVA = 0x70000,
	PIECES = 16,
	WRITABLE = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
};

/* @fixed covers @memory at IOVA. @fast and @window start out invalid. */
struct fixture {
	struct rhashtable keys;
	struct ib_pd pd;
	struct sluice_domain domain;
	struct sluice_region *fixed;
	struct sluice_region *fast;
	struct sluice_region *window;
	u8 *memory;
};

/* The result of @call, made as the transport makes it. */
#define IN_SOFTIRQ(call) ({		\
	int result;			\
					\
	local_bh_disable();		\
	result = (call);		\
	local_bh_enable();		\
	result;				\
})

static int set_up(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);
	struct sluice_grant grant = {
		.iova = IOVA, .length = SIZE, .access = WRITABLE | IB_ACCESS_MW_BIND,
	};

	KUNIT_ASSERT_NOT_NULL(test, f);
	f->memory = kunit_kzalloc(test, SIZE, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, f->memory);
	KUNIT_ASSERT_EQ(test, sluice_keys_init(&f->keys), 0);
	f->domain = (struct sluice_domain){ .keys = &f->keys, .pd = &f->pd, .qp_id = 1 };
	f->fixed = sluice_region_create(&f->keys, SLUICE_REGION_FIXED, &f->pd, 0);
	f->fast = sluice_region_create(&f->keys, SLUICE_REGION_FAST, &f->pd, PIECES);
	f->window = sluice_region_create(&f->keys, SLUICE_REGION_WINDOW2, &f->pd, 0);
	KUNIT_ASSERT_FALSE(test, IS_ERR(f->fixed) || IS_ERR(f->fast) || IS_ERR(f->window));

	grant.pd = &f->pd;
	grant.base = (unsigned long)f->memory;
	test->priv = f;
	return sluice_region_grant(f->fixed, &grant);
}

static void tear_down(struct kunit *test)
{
	struct fixture *f = test->priv;

	if (!f)
		return;
	KUNIT_EXPECT_EQ(test, sluice_region_destroy(&f->keys, f->window), 0);
	KUNIT_EXPECT_EQ(test, sluice_region_destroy(&f->keys, f->fast), 0);
	KUNIT_EXPECT_EQ(test, sluice_region_destroy(&f->keys, f->fixed), 0);
	rhashtable_destroy(&f->keys);
}

static bool allowed(const struct sluice_domain *domain, u32 key, u64 addr, u32 length, u32 access)
{
	struct sluice_sge range = { .addr = addr, .length = length, .lkey = key };

	return IN_SOFTIRQ(sluice_range_allowed(domain, &range, access));
}

static int register_fast(struct fixture *f, u8 tag, u64 length)
{
	struct sluice_send_wqe wqe = {
		.rkey = f->fast->index << 8 | tag,
		.remote_addr = IOVA,
		.bind = { .length = length, .access = WRITABLE },
	};

	return IN_SOFTIRQ(sluice_key_register(&f->domain, &wqe));
}

static void a_key_gives_exactly_its_range_and_rights(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct sluice_domain stranger = { .keys = &f->keys, .pd = &f->pd + 1 };
	u32 key = f->fixed->key;

	KUNIT_EXPECT_TRUE(test, allowed(&f->domain, key, IOVA, SIZE, WRITABLE));
	KUNIT_EXPECT_TRUE(test, allowed(&f->domain, key, IOVA + SIZE - 1, 1, 0));
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, key, IOVA - 1, 1, 0));
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, key, IOVA + 1, SIZE, 0));
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, key, U64_MAX, IOVA + 2, 0));
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, key, IOVA, 1, IB_ACCESS_REMOTE_READ));
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, key ^ 1, IOVA, 1, 0));
	KUNIT_EXPECT_FALSE(test, allowed(&stranger, key, IOVA, 1, 0));
	KUNIT_EXPECT_EQ(test, IN_SOFTIRQ(sluice_key_invalidate(&f->domain, key)), -EINVAL);
}

static void the_dma_key_is_local_and_the_kernels(struct kunit *test)
{
	struct fixture *f = test->priv;
	u64 addr = (uintptr_t)f->memory;

	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, SLUICE_DMA_LKEY, addr, 1, 0));
	f->domain.kernel = true;
	KUNIT_EXPECT_TRUE(test, allowed(&f->domain, SLUICE_DMA_LKEY, addr, 1, 0));
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, SLUICE_DMA_LKEY, addr, 1,
					 IB_ACCESS_REMOTE_READ));
}

static void stage_one(struct kunit *test, u32 offset, u32 length)
{
	struct fixture *f = test->priv;
	struct scatterlist sg;

	sg_init_table(&sg, 1);
	sg_dma_address(&sg) = (uintptr_t)f->memory + offset;
	sg_dma_len(&sg) = length;
	KUNIT_ASSERT_EQ(test, sluice_extents_stage(&f->fast->extents, &sg, 1, 0), 1);
	KUNIT_EXPECT_EQ(test, sluice_extents_next_length(&f->fast->extents), length);
}

static int first_byte(struct fixture *f, u32 key)
{
	struct sluice_sge range = { .addr = IOVA, .length = 1, .lkey = key };
	struct sluice_cursor cursor = sluice_cursor_keyed(&f->domain, &range, 0, NULL);
	u8 byte;

	return IN_SOFTIRQ(sluice_cursor_read(&cursor, &byte, 1)) ?: byte;
}

static void staging_leaves_the_live_registration_alone(struct kunit *test)
{
	struct fixture *f = test->priv;
	u32 key = f->fast->index << 8;

	f->memory[0] = 11;
	f->memory[100] = 22;
	KUNIT_EXPECT_EQ(test, register_fast(f, 1, 0), -EINVAL);
	stage_one(test, 0, 10);
	KUNIT_EXPECT_EQ(test, register_fast(f, 1, 11), -EINVAL);
	KUNIT_EXPECT_EQ(test, register_fast(f, 1, 10), 0);

	stage_one(test, 100, 10);
	KUNIT_EXPECT_EQ(test, first_byte(f, key | 1), 11);
	KUNIT_EXPECT_EQ(test, register_fast(f, 2, 10), -EINVAL);
	KUNIT_EXPECT_EQ(test, IN_SOFTIRQ(sluice_key_invalidate(&f->domain, key | 2)), -EINVAL);
	KUNIT_EXPECT_EQ(test, IN_SOFTIRQ(sluice_key_invalidate(&f->domain, key | 1)), 0);
	KUNIT_EXPECT_EQ(test, first_byte(f, key | 1), -EFAULT);

	KUNIT_EXPECT_EQ(test, register_fast(f, 2, 10), 0);
	KUNIT_EXPECT_EQ(test, first_byte(f, key | 1), -EFAULT);
	KUNIT_EXPECT_EQ(test, first_byte(f, key | 2), 22);
}

static void a_window_serves_its_qp_and_holds_its_mr(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct sluice_domain other_qp = f->domain;
	u32 key = f->window->index << 8 | 9;
	struct sluice_send_wqe wqe = {
		.opcode = SLUICE_WQE_BIND_MW2,
		.rkey = key,
		.remote_addr = IOVA + 8,
		.bind = { 16, key, f->fixed->key, IB_ACCESS_REMOTE_READ },
	};

	other_qp.qp_id++;
	KUNIT_ASSERT_EQ(test, IN_SOFTIRQ(sluice_key_bind(&f->domain, &wqe)), 0);
	KUNIT_EXPECT_EQ(test, IN_SOFTIRQ(sluice_key_bind(&f->domain, &wqe)), -EINVAL);
	KUNIT_EXPECT_TRUE(test, allowed(&f->domain, key, IOVA + 8, 16, IB_ACCESS_REMOTE_READ));
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, key, IOVA + 8, 17, IB_ACCESS_REMOTE_READ));
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, key, IOVA + 8, 16, 0));
	KUNIT_EXPECT_FALSE(test, allowed(&other_qp, key, IOVA + 8, 16, IB_ACCESS_REMOTE_READ));
	KUNIT_ASSERT_EQ(test, sluice_region_destroy(&f->keys, f->fixed), -EBUSY);
	KUNIT_EXPECT_TRUE(test, allowed(&f->domain, f->fixed->key, IOVA, 1, 0));

	KUNIT_EXPECT_EQ(test, IN_SOFTIRQ(sluice_key_invalidate(&f->domain, key)), 0);
	KUNIT_EXPECT_FALSE(test, allowed(&f->domain, key, IOVA + 8, 16, IB_ACCESS_REMOTE_READ));
	KUNIT_EXPECT_EQ(test, atomic_read(&f->fixed->windows), 0);
}

/*
 * Gather from SGEs, some empty, in the upper half of the memory, and scatter into
 * a fast region made of pieces of the lower half, in random steps from a random
 * offset. The result must be that of a plain copy.
 */
static void copy_once(struct kunit *test, struct rnd_state *random, u8 *expected)
{
	enum { SLOT = SIZE / 2 / PIECES };
	struct fixture *f = test->priv;
	struct sluice_sge sges[PIECES], whole;
	struct scatterlist sg[PIECES];
	struct sluice_seam sent = {}, placed = {};
	struct sluice_cursor from, to;
	u32 i, done, skip, total = 0;

	prandom_bytes_state(random, f->memory, SIZE);
	memcpy(expected, f->memory, SIZE);
	sg_init_table(sg, PIECES);
	for (i = 0; i < PIECES; i++) {
		u32 length = prandom_u32_state(random) % 4 ? prandom_u32_state(random) % SLOT : 0;

		sges[i] = (struct sluice_sge){ IOVA + SIZE / 2 + i * SLOT, length, f->fixed->key };
		sg_dma_address(&sg[PIECES - 1 - i]) = (uintptr_t)f->memory + i * SLOT;
		sg_dma_len(&sg[PIECES - 1 - i]) = length;
		total += length;
	}
	KUNIT_ASSERT_EQ(test, sluice_extents_stage(&f->fast->extents, sg, PIECES, 0), PIECES);
	KUNIT_ASSERT_EQ(test, register_fast(f, 0, total), 0);

	skip = prandom_u32_state(random) % (total / 8 + 1);
	for (done = 0; done < total; done++) {
		u32 source = done, target = done, s = 0, t = 0;

		for (; source >= sges[s].length; s++)
			source -= sges[s].length;
		for (; target >= sg_dma_len(&sg[t]); t++)
			target -= sg_dma_len(&sg[t]);
		if (done >= skip)
			expected[(PIECES - 1 - t) * SLOT + target] =
				expected[SIZE / 2 + s * SLOT + source];
	}

	whole = (struct sluice_sge){ IOVA, total, f->fast->key };
	from = sluice_cursor_keyed(&f->domain, sges, 0, NULL);
	sluice_cursor_frame(&from, total, SZ_256, &sent);
	from.seam = &sent;
	sluice_cursor_skip(&from, skip);
	for (done = skip; done < total; done += i) {
		u32 following;
		int err;

		i = 1 + prandom_u32_state(random) % (total - done);
		following = total - done - i;
		if (following && (i & 1))
			following = SLUICE_MORE_TO_COME;
		to = sluice_cursor_keyed(&f->domain, &whole, IB_ACCESS_REMOTE_WRITE, NULL);
		sluice_cursor_skip(&to, done);
		err = IN_SOFTIRQ(sluice_cursor_place(&to, &from, i, following, &placed));
		KUNIT_ASSERT_EQ(test, err, 0);
	}
	KUNIT_ASSERT_EQ(test, memcmp(f->memory, expected, SIZE), 0);
	KUNIT_ASSERT_EQ(test, IN_SOFTIRQ(sluice_key_invalidate(&f->domain, whole.lkey)), 0);
}

static void any_split_copies_the_same_bytes(struct kunit *test)
{
	u8 *expected = kunit_kmalloc(test, SIZE, GFP_KERNEL);
	struct rnd_state random;
	int round;

	KUNIT_ASSERT_NOT_NULL(test, expected);
	prandom_seed_state(&random, 3);
	for (round = 0; round < 20; round++)
		copy_once(test, &random, expected);
}

static void a_cursor_rewinds_across_its_ranges(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct sluice_sge ranges[4];
	struct rnd_state random;
	u8 first[64], again[64];
	int round, i;

	prandom_seed_state(&random, 17);
	prandom_bytes_state(&random, f->memory, SZ_4K);
	for (round = 0; round < 500; round++) {
		struct sluice_cursor cursor = sluice_cursor_keyed(&f->domain, ranges, 0, NULL);
		u32 total = 0, start, length, mark;

		for (i = 0; i < ARRAY_SIZE(ranges); i++) {
			length = prandom_u32_state(&random) % 16 + !i;
			ranges[i] = (struct sluice_sge){ IOVA + 100 * i, length, f->fixed->key };
			total += length;
		}
		start = prandom_u32_state(&random) % total;
		length = 1 + prandom_u32_state(&random) % (total - start);

		sluice_cursor_skip(&cursor, start);
		mark = cursor.beyond;
		KUNIT_ASSERT_EQ(test, IN_SOFTIRQ(sluice_cursor_read(&cursor, first, length)), 0);
		sluice_cursor_rewind(&cursor, mark);
		KUNIT_ASSERT_EQ(test, IN_SOFTIRQ(sluice_cursor_read(&cursor, again, length)), 0);
		KUNIT_ASSERT_EQ(test, memcmp(first, again, length), 0);
	}
}

static void a_fault_marks_its_own_cursor(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct sluice_sge good = { IOVA, 8, f->fixed->key };
	struct sluice_sge bad = { IOVA + SIZE - 4, 8, good.lkey };
	struct sluice_cursor from = sluice_cursor_keyed(&f->domain, &good, 0, NULL);
	struct sluice_cursor to = sluice_cursor_keyed(&f->domain, &bad, IB_ACCESS_LOCAL_WRITE,
						      NULL);
	struct sluice_seam seam = {};

	memset(f->memory, 0xff, 8);
	KUNIT_EXPECT_EQ(test, IN_SOFTIRQ(sluice_cursor_place(&to, &from, 4, 0, &seam)), -EFAULT);
	KUNIT_EXPECT_TRUE(test, to.faulted);
	KUNIT_EXPECT_FALSE(test, from.faulted);
	KUNIT_EXPECT_NULL(test, memchr_inv(f->memory + 8, 0, SIZE - 8));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_key_gives_exactly_its_range_and_rights),
	KUNIT_CASE(the_dma_key_is_local_and_the_kernels),
	KUNIT_CASE(staging_leaves_the_live_registration_alone),
	KUNIT_CASE(a_window_serves_its_qp_and_holds_its_mr),
	KUNIT_CASE(any_split_copies_the_same_bytes),
	KUNIT_CASE(a_cursor_rewinds_across_its_ranges),
	KUNIT_CASE(a_fault_marks_its_own_cursor),
	{}
};

static struct kunit_suite suite = {
	.name = "sluice-memory",
	.init = set_up,
	.exit = tear_down,
	.test_cases = cases,
};

kunit_test_suite(suite);
