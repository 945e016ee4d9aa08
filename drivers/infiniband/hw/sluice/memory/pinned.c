// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Scattered pages are mapped side by side with vmap(). That costs eight bytes of
 * page table for each page, as a page list would, but any part of a region can
 * then be found by an addition and copied by one memcpy().
 */
#include <linux/vmalloc.h>
#include <rdma/ib_verbs.h>

#include "memory/pinned.h"

static void *map_pages(struct ib_umem *umem)
{
	struct sg_table *table = &umem->sgt_append.sgt;
	size_t count = ib_umem_num_pages(umem);
	struct sg_page_iter iter;
	struct page **pages;
	size_t i = 0;
	void *base;

	if (table->orig_nents == 1)
		return page_address(sg_page(table->sgl));

	pages = kvmalloc_array(count, sizeof(*pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pages)
		return NULL;

	for_each_sgtable_page(table, &iter, 0)
		pages[i++] = sg_page_iter_page(&iter);
	base = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	kvfree(pages);
	return base;
}

/* The core charges the pages to the caller's RLIMIT_MEMLOCK. An empty range has no umem. */
int sluice_pin(struct sluice_pinned *pinned, struct ib_device *device, u64 start, u64 length,
	       int access)
{
	struct ib_umem *umem;
	void *base;

	*pinned = (struct sluice_pinned){};
	if (!length)
		return 0;
	if (PFN_DOWN(length) > totalram_pages())
		return -ENOMEM;

	umem = ib_umem_get(device, start, length, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	base = map_pages(umem);
	if (!base) {
		ib_umem_release(umem);
		return -ENOMEM;
	}
	pinned->umem = umem;
	pinned->base = base + ib_umem_offset(umem);
	return 0;
}

/* Does nothing to a zeroed @pinned. */
void sluice_unpin(struct sluice_pinned *pinned)
{
	if (is_vmalloc_addr(pinned->base))
		vunmap(PTR_ALIGN_DOWN(pinned->base, PAGE_SIZE));
	ib_umem_release(pinned->umem);
}
