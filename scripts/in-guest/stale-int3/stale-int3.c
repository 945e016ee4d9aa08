// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * For guests only: survive a race in QEMU's translator, seen in 7.2 and in 10.0.
 *
 * The kernel patches its text behind a temporary int3, for static keys and tracing.
 * If one emulated CPU translates that int3 just as another overwrites it, the
 * translation outlives the write, and the kernel dies of a breakpoint that is no
 * longer in memory. No real CPU does that. Writing to the byte once more makes QEMU
 * translate it afresh. A breakpoint that is really there still brings its oops.
 */
#include <linux/cpumask.h>
#include <linux/kdebug.h>
#include <linux/module.h>
#include <asm/special_insns.h>
#include <asm/text-patching.h>

static unsigned int recoveries;
module_param(recoveries, uint, 0444);
MODULE_PARM_DESC(recoveries, "How often a breakpoint was stale");

static unsigned int cpus_at_load;
module_param(cpus_at_load, uint, 0444);
MODULE_PARM_DESC(cpus_at_load, "How many CPUs ran without this module");

/* IRQs are off. The write is atomic and changes nothing, so no patch is lost. */
static void rewrite(u8 *text)
{
	unsigned long cr0 = native_read_cr0();

	/* write_cr0() would refuse to lift the write protection. */
	asm volatile("mov %1, %%cr0; lock orb $0, %0; mov %2, %%cr0"
		     : "+m" (*text) : "r" (cr0 & ~X86_CR0_WP), "r" (cr0) : "cc");
}

static int breakpoint(struct notifier_block *block, unsigned long event, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;
	u8 *text;

	if (event != DIE_INT3 || user_mode(regs))
		return NOTIFY_DONE;

	text = (u8 *)regs->ip - INT3_INSN_SIZE;
	if (READ_ONCE(*text) == INT3_INSN_OPCODE)
		return NOTIFY_DONE;

	rewrite(text);
	regs->ip = (unsigned long)text;
	recoveries++;
	return NOTIFY_STOP;
}

static struct notifier_block notifier = { .notifier_call = breakpoint };

static int __init stale_int3_init(void)
{
	cpus_at_load = num_online_cpus();
	return register_die_notifier(&notifier);
}

module_init(stale_int3_init);

MODULE_DESCRIPTION("Recovery from QEMU's stale translations of patched kernel text");
MODULE_LICENSE("Dual BSD/GPL");
