/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SLUICE_TRANSPORT_PARKING_H
#define SLUICE_TRANSPORT_PARKING_H

#include "link/burst.h"
#include "memory/cursor.h"

/**
 * struct sluice_parking - copies of the requests that wait behind a page fault
 * @bursts: oldest first
 * @bytes: the memory that they take
 * @overflowed: one found no room, so no other is taken before all have left
 * @memcg: pays for them
 */
struct sluice_parking {
	struct list_head bursts;
	u32 bytes;
	bool overflowed;
	struct mem_cgroup *memcg;
};

static inline bool sluice_parking_in_use(const struct sluice_parking *parking)
{
	return SLUICE_HAS_PAGING && (parking->bytes || parking->overflowed);
}

int sluice_park(struct sluice_parking *parking, const struct sluice_burst *burst);
bool sluice_parking_absorb(struct sluice_parking *parking, const struct sluice_burst *burst);
bool sluice_parking_peek(struct sluice_parking *parking, struct sluice_burst *burst,
			 struct sluice_cursor *payload);
void sluice_parking_pop(struct sluice_parking *parking);
void sluice_parking_clear(struct sluice_parking *parking);

#endif
