// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Posting by kernel consumers, from any context. They write the same rings in the
 * same format as the provider does, so that there is one data path.
 */
#include "strict/strict.h"
#include "transport/ah.h"
#include "verbs/mr.h"
#include "verbs/qp.h"
#include "verbs/verbs.h"

static_assert(sizeof(struct ib_sge) == sizeof(struct sluice_sge));
static_assert(IB_SEND_FENCE == (int)SLUICE_WQE_FENCE &&
	      IB_SEND_SIGNALED == (int)SLUICE_WQE_SIGNALED &&
	      IB_SEND_SOLICITED == (int)SLUICE_WQE_SOLICITED &&
	      IB_SEND_INLINE == (int)SLUICE_WQE_INLINE);

static int opcode_of(const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_SEND:
		return SLUICE_WQE_SEND;
	case IB_WR_SEND_WITH_IMM:
		return SLUICE_WQE_SEND_IMM;
	case IB_WR_SEND_WITH_INV:
		return SLUICE_WQE_SEND_INV;
	case IB_WR_RDMA_WRITE:
		return SLUICE_WQE_WRITE;
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return SLUICE_WQE_WRITE_IMM;
	case IB_WR_RDMA_READ:
		return SLUICE_WQE_READ;
	case IB_WR_ATOMIC_CMP_AND_SWP:
		return SLUICE_WQE_CMP_SWAP;
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return SLUICE_WQE_FETCH_ADD;
	case IB_WR_ATOMIC_WRITE:
		return SLUICE_WQE_ATOMIC_WRITE;
	case IB_WR_LOCAL_INV:
		return SLUICE_WQE_LOCAL_INV;
	case IB_WR_REG_MR:
	case IB_WR_REG_MR_INTEGRITY:
		return SLUICE_WQE_REG_MR;
	default:
		return -EINVAL;
	}
}

static void write_operands(struct sluice_send_wqe *wqe, const struct ib_send_wr *wr, u8 service)
{
	enum sluice_op op = sluice_wqe_kind(wqe)->op;

	if (sluice_service_has(service, SLUICE_DATAGRAM)) {
		wqe->ud.ah_number = to_sluice_ah(ud_wr(wr)->ah)->number;
		wqe->ud.qpn = ud_wr(wr)->remote_qpn;
		wqe->ud.qkey = ud_wr(wr)->remote_qkey;
		wqe->ud.pkey_index = ud_wr(wr)->pkey_index;
	} else if (op == SLUICE_OP_WRITE || op == SLUICE_OP_READ || op == SLUICE_OP_ATOMIC_WRITE) {
		wqe->remote_addr = rdma_wr(wr)->remote_addr;
		wqe->rkey = rdma_wr(wr)->rkey;
	} else if (op == SLUICE_OP_CMP_SWAP || op == SLUICE_OP_FETCH_ADD) {
		wqe->remote_addr = atomic_wr(wr)->remote_addr;
		wqe->rkey = atomic_wr(wr)->rkey;
		wqe->atomic.compare_add = atomic_wr(wr)->compare_add;
		wqe->atomic.swap = atomic_wr(wr)->swap;
	}
}

/* As a rule there is one, which memcpy() would be slow to start on. */
static void write_sges(void *entries, const struct ib_sge *sges, int count)
{
	struct ib_sge *to = entries;

	while (count--)
		*to++ = *sges++;
}

static int write_payload(struct sluice_send_wqe *wqe, const struct ib_send_wr *wr,
			 const struct sluice_wqe_limits *limits)
{
	int i;

	if (!(wqe->flags & SLUICE_WQE_INLINE)) {
		if ((u32)wr->num_sge > limits->max_sge)
			return -EINVAL;
		wqe->num_sge = wr->num_sge;
		write_sges(wqe + 1, wr->sg_list, wr->num_sge);
		return 0;
	}

	if (sluice_wqe_kind(wqe)->fills_sges)
		return -EINVAL;
	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > limits->max_inline - wqe->inline_length)
			return -EINVAL;
		memcpy((void *)(wqe + 1) + wqe->inline_length, (void *)(uintptr_t)sge->addr,
		       sge->length);
		wqe->inline_length += sge->length;
	}
	return 0;
}

static int write_send(struct sluice_qp *qp, struct sluice_send_wqe *wqe,
		      const struct ib_send_wr *wr)
{
	int opcode = opcode_of(wr);

	if (opcode < 0)
		return opcode;

	*wqe = (struct sluice_send_wqe){
		.wr_id = wr->wr_id,
		.opcode = opcode,
		.flags = wr->send_flags & (IB_SEND_FENCE | IB_SEND_SIGNALED | IB_SEND_SOLICITED |
					   IB_SEND_INLINE),
		.imm_data = wr->ex.imm_data,
	};

	/* It will only be flushed, and ib_drain_sq() posts a WRITE to any type of QP. */
	if (sluice_qp_may(qp, SLUICE_FLUSH_RECVS) && !wr->num_sge)
		return 0;

	if (!sluice_wqe_allowed(wqe, &qp->sq.limits))
		return -EINVAL;

	if (opcode == SLUICE_WQE_REG_MR)
		return sluice_mr_write_registration(wqe, reg_wr(wr), qp->ibqp);

	write_operands(wqe, wr, qp->service);
	if (sluice_wqe_kind(wqe)->op == SLUICE_OP_NONE)
		return 0;
	return write_payload(wqe, wr, &qp->sq.limits);
}

static bool has_slot(struct sluice_qp *qp, u32 producer)
{
	return (!sluice_qp_is_strict(qp) || sluice_strict_has_slot(qp, producer)) &&
	       sluice_ring_used(&qp->sq.ring, producer) != qp->sq.ring.size;
}

static int sluice_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			    const struct ib_send_wr **bad_wr)
{
	struct sluice_qp *qp = to_sluice_qp(ibqp);
	struct sluice_ring *ring = &qp->sq.ring;
	unsigned long flags;
	u64 bytes = 0;
	u32 producer;
	int i, err = 0;

	if (!sluice_qp_may(qp, SLUICE_POST_SEND)) {
		*bad_wr = wr;
		return -EINVAL;
	}

	spin_lock_irqsave(&qp->sq.post_lock, flags);
	for (producer = ring->record->producer; wr; wr = wr->next, producer++) {
		err = has_slot(qp, producer) ?
		      write_send(qp, sluice_ring_entry(ring, producer), wr) : -ENOMEM;
		if (err) {
			*bad_wr = wr;
			break;
		}
		for (i = 0; i < sluice_sq_wqe(&qp->sq, producer)->num_sge; i++)
			bytes += wr->sg_list[i].length;
	}
	sluice_ring_set_producer(ring, producer);
	spin_unlock_irqrestore(&qp->sq.post_lock, flags);

	if (sluice_ring_wants_kick(ring))
		sluice_batch_post(qp, bytes);
	return err;
}

static int post_receives(struct sluice_rq *rq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	struct sluice_ring *ring = &rq->ring;
	u32 producer;
	int err = 0;

	guard(spinlock_irqsave)(&rq->post_lock);
	for (producer = ring->record->producer; wr; wr = wr->next, producer++) {
		struct sluice_recv_wqe *wqe = sluice_ring_entry(ring, producer);

		if ((u32)wr->num_sge > rq->max_sge)
			err = -EINVAL;
		else if (sluice_ring_used(ring, producer) == ring->size)
			err = -ENOMEM;
		if (err) {
			*bad_wr = wr;
			break;
		}
		wqe->wr_id = wr->wr_id;
		wqe->num_sge = wr->num_sge;
		write_sges(wqe + 1, wr->sg_list, wr->num_sge);
	}
	sluice_ring_set_producer(ring, producer);
	return err;
}

static int sluice_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	struct sluice_qp *qp = to_sluice_qp(ibqp);
	int err;

	if (qp->responder.srq || !sluice_qp_may(qp, SLUICE_POST_RECV)) {
		*bad_wr = wr;
		return -EINVAL;
	}

	err = post_receives(&qp->responder.rq, wr, bad_wr);
	if (sluice_ring_wants_kick(&qp->responder.rq.ring))
		sluice_qp_kick(qp, SLUICE_RUN_ATOMIC);
	return err;
}

static int sluice_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
				const struct ib_recv_wr **bad_wr)
{
	return post_receives(&to_sluice_srq(ibsrq)->rq, wr, bad_wr);
}

const struct ib_device_ops sluice_post_ops = {
	.post_send = sluice_post_send,
	.post_recv = sluice_post_recv,
	.post_srq_recv = sluice_post_srq_recv,
};
