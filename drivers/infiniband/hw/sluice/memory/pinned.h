/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A program's memory, pinned and visible to the kernel as one contiguous range. */
#ifndef SLUICE_MEMORY_PINNED_H
#define SLUICE_MEMORY_PINNED_H

#include <rdma/ib_umem.h>

/* @pages is what was given to vmap(), if anything. */
struct sluice_pinned {
	struct ib_umem *umem;
	struct page **pages;
	void *base;
};

int sluice_pin(struct sluice_pinned *pinned, struct ib_device *device, u64 start, u64 length,
	       int access);
bool sluice_pinned_is_persistent(const struct sluice_pinned *pinned);
void sluice_unpin(struct sluice_pinned *pinned);

#endif
