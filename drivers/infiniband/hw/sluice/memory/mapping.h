/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Memory that the kernel allocates for a program, and that both can see. */
#ifndef SLUICE_MEMORY_MAPPING_H
#define SLUICE_MEMORY_MAPPING_H

#include <rdma/ib_verbs.h>

/**
 * struct sluice_mapping - zeroed pages, charged to their program
 * @entry: lets the program map it
 * @mm: has it counted against RLIMIT_MEMLOCK
 * @file: what the program maps
 * @memory: where the kernel sees it
 * @count: its size in pages
 * @pages: the kernel's references, which hold whatever the program does to @file
 */
struct sluice_mapping {
	struct rdma_user_mmap_entry entry;
	struct mm_struct *mm;
	struct file *file;
	void *memory;
	unsigned int count;
	struct page *pages[];
};

static inline size_t sluice_mapping_size(const struct sluice_mapping *mapping)
{
	return (size_t)mapping->count << PAGE_SHIFT;
}

int sluice_mappings_init(void);
void sluice_mappings_exit(void);

/* rdma_user_mmap_entry_remove() undoes this. */
struct sluice_mapping *sluice_mapping_create(struct ib_ucontext *owner, size_t size);
int sluice_mmap(struct ib_ucontext *context, struct vm_area_struct *vma);
void sluice_mmap_free(struct rdma_user_mmap_entry *entry);

#endif
