// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "memory/ring.h"

/**
 * struct sluice_mapping - the memory of a program's ring
 * @entry: lets the program map it
 * @mm: is charged for it
 * @memory: its pages
 * @size: their bytes
 * @released: so many bytes at the start are known to have no other user
 * @node: in @retired, once the core has finished with @entry
 */
struct sluice_mapping {
	struct rdma_user_mmap_entry entry;
	struct mm_struct *mm;
	void *memory;
	size_t size;
	size_t released;
	struct list_head node;
};

/*
 * A program may keep a ring mapped after its object has gone, and must go on paying
 * for it. Being told of munmap() would take vm_operations, which would pin the
 * module. So such rings are looked at again before each new charge, and each second.
 */
static void reap_later(struct work_struct *work);
static DECLARE_DELAYED_WORK(reaper, reap_later);
static DEFINE_MUTEX(retired_lock);
static LIST_HEAD(retired);

static void mapping_free(struct sluice_mapping *mapping)
{
	vfree(mapping->memory);
	atomic64_sub(PFN_DOWN(mapping->size), &mapping->mm->pinned_vm);
	mmdrop(mapping->mm);
	kfree(mapping);
}

static bool is_released(struct sluice_mapping *mapping)
{
	while (mapping->released < mapping->size &&
	       page_count(vmalloc_to_page(mapping->memory + mapping->released)) == 1)
		mapping->released += PAGE_SIZE;
	return mapping->released == mapping->size;
}

/* Free and uncharge the retired rings that nobody has mapped any more. */
void sluice_rings_reap(void)
{
	struct sluice_mapping *mapping, *next;

	guard(mutex)(&retired_lock);
	list_for_each_entry_safe(mapping, next, &retired, node) {
		if (is_released(mapping)) {
			list_del(&mapping->node);
			mapping_free(mapping);
		}
		cond_resched();
	}
	if (!list_empty(&retired))
		queue_delayed_work(system_unbound_wq, &reaper, HZ);
}

static void reap_later(struct work_struct *work)
{
	sluice_rings_reap();
}

/* No device is left. The programs' own page references keep what they have mapped. */
void sluice_rings_exit(void)
{
	struct sluice_mapping *mapping, *next;

	cancel_delayed_work_sync(&reaper);
	list_for_each_entry_safe(mapping, next, &retired, node)
		mapping_free(mapping);
}

/* A ring counts against RLIMIT_MEMLOCK, as the queues of a hardware adapter do. */
static struct sluice_mapping *mapping_create(struct ib_ucontext *owner, size_t size)
{
	struct sluice_mapping *mapping;
	u64 pinned;
	int err;

	mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		return ERR_PTR(-ENOMEM);

	sluice_rings_reap();
	mapping->size = PAGE_ALIGN(size);
	mapping->mm = current->mm;
	mmgrab(mapping->mm);
	pinned = atomic64_add_return(PFN_DOWN(mapping->size), &mapping->mm->pinned_vm);
	err = -ENOMEM;
	if (pinned > PFN_DOWN(rlimit(RLIMIT_MEMLOCK)) && !capable(CAP_IPC_LOCK)) {
		ibdev_dbg(owner->device, "a ring of %zu bytes exceeds RLIMIT_MEMLOCK\n", size);
		goto free;
	}

	mapping->memory = __vmalloc(mapping->size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!mapping->memory)
		goto free;

	err = rdma_user_mmap_entry_insert(owner, &mapping->entry, PAGE_SIZE);
	if (err)
		goto free;
	return mapping;

free:
	mapping_free(mapping);
	return ERR_PTR(err);
}

/**
 * sluice_ring_create() - allocate an empty, closed ring
 * @ring: the ring to fill in
 * @entries: the least number of entries
 * @stride: size of an entry
 * @owner: the program that may map it, or NULL
 *
 * Return: 0 or a negative errno.
 */
int sluice_ring_create(struct sluice_ring *ring, u32 entries, u32 stride,
		       struct ib_ucontext *owner)
{
	u32 size = roundup_pow_of_two(max(entries, 1U));
	size_t bytes = sizeof(*ring->record) + (size_t)size * stride;
	struct sluice_mapping *mapping = NULL;
	void *memory;

	if (owner) {
		mapping = mapping_create(owner, bytes);
		if (IS_ERR(mapping))
			return PTR_ERR(mapping);
		memory = mapping->memory;
	} else {
		memory = kvzalloc(bytes, GFP_KERNEL);
		if (!memory)
			return -ENOMEM;
	}

	*ring = (struct sluice_ring){
		.record = memory, .size = size, .stride = stride, .mapping = mapping,
	};
	return 0;
}

void sluice_ring_destroy(struct sluice_ring *ring)
{
	if (ring->mapping) {
		sluice_ring_set_state(ring, SLUICE_RING_GONE);
		rdma_user_mmap_entry_remove(&ring->mapping->entry);
	} else {
		kvfree(ring->record);
	}
}

struct sluice_ring_info sluice_ring_describe(const struct sluice_ring *ring)
{
	if (!ring->mapping)
		return (struct sluice_ring_info){};

	return (struct sluice_ring_info){
		.mmap_offset = rdma_user_mmap_get_offset(&ring->mapping->entry),
		.mmap_size = ring->mapping->size,
		.entries = ring->size,
		.stride = ring->stride,
	};
}

/* Make @to an open ring that holds @count entries of @from, under the same counts. */
void sluice_ring_copy(struct sluice_ring *to, const struct sluice_ring *from, u32 first, u32 count)
{
	u32 i;

	for (i = first; i != first + count; i++)
		memcpy(sluice_ring_entry(to, i), sluice_ring_entry(from, i), to->stride);
	sluice_ring_set_consumer(to, first);
	sluice_ring_set_producer(to, first + count);
	sluice_ring_set_state(to, SLUICE_RING_OPEN);
}

int sluice_ring_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry;
	struct sluice_mapping *mapping;
	size_t offset;
	int err = 0;

	entry = rdma_user_mmap_entry_get_pgoff(context, vma->vm_pgoff);
	if (!entry)
		return -EINVAL;

	mapping = container_of(entry, struct sluice_mapping, entry);
	if (vma->vm_end - vma->vm_start != mapping->size || !(vma->vm_flags & VM_SHARED))
		err = -EINVAL;

	vm_flags_set(vma, VM_DONTEXPAND);
	for (offset = 0; !err && offset < mapping->size; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(mapping->memory + offset));

	rdma_user_mmap_entry_put(entry);
	return err;
}

void sluice_ring_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct sluice_mapping *mapping = container_of(entry, struct sluice_mapping, entry);

	if (is_released(mapping)) {
		mapping_free(mapping);
		return;
	}

	guard(mutex)(&retired_lock);
	list_add_tail(&mapping->node, &retired);
	queue_delayed_work(system_unbound_wq, &reaper, HZ);
}
