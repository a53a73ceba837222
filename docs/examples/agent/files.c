/*
 * Changing files from an action, as a chain of ring operations, and reading them.
 *
 * Each continuation gets the completion of the operation before it. What the kernel reads later
 * than the callback's return, such as a path, is in the task's memory and never on the stack.
 */
#include "files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct edit {
	int folder;
	int fd;
	int64_t error; /* kept while the file is closed */
	const char *name;
	const char *text;
	char partial[NAME_MAX + 1];
};

static int64_t sync_folder(struct dgr_task *task, int64_t result, void *arg)
{
	struct edit *edit = arg;

	if (result < 0)
		return result;
	io_uring_prep_fsync(dgr_task_sqe(task), edit->folder, 0);
	return DGR_PENDING;
}

static int64_t rename_file(struct dgr_task *task, int64_t result, void *arg)
{
	struct edit *edit = arg;

	if (edit->error || result < 0)
		return edit->error ?: result;
	io_uring_prep_renameat(dgr_task_sqe(task), edit->folder, edit->partial, edit->folder,
			       edit->name, 0);
	dgr_task_then(task, sync_folder, edit);
	return DGR_PENDING;
}

/* A close is carried out even after a cancel, so the descriptor is never lost. */
static int64_t close_file(struct dgr_task *task, int64_t result, void *arg)
{
	struct edit *edit = arg;

	edit->error = result;
	io_uring_prep_close(dgr_task_sqe(task), edit->fd);
	dgr_task_then(task, rename_file, edit);
	return DGR_PENDING;
}

static int64_t sync_file(struct dgr_task *task, int64_t result, void *arg)
{
	struct edit *edit = arg;

	if (result < 0)
		return close_file(task, result, edit);
	io_uring_prep_fsync(dgr_task_sqe(task), edit->fd, 0);
	dgr_task_then(task, close_file, edit);
	return DGR_PENDING;
}

static int64_t write_file(struct dgr_task *task, int64_t result, void *arg)
{
	struct edit *edit = arg;

	if (result < 0)
		return result;
	edit->fd = (int)result;
	dgr_task_then(task, sync_file, edit);
	result = dgr_task_write_all(task, edit->fd, edit->text, strlen(edit->text), 0, NULL);
	return result == DGR_PENDING ? result : close_file(task, result, edit);
}

int64_t file_replace(struct dgr_task *task, int folder, const char *name, const char *text)
{
	struct edit *edit = dgr_task_alloc(task, sizeof(*edit));

	if (!edit)
		return -ENOMEM;
	*edit = (struct edit){ .folder = folder, .name = name, .text = text };
	snprintf(edit->partial, sizeof(edit->partial), "%s" PARTIAL_SUFFIX, name);
	io_uring_prep_openat(dgr_task_sqe(task), folder, edit->partial,
			     O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
	dgr_task_then(task, write_file, edit);
	return DGR_PENDING;
}

/* An earlier attempt may have removed it. */
static int64_t removed(struct dgr_task *task, int64_t result, void *arg)
{
	return sync_folder(task, result == -ENOENT ? 0 : result, arg);
}

int64_t file_remove(struct dgr_task *task, int folder, const char *name)
{
	struct edit *edit = dgr_task_alloc(task, sizeof(*edit));

	if (!edit)
		return -ENOMEM;
	edit->folder = folder;
	io_uring_prep_unlinkat(dgr_task_sqe(task), folder, name, 0);
	dgr_task_then(task, removed, edit);
	return DGR_PENDING;
}

int file_read(int folder, const char *name, char **text)
{
	int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
	size_t room = 0;
	int err = 0;

	*text = NULL;
	if (!file) {
		err = -errno;
		if (fd >= 0)
			close(fd);
		return err;
	}

	ssize_t length = getdelim(text, &room, '\0', file);

	if (!feof(file))
		err = length < 0 ? -errno : -EILSEQ;
	else if (length < 0) /* it is empty */
		(*text)[0] = '\0';
	fclose(file);
	if (err)
		free(*text);
	return err;
}

int folder_each(int folder, const char *suffix, folder_fn *fn, void *arg)
{
	struct dirent **entries;
	int count = scandirat(folder, ".", &entries, NULL, NULL);
	int err = 0;

	if (count < 0)
		return -errno;
	for (int i = 0; i < count; i++) {
		const char *file = entries[i]->d_name;
		const char *dot = strrchr(file, '.');
		char stem[NAME_MAX + 1];

		if (!err && dot && strcmp(dot, suffix) == 0) {
			snprintf(stem, sizeof(stem), "%.*s", (int)(dot - file), file);
			err = fn(folder, file, stem, arg);
		}
		free(entries[i]);
	}
	free(entries);
	return err;
}
