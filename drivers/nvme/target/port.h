/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_PORT_H
#define NVS_PORT_H

int nvs_port_add(struct nvmet_port *nport);
void nvs_port_remove(struct nvmet_port *nport);
void nvs_port_discovery_address(struct nvmet_req *req, struct nvmet_port *nport, char *text);

#endif
