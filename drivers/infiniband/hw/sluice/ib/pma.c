// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The performance management agent: the counters that perfquery and sysfs show. */
#include <rdma/ib_pma.h>

#include "ib/ib.h"

/* The bits of a Set's CounterSelect that clear each count, in the two attributes. */
static const struct {
	__be16 basic;
	__be16 extended;
} selectors[SLUICE_TRAFFIC] = {
	[SLUICE_SENT_WORDS] = { IB_PMA_SEL_PORT_XMIT_DATA, IB_PMA_SELX_PORT_XMIT_DATA },
	[SLUICE_RECEIVED_WORDS] = { IB_PMA_SEL_PORT_RCV_DATA, IB_PMA_SELX_PORT_RCV_DATA },
	[SLUICE_SENT_PACKETS] = { IB_PMA_SEL_PORT_XMIT_PACKETS, IB_PMA_SELX_PORT_XMIT_PACKETS },
	[SLUICE_RECEIVED_PACKETS] = { IB_PMA_SEL_PORT_RCV_PACKETS, IB_PMA_SELX_PORT_RCV_PACKETS },
	[SLUICE_LINK_DOWNS] = { IB_PMA_SEL_LINK_DOWNED },
	[SLUICE_RECEIVE_ERRORS] = { IB_PMA_SEL_PORT_RCV_ERRORS },
	[SLUICE_SEND_DISCARDS] = { IB_PMA_SEL_PORT_XMIT_DISCARDS },
	[SLUICE_PARTITION_ERRORS] = { cpu_to_be16(BIT(8)) },
};

/* Clear the counts that are selected, and read all into @counts. */
static void read_counts(struct sluice_ib *ib, u64 *counts, __be16 basic, __be16 extended)
{
	const struct sluice_device *dev = ib->dev;
	int i;

	guard(spinlock_irqsave)(&ib->lock);
	for (i = 0; i < SLUICE_FLOWS; i++)
		counts[i] = percpu_counter_sum(&ib->traffic[i]);
	counts[SLUICE_LINK_DOWNS] = ib->link_downs;
	counts[SLUICE_RECEIVE_ERRORS] = sluice_counter_read(dev, SLUICE_ICRC_ERRORS) +
					sluice_counter_read(dev, SLUICE_MALFORMED_PACKETS);
	counts[SLUICE_SEND_DISCARDS] = sluice_counter_read(dev, SLUICE_TX_DROPS);
	counts[SLUICE_PARTITION_ERRORS] = sluice_counter_read(dev, SLUICE_PKEY_ERRORS);

	for (i = 0; i < SLUICE_TRAFFIC; i++) {
		if ((basic & selectors[i].basic) || (extended & selectors[i].extended))
			ib->cleared[i] = counts[i];
		counts[i] -= min(counts[i], ib->cleared[i]);
	}
}

/* A counter that is too narrow stays at its largest value. */
static __be32 narrow32(u64 count)
{
	return cpu_to_be32(min_t(u64, count, U32_MAX));
}

static __be16 narrow16(u64 count)
{
	return cpu_to_be16(min_t(u64, count, U16_MAX));
}

static void basic_counters(struct sluice_ib *ib, struct ib_pma_portcounters *port, bool set)
{
	u64 counts[SLUICE_TRAFFIC];

	read_counts(ib, counts, set ? port->counter_select : 0, 0);
	port->link_downed_counter = min_t(u64, counts[SLUICE_LINK_DOWNS], U8_MAX);
	port->port_rcv_errors = narrow16(counts[SLUICE_RECEIVE_ERRORS]);
	port->port_xmit_discards = narrow16(counts[SLUICE_SEND_DISCARDS]);
	port->port_rcv_constraint_errors = min_t(u64, counts[SLUICE_PARTITION_ERRORS], U8_MAX);
	port->port_xmit_data = narrow32(counts[SLUICE_SENT_WORDS]);
	port->port_rcv_data = narrow32(counts[SLUICE_RECEIVED_WORDS]);
	port->port_xmit_packets = narrow32(counts[SLUICE_SENT_PACKETS]);
	port->port_rcv_packets = narrow32(counts[SLUICE_RECEIVED_PACKETS]);
}

static void extended_counters(struct sluice_ib *ib, struct ib_pma_portcounters_ext *port, bool set)
{
	u64 counts[SLUICE_TRAFFIC];

	read_counts(ib, counts, 0, set ? port->counter_select : 0);
	port->port_xmit_data = cpu_to_be64(counts[SLUICE_SENT_WORDS]);
	port->port_rcv_data = cpu_to_be64(counts[SLUICE_RECEIVED_WORDS]);
	port->port_xmit_packets = cpu_to_be64(counts[SLUICE_SENT_PACKETS]);
	port->port_rcv_packets = cpu_to_be64(counts[SLUICE_RECEIVED_PACKETS]);
}

/* Return: the answer's status. */
int sluice_pma_answer(struct sluice_ib *ib, struct ib_mad *mad)
{
	struct ib_pma_mad *pma = (struct ib_pma_mad *)mad;
	struct ib_pma_portcounters *port = (void *)pma->data;
	size_t selection = offsetofend(struct ib_pma_portcounters, counter_select);
	bool set = pma->mad_hdr.method == IB_MGMT_METHOD_SET;
	__be16 attribute = pma->mad_hdr.attr_id;

	memset(pma->data + selection, 0, sizeof(pma->data) - selection);
	if (attribute == IB_PMA_CLASS_PORT_INFO && !set) {
		struct ib_class_port_info class = {
			.base_version = IB_MGMT_BASE_VERSION,
			.class_version = 1,
			.capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH_NOIETF,
		};

		ib_set_cpi_resp_time(&class, ib->info.resv_resptimevalue);
		memcpy(pma->data, &class, sizeof(class));
		return 0;
	}

	if (attribute != IB_PMA_PORT_COUNTERS && attribute != IB_PMA_PORT_COUNTERS_EXT)
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	/* Tools ask for port 0 when they mean the one that the MAD reaches. */
	if (port->port_select > 1 || pma->mad_hdr.attr_mod)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;

	if (attribute == IB_PMA_PORT_COUNTERS)
		basic_counters(ib, port, set);
	else
		extended_counters(ib, (void *)pma->data, set);
	return 0;
}
