// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* T10 protection information: between NVMe's terms and the signature offload's. */
#include "pi.h"

/* What the device must check, add or strip for a Read or Write. Memory always has tuples. */
void nvs_pi_describe(struct ib_sig_attrs *attrs, const struct nvme_command *sqe, int pi_type,
		     u32 block_size)
{
	u32 application = le32_to_cpu(sqe->common.cdw15);
	u16 control = le16_to_cpu(sqe->rw.control);
	bool type3 = pi_type == NVME_NS_DPS_PI_TYPE3;

	*attrs = (struct ib_sig_attrs){
		.check_mask = (control & NVME_RW_PRINFO_PRCHK_GUARD ? IB_SIG_CHECK_GUARD : 0) |
			      (control & NVME_RW_PRINFO_PRCHK_APP ? IB_SIG_CHECK_APPTAG : 0) |
			      (control & NVME_RW_PRINFO_PRCHK_REF ? IB_SIG_CHECK_REFTAG : 0),
		.mem.sig_type = IB_SIG_TYPE_T10_DIF,
		.mem.sig.dif = {
			.bg_type = IB_T10DIF_CRC,
			.pi_interval = block_size,
			.app_tag = lower_16_bits(application),
			.apptag_check_mask = upper_16_bits(application),
			.ref_tag = le32_to_cpu(sqe->common.cdw14),
			/* Type 3 has one reference tag for all blocks, and a stricter escape. */
			.ref_remap = !type3,
			.app_escape = true,
			.ref_escape = type3,
		},
		.wire.sig_type = IB_SIG_TYPE_NONE,
	};
	if (nvs_pi_on_wire(sqe))
		attrs->wire = attrs->mem;
}

/* The NVMe status for what the device found in a finished transfer. */
u16 nvs_pi_status(struct ib_mr *mr)
{
	struct ib_mr_status found;

	if (ib_check_mr_status(mr, IB_MR_CHECK_SIG_STATUS, &found))
		return NVME_SC_INTERNAL;
	if (!(found.fail_status & IB_MR_CHECK_SIG_STATUS))
		return NVME_SC_SUCCESS;

	pr_debug("protection error %d at byte %llu: expected %#x, found %#x\n",
		 found.sig_err.err_type, found.sig_err.sig_err_offset, found.sig_err.expected,
		 found.sig_err.actual);
	switch (found.sig_err.err_type) {
	case IB_SIG_BAD_GUARD:
		return NVME_SC_GUARD_CHECK;
	case IB_SIG_BAD_APPTAG:
		return NVME_SC_APPTAG_CHECK;
	case IB_SIG_BAD_REFTAG:
		return NVME_SC_REFTAG_CHECK;
	}
	return NVME_SC_INTERNAL;
}
