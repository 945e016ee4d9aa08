// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * On x86 CPUs without fast short REP MOVSB, memcpy() is a loop of plain moves
 * whatever the length. For whole pages REP MOVSQ can be faster there, which is
 * why copy_page() uses it.
 */
#include <linux/instrumented.h>
#include <linux/slab.h>
#include <linux/unaligned.h>

#include "memory/copy.h"
#include "race.h"

static bool use_string_move __read_mostly;

/* Return: how many of the bytes were copied. */
static size_t string_move(void *to, const void *from, size_t length)
{
#ifdef CONFIG_X86_64
	size_t words = length / sizeof(u64);

	instrument_read(from, length);
	instrument_write(to, length);
	asm volatile("rep movsq" : "+D"(to), "+S"(from), "+c"(words) : : "memory");
	return round_down(length, sizeof(u64));
#else
	return 0;
#endif
}

void sluice_copy_long(void *to, const void *from, size_t length)
{
	size_t done = use_string_move ? string_move(to, from, length) : 0;

	if (done != length)
		memcpy(to + done, from + done, length - done);
}

/* The size of the largest aligned value at @address, of which there are @length bytes. */
static size_t value_size(const void *address, size_t length)
{
	if (likely(length >= sizeof(u64) && IS_ALIGNED((uintptr_t)address, sizeof(u64))))
		return sizeof(u64);
	return 1UL << min(__ffs((uintptr_t)address | sizeof(u64)), __fls(length));
}

/* Each aligned value of @from is read by one access. */
void sluice_load_values(void *to, const void *from, size_t length)
{
	size_t size;

	for (; length; to += size, from += size, length -= size) {
		size = value_size(from, length);
		if (size == sizeof(u64))
			put_unaligned(READ_ONCE(*(const u64 *)from), (u64 *)to);
		else if (size == sizeof(u32))
			put_unaligned(READ_ONCE(*(const u32 *)from), (u32 *)to);
		else if (size == sizeof(u16))
			put_unaligned(READ_ONCE(*(const u16 *)from), (u16 *)to);
		else
			*(u8 *)to = READ_ONCE(*(const u8 *)from);
	}
}

/* Each aligned value of @to is stored by one access, and the last ones after all before. */
void sluice_store_values(void *to, const void *from, size_t length)
{
	size_t size;

	for (; length; to += size, from += size, length -= size) {
		size = value_size(to, length);
		if (length - size < sizeof(u64))
			smp_wmb(); /* pairs with a program's read of the message's end */
		if (size == sizeof(u64))
			WRITE_ONCE(*(u64 *)to, get_unaligned((const u64 *)from));
		else if (size == sizeof(u32))
			WRITE_ONCE(*(u32 *)to, get_unaligned((const u32 *)from));
		else if (size == sizeof(u16))
			WRITE_ONCE(*(u16 *)to, get_unaligned((const u16 *)from));
		else
			WRITE_ONCE(*(u8 *)to, *(const u8 *)from);
	}
}

static void copy_sample(void *sample)
{
	sluice_copy(sample, sample + SZ_4K, SZ_4K);
}

int sluice_copy_init(void)
{
	void *sample __free(kfree) = kzalloc(2 * SZ_4K, GFP_KERNEL);
	u64 plain;

	if (!sample)
		return -ENOMEM;

	plain = sluice_best_time(copy_sample, sample);
	use_string_move = true;
	use_string_move = sluice_best_time(copy_sample, sample) < plain;
	pr_debug("long copies use %s\n", use_string_move ? "a string move" : "memcpy");
	return 0;
}
