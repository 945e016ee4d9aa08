/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_STATS_H
#define NVS_STATS_H

void nvs_stats_init(void);
void nvs_stats_exit(void);

#endif
