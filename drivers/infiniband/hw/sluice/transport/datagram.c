// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <rdma/ib_mad.h>

#include "link/port.h"
#include "transport/datagram.h"
#include "transport/receive.h"

static bool is_wanted(struct sluice_qp *qp, const struct sluice_burst *burst)
{
	if (qp->qpn && burst->qkey != qp->attr.qkey) {
		sluice_count(qp->dev, SLUICE_QKEY_ERRORS);
		return false;
	}
	/* A short MAD would inherit the bytes of an earlier one. */
	if (qp->qpn <= 1 ? burst->length != IB_MGMT_MAD_SIZE :
			   burst->length > ib_mtu_enum_to_int(READ_ONCE(qp->dev->mtu))) {
		sluice_count(qp->dev, SLUICE_MALFORMED_PACKETS);
		return false;
	}
	return !(qp->blocks_own_multicast && (burst->flags & SLUICE_BURST_LOOPED) &&
		 burst->source_qpn == qp->qpn);
}

/* The first 40 bytes of a receive are for the packet's IP header, or its GRH if it has one. */
static int place_datagram(struct sluice_qp *qp, struct sluice_burst *burst,
			  const union rdma_network_hdr *header)
{
	struct sluice_cursor from = sluice_cursor_flat(header);
	int status = header ? sluice_receive_place(qp, &from, 0, sizeof(*header),
						   burst->length + sizeof(u64)) : 0;

	return status ?:
	       sluice_receive_place(qp, burst->payload, sizeof(*header), burst->length, 0);
}

/* Under the responder's lock. Return: false if @burst has to wait for a page. */
bool sluice_datagram_receive(struct sluice_qp *qp, struct sluice_burst *burst)
{
	u32 length = sizeof(union rdma_network_hdr) + burst->length;
	union rdma_network_hdr header;
	struct sluice_cqe *cqe;
	u8 sl = burst->path->sl;
	bool routed;
	int err;

	if (!is_wanted(qp, burst))
		return true;

	err = sluice_receive_take_for(qp, length);
	if (err == -EIO) {
		sluice_qp_fail(qp, IB_EVENT_QP_FATAL, "its receive ring is corrupt");
		return true;
	}

	routed = qp->dev->port->describe(burst, &header, &sl);
	err = err ?: place_datagram(qp, burst, routed ? &header : NULL);
	if (err == -EAGAIN)
		return false;
	if (err < 0) {
		if (burst->payload->faulted != SLUICE_NOT_YET)
			sluice_count(qp->dev, SLUICE_UNRELIABLE_DROPS);
		return true;
	}
	if (err) {
		sluice_receive_fail(qp, err);
		sluice_qp_fail(qp, SLUICE_NO_EVENT, ib_wc_status_msg(err));
		return true;
	}

	cqe = sluice_receive_describe(qp, burst, length);
	cqe->src_qp = burst->source_qpn;
	if (routed)
		cqe->wc_flags |= SLUICE_CQE_GRH;
	cqe->sl = sl;
	cqe->kernel[SLUICE_CQE_VLAN] = burst->vlan;
	sluice_receive_complete(qp);
	return true;
}
