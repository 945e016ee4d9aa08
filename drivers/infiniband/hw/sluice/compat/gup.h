/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* How to get another process's pages. */
#ifndef SLUICE_COMPAT_GUP_H
#define SLUICE_COMPAT_GUP_H

#include <linux/mm.h>

#ifdef LACKS_SHORT_GUP
#define get_user_pages_remote(mm, start, count, flags, pages, locked) \
	get_user_pages_remote(mm, start, count, flags, pages, NULL, locked)
#endif

#endif
