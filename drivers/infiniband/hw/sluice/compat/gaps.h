/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Included after compat.h if the kernel lacks something: stand-ins under the newer names. */
#ifndef SLUICE_COMPAT_GAPS_H
#define SLUICE_COMPAT_GAPS_H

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

#ifdef LACKS_BH_WORKQUEUE
/* Bound to its CPU, and like a softirq in no need of memory. bh-work.h does the rest. */
#define WQ_BH (WQ_HIGHPRI | WQ_MEM_RECLAIM)
#endif

#ifdef LACKS_VM_FLAGS_SET
static inline void vm_flags_set(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags |= flags;
}
#endif

#endif
