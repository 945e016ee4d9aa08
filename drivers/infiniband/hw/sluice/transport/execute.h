/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Carrying out a connected QP's next request, under the responder's lock. */
#ifndef SLUICE_TRANSPORT_EXECUTE_H
#define SLUICE_TRANSPORT_EXECUTE_H

#include "transport/qp.h"

enum sluice_verdict {
	SLUICE_DONE,
	/* The sender's own memory faulted, on the direct link. The burst never came. */
	SLUICE_WITHDRAWN,
	/* A page is absent. The burst is to be executed again once that is there. */
	SLUICE_PAGING,
	/* No receive is posted. */
	SLUICE_NOT_READY,
	/* The requester's faults. An opcode that is unknown, not enabled or out of sequence. */
	SLUICE_BAD_OPCODE,
	/* An SRQ that the domain lacks, or not the one that the message began with. */
	SLUICE_BAD_SRQ,
	/* A wrong length or alignment, or one READ or atomic too many. */
	SLUICE_INVALID,
	/* A remote key refuses. */
	SLUICE_DENIED,
	SLUICE_TOO_LONG,
	SLUICE_BAD_INVALIDATION,
	/* The responder's own: a receive's key; a malformed receive or a corrupt ring. */
	SLUICE_BAD_RECEIVE,
	SLUICE_BROKEN,
};

u16 sluice_served_ops(u32 access, bool atomics);
enum sluice_verdict sluice_execute(struct sluice_qp *qp, struct sluice_burst *burst);

#endif
