// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "transport/hooks.h"
#include "transport/receive.h"
#include "transport/strict.h"
#include "transport/trace.h"

/*
 * Have a WQE in hand, with room for @bytes.
 *
 * Return: 0; -ENOBUFS if none is posted; -EMSGSIZE if the next is too short, which
 * stays where it is; or -EIO if the queue is corrupt.
 */
int sluice_receive_take_for(struct sluice_qp *qp, u32 bytes)
{
	struct sluice_responder *responder = &qp->responder;
	struct sluice_receive *receive = responder->receive;
	int found;

	lockdep_assert_held(&responder->lock);
	if (responder->has_receive)
		return receive->capacity < bytes ? -EMSGSIZE : 0;
	if (sluice_fault_hides_receive(qp))
		return -ENOBUFS;

	found = responder->srq ? sluice_srq_take(responder->srq, receive, bytes) :
				 sluice_rq_take(&responder->rq, receive, bytes);
	if (found <= 0)
		return found ?: -ENOBUFS;

	/* By this the provider knows how many slots a QP that is reset owes its SRQ. */
	if (responder->srq && qp->sq.ring.mapping)
		qp->sq.ring.record->srq_taken++;
	trace_sluice_post_recv(qp, receive);
	responder->has_receive = true;
	return 0;
}

/**
 * sluice_receive_place() - copy into the WQE in hand
 * @qp: the QP
 * @from: the payload
 * @offset: where in the WQE's buffers it goes
 * @length: its size
 * @following: see sluice_cursor_place()
 *
 * Return: the enum ib_wc_status that the WQE has earned; -EAGAIN if a page of it is
 * absent; or -EFAULT if it is the sender's memory that faulted, on the direct link.
 */
int sluice_receive_place(struct sluice_qp *qp, struct sluice_cursor *from, u32 offset, u32 length,
			 u32 following)
{
	const struct sluice_receive *receive = qp->responder.receive;
	struct sluice_cursor to = sluice_cursor_keyed(&qp->responder.domain, receive->sge,
						      IB_ACCESS_LOCAL_WRITE,
						      &qp->responder.waiters[SLUICE_INCOMING]);
	int err;

	if (receive->malformed)
		return IB_WC_LOC_QP_OP_ERR;
	if ((u64)offset + length > min_t(u32, receive->capacity, qp->attr.max_message))
		return IB_WC_LOC_LEN_ERR;

	sluice_cursor_skip(&to, offset);
	err = sluice_cursor_place(&to, from, length, following, &qp->responder.seam);
	if (likely(!to.faulted))
		return err;
	if (to.faulted == SLUICE_NOT_YET)
		return -EAGAIN;

	if (sluice_qp_is_strict(qp))
		sluice_strict_check_receive(qp, to.sge->lkey);
	return IB_WC_LOC_PROT_ERR;
}

/* Prepare the completion of the message that @burst ends. The caller may add to it. */
struct sluice_cqe *sluice_receive_describe(struct sluice_qp *qp, const struct sluice_burst *burst,
					   u32 length)
{
	struct sluice_responder *responder = &qp->responder;
	struct sluice_cqe *cqe = &responder->cqe;

	*cqe = (struct sluice_cqe){
		.opcode = burst->op == SLUICE_OP_SEND ? IB_WC_RECV : IB_WC_RECV_RDMA_WITH_IMM,
		.byte_len = length,
		.src_qp = qp->attr.dest_qpn,
		.sl = burst->path->sl,
		.slid = burst->path->slid,
		.dlid_path_bits = burst->path->path_bits,
		.pkey_index = burst->pkey_index,
		.srq_number = responder->srq_number,
	};
	if (burst->flags & (SLUICE_BURST_IMM | SLUICE_BURST_INV)) {
		cqe->wc_flags = burst->flags & SLUICE_BURST_IMM ? SLUICE_CQE_IMM : SLUICE_CQE_INV;
		cqe->imm_data = burst->imm_data;
	}
	responder->cqe_solicited = burst->flags & SLUICE_BURST_SOLICITED;
	return cqe;
}

/* Return: true if no completion is waiting for room in the CQ. */
bool sluice_receive_deliver(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;

	if (responder->cqe_waits && !sluice_qp_complete(qp, responder->cq, &responder->source,
							&responder->cqe, responder->cqe_solicited))
		responder->cqe_waits = false;
	return !responder->cqe_waits;
}

/* Complete the WQE in hand as it was described. */
void sluice_receive_complete(struct sluice_qp *qp)
{
	struct sluice_responder *responder = &qp->responder;

	responder->cqe.wr_id = responder->receive->wr_id;
	responder->has_receive = false;
	responder->cqe_waits = true;
	sluice_receive_deliver(qp);
}

/*
 * Give the WQE in hand an error. The flush delivers it, before all others and
 * only once the QP is in ERR.
 */
void sluice_receive_fail(struct sluice_qp *qp, enum ib_wc_status status)
{
	struct sluice_responder *responder = &qp->responder;

	responder->cqe = (struct sluice_cqe){
		.wr_id = responder->receive->wr_id, .status = status, .opcode = IB_WC_RECV,
		.srq_number = responder->srq_number,
	};
	responder->has_receive = false;
	responder->cqe_waits = true;
}
