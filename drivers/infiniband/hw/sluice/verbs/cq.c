// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/if_vlan.h>

#include "compat/cq.h"
#include "link/path.h"
#include "strict/strict.h"
#include "transport/cq.h"
#include "transport/vector.h"
#include "verbs/qp.h"
#include "verbs/verbs.h"

/* Make a ring of at least @cqe entries, and tell the program where it is. */
static int create_ring(struct ib_device *ibdev, struct sluice_ring *ring, unsigned int cqe,
		       struct ib_udata *udata)
{
	int err;

	if (!cqe || cqe > to_sluice(ibdev)->settings.max_cqe)
		return sluice_refuse(ibdev, -EINVAL, "the CQ's size is out of range");

	err = sluice_ring_create(ring, cqe, sizeof(struct sluice_cqe), sluice_caller(udata));
	if (err)
		return err;

	err = sluice_respond_ring(udata, ring);
	if (err)
		sluice_ring_destroy(ring);
	return err;
}

static int sluice_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			    struct sluice_cq_request *request)
{
	struct ib_udata *udata = sluice_cq_udata(request);
	struct sluice_device *dev = to_sluice(ibcq->device);
	struct sluice_cq *cq = to_sluice_cq(ibcq);
	int err;

	if (attr->flags & ~(udata ? IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION : 0))
		return sluice_refuse(ibcq->device, -EOPNOTSUPP, "a CQ flag is not supported");
	if (attr->comp_vector >= ibcq->device->num_comp_vectors)
		return sluice_refuse(ibcq->device, -EINVAL, "no such completion vector");

	err = sluice_verb_begin(ibcq->device, udata, sizeof(struct sluice_ring_resp),
				SLUICE_OBJECT_CQ, !ibcq->uobject);
	if (err)
		return err;

	err = create_ring(ibcq->device, &cq->ring, attr->cqe, udata);
	if (err) {
		sluice_object_uncharge(dev, SLUICE_OBJECT_CQ, !ibcq->uobject);
		return err;
	}

	sluice_cq_init(cq, &dev->vectors[attr->comp_vector]);
	cq->timestamps = attr->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	ibcq->cqe = cq->ring.size;
	return 0;
}

/* The core stops a kernel CQ's poller after this, and no handler may start it again. */
static int sluice_pre_destroy_cq(struct ib_cq *ibcq)
{
	sluice_cq_silence(to_sluice_cq(ibcq));
	return 0;
}

static int sluice_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct sluice_cq *cq = to_sluice_cq(ibcq);

	sluice_pre_destroy_cq(ibcq);
	sluice_cq_stop_poller(ibcq);
	sluice_ring_destroy(&cq->ring);
	sluice_object_uncharge(to_sluice(ibcq->device), SLUICE_OBJECT_CQ, !ibcq->uobject);
	return 0;
}

/* Move the entries into @ring, and leave the old ring there. */
static int swap_ring(struct sluice_cq *cq, struct sluice_ring *ring, u32 cqe)
{
	u32 used;

	guard(spinlock_irqsave)(&cq->lock);
	used = sluice_ring_used(&cq->ring, cq->produced);
	if (cq->overrun || used > cqe)
		return -EINVAL;

	sluice_ring_copy(ring, &cq->ring, cq->produced - used, used);
	ring->record->arm = READ_ONCE(cq->ring.record->arm);
	ring->record->kick = !list_empty(&cq->waiters);
	sluice_bell_move(&cq->bell, &ring->record->work);
	swap(cq->ring, *ring);
	cq->ibcq.cqe = cq->ring.size;
	sluice_cq_wake(cq);
	return 0;
}

static int sluice_resize_cq(struct ib_cq *ibcq, sluice_cq_size cqe, struct ib_udata *udata)
{
	struct sluice_ring ring;
	int err;

	if (!to_sluice(ibcq->device)->settings.cq_resize)
		return sluice_refuse(ibcq->device, -EOPNOTSUPP, "the link has cq_resize=0");

	err = sluice_verb_check(ibcq->device, udata, sizeof(struct sluice_ring_resp)) ?:
	      create_ring(ibcq->device, &ring, cqe, udata);
	if (err)
		return err;

	sluice_strict_hurry_feeders(to_sluice_cq(ibcq));
	err = swap_ring(to_sluice_cq(ibcq), &ring, cqe);
	sluice_ring_destroy(&ring);
	return err ? sluice_refuse(ibcq->device, err, "the CQ has overrun, or holds more") : 0;
}

static int sluice_modify_cq(struct ib_cq *ibcq, u16 count, u16 period)
{
	struct sluice_cq *cq = to_sluice_cq(ibcq);

	guard(spinlock_irqsave)(&cq->lock);
	cq->moderation_count = count;
	cq->moderation_period = period;
	return 0;
}

static void to_wc(struct ib_wc *wc, const struct sluice_cqe *cqe, bool roce)
{
	*wc = (struct ib_wc){
		.wr_id = cqe->wr_id,
		.status = cqe->status,
		.opcode = cqe->opcode,
		.byte_len = cqe->byte_len,
		.qp = (struct ib_qp *)(uintptr_t)cqe->kernel[SLUICE_CQE_QP],
		.ex.imm_data = cqe->imm_data,
		.src_qp = cqe->src_qp,
		.wc_flags = (cqe->wc_flags & SLUICE_CQE_IMM ? IB_WC_WITH_IMM : 0) |
			    (cqe->wc_flags & SLUICE_CQE_INV ? IB_WC_WITH_INVALIDATE : 0) |
			    (cqe->wc_flags & SLUICE_CQE_GRH ? IB_WC_GRH : 0),
		.slid = cqe->slid,
		.pkey_index = cqe->pkey_index,
		.sl = cqe->sl,
		.dlid_path_bits = cqe->dlid_path_bits,
		.port_num = 1,
	};
	if (!roce || !(cqe->wc_flags & SLUICE_CQE_GRH))
		return;

	wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
	wc->network_hdr_type = cqe->sl == SLUICE_SL_IPV4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6;
	wc->vlan_id = cqe->kernel[SLUICE_CQE_VLAN];
	if (wc->vlan_id < VLAN_N_VID)
		wc->wc_flags |= IB_WC_WITH_VLAN;
}

/* The entries up to @end are being polled. */
static void free_strict_slots(struct sluice_cq *cq, u32 end)
{
	u32 count;

	for (count = cq->ring.record->consumer; count != end; count++) {
		const struct sluice_cqe *cqe = sluice_ring_entry(&cq->ring, count);
		struct ib_qp *ibqp = (struct ib_qp *)(uintptr_t)cqe->kernel[SLUICE_CQE_QP];

		if (!(cqe->opcode & IB_WC_RECV) && sluice_qp_is_strict(to_sluice_qp(ibqp)))
			WRITE_ONCE(to_sluice_qp(ibqp)->strict->polled, cqe->sq_count);
	}
}

static int sluice_poll_cq(struct ib_cq *ibcq, int most, struct ib_wc *wc)
{
	struct sluice_cq *cq = to_sluice_cq(ibcq);
	bool roce = rdma_protocol_roce(ibcq->device, 1);
	u32 consumed;
	int count;

	guard(spinlock_irqsave)(&cq->lock);
	consumed = cq->ring.record->consumer;
	for (count = 0; count < most && consumed != cq->produced; count++)
		to_wc(&wc[count], sluice_ring_entry(&cq->ring, consumed++), roce);
	if (unlikely(atomic64_read(&cq->feeders.sends)))
		free_strict_slots(cq, consumed);
	sluice_ring_set_consumer(&cq->ring, consumed);

	if (!list_empty(&cq->waiters))
		sluice_cq_wake(cq);
	return count;
}

static int sluice_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct sluice_cq *cq = to_sluice_cq(ibcq);

	guard(spinlock_irqsave)(&cq->lock);
	cq->ring.record->arm |= (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED ?
				SLUICE_CQ_ARM_SOLICITED : SLUICE_CQ_ARM_NEXT;
	/* Told to poll again, IPoIB can overdraw its NAPI budget. Adapters raise the event. */
	if ((flags & IB_CQ_REPORT_MISSED_EVENTS) && cq->ring.record->consumer != cq->produced)
		sluice_cq_announce(cq, true);
	return 0;
}

const struct ib_device_ops sluice_cq_ops = {
	.create_cq = sluice_create_cq,
	SLUICE_PRE_DESTROY_CQ_OP,
	.destroy_cq = sluice_destroy_cq,
	.resize_user_cq = sluice_resize_cq,
	.modify_cq = sluice_modify_cq,
	.poll_cq = sluice_poll_cq,
	.req_notify_cq = sluice_req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, sluice_cq, ibcq),
};
