/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The port's counters, as `rdma statistic` shows them. */
#ifndef SLUICE_COUNTERS_H
#define SLUICE_COUNTERS_H

#include <rdma/ib_verbs.h>

/* The names are part of the interface; docs/counters.md explains them. */
#define SLUICE_COUNTER_LIST(counter)				\
	counter(DIRECT_BYTES, direct_bytes)			\
	counter(DIRECT_BURSTS, direct_bursts)			\
	counter(WIRE_TX_BYTES, wire_tx_bytes)			\
	counter(WIRE_RX_BYTES, wire_rx_bytes)			\
	counter(WIRE_TX_PACKETS, wire_tx_packets)		\
	counter(WIRE_RX_PACKETS, wire_rx_packets)		\
	counter(RETRANSMITS, retransmits)			\
	counter(ACK_TIMEOUTS, ack_timeouts)			\
	counter(LOSS_PROBES, loss_probes)			\
	counter(RNR_NAKS_SENT, rnr_naks_sent)			\
	counter(RNR_NAKS_RECEIVED, rnr_naks_received)		\
	counter(SEQ_NAKS_SENT, seq_naks_sent)			\
	counter(SEQ_NAKS_RECEIVED, seq_naks_received)		\
	counter(ERROR_NAKS_SENT, error_naks_sent)		\
	counter(ERROR_NAKS_RECEIVED, error_naks_received)	\
	counter(DUPLICATE_REQUESTS, duplicate_requests)		\
	counter(ECN_MARKS, ecn_marks)				\
	counter(CNPS_SENT, cnps_sent)				\
	counter(CNPS_RECEIVED, cnps_received)			\
	counter(TX_PAUSES, tx_pauses)				\
	counter(TX_DROPS, tx_drops)				\
	counter(ICRC_ERRORS, icrc_errors)			\
	counter(MALFORMED_PACKETS, malformed_packets)		\
	counter(PKEY_ERRORS, pkey_errors)			\
	counter(QKEY_ERRORS, qkey_errors)			\
	counter(ADDRESS_ERRORS, address_errors)			\
	counter(NO_QP_DROPS, no_qp_drops)			\
	counter(UNRELIABLE_DROPS, unreliable_drops)		\
	counter(CQ_FULL_DROPS, cq_full_drops)			\
	counter(CQ_OVERRUNS, cq_overruns)			\
	counter(QP_ERRORS, qp_errors)

#define SLUICE_COUNTER_ID(id, label) SLUICE_##id,

enum sluice_counter {
	SLUICE_COUNTER_LIST(SLUICE_COUNTER_ID)
	SLUICE_COUNTERS
};

struct sluice_counters {
	u64 value[SLUICE_COUNTERS];
};

extern const struct ib_device_ops sluice_counter_ops;

#endif
