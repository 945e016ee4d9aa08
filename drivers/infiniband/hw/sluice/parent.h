/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* A device's parent in sysfs, /sys/devices/sluice/linkN. */
#ifndef SLUICE_PARENT_H
#define SLUICE_PARENT_H

#include <linux/netdevice.h>

struct sluice_parent;

struct sluice_parent *sluice_parent_create(void);
void sluice_parent_destroy(struct sluice_parent *parent);
struct device *sluice_parent_device(struct sluice_parent *parent);
int sluice_parent_show_interface(struct sluice_parent *parent, struct net_device *ndev);

int sluice_parents_init(void);
void sluice_parents_exit(void);

#endif
