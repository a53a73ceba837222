/* The snapshot example, beside cp -a, sync -f and diff -r. */
#include "graphs/engine.h"

#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDERS = 200, FILES = 4000, LARGEST = 256 << 10 };

/* Most files are a few kilobytes, as in a source tree, and one in 64 is large. */
static void make_tree(void)
{
	static char text[LARGEST];
	char path[64];

	must_sys(mkdir("source", 0700));
	for (int i = 0; i < FILES; i++) {
		size_t size = i % 64 ? (size_t)(500 + i * 7919 % 16000) : sizeof(text);

		snprintf(path, sizeof(path), "source/%d", i % FOLDERS);
		if (i < FOLDERS)
			must_sys(mkdir(path, 0700));
		snprintf(path, sizeof(path), "source/%d/%d", i % FOLDERS, i);
		for (size_t at = 0; at < size; at++)
			text[at] = (char)('a' + (at + (size_t)i) % 26);

		FILE *file = bench_create(path);

		fwrite(text, 1, size, file);
		bench_close(file);
	}
	program_run((const char *[]){ "sync", "-f", "source", NULL });
}

static int evict(const char *path, const struct stat *stat, int type, struct FTW *place)
{
	(void)stat, (void)place;
	if (type != FTW_F)
		return 0;

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	must_sys(fd);
	must(-posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	return close(fd);
}

enum way { BY_EXAMPLE, BY_TOOLS, BY_TOOLS_FROM_CACHE };

static void take_snapshot(enum way way, const char *copy)
{
	if (way == BY_EXAMPLE) {
		program_run((const char *[]){ sibling_program("examples/snapshot"), "source", copy,
					      NULL });
		return;
	}
	program_run((const char *[]){ "cp", "-a", "source", copy, NULL });
	program_run((const char *[]){ "sync", "-f", copy, NULL });
	if (way == BY_TOOLS)
		must_sys(nftw(copy, evict, 8, FTW_PHYS));
	program_run((const char *[]){ "diff", "-r", "source", copy, NULL });
}

static void contend(const struct contender *self, const void *work)
{
	char copy[32];

	(void)work;
	make_tree();
	if (self->n == BY_EXAMPLE) {
		take_snapshot(BY_EXAMPLE, "checked");
		program_run((const char *[]){ "diff", "-r", "source", "checked/tree", NULL });
	}
	for (int i = 0; trial_next(FILES); i++) {
		snprintf(copy, sizeof(copy), "copy-%d", i);
		take_snapshot((enum way)self->n, copy);
	}
}

BENCH_ROW(snapshot, 95, "A durable copy of a tree, read back from the disk and compared")
{
	static const struct contender contenders[] = {
		{ "dagring", ROLE_DAGRING, contend, BY_EXAMPLE },
		{ "cp-sync-diff", ROLE_PEER, contend, BY_TOOLS },
		{ "diff-from-cache", ROLE_BASELINE, contend, BY_TOOLS_FROM_CACHE },
		{ 0 },
	};

	if (bench_case(&(struct bench_case){ "4000", "file", contenders, NULL, PACE_SLOW }))
		target_at_least(best_figure(ROLE_PEER, METRIC_TIME) /
					figure("dagring", METRIC_TIME),
				1, "dagring's lead over the peer");
}
