/* The compressor example, judged by the zstd command. */
#include "support/scripted.h"
#include "support/test.h"

#include <sys/resource.h>

#define COMPRESS "'" BUILD_DIR "/examples/compress'"

static void test_zstd_restores_any_length(void **state)
{
	(void)state;
	need_programs("zstd");
	assert_script("{ seq 1500000; head -c 3000000 /dev/urandom; } >all\n"
		      "for n in 0 1 524287 524288 524289 1048576 20000000; do\n"
		      "  head -c $n all >in\n"
		      "  " COMPRESS " <in >out; zstd -d <out | cmp - in\n"
		      "  cat in | " COMPRESS " | cat >piped; cmp out piped\n"
		      "done; test $(wc -c <out) -lt 6000000");
}

static void test_full_blocks_come_out_while_the_input_pauses(void **state)
{
	(void)state;
	assert_script("seq 300000 | head -c 1M >in; " COMPRESS " <in >out; mkfifo resume\n"
		      "{ cat in; cat resume; } | " COMPRESS
		      " | { head -c $(wc -c <out) >early; : >resume; }; cmp out early");
}

static void test_a_file_is_read_from_its_position_to_its_end(void **state)
{
	(void)state;
	need_programs("zstd");
	assert_script("seq 1000000 >in; { read -r first; " COMPRESS " >out; cat >rest; } <in\n"
		      "test ! -s rest; { echo $first; zstd -d <out; } | cmp - in\n" COMPRESS
		      " </proc/version | zstd -d | cmp - /proc/version");
}

/* In some rounds the compressor meets the end, and the file then grows into the next block. */
static void test_a_file_that_grows_gives_a_prefix(void **state)
{
	(void)state;
	need_programs("zstd");
	assert_script("seq 600000 >all\n"
		      "for round in $(seq 16); do\n"
		      "  head -c $((round * 32))K all >in\n"
		      "  dd if=all of=in bs=256 conv=notrunc status=none &\n"
		      "  " COMPRESS " <in >out; wait $!\n"
		      "  zstd -d <out >part; test -s part; cmp -n $(wc -c <part) part all\n"
		      "done");
}

static long peak_kib_of_children(void)
{
	struct rusage usage;

	assert_ok(getrusage(RUSAGE_CHILDREN, &usage));
	return usage.ru_maxrss;
}

/* The reader of the output starts only once the input has had time to run ahead. */
static void test_memory_is_bounded(void **state)
{
	(void)state;
	need_programs("zstd taskset");
	assert_script("cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//')\n"
		      "head -c 8M /dev/urandom | taskset -c $cpu " COMPRESS " >/dev/null");

	long small_kib = peak_kib_of_children();

	assert_script("cpu=$(taskset -cp $$ | sed 's/.*[ ,-]//')\n"
		      "n=$(head -c 128M /dev/urandom | taskset -c $cpu " COMPRESS
		      " | { sleep 0.2; zstd -d; } | wc -c)\n"
		      "test $n = 134217728");
	assert_in_range(peak_kib_of_children(), 0, small_kib + (16 << 10));
}

static void test_errors_are_reported(void **state)
{
	(void)state;
	assert_script("s=0; " COMPRESS
		      " </dev/zero >/dev/full 2>said || s=$?; test $s = 1; grep 'No space' said\n"
		      "s=0; " COMPRESS
		      " <. >out 2>said || s=$?; test $s = 1; grep 'Is a directory' said\n"
		      "s=0; " COMPRESS
		      " <&- >out 2>said || s=$?; test $s = 1; grep 'Bad file' said\n" COMPRESS
		      " </dev/urandom 2>said | head -c 1 >out; grep 'Broken pipe' said");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(test_memory_is_bounded),
		scratch_test(test_zstd_restores_any_length),
		scratch_test(test_full_blocks_come_out_while_the_input_pauses),
		scratch_test(test_a_file_is_read_from_its_position_to_its_end),
		scratch_test(test_a_file_that_grows_gives_a_prefix),
		scratch_test(test_errors_are_reported),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
