// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_verbs.h>

#include "transport/wqe.h"

enum {
	RELIABLE = SLUICE_RELIABLE,
	CONNECTED = SLUICE_CONNECTED,
	ALL = SLUICE_ANY_SERVICE,
	KNOWN_FLAGS = SLUICE_WQE_FENCE | SLUICE_WQE_SIGNALED | SLUICE_WQE_SOLICITED |
		      SLUICE_WQE_INLINE,
};

const struct sluice_wqe_kind sluice_wqe_kinds[SLUICE_WQE_UNKNOWN + 1] = {
	[SLUICE_WQE_SEND] = { SLUICE_OP_SEND, 0, ALL, IB_WC_SEND },
	[SLUICE_WQE_SEND_IMM] = { SLUICE_OP_SEND, SLUICE_BURST_IMM, ALL, IB_WC_SEND },
	[SLUICE_WQE_SEND_INV] = { SLUICE_OP_SEND, SLUICE_BURST_INV, RELIABLE, IB_WC_SEND },
	[SLUICE_WQE_WRITE] = { SLUICE_OP_WRITE, 0, CONNECTED, IB_WC_RDMA_WRITE },
	[SLUICE_WQE_WRITE_IMM] = { SLUICE_OP_WRITE, SLUICE_BURST_IMM, CONNECTED, IB_WC_RDMA_WRITE },
	[SLUICE_WQE_READ] = { SLUICE_OP_READ, 0, RELIABLE, IB_WC_RDMA_READ, true },
	[SLUICE_WQE_CMP_SWAP] = { SLUICE_OP_CMP_SWAP, 0, RELIABLE, IB_WC_COMP_SWAP, true },
	[SLUICE_WQE_FETCH_ADD] = { SLUICE_OP_FETCH_ADD, 0, RELIABLE, IB_WC_FETCH_ADD, true },
	[SLUICE_WQE_ATOMIC_WRITE] = { SLUICE_OP_ATOMIC_WRITE, 0, RELIABLE, IB_WC_ATOMIC_WRITE },
	[SLUICE_WQE_LOCAL_INV] = { SLUICE_OP_NONE, 0, CONNECTED, IB_WC_LOCAL_INV },
	[SLUICE_WQE_BIND_MW1] = { SLUICE_OP_NONE, 0, CONNECTED, IB_WC_BIND_MW },
	[SLUICE_WQE_BIND_MW2] = { SLUICE_OP_NONE, 0, CONNECTED, IB_WC_BIND_MW },
	[SLUICE_WQE_REG_MR] = { SLUICE_OP_NONE, 0, CONNECTED, IB_WC_REG_MR },
	[SLUICE_WQE_FLUSH] = { SLUICE_OP_FLUSH, 0, RELIABLE, IB_WC_FLUSH },
};

/* Return: a bit for each enum sluice_wqe_opcode that such a send queue has. */
u32 sluice_wqe_opcodes(u8 service, bool kernel, bool atomics)
{
	u32 opcodes = 0;
	int opcode;

	for (opcode = 0; opcode < SLUICE_WQE_UNKNOWN; opcode++) {
		const struct sluice_wqe_kind *kind = &sluice_wqe_kinds[opcode];

		if (sluice_service_has(service, kind->services) &&
		    (kernel || opcode != SLUICE_WQE_REG_MR) &&
		    (atomics || !sluice_op_is_atomic(kind->op)))
			opcodes |= BIT(opcode);
	}
	return opcodes;
}

u32 sluice_wqe_stride(const struct sluice_wqe_limits *limits)
{
	u32 tail = max_t(u32, limits->max_sge * sizeof(struct sluice_sge), limits->max_inline);

	return sizeof(struct sluice_send_wqe) + ALIGN(tail, sizeof(struct sluice_sge));
}

/* The bytes that follow @wqe, or -EINVAL if they would not fit its entry. */
static int tail_size(const struct sluice_send_wqe *wqe, const struct sluice_wqe_limits *limits)
{
	if (!(wqe->flags & SLUICE_WQE_INLINE))
		return wqe->num_sge <= limits->max_sge ? wqe->num_sge * sizeof(struct sluice_sge) :
							 -EINVAL;
	if (wqe->inline_length <= limits->max_inline)
		return wqe->inline_length;

	/* An adapter without inline data still takes this operand, in the room of an SGE. */
	return wqe->opcode == SLUICE_WQE_ATOMIC_WRITE && wqe->inline_length == sizeof(u64) ?
	       sizeof(u64) : -EINVAL;
}

/* Copy an entry that a program may be changing. Only the copy says how long it is. */
void sluice_wqe_copy(struct sluice_send_wqe *to, const struct sluice_send_wqe *from,
		     const struct sluice_wqe_limits *limits)
{
	int tail;

	memcpy(to, from, sizeof(*to));
	barrier();
	tail = tail_size(to, limits);
	if (tail > 0)
		memcpy(to + 1, from + 1, tail);
}

/**
 * sluice_wqe_check() - check the form of a WQE, but not its keys
 * @wqe: a private copy
 * @limits: those of its queue
 *
 * Return: the length of its message; -EMSGSIZE if the operation cannot have that
 * length; or -EINVAL.
 */
int sluice_wqe_check(const struct sluice_send_wqe *wqe, const struct sluice_wqe_limits *limits)
{
	const struct sluice_wqe_kind *kind = sluice_wqe_kind(wqe);
	bool is_inline = wqe->flags & SLUICE_WQE_INLINE;
	u64 length = 0;
	u32 i;

	if (!sluice_wqe_allowed(wqe, limits) || (wqe->flags & ~KNOWN_FLAGS))
		return -EINVAL;
	if (kind->op == SLUICE_OP_NONE)
		return 0;
	if (tail_size(wqe, limits) < 0 || (is_inline && kind->fills_sges))
		return -EINVAL;
	if (sluice_service_has(limits->service, SLUICE_NAMES_SRQ) &&
	    wqe->xrc.srq_number > SLUICE_SRQ_NUMBER_MASK)
		return -EINVAL;

	if (is_inline)
		length = wqe->inline_length;
	for (i = 0; !is_inline && i < wqe->num_sge; i++)
		length += sluice_wqe_sges(wqe)[i].length;

	if (kind->op == SLUICE_OP_FLUSH)
		return length || wqe->flush.placement > SLUICE_FETH_PLACEMENT ||
		       wqe->flush.whole_region > 1 ? -EINVAL : 0;
	if (sluice_op_wants_data(kind->op) && kind->op != SLUICE_OP_READ)
		return length == sizeof(u64) ? length : -EMSGSIZE;
	return length <= limits->max_message ? length : -EMSGSIZE;
}
