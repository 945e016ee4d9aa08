// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The buffer is attached to a device that reaches all of main memory and nothing else,
 * which makes its exporter keep it there. dma_buf_vmap() would be shorter, but does not
 * pin, and Linux 6.12 gives the wrong pages for a udmabuf that is made of huge ones.
 */
#include <linux/dma-mapping.h>
#include <linux/vmalloc.h>

#include "compat/dmabuf.h"
#include "memory/dmabuf.h"

static struct device *importer;

static void free_importer(struct device *device)
{
	kfree(device);
}

int sluice_dmabufs_init(void)
{
	int err;

	importer = kzalloc(sizeof(*importer), GFP_KERNEL);
	if (!importer)
		return -ENOMEM;

	device_initialize(importer);
	importer->release = free_importer;
	dev_set_dma_coherent(importer);
	err = dev_set_name(importer, KBUILD_MODNAME) ?:
	      dma_coerce_mask_and_coherent(importer, DMA_BIT_MASK(64));
	if (err)
		put_device(importer);
	return err;
}

void sluice_dmabufs_exit(void)
{
	put_device(importer);
}

/* Is all of it in whole pages of main memory, with no bounce buffer in between? */
static bool is_reachable(const struct sg_table *table)
{
	struct scatterlist *entry;
	unsigned int i;

	for_each_sgtable_sg(table, entry, i)
		if (!sg_page(entry) || !PAGE_ALIGNED(entry->offset | entry->length) ||
		    is_zone_device_page(sg_page(entry)))
			return false;
	for_each_sgtable_dma_sg(table, entry, i)
		if (dma_need_sync(importer, sg_dma_address(entry)))
			return false;
	return true;
}

/* An entry's offset may exceed a page, which for_each_sgtable_page() does not allow for. */
static bool list_pages(const struct sg_table *table, size_t skip, size_t count, struct page **pages)
{
	struct scatterlist *entry;
	unsigned int i;

	for_each_sgtable_sg(table, entry, i) {
		size_t size = PFN_DOWN(entry->length), at = min(skip, size);

		for (skip -= at; at < size && count; at++, count--)
			*pages++ = pfn_to_page(PHYS_PFN(sg_phys(entry)) + at);
	}
	return !count;
}

static int map_table(struct sluice_dmabuf *dmabuf, u64 offset, u64 length)
{
	size_t count = PFN_UP(offset + length) - PFN_DOWN(offset);

	if (!is_reachable(dmabuf->table))
		return -EOPNOTSUPP;

	dmabuf->pages = kvmalloc_array(count, sizeof(*dmabuf->pages),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!dmabuf->pages)
		return -ENOMEM;
	if (!list_pages(dmabuf->table, PFN_DOWN(offset), count, dmabuf->pages))
		return -EOPNOTSUPP;

	dmabuf->base = vmap(dmabuf->pages, count, VM_MAP, PAGE_KERNEL);
	if (!dmabuf->base)
		return -ENOMEM;

	dmabuf->base += offset_in_page(offset);
	return 0;
}

/* @dmabuf is zeroed. */
int sluice_dmabuf_map(struct sluice_dmabuf *dmabuf, struct dma_buf *buffer, u64 offset, u64 length)
{
	struct dma_buf_attachment *attachment;
	struct sg_table *table;
	int err;

	if (!length || length > buffer->size || offset > buffer->size - length)
		return -EINVAL;

	attachment = dma_buf_attach(buffer, importer);
	if (IS_ERR(attachment))
		return PTR_ERR(attachment);

	get_dma_buf(buffer);
	dmabuf->attachment = attachment;
	table = dma_buf_map_attachment_unlocked(attachment, DMA_BIDIRECTIONAL);
	dmabuf->table = IS_ERR(table) ? NULL : table;
	err = PTR_ERR_OR_ZERO(table) ?: map_table(dmabuf, offset, length);
	if (err)
		sluice_dmabuf_unmap(dmabuf);
	return err;
}

/* Does nothing to a zeroed @dmabuf. */
void sluice_dmabuf_unmap(struct sluice_dmabuf *dmabuf)
{
	struct dma_buf *buffer;

	if (!dmabuf->attachment)
		return;

	if (dmabuf->base)
		vunmap(PTR_ALIGN_DOWN(dmabuf->base, PAGE_SIZE));
	kvfree(dmabuf->pages);
	if (dmabuf->table)
		dma_buf_unmap_attachment_unlocked(dmabuf->attachment, dmabuf->table,
						  DMA_BIDIRECTIONAL);
	buffer = dmabuf->attachment->dmabuf;
	dma_buf_detach(buffer, dmabuf->attachment);
	dma_buf_put(buffer);
}
