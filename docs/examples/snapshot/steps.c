/*
 * Copying one entry. Every file runs the same two small child graphs with data of its own: one to
 * copy it, and one to check the copy. The parent action holds a pool slot meanwhile, which bounds
 * descriptors and memory.
 *
 * The kernel reads an operation's path and buffer after the callback has returned, so none of them
 * is on the stack: paths belong to the entries, and buffers come from dgr_task_alloc().
 */
#include "snapshot.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define MAX_CHUNK (256L * 1024)

/* Both child graphs begin with the steps that open, whose results are the descriptors. */
enum { COPY_FD, SOURCE_FD };

/* The data of a child run. */
struct job {
	const struct snapshot *snapshot;
	struct entry *entry;
	XXH3_state_t *hash;
	off_t offset;
	bool at_end;
	size_t chunk_size;
	char chunk[];
};

static int descriptor(const struct dgr_task *task, int step)
{
	return (int)dgr_task_result(task, step);
}

static int64_t open_in(struct dgr_task *task, int folder_fd, int flags)
{
	const struct job *job = dgr_task_data(task);

	io_uring_prep_openat(dgr_task_sqe(task), folder_fd, job->entry->path,
			     flags | O_NOFOLLOW | O_CLOEXEC, flags & O_CREAT ? 0600 : 0);
	return DGR_PENDING;
}

static int64_t open_source(struct dgr_task *task, void *arg)
{
	const struct job *job = dgr_task_data(task);

	(void)arg;
	return open_in(task, job->snapshot->source_fd, O_RDONLY);
}

static int64_t create_copy(struct dgr_task *task, void *arg)
{
	const struct job *job = dgr_task_data(task);

	(void)arg;
	return open_in(task, job->snapshot->tree_fd, O_WRONLY | O_CREAT | O_EXCL);
}

static int64_t open_copy(struct dgr_task *task, void *arg)
{
	const struct job *job = dgr_task_data(task);

	(void)arg;
	return open_in(task, job->snapshot->tree_fd, O_RDONLY);
}

static int64_t read_chunk(struct dgr_task *task, struct job *job, int step, dgr_then_fn *then)
{
	dgr_task_then(task, then, job);
	return dgr_task_read_all(task, descriptor(task, step), job->chunk, job->chunk_size,
				 job->offset, NULL);
}

static int64_t read_first_chunk(struct dgr_task *task, int step, dgr_then_fn *then)
{
	struct job *job = dgr_task_data(task);

	job->offset = 0;
	XXH3_128bits_reset(job->hash);
	return read_chunk(task, job, step, then);
}

static void hash_chunk(struct job *job, int64_t size)
{
	XXH3_128bits_update(job->hash, job->chunk, (size_t)size);
	job->offset += size;
	job->at_end = (size_t)size < job->chunk_size || job->offset > job->entry->stat.st_size;
}

static dgr_then_fn write_chunk;

static int64_t chunk_written(struct dgr_task *task, int64_t result, void *arg)
{
	struct job *job = arg;

	if (result < 0)
		return result;
	if (!job->at_end)
		return read_chunk(task, job, SOURCE_FD, write_chunk);
	job->entry->checksum = XXH3_128bits_digest(job->hash);
	return job->offset;
}

static int64_t write_chunk(struct dgr_task *task, int64_t size, void *arg)
{
	struct job *job = arg;

	if (size < 0)
		return size;
	hash_chunk(job, size);
	/* A chunk of zeros stays a hole, so that a sparse file does not fill the disk. */
	if (!size || (!job->chunk[0] && !memcmp(job->chunk, job->chunk + 1, (size_t)size - 1)))
		return chunk_written(task, 0, job);
	dgr_task_then(task, chunk_written, job);
	return dgr_task_write_all(task, descriptor(task, COPY_FD), job->chunk, (size_t)size,
				  job->offset - size, NULL);
}

static int64_t copy_data(struct dgr_task *task, void *arg)
{
	(void)arg;
	return read_first_chunk(task, SOURCE_FD, write_chunk);
}

/* Gives a copy the owner, times and mode of its source. */
static int copy_attributes(const struct snapshot *snapshot, const struct entry *entry)
{
	const struct stat *stat = &entry->stat;
	const struct timespec times[] = { stat->st_atim, stat->st_mtim };
	mode_t mode = stat->st_mode & ALLPERMS;
	int tree = snapshot->tree_fd;

	/* Only root may give a file away, and set-id bits must not pass to another owner. */
	if (fchownat(tree, entry->path, stat->st_uid, stat->st_gid, AT_SYMLINK_NOFOLLOW) < 0)
		mode &= ~(mode_t)(S_ISUID | S_ISGID);
	if (utimensat(tree, entry->path, times, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (!S_ISLNK(stat->st_mode) && fchmodat(tree, entry->path, mode, 0) < 0))
		return -errno;
	return 0;
}

static int64_t set_attributes_blocking(struct dgr_task *task, void *entry)
{
	return copy_attributes(dgr_task_data(task), entry);
}

/* io_uring has no operation for these calls, so they go to the blocking pool. */
int64_t set_attributes(struct dgr_task *task, void *entry)
{
	return dgr_task_blocking(task, set_attributes_blocking, entry);
}

static int64_t finish_copy_blocking(struct dgr_task *task, void *arg)
{
	const struct job *job = arg;
	const struct stat *then = &job->entry->stat;
	struct stat now;

	if (fstat(descriptor(task, SOURCE_FD), &now) < 0)
		return -errno;
	if (job->offset != then->st_size || now.st_ino != then->st_ino ||
	    memcmp(&now.st_mtim, &then->st_mtim, sizeof(now.st_mtim)) != 0)
		return SOURCE_CHANGED;
	/* The file may end in a hole. */
	return ftruncate(descriptor(task, COPY_FD), job->offset) < 0 ? -errno : 0;
}

static int64_t finish_copy(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_blocking(task, finish_copy_blocking, dgr_task_data(task));
}

/* Drops the copy from the page cache, so that verifying reads what the disk holds. */
static int64_t evict(struct dgr_task *task, void *arg)
{
	(void)arg;
	io_uring_prep_fadvise(dgr_task_sqe(task), descriptor(task, COPY_FD), 0, 0,
			      POSIX_FADV_DONTNEED);
	return DGR_PENDING;
}

static int64_t verify_chunk(struct dgr_task *task, int64_t size, void *arg)
{
	struct job *job = arg;

	if (size < 0)
		return size;
	hash_chunk(job, size);
	if (!job->at_end)
		return read_chunk(task, job, COPY_FD, verify_chunk);
	if (!XXH128_isEqual(XXH3_128bits_digest(job->hash), job->entry->checksum))
		return COPY_DIFFERS;
	return job->offset;
}

static int64_t verify(struct dgr_task *task, void *arg)
{
	(void)arg;
	return read_first_chunk(task, COPY_FD, verify_chunk);
}

/* Closes the descriptor that the step in @arg opened, if it did. */
static int64_t close_step(struct dgr_task *task, void *arg)
{
	int fd = descriptor(task, (int)(intptr_t)arg);

	if (fd < 0)
		return 0;
	io_uring_prep_close(dgr_task_sqe(task), fd);
	return DGR_PENDING;
}

struct step {
	const char *name;
	dgr_action_fn *fn;
};

static const struct step copy_steps[] = {
	[COPY_FD] = { "create", create_copy },
	[SOURCE_FD] = { "open", open_source },
	{ "read, write", copy_data },
	{ "finish", finish_copy },
};

static const struct step check_steps[] = {
	[COPY_FD] = { "open again", open_copy },
	{ "evict", evict },
	{ "verify", verify },
};

/* A chain of @steps, and then a close for each of the first @opens, however the chain ended. */
static int build(const struct step *steps, int count, intptr_t opens, struct dgr_graph **out)
{
	int err = dgr_graph_new(out);

	for (int i = 0; err >= 0 && i < count; i++) {
		err = dgr_graph_add(*out, steps[i].name, steps[i].fn, NULL);
		if (err >= 0 && i > 0)
			err = dgr_graph_require(*out, i, i - 1);
	}
	for (intptr_t step = 0; err >= 0 && step < opens; step++) {
		int action = dgr_graph_add(*out, step == COPY_FD ? "close" : "close source",
					   close_step, (void *)step);

		err = action < 0 ? action : dgr_graph_after(*out, action, count - 1);
		if (!err)
			err = dgr_action_set_cleanup(*out, action);
	}
	return err < 0 ? err : dgr_graph_seal(*out);
}

int steps_build(struct snapshot *snapshot)
{
	int err = build(copy_steps, ARRAY_SIZE(copy_steps), 2, &snapshot->copy_steps);

	return err ? err : build(check_steps, ARRAY_SIZE(check_steps), 1, &snapshot->check_steps);
}

/* Memory from dgr_task_alloc() lasts until the task ends, which is after its children have. */
static int64_t run_steps(struct dgr_task *task, struct entry *entry, const struct dgr_graph *steps)
{
	/* With a byte to spare, the read that takes in a small file also shows its end. */
	size_t chunk_size = (size_t)MIN(entry->stat.st_size + 1, MAX_CHUNK);
	struct job *job = dgr_task_alloc(task, sizeof(*job) + chunk_size);
	const size_t alignment = _Alignof(XXH3_state_t);
	char *hash = dgr_task_alloc(task, sizeof(XXH3_state_t) + alignment);

	if (!job || !hash)
		return -ENOMEM;
	job->snapshot = dgr_task_data(task);
	job->entry = entry;
	job->chunk_size = chunk_size;
	job->hash = (XXH3_state_t *)roundup((uintptr_t)hash, alignment);
	return dgr_task_child(task, steps, job);
}

int64_t copy_file(struct dgr_task *task, void *entry)
{
	const struct snapshot *snapshot = dgr_task_data(task);

	return run_steps(task, entry, snapshot->copy_steps);
}

static int64_t file_checked(struct dgr_task *task, int64_t status, void *entry)
{
	return status ? status : set_attributes(task, entry);
}

int64_t check_file(struct dgr_task *task, void *entry)
{
	const struct snapshot *snapshot = dgr_task_data(task);

	dgr_task_then(task, file_checked, entry);
	return run_steps(task, entry, snapshot->check_steps);
}

int64_t make_folder(struct dgr_task *task, void *arg)
{
	const struct snapshot *snapshot = dgr_task_data(task);
	const struct entry *entry = arg;

	if (entry == snapshot->entries)
		return 0; /* the root came with the staging folder */
	/* Its own mode may forbid writing, so that is set last. */
	io_uring_prep_mkdirat(dgr_task_sqe(task), snapshot->tree_fd, entry->path, 0700);
	return DGR_PENDING;
}

static int64_t copy_special_blocking(struct dgr_task *task, void *arg)
{
	const struct snapshot *snapshot = dgr_task_data(task);
	const struct entry *entry = arg;
	char target[PATH_MAX + 1] = "";

	if (S_ISLNK(entry->stat.st_mode)) {
		if (readlinkat(snapshot->source_fd, entry->path, target, PATH_MAX) < 0 ||
		    symlinkat(target, snapshot->tree_fd, entry->path) < 0)
			return -errno;
	} else if (mknodat(snapshot->tree_fd, entry->path, entry->stat.st_mode & S_IFMT,
			   entry->stat.st_rdev) < 0) {
		return -errno;
	}
	return 0;
}

/* A link, pipe, socket or device. It has no data to check. */
int64_t copy_special(struct dgr_task *task, void *arg)
{
	return dgr_task_blocking(task, copy_special_blocking, arg);
}
