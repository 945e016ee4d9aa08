// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The send loop, on a link whose script loses, repeats, refuses and holds up packets. */
#include <linux/netfilter_ipv4.h>
#include <linux/prandom.h>
#include <linux/scatterlist.h>
#include <linux/udp.h>
#include <net/ip.h>

#include "consumer-rig.h"
#include "device.h"

#define MESSAGES	48
#define SLOT		SZ_64K

enum fate { PASS, LOSE, REPEAT, REFUSE, HOLD, FATES };

/**
 * struct script - a link at the end of the IP stack
 * @hook: takes each skb for the RoCE port
 * @lock: protects the rest
 * @random: chooses the fates
 * @percent: the chance of each; what is left passes
 * @met: how many skbs have met each
 * @held: those that are held up, and so still count as their sender's
 * @output: sends one on
 */
struct script {
	struct nf_hook_ops hook;
	spinlock_t lock; /* see above */
	struct rnd_state random;
	u32 percent[FATES];
	u32 met[FATES];
	struct sk_buff_head held;
	int (*output)(struct net *net, struct sock *sk, struct sk_buff *skb);
};

/* The pair's a has @local, and its b @remote, which is registered as @mr. */
struct stage {
	struct rig *rig;
	struct rig_pair pair;
	struct script *script;
	struct ib_sge local_sge, remote_sge;
	u8 *local, *remote;
	struct ib_mr *mr;
};

static void release_held(struct script *script)
{
	struct sk_buff *skb;

	while ((skb = skb_dequeue(&script->held)))
		script->output(&init_net, NULL, skb);
}

static enum fate draw_fate(struct script *script)
{
	enum fate fate = FATES;
	int roll;

	guard(spinlock_bh)(&script->lock);
	roll = prandom_u32_state(&script->random) % 100;
	while (--fate != PASS && roll >= script->percent[fate])
		roll -= script->percent[fate];
	script->met[fate]++;
	return fate;
}

static unsigned int follow_script(void *priv, struct sk_buff *skb,
				  const struct nf_hook_state *state)
{
	struct script *script = priv;
	struct sk_buff *copy;

	if (ip_hdr(skb)->protocol != IPPROTO_UDP ||
	    udp_hdr(skb)->dest != cpu_to_be16(ROCE_V2_UDP_DPORT))
		return NF_ACCEPT;

	script->output = state->okfn;
	switch (draw_fate(script)) {
	case LOSE:
		kfree_skb(skb);
		return NF_STOLEN;
	case REFUSE:
		return NF_DROP_ERR(-ENOBUFS);
	case HOLD:
		skb_queue_tail(&script->held, skb);
		return NF_STOLEN;
	case REPEAT:
		copy = skb_copy(skb, GFP_ATOMIC);
		if (copy)
			state->okfn(state->net, NULL, copy);
		fallthrough;
	default:
		return NF_ACCEPT;
	}
}

static void end_script(void *script)
{
	nf_unregister_net_hook(&init_net, &((struct script *)script)->hook);
	synchronize_net();
	skb_queue_purge(&((struct script *)script)->held);
}

static void set_chance(struct script *script, enum fate fate, u32 percent)
{
	guard(spinlock_bh)(&script->lock);
	script->percent[fate] = percent;
}

static struct script *start_script(struct kunit *test)
{
	struct script *script = kunit_kzalloc(test, sizeof(*script), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, script);
	spin_lock_init(&script->lock);
	skb_queue_head_init(&script->held);
	prandom_seed_state(&script->random, 1);
	script->hook = (struct nf_hook_ops){
		.hook = follow_script, .priv = script, .pf = NFPROTO_IPV4,
		.hooknum = NF_INET_POST_ROUTING, .priority = NF_IP_PRI_LAST,
	};
	KUNIT_ASSERT_EQ(test, nf_register_net_hook(&init_net, &script->hook), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, end_script, script), 0);
	return script;
}

KUNIT_DEFINE_ACTION_WRAPPER(deregister, ib_dereg_mr, struct ib_mr *);

static void register_remote(struct kunit *test, struct stage *stage)
{
	struct ib_reg_wr reg = {
		.wr = { .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED },
		.mr = stage->mr,
		.key = stage->mr->rkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ,
	};
	struct scatterlist list;

	sg_init_one(&list, stage->remote, stage->remote_sge.length);
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(stage->rig->ibdev, &list, 1, DMA_BIDIRECTIONAL), 1);
	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(stage->mr, &list, 1, NULL, PAGE_SIZE), 1);
	KUNIT_ASSERT_EQ(test, rig_post(stage->rig, stage->pair.b, RIG_IDS - 1, &reg.wr), 0);
	rig_expect(stage->rig, RIG_IDS - 1, IB_WC_SUCCESS);
}

static void set_stage(struct kunit *test, struct stage *stage, u8 timeout)
{
	struct rig *rig = test->priv;
	struct ib_cq *cq = rig_pooled_cq(rig, 0, IB_POLL_SOFTIRQ);

	stage->rig = rig;
	stage->local = rig_buffer(rig, MESSAGES * SLOT, &stage->local_sge);
	stage->remote = rig_buffer(rig, MESSAGES * SLOT, &stage->remote_sge);
	stage->mr = ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, 1);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, stage->mr);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, deregister, stage->mr), 0);
	rig->timeout = timeout;
	stage->pair = rig_connect(rig, cq, cq, NULL, MESSAGES);
	register_remote(test, stage);
	stage->script = start_script(test);
}

static u64 count_of(const struct stage *stage, enum sluice_counter counter)
{
	return sluice_counter_read(to_sluice(stage->rig->ibdev), counter);
}

/* Message @id moves new bytes between the two slots of that number. */
static void post_message(struct stage *stage, u32 id, enum ib_wr_opcode opcode, u32 length)
{
	struct ib_sge own = stage->local_sge, other = stage->remote_sge;
	struct ib_rdma_wr rdma = {
		.wr = {
			.opcode = opcode, .sg_list = &own, .num_sge = 1,
			.send_flags = IB_SEND_SIGNALED,
		},
		.remote_addr = stage->mr->iova + id * SLOT,
		.rkey = stage->mr->rkey,
	};
	u8 *source = opcode == IB_WR_RDMA_READ ? stage->remote : stage->local;
	struct kunit *test = stage->rig->test;
	u32 i;

	for (i = 0; i < length; i += 61)
		source[id * SLOT + i] = (id + i) | 1;
	own.addr += id * SLOT;
	own.length = length;
	other.addr += id * SLOT;
	other.length = SLOT;
	if (opcode == IB_WR_SEND)
		KUNIT_ASSERT_EQ(test,
				rig_receive(stage->rig, stage->pair.b, MESSAGES + id, &other), 0);
	KUNIT_ASSERT_EQ(test, rig_post(stage->rig, stage->pair.a, id, &rdma.wr), 0);
}

static void expect_messages(struct stage *stage, u32 count)
{
	rig_expect_run(stage->rig, 0, count, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(stage->rig->test, memcmp(stage->local, stage->remote, count * SLOT), 0);
}

/* One message in eight is longer than the first window. */
static void run_mixture(struct stage *stage)
{
	static const enum ib_wr_opcode opcodes[] = {
		IB_WR_SEND, IB_WR_RDMA_WRITE, IB_WR_RDMA_READ,
	};
	struct rnd_state random;
	u32 id;

	prandom_seed_state(&random, 2);
	for (id = 0; id < MESSAGES; id++)
		post_message(stage, id, opcodes[id % ARRAY_SIZE(opcodes)],
			     id % 8 == 7 ? SLOT - id : prandom_u32_state(&random) % SZ_4K);
	expect_messages(stage, MESSAGES);
	for (id = 0; id < MESSAGES; id += ARRAY_SIZE(opcodes))
		rig_expect(stage->rig, MESSAGES + id, IB_WC_SUCCESS);
}

static void every_message_arrives_once_whatever_the_link_does(struct kunit *test)
{
	struct stage stage;
	enum fate fate;

	set_stage(test, &stage, 16);
	for (fate = LOSE; fate < HOLD; fate++)
		set_chance(stage.script, fate, 5);
	run_mixture(&stage);
	for (fate = PASS; fate < HOLD; fate++)
		KUNIT_EXPECT_GT(test, stage.script->met[fate], 0);
	KUNIT_EXPECT_GT(test, count_of(&stage, SLUICE_RETRANSMITS), 0);
}

/* With a timeout of 0 nothing is sent again, so one packet that is left out would hang this. */
static void a_link_that_often_has_no_room_loses_nothing(struct kunit *test)
{
	struct stage stage;

	set_stage(test, &stage, 0);
	set_chance(stage.script, REFUSE, 10);
	run_mixture(&stage);
	KUNIT_EXPECT_GT(test, count_of(&stage, SLUICE_TX_PAUSES), 0);
}

static void a_link_that_stalls_costs_no_retry(struct kunit *test)
{
	struct stage stage;

	/* All retries together would take a third of the stall. */
	set_stage(test, &stage, 12);
	set_chance(stage.script, HOLD, 100);
	post_message(&stage, 0, IB_WR_RDMA_WRITE, SZ_4K);
	post_message(&stage, 1, IB_WR_RDMA_READ, SZ_4K);
	msleep(600);
	KUNIT_EXPECT_EQ(test, count_of(&stage, SLUICE_ACK_TIMEOUTS), 0);
	KUNIT_EXPECT_EQ(test, count_of(&stage, SLUICE_RETRANSMITS), 0);

	set_chance(stage.script, HOLD, 0);
	local_bh_disable();
	release_held(stage.script);
	local_bh_enable();
	expect_messages(&stage, 2);
}

/* The request passes, and the link has no room for the first copies of its answer. */
static void refuse_answer(struct stage *stage)
{
	set_chance(stage->script, HOLD, 100);
	post_message(stage, 0, IB_WR_RDMA_WRITE, 8);
	set_chance(stage->script, HOLD, 0);
	set_chance(stage->script, REFUSE, 100);
	local_bh_disable();
	release_held(stage->script);
	local_bh_enable();
	rig_await(stage->rig, READ_ONCE(stage->script->met[REFUSE]));
	set_chance(stage->script, REFUSE, 0);
}

static void a_fatal_nak_that_finds_no_room_is_sent_later(struct kunit *test)
{
	struct stage stage;

	set_stage(test, &stage, 0);
	stage.mr->iova -= SLOT;
	refuse_answer(&stage);
	rig_expect(stage.rig, 0, IB_WC_REM_ACCESS_ERR);
	KUNIT_EXPECT_EQ(test, count_of(&stage, SLUICE_ERROR_NAKS_SENT), 1);
}

static void an_ack_that_finds_no_room_leaves_before_its_qp_goes(struct kunit *test)
{
	struct stage stage;

	set_stage(test, &stage, 0);
	refuse_answer(&stage);
	rig_destroy_qp(stage.rig, stage.pair.b);
	expect_messages(&stage, 1);
}

static void expect_retries_to_run_out(struct kunit *test, enum fate fate)
{
	struct stage stage;

	set_stage(test, &stage, 12);
	set_chance(stage.script, fate, 100);
	post_message(&stage, 0, IB_WR_RDMA_WRITE, SLOT);
	rig_expect(stage.rig, 0, IB_WC_RETRY_EXC_ERR);
	KUNIT_EXPECT_EQ(test, count_of(&stage, SLUICE_ACK_TIMEOUTS), 8);
}

static void a_link_that_loses_everything_fails_the_qp(struct kunit *test)
{
	expect_retries_to_run_out(test, LOSE);
}

static void a_link_that_refuses_everything_fails_the_qp(struct kunit *test)
{
	expect_retries_to_run_out(test, REFUSE);
}

static void a_link_that_stalls_for_ever_fails_the_qp(struct kunit *test)
{
	expect_retries_to_run_out(test, HOLD);
}

static const struct sluice_settings wires[] = { { .gso = false }, { .gso = true } };

static void name_wire(const struct sluice_settings *wire, char *name)
{
	strscpy(name, wire->gso ? "aggregates" : "packets", KUNIT_PARAM_DESC_SIZE);
}

KUNIT_ARRAY_PARAM(wire, wires, name_wire);

static const void *one_wire(const void *previous, char *name)
{
	return previous ? NULL : wire_gen_params(NULL, name);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(every_message_arrives_once_whatever_the_link_does, wire_gen_params),
	KUNIT_CASE_PARAM(a_link_that_often_has_no_room_loses_nothing, wire_gen_params),
	KUNIT_CASE_PARAM(a_link_that_stalls_costs_no_retry, wire_gen_params),
	KUNIT_CASE_PARAM(a_fatal_nak_that_finds_no_room_is_sent_later, one_wire),
	KUNIT_CASE_PARAM(an_ack_that_finds_no_room_leaves_before_its_qp_goes, one_wire),
	KUNIT_CASE_PARAM(a_link_that_loses_everything_fails_the_qp, wire_gen_params),
	KUNIT_CASE_PARAM(a_link_that_refuses_everything_fails_the_qp, wire_gen_params),
	KUNIT_CASE_PARAM(a_link_that_stalls_for_ever_fails_the_qp, one_wire),
	{}
};

static struct kunit_suite suite = {
	.name = "sluice-send-loop", .init = rig_init, .test_cases = cases,
};

kunit_test_suite(suite);
