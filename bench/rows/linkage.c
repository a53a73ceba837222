/*
 * The static library beside the shared one, and jemalloc beside the C library's allocator. Each
 * way to link is a program of its own, made from bench/linked.c and started for each turn.
 */
#include "graphs/engine.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void linked_contend(const struct contender *self, const void *work)
{
	const char *argv[] = { sibling_program(self->with), work, NULL };

	while (trial_turn()) {
		char text[400] = "";
		int ends[2];

		must_sys(pipe2(ends, O_CLOEXEC));
		pid_t pid = program_start(argv, ends[1]);

		close(ends[1]);
		must_sys(read(ends[0], text, sizeof(text) - 1));
		if (!(strtod(text, NULL) > 0))
			bench_fail("%s said: %.*s", argv[0], (int)strcspn(text, "\n"), text);
		program_finish(pid, argv[0]);
		close(ends[0]);
		trial_record(METRIC_TIME, strtod(text, NULL));
	}
}

BENCH_ROW(linkage, 300, "The static and the shared library, with and without jemalloc")
{
	static const struct contender contenders[] = {
		{ "static/jemalloc", ROLE_DAGRING, linked_contend, 0, "bench/static-jemalloc" },
		{ "static/libc", ROLE_DAGRING, linked_contend, 0, "bench/static-libc" },
		{ "shared/jemalloc", ROLE_DAGRING, linked_contend, 0, "bench/shared-jemalloc" },
		{ "shared/libc", ROLE_DAGRING, linked_contend, 0, "bench/shared-libc" },
		{ 0 },
	};
	static const char *const works[] = { "rerun-16", "rerun-10000", "build-16", "build-10000" };

	for (size_t i = 0; i < COUNT_OF(works); i++)
		bench_case(&(struct bench_case){ works[i], "action", contenders, works[i] });
}
