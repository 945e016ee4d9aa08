/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Included after compat.h if the kernel lacks something: stand-ins under the newer names. */
#ifndef SLUICE_COMPAT_GAPS_H
#define SLUICE_COMPAT_GAPS_H

#include <linux/hrtimer.h>
#include <linux/mm.h>
#include <linux/workqueue.h>

#ifdef LACKS_SPINLOCK_BH_GUARD
DEFINE_LOCK_GUARD_1(spinlock_bh, spinlock_t, spin_lock_bh(_T->lock), spin_unlock_bh(_T->lock))
#endif

#ifdef LACKS_RWLOCK_GUARDS
DEFINE_LOCK_GUARD_1(read_lock, rwlock_t, read_lock(_T->lock), read_unlock(_T->lock))
DEFINE_LOCK_GUARD_1(write_lock, rwlock_t, write_lock(_T->lock), write_unlock(_T->lock))
#endif

#ifdef LACKS_ATOMIC_WRITE
/* Programs know the operation by these values. No consumer in such a kernel posts it. */
#define IB_DEVICE_ATOMIC_WRITE	BIT_ULL(40)
#define IB_WC_ATOMIC_WRITE	9
#define IB_WR_ATOMIC_WRITE	IB_WR_RESERVED1
#endif

#ifdef LACKS_FLUSH
/* Such a core lets no MR have these rights, so the device does not claim to serve them. */
#define IB_ACCESS_FLUSH_GLOBAL		BIT(8)
#define IB_ACCESS_FLUSH_PERSISTENT	BIT(9)
#define IB_DEVICE_FLUSH_GLOBAL		0
#define IB_DEVICE_FLUSH_PERSISTENT	0
#define IB_WC_FLUSH			8
#endif

#ifdef LACKS_ODP_FLUSH
#define IB_ODP_SUPPORT_FLUSH		(IB_DEVICE_FLUSH_GLOBAL ? BIT(6) : 0)
#define IB_ODP_SUPPORT_ATOMIC_WRITE	BIT(7)
#endif

#ifdef LACKS_BH_WORKQUEUE
/* Bound to its CPU, and like a softirq in no need of memory. bh-work.h does the rest. */
#define WQ_BH (WQ_HIGHPRI | WQ_MEM_RECLAIM)
#endif

#ifdef LACKS_WQ_PERCPU
/* Late releases of 6.12 have the flag, which is their default, and refuse it with WQ_BH. */
#define WQ_PERCPU 0
#endif

#ifdef LACKS_SYSTEM_PERCPU_WQ
#define system_percpu_wq system_wq
#endif

#ifdef LACKS_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifdef LACKS_TIMER_CONTAINER_OF
#define timer_container_of from_timer
#endif

#ifdef LACKS_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

#ifdef LACKS_VFS_MMAP
#define vfs_mmap call_mmap
#endif

#ifdef LACKS_SHMEM_VMA_FLAGS
/* The driver gives this only to shmem, which may take a number although the type exists. */
#undef EMPTY_VMA_FLAGS
#define EMPTY_VMA_FLAGS 0
#endif

#ifdef LACKS_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#endif
