/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Completion vectors, on which the handlers of the kernel's CQs run. */
#ifndef SLUICE_TRANSPORT_VECTOR_H
#define SLUICE_TRANSPORT_VECTOR_H

#include <linux/workqueue.h>

struct sluice_device;

enum sluice_vector_counter {
	SLUICE_VECTOR_COMPLETIONS,
	SLUICE_VECTOR_NOTIFICATIONS,
	SLUICE_VECTOR_COUNTERS
};

struct sluice_vector_counters {
	u64 value[SLUICE_VECTOR_COUNTERS];
};

/* The CQs of a vector have their handlers called on @cpu, while that is online. */
struct sluice_vector {
	unsigned int cpu;
	struct sluice_vector_counters __percpu *counters;
};

static inline void sluice_vector_count(struct sluice_vector *vector,
				       enum sluice_vector_counter counter)
{
	this_cpu_inc(vector->counters->value[counter]);
}

u64 sluice_vector_read(const struct sluice_vector *vector, enum sluice_vector_counter counter);
int sluice_vectors_create(struct sluice_device *dev);
void sluice_vectors_destroy(struct sluice_device *dev);

void sluice_vector_raise(const struct sluice_vector *vector, struct work_struct *work);

int sluice_vectors_init(void);
void sluice_vectors_exit(void);

#endif
