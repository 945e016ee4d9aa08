// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Fast registration and invalidation, as the storage protocols use them. */
#include <linux/random.h>
#include <linux/scatterlist.h>

#include "consumer-rig.h"
#include "device.h"

#define PIECES	3
#define LENGTH	(PIECES * PAGE_SIZE)

/* The pair's b registers @mr, and a writes @source to it. */
struct scene {
	struct rig *rig;
	struct rig_pair pair;
	struct ib_mr *mr;
	struct ib_sge from;
	u8 *source;
	u32 next_id;
};

KUNIT_DEFINE_ACTION_WRAPPER(free_mr, ib_dereg_mr, struct ib_mr *);

static void scene_init(struct scene *scene, struct kunit *test)
{
	struct rig *rig = test->priv;
	struct ib_cq *cq = rig_pooled_cq(rig, 0, IB_POLL_SOFTIRQ);

	scene->rig = rig;
	scene->next_id = 100;
	scene->source = rig_buffer(rig, LENGTH, &scene->from);
	get_random_bytes(scene->source, LENGTH);
	scene->mr = ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, PIECES);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, scene->mr);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_mr, scene->mr), 0);
	scene->pair = rig_connect(rig, cq, cq, NULL, 8);
}

/* Maps new pages, last one first, under the next key. */
static u8 *map_pages(struct scene *scene)
{
	struct kunit *test = scene->rig->test;
	struct scatterlist list[PIECES];
	struct ib_sge unused;
	u8 *pages = rig_buffer(scene->rig, roundup_pow_of_two(LENGTH), &unused);
	int i;

	sg_init_table(list, PIECES);
	for (i = 0; i < PIECES; i++)
		sg_set_buf(&list[i], pages + (PIECES - 1 - i) * PAGE_SIZE, PAGE_SIZE);
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(scene->rig->ibdev, list, PIECES, DMA_FROM_DEVICE),
			PIECES);
	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(scene->mr, list, PIECES, NULL, PAGE_SIZE), PIECES);
	KUNIT_ASSERT_EQ(test, scene->mr->length, LENGTH);
	ib_update_fast_reg_key(scene->mr, ib_inc_rkey(scene->mr->rkey));
	return pages;
}

static void expect_written(struct scene *scene, const u8 *pages)
{
	int i;

	for (i = 0; i < PIECES; i++)
		KUNIT_EXPECT_EQ(scene->rig->test,
				memcmp(pages + (PIECES - 1 - i) * PAGE_SIZE,
				       scene->source + i * PAGE_SIZE, PAGE_SIZE), 0);
}

static void post_registration(struct scene *scene, u32 id)
{
	struct ib_reg_wr reg = {
		.wr = { .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED },
		.mr = scene->mr,
		.key = scene->mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};

	KUNIT_ASSERT_EQ(scene->rig->test, rig_post(scene->rig, scene->pair.b, id, &reg.wr), 0);
}

static void post_invalidation(struct scene *scene, struct ib_qp *qp, u32 id,
			      enum ib_wr_opcode opcode, u32 rkey)
{
	struct ib_send_wr wr = {
		.opcode = opcode,
		.send_flags = IB_SEND_SIGNALED,
		.ex.invalidate_rkey = rkey,
	};

	KUNIT_ASSERT_EQ(scene->rig->test, rig_post(scene->rig, qp, id, &wr), 0);
}

static void write_remotely(struct scene *scene, u64 iova, u32 rkey, enum ib_wc_status status)
{
	struct ib_rdma_wr write = {
		.wr = {
			.sg_list = &scene->from,
			.num_sge = 1,
			.opcode = IB_WR_RDMA_WRITE,
			.send_flags = IB_SEND_SIGNALED,
		},
		.remote_addr = iova,
		.rkey = rkey,
	};
	u32 id = scene->next_id++;

	KUNIT_ASSERT_EQ(scene->rig->test, rig_post(scene->rig, scene->pair.a, id, &write.wr), 0);
	rig_expect(scene->rig, id, status);
}

static u8 *register_and_write(struct scene *scene)
{
	u8 *pages = map_pages(scene);

	post_registration(scene, 0);
	KUNIT_EXPECT_EQ(scene->rig->test, rig_expect(scene->rig, 0, IB_WC_SUCCESS)->wc.opcode,
			IB_WC_REG_MR);
	write_remotely(scene, scene->mr->iova, scene->mr->rkey, IB_WC_SUCCESS);
	expect_written(scene, pages);
	memset(pages, 0, LENGTH);
	return pages;
}

static void expect_revoked(struct scene *scene, const u8 *pages)
{
	write_remotely(scene, scene->mr->iova, scene->mr->rkey, IB_WC_REM_ACCESS_ERR);
	KUNIT_EXPECT_NULL(scene->rig->test, memchr_inv(pages, 0, LENGTH));
}

static void a_mapping_grants_nothing_until_registered(struct kunit *test)
{
	struct scene scene;

	scene_init(&scene, test);
	expect_revoked(&scene, map_pages(&scene));
}

static void local_invalidation_revokes_the_key(struct kunit *test)
{
	struct scene scene;
	u8 *pages;

	scene_init(&scene, test);
	pages = register_and_write(&scene);
	post_invalidation(&scene, scene.pair.b, 1, IB_WR_LOCAL_INV, scene.mr->rkey);
	KUNIT_EXPECT_EQ(test, rig_expect(scene.rig, 1, IB_WC_SUCCESS)->wc.opcode, IB_WC_LOCAL_INV);
	expect_revoked(&scene, pages);
}

static void remote_invalidation_revokes_the_key(struct kunit *test)
{
	const struct ib_wc *wc;
	struct scene scene;
	u8 *pages;

	scene_init(&scene, test);
	pages = register_and_write(&scene);
	KUNIT_ASSERT_EQ(test, rig_receive(scene.rig, scene.pair.b, 1, NULL), 0);
	post_invalidation(&scene, scene.pair.a, 2, IB_WR_SEND_WITH_INV, scene.mr->rkey);
	wc = &rig_expect(scene.rig, 1, IB_WC_SUCCESS)->wc;
	KUNIT_EXPECT_TRUE(test, wc->wc_flags & IB_WC_WITH_INVALIDATE);
	KUNIT_EXPECT_EQ(test, wc->ex.invalidate_rkey, scene.mr->rkey);
	expect_revoked(&scene, pages);
}

static void the_old_key_keeps_its_pages_while_new_ones_are_mapped(struct kunit *test)
{
	struct scene scene;
	u8 *old, *new;
	u64 iova;
	u32 rkey;

	scene_init(&scene, test);
	old = register_and_write(&scene);
	iova = scene.mr->iova;
	rkey = scene.mr->rkey;
	new = map_pages(&scene);
	write_remotely(&scene, iova, rkey, IB_WC_SUCCESS);
	expect_written(&scene, old);
	KUNIT_EXPECT_NULL(test, memchr_inv(new, 0, LENGTH));
}

/* A valid region cannot be registered again, nor the old key invalidated once there is a new. */
static void rnr_retries_repeat_no_registration_or_invalidation(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct sluice_device *dev = to_sluice(rig->ibdev);
	struct scene scene;
	u32 old_key, id;
	u8 *pages;
	u64 naks;

	scene_init(&scene, test);
	pages = map_pages(&scene);
	old_key = scene.mr->rkey;
	KUNIT_ASSERT_EQ(test, rig_send(rig, scene.pair.b, 1, NULL, IB_SEND_SIGNALED), 0);
	post_registration(&scene, 2);
	KUNIT_ASSERT_EQ(test, rig_send(rig, scene.pair.b, 3, NULL, IB_SEND_SIGNALED), 0);
	post_invalidation(&scene, scene.pair.b, 4, IB_WR_LOCAL_INV, old_key);
	ib_update_fast_reg_key(scene.mr, ib_inc_rkey(old_key));
	post_registration(&scene, 5);
	KUNIT_ASSERT_EQ(test, rig_send(rig, scene.pair.b, 6, NULL, IB_SEND_SIGNALED), 0);

	for (id = 10; id < 13; id++) {
		naks = sluice_counter_read(dev, SLUICE_RNR_NAKS_SENT);
		rig_await(rig, sluice_counter_read(dev, SLUICE_RNR_NAKS_SENT) >= naks + 3);
		KUNIT_ASSERT_EQ(test, rig_receive(rig, scene.pair.a, id, NULL), 0);
	}
	rig_expect_run(rig, 1, 6, IB_WC_SUCCESS);
	write_remotely(&scene, scene.mr->iova, scene.mr->rkey, IB_WC_SUCCESS);
	expect_written(&scene, pages);
	write_remotely(&scene, scene.mr->iova, old_key, IB_WC_REM_ACCESS_ERR);
}

static struct kunit_case consumer_keys_cases[] = {
	KUNIT_CASE_PARAM(a_mapping_grants_nothing_until_registered, rig_links),
	KUNIT_CASE_PARAM(local_invalidation_revokes_the_key, rig_links),
	KUNIT_CASE_PARAM(remote_invalidation_revokes_the_key, rig_links),
	KUNIT_CASE_PARAM(the_old_key_keeps_its_pages_while_new_ones_are_mapped, rig_links),
	KUNIT_CASE_PARAM(rnr_retries_repeat_no_registration_or_invalidation, rig_links),
	{}
};

static struct kunit_suite consumer_keys_suite = {
	.name = "sluice-consumer-keys",
	.init = rig_init,
	.test_cases = consumer_keys_cases,
};

kunit_test_suite(consumer_keys_suite);
