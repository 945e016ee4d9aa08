// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * A mapping is a shmem file, whose pages are locked for as long as the kernel
 * uses them. A program's view may outlive the object, the device and the module, in
 * children too. What it keeps is then ordinary shared memory, which the driver forgets.
 */
#include <linux/file.h>
#include <linux/folio_batch.h>
#include <linux/mount.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/shmem_fs.h>
#include <linux/swap.h>
#include <linux/vmalloc.h>

#include "memory/mapping.h"

/* Not the kernel's own, which may be set to give the smallest file a huge page. */
static struct vfsmount *mount;

int sluice_mappings_init(void)
{
	struct file_system_type *tmpfs = get_fs_type("tmpfs");

	if (!tmpfs)
		return -ENODEV;

	mount = kern_mount(tmpfs);
	return PTR_ERR_OR_ZERO(mount);
}

void sluice_mappings_exit(void)
{
	kern_unmount(mount);
}

/* The file may have other pages by now, if the program has punched holes into it. */
static void unlock_pages(struct sluice_mapping *mapping, unsigned int count)
{
	struct address_space *space = mapping->file->f_mapping;
	struct folio_batch batch;
	pgoff_t next = 0;
	unsigned int i;

	for (i = 0; i < count; i++)
		set_page_dirty_lock(mapping->pages[i]);
	release_pages(mapping->pages, count);

	mapping_clear_unevictable(space);
	folio_batch_init(&batch);
	while (filemap_get_folios(space, &next, mapping->count, &batch)) {
		check_move_unevictable_folios(&batch);
		folio_batch_release(&batch);
		cond_resched();
	}
}

static int lock_pages(struct sluice_mapping *mapping)
{
	struct address_space *space = mapping->file->f_mapping;
	unsigned int i;

	/* Neither movable nor in high memory. */
	mapping_set_gfp_mask(space, GFP_USER | __GFP_NOWARN);
	mapping_set_unevictable(space);

	for (i = 0; i < mapping->count; i++) {
		mapping->pages[i] = shmem_read_mapping_page(space, i);
		if (IS_ERR(mapping->pages[i]))
			goto unlock;
		cond_resched();
	}

	mapping->memory = i == 1 ? page_address(mapping->pages[0]) :
				   vmap(mapping->pages, i, VM_MAP, PAGE_KERNEL);
	if (mapping->memory)
		return 0;
unlock:
	unlock_pages(mapping, i);
	return -ENOMEM;
}

static void mapping_destroy(struct sluice_mapping *mapping)
{
	if (is_vmalloc_addr(mapping->memory))
		vunmap(mapping->memory);
	unlock_pages(mapping, mapping->count);
	fput(mapping->file);
	atomic64_sub(mapping->count, &mapping->mm->pinned_vm);
	mmdrop(mapping->mm);
	kvfree(mapping);
}

/* It counts against RLIMIT_MEMLOCK, as the queues of a hardware adapter do. */
struct sluice_mapping *sluice_mapping_create(struct ib_ucontext *owner, size_t size)
{
	unsigned int count = PFN_UP(size);
	struct sluice_mapping *mapping;
	int err = -ENOMEM;

	if (atomic64_add_return(count, &current->mm->pinned_vm) >
	    PFN_DOWN(rlimit(RLIMIT_MEMLOCK)) && !capable(CAP_IPC_LOCK)) {
		ibdev_dbg(owner->device, "%zu more bytes exceed RLIMIT_MEMLOCK\n", size);
		goto uncount;
	}

	mapping = kvzalloc(struct_size(mapping, pages, count), GFP_KERNEL_ACCOUNT);
	if (!mapping)
		goto uncount;

	mapping->count = count;
	/* The name is for /proc/PID/maps, and says what the program has mapped. */
	mapping->file = shmem_file_setup_with_mnt(mount, "dev/infiniband/uverbs",
						  sluice_mapping_size(mapping), EMPTY_VMA_FLAGS);
	if (IS_ERR(mapping->file)) {
		err = PTR_ERR(mapping->file);
		goto free;
	}

	err = lock_pages(mapping);
	if (err)
		goto put_file;

	mapping->mm = current->mm;
	mmgrab(mapping->mm);
	err = rdma_user_mmap_entry_insert(owner, &mapping->entry, PAGE_SIZE);
	if (err) {
		mapping_destroy(mapping);
		return ERR_PTR(err);
	}
	return mapping;

put_file:
	fput(mapping->file);
free:
	kvfree(mapping);
uncount:
	atomic64_sub(count, &current->mm->pinned_vm);
	return ERR_PTR(err);
}

int sluice_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry;
	struct sluice_mapping *mapping;
	int err = -EINVAL;

	entry = rdma_user_mmap_entry_get_pgoff(context, vma->vm_pgoff);
	if (!entry)
		return -EINVAL;

	mapping = container_of(entry, struct sluice_mapping, entry);
	if (vma->vm_end - vma->vm_start == sluice_mapping_size(mapping) &&
	    (vma->vm_flags & VM_SHARED)) {
		vm_flags_set(vma, VM_DONTEXPAND);
		vma->vm_pgoff = 0;
		vma_set_file(vma, mapping->file);
		err = vfs_mmap(mapping->file, vma);
	}

	rdma_user_mmap_entry_put(entry);
	return err;
}

void sluice_mmap_free(struct rdma_user_mmap_entry *entry)
{
	mapping_destroy(container_of(entry, struct sluice_mapping, entry));
}
