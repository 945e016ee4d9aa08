// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Device memory. Programs map it, as they would a window of a real adapter's. */
#define UVERBS_MODULE_NAME sluice
#include <rdma/uverbs_named_ioctl.h>
#include <rdma/uverbs_std_types.h>

#include "memory/mapping.h"
#include "verbs/mr.h"
#include "verbs/verbs.h"

struct sluice_dm {
	struct ib_dm ibdm;
	struct sluice_mapping *mapping;
};

static struct sluice_dm *to_sluice_dm(struct ib_dm *ibdm)
{
	return container_of(ibdm, struct sluice_dm, ibdm);
}

static bool reserve(struct sluice_device *dev, u64 length)
{
	s64 used = atomic64_read(&dev->dm_used);

	do {
		if (length > dev->settings.dm_size - used)
			return false;
	} while (!atomic64_try_cmpxchg(&dev->dm_used, &used, used + length));
	return true;
}

static struct ib_dm *sluice_alloc_dm(struct ib_device *ibdev, struct ib_ucontext *context,
				     struct ib_dm_alloc_attr *attr,
				     struct uverbs_attr_bundle *attrs)
{
	struct sluice_device *dev = to_sluice(ibdev);
	struct sluice_dm *dm __free(kfree) = NULL;

	if (!dev->settings.dm_size)
		return ERR_PTR(sluice_refuse(ibdev, -EOPNOTSUPP, "the link has dm_size=0"));
	if (!attr->length || attr->length > dev->settings.dm_size || attr->alignment > PAGE_SHIFT)
		return ERR_PTR(sluice_refuse(ibdev, -EINVAL, "no such size or alignment"));

	dm = kzalloc(sizeof(*dm), GFP_KERNEL_ACCOUNT);
	if (!dm)
		return ERR_PTR(-ENOMEM);
	if (!reserve(dev, attr->length))
		return ERR_PTR(sluice_refuse(ibdev, -ENOMEM, "the device memory is in use"));

	dm->mapping = sluice_mapping_create(context, attr->length);
	if (IS_ERR(dm->mapping)) {
		atomic64_sub(attr->length, &dev->dm_used);
		return ERR_CAST(dm->mapping);
	}
	return &no_free_ptr(dm)->ibdm;
}

static int sluice_dealloc_dm(struct ib_dm *ibdm, struct uverbs_attr_bundle *attrs)
{
	struct sluice_dm *dm = to_sluice_dm(ibdm);

	rdma_user_mmap_entry_remove(&dm->mapping->entry);
	atomic64_sub(ibdm->length, &to_sluice(ibdm->device)->dm_used);
	kfree(dm);
	return 0;
}

/* The core has checked the range, and keeps @ibdm for as long as the MR. */
static struct ib_mr *sluice_reg_dm_mr(struct ib_pd *pd, struct ib_dm *ibdm,
				      struct ib_dm_mr_attr *attr, struct uverbs_attr_bundle *attrs)
{
	struct sluice_backing none = {};
	struct sluice_grant grant;
	int err;

	if (attr->access_flags & (IB_ACCESS_ON_DEMAND | IB_ACCESS_FLUSH_PERSISTENT))
		return ERR_PTR(sluice_refuse(pd->device, -EINVAL, "that is not for device memory"));

	err = sluice_mr_prepare(&grant, pd, 0, attr->length, attr->access_flags);
	if (err)
		return ERR_PTR(err);

	grant.base = (unsigned long)to_sluice_dm(ibdm)->mapping->memory + attr->offset;
	return sluice_mr_register(pd, &attrs->driver_udata, &grant, &none);
}

static int UVERBS_HANDLER(SLUICE_METHOD_DM_QUERY)(struct uverbs_attr_bundle *attrs)
{
	struct sluice_dm *dm = to_sluice_dm(uverbs_attr_get_obj(attrs, SLUICE_ATTR_DM_HANDLE));
	struct sluice_dm_resp response = {
		.mmap_offset = rdma_user_mmap_get_offset(&dm->mapping->entry),
		.mmap_size = sluice_mapping_size(dm->mapping),
		.length = dm->ibdm.length,
	};

	return uverbs_copy_to_struct_or_zero(attrs, SLUICE_ATTR_DM_RESP, &response,
					     sizeof(response));
}

DECLARE_UVERBS_NAMED_METHOD(SLUICE_METHOD_DM_QUERY,
			    UVERBS_ATTR_IDR(SLUICE_ATTR_DM_HANDLE, UVERBS_OBJECT_DM,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(SLUICE_ATTR_DM_RESP,
						UVERBS_ATTR_STRUCT(struct sluice_dm_resp, length),
						UA_MANDATORY));
ADD_UVERBS_METHODS(dm_methods, UVERBS_OBJECT_DM, &UVERBS_METHOD(SLUICE_METHOD_DM_QUERY));

const struct uapi_definition sluice_dm_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DM, &dm_methods),
	{}
};

const struct ib_device_ops sluice_dm_ops = {
	.alloc_dm = sluice_alloc_dm,
	.dealloc_dm = sluice_dealloc_dm,
	.reg_dm_mr = sluice_reg_dm_mr,
};
