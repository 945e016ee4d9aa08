// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What all verbs do with the driver's part of a program's request and response. */
#include "memory/ring.h"
#include "verbs/verbs.h"

/*
 * Did a program ask for this verb? When a context closes or its device is removed, the core
 * destroys the objects in an order of its own, with a bundle that holds no request.
 */
bool sluice_verb_is_requested(struct ib_udata *udata)
{
	const struct uverbs_attr_bundle *call;

	if (!udata)
		return false;

	call = container_of(udata, struct uverbs_attr_bundle, driver_udata);
	/* A method of the ioctl leaves ucore unset, and a write() has no attributes. */
	return !bitmap_empty(call->attr_present, UVERBS_API_ATTR_BKEY_LEN) || call->ucore.inlen;
}

/* For a verb whose request has no driver data yet, and whose response has @response_size. */
int sluice_verb_check(struct ib_device *ibdev, struct ib_udata *udata, size_t response_size)
{
	if (!udata)
		return 0;
	if (udata->inlen && !ib_is_udata_cleared(udata, 0, udata->inlen))
		return sluice_refuse(ibdev, -EOPNOTSUPP, "the request is of a newer ABI");
	if (udata->outlen < response_size)
		return sluice_refuse(ibdev, -EINVAL, "there is no room for the response");
	return 0;
}

/* The same for a verb that creates an @object, which it also counts. */
int sluice_verb_begin(struct ib_device *ibdev, struct ib_udata *udata, size_t response_size,
		      enum sluice_object object, bool kernel)
{
	return sluice_verb_check(ibdev, udata, response_size) ?:
	       sluice_object_charge(to_sluice(ibdev), object, kernel);
}

int sluice_respond(struct ib_udata *udata, void *response, size_t size)
{
	return udata ? ib_copy_to_udata(udata, response, min(size, udata->outlen)) : 0;
}

int sluice_respond_ring(struct ib_udata *udata, const struct sluice_ring *ring)
{
	struct sluice_ring_resp response = { .ring = sluice_ring_describe(ring) };

	return sluice_respond(udata, &response, sizeof(response));
}
