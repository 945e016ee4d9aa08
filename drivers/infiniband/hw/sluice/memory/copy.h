/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Copying payload, by the fastest means that this machine has or in whole values. */
#ifndef SLUICE_MEMORY_COPY_H
#define SLUICE_MEMORY_COPY_H

#include <linux/sizes.h>
#include <linux/string.h>

void sluice_copy_long(void *to, const void *from, size_t length);

static inline void sluice_copy(void *to, const void *from, size_t length)
{
	/* A string instruction is slow to start. */
	if (length < SZ_1K)
		memcpy(to, from, length);
	else
		sluice_copy_long(to, from, length);
}

void sluice_load_values(void *to, const void *from, size_t length);
void sluice_store_values(void *to, const void *from, size_t length);

int sluice_copy_init(void);

#endif
