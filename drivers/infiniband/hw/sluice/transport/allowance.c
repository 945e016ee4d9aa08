// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A responder answers a READ as fast as it can. So that the window governs those
 * answers too, a long READ is asked for a part at a time, each an ordinary request.
 * A responder knows a duplicate by the request that it lies within, so a part keeps
 * its end however often it is asked for.
 */
#include "transport/allowance.h"
#include "transport/psn.h"

/* A request that is answered with data goes out, for the PSNs up to @end. */
void sluice_query_begin(struct sluice_sq *sq, u32 end)
{
	struct sluice_queries *queries = &sq->queries;

	if (!sluice_query_left(sq, end - 1))
		queries->ends[queries->begun++ % SLUICE_MAX_RD_ATOMIC] = end;
}

/* Return: the PSNs from @psn to the end of its request, or 0 if there is none yet. */
u32 sluice_query_left(const struct sluice_sq *sq, u32 psn)
{
	const struct sluice_queries *queries = &sq->queries;
	u32 count = queries->answered;

	if (count == queries->begun ||
	    !sluice_psn_before(psn, queries->ends[(queries->begun - 1) % SLUICE_MAX_RD_ATOMIC]))
		return 0;

	while (!sluice_psn_before(psn, queries->ends[count % SLUICE_MAX_RD_ATOMIC]))
		count++;
	return queries->ends[count % SLUICE_MAX_RD_ATOMIC] - psn;
}

/* Data has been placed, which may have been the last of the oldest request. */
void sluice_queries_retire(struct sluice_sq *sq)
{
	struct sluice_queries *queries = &sq->queries;

	if (queries->ends[queries->answered % SLUICE_MAX_RD_ATOMIC] == sq->acked_psn)
		queries->answered++;
}

static u32 window_size(const struct sluice_sq *sq)
{
	return sq->retry.tentative ? 1 : sq->retry.window.size;
}

u32 sluice_window_room(const struct sluice_sq *sq)
{
	return window_size(sq) - min(sq->next_psn - sq->acked_psn, window_size(sq));
}

/* Half a window at most, so that its answer comes while the other half is on its way. */
static u32 share_of_window(const struct sluice_qp *qp, u32 bytes)
{
	return clamp(window_size(&qp->sq) / 2, 1U, bytes >> __ffs(qp->attr.mtu));
}

/* The next part of a READ or an atomic that has @left PSNs to go, or 0 if it must wait. */
static u32 next_part(const struct sluice_qp *qp, u32 left)
{
	const struct sluice_sq *sq = &qp->sq;
	u32 part = sluice_query_left(sq, sq->next_psn);

	if (part || sq->queries.begun - sq->queries.answered >= qp->attr.max_rd_atomic)
		return part;

	/* A sluice responder answers this much at once. Few requests must each ask for more. */
	part = share_of_window(qp, SLUICE_TURN_BYTES);
	if (sq->wired && left > part)
		part = max(part, window_size(sq) / qp->attr.max_rd_atomic);

	/* The value that ends a message may begin in the packet before the last. */
	if (left == part + 1)
		return part > 1 ? part - 1 : left;
	return min(part, left);
}

/**
 * sluice_allowance() - size the next burst
 * @qp: a QP whose next WQE is fetched, and has PSNs to go
 *
 * Return: the PSNs that it may take, or 0 if it has to wait for an answer.
 */
u32 sluice_allowance(const struct sluice_qp *qp)
{
	const struct sluice_sq *sq = &qp->sq;
	const struct sluice_send *send = sluice_sq_send(sq, sq->next);
	bool is_query = sluice_op_wants_data(sluice_wqe_kind(sluice_sq_wqe(sq, sq->next))->op);
	u32 psns = send->psn + send->psns - sq->next_psn;

	if (!sluice_qp_is(qp, SLUICE_RELIABLE))
		return min_t(u32, psns, SLUICE_BURST_BYTES >> __ffs(qp->attr.mtu));

	psns = is_query ? next_part(qp, psns) : min(psns, share_of_window(qp, SLUICE_BURST_BYTES));
	if (psns <= sluice_window_room(sq))
		return psns;

	/* With no answer to wait for, one request goes all the same, and asks for one. */
	if (sluice_psn_before(sq->acked_psn, sq->asked_psn))
		return 0;
	return is_query ? psns : 1;
}
