/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* QP numbers, by which arriving bursts find their QP. */
#ifndef SLUICE_TRANSPORT_DISPATCH_H
#define SLUICE_TRANSPORT_DISPATCH_H

#include "transport/qp.h"

int sluice_qp_publish(struct sluice_qp *qp, enum ib_qp_type type);
void sluice_qp_unpublish(struct sluice_qp *qp);
struct sluice_qp *sluice_qp_find(struct sluice_device *dev, u32 qpn);
bool sluice_qp_peer_is_sending(const struct sluice_qp *qp, u32 psn);
void sluice_qp_fail_all(struct sluice_device *dev, const char *cause);
void sluice_qp_reroute_all(void);
void sluice_qp_receive(struct sluice_qp *qp, struct sluice_burst *burst);

#endif
