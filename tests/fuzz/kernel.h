// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
// As much of the kernel's headers as the driver's parsers need, to build them in user space.
#pragma once

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// NOLINTBEGIN(modernize-use-using): C reads this too
typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
// NOLINTEND(modernize-use-using)

#define SZ_1G 0x40000000
#define BIT(n) (1UL << (n))

#ifndef __cplusplus

#define GENMASK(high, low) (BIT((high) + 1) - BIT(low))
#define FIELD_GET(mask, word) (((word) & (mask)) >> __builtin_ctzl(mask))
#define FIELD_PREP(mask, value) (((value) << __builtin_ctzl(mask)) & (mask))
#define ALIGN(value, unit) ((-1 + (value) + (unit)) / (unit) * (unit))
#define IS_ALIGNED(value, unit) ((value) % (unit) == 0)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define max_t(type, a, b) ((type)(a) > (type)(b) ? (type)(a) : (type)(b))
#define barrier() __asm__ volatile("" ::: "memory")

#define BIG_ENDIAN_ACCESSORS(bits)                                                                 \
    static inline u64 get_unaligned_be##bits(const u8 *at)                                         \
    {                                                                                              \
        u64 value = 0;                                                                             \
        for (int i = 0; i < (bits) / 8; i++)                                                       \
            value = value << 8 | at[i];                                                            \
        return value;                                                                              \
    }                                                                                              \
    static inline void put_unaligned_be##bits(u64 value, u8 *at)                                   \
    {                                                                                              \
        for (int i = (bits) / 8; i--; value >>= 8)                                                 \
            at[i] = value;                                                                         \
    }

BIG_ENDIAN_ACCESSORS(16)
BIG_ENDIAN_ACCESSORS(24)
BIG_ENDIAN_ACCESSORS(32)
BIG_ENDIAN_ACCESSORS(64)

// The validator only passes these on, so their values do not matter.
enum {
    IB_WC_SEND,
    IB_WC_RDMA_WRITE,
    IB_WC_RDMA_READ,
    IB_WC_COMP_SWAP,
    IB_WC_FETCH_ADD,
    IB_WC_ATOMIC_WRITE,
    IB_WC_LOCAL_INV,
    IB_WC_BIND_MW,
    IB_WC_REG_MR,
    IB_WC_FLUSH,
};

#endif
