/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SLUICE_VERBS_CONTEXT_H
#define SLUICE_VERBS_CONTEXT_H

#include <rdma/ib_verbs.h>

#include "transport/work.h"

struct sluice_context {
	struct ib_ucontext ibcontext;
	struct sluice_backlog backlog;
};

/* NULL for a kernel consumer, which has no context. */
static inline struct sluice_backlog *sluice_backlog_of(struct ib_ucontext *context)
{
	return context ? &container_of(context, struct sluice_context, ibcontext)->backlog : NULL;
}

#endif
