/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Persistent memory, for RDMA FLUSH. */
#ifndef SLUICE_MEMORY_PERSISTENT_H
#define SLUICE_MEMORY_PERSISTENT_H

#include <linux/ioport.h>
#include <linux/mm.h>

#define SLUICE_HAS_PERSISTENCE	IS_ENABLED(CONFIG_ARCH_HAS_PMEM_API)

/* In process context. The legacy kind is what memmap= on the kernel's command line makes. */
static inline bool sluice_is_persistent(phys_addr_t start, size_t size)
{
	return region_intersects(start, size, IORESOURCE_MEM,
				 IORES_DESC_PERSISTENT_MEMORY) == REGION_INTERSECTS ||
	       region_intersects(start, size, IORESOURCE_MEM,
				 IORES_DESC_PERSISTENT_MEMORY_LEGACY) == REGION_INTERSECTS;
}

#endif
