// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "device.h"

int sluice_object_limit(const struct sluice_device *dev, enum sluice_object object)
{
	static const int limits[SLUICE_OBJECTS] = {
		[SLUICE_OBJECT_PD] = 1 << 16,
		[SLUICE_OBJECT_XRCD] = 1 << 16,
		[SLUICE_OBJECT_AH] = 1 << 18,
		[SLUICE_OBJECT_MR] = 1 << 20,
		[SLUICE_OBJECT_MW] = 1 << 18,
		[SLUICE_OBJECT_CQ] = 1 << 16,
		[SLUICE_OBJECT_QP] = 1 << 16,
		[SLUICE_OBJECT_ATTACHMENT] = 1 << 10,
	};

	if (object == SLUICE_OBJECT_SRQ)
		return dev->settings.max_srq;
	if (object == SLUICE_OBJECT_MW && !dev->settings.windows)
		return 0;
	return limits[object];
}

/* Programs share each limit, and the kernel has as many again for itself. */
int sluice_object_charge(struct sluice_device *dev, enum sluice_object object, bool kernel)
{
	int limit = sluice_object_limit(dev, object);

	/*
	 * The core makes a handle in a PD of its own for each MAD, also for a program's
	 * connection request or ib_umad write. A limit would let those shut out the rest.
	 */
	if (kernel && object == SLUICE_OBJECT_AH)
		limit = INT_MAX;

	if (atomic_add_unless(&dev->objects[kernel][object], 1, limit))
		return 0;

	ibdev_dbg(&dev->ibdev, "the device has no more such objects\n");
	return -ENOMEM;
}
