/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Copying payload, by the fastest means that this machine has. */
#ifndef SLUICE_MEMORY_COPY_H
#define SLUICE_MEMORY_COPY_H

#include <linux/types.h>

void sluice_copy(void *to, const void *from, size_t length);
int sluice_copy_init(void);

#endif
