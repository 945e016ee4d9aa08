/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_MAIN_H
#define NVS_MAIN_H

#include <linux/workqueue.h>

extern const struct nvmet_fabrics_ops nvs_transport;

/* Bound to CPUs, so that a queue's commands run where its vector completes. */
extern struct workqueue_struct *nvs_io_wq;
/* Listeners and housekeeping. */
extern struct workqueue_struct *nvs_control_wq;

extern unsigned int nvs_max_buffers;
extern unsigned int nvs_idle_timeout;
extern unsigned int nvs_connect_timeout;

#endif
