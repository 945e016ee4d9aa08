/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The settings of a link. Each is a module parameter; docs/settings.md lists them. */
#ifndef SLUICE_SETTINGS_H
#define SLUICE_SETTINGS_H

#include <linux/types.h>

#include "limits.h"

struct sluice_settings {
	bool direct;
	bool gso;
	bool batch;
	bool pi;
	bool atomics;
	bool windows;
	bool paging;
	bool xrc;
	bool uc;
	bool cq_resize;
	bool strict;
	unsigned int strict_ignore;
	unsigned int strict_seed;
	unsigned int vectors;
	unsigned int dm_size;
	unsigned int max_srq;
	unsigned int max_rd_atomic;
	unsigned int max_qp_wr;
	unsigned int max_cqe;
	unsigned int max_sge;
	unsigned int max_inline;
	unsigned int max_fast_reg_pages;
	unsigned int max_msg_size;
	unsigned int max_mtu;
};

/* What the parameters say now. */
struct sluice_settings sluice_next_settings(void);

/* All of XRC's receives come from SRQs. */
static inline bool sluice_offers_xrc(const struct sluice_settings *settings)
{
	return settings->xrc && settings->max_srq;
}

#endif
