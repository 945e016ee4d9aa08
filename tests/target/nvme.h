// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// The few NVMe over Fabrics layouts that the test host needs, for a little-endian machine.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace nvmf
{

static_assert(std::endian::native == std::endian::little);

constexpr std::uint8_t opcode_flush = 0x00;
constexpr std::uint8_t opcode_write = 0x01;
constexpr std::uint8_t opcode_read = 0x02;
constexpr std::uint8_t opcode_keep_alive = 0x18;
constexpr std::uint8_t opcode_fabrics = 0x7f;
constexpr std::uint32_t fabrics_property_set = 0x00;
constexpr std::uint32_t fabrics_connect = 0x01;
constexpr std::uint8_t sgl_in_capsule = 0x01;
constexpr std::uint8_t sgl_keyed = 0x40;

struct Sgl {
    std::uint64_t address = 0;
    // 32 bits of length; or, if keyed, 24 bits and then the key. The type is the top byte.
    std::uint64_t rest = std::uint64_t{sgl_keyed} << 56U;

    static Sgl make(std::uint8_t type, std::uint64_t address, std::uint32_t length,
                    std::uint32_t key)
    {
        const bool keyed = (type & 0xf0U) == sgl_keyed;
        return {address,
                length | (keyed ? std::uint64_t{key} << 24U : 0) | std::uint64_t{type} << 56U};
    }
};

struct Command {
    std::uint8_t opcode = 0;
    std::uint8_t flags = 0x40; // The data pointer is an SGL.
    std::uint16_t id = 0;
    std::uint32_t nsid = 0; // Or the type of a Fabrics command.
    std::array<std::uint64_t, 2> unused{};
    Sgl sgl{};
    std::array<std::uint32_t, 6> cdw{}; // Dwords 10 to 15.
};
static_assert(sizeof(Command) == 64);

struct Completion {
    std::uint64_t result;
    std::uint16_t sq_head;
    std::uint16_t sq_id;
    std::uint16_t id;
    std::uint16_t status_field;

    [[nodiscard]] unsigned status() const { return (status_field >> 1U) & 0x7ffU; }
};
static_assert(sizeof(Completion) == 16);

struct ConnectData {
    std::array<char, 16> host_id{};
    std::uint16_t controller = 0xffff;
    std::array<char, 238> unused{};
    std::array<char, 256> subsystem{};
    std::array<char, 256> host{};
    std::array<char, 256> more_unused{};
};
static_assert(sizeof(ConnectData) == 1024);

// The private data of the RDMA CM request. A reply or a rejection is the format and one number.
struct CmRequest {
    std::uint16_t format = 0;
    std::uint16_t qid = 0;
    std::uint16_t hrqsize = 32;
    std::uint16_t hsqsize = 31;
    std::uint16_t controller = 0;
    std::array<char, 22> unused{};
};
static_assert(sizeof(CmRequest) == 32);

} // namespace nvmf
