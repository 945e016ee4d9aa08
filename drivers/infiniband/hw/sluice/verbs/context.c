// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* A program's context, and the driver's additions to the uverbs ioctl interface. */
#define UVERBS_MODULE_NAME sluice
#include <rdma/uverbs_named_ioctl.h>
#include <rdma/uverbs_std_types.h>

#include "memory/mapping.h"
#include "verbs/context.h"
#include "verbs/qp.h"
#include "verbs/verbs.h"

static const struct sluice_context_resp versions = {
	.abi_version = SLUICE_ABI_VERSION,
	.oldest_abi_version = 1,
};

static int sluice_alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	struct sluice_context_resp response = versions;
	struct sluice_context_req request;
	int err;

	if (udata->inlen < sizeof(request) || udata->outlen < sizeof(response))
		return sluice_refuse(context->device, -EINVAL, "the provider is not sluice's");

	sluice_backlog_init(sluice_backlog_of(context));
	err = copy_struct_from_user(&request, sizeof(request), udata->inbuf, udata->inlen);
	if (err == -E2BIG || (!err && request.reserved))
		return sluice_refuse(context->device, -EOPNOTSUPP,
				     "the request is of a newer ABI");
	return err ?: sluice_respond(udata, &response, sizeof(response));
}

static int sluice_query_ucontext(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs)
{
	int err = uverbs_copy_to_struct_or_zero(attrs, SLUICE_ATTR_QUERY_CONTEXT_RESP, &versions,
						sizeof(versions));

	return IS_UVERBS_COPY_ERR(err) ? err : 0;
}

/*
 * A context's backlog has gone with its QPs. Serving disassociate_ucontext is what lets
 * the core remove a device without waiting for the programs that have it open.
 */
static void sluice_release_ucontext(struct ib_ucontext *context)
{
}

static int UVERBS_HANDLER(SLUICE_METHOD_QP_KICK)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ibqp = uverbs_attr_get_obj(attrs, SLUICE_ATTR_KICK_HANDLE);

	/* The handle of a shared QP is a bare object of the core's. */
	if (ibqp != ibqp->real_qp)
		return sluice_refuse(ibqp->device, -EINVAL, "an XRC target has no rings");

	sluice_batch_kick(to_sluice_qp(ibqp));
	return 0;
}

static int UVERBS_HANDLER(SLUICE_METHOD_CQ_KICK)(struct uverbs_attr_bundle *attrs)
{
	struct sluice_cq *cq = to_sluice_cq(uverbs_attr_get_obj(attrs, SLUICE_ATTR_KICK_HANDLE));

	guard(spinlock_irqsave)(&cq->lock);
	sluice_cq_wake(cq);
	return 0;
}

static int UVERBS_HANDLER(SLUICE_METHOD_CQ_WORK)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *object = uverbs_attr_get_uobject(attrs, SLUICE_ATTR_KICK_HANDLE);
	struct sluice_cq *cq = to_sluice_cq(object->object);

	sluice_backlog_help(sluice_backlog_of(object->context), &cq->bell,
			    !sluice_cq_has_channel(cq));
	return 0;
}

DECLARE_UVERBS_NAMED_METHOD(SLUICE_METHOD_QP_KICK,
			    UVERBS_ATTR_IDR(SLUICE_ATTR_KICK_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY));
ADD_UVERBS_METHODS(qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(SLUICE_METHOD_QP_KICK));

DECLARE_UVERBS_NAMED_METHOD(SLUICE_METHOD_CQ_KICK,
			    UVERBS_ATTR_IDR(SLUICE_ATTR_KICK_HANDLE, UVERBS_OBJECT_CQ,
					    UVERBS_ACCESS_READ, UA_MANDATORY));
DECLARE_UVERBS_NAMED_METHOD(SLUICE_METHOD_CQ_WORK,
			    UVERBS_ATTR_IDR(SLUICE_ATTR_KICK_HANDLE, UVERBS_OBJECT_CQ,
					    UVERBS_ACCESS_READ, UA_MANDATORY));
ADD_UVERBS_METHODS(cq_methods, UVERBS_OBJECT_CQ, &UVERBS_METHOD(SLUICE_METHOD_CQ_KICK),
		   &UVERBS_METHOD(SLUICE_METHOD_CQ_WORK));

ADD_UVERBS_ATTRIBUTES_SIMPLE(context_attrs, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT,
			     UVERBS_ATTR_PTR_OUT(SLUICE_ATTR_QUERY_CONTEXT_RESP,
						 UVERBS_ATTR_STRUCT(struct sluice_context_resp,
								    oldest_abi_version),
						 UA_OPTIONAL));

const struct uapi_definition sluice_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &qp_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &cq_methods),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &context_attrs),
	UAPI_DEF_CHAIN(sluice_dm_uapi),
	{}
};

const struct ib_device_ops sluice_context_ops = {
	.alloc_ucontext = sluice_alloc_ucontext,
	.query_ucontext = sluice_query_ucontext,
	.dealloc_ucontext = sluice_release_ucontext,
	.disassociate_ucontext = sluice_release_ucontext,
	.mmap = sluice_mmap,
	.mmap_free = sluice_mmap_free,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, sluice_context, ibcontext),
};
