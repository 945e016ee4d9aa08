// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The target's pure decisions: whom it admits and where, and what it asks of a PI offload. */
#include <kunit/test.h>

#include "connect.h"
#include "device.h"
#include "pi.h"

/* InfiniBand and RoCE pad private data, so no host on those can show this. */
static void short_private_data_is_rejected(struct kunit *test)
{
	struct nvme_rdma_cm_req data = { .hrqsize = cpu_to_le16(32), .hsqsize = cpu_to_le16(31) };
	struct rdma_conn_param request = { .private_data_len = sizeof(data), .initiator_depth = 1 };

	KUNIT_EXPECT_EQ(test, nvs_connect_check(&request), NVME_RDMA_CM_INVALID_LEN);
	request.private_data = &data;
	KUNIT_EXPECT_EQ(test, nvs_connect_check(&request), 0);
	request.private_data_len--;
	KUNIT_EXPECT_EQ(test, nvs_connect_check(&request), NVME_RDMA_CM_INVALID_LEN);
}

static void queues_go_to_the_least_loaded_vector_with_room(struct kunit *test)
{
	struct nvs_vector *first, *second;
	struct nvs_device *device;

	device = kunit_kzalloc(test, struct_size(device, vectors, 2), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, device);
	device->vector_count = 2;
	first = &device->vectors[0];
	second = &device->vectors[1];

	first->promised = 672;
	second->promised = 608;
	KUNIT_EXPECT_PTR_EQ(test, nvs_choose_vector(device, 128, false, 2048), second);
	atomic_set(&second->counters.active, 100);
	KUNIT_EXPECT_PTR_EQ(test, nvs_choose_vector(device, 128, false, 2048), first);

	KUNIT_EXPECT_PTR_EQ(test, nvs_choose_vector(device, 128, false, 1024), second);
	second->promised = 736;
	first->promised = 736;
	KUNIT_EXPECT_NULL(test, nvs_choose_vector(device, 2, false, 1024));
	KUNIT_EXPECT_PTR_EQ(test, nvs_choose_vector(device, 32, true, 1024), first);
}

static void protection_follows_the_command(struct kunit *test)
{
	struct nvme_command sqe = {};
	struct ib_sig_attrs attrs;

	sqe.rw.control = cpu_to_le16(NVME_RW_PRINFO_PRCHK_GUARD | NVME_RW_PRINFO_PRCHK_REF);
	sqe.rw.reftag = cpu_to_le32(77);
	sqe.common.cdw15 = cpu_to_le32(0xff001234);
	nvs_pi_describe(&attrs, &sqe, NVME_NS_DPS_PI_TYPE1, 4096);
	KUNIT_EXPECT_EQ(test, attrs.check_mask, 0xcf);
	KUNIT_EXPECT_EQ(test, attrs.wire.sig_type, IB_SIG_TYPE_T10_DIF);
	KUNIT_EXPECT_EQ(test, attrs.wire.sig.dif.pi_interval, 4096);
	KUNIT_EXPECT_EQ(test, attrs.wire.sig.dif.ref_tag, 77);
	KUNIT_EXPECT_EQ(test, attrs.wire.sig.dif.app_tag, 0x1234);
	KUNIT_EXPECT_EQ(test, attrs.wire.sig.dif.apptag_check_mask, 0xff00);
	KUNIT_EXPECT_TRUE(test, attrs.wire.sig.dif.ref_remap);
	KUNIT_EXPECT_FALSE(test, attrs.wire.sig.dif.ref_escape);

	sqe.rw.control = cpu_to_le16(NVME_RW_PRINFO_PRACT | NVME_RW_PRINFO_PRCHK_APP);
	nvs_pi_describe(&attrs, &sqe, NVME_NS_DPS_PI_TYPE3, 512);
	KUNIT_EXPECT_EQ(test, attrs.check_mask, 0x30);
	KUNIT_EXPECT_EQ(test, attrs.wire.sig_type, IB_SIG_TYPE_NONE);
	KUNIT_EXPECT_EQ(test, attrs.mem.sig_type, IB_SIG_TYPE_T10_DIF);
	KUNIT_EXPECT_FALSE(test, attrs.mem.sig.dif.ref_remap);
	KUNIT_EXPECT_TRUE(test, attrs.mem.sig.dif.ref_escape);
}

struct checked_mr {
	struct ib_device device;
	struct ib_mr mr;
	struct ib_mr_status status;
};

static int report_status(struct ib_mr *mr, u32 mask, struct ib_mr_status *status)
{
	*status = container_of(mr, struct checked_mr, mr)->status;
	return 0;
}

static void protection_errors_have_their_statuses(struct kunit *test)
{
	struct checked_mr *checked = kunit_kzalloc(test, sizeof(*checked), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, checked);
	checked->mr.device = &checked->device;
	KUNIT_EXPECT_EQ(test, nvs_pi_status(&checked->mr), NVME_SC_INTERNAL);
	checked->device.ops.check_mr_status = report_status;
	KUNIT_EXPECT_EQ(test, nvs_pi_status(&checked->mr), 0);

	checked->status.fail_status = IB_MR_CHECK_SIG_STATUS;
	checked->status.sig_err.err_type = IB_SIG_BAD_GUARD;
	KUNIT_EXPECT_EQ(test, nvs_pi_status(&checked->mr), 0x282);
	checked->status.sig_err.err_type = IB_SIG_BAD_APPTAG;
	KUNIT_EXPECT_EQ(test, nvs_pi_status(&checked->mr), 0x283);
	checked->status.sig_err.err_type = IB_SIG_BAD_REFTAG;
	KUNIT_EXPECT_EQ(test, nvs_pi_status(&checked->mr), 0x284);
}

static struct kunit_case target_rules_cases[] = {
	KUNIT_CASE(short_private_data_is_rejected),
	KUNIT_CASE(queues_go_to_the_least_loaded_vector_with_room),
	KUNIT_CASE(protection_follows_the_command),
	KUNIT_CASE(protection_errors_have_their_statuses),
	{}
};

static struct kunit_suite target_rules_suite = {
	.name = "target-rules",
	.test_cases = target_rules_cases,
};

kunit_test_suite(target_rules_suite);
