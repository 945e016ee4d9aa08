// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A program can make a fault last for ever, with userfaultfd or a file system of its own.
 * So each user has workqueues, and a fault that nobody wants any more is killed.
 */
#include <linux/cred.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/user_namespace.h>
#include <rdma/ib_verbs.h>

#include "memory/pager.h"

enum {
	FAULTS_PER_USER = 256,
	ADVICE_PER_USER = 1024,
	/* A fault brings in at most so much of its message. */
	LONGEST_FAULT = SZ_1M,
};

/**
 * struct sluice_pager - one user's workers
 * @faults: for those that somebody waits for
 * @advice: for the others, one at a time
 * @advised: how many of these have not ended
 */
struct sluice_pager {
	struct workqueue_struct *faults;
	struct workqueue_struct *advice;
	unsigned int advised;
};

/**
 * struct sluice_page_fault - pages to be brought in
 * @work: serves and frees it
 * @node: among the faults of @paged, until it is killed
 * @paged: whose they are
 * @waiter: or NULL
 * @worker: while it is being served
 * @first: the number of the first page
 * @end: that of the one after the last
 * @flags: enum sluice_fetch_flags
 * @advice: it never had a waiter
 * @killed: nobody wants it any more
 */
struct sluice_page_fault {
	struct work_struct work;
	struct list_head node;
	struct sluice_paged *paged;
	struct sluice_waiter *waiter;
	struct task_struct *worker;
	unsigned long first;
	unsigned long end;
	unsigned int flags;
	bool advice;
	bool killed;
};

/* Protects the faults, their lists and their waiters. Taken with bottom halves off. */
static DEFINE_SPINLOCK(faults_lock);

/* By user. They stay until the module goes. */
static DEFINE_XARRAY(pagers);
static DEFINE_MUTEX(pagers_lock);

/* All the users of a container count as the one who made it. */
static uid_t real_user(void)
{
	const struct user_namespace *ns;
	kuid_t user = current_uid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		user = ns->owner;
	return __kuid_val(user);
}

static void free_pager(struct sluice_pager *pager)
{
	if (pager->faults)
		destroy_workqueue(pager->faults);
	if (pager->advice)
		destroy_workqueue(pager->advice);
	kfree(pager);
}

static struct sluice_pager *pager_of(uid_t user)
{
	struct sluice_pager *pager;

	guard(mutex)(&pagers_lock);
	pager = xa_load(&pagers, user);
	if (pager)
		return pager;

	pager = kzalloc(sizeof(*pager), GFP_KERNEL);
	if (!pager)
		return NULL;

	pager->faults = alloc_workqueue("sluice-pager-%u", WQ_UNBOUND, FAULTS_PER_USER, user);
	pager->advice = alloc_ordered_workqueue("sluice-ahead-%u", 0, user);
	if (pager->faults && pager->advice && !xa_insert(&pagers, user, pager, GFP_KERNEL))
		return pager;

	free_pager(pager);
	return NULL;
}

/* All regions are closed, so all faults have been killed. */
void sluice_pager_exit(void)
{
	struct sluice_pager *pager;
	unsigned long user;

	xa_for_each(&pagers, user, pager)
		free_pager(pager);
	xa_destroy(&pagers);
}

static void end_wait(struct sluice_page_fault *fault, unsigned long refused)
{
	struct sluice_waiter *waiter = fault->waiter;

	lockdep_assert_held(&faults_lock);
	if (!waiter)
		return;

	fault->waiter = NULL;
	WRITE_ONCE(waiter->refused, refused);
	WRITE_ONCE(waiter->fault, NULL);
	waiter->wake(waiter->context);
}

static void kill_fault(struct sluice_page_fault *fault)
{
	lockdep_assert_held(&faults_lock);
	WRITE_ONCE(fault->killed, true);
	list_del_init(&fault->node);
	if (fault->worker)
		send_sig(SIGKILL, fault->worker, 1);
}

/* Return: the number of the first page that cannot be had, or the fault's end. */
static unsigned long bring_in(const struct sluice_page_fault *fault)
{
	const struct cred *own = override_creds(fault->paged->cred);
	unsigned long next = fault->first;

	while (next < fault->end && !READ_ONCE(fault->killed)) {
		long done = sluice_paged_fetch(fault->paged, next, fault->end, fault->flags);

		if (done < 0 && !(fault->flags & SLUICE_FETCH_PRESENT))
			break;
		next += done < 0 ? 1 : done;
		cond_resched();
	}
	revert_creds(own);
	return next;
}

static void serve_fault(struct work_struct *work)
{
	struct sluice_page_fault *fault = container_of(work, struct sluice_page_fault, work);
	struct mem_cgroup *own = set_active_memcg(fault->paged->memcg);
	struct mm_struct *mm = fault->paged->notifier.mm;
	bool alive = mmget_not_zero(mm), failed;
	unsigned long reached;

	allow_kernel_signal(SIGKILL);
	scoped_guard(spinlock_bh, &faults_lock)
		fault->worker = current;

	reached = alive ? bring_in(fault) : fault->first;
	/* A copy needs only the first page now, and will ask again for one further on. */
	failed = fault->flags & SLUICE_FETCH_AHEAD ? reached < fault->end : reached == fault->first;

	scoped_guard(spinlock_bh, &faults_lock) {
		list_del(&fault->node);
		fault->paged->pager->advised -= fault->advice;
		end_wait(fault, failed ? reached + 1 : 0);
	}
	disallow_signal(SIGKILL);
	set_active_memcg(own);
	if (alive)
		mmput(mm);
	sluice_paged_put(fault->paged);
	kfree(fault);
}

static struct sluice_page_fault *make_fault(struct sluice_paged *paged, unsigned long address,
					    u32 length, unsigned int flags, gfp_t gfp)
{
	struct mem_cgroup *own = set_active_memcg(paged->memcg);
	struct sluice_page_fault *fault = kzalloc(sizeof(*fault), gfp | __GFP_ACCOUNT);

	set_active_memcg(own);
	if (!fault)
		return NULL;

	INIT_WORK(&fault->work, serve_fault);
	fault->paged = paged;
	fault->first = PFN_DOWN(address);
	fault->end = PFN_DOWN(address + length - 1) + 1;
	fault->flags = flags;
	return fault;
}

static void submit_fault(struct sluice_page_fault *fault, struct sluice_waiter *waiter)
{
	struct sluice_pager *pager = fault->paged->pager;

	lockdep_assert_held(&faults_lock);
	kref_get(&fault->paged->references);
	list_add(&fault->node, &fault->paged->faults);
	fault->killed = fault->paged->closed;
	fault->waiter = waiter;
	if (waiter)
		WRITE_ONCE(waiter->fault, fault);
	fault->advice = !waiter;
	pager->advised += fault->advice;
	queue_work(waiter ? pager->faults : pager->advice, &fault->work);
}

/**
 * sluice_pager_miss() - a copy has found a page absent
 * @paged: the memory, whose region is held
 * @waiter: whose copy it is
 * @address: where the copy stands
 * @length: how much it is sure to need from there
 * @write: it needs to write
 *
 * Return: true if @waiter will be woken to try again, or false if the page cannot be had.
 */
bool sluice_pager_miss(struct sluice_paged *paged, struct sluice_waiter *waiter,
		       unsigned long address, u32 length, bool write)
{
	struct sluice_page_fault *fault;
	unsigned long refused;

	guard(spinlock)(&faults_lock);
	if (waiter->fault)
		return true;

	refused = waiter->refused;
	waiter->refused = 0;
	if (refused == PFN_DOWN(address) + 1)
		return false;

	fault = make_fault(paged, address, min_t(u32, length, LONGEST_FAULT),
			   write ? SLUICE_FETCH_WRITE : 0, GFP_ATOMIC | __GFP_NOWARN);
	if (fault)
		submit_fault(fault, waiter);
	else
		waiter->wake(waiter->context);
	return true;
}

void __sluice_pager_give_up(struct sluice_waiter *waiter)
{
	guard(spinlock_bh)(&faults_lock);
	if (waiter->fault) {
		waiter->fault->waiter = NULL;
		kill_fault(waiter->fault);
	}
	WRITE_ONCE(waiter->fault, NULL);
	waiter->refused = 0;
}

static void wake_caller(void *done)
{
	complete(done);
}

/* A system call holds up the removal of its device, so it has to look out for that. */
static int await_prefetch(struct sluice_waiter *waiter, struct ib_uverbs_file *caller)
{
	long left;
	int err;

	do {
		left = wait_for_completion_killable_timeout(waiter->context, HZ / 10);
		err = left < 0 ? left : PTR_ERR_OR_ZERO(ib_uverbs_get_ucontext_file(caller));
	} while (!left && !err);

	if (!err && waiter->refused)
		err = -EFAULT;
	sluice_pager_give_up(waiter);
	return err;
}

/* Bring in a range that is not empty. With a @caller, wait for it. Without, it may be dropped. */
int sluice_pager_prefetch(struct sluice_paged *paged, unsigned long address, u32 length,
			  unsigned int flags, struct ib_uverbs_file *caller)
{
	DECLARE_COMPLETION_ONSTACK(done);
	struct sluice_waiter waiter = { .wake = wake_caller, .context = &done };
	struct sluice_page_fault *fault;

	fault = make_fault(paged, address, length, flags | SLUICE_FETCH_AHEAD, GFP_KERNEL);
	if (!fault)
		return -ENOMEM;

	scoped_guard(spinlock_bh, &faults_lock) {
		if (caller || paged->pager->advised < ADVICE_PER_USER)
			submit_fault(fault, caller ? &waiter : NULL);
		else
			kfree(fault);
	}
	return caller ? await_prefetch(&waiter, caller) : 0;
}

/* See sluice_paged_create(). */
struct sluice_paged *sluice_pager_open(unsigned long start, unsigned long length, bool persistent)
{
	struct sluice_pager *pager = pager_of(real_user());
	struct sluice_paged *paged;

	if (!pager)
		return ERR_PTR(-ENOMEM);

	paged = sluice_paged_create(start, length, persistent);
	if (!IS_ERR(paged))
		paged->pager = pager;
	return paged;
}

/* No key leads to @paged any more. Those who wait for it try again, and find that out. */
void sluice_pager_close(struct sluice_paged *paged)
{
	struct sluice_page_fault *fault, *next;

	scoped_guard(spinlock_bh, &faults_lock) {
		paged->closed = true;
		list_for_each_entry_safe(fault, next, &paged->faults, node) {
			kill_fault(fault);
			end_wait(fault, 0);
		}
	}
	sluice_paged_put(paged);
}
