/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What an importer of dma-bufs needs. */
#ifndef SLUICE_COMPAT_DMABUF_H
#define SLUICE_COMPAT_DMABUF_H

#include <linux/device.h>
#include <linux/module.h>

#ifdef LACKS_QUOTED_NAMESPACES
MODULE_IMPORT_NS(DMA_BUF);
#else
MODULE_IMPORT_NS("DMA_BUF");
#endif

#ifdef LACKS_UNLOCKED_DMABUF
#define dma_buf_map_attachment_unlocked dma_buf_map_attachment
#define dma_buf_unmap_attachment_unlocked dma_buf_unmap_attachment
#endif

#ifdef LACKS_DEV_DMA_COHERENT
static inline void dev_set_dma_coherent(struct device *device)
{
#if defined(CONFIG_ARCH_HAS_SYNC_DMA_FOR_DEVICE) || defined(CONFIG_ARCH_HAS_SYNC_DMA_FOR_CPU)
	device->dma_coherent = true;
#endif
}
#endif

#endif
