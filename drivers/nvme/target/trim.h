/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_TRIM_H
#define NVS_TRIM_H

#include "pool.h"

/* A local address by which a device can send to itself. Port 0 means that it has none. */
struct nvs_trim_route {
	u32 port;
	u32 gid_index;
	u32 vector;
};

void nvs_trim(struct nvs_pool *pool, const struct nvs_trim_route *route);

#endif
