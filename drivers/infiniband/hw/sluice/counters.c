// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device.h"

#define SLUICE_COUNTER_NAME(id, label) [SLUICE_##id] = { .name = #label },

static const struct rdma_stat_desc names[] = {
	SLUICE_COUNTER_LIST(SLUICE_COUNTER_NAME)
};

u64 sluice_counter_read(const struct sluice_device *dev, enum sluice_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(dev->counters, cpu)->value[counter]);
	return sum;
}

static struct rdma_hw_stats *sluice_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	/* Reading is cheap, so no value is served from the core's cache. */
	return rdma_alloc_hw_stats_struct(names, SLUICE_COUNTERS, 0);
}

static int sluice_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
			       int index)
{
	int i;

	for (i = 0; i < SLUICE_COUNTERS; i++)
		stats->value[i] = sluice_counter_read(to_sluice(ibdev), i);
	return SLUICE_COUNTERS;
}

const struct ib_device_ops sluice_counter_ops = {
	.alloc_hw_port_stats = sluice_alloc_port_stats,
	.get_hw_stats = sluice_get_hw_stats,
};
