/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The responder of a UD or GSI QP. */
#ifndef SLUICE_TRANSPORT_DATAGRAM_H
#define SLUICE_TRANSPORT_DATAGRAM_H

#include "transport/qp.h"

bool sluice_datagram_receive(struct sluice_qp *qp, struct sluice_burst *burst);

#endif
