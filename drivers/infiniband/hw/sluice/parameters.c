// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* `rdma link add` carries no options, so module parameters apply to the links added next. */
#include <linux/log2.h>
#include <linux/module.h>

#include "settings.h"
#include "strict/findings.h"

static struct sluice_settings next = {
	.direct = true,
	.gso = true,
	.batch = true,
	.atomics = true,
	.windows = true,
	.paging = true,
	.xrc = true,
	.uc = true,
	.cq_resize = true,
	.dm_size = SZ_1M,
	.max_srq = SLUICE_MAX_SRQ,
	.max_rd_atomic = SLUICE_MAX_RD_ATOMIC,
	.max_qp_wr = SLUICE_MAX_WR,
	.max_cqe = SLUICE_MAX_CQE,
	.max_sge = SLUICE_MAX_SGE,
	.max_inline = SLUICE_MAX_INLINE,
	.max_fast_reg_pages = SLUICE_MAX_FAST_REG_EXTENTS,
	.max_msg_size = SLUICE_MAX_MESSAGE,
	.max_mtu = SLUICE_MAX_MTU,
};

/*
 * A size that is rounded up to a power of two needs such a limit, or more would be
 * granted than is reported. The least queues and SGEs are what the core takes for its
 * MADs, and the least message is what IPoIB sends in connected mode. The least CQ holds
 * what iSER and SRP ask of the core's pool, which would make smaller ones without end.
 */
static const struct limit_range {
	unsigned int *limit;
	unsigned int least;
	unsigned int most;
	bool power_of_two;
} ranges[] = {
	{ &next.max_srq,		0,	SLUICE_MAX_SRQ },
	{ &next.max_rd_atomic,		1,	SLUICE_MAX_RD_ATOMIC,	true },
	{ &next.max_qp_wr,		512,	SLUICE_MAX_WR,		true },
	{ &next.max_cqe,		8192,	SLUICE_MAX_CQE,		true },
	{ &next.max_sge,		2,	SLUICE_MAX_SGE },
	{ &next.max_inline,		0,	SLUICE_MAX_INLINE },
	{ &next.max_fast_reg_pages,	2,	SLUICE_MAX_FAST_REG_EXTENTS },
	{ &next.max_msg_size,		SZ_64K,	SLUICE_MAX_MESSAGE },
	{ &next.max_mtu,		256,	SLUICE_MAX_MTU,		true },
};

static int set_limit(const char *text, const struct kernel_param *parameter)
{
	const struct limit_range *range = ranges;
	unsigned int value;

	while (range->limit != parameter->arg)
		range++;

	if (kstrtouint(text, 0, &value) || value < range->least || value > range->most ||
	    (range->power_of_two && !is_power_of_2(value))) {
		pr_info("%s must be a %s from %u to %u\n", parameter->name,
			range->power_of_two ? "power of two" : "number", range->least, range->most);
		return -EINVAL;
	}
	*range->limit = value;
	return 0;
}

/* These two make "limit" a type of parameter. */
static const struct kernel_param_ops param_ops_limit = {
	.set = set_limit,
	.get = param_get_uint,
};

#define param_check_limit param_check_uint

static int set_kinds(const char *text, const struct kernel_param *parameter)
{
	return sluice_finding_kinds_parse(text, parameter->arg);
}

static int get_kinds(char *text, const struct kernel_param *parameter)
{
	return sluice_finding_kinds_show(text, *(unsigned int *)parameter->arg);
}

module_param_named(direct, next.direct, bool, 0644);
MODULE_PARM_DESC(direct, "Copy traffic within a host without making packets (default: on)");
module_param_named(gso, next.gso, bool, 0644);
MODULE_PARM_DESC(gso, "Hand runs of packets to the stack as one, with UDP GSO (default: on)");
module_param_named(batch, next.batch, bool, 0644);
MODULE_PARM_DESC(batch, "Let a busy QP's posts gather for up to 200 us (default: on)");
module_param_named(pi, next.pi, bool, 0644);
MODULE_PARM_DESC(pi, "Offer T10 protection information to kernel consumers (default: off)");
module_param_named(strict, next.strict, bool, 0644);
MODULE_PARM_DESC(strict, "Be as late as hardware may be, and report mistakes (default: off)");
module_param_call(strict_ignore, set_kinds, get_kinds, &next.strict_ignore, 0644);
MODULE_PARM_DESC(strict_ignore, "Kinds of finding to leave out, with commas (default: none)");
module_param_named(strict_seed, next.strict_seed, uint, 0644);
MODULE_PARM_DESC(strict_seed, "Seed of strict mode's delays (default: 0)");
module_param_named(atomics, next.atomics, bool, 0644);
MODULE_PARM_DESC(atomics, "Offer atomics and atomic write (default: on)");
module_param_named(windows, next.windows, bool, 0644);
MODULE_PARM_DESC(windows, "Offer memory windows (default: on)");
module_param_named(paging, next.paging, bool, 0644);
MODULE_PARM_DESC(paging, "Offer on-demand paging (default: on)");
module_param_named(xrc, next.xrc, bool, 0644);
MODULE_PARM_DESC(xrc, "Offer XRC (default: on)");
module_param_named(uc, next.uc, bool, 0644);
MODULE_PARM_DESC(uc, "Offer UC QPs (default: on)");
module_param_named(cq_resize, next.cq_resize, bool, 0644);
MODULE_PARM_DESC(cq_resize, "Offer resizing of CQs (default: on)");
module_param_named(vectors, next.vectors, uint, 0644);
MODULE_PARM_DESC(vectors, "Most completion vectors (default: 0, one for each online CPU)");
module_param_named(dm_size, next.dm_size, uint, 0644);
MODULE_PARM_DESC(dm_size, "Bytes of device memory; 0 for none (default: 1048576)");
module_param_named(max_srq, next.max_srq, limit, 0644);
MODULE_PARM_DESC(max_srq, "Most SRQs; 0 makes an adapter without them (default: 65536)");
module_param_named(max_rd_atomic, next.max_rd_atomic, limit, 0644);
MODULE_PARM_DESC(max_rd_atomic, "Most outstanding READs and atomics, each way (default: 128)");
module_param_named(max_qp_wr, next.max_qp_wr, limit, 0644);
MODULE_PARM_DESC(max_qp_wr, "Most requests in a queue of a QP, or in an SRQ (default: 32768)");
module_param_named(max_cqe, next.max_cqe, limit, 0644);
MODULE_PARM_DESC(max_cqe, "Most entries in a CQ (default: 1048576)");
module_param_named(max_sge, next.max_sge, limit, 0644);
MODULE_PARM_DESC(max_sge, "Most SGEs in a request (default: 32)");
module_param_named(max_inline, next.max_inline, limit, 0644);
MODULE_PARM_DESC(max_inline, "Most inline bytes in a request (default: 1024)");
module_param_named(max_fast_reg_pages, next.max_fast_reg_pages, limit, 0644);
MODULE_PARM_DESC(max_fast_reg_pages, "Most pieces of a fast-registered MR (default: 512)");
module_param_named(max_msg_size, next.max_msg_size, limit, 0644);
MODULE_PARM_DESC(max_msg_size, "Most bytes in a message (default: 1073741824)");
module_param_named(max_mtu, next.max_mtu, limit, 0644);
MODULE_PARM_DESC(max_mtu, "Largest MTU of the port, in bytes (default: 4096)");

struct sluice_settings sluice_next_settings(void)
{
	struct sluice_settings settings;

	kernel_param_lock(THIS_MODULE);
	settings = next;
	kernel_param_unlock(THIS_MODULE);
	return settings;
}
