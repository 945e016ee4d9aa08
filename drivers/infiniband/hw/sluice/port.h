/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The device's one port, which follows its network interface. */
#ifndef SLUICE_PORT_H
#define SLUICE_PORT_H

#include "device.h"

/* For any port, and the rest for a RoCE one. */
extern const struct ib_device_ops sluice_port_ops;
extern const struct ib_device_ops sluice_roce_port_ops;

struct sluice_device *sluice_port_on(struct net_device *ndev, bool infiniband);
void sluice_port_describe(const struct sluice_device *dev, struct ib_port_attr *attr);
int sluice_port_start(struct sluice_device *dev);
void sluice_port_refresh(struct sluice_device *dev);

int sluice_ports_init(void);
void sluice_ports_exit(void);

#endif
