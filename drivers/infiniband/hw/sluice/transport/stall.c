// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * What comes before the PSN that needs the page goes on, and completes. The two directions
 * wait apart, as a program may serve a WRITE's fault with the data of an earlier READ.
 */
#include "transport/retry.h"
#include "transport/stall.h"

void sluice_stall_begin(struct sluice_sq *sq, enum sluice_direction direction, u32 psn)
{
	lockdep_assert_held(&sq->lock);
	if (sq->stalls & BIT(direction)) {
		if (!sluice_psn_before(psn, sq->stall_psns[direction]))
			return;
		/* A packet that is sent again must not wait for the page of a later one. */
		sluice_pager_give_up(&sq->waiters[direction]);
	}
	sq->stall_psns[direction] = psn;
	sq->stalls |= BIT(direction);
}

/* Return: true if the stall goes on. */
static bool review(struct sluice_qp *qp, enum sluice_direction direction)
{
	struct sluice_sq *sq = &qp->sq;
	u32 psn = sq->stall_psns[direction];

	/* It was a needless repeat that wanted the page. */
	if (sluice_psn_before(psn, sq->acked_psn))
		sluice_pager_give_up(&sq->waiters[direction]);
	if (sluice_waits(&sq->waiters[direction]))
		return true;

	sq->stalls &= ~BIT(direction);
	if (psn == sq->acked_psn)
		sluice_retry_resume(qp);
	return false;
}

/* End the stalls that are over. Return: the PSNs that may go before the first of the others. */
u32 sluice_stall_room(struct sluice_qp *qp)
{
	struct sluice_sq *sq = &qp->sq;
	int direction, room = INT_MAX;

	for (direction = 0; direction < SLUICE_DIRECTIONS; direction++)
		if ((sq->stalls & BIT(direction)) && review(qp, direction))
			room = clamp_t(int, sq->stall_psns[direction] - sq->next_psn, 0, room);
	return room;
}

/* If so, the peer owes no answer. */
bool sluice_stall_holds_oldest(const struct sluice_sq *sq)
{
	int direction;

	for (direction = 0; direction < SLUICE_DIRECTIONS; direction++)
		if ((sq->stalls & BIT(direction)) && sq->stall_psns[direction] == sq->acked_psn)
			return true;
	return false;
}

/* No burst may be with a link. */
void sluice_stalls_forget(struct sluice_sq *sq)
{
	sluice_pager_give_up(&sq->waiters[SLUICE_OUTGOING]);
	sluice_pager_give_up(&sq->waiters[SLUICE_INCOMING]);
	sq->stalls = 0;
}
