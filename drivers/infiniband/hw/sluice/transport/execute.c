// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Every check comes before the memory that it protects is touched. */
#include "transport/execute.h"
#include "transport/psn.h"
#include "transport/receive.h"
#include "transport/reply.h"
#include "transport/xrc.h"

/* What a request needs of the QP, and of its key. */
static const u8 rights[SLUICE_OP_ACK] = {
	[SLUICE_OP_WRITE] = IB_ACCESS_REMOTE_WRITE,
	[SLUICE_OP_READ] = IB_ACCESS_REMOTE_READ,
	[SLUICE_OP_CMP_SWAP] = IB_ACCESS_REMOTE_ATOMIC,
	[SLUICE_OP_FETCH_ADD] = IB_ACCESS_REMOTE_ATOMIC,
	[SLUICE_OP_ATOMIC_WRITE] = IB_ACCESS_REMOTE_WRITE,
};

/* Return: a bit for each enum sluice_op that a QP with these @access flags executes. */
u16 sluice_served_ops(u32 access, bool atomics)
{
	u16 served = 0;
	int op;

	BUILD_BUG_ON(ARRAY_SIZE(rights) > BITS_PER_TYPE(served));
	for (op = 0; op < ARRAY_SIZE(rights); op++)
		if (op != SLUICE_OP_NONE && !(rights[op] & ~access) &&
		    (atomics || !sluice_op_is_atomic(op)))
			served |= BIT(op);
	return served;
}

static u32 flush_rights(const struct sluice_burst *burst)
{
	return (burst->feth & SLUICE_FETH_GLOBAL ? IB_ACCESS_FLUSH_GLOBAL : 0) |
	       (burst->feth & SLUICE_FETH_PERSISTENT ? IB_ACCESS_FLUSH_PERSISTENT : 0);
}

/* For a cursor of a remote key. */
static enum sluice_verdict verdict_on(const struct sluice_cursor *cursor)
{
	return cursor->faulted == SLUICE_NOT_YET ? SLUICE_PAGING : SLUICE_DENIED;
}

static enum sluice_verdict take_receive(struct sluice_qp *qp)
{
	int err = sluice_receive_take(qp);

	if (!err)
		return SLUICE_DONE;
	return err == -ENOBUFS ? SLUICE_NOT_READY : SLUICE_BROKEN;
}

/* All packets are full but a message's last, and only an empty message has an empty one. */
static bool fits_mtu(const struct sluice_qp *qp, const struct sluice_burst *burst)
{
	if (!(burst->flags & SLUICE_BURST_LAST))
		return burst->length == burst->packets * qp->attr.mtu;
	return sluice_packets_for(burst->length, qp->attr.mtu) == burst->packets &&
	       (burst->length || (burst->flags & SLUICE_BURST_FIRST));
}

static enum sluice_verdict execute_send(struct sluice_qp *qp, struct sluice_burst *burst)
{
	enum sluice_verdict verdict = take_receive(qp);
	int status;

	if (verdict != SLUICE_DONE)
		return verdict;
	if (!fits_mtu(qp, burst))
		return SLUICE_INVALID;

	status = sluice_receive_place(qp, burst->payload, qp->responder.placed, burst->length,
				      burst->flags & SLUICE_BURST_LAST ? 0 : SLUICE_MORE_TO_COME);
	if (status < 0)
		return status == -EAGAIN ? SLUICE_PAGING : SLUICE_WITHDRAWN;
	if (status == IB_WC_LOC_LEN_ERR)
		return SLUICE_TOO_LONG;
	if (status)
		return status == IB_WC_LOC_PROT_ERR ? SLUICE_BAD_RECEIVE : SLUICE_BROKEN;

	if ((burst->flags & SLUICE_BURST_INV) &&
	    sluice_key_invalidate(&qp->domain, burst->invalidate_rkey))
		return SLUICE_BAD_INVALIDATION;
	return SLUICE_DONE;
}

static struct sluice_sge remote_range(const struct sluice_burst *burst)
{
	return (struct sluice_sge){
		.addr = burst->remote_addr, .length = burst->remote_length, .lkey = burst->rkey,
	};
}

static enum sluice_verdict check_range(struct sluice_qp *qp, const struct sluice_sge *range,
				       u32 access)
{
	if (range->length > qp->attr.max_message)
		return SLUICE_INVALID;
	return sluice_range_allowed(&qp->domain, range, access) ? SLUICE_DONE : SLUICE_DENIED;
}

static enum sluice_verdict execute_write(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;
	bool last = burst->flags & SLUICE_BURST_LAST;
	u32 end = responder->placed + burst->length;
	enum sluice_verdict verdict = SLUICE_DONE;
	struct sluice_cursor to;

	if (burst->flags & SLUICE_BURST_FIRST)
		responder->target = remote_range(burst);
	if (!fits_mtu(qp, burst) || responder->target.length > qp->attr.max_message)
		return SLUICE_INVALID;
	if (last ? end != responder->target.length : end >= responder->target.length)
		return check_range(qp, &responder->target, IB_ACCESS_REMOTE_WRITE) ?:
		       SLUICE_INVALID;

	/* A bad key must not hide behind the lack of a receive. */
	if (burst->flags & SLUICE_BURST_IMM)
		verdict = check_range(qp, &responder->target, IB_ACCESS_REMOTE_WRITE) ?:
			  take_receive(qp);
	if (verdict != SLUICE_DONE)
		return verdict;

	/* The cursor checks the key against the whole range, before each chunk. */
	to = sluice_cursor_keyed(&qp->domain, &responder->target, IB_ACCESS_REMOTE_WRITE,
				 &responder->waiters[SLUICE_INCOMING]);
	sluice_cursor_skip(&to, responder->placed);
	if (!sluice_cursor_place(&to, burst->payload, burst->length,
				 responder->target.length - end, &responder->seam))
		return SLUICE_DONE;
	return to.faulted ? verdict_on(&to) : SLUICE_WITHDRAWN;
}

/* The packets of a SEND or a WRITE. */
static enum sluice_verdict execute_transfer(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;
	bool last = burst->flags & SLUICE_BURST_LAST;
	enum sluice_verdict verdict;

	if (burst->flags & SLUICE_BURST_FIRST)
		responder->placed = 0;

	verdict = burst->op == SLUICE_OP_SEND ? execute_send(qp, burst) : execute_write(qp, burst);
	if (verdict != SLUICE_DONE)
		return verdict;

	responder->placed += burst->length;
	responder->psn += burst->packets;
	responder->op = last ? SLUICE_OP_NONE : burst->op;
	responder->msn += last;
	if (last && (burst->op == SLUICE_OP_SEND || (burst->flags & SLUICE_BURST_IMM))) {
		sluice_receive_describe(qp, burst, responder->placed);
		sluice_receive_complete(qp);
	}
	return SLUICE_DONE;
}

static enum sluice_verdict execute_atomic(struct sluice_qp *qp, struct sluice_burst *burst,
					  struct sluice_reply *reply)
{
	struct sluice_sge range = remote_range(burst);
	struct sluice_cursor word = sluice_cursor_keyed(&qp->domain, &range, rights[burst->op],
							&qp->responder.waiters[SLUICE_INCOMING]);
	enum sluice_atomic operation = SLUICE_ATOMIC_STORE;
	u64 operand = burst->operand;
	int err;

	if (range.length != sizeof(u64) || !IS_ALIGNED(range.addr, sizeof(u64)))
		return SLUICE_INVALID;

	if (burst->op != SLUICE_OP_ATOMIC_WRITE)
		operation = burst->op == SLUICE_OP_CMP_SWAP ? SLUICE_ATOMIC_CMP_SWAP :
							      SLUICE_ATOMIC_ADD;
	else if (sluice_cursor_read(burst->payload, &operand, sizeof(operand)))
		return SLUICE_WITHDRAWN;

	err = sluice_cursor_atomic(&word, operation, operand, burst->compare, &reply->original);
	if (!err)
		return SLUICE_DONE;
	return word.faulted ? verdict_on(&word) : SLUICE_INVALID;
}

/* What was placed is visible once the answer goes out. Making it persistent is left to that. */
static enum sluice_verdict execute_flush(struct sluice_qp *qp, struct sluice_burst *burst,
					 struct sluice_reply *reply)
{
	struct sluice_sge range = remote_range(burst);
	u32 access = flush_rights(burst);
	u64 length = range.length;

	if (!access || (burst->feth & ~(SLUICE_FETH_GLOBAL | SLUICE_FETH_PERSISTENT |
					SLUICE_FETH_WHOLE_REGION)))
		return SLUICE_INVALID;
	if (access & ~qp->attr.access)
		return SLUICE_BAD_OPCODE;
	if (burst->feth & SLUICE_FETH_WHOLE_REGION ?
	    !sluice_key_extent(&qp->domain, range.lkey, access, &range.addr, &length) :
	    !sluice_range_allowed(&qp->domain, &range, access))
		return SLUICE_DENIED;

	smp_mb(); /* pairs with the reads of whoever learns of the answer */
	reply->source = (struct sluice_sge){ .addr = range.addr, .lkey = range.lkey };
	reply->unflushed = access & IB_ACCESS_FLUSH_PERSISTENT ? length : 0;
	return SLUICE_DONE;
}

/* A READ, an atomic or a FLUSH, whose answer goes into the reply queue. */
static enum sluice_verdict execute_query(struct sluice_qp *qp, struct sluice_burst *burst)
{
	struct sluice_responder *responder = &qp->responder;
	struct sluice_reply reply = {
		.op = burst->op, .psn = responder->psn, .srq_number = responder->srq_number,
	};
	enum sluice_verdict verdict;

	if (burst->length != (burst->op == SLUICE_OP_ATOMIC_WRITE ? sizeof(u64) : 0) ||
	    !sluice_reply_has_room(qp))
		return SLUICE_INVALID;

	if (burst->op == SLUICE_OP_READ) {
		reply.source = remote_range(burst);
		verdict = check_range(qp, &reply.source, IB_ACCESS_REMOTE_READ);
	} else if (burst->op == SLUICE_OP_FLUSH) {
		verdict = execute_flush(qp, burst, &reply);
	} else {
		verdict = execute_atomic(qp, burst, &reply);
	}
	if (verdict != SLUICE_DONE)
		return verdict;

	reply.psns = sluice_packets_for(reply.source.length, qp->attr.mtu);
	reply.msn = ++responder->msn;
	responder->psn += reply.psns;
	sluice_reply_add(qp, &reply);
	return SLUICE_DONE;
}

/* @burst starts at the expected PSN, which moves on only if the verdict is SLUICE_DONE. */
enum sluice_verdict sluice_execute(struct sluice_qp *qp, struct sluice_burst *burst)
{
	enum sluice_op unfinished = burst->flags & SLUICE_BURST_FIRST ? SLUICE_OP_NONE : burst->op;

	lockdep_assert_held(&qp->responder.lock);
	if (!(qp->attr.served & BIT(burst->op)) || qp->responder.op != unfinished)
		return SLUICE_BAD_OPCODE;
	if (sluice_qp_is(qp, SLUICE_NAMES_SRQ) && !sluice_xrc_select(qp, burst->srq_number))
		return SLUICE_BAD_SRQ;

	return sluice_op_wants_data(burst->op) ? execute_query(qp, burst) :
						 execute_transfer(qp, burst);
}
