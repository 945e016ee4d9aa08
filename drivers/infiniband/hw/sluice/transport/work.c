// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The kernel's own work goes to an unbound workqueue. A program's must neither wait
 * for a CPU that the program occupies, nor take more than the program could. So it is
 * done, a turn at a time, by whichever of these comes first:
 *
 *  - the program itself, when it polls an empty CQ;
 *  - a thread of the idle class, on any CPU that nobody else wants;
 *  - a timer, which no scheduling policy holds off, and which keeps to a sixteenth
 *    of its CPU.
 *
 * Nothing preempts a turn, so work is never left with a task that has lost its CPU.
 */
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <uapi/linux/sched/types.h>

#include "transport/work.h"

enum {
	/* Work waits this long for the other two before a timer takes it. */
	GRACE_US = 500,
	REST_PER_TURN = 15,
	/* A turn can seem long because the machine stood still. */
	LONGEST_REST_US = 100000,
	TURNS_PER_POLL = 4,
};

/**
 * struct sluice_ration - one CPU's share in the work that nobody else does
 * @timer: takes the turns
 * @armed: it is pending or running
 * @resting: it is paying for a turn
 * @ticket: the latest when the timer last looked; older ones have waited since
 * @began: the start of a turn that is yet to be paid for, or 0
 */
struct sluice_ration {
	struct hrtimer timer;
	bool armed;
	bool resting;
	unsigned long ticket;
	ktime_t began;
};

struct sluice_spare {
	struct task_struct *task;
	struct list_head node;
};

/* Protects the backlogs, their works, the bells and all below. A leaf, with IRQs off. */
static DEFINE_SPINLOCK(backlogs_lock);
static LIST_HEAD(backlogs);
static unsigned long tickets;

static DEFINE_PER_CPU(struct sluice_ration, rations);
static struct sluice_spare *spares;
static LIST_HEAD(sleeping_spares);

/* Storage may need it in order to reclaim memory. */
static struct workqueue_struct *kernel_queue;

/* Backlogs take turns, however much each holds. */
static void line_up(struct sluice_backlog *backlog)
{
	backlog->ticket = ++tickets;
	list_move_tail(&backlog->node, &backlogs);
}

/*
 * A flow that changes CPU can be reordered below us, as by netem on a veth pair. So its
 * work stays with a poller that is on this CPU, or else goes to the thread that slept last.
 */
static void call_for_cpu(const struct sluice_backlog *backlog)
{
	struct sluice_spare *spare;

	if (backlog->poller == current && !this_cpu_read(rations.resting))
		return;

	spare = list_first_entry_or_null(&sleeping_spares, struct sluice_spare, node);
	if (spare) {
		list_del_init(&spare->node);
		wake_up_process(spare->task);
	}
}

static void enqueue_work(struct sluice_work *work)
{
	struct sluice_ration *ration = this_cpu_ptr(&rations);
	int i;

	lockdep_assert_held(&backlogs_lock);
	if (list_empty(&work->backlog->works))
		line_up(work->backlog);
	list_add_tail(&work->node, &work->backlog->works);

	for (i = 0; i < ARRAY_SIZE(work->bells); i++)
		if (work->bells[i])
			WRITE_ONCE(*work->bells[i]->word, 1);
	if (!ration->armed) {
		ration->armed = true;
		ration->ticket = tickets;
		hrtimer_start(&ration->timer, GRACE_US * NSEC_PER_USEC,
			      HRTIMER_MODE_REL_PINNED_SOFT);
	}
}

static void dequeue_work(struct sluice_work *work)
{
	lockdep_assert_held(&backlogs_lock);
	list_del_init(&work->node);
	if (list_empty(&work->backlog->works))
		list_del_init(&work->backlog->node);
	else
		line_up(work->backlog);
}

/* Return: the oldest work of @backlog, for take_turn() before any preemption, or NULL. */
static struct sluice_work *claim_work(struct sluice_backlog *backlog)
{
	struct sluice_work *work;

	if (!backlog || list_empty(&backlog->works))
		return NULL;

	work = list_first_entry(&backlog->works, struct sluice_work, node);
	dequeue_work(work);
	WRITE_ONCE(work->running, true);
	return work;
}

static struct sluice_backlog *next_backlog(void)
{
	return list_first_entry_or_null(&backlogs, struct sluice_backlog, node);
}

/* The caller @stays if it goes on to look for more. @work may be gone on return. */
static void take_turn(struct sluice_work *work, bool stays)
{
	work->run(work);
	scoped_guard(spinlock_irqsave, &backlogs_lock) {
		if (work->again) {
			enqueue_work(work);
			if (!stays)
				call_for_cpu(work->backlog);
		}
		work->again = false;
		WRITE_ONCE(work->turns, work->turns + 1);
		WRITE_ONCE(work->running, false);
	}
	smp_mb(); /* pairs with the barrier before the check in wait_var_event() */
	wake_up_var(work);
}

/* From any context. */
void sluice_defer(struct sluice_work *work)
{
	if (!work->backlog) {
		queue_work(kernel_queue, &work->kernel);
		return;
	}

	guard(spinlock_irqsave)(&backlogs_lock);
	work->again = work->running;
	if (!work->running && list_empty(&work->node)) {
		enqueue_work(work);
		call_for_cpu(work->backlog);
	}
}

/* Return: false if @work is having a turn. Otherwise it is no longer queued. */
static bool withdraw_work(struct sluice_work *work)
{
	guard(spinlock_irqsave)(&backlogs_lock);
	work->again = false;
	if (!list_empty(&work->node))
		dequeue_work(work);
	return !work->running;
}

/* Nothing defers @work any more. On return it is neither queued nor running. */
void sluice_work_cancel(struct sluice_work *work)
{
	if (work->backlog)
		wait_var_event(work, withdraw_work(work));
	else
		cancel_work_sync(&work->kernel);
}

/* Wait for the turn that a program's @work may be having, and not for those that follow. */
void sluice_work_await(struct sluice_work *work)
{
	u32 turns = READ_ONCE(work->turns);

	wait_var_event(work, !READ_ONCE(work->running) || READ_ONCE(work->turns) != turns);
}

static void run_for_kernel(struct work_struct *kernel)
{
	struct sluice_work *work = container_of(kernel, struct sluice_work, kernel);

	work->run(work);
}

/* For a program, the caller goes on to set the backlog and the bells. */
void sluice_work_init(struct sluice_work *work, void (*run)(struct sluice_work *work))
{
	*work = (struct sluice_work){ .run = run };
	INIT_LIST_HEAD(&work->node);
	INIT_WORK(&work->kernel, run_for_kernel);
}

void sluice_backlog_init(struct sluice_backlog *backlog)
{
	INIT_LIST_HEAD(&backlog->works);
	INIT_LIST_HEAD(&backlog->node);
}

/* A program has heard @bell, and lends its CPU for a few turns. It @spins if it has no channel. */
void sluice_backlog_help(struct sluice_backlog *backlog, struct sluice_bell *bell, bool spins)
{
	struct sluice_work *work;
	int turns = TURNS_PER_POLL;

	do {
		cond_resched();

		guard(preempt)();
		scoped_guard(spinlock_irqsave, &backlogs_lock) {
			backlog->poller = spins ? current : NULL;
			WRITE_ONCE(backlog->waits, backlog->waits + 1);
			work = claim_work(backlog);
			WRITE_ONCE(*bell->word, !list_empty(&backlog->works));
		}
		if (work)
			take_turn(work, --turns);
	} while (work && turns);
}

/* The word of @bell lies in a ring that is being replaced. */
void sluice_bell_move(struct sluice_bell *bell, u32 *word)
{
	guard(spinlock_irqsave)(&backlogs_lock);
	*word = READ_ONCE(*bell->word);
	bell->word = word;
}

/* Return: false if there was nothing to do, and @spare is ready to sleep. */
static bool take_spare_turn(struct sluice_spare *spare)
{
	struct sluice_work *work;

	guard(preempt)();
	scoped_guard(spinlock_irqsave, &backlogs_lock) {
		list_del_init(&spare->node);
		work = claim_work(next_backlog());
		if (!work) {
			list_add(&spare->node, &sleeping_spares);
			set_current_state(TASK_IDLE);
			return false;
		}
	}
	take_turn(work, true);
	return true;
}

static int work_in_spare_time(void *spare)
{
	const struct sched_attr attr = { .sched_policy = SCHED_IDLE };

	sched_setattr_nocheck(current, &attr);
	for (;;) {
		while (take_spare_turn(spare))
			cond_resched();
		if (kthread_should_stop())
			break;
		schedule();
	}
	__set_current_state(TASK_RUNNING);
	return 0;
}

static enum hrtimer_restart come_back_in(struct hrtimer *timer, s64 microseconds)
{
	hrtimer_set_expires(timer, ktime_add_us(ktime_get(), microseconds));
	return HRTIMER_RESTART;
}

static enum hrtimer_restart work_on_ration(struct hrtimer *timer)
{
	struct sluice_ration *ration = container_of(timer, struct sluice_ration, timer);
	struct sluice_work *work = NULL;

	if (ration->began) {
		s64 rest = ktime_us_delta(ktime_get(), ration->began) * REST_PER_TURN;

		ration->began = 0;
		return come_back_in(timer, min_t(s64, rest, LONGEST_REST_US));
	}

	scoped_guard(spinlock_irqsave, &backlogs_lock) {
		struct sluice_backlog *backlog = next_backlog();

		ration->armed = backlog;
		ration->resting = backlog && (long)(ration->ticket - backlog->ticket) >= 0;
		if (!backlog)
			return HRTIMER_NORESTART;
		if (ration->resting) {
			backlog->poller = NULL;
			work = claim_work(backlog);
			if (!list_empty(&backlogs))
				call_for_cpu(backlog);
		}
		ration->ticket = tickets;
	}
	if (!work)
		return come_back_in(timer, GRACE_US);

	/* Packets for this host are received after this returns, and belong to the turn. */
	ration->began = ktime_get();
	take_turn(work, false);
	return come_back_in(timer, 0);
}

/* No work is left. */
void sluice_workers_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu(rations, cpu).timer);
	for (cpu = 0; cpu < nr_cpu_ids && spares[cpu].task; cpu++)
		kthread_stop(spares[cpu].task);
	kfree(spares);
	destroy_workqueue(kernel_queue);
}

int sluice_workers_init(void)
{
	int cpu, i;

	for_each_possible_cpu(cpu) {
		struct hrtimer *timer = &per_cpu(rations, cpu).timer;

		hrtimer_setup(timer, work_on_ration, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_SOFT);
	}

	spares = kcalloc(nr_cpu_ids, sizeof(*spares), GFP_KERNEL);
	if (!spares)
		return -ENOMEM;

	kernel_queue = alloc_workqueue("sluice", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!kernel_queue) {
		kfree(spares);
		return -ENOMEM;
	}

	for (i = 0; i < num_online_cpus(); i++) {
		struct task_struct *task;

		INIT_LIST_HEAD(&spares[i].node);
		task = kthread_run(work_in_spare_time, &spares[i], "sluice-spare%d", i);
		if (IS_ERR(task)) {
			sluice_workers_exit();
			return PTR_ERR(task);
		}
		spares[i].task = task;
	}
	return 0;
}
