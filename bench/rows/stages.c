/*
 * Blocks that each pass through four stages, in place. All of them together are far larger than a
 * CPU's own caches, so it pays to take a block through its stages while it is still in one.
 */
#include "kernel.h"

enum { KIB = 1024, TOTAL_KIB = 16 * KIB, WORDS_PER_KIB = 256 };

static uint32_t *words, *checksums, salt;
static int blocks;
static size_t block_words;

static void allocate(void)
{
	words = bench_alloc((size_t)blocks * block_words, sizeof(*words));
	checksums = bench_alloc((size_t)blocks, sizeof(*checksums));
}

static void choose_salt(int input)
{
	salt = input ? 0x9e3779b9 : 0x85ebca6b;
}

static void generate(size_t index)
{
	uint32_t *block = words + index * block_words;
	uint32_t value = (uint32_t)index ^ salt, step = salt;

	for (size_t i = 0; i < block_words; i++)
		block[i] = value += step;
}

static void scramble(size_t index)
{
	uint32_t *block = words + index * block_words;

	for (size_t i = 0; i < block_words; i++)
		block[i] ^= block[i] >> 15;
}

static void accumulate(size_t index)
{
	uint32_t *block = words + index * block_words;
	uint32_t sum = 0;

	for (size_t i = 0; i < block_words; i++)
		block[i] = sum += block[i];
}

/* Two running sums, as in Fletcher's checksum. */
static void checksum(size_t index)
{
	uint32_t *block = words + index * block_words;
	uint32_t sum = 0, sum_of_sums = 0;

	for (size_t i = 0; i < block_words; i++)
		sum_of_sums += sum += block[i];
	checksums[index] = sum ^ sum_of_sums;
}

static void run_stage(int node)
{
	static void (*const stages[STAGES])(size_t) = { generate, scramble, accumulate, checksum };

	stages[node % STAGES]((size_t)(node / STAGES));
}

static void run_all_stages(void)
{
	for (int node = 0; node < blocks * STAGES; node++)
		run_stage(node);
}

static uint64_t hash_checksums(void)
{
	uint64_t hash = 0;

	for (int i = 0; i < blocks; i++)
		hash = hash * 31 + checksums[i];
	return hash;
}

BENCH_ROW(stages, 8, "16 MiB in blocks that each pass through four stages, on two workers")
{
	static const struct kernel kernel = { allocate, choose_salt, run_all_stages, run_stage,
					      hash_checksums };

	for (int block_kib = 4; block_kib <= 256; block_kib *= 4) {
		char name[32];

		blocks = TOTAL_KIB / block_kib;
		block_words = (size_t)block_kib * WORDS_PER_KIB;
		snprintf(name, sizeof(name), "%dKiB", block_kib);
		if (kernel_case(name, &kernel, SHAPE_STAGES, blocks * STAGES))
			target_lead(&(struct leads){ "dagring/2" }, 1);
	}
}
