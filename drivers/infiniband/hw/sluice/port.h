/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The device's one port, which follows its network interface. */
#ifndef SLUICE_PORT_H
#define SLUICE_PORT_H

#include "device.h"

extern const struct ib_device_ops sluice_port_ops;

int sluice_port_start(struct sluice_device *dev);
void sluice_port_refresh(struct sluice_device *dev);

int sluice_ports_init(void);
void sluice_ports_exit(void);

#endif
