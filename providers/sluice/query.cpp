// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "query.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <ctime>

#include "uverbs.h"

namespace sluice
{
namespace
{

ibv_device_attr to_device_attr(const ib_uverbs_query_device_resp &device)
{
    ibv_device_attr attr{
        .node_guid = device.node_guid,
        .sys_image_guid = device.sys_image_guid,
        .max_mr_size = device.max_mr_size,
        .page_size_cap = device.page_size_cap,
        .vendor_id = device.vendor_id,
        .vendor_part_id = device.vendor_part_id,
        .hw_ver = device.hw_ver,
        .max_qp = static_cast<int>(device.max_qp),
        .max_qp_wr = static_cast<int>(device.max_qp_wr),
        .device_cap_flags = device.device_cap_flags,
        .max_sge = static_cast<int>(device.max_sge),
        .max_sge_rd = static_cast<int>(device.max_sge_rd),
        .max_cq = static_cast<int>(device.max_cq),
        .max_cqe = static_cast<int>(device.max_cqe),
        .max_mr = static_cast<int>(device.max_mr),
        .max_pd = static_cast<int>(device.max_pd),
        .max_qp_rd_atom = static_cast<int>(device.max_qp_rd_atom),
        .max_res_rd_atom = static_cast<int>(device.max_res_rd_atom),
        .max_qp_init_rd_atom = static_cast<int>(device.max_qp_init_rd_atom),
        .atomic_cap = static_cast<ibv_atomic_cap>(device.atomic_cap),
        .max_mw = static_cast<int>(device.max_mw),
        .max_mcast_grp = static_cast<int>(device.max_mcast_grp),
        .max_mcast_qp_attach = static_cast<int>(device.max_mcast_qp_attach),
        .max_total_mcast_qp_attach = static_cast<int>(device.max_total_mcast_qp_attach),
        .max_ah = static_cast<int>(device.max_ah),
        .max_srq = static_cast<int>(device.max_srq),
        .max_srq_wr = static_cast<int>(device.max_srq_wr),
        .max_srq_sge = static_cast<int>(device.max_srq_sge),
        .max_pkeys = device.max_pkeys,
        .local_ca_ack_delay = device.local_ca_ack_delay,
        .phys_port_cnt = device.phys_port_cnt,
    };

    std::snprintf(attr.fw_ver, sizeof(attr.fw_ver), "%u.%u.%u",
                  static_cast<uint16_t>(device.fw_ver >> 32),
                  static_cast<uint16_t>(device.fw_ver >> 16), static_cast<uint16_t>(device.fw_ver));
    return attr;
}

} // namespace

// Also serves ibv_query_device(). The caller's structure may be shorter or longer than ours.
int query_device_ex(ibv_context *context, const ibv_query_device_ex_input *input,
                    ibv_device_attr_ex *attr, size_t attr_size) noexcept
{
    const ib_uverbs_ex_query_device request{};
    ib_uverbs_ex_query_device_resp response{};

    if ((input && input->comp_mask) || attr_size < sizeof(ibv_device_attr))
        return EINVAL;
    if (const int error = uverbs::execute(
            context, uverbs::extended(IB_USER_VERBS_EX_CMD_QUERY_DEVICE), request, response))
        return error;

    const auto &paging = response.odp_caps.per_transport_caps;
    const ibv_device_attr_ex known{
        .orig_attr = to_device_attr(response.base),
        .odp_caps = {response.odp_caps.general_caps,
                     {paging.rc_odp_caps, paging.uc_odp_caps, paging.ud_odp_caps}},
        .completion_timestamp_mask = response.timestamp_mask,
        .hca_core_clock = response.hca_core_clock,
        .device_cap_flags_ex = response.device_cap_flags_ex,
        .cq_mod_caps = {response.cq_moderation_caps.max_cq_moderation_count,
                        response.cq_moderation_caps.max_cq_moderation_period},
        .max_dm_size = response.max_dm_size,
        .xrc_odp_caps = response.xrc_odp_caps,
        .phys_port_cnt_ex = response.base.phys_port_cnt,
    };

    std::memset(attr, 0, attr_size);
    std::memcpy(attr, &known, std::min(attr_size, sizeof(known)));
    return 0;
}

// Field by field, as the running library's structure may be shorter than the header's.
int query_port(ibv_context *context, uint8_t port, ibv_port_attr *attr) noexcept
{
    const ib_uverbs_query_port request{.port_num = port};
    ib_uverbs_query_port_resp response{};

    if (const int error = uverbs::execute(context, IB_USER_VERBS_CMD_QUERY_PORT, request, response))
        return error;
    attr->state = static_cast<ibv_port_state>(response.state);
    attr->max_mtu = static_cast<ibv_mtu>(response.max_mtu);
    attr->active_mtu = static_cast<ibv_mtu>(response.active_mtu);
    attr->gid_tbl_len = static_cast<int>(response.gid_tbl_len);
    attr->port_cap_flags = response.port_cap_flags;
    attr->max_msg_sz = response.max_msg_sz;
    attr->bad_pkey_cntr = response.bad_pkey_cntr;
    attr->qkey_viol_cntr = response.qkey_viol_cntr;
    attr->pkey_tbl_len = response.pkey_tbl_len;
    attr->lid = response.lid;
    attr->sm_lid = response.sm_lid;
    attr->lmc = response.lmc;
    attr->max_vl_num = response.max_vl_num;
    attr->sm_sl = response.sm_sl;
    attr->subnet_timeout = response.subnet_timeout;
    attr->init_type_reply = response.init_type_reply;
    attr->active_width = response.active_width;
    attr->active_speed = response.active_speed;
    attr->phys_state = response.phys_state;
    attr->link_layer = response.link_layer;
    attr->flags = response.flags;
    return 0;
}

int query_rt_values(ibv_context * /*context*/, ibv_values_ex *values) noexcept
{
    if (values->comp_mask & ~IBV_VALUES_MASK_RAW_CLOCK)
        return EOPNOTSUPP;
    if (values->comp_mask && clock_gettime(CLOCK_MONOTONIC, &values->raw_clock) != 0)
        return errno;
    return 0;
}

} // namespace sluice
