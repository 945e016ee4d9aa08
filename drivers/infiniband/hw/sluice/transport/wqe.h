/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What send WQEs mean, and whether one from an untrusted ring is well formed. */
#ifndef SLUICE_TRANSPORT_WQE_H
#define SLUICE_TRANSPORT_WQE_H

#include <uapi/rdma/sluice-abi.h>

#include "link/burst.h"

/**
 * struct sluice_wqe_kind - the meaning of an opcode
 * @op: the request that it sends; SLUICE_OP_NONE if it acts locally
 * @flags: SLUICE_BURST_IMM or SLUICE_BURST_INV
 * @services: the enum sluice_trait of those that have it
 * @completion: its enum ib_wc_opcode
 * @fills_sges: its SGEs are written to, not read
 */
struct sluice_wqe_kind {
	u8 op;
	u8 flags;
	u8 services;
	u8 completion;
	bool fills_sges;
};

/* What a send queue accepts. */
struct sluice_wqe_limits {
	u32 max_sge;
	u32 max_inline;
	u32 max_message;
	u32 opcodes; /* see sluice_wqe_opcodes() */
	u8 service;
};

/* All opcodes from here on are of a kind that no service has. */
#define SLUICE_WQE_UNKNOWN	(SLUICE_WQE_FLUSH + 1)

extern const struct sluice_wqe_kind sluice_wqe_kinds[SLUICE_WQE_UNKNOWN + 1];

static inline const struct sluice_wqe_kind *sluice_wqe_kind(const struct sluice_send_wqe *wqe)
{
	return &sluice_wqe_kinds[wqe->opcode < SLUICE_WQE_UNKNOWN ? wqe->opcode :
								    SLUICE_WQE_UNKNOWN];
}

static inline bool sluice_wqe_needs_receive(const struct sluice_send_wqe *wqe)
{
	const struct sluice_wqe_kind *kind = sluice_wqe_kind(wqe);

	return kind->op == SLUICE_OP_SEND || (kind->flags & SLUICE_BURST_IMM);
}

static inline bool sluice_wqe_allowed(const struct sluice_send_wqe *wqe,
				      const struct sluice_wqe_limits *limits)
{
	return wqe->opcode < SLUICE_WQE_UNKNOWN && (limits->opcodes & BIT(wqe->opcode));
}

u32 sluice_wqe_opcodes(u8 service, bool kernel, bool atomics);
u32 sluice_wqe_stride(const struct sluice_wqe_limits *limits);
void sluice_wqe_copy(struct sluice_send_wqe *to, const struct sluice_send_wqe *from,
		     const struct sluice_wqe_limits *limits);
int sluice_wqe_check(const struct sluice_send_wqe *wqe, const struct sluice_wqe_limits *limits);

static inline const struct sluice_sge *sluice_wqe_sges(const struct sluice_send_wqe *wqe)
{
	return (const struct sluice_sge *)(wqe + 1);
}

#endif
