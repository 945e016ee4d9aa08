// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What a strict QP's owner must leave alone while a request is outstanding. */
#include <linux/crc32.h>

#include "strict/strict.h"

enum {
	/* A longer payload is sampled. */
	MOST_SLICES = 256,
	/* How far back a READ is looked for. */
	MOST_EARLIER_WQES = 128,
	WQE_COST = SZ_1K,
};

static struct sluice_watch *watch_of(const struct sluice_qp *qp, u32 count)
{
	return &qp->strict->watches[count & (qp->sq.ring.size - 1)];
}

/* The bytes that the SGEs of @wqe name, or 0. A program can change a WQE between two looks. */
static u32 memory_of(const struct sluice_qp *qp, const struct sluice_send_wqe *wqe)
{
	return wqe->flags & SLUICE_WQE_INLINE ? 0 : max(sluice_wqe_check(wqe, &qp->sq.limits), 0);
}

static u32 cost_of(const struct sluice_qp *qp, u32 length)
{
	return WQE_COST + min_t(u32, length, MOST_SLICES * sizeof(qp->strict->slice));
}

/* Return: false if a key is bad or a page is absent. None is faulted in. */
static bool sum_payload(struct sluice_qp *qp, const struct sluice_send_wqe *wqe, u32 length,
			u32 *sum)
{
	const u32 size = sizeof(qp->strict->slice);
	u32 i, slices = min_t(u32, DIV_ROUND_UP(length, size), MOST_SLICES);
	u32 part = min(length, size);

	/* Any other key of the kernel's may get its memory from a WQE ahead of this one. */
	for (i = 0; qp->domain.kernel && i < wqe->num_sge; i++)
		if (!sluice_is_dma_key(&qp->domain, &sluice_wqe_sges(wqe)[i], 0))
			return false;

	*sum = 0;
	for (i = 0; i < slices; i++) {
		struct sluice_cursor from = sluice_cursor_keyed(&qp->domain, sluice_wqe_sges(wqe),
								0, NULL);

		sluice_cursor_skip(&from, i ? div_u64((u64)(length - part) * i, slices - 1) : 0);
		if (sluice_cursor_read(&from, qp->strict->slice, part))
			return false;
		*sum = crc32_le(*sum, qp->strict->slice, part);
	}
	return true;
}

static const struct sluice_sge *first_bad_key(const struct sluice_qp *qp,
					      const struct sluice_send_wqe *wqe)
{
	u32 i;

	for (i = 0; i < wqe->num_sge; i++)
		if (!sluice_range_allowed(&qp->domain, &sluice_wqe_sges(wqe)[i], 0))
			return &sluice_wqe_sges(wqe)[i];
	return NULL;
}

/* A device remembers the last few keys that programs gave up. */
void sluice_strict_note_deregistration(struct sluice_device *dev, u32 key)
{
	u32 place = atomic_inc_return(&dev->deregistrations);

	WRITE_ONCE(dev->deregistered[place % ARRAY_SIZE(dev->deregistered)], key);
	/* The key is withdrawn next. Pairs with was_deregistered(). */
	smp_wmb();
}

static bool was_deregistered(const struct sluice_device *dev, u32 key)
{
	int i;

	/* The caller has found the key withdrawn. Pairs with the barrier after its note. */
	smp_rmb();
	for (i = 0; key && i < ARRAY_SIZE(dev->deregistered); i++)
		if (READ_ONCE(dev->deregistered[i]) == key)
			return true;
	return false;
}

/* The addresses of two MRs need have nothing to do with each other. */
static bool share_memory(const struct sluice_send_wqe *one, const struct sluice_send_wqe *other)
{
	const struct sluice_sge *a, *b;

	for (a = sluice_wqe_sges(one); a != sluice_wqe_sges(one) + one->num_sge; a++)
		for (b = sluice_wqe_sges(other); b != sluice_wqe_sges(other) + other->num_sge; b++)
			if (a->lkey == b->lkey && a->length && b->length &&
			    (a->addr - b->addr < b->length || b->addr - a->addr < a->length))
				return true;
	return false;
}

/* Return: true if no READ or atomic ahead of that WQE may yet fill its payload. */
static bool check_fence(struct sluice_qp *qp, u32 count, u32 *cost)
{
	const struct sluice_sq *sq = &qp->sq;
	const struct sluice_send_wqe *wqe = sluice_sq_wqe(sq, count);
	struct sluice_watch *watch = watch_of(qp, count);
	u32 back, ahead = count - sq->acked;
	bool fenced = wqe->flags & SLUICE_WQE_FENCE;

	if (count - qp->strict->after_read >= ahead)
		return true;

	for (back = 1; back <= min_t(u32, ahead, MOST_EARLIER_WQES); back++) {
		const struct sluice_send_wqe *earlier = sluice_sq_wqe(sq, count - back);

		if (sluice_wqe_kind(earlier)->fills_sges && memory_of(qp, earlier)) {
			/* It may fill the payload through any key. */
			watch->sums_at_start = fenced;
			if (fenced)
				return false;

			*cost += wqe->num_sge * earlier->num_sge * sizeof(struct sluice_sge);
			if (share_memory(wqe, earlier)) {
				sluice_finding_add(qp, SLUICE_FOUND_MISSING_FENCE, wqe->wr_id,
						   "read_wr_id=%llu",
						   sluice_strict_wr_id(qp, earlier->wr_id));
				return false;
			}
		}
		fenced |= earlier->flags & SLUICE_WQE_FENCE;
	}
	return ahead <= MOST_EARLIER_WQES;
}

u32 sluice_strict_check_post(struct sluice_qp *qp, u32 count)
{
	const struct sluice_send_wqe *wqe = sluice_sq_wqe(&qp->sq, count);
	struct sluice_watch *watch = watch_of(qp, count);
	u32 length = memory_of(qp, wqe), cost = cost_of(qp, length);

	*watch = (struct sluice_watch){};
	if (!length)
		return cost;

	watch->keyed = !qp->domain.kernel && !first_bad_key(qp, wqe);
	if (sluice_wqe_kind(wqe)->fills_sges)
		qp->strict->after_read = count + 1;
	else if (check_fence(qp, count, &cost))
		watch->summed = sum_payload(qp, wqe, length, &watch->sum);
	return cost;
}

/* Is the memory of that WQE as it was? Each mistake is reported once. Return: the work done. */
static u32 check_memory(struct sluice_qp *qp, u32 count)
{
	const struct sluice_send_wqe *wqe = sluice_sq_wqe(&qp->sq, count);
	struct sluice_watch *watch = watch_of(qp, count);
	u32 length = memory_of(qp, wqe), sum;
	const struct sluice_sge *bad;

	if (!length)
		return WQE_COST;

	bad = watch->keyed ? first_bad_key(qp, wqe) : NULL;
	if (bad) {
		if (was_deregistered(qp->dev, bad->lkey))
			sluice_finding_add(qp, SLUICE_FOUND_MR_DEREGISTERED, wqe->wr_id, "lkey=%u",
					   bad->lkey);
		*watch = (struct sluice_watch){};
	} else if (watch->sums_at_start) {
		watch->summed = sum_payload(qp, wqe, length, &watch->sum);
		watch->sums_at_start = false;
	} else if (watch->summed && sum_payload(qp, wqe, length, &sum) && sum != watch->sum) {
		sluice_finding_add(qp, SLUICE_FOUND_BUFFER_CHANGED, wqe->wr_id, "length=%u",
				   length);
		watch->summed = false;
	}
	return cost_of(qp, length);
}

/* The WQE at @qp->sq.fetched begins. */
void sluice_strict_check_start(struct sluice_qp *qp)
{
	check_memory(qp, qp->sq.fetched);
}

/*
 * An answer from the peer proves that a request has arrived, and many consumers go by that.
 * One of the kernel's may by then have freed the memory.
 */
u32 sluice_strict_check_completion(struct sluice_qp *qp, u32 count)
{
	u32 answered = READ_ONCE(qp->strict->heard) - count;

	if (qp->domain.kernel || (answered && answered <= qp->sq.ring.size))
		return WQE_COST;
	return check_memory(qp, count);
}

/* Under either side's lock. */
void sluice_strict_hear(struct sluice_qp *qp, const struct sluice_burst *burst)
{
	if (burst->op != SLUICE_OP_ACK)
		WRITE_ONCE(qp->strict->heard, READ_ONCE(qp->sq.fetched));
}

/* The oldest WQE in flight fails. */
void sluice_strict_check_failure(struct sluice_qp *qp, enum ib_wc_status status)
{
	if (status == IB_WC_LOC_PROT_ERR && !qp->domain.kernel)
		check_memory(qp, qp->sq.acked);
}

/* The oldest WQE in flight got an RNR NAK, which hardware also sends for an absent page. */
void sluice_strict_check_rnr(struct sluice_qp *qp)
{
	const struct sluice_send_wqe *wqe = sluice_sq_wqe(&qp->sq, qp->sq.acked);

	if (!qp->attr.rnr_retry && sluice_wqe_needs_receive(wqe))
		sluice_finding_add(qp, SLUICE_FOUND_NO_RECEIVE, wqe->wr_id, "peer_qp=%u",
				   qp->attr.dest_qpn);
}

/* A key of the receive in hand has been refused. Until then, it is no mistake to lose its MR. */
void sluice_strict_check_receive(struct sluice_qp *qp, u32 key)
{
	if (was_deregistered(qp->dev, key))
		sluice_finding_add(qp, SLUICE_FOUND_MR_DEREGISTERED, qp->responder.receive->wr_id,
				   "lkey=%u", key);
}
