/* The compressor example, from one cached file to another. */
#include "compress/compress.h"
#include "dynamic.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum { KIB = 1024, INPUT_KIB = 32 * KIB, INPUT_SIZE = INPUT_KIB * KIB };

/* The contenders share it: how a copy happens to lie in memory changes the time by a percent. */
#define INPUT "../input"

static struct dgr_executor *executor;

/* Lines like those of a log, which shrink to about a quarter. */
static void write_input(void)
{
	FILE *file = bench_create(INPUT);
	uint64_t random = 1;

	for (int line = 0, size = 0; size < INPUT_SIZE; line++)
		size += fprintf(file, "%d host-%u GET /items/%u took %u us\n", line,
				next_random(&random) % 50, next_random(&random) % 10000,
				next_random(&random) % 900);
	bench_close(file);
	must_sys(truncate(INPUT, INPUT_SIZE));
}

static void check_output(int input, int output)
{
	size_t size = (size_t)lseek(output, 0, SEEK_CUR);
	void *plain = mmap(NULL, INPUT_SIZE, PROT_READ, MAP_SHARED, input, 0);
	void *packed = mmap(NULL, size, PROT_READ, MAP_SHARED, output, 0);
	char *restored = bench_alloc(INPUT_SIZE, 1);

	if (plain == MAP_FAILED || packed == MAP_FAILED ||
	    ZSTD_decompress(restored, INPUT_SIZE, packed, size) != INPUT_SIZE ||
	    memcmp(plain, restored, INPUT_SIZE) != 0)
		bench_fail("the output does not restore the input");
	free(restored);
}

static void rewind_both(int input, int output)
{
	must_sys(lseek(input, 0, SEEK_SET));
	must_sys(lseek(output, 0, SEEK_SET));
}

void measure_pipeline(size_t block_size, void (*compress)(int input, int output, size_t block_size))
{
	if (access(INPUT, F_OK))
		write_input();

	int input = open(INPUT, O_RDONLY | O_CLOEXEC),
	    output = open("output", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	double before = proc_bytes("/proc/self/status", "VmRSS");

	must_sys(input);
	must_sys(output);
	compress(input, output, block_size);
	pin_all_threads();
	while (trial_next(INPUT_KIB)) {
		rewind_both(input, output);
		compress(input, output, block_size);
	}
	trial_record(METRIC_PEAK, fmax(proc_bytes("/proc/self/status", "VmHWM") - before, 0));
	check_output(input, output);
}

static void compress(int input, int output, size_t block_size)
{
	must(compress_stream(executor, input, output, block_size, PIPELINE_LEVEL));
}

static void contend(const struct contender *self, const void *work)
{
	executor = bench_executor(self->n);
	measure_pipeline(*(const size_t *)work, compress);
	dgr_executor_free(executor);
}

BENCH_ROW(pipeline, 10, "32 MiB read, compressed with zstd and written in order, on two workers")
{
	static const struct contender contenders[] = {
		{ "dagring/2", ROLE_DAGRING, contend, PIPELINE_WORKERS },
		{ "onetbb/2", ROLE_PEER, tbb_pipeline, PIPELINE_WORKERS },
		{ 0 },
	};

	for (size_t block_size = 32UL * KIB; block_size <= 512UL * KIB; block_size *= 4) {
		char name[32];

		snprintf(name, sizeof(name), "%zuKiB", block_size / KIB);
		if (!bench_case(&(struct bench_case){ name, "KiB", contenders, &block_size,
						      PACE_LONG }))
			continue;
		target_lead(&(struct leads){ "dagring/2" }, 1);
		target_at_most(figure("dagring/2", METRIC_PEAK) / INPUT_SIZE, 0.5,
			       "memory added, over the input's size");
	}
}
