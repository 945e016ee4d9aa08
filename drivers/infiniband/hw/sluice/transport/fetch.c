// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A WQE is fetched once, however often it is transmitted. Local work happens here. */
#include "transport/fetch.h"
#include "transport/hooks.h"
#include "transport/psn.h"
#include "transport/strict.h"
#include "transport/trace.h"

static int posted(const struct sluice_sq *sq)
{
	int filled = sluice_ring_filled(&sq->ring, sq->retired);
	int begun = sq->fetched - sq->retired;

	return filled < begun ? -EIO : filled - begun;
}

/**
 * sluice_sq_peek() - make the next posted WQE readable at @qp->sq.fetched
 * @qp: the QP
 *
 * If there is none, the ring asks for a kick. Otherwise it does not, and the
 * caller must make sure that somebody comes back. A strict QP sees every post.
 *
 * Return: 1, 0 if there is none, or -EIO if the doorbell record is corrupt.
 */
int sluice_sq_peek(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	int count = posted(sq);

	lockdep_assert_held(&sq->lock);
	if (count <= 0) {
		sluice_ring_ask_kick(&sq->ring);
		count = posted(sq);
		if (count <= 0)
			return count;
	}

	if (!sluice_qp_is_strict(qp))
		sluice_ring_refuse_kick(&sq->ring);
	if (sq->ring.mapping)
		sluice_wqe_copy(sluice_sq_wqe(sq, sq->fetched),
				sluice_ring_entry(&sq->ring, sq->fetched), &sq->limits);
	return 1;
}

/* See sluice_roce_may_wait(). */
static bool may_be_empty(const struct sluice_sq *sq, const struct sluice_send_wqe *wqe)
{
	if (READ_ONCE(wqe->flags) & SLUICE_WQE_INLINE)
		return !READ_ONCE(wqe->inline_length);
	return !sq->limits.max_sge || !READ_ONCE(wqe->num_sge) ||
	       !READ_ONCE(sluice_wqe_sges(wqe)->length);
}

/*
 * Is a SEND or WRITE posted that need not wait, with at most a registration before
 * it? Only a hint: the WQEs are unchecked.
 */
bool sluice_sq_transfer_follows(struct sluice_qp *qp)
{
	const struct sluice_sq *sq = &qp->sq;
	int i, count = min(posted(sq), 2);

	if (sluice_qp_is_strict(qp))
		count = min_t(int, count, sluice_strict_startable(qp));
	for (i = 0; i < count; i++) {
		const struct sluice_send_wqe *wqe = sluice_ring_entry(&sq->ring, sq->fetched + i);
		u8 opcode = READ_ONCE(wqe->opcode);

		if (READ_ONCE(wqe->flags) & SLUICE_WQE_FENCE)
			return false;
		if (opcode != SLUICE_WQE_REG_MR)
			return opcode <= SLUICE_WQE_WRITE_IMM &&
			       (opcode != SLUICE_WQE_SEND || !may_be_empty(sq, wqe));
	}
	return false;
}

static bool must_wait(const struct sluice_qp *qp, const struct sluice_send_wqe *wqe)
{
	const struct sluice_sq *sq = &qp->sq;

	/* An earlier WQE may yet need the key, to retransmit or to place an answer. */
	if (wqe->opcode == SLUICE_WQE_LOCAL_INV)
		return sq->acked != sq->fetched;

	return sq->reads && ((wqe->flags & SLUICE_WQE_FENCE) ||
			     (sluice_op_wants_data(sluice_wqe_kind(wqe)->op) &&
			      sq->reads >= qp->attr.max_rd_atomic));
}

static enum ib_wc_status execute_locally(struct sluice_qp *qp, const struct sluice_send_wqe *wqe)
{
	int err;

	if (wqe->opcode == SLUICE_WQE_REG_MR)
		err = sluice_key_register(&qp->domain, wqe);
	else if (wqe->opcode == SLUICE_WQE_LOCAL_INV)
		err = sluice_key_invalidate(&qp->domain, wqe->invalidate_rkey);
	else
		err = sluice_key_bind(&qp->domain, wqe);
	return err ? IB_WC_MW_BIND_ERR : IB_WC_SUCCESS;
}

/*
 * The keys of a source are checked before the first packet, so that a bad one changes
 * nothing remote. Those of a destination are checked as the answer is placed, so that
 * the responder's errors come first.
 */
static enum ib_wc_status check_request(struct sluice_qp *qp, const struct sluice_send_wqe *wqe,
				       u32 length)
{
	const struct sluice_wqe_kind *kind = sluice_wqe_kind(wqe);
	u32 i;

	if (sluice_op_wants_data(kind->op) && !qp->attr.max_rd_atomic)
		return IB_WC_LOC_QP_OP_ERR;
	if (sluice_qp_is(qp, SLUICE_DATAGRAM) &&
	    length > ib_mtu_enum_to_int(READ_ONCE(qp->dev->mtu)))
		return IB_WC_LOC_LEN_ERR;
	if (kind->fills_sges || (wqe->flags & SLUICE_WQE_INLINE))
		return IB_WC_SUCCESS;

	for (i = 0; i < wqe->num_sge; i++)
		if (!sluice_range_allowed(&qp->domain, &sluice_wqe_sges(wqe)[i], 0))
			return IB_WC_LOC_PROT_ERR;
	return IB_WC_SUCCESS;
}

/* Begin the next WQE, if there is one and it may. All earlier ones are transmitted. */
bool sluice_sq_fetch(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	const struct sluice_send_wqe *wqe = sluice_sq_wqe(sq, sq->fetched);
	struct sluice_send *send = sluice_sq_send(sq, sq->fetched);
	int found = sluice_sq_peek(qp);
	enum sluice_op op;
	u8 injected;
	int length;

	if (found < 0)
		sluice_qp_fail(qp, IB_EVENT_QP_FATAL, "its send ring is corrupt");
	if (found <= 0 || (sluice_qp_is_strict(qp) && !sluice_strict_startable(qp)))
		return false;

	if (must_wait(qp, wqe)) {
		sq->stalled = true;
		return false;
	}

	if (sluice_qp_is_strict(qp))
		sluice_strict_check_start(qp);
	op = sluice_wqe_kind(wqe)->op;
	length = sluice_wqe_check(wqe, &sq->limits);
	*send = (struct sluice_send){ .psn = sq->next_psn, .length = max(length, 0) };
	trace_sluice_post_send(qp, wqe, send);
	injected = sluice_fault_wr_status(qp);
	if (injected)
		send->status = injected;
	else if (length < 0)
		send->status = length == -EMSGSIZE ? IB_WC_LOC_LEN_ERR : IB_WC_LOC_QP_OP_ERR;
	else if (op == SLUICE_OP_NONE)
		send->status = execute_locally(qp, wqe);
	else
		send->status = check_request(qp, wqe, length);

	if (op != SLUICE_OP_NONE && send->status == IB_WC_SUCCESS) {
		send->psns = sluice_packets_for(length, qp->attr.mtu);
		sq->reads += sluice_op_wants_data(op);
	}
	sq->fetched++;
	return true;
}
