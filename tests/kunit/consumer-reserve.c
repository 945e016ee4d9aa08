// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "consumer-rig.h"
#include "device.h"

static const union ib_gid group = { .raw = { 0xff, 0x0e, 1 } };

static void take_all(struct sluice_device *dev, enum sluice_object object, bool kernel)
{
	atomic_set(&dev->objects[kernel][object], sluice_object_limit(dev, object));
}

static void make_a_handle(struct rig *rig, bool for_umad)
{
	struct rdma_ah_attr attr = { .type = RDMA_AH_ATTR_TYPE_ROCE }, answer;
	struct ib_ah *ah;

	rdma_ah_set_port_num(&attr, 1);
	rdma_ah_set_grh(&attr, NULL, 0, 0, 64, 0);
	attr.grh.dgid = group;
	ah = for_umad ? rdma_create_user_ah(rig->pd, &attr, NULL) :
			rdma_create_ah(rig->pd, &attr, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, ah);
	KUNIT_EXPECT_EQ(rig->test, rdma_query_ah(ah, &answer), 0);
	KUNIT_EXPECT_MEMEQ(rig->test, &answer.grh.dgid, &group, sizeof(group));
	rdma_destroy_ah(ah, RDMA_DESTROY_AH_SLEEPABLE);
}

static void make_an_attachment(struct rig *rig, struct ib_pd *pd, struct ib_cq *cq,
			       struct ib_srq *srq)
{
	struct ib_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .srq = srq, .cap = { 1, 1, 1, 1 },
		.qp_type = IB_QPT_UD,
	};
	struct ib_qp *qp = ib_create_qp(pd, &init);
	union ib_gid gid = group;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, qp);
	KUNIT_EXPECT_EQ(rig->test, ib_attach_mcast(qp, &gid, 0), 0);
	KUNIT_EXPECT_EQ(rig->test, ib_detach_mcast(qp, &gid, 0), 0);
	ib_destroy_qp(qp);
}

static void make_one_of_each(struct rig *rig)
{
	struct ib_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ib_srq *srq;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_mr *mr;

	pd = ib_alloc_pd(rig->ibdev, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, pd);
	cq = ib_alloc_cq(rig->ibdev, NULL, 1, 0, IB_POLL_DIRECT);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, cq);
	srq = ib_create_srq(pd, &init);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, srq);
	mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, 1);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(rig->test, mr);

	make_an_attachment(rig, pd, cq, srq);
	make_a_handle(rig, false);
	make_a_handle(rig, true);

	ib_dereg_mr(mr);
	ib_destroy_srq(srq);
	ib_free_cq(cq);
	ib_dealloc_pd(pd);
}

static void programs_leave_the_kernel_its_own(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct sluice_device *dev = to_sluice(rig->ibdev);
	atomic_t before[ARRAY_SIZE(dev->objects)][SLUICE_OBJECTS];
	int object;

	for (object = 0; object < SLUICE_OBJECTS; object++) {
		take_all(dev, object, false);
		KUNIT_EXPECT_EQ(test, sluice_object_charge(dev, object, false), -ENOMEM);
	}
	memcpy(before, dev->objects, sizeof(before));
	make_one_of_each(rig);
	KUNIT_EXPECT_MEMEQ(test, before, dev->objects, sizeof(before));
}

static void max_srq_holds_for_the_kernel_too(struct kunit *test)
{
	struct ib_srq_init_attr init = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct rig *rig = test->priv;
	int i;

	for (i = 0; i < rig->ibdev->attrs.max_srq; i++)
		rig_srq(rig, 1);
	KUNIT_EXPECT_EQ(test, PTR_ERR(ib_create_srq(rig->pd, &init)), -ENOMEM);
}

static void mads_never_run_out_of_handles(struct kunit *test)
{
	struct rig *rig = test->priv;

	take_all(to_sluice(rig->ibdev), SLUICE_OBJECT_AH, true);
	make_a_handle(rig, false);
	make_a_handle(rig, true);
}

static struct kunit_case consumer_reserve_cases[] = {
	KUNIT_CASE_PARAM(programs_leave_the_kernel_its_own, rig_links),
	KUNIT_CASE_PARAM(max_srq_holds_for_the_kernel_too, rig_links),
	KUNIT_CASE_PARAM(mads_never_run_out_of_handles, rig_links),
	{}
};

static struct kunit_suite consumer_reserve_suite = {
	.name = "sluice-consumer-reserve",
	.init = rig_init,
	.test_cases = consumer_reserve_cases,
};

kunit_test_suite(consumer_reserve_suite);
