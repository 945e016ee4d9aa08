// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include "netlink.h"

#include <cerrno>
#include <libmnl/libmnl.h>

#include "system.h"

namespace sluicectl
{

namespace
{

std::string_view payload(const nlattr *attribute)
{
    return {static_cast<const char *>(mnl_attr_get_payload(attribute)),
            mnl_attr_get_payload_len(attribute)};
}

std::vector<const nlattr *> parse(std::string_view bytes)
{
    std::vector<const nlattr *> attributes;
    auto collect = [](const nlattr *attribute, void *list) -> int {
        static_cast<decltype(attributes) *>(list)->push_back(attribute);
        return MNL_CB_OK;
    };

    mnl_attr_parse_payload(bytes.data(), bytes.size(), collect, &attributes);
    return attributes;
}

std::string_view find(std::string_view bytes, uint16_t type)
{
    for (const nlattr *attribute : parse(bytes))
        if (mnl_attr_get_type(attribute) == type)
            return payload(attribute);
    return {};
}

class Request
{
public:
    Request(int command, uint16_t flags)
    {
        header->nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command);
        header->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    }

    Request &put(uint16_t type, uint32_t number)
    {
        mnl_attr_put_u32(header, type, number);
        return *this;
    }

    Request &put(uint16_t type, const char *text)
    {
        mnl_attr_put_strz(header, type, text);
        return *this;
    }

    std::vector<Attributes> answers();

    Attributes answer()
    {
        auto all = answers();

        return all.empty() ? Attributes() : all.front();
    }

private:
    static constexpr size_t largest_message = 32768;
    std::vector<char> buffer = std::vector<char>(largest_message);
    nlmsghdr *header = mnl_nlmsg_put_header(buffer.data());
};

std::vector<Attributes> Request::answers()
{
    Owned<mnl_socket, mnl_socket_close> socket(mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC));
    std::vector<Attributes> messages;
    auto collect = [](const nlmsghdr *message, void *list) -> int {
        std::string_view bytes(static_cast<const char *>(mnl_nlmsg_get_payload(message)),
                               mnl_nlmsg_get_payload_len(message));

        static_cast<decltype(messages) *>(list)->emplace_back(bytes);
        return MNL_CB_OK;
    };
    int state = MNL_CB_OK;

    if (!socket && errno == EPROTONOSUPPORT)
        return {};
    if (!socket || mnl_socket_sendto(socket.get(), header, header->nlmsg_len) < 0)
        throw_errno("cannot ask the RDMA core");

    while (state == MNL_CB_OK) {
        ssize_t length = mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size());

        if (length < 0)
            throw_errno("cannot hear the RDMA core");
        state = mnl_cb_run(buffer.data(), length, 0, 0, collect, &messages);
    }
    // EINVAL is the core's word for a device that is no more, and ENOENT for no ib_uverbs.
    if (state == MNL_CB_ERROR && errno != EINVAL && errno != ENOENT)
        throw_errno("the RDMA core refuses to answer");
    return messages;
}

Attributes ask_about_port(int command, uint32_t device)
{
    return Request(command, 0)
        .put(RDMA_NLDEV_ATTR_DEV_INDEX, device)
        .put(RDMA_NLDEV_ATTR_PORT_INDEX, 1)
        .answer();
}

} // namespace

uint64_t Attributes::number(uint16_t type) const
{
    std::string_view value = find(bytes, type);
    auto as = [value](auto number) -> uint64_t {
        value.copy(reinterpret_cast<char *>(&number), sizeof(number));
        return number;
    };

    if (value.size() == sizeof(uint8_t))
        return as(uint8_t());
    return value.size() == sizeof(uint32_t) ? as(uint32_t()) : as(uint64_t());
}

std::string Attributes::text(uint16_t type) const
{
    std::string_view value = find(bytes, type);

    return std::string(value.substr(0, value.find('\0')));
}

std::vector<Attributes> Attributes::table(uint16_t type) const
{
    std::vector<Attributes> rows;

    for (const nlattr *row : parse(find(bytes, type)))
        rows.emplace_back(payload(row));
    return rows;
}

std::vector<Attributes> query_devices()
{
    return Request(RDMA_NLDEV_CMD_GET, NLM_F_DUMP).answers();
}

Attributes query_port(uint32_t device)
{
    return ask_about_port(RDMA_NLDEV_CMD_PORT_GET, device);
}

Attributes query_counters(uint32_t device)
{
    return ask_about_port(RDMA_NLDEV_CMD_STAT_GET, device);
}

Attributes query_uverbs(uint32_t device)
{
    return Request(RDMA_NLDEV_CMD_GET_CHARDEV, 0)
        .put(RDMA_NLDEV_ATTR_DEV_INDEX, device)
        .put(RDMA_NLDEV_ATTR_CHARDEV_TYPE, "uverbs")
        .answer();
}

} // namespace sluicectl
