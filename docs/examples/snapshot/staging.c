/*
 * The folder that becomes the snapshot. It holds the copy in tree/, and a list of checksums in the
 * format of xxhsum. It gets its final name by one rename that replaces nothing, so after a crash
 * the destination is complete or absent.
 */
#include "snapshot.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

int staging_open(struct snapshot *snapshot, const char *destination)
{
	size_t length = strlen(destination);
	struct stat existing;
	char *staging;

	while (length > 1 && destination[length - 1] == '/')
		length--;
	snapshot->destination = strndup(destination, length);
	if (!snapshot->destination)
		return complain(destination, -ENOMEM);
	if (lstat(snapshot->destination, &existing) == 0)
		return complain(destination, -EEXIST);
	if (asprintf(&staging, "%s/.snapshot-XXXXXX", dirname(strdupa(destination))) < 0)
		return complain(destination, -ENOMEM);
	if (!mkdtemp(staging)) {
		free(staging);
		return complain(destination, -errno);
	}
	snapshot->staging = staging;
	if ((snapshot->staging_fd = open(staging, FOLDER)) < 0 ||
	    (snapshot->parent_fd = openat(snapshot->staging_fd, "..", FOLDER)) < 0 ||
	    mkdirat(snapshot->staging_fd, "tree", 0700) < 0 ||
	    (snapshot->tree_fd = openat(snapshot->staging_fd, "tree", FOLDER)) < 0)
		return complain(destination, -errno);
	return 0;
}

/* Removes whatever a run that did not succeed has made. */
static void discard(const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->count; i++)
		if (S_ISDIR(snapshot->entries[i].stat.st_mode))
			fchmodat(snapshot->tree_fd, snapshot->entries[i].path, 0700, 0);
	for (size_t i = snapshot->count; i-- > 1;)
		unlinkat(snapshot->tree_fd, snapshot->entries[i].path,
			 S_ISDIR(snapshot->entries[i].stat.st_mode) ? AT_REMOVEDIR : 0);
	unlinkat(snapshot->staging_fd, "tree", AT_REMOVEDIR);
	unlinkat(snapshot->staging_fd, "checksums", 0);
	if (rmdir(snapshot->staging) < 0)
		complain(snapshot->staging, -errno);
}

void staging_close(struct snapshot *snapshot)
{
	if (snapshot->staging && !snapshot->published)
		discard(snapshot);
	close(snapshot->tree_fd);
	close(snapshot->staging_fd);
	close(snapshot->parent_fd);
	free(snapshot->staging);
	free(snapshot->destination);
}

/* It reports any error that the file system has had in writing since the folder was opened. */
static int64_t flush_blocking(struct dgr_task *task, void *arg)
{
	const struct snapshot *snapshot = dgr_task_data(task);

	(void)arg;
	return syncfs(snapshot->staging_fd) < 0 ? -errno : 0;
}

int64_t flush_all(struct dgr_task *task, void *arg)
{
	return dgr_task_blocking(task, flush_blocking, arg);
}

/* As in coreutils, a line whose name has a line break is escaped, and begins with a backslash. */
static void print_checksum(FILE *file, const struct entry *entry)
{
	bool escape = strpbrk(entry->path, "\n\r");

	fprintf(file, "%s%016" PRIx64 "%016" PRIx64 "  tree/", escape ? "\\" : "",
		entry->checksum.high64, entry->checksum.low64);
	for (const char *c = entry->path; *c; c++) {
		if (escape && strchr("\n\r\\", *c))
			fputs(*c == '\n' ? "\\n" : *c == '\r' ? "\\r" : "\\\\", file);
		else
			putc(*c, file);
	}
	putc('\n', file);
}

static int64_t write_checksums_blocking(struct dgr_task *task, void *arg)
{
	const struct snapshot *snapshot = dgr_task_data(task);
	int fd = openat(snapshot->staging_fd, "checksums", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
	int err = 0;

	(void)arg;
	if (!file) {
		err = -errno;
		close(fd);
		return err;
	}
	for (size_t i = 0; i < snapshot->count; i++)
		if (S_ISREG(snapshot->entries[i].stat.st_mode))
			print_checksum(file, &snapshot->entries[i]);
	if (fflush(file) != 0 || ferror(file))
		err = -errno;
	fclose(file);
	return err;
}

int64_t write_checksums(struct dgr_task *task, void *arg)
{
	return dgr_task_blocking(task, write_checksums_blocking, arg);
}

static int64_t renamed(struct dgr_task *task, int64_t result, void *arg)
{
	struct snapshot *snapshot = arg;

	(void)task;
	snapshot->published = result == 0;
	return result;
}

int64_t publish(struct dgr_task *task, void *arg)
{
	struct snapshot *snapshot = dgr_task_data(task);

	(void)arg;
	io_uring_prep_renameat(dgr_task_sqe(task), AT_FDCWD, snapshot->staging, AT_FDCWD,
			       snapshot->destination, RENAME_NOREPLACE);
	dgr_task_then(task, renamed, snapshot);
	return DGR_PENDING;
}

int64_t sync_parent(struct dgr_task *task, void *arg)
{
	const struct snapshot *snapshot = dgr_task_data(task);

	(void)arg;
	io_uring_prep_fsync(dgr_task_sqe(task), snapshot->parent_fd, 0);
	return DGR_PENDING;
}
