// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "uverbs.h"

#include <sys/ioctl.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace sluice::uverbs
{
namespace
{

// Those of a dma-buf's registration.
constexpr std::size_t max_attrs = 9;

[[gnu::flatten]] int kick(const ibv_context *context, uint16_t object, uint16_t method,
                          uint32_t handle)
{
    return call(context, object, method, std::array{handle_attr(SLUICE_ATTR_KICK_HANDLE, handle)});
}

} // namespace

ib_uverbs_attr handle_attr(uint16_t id, uint32_t handle)
{
    ib_uverbs_attr attr{.attr_id = id, .flags = UVERBS_ATTR_F_MANDATORY};

    attr.data = handle;
    return attr;
}

ib_uverbs_attr input_attr(uint16_t id, Input input)
{
    ib_uverbs_attr attr{.attr_id = id, .len = input.size, .flags = UVERBS_ATTR_F_MANDATORY};

    if (input.size <= sizeof(attr.data))
        std::memcpy(&attr.data, input.data, input.size);
    else
        attr.data = reinterpret_cast<uintptr_t>(input.data);
    return attr;
}

ib_uverbs_attr output_attr(uint16_t id, Output output)
{
    ib_uverbs_attr attr{.attr_id = id, .len = output.size, .flags = UVERBS_ATTR_F_MANDATORY};

    attr.data = reinterpret_cast<uintptr_t>(output.data);
    return attr;
}

int call(const ibv_context *context, uint16_t object, uint16_t method,
         std::span<const ib_uverbs_attr> attrs, int *created)
{
    constexpr std::size_t header_size = sizeof(ib_uverbs_ioctl_hdr);

    if (attrs.size() > max_attrs)
        return E2BIG;

    const ib_uverbs_ioctl_hdr header{
        .length = static_cast<uint16_t>(header_size + attrs.size_bytes()),
        .object_id = object,
        .method_id = method,
        .num_attrs = static_cast<uint16_t>(attrs.size()),
        .driver_id = SLUICE_DRIVER_ID,
    };
    alignas(ib_uverbs_ioctl_hdr)
        std::array<std::byte, header_size + max_attrs * sizeof(ib_uverbs_attr)>
            message;

    std::memcpy(message.data(), &header, header_size);
    std::memcpy(message.data() + header_size, attrs.data(), attrs.size_bytes());
    if (ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, message.data()) != 0)
        return errno;
    if (created) {
        ib_uverbs_attr answer;

        std::memcpy(&answer, message.data() + header_size, sizeof(answer));
        *created = static_cast<int>(answer.data);
    }
    return 0;
}

int execute(const ibv_context *context, uint32_t command, Input request, Output response,
            Output driver_response, Input driver_request)
{
    const uint64_t command_word = command;
    std::array<ib_uverbs_attr, 5> attrs{
        input_attr(UVERBS_ATTR_WRITE_CMD, command_word),
        input_attr(UVERBS_ATTR_CORE_IN, request),
    };
    std::size_t count = 2;

    if (response.data)
        attrs[count++] = output_attr(UVERBS_ATTR_CORE_OUT, response);
    if (driver_request.data)
        attrs[count++] = input_attr(UVERBS_ATTR_UHW_IN, driver_request);
    if (driver_response.data)
        attrs[count++] = output_attr(UVERBS_ATTR_UHW_OUT, driver_response);
    return call(context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, {attrs.data(), count});
}

int undo(const ibv_context *context, uint32_t command, Input request, Output response)
{
    const int error = execute(context, command, request, response);

    return error == EIO ? 0 : error;
}

int kick_qp(const ibv_context *context, uint32_t handle)
{
    return kick(context, UVERBS_OBJECT_QP, SLUICE_METHOD_QP_KICK, handle) == EIO ? EIO : 0;
}

void kick_cq(const ibv_cq &cq)
{
    kick(cq.context, UVERBS_OBJECT_CQ, SLUICE_METHOD_CQ_KICK, cq.handle);
}

void run_cq_work(const ibv_cq &cq)
{
    kick(cq.context, UVERBS_OBJECT_CQ, SLUICE_METHOD_CQ_WORK, cq.handle);
}

} // namespace sluice::uverbs
