/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * The tracepoints; docs/troubleshooting.md explains them. Names are recorded as text, so
 * that a trace can be read without the values of this driver's enums.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM sluice

#if !defined(SLUICE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SLUICE_TRACE_H

#include <linux/tracepoint.h>

#include "transport/qp.h"

const char *sluice_trace_opcode(u8 opcode);
const char *sluice_trace_state(enum ib_qp_state state);
const char *sluice_trace_nak(u8 syndrome);

TRACE_EVENT(sluice_post_send,
	    TP_PROTO(const struct sluice_qp *qp, const struct sluice_send_wqe *wqe,
		     const struct sluice_send *send),
	    TP_ARGS(qp, wqe, send),
	    TP_STRUCT__entry(__field(u32, dev) __field(u32, qpn) __field(u64, wr_id)
			     __array(char, opcode, 16) __field(u32, length) __field(u32, psn)
			     __field(u32, rkey)),
	    TP_fast_assign(__entry->dev = qp->dev->ibdev.index;
			   __entry->qpn = qp->qpn;
			   __entry->wr_id = wqe->wr_id;
			   strscpy_pad(__entry->opcode, sluice_trace_opcode(wqe->opcode),
				       sizeof(__entry->opcode));
			   __entry->length = send->length;
			   __entry->psn = send->psn & SLUICE_PSN_MASK;
			   __entry->rkey = wqe->rkey;),
	    TP_printk("dev=%u qpn=%u wr_id=0x%llx opcode=%s length=%u psn=%u rkey=0x%x",
		      __entry->dev, __entry->qpn, __entry->wr_id, __entry->opcode, __entry->length,
		      __entry->psn, __entry->rkey)
);

TRACE_EVENT(sluice_post_recv,
	    TP_PROTO(const struct sluice_qp *qp, const struct sluice_receive *receive),
	    TP_ARGS(qp, receive),
	    TP_STRUCT__entry(__field(u32, dev) __field(u32, qpn) __field(u64, wr_id)
			     __field(u32, length)),
	    TP_fast_assign(__entry->dev = qp->dev->ibdev.index;
			   __entry->qpn = qp->qpn;
			   __entry->wr_id = receive->wr_id;
			   __entry->length = receive->capacity;),
	    TP_printk("dev=%u qpn=%u wr_id=0x%llx length=%u", __entry->dev, __entry->qpn,
		      __entry->wr_id, __entry->length)
);

TRACE_EVENT(sluice_completion,
	    TP_PROTO(const struct sluice_qp *qp, const struct sluice_cqe *cqe),
	    TP_ARGS(qp, cqe),
	    TP_STRUCT__entry(__field(u32, dev) __field(u32, qpn) __field(u64, wr_id)
			     __field(u8, opcode) __field(u32, length) __field(u8, status)
			     __array(char, meaning, 40)),
	    TP_fast_assign(__entry->dev = qp->dev->ibdev.index;
			   __entry->qpn = qp->qpn;
			   __entry->wr_id = cqe->wr_id;
			   __entry->opcode = cqe->opcode;
			   __entry->length = cqe->byte_len;
			   __entry->status = cqe->status;
			   strscpy_pad(__entry->meaning, ib_wc_status_msg(cqe->status),
				       sizeof(__entry->meaning));),
	    TP_printk("dev=%u qpn=%u wr_id=0x%llx queue=%s length=%u status=%u (%s)", __entry->dev,
		      __entry->qpn, __entry->wr_id, __entry->opcode & 0x80 ? "recv" : "send",
		      __entry->length, __entry->status, __entry->meaning)
);

TRACE_EVENT(sluice_qp_state,
	    TP_PROTO(const struct sluice_qp *qp, enum ib_qp_state state, const char *cause),
	    TP_ARGS(qp, state, cause),
	    TP_STRUCT__entry(__field(u32, dev) __field(u32, qpn) __array(char, from, 6)
			     __array(char, to, 6) __array(char, cause, 64)),
	    TP_fast_assign(__entry->dev = qp->dev->ibdev.index;
			   __entry->qpn = qp->qpn;
			   strscpy_pad(__entry->from, sluice_trace_state(qp->state),
				       sizeof(__entry->from));
			   strscpy_pad(__entry->to, sluice_trace_state(state), sizeof(__entry->to));
			   strscpy_pad(__entry->cause, cause, sizeof(__entry->cause));),
	    TP_printk("dev=%u qpn=%u from=%s to=%s cause=%s", __entry->dev, __entry->qpn,
		      __entry->from, __entry->to, __entry->cause)
);

DECLARE_EVENT_CLASS(sluice_nak,
		    TP_PROTO(const struct sluice_qp *qp, u32 psn, u8 syndrome),
		    TP_ARGS(qp, psn, syndrome),
		    TP_STRUCT__entry(__field(u32, dev) __field(u32, qpn) __field(u32, psn)
				     __field(u8, syndrome) __array(char, kind, 16)),
		    TP_fast_assign(__entry->dev = qp->dev->ibdev.index;
				   __entry->qpn = qp->qpn;
				   __entry->psn = psn & SLUICE_PSN_MASK;
				   __entry->syndrome = syndrome;
				   strscpy_pad(__entry->kind, sluice_trace_nak(syndrome),
					       sizeof(__entry->kind));),
		    TP_printk("dev=%u qpn=%u psn=%u kind=%s syndrome=0x%x", __entry->dev,
			      __entry->qpn, __entry->psn, __entry->kind, __entry->syndrome)
);

DEFINE_EVENT(sluice_nak, sluice_nak_sent,
	     TP_PROTO(const struct sluice_qp *qp, u32 psn, u8 syndrome),
	     TP_ARGS(qp, psn, syndrome));

DEFINE_EVENT(sluice_nak, sluice_nak_received,
	     TP_PROTO(const struct sluice_qp *qp, u32 psn, u8 syndrome),
	     TP_ARGS(qp, psn, syndrome));

TRACE_EVENT_CONDITION(sluice_retransmit,
		      TP_PROTO(const struct sluice_qp *qp, u32 psn, u32 packets),
		      TP_ARGS(qp, psn, packets),
		      TP_CONDITION(packets),
		      TP_STRUCT__entry(__field(u32, dev) __field(u32, qpn) __field(u32, psn)
				       __field(u32, packets) __field(u8, retries)),
		      TP_fast_assign(__entry->dev = qp->dev->ibdev.index;
				     __entry->qpn = qp->qpn;
				     __entry->psn = psn & SLUICE_PSN_MASK;
				     __entry->packets = packets;
				     __entry->retries = qp->sq.retry.retries;),
		      TP_printk("dev=%u qpn=%u psn=%u packets=%u retries=%u", __entry->dev,
				__entry->qpn, __entry->psn, __entry->packets, __entry->retries)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH transport
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
