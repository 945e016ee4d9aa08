// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A kernel consumer's MRs for fast registration, with protection information or without. */
#include "memory/protection.h"
#include "transport/hooks.h"
#include "verbs/mr.h"
#include "verbs/qp.h"
#include "verbs/verbs.h"

static struct ib_mr *sluice_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_num_sg)
{
	struct sluice_mr *mr;

	if ((type != IB_MR_TYPE_MEM_REG && type != IB_MR_TYPE_SG_GAPS) || !max_num_sg ||
	    max_num_sg > to_sluice(pd->device)->settings.max_fast_reg_pages)
		return ERR_PTR(sluice_refuse(pd->device, -EINVAL, "no such type or size of MR"));

	mr = sluice_mr_create(pd, NULL, SLUICE_REGION_FAST, max_num_sg);
	return IS_ERR(mr) ? ERR_CAST(mr) : &mr->ibmr;
}

static struct ib_mr *sluice_alloc_mr_integrity(struct ib_pd *pd, u32 max_data_sg, u32 max_meta_sg)
{
	struct ib_mr *ibmr;
	int err;

	if (!to_sluice(pd->device)->settings.pi)
		return ERR_PTR(sluice_refuse(pd->device, -EOPNOTSUPP, "the link lacks pi=1"));
	if (max_meta_sg > to_sluice(pd->device)->settings.max_fast_reg_pages)
		return ERR_PTR(sluice_refuse(pd->device, -EINVAL, "too many metadata entries"));

	ibmr = sluice_alloc_mr(pd, IB_MR_TYPE_SG_GAPS, max_data_sg);
	if (IS_ERR(ibmr))
		return ibmr;

	err = sluice_region_protect(to_sluice_mr(ibmr)->region, max_meta_sg);
	if (err) {
		sluice_dereg_mr(ibmr, NULL);
		return ERR_PTR(err);
	}
	return ibmr;
}

/* Entries are taken whole, so the offset into the first one left over is 0. */
static int stage(struct sluice_extents *extents, struct scatterlist *sg, int nents,
		 unsigned int *sg_offset)
{
	int mapped = sluice_extents_stage(extents, sg, nents, sg_offset ? *sg_offset : 0);

	if (mapped > 0 && sg_offset)
		*sg_offset = 0;
	return mapped;
}

static int sluice_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents,
			    unsigned int *sg_offset)
{
	struct sluice_extents *extents = &to_sluice_mr(ibmr)->region->extents;
	int mapped = nents ? stage(extents, sg, nents, sg_offset) : -EINVAL;

	if (mapped < 0)
		return mapped;

	ibmr->iova = extents->staged.pieces[0].address;
	ibmr->length = sluice_extents_next_length(extents);
	return mapped;
}

/* Unlike sluice_map_mr_sg(), this takes all or fails, and returns no count. */
static int sluice_map_mr_sg_pi(struct ib_mr *ibmr, struct scatterlist *data_sg, int data_nents,
			       unsigned int *data_offset, struct scatterlist *meta_sg,
			       int meta_nents, unsigned int *meta_offset)
{
	struct sluice_region *region = to_sluice_mr(ibmr)->region;
	struct sluice_extents *tuples = &region->protection->tuples;

	if (data_nents <= 0 || meta_nents < 0 ||
	    stage(&region->extents, data_sg, data_nents, data_offset) != data_nents ||
	    stage(tuples, meta_sg, meta_nents, meta_offset) != meta_nents)
		return sluice_refuse(ibmr->device, -EINVAL, "a list does not fit the MR");

	ibmr->sig_attrs->meta_length = sluice_extents_next_length(tuples);
	ibmr->length = sluice_extents_next_length(&region->extents) + ibmr->sig_attrs->meta_length;
	ibmr->iova = 0;
	return 0;
}

/*
 * Fill in the WQE of an IB_WR_REG_MR or IB_WR_REG_MR_INTEGRITY. The signature
 * attributes are taken only now, as a consumer may set them after mapping.
 */
int sluice_mr_write_registration(struct sluice_send_wqe *wqe, const struct ib_reg_wr *wr,
				 struct ib_qp *ibqp)
{
	struct sluice_protection *protection = to_sluice_mr(wr->mr)->region->protection;

	wqe->remote_addr = wr->mr->iova;
	wqe->rkey = wr->key;
	wqe->bind.length = wr->mr->length;
	wqe->bind.access = wr->access;
	if (wr->wr.opcode == IB_WR_REG_MR && !protection)
		return 0;

	if (wr->wr.opcode == IB_WR_REG_MR || !protection || !ibqp->integrity_en)
		return sluice_refuse(ibqp->device, -EINVAL, "WR, MR and QP disagree on integrity");
	if (sluice_protection_stage(protection, wr->mr->sig_attrs))
		return sluice_refuse(ibqp->device, -EINVAL, "no such signature or block size");

	wqe->bind.length = sluice_protection_next_length(protection);
	if (!wqe->bind.length)
		return sluice_refuse(ibqp->device, -EINVAL, "a block is partial or has no tuple");

	protection->staged.corrupt = protection->staged.wire.present &&
				     sluice_fault_corrupts_tuple(to_sluice_qp(ibqp));
	return 0;
}

static int sluice_check_mr_status(struct ib_mr *ibmr, u32 check_mask, struct ib_mr_status *status)
{
	struct sluice_protection *protection = to_sluice_mr(ibmr)->region->protection;

	if (!protection || (check_mask & ~IB_MR_CHECK_SIG_STATUS))
		return sluice_refuse(ibmr->device, -EINVAL, "the MR has no such status");

	status->fail_status = 0;
	if (check_mask && sluice_protection_take_error(protection, &status->sig_err)) {
		status->fail_status = IB_MR_CHECK_SIG_STATUS;
		sluice_count(to_sluice(ibmr->device), SLUICE_PI_ERRORS);
	}
	return 0;
}

const struct ib_device_ops sluice_fast_mr_ops = {
	.alloc_mr = sluice_alloc_mr,
	.alloc_mr_integrity = sluice_alloc_mr_integrity,
	.map_mr_sg = sluice_map_mr_sg,
	.map_mr_sg_pi = sluice_map_mr_sg_pi,
	.check_mr_status = sluice_check_mr_status,
};
