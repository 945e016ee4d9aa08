/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The limits of the largest adapter. docs/verbs.md lists them; settings.h lowers some. */
#ifndef SLUICE_LIMITS_H
#define SLUICE_LIMITS_H

#include <linux/sizes.h>

enum {
	SLUICE_MAX_SGE = 32,
	SLUICE_MAX_INLINE = 1024,
	SLUICE_MAX_WR = 32768,
	SLUICE_MAX_CQE = 1 << 20,
	SLUICE_MAX_SRQ = 1 << 16,
	SLUICE_MAX_RD_ATOMIC = 128,
	/* At the smallest MTU this is a quarter of the PSN space. */
	SLUICE_MAX_MESSAGE = SZ_1G,
	SLUICE_MAX_MTU = 4096,
	SLUICE_MAX_FAST_REG_EXTENTS = 512,
	SLUICE_MAX_GIDS = 256,
	/* Of an InfiniBand port. A RoCE port has only the first. */
	SLUICE_MAX_PKEYS = 32,
	SLUICE_MAX_QPN = 0xfffffe,
};

#endif
