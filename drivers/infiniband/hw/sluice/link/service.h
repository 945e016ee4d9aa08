/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The transport services. The code asks for their traits rather than name them. */
#ifndef SLUICE_LINK_SERVICE_H
#define SLUICE_LINK_SERVICE_H

#include <linux/types.h>

/* The values are the top three bits of a BTH opcode. */
enum sluice_service {
	SLUICE_RC = 0,
	SLUICE_UC = 1,
	SLUICE_UD = 3,
	SLUICE_XRC = 5,
};

/* Each is the set of services that have it. */
enum sluice_trait {
	/* Requests are answered, and repeated if need be. */
	SLUICE_RELIABLE = 1 << SLUICE_RC | 1 << SLUICE_XRC,
	/* A QP has one peer. */
	SLUICE_CONNECTED = SLUICE_RELIABLE | 1 << SLUICE_UC,
	/* Each request has a destination of its own. */
	SLUICE_DATAGRAM = 1 << SLUICE_UD,
	/* Each request names an SRQ, which supplies its receive, its CQ and its PD. */
	SLUICE_NAMES_SRQ = 1 << SLUICE_XRC,

	SLUICE_ANY_SERVICE = SLUICE_CONNECTED | SLUICE_DATAGRAM,
};

static inline bool sluice_service_has(u8 service, enum sluice_trait trait)
{
	return trait >> service & 1;
}

#endif
