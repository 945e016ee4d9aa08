// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Carry-less multiplication wins on real CPUs that have it. On emulated ones it is
 * slower than tables, whose many loads are in turn slower than shifts.
 */
#include <crypto/hash.h>
#include <linux/crc32.h>
#include <linux/unaligned.h>

#include "limits.h"
#include "link/crc.h"
#include "race.h"

/* Below this, no other way earns what it costs to start. */
#define SHORT_DATA	256
#define FOLD_WORDS	5

static struct crypto_shash *tfm;
static u32 (*long_crc)(u32 crc, const void *data, u32 length) __read_mostly;

static u32 by_tables(u32 crc, const void *data, u32 length)
{
	return crc32_le(crc, data, length);
}

static u32 by_crypto_api(u32 crc, const void *data, u32 length)
{
	SHASH_DESC_ON_STACK(desc, tfm);

	/* None of these can fail: the state is the CRC itself, and there is no key to miss. */
	desc->tfm = tfm;
	crypto_shash_import(desc, &crc);
	crypto_shash_update(desc, data, length);
	crypto_shash_export(desc, &crc);
	return crc;
}

/*
 * x^300 + x^155 + x^117 + x^89 + 1 is a multiple of the CRC's polynomial. So the CRC
 * stays the same if a bit is cleared, and those 145, 183, 211 and 300 places behind
 * it are flipped. This does that to a whole word. The flips that are owed to word N
 * of the data are in @owed[N % FOLD_WORDS].
 */
static __always_inline void fold(u64 *owed, const __le64 *words, unsigned int n)
{
	u64 word = get_unaligned_le64(words + n) ^ owed[n];

	owed[(n + 2) % FOLD_WORDS] ^= word << 17 ^ word << 55;
	owed[(n + 3) % FOLD_WORDS] ^= word >> 47 ^ word >> 9 ^ word << 19;
	owed[(n + 4) % FOLD_WORDS] ^= word >> 45 ^ word << 44;
	owed[n] = word >> 20;
}

/* Fold all the data into its last few words, and leave only those to the tables. */
u32 sluice_crc_by_folding(u32 crc, const void *data, u32 length)
{
	u64 owed[FOLD_WORDS] = { crc };
	const __le64 *words = data;
	__le64 rest[FOLD_WORDS];
	unsigned int n;

	if (length < sizeof(rest))
		return crc32_le(crc, data, length);

	for (; length >= 2 * sizeof(rest); length -= sizeof(rest), words += FOLD_WORDS) {
		fold(owed, words, 0);
		fold(owed, words, 1);
		fold(owed, words, 2);
		fold(owed, words, 3);
		fold(owed, words, 4);
	}
	for (n = 0; n < FOLD_WORDS; n++)
		rest[n] = cpu_to_le64(get_unaligned_le64(words + n) ^ owed[n]);
	crc = crc32_le(0, (const u8 *)rest, sizeof(rest));
	return crc32_le(crc, (const u8 *)(words + FOLD_WORDS), length - sizeof(rest));
}

u32 sluice_crc(u32 crc, const void *data, u32 length)
{
	return length < SHORT_DATA ? crc32_le(crc, data, length) : long_crc(crc, data, length);
}

static void sum_sample(void *sample)
{
	*(u32 *)sample = sluice_crc(0, sample, SLUICE_MAX_MTU);
}

static const typeof(long_crc) ways[] = { by_tables, sluice_crc_by_folding, by_crypto_api };

static bool find_crypto_api(void)
{
	tfm = crypto_alloc_shash("crc32", 0, 0);
	if (IS_ERR(tfm))
		tfm = NULL;
	return tfm && crypto_shash_statesize(tfm) == sizeof(u32);
}

int sluice_crc_init(void)
{
	void *sample __free(kfree) = kzalloc(SLUICE_MAX_MTU, GFP_KERNEL);
	unsigned int i, count, best = 0;
	u64 times[ARRAY_SIZE(ways)];

	if (!sample)
		return -ENOMEM;

	count = ARRAY_SIZE(ways) - !find_crypto_api();
	for (i = 0; i < count; i++) {
		long_crc = ways[i];
		times[i] = sluice_best_time(sum_sample, sample);
		pr_debug("a CRC %ps scores %llu\n", long_crc, times[i]);
		if (times[i] < times[best])
			best = i;
	}
	long_crc = ways[best];
	return 0;
}

void sluice_crc_exit(void)
{
	crypto_free_shash(tfm);
}
