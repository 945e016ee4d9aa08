// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Hardware answers a request for an absent page with an RNR NAK, which is fatal to some
 * peers, or drops it. Here it waits, with those behind it, and costs its sender no retry.
 */
#include <linux/sched/mm.h>

#include "link/path.h"
#include "transport/parking.h"
#include "transport/psn.h"

enum {
	MOST_BYTES = SZ_4M,
	/* Nothing larger is asked for without sleeping. */
	PIECE_SHIFT = 12,
};

struct parked {
	struct list_head node;
	struct sluice_burst burst;
	struct sluice_path path;
	void *pieces[];
};

static u32 pieces_of(const struct sluice_burst *burst)
{
	return DIV_ROUND_UP(burst->length, BIT(PIECE_SHIFT));
}

static u32 memory_of(const struct sluice_burst *burst)
{
	return sizeof(struct parked) + burst->length;
}

static void free_parked(struct parked *parked)
{
	u32 i;

	for (i = 0; i < pieces_of(&parked->burst); i++)
		kfree(parked->pieces[i]);
	kfree(parked);
}

static struct parked *copy_burst(const struct sluice_burst *burst)
{
	gfp_t gfp = GFP_NOWAIT | __GFP_ACCOUNT | __GFP_NOWARN;
	struct parked *parked = kzalloc(struct_size(parked, pieces, pieces_of(burst)), gfp);
	u32 i;

	if (!parked)
		return NULL;

	parked->burst = *burst;
	parked->path = *burst->path;
	parked->burst.path = &parked->path;
	for (i = 0; i < pieces_of(burst); i++) {
		u32 size = min_t(u32, burst->length - (i << PIECE_SHIFT), BIT(PIECE_SHIFT));

		parked->pieces[i] = kmalloc(size, gfp);
		if (!parked->pieces[i] ||
		    sluice_cursor_read(burst->payload, parked->pieces[i], size)) {
			free_parked(parked);
			return NULL;
		}
	}
	return parked;
}

/* Return: 0; -EFAULT if the sender's own memory fails, on the direct link; or -ENOBUFS. */
int sluice_park(struct sluice_parking *parking, const struct sluice_burst *burst)
{
	struct parked *parked = NULL;

	if (!parking->overflowed && parking->bytes + memory_of(burst) <= MOST_BYTES) {
		struct mem_cgroup *own = set_active_memcg(parking->memcg);

		parked = copy_burst(burst);
		set_active_memcg(own);
	}
	if (burst->payload->faulted)
		return -EFAULT;
	if (!parked) {
		parking->overflowed = true;
		return -ENOBUFS;
	}

	parking->bytes += memory_of(burst);
	list_add_tail(&parked->node, &parking->bursts);
	return 0;
}

/* Return: true if @burst repeats what is parked, which then asks for an ACK in its place. */
bool sluice_parking_absorb(struct sluice_parking *parking, const struct sluice_burst *burst)
{
	struct parked *last;
	u32 end;

	if (list_empty(&parking->bursts))
		return false;

	last = list_last_entry(&parking->bursts, struct parked, node);
	end = last->burst.psn + last->burst.packets;
	if (sluice_psn_before(end, sluice_psn_widen(burst->psn + burst->packets, end)))
		return false;

	last->burst.flags |= burst->flags & SLUICE_BURST_ACK_REQ;
	return true;
}

/* Give out the oldest, which stays parked. Return: false if there is none. */
bool sluice_parking_peek(struct sluice_parking *parking, struct sluice_burst *burst,
			 struct sluice_cursor *payload)
{
	const struct parked *parked;

	parked = list_first_entry_or_null(&parking->bursts, struct parked, node);
	if (!parked)
		return false;

	*payload = (struct sluice_cursor){
		.pieces = (const void *const *)parked->pieces, .shift = PIECE_SHIFT,
	};
	*burst = parked->burst;
	burst->payload = payload;
	return true;
}

void sluice_parking_pop(struct sluice_parking *parking)
{
	struct parked *parked = list_first_entry(&parking->bursts, struct parked, node);

	parking->bytes -= memory_of(&parked->burst);
	list_del(&parked->node);
	free_parked(parked);
}

void sluice_parking_clear(struct sluice_parking *parking)
{
	while (parking->bytes)
		sluice_parking_pop(parking);
	parking->overflowed = false;
}
