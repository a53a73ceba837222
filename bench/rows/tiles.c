/*
 * Tiled dynamic programming: the edit distance of two texts, with the whole table kept. A tile
 * needs the one above it and the one to its left.
 */
#include "kernel.h"

enum { LENGTH = 1536, LETTERS = 4 };

/* Tiles of this side take about a microsecond. */
enum { MICROSECOND_SIDE = 24 };

static char texts[3][LENGTH]; /* the first, and two choices for the second */
static const char *second;
static int (*table)[LENGTH + 1];
static int side; /* of a tile */

static void allocate(void)
{
	uint64_t seed = 1;

	table = bench_alloc(LENGTH + 1, sizeof(*table));
	for (int i = 0; i <= LENGTH; i++)
		table[0][i] = table[i][0] = i;
	for (size_t text = 0; text < COUNT_OF(texts); text++)
		for (int i = 0; i < LENGTH; i++)
			texts[text][i] = (char)(next_random(&seed) % LETTERS);
}

static void choose_text(int input)
{
	second = texts[1 + input];
}

static int least(int a, int b)
{
	return a < b ? a : b;
}

static void fill_square(int top, int left, int size)
{
	for (int y = top; y < top + size; y++) {
		const int *above = table[y];
		int *row = table[y + 1];
		int cell = row[left];

		for (int x = left; x < left + size; x++) {
			int from_above =
				least(above[x] + (texts[0][y] != second[x]), above[x + 1] + 1);

			row[x + 1] = cell = least(from_above, cell + 1);
		}
	}
}

static void fill_table(void)
{
	fill_square(0, 0, LENGTH);
}

static void fill_tile(int node)
{
	int across = LENGTH / side;

	fill_square(node / across * side, node % across * side, side);
}

static uint64_t hash_last_row_and_column(void)
{
	uint64_t hash = 0;

	for (int i = 1; i <= LENGTH; i++)
		hash = hash * 31 + (uint64_t)(table[LENGTH][i] * LENGTH + table[i][LENGTH]);
	return hash;
}

BENCH_ROW(tiles, 7, "Edit distance in a table of 9 MB, an action for each tile, on two workers")
{
	static const struct kernel kernel = { allocate, choose_text, fill_table, fill_tile,
					      hash_last_row_and_column };
	static const int sides[] = { 8, 16, MICROSECOND_SIDE, 48, 128 };

	for (size_t i = 0; i < COUNT_OF(sides); i++) {
		int across = LENGTH / sides[i];
		char name[32];

		side = sides[i];
		snprintf(name, sizeof(name), "%dx%d", side, side);
		if (kernel_case(name, &kernel, SHAPE_WAVEFRONT, across * across))
			target_lead(&(struct leads){ "dagring/2" },
				    side == MICROSECOND_SIDE ? 1.5 : 1);
	}
}
