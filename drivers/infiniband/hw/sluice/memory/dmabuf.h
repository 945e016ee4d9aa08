/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A part of a dma-buf, pinned and visible to the kernel as one contiguous range. */
#ifndef SLUICE_MEMORY_DMABUF_H
#define SLUICE_MEMORY_DMABUF_H

#include <linux/dma-buf.h>

/* The debugging option hides a buffer's pages from its importers. */
#define SLUICE_HAS_DMABUF \
	(IS_ENABLED(CONFIG_DMA_SHARED_BUFFER) && !IS_ENABLED(CONFIG_DMABUF_DEBUG))

/* @pages is what was given to vmap(), and pays for its page tables. */
struct sluice_dmabuf {
	struct dma_buf_attachment *attachment;
	struct sg_table *table;
	struct page **pages;
	void *base;
};

int sluice_dmabufs_init(void);
void sluice_dmabufs_exit(void);

int sluice_dmabuf_map(struct sluice_dmabuf *dmabuf, struct dma_buf *buffer, u64 offset, u64 length);
void sluice_dmabuf_unmap(struct sluice_dmabuf *dmabuf);

#endif
