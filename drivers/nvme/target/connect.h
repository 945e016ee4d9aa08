/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef NVS_CONNECT_H
#define NVS_CONNECT_H

#include <rdma/rdma_cm.h>

int nvs_connect_check(const struct rdma_conn_param *request);
int nvs_connect(struct rdma_cm_id *id, struct nvmet_port *port,
		const struct rdma_conn_param *request);

#endif
