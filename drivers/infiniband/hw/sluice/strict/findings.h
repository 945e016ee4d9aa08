/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The mistakes that strict mode has seen consumers make. */
#ifndef SLUICE_STRICT_FINDINGS_H
#define SLUICE_STRICT_FINDINGS_H

#include <linux/types.h>

struct sluice_qp;

enum sluice_finding_kind {
	SLUICE_FOUND_BUFFER_CHANGED,
	SLUICE_FOUND_MR_DEREGISTERED,
	SLUICE_FOUND_NOTHING_SIGNALLED,
	SLUICE_FOUND_CQ_OVERRUN,
	SLUICE_FOUND_MISSING_FENCE,
	SLUICE_FOUND_NO_RECEIVE,
	SLUICE_FINDING_KINDS
};

__printf(4, 5)
void sluice_finding_add(const struct sluice_qp *qp, enum sluice_finding_kind kind, u64 wr_id,
			const char *details, ...);

int sluice_finding_kinds_parse(const char *text, unsigned int *kinds);
int sluice_finding_kinds_show(char *text, unsigned int kinds);

int sluice_findings_init(void);
void sluice_findings_exit(void);

#endif
