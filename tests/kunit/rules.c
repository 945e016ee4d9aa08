// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The transport's tables and arithmetic: QP states, PSNs and the form of a WQE. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "limits.h"
#include "transport/psn.h"
#include "transport/state.h"
#include "transport/wqe.h"

static void each_state_permits_what_the_specification_says(struct kunit *test)
{
	enum ib_qp_state state;

	for (state = IB_QPS_RESET; state <= IB_QPS_ERR; state++) {
		bool running = state == IB_QPS_RTS || state == IB_QPS_SQD;
		bool failed = state == IB_QPS_SQE || state == IB_QPS_ERR;

		KUNIT_EXPECT_EQ(test, sluice_state_permits(state, SLUICE_POST_RECV),
				state != IB_QPS_RESET);
		KUNIT_EXPECT_EQ(test, sluice_state_permits(state, SLUICE_POST_SEND),
				running || failed);
		KUNIT_EXPECT_EQ(test, sluice_state_permits(state, SLUICE_RESPOND),
				running || state == IB_QPS_RTR || state == IB_QPS_SQE);
		KUNIT_EXPECT_EQ(test, sluice_state_permits(state, SLUICE_TRANSMIT), running);
		KUNIT_EXPECT_EQ(test, sluice_state_permits(state, SLUICE_FETCH),
				state == IB_QPS_RTS);
		KUNIT_EXPECT_EQ(test, sluice_state_permits(state, SLUICE_FLUSH_SENDS), failed);
		KUNIT_EXPECT_EQ(test, sluice_state_permits(state, SLUICE_FLUSH_RECVS),
				state == IB_QPS_ERR);
	}
}

static void psns_survive_both_wraps(struct kunit *test)
{
	static const u32 edges[] = { 0, SLUICE_PSN_MASK, S32_MAX, U32_MAX };
	struct rnd_state random;
	int i;

	prandom_seed_state(&random, 2);
	for (i = 0; i < 4000; i++) {
		u32 near = edges[i % ARRAY_SIZE(edges)] + prandom_u32_state(&random) % 64 - 32;
		s32 distance = sign_extend32(prandom_u32_state(&random), i % 24);
		u32 psn = near + distance;

		KUNIT_ASSERT_EQ(test, sluice_psn_widen(psn & SLUICE_PSN_MASK, near), psn);
		KUNIT_ASSERT_EQ(test, sluice_psn_before(psn, near), distance < 0);
		KUNIT_ASSERT_EQ(test, sluice_psn_before(near, psn), distance > 0);
	}
}

static void a_message_takes_whole_packets(struct kunit *test)
{
	u32 mtu;

	for (mtu = 256; mtu <= SLUICE_MAX_MTU; mtu *= 2) {
		KUNIT_EXPECT_EQ(test, sluice_packets_for(0, mtu), 1);
		KUNIT_EXPECT_EQ(test, sluice_packets_for(mtu, mtu), 1);
		KUNIT_EXPECT_EQ(test, sluice_packets_for(mtu + 1, mtu), 2);
		KUNIT_EXPECT_EQ(test, sluice_packets_for(SLUICE_MAX_MESSAGE, mtu),
				SLUICE_MAX_MESSAGE / mtu);
	}
}

static void a_wqe_is_judged_by_its_form(struct kunit *test)
{
	static const struct {
		u8 service, opcode, flags;
		u16 num_sge;
		u32 each;
		int verdict;
	} rows[] = {
		{ SLUICE_RC, SLUICE_WQE_SEND, 0, 2, 5, 10 },
		{ SLUICE_RC, SLUICE_WQE_SEND, 0, 3, 5, -EINVAL },
		{ SLUICE_RC, SLUICE_WQE_SEND, 0x10, 1, 5, -EINVAL },
		{ SLUICE_RC, SLUICE_WQE_SEND, SLUICE_WQE_INLINE, 0, 32, 32 },
		{ SLUICE_RC, SLUICE_WQE_SEND, SLUICE_WQE_INLINE, 0, 33, -EINVAL },
		{ SLUICE_RC, SLUICE_WQE_READ, SLUICE_WQE_INLINE, 0, 8, -EINVAL },
		{ SLUICE_RC, SLUICE_WQE_WRITE, 0, 2, SZ_512M, SZ_1G },
		{ SLUICE_RC, SLUICE_WQE_WRITE, 0, 2, SZ_2G, -EMSGSIZE },
		{ SLUICE_RC, SLUICE_WQE_FETCH_ADD, 0, 2, 4, 8 },
		{ SLUICE_RC, SLUICE_WQE_CMP_SWAP, 0, 1, 4, -EMSGSIZE },
		{ SLUICE_RC, SLUICE_WQE_REG_MR, 0, 0, 0, -EINVAL },
		{ SLUICE_RC, 0xff, 0, 0, 0, -EINVAL },
		{ SLUICE_UC, SLUICE_WQE_WRITE_IMM, 0, 1, 8, 8 },
		{ SLUICE_UC, SLUICE_WQE_READ, 0, 1, 8, -EINVAL },
		{ SLUICE_UD, SLUICE_WQE_SEND_IMM, 0, 0, 0, 0 },
		{ SLUICE_UD, SLUICE_WQE_WRITE, 0, 1, 8, -EINVAL },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		struct sluice_wqe_limits limits = {
			.max_sge = 2, .max_inline = 32, .max_message = SLUICE_MAX_MESSAGE,
			.opcodes = sluice_wqe_opcodes(rows[i].service, false, true),
			.service = rows[i].service,
		};
		struct {
			struct sluice_send_wqe wqe;
			struct sluice_sge sge[2];
		} entry = {
			.wqe.opcode = rows[i].opcode,
			.wqe.flags = rows[i].flags,
			.wqe.num_sge = rows[i].num_sge,
			.wqe.inline_length = rows[i].each,
			.sge = { { .length = rows[i].each }, { .length = rows[i].each } },
		};

		KUNIT_EXPECT_EQ_MSG(test, sluice_wqe_check(&entry.wqe, &limits), rows[i].verdict,
				    "row %d", i);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(each_state_permits_what_the_specification_says),
	KUNIT_CASE(psns_survive_both_wraps),
	KUNIT_CASE(a_message_takes_whole_packets),
	KUNIT_CASE(a_wqe_is_judged_by_its_form),
	{}
};

static struct kunit_suite suite = { .name = "sluice-rules", .test_cases = cases };
kunit_test_suite(suite);
