/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The files under /sys/class/infiniband/DEV/sluice/. */
#ifndef SLUICE_SYSFS_H
#define SLUICE_SYSFS_H

#include "device.h"

int sluice_sysfs_add(struct sluice_device *dev);
void sluice_sysfs_remove(struct sluice_device *dev);

#endif
