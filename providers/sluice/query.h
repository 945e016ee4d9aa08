// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// Questions about the device, its port and its clock.
#pragma once

#include <infiniband/verbs.h>

namespace sluice
{

int query_device_ex(ibv_context *context, const ibv_query_device_ex_input *input,
                    ibv_device_attr_ex *attr, size_t attr_size) noexcept;
int query_port(ibv_context *context, uint8_t port, ibv_port_attr *attr) noexcept;
int query_rt_values(ibv_context *context, ibv_values_ex *values) noexcept;

} // namespace sluice
