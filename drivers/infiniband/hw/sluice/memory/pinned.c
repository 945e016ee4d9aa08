// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Scattered pages are mapped side by side with vmap(). That costs eight bytes of
 * page table for each page, as a page list would, but any part of a region can
 * then be found by an addition and copied by one memcpy().
 */
#include <linux/vmalloc.h>
#include <rdma/ib_verbs.h>

#include "memory/persistent.h"
#include "memory/pinned.h"

/* The core's list takes up to 32 bytes a page, and is charged to no cgroup. */
static int charge_list(struct ib_umem *umem, struct page **pages, size_t count)
{
	struct sg_append_table list = {};
	int err;

	err = sg_alloc_append_table_from_pages(&list, pages, count, 0, count << PAGE_SHIFT,
					       ib_dma_max_seg_size(umem->ibdev), 0,
					       GFP_KERNEL_ACCOUNT);
	if (!err)
		swap(umem->sgt_append, list);
	sg_free_append_table(&list);
	return err;
}

static int map_pages(struct sluice_pinned *pinned)
{
	struct ib_umem *umem = pinned->umem;
	struct sg_table *table = &umem->sgt_append.sgt;
	size_t count = ib_umem_num_pages(umem);
	struct page **pages;
	struct sg_page_iter iter;
	size_t i = 0;
	void *base;

	pages = kvmalloc_array(count, sizeof(*pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pages)
		return -ENOMEM;

	for_each_sgtable_page(table, &iter, 0)
		pages[i++] = sg_page_iter_page(&iter);
	if (charge_list(umem, pages, count))
		base = NULL;
	else if (table->orig_nents == 1)
		base = page_address(pages[0]);
	else
		base = vmap(pages, count, VM_MAP, PAGE_KERNEL);

	/* The array stays to pay for the page tables, which are as large and cannot be charged. */
	if (is_vmalloc_addr(base))
		pinned->pages = pages;
	else
		kvfree(pages);
	if (!base)
		return -ENOMEM;

	pinned->base = base + ib_umem_offset(umem);
	return 0;
}

/* The core charges the pages to the caller's RLIMIT_MEMLOCK. An empty range has no umem. */
int sluice_pin(struct sluice_pinned *pinned, struct ib_device *device, u64 start, u64 length,
	       int access)
{
	struct ib_umem *umem;
	int err;

	*pinned = (struct sluice_pinned){};
	if (!length)
		return 0;
	if (PFN_DOWN(length) > totalram_pages())
		return -ENOMEM;

	umem = ib_umem_get_va(device, start, length, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	pinned->umem = umem;
	err = map_pages(pinned);
	if (err)
		ib_umem_release(umem);
	return err;
}

bool sluice_pinned_is_persistent(const struct sluice_pinned *pinned)
{
	struct scatterlist *entry;
	unsigned int i;

	if (!pinned->umem)
		return true;

	for_each_sgtable_sg(&pinned->umem->sgt_append.sgt, entry, i)
		if (!sluice_is_persistent(sg_phys(entry), entry->length))
			return false;
	return true;
}

/* Does nothing to a zeroed @pinned. */
void sluice_unpin(struct sluice_pinned *pinned)
{
	if (pinned->pages)
		vunmap(PTR_ALIGN_DOWN(pinned->base, PAGE_SIZE));
	kvfree(pinned->pages);
	ib_umem_release(pinned->umem);
}
