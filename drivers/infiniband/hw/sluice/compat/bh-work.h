/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Work on a WQ_BH workqueue starts with guard(bh_work)(), in case it is given a thread. */
#ifndef SLUICE_COMPAT_BH_WORK_H
#define SLUICE_COMPAT_BH_WORK_H

#include <linux/bottom_half.h>

#ifdef LACKS_BH_WORKQUEUE
DEFINE_LOCK_GUARD_0(bh_work, local_bh_disable(), local_bh_enable())
#else
DEFINE_LOCK_GUARD_0(bh_work, lockdep_assert_in_softirq(), (void)0)
#endif

#endif
