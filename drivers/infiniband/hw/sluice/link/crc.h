/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* CRC-32, by whichever means is fastest on this machine. */
#ifndef SLUICE_LINK_CRC_H
#define SLUICE_LINK_CRC_H

#include <linux/types.h>

/* Both give what crc32_le() gives. */
u32 sluice_crc(u32 crc, const void *data, u32 length);
u32 sluice_crc_by_folding(u32 crc, const void *data, u32 length);

int sluice_crc_init(void);
void sluice_crc_exit(void);

#endif
