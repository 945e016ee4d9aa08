// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#define CREATE_TRACE_POINTS
#include "transport/trace.h"

const char *sluice_trace_opcode(u8 opcode)
{
	static const char *const names[] = {
		[SLUICE_WQE_SEND] = "SEND",
		[SLUICE_WQE_SEND_IMM] = "SEND_IMM",
		[SLUICE_WQE_SEND_INV] = "SEND_INV",
		[SLUICE_WQE_WRITE] = "WRITE",
		[SLUICE_WQE_WRITE_IMM] = "WRITE_IMM",
		[SLUICE_WQE_READ] = "READ",
		[SLUICE_WQE_CMP_SWAP] = "CMP_SWAP",
		[SLUICE_WQE_FETCH_ADD] = "FETCH_ADD",
		[SLUICE_WQE_ATOMIC_WRITE] = "ATOMIC_WRITE",
		[SLUICE_WQE_LOCAL_INV] = "LOCAL_INV",
		[SLUICE_WQE_BIND_MW1] = "BIND_MW1",
		[SLUICE_WQE_BIND_MW2] = "BIND_MW2",
		[SLUICE_WQE_REG_MR] = "REG_MR",
		[SLUICE_WQE_FLUSH] = "FLUSH",
	};

	return opcode < ARRAY_SIZE(names) ? names[opcode] : "OTHER";
}

const char *sluice_trace_state(enum ib_qp_state state)
{
	static const char *const names[] = {
		[IB_QPS_RESET] = "RESET", [IB_QPS_INIT] = "INIT", [IB_QPS_RTR] = "RTR",
		[IB_QPS_RTS] = "RTS", [IB_QPS_SQD] = "SQD", [IB_QPS_SQE] = "SQE",
		[IB_QPS_ERR] = "ERR",
	};

	return names[state];
}

const char *sluice_trace_nak(u8 syndrome)
{
	switch (syndrome) {
	case SLUICE_AETH_NAK_SEQUENCE:
		return "sequence";
	case SLUICE_AETH_NAK_INVALID:
		return "invalid";
	case SLUICE_AETH_NAK_ACCESS:
		return "access";
	case SLUICE_AETH_NAK_OPERATION:
		return "operation";
	default:
		return (syndrome & SLUICE_AETH_KIND) == SLUICE_AETH_KIND_RNR ? "rnr" : "reserved";
	}
}
