/*
 * The writer, as a state machine whose every step is one operation, or one whole write.
 *
 * A batch is usually appended. When the file is mostly history, a snapshot of the ledger goes into
 * a new file instead, which is renamed over the old. Until that rename any failure falls back to
 * appending, so the journal is always one whole file or the other.
 */
#include "journal/writer.h"
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define REWRITE_SLACK (64 * 1024ULL)
#define REWRITE_FACTOR 4
#define MOST_GATHER_ROUNDS 8

enum step {
	STEP_NONE,
	STEP_GATHER, /* a no-op, during which the worker's other ready actions join the batch */
	STEP_APPEND,
	STEP_VOID, /* after an error: overwrite the header */
	/* A rewrite, in order. */
	STEP_CLEAR, /* remove what a crash may have left */
	STEP_CREATE,
	STEP_FILL,
	STEP_RENAME,
	STEP_SYNC_FOLDER,
	STEP_ABANDON,
};

static void step_done(struct io *io, struct io_op *op, int result, uint32_t flags);

/* RWF_DSYNC makes the write durable, and IOSQE_ASYNC keeps it off the worker's thread. */
static void prepare_write(struct writer *writer, int fd, void *data, size_t size, uint64_t offset)
{
	writer->write = (struct io_transfer){ data, size, 0, (int64_t)offset, fd, IORING_OP_WRITE };
	transfer_prepare(&writer->write, &writer->op.sqe);
	writer->op.sqe.rw_flags = RWF_DSYNC;
	writer->op.sqe.flags = IOSQE_ASYNC;
}

static void submit(struct writer *writer, enum step step)
{
	const struct file *file = &writer->file;
	struct io_uring_sqe *sqe = &writer->op.sqe;

	*sqe = (struct io_uring_sqe){ 0 };
	if (step == STEP_GATHER)
		io_uring_prep_nop(sqe);
	else if (step == STEP_APPEND)
		prepare_write(writer, file->fd, writer->batch.items, writer->batch.count,
			      file->size);
	else if (step == STEP_VOID)
		prepare_write(writer, file->fd, &writer->next_header, sizeof(writer->next_header),
			      0);
	else if (step == STEP_CREATE)
		io_uring_prep_openat(sqe, file->folder_fd, file->rewrite_name,
				     O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	else if (step == STEP_FILL)
		prepare_write(writer, writer->next_fd, writer->snapshot.items,
			      writer->snapshot.count, 0);
	else if (step == STEP_RENAME)
		io_uring_prep_renameat(sqe, file->folder_fd, file->rewrite_name, file->folder_fd,
				       file->name, 0);
	else if (step == STEP_SYNC_FOLDER)
		io_uring_prep_fsync(sqe, file->folder_fd, 0);
	else
		io_uring_prep_unlinkat(sqe, file->folder_fd, file->rewrite_name, 0);
	writer->step = step;
	writer->op.done = step_done;
	io_submit(writer->io, &writer->op);
}

static void close_next_file(struct writer *writer)
{
	file_close_descriptor(&writer->next_fd);
	free(writer->snapshot.items);
	writer->snapshot = (struct bytes){ 0 };
}

static enum step abandon_rewrite(struct writer *writer)
{
	close_next_file(writer);
	writer->rewrite_floor = 2 * writer->file.size;
	return STEP_ABANDON;
}

/* The new file takes the old one's lock, owner and permissions, and so is the same to its users. */
static bool adopt_next_file(struct writer *writer)
{
	const struct stat *status = &writer->file.status;
	int fd = writer->next_fd;

	return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 &&
	       fchown(fd, status->st_uid, status->st_gid) == 0 &&
	       fchmod(fd, status->st_mode & ACCESSPERMS) == 0;
}

static void switch_files(struct writer *writer)
{
	int old_fd = writer->file.fd;

	writer->file.fd = writer->next_fd;
	writer->file.header = writer->next_header;
	writer->file.size = writer->snapshot.count;
	writer->next_fd = old_fd;
	writer->rewrite_floor = 0;
	close_next_file(writer);
}

static enum step end_batch(struct writer *writer, int err)
{
	if (!err)
		writer->batches++;
	writer_keep_error(writer, err);
	return STEP_NONE;
}

/* A no-op costs far less than a sync, so submit another if the batch grew during the last. */
static enum step gather_on(struct writer *writer)
{
	if (writer->gathering.count > writer->gathered && ++writer->rounds < MOST_GATHER_ROUNDS) {
		writer->gathered = writer->gathering.count;
		return STEP_GATHER;
	}
	writer->gathered = writer->rounds = 0;
	return STEP_NONE;
}

/* Take in the result of the step in flight, and name the next. */
static enum step next_step(struct writer *writer, int result)
{
	switch (writer->step) {
	case STEP_GATHER:
		return gather_on(writer);
	case STEP_APPEND:
		if (result == 0)
			writer->file.size += writer->batch.count;
		return end_batch(writer, result);
	case STEP_VOID:
		writer->voided = result == 0;
		return STEP_NONE;
	case STEP_CLEAR:
		return STEP_CREATE;
	case STEP_CREATE:
		writer->next_fd = result;
		return adopt_next_file(writer) ? STEP_FILL : abandon_rewrite(writer);
	case STEP_FILL:
		return result ? abandon_rewrite(writer) : STEP_RENAME;
	case STEP_RENAME:
		if (result < 0)
			return abandon_rewrite(writer);
		switch_files(writer);
		return STEP_SYNC_FOLDER;
	case STEP_SYNC_FOLDER:
		result = result == -EINVAL ? 0 : result;
		/* A crash may undo an unsynced rename, so voiding the new file is no use. */
		writer->void_tried = result < 0;
		return end_batch(writer, result);
	default:
		return STEP_APPEND;
	}
}

static enum step begin_batch(struct writer *writer)
{
	const struct file *file = &writer->file;
	struct bytes spare = { writer->batch.items, 0, writer->batch.capacity };

	writer->batch = writer->gathering;
	writer->gathering = spare;
	format_seal(writer->batch.items, writer->batch.count, file->header.salt, file->size);
	if (file->size < REWRITE_SLACK + REWRITE_FACTOR * writer->ledger.filed_bytes ||
	    file->size < writer->rewrite_floor)
		return STEP_APPEND;
	writer->next_fd = -1;
	format_header(&writer->next_header, file->header.salt + 1, file->header.voided);
	if (format_snapshot(&writer->snapshot, &writer->ledger, &writer->next_header))
		return abandon_rewrite(writer);
	return STEP_CLEAR;
}

static bool needs_void(const struct writer *writer, const struct commit *commits)
{
	while (commits && !commits->cleanup)
		commits = commits->next;
	return commits && writer->error && !writer->void_tried;
}

static enum step begin_void(struct writer *writer)
{
	writer->void_tried = true;
	format_header(&writer->next_header, writer->file.header.salt, ++writer->ledger.clock);
	return STEP_VOID;
}

static void settle(const struct writer *writer, struct commit *commit)
{
	commit->error = writer->error;
	commit->voided = writer->voided;
}

/*
 * With nothing in flight: move the commits that have their answer to @answered, and name the step
 * that the rest need. They were gathered newest first, so that @answered is oldest first.
 */
static enum step answer_commits(struct writer *writer, struct commit **answered)
{
	for (;;) {
		if (needs_void(writer, writer->in_flight))
			return begin_void(writer);
		while (writer->in_flight) {
			struct commit *commit = writer->in_flight;

			writer->in_flight = commit->next;
			settle(writer, commit);
			commit->next = *answered;
			*answered = commit;
		}
		if (!writer->waiting)
			return STEP_NONE;

		bool writes = !writer->error && writer->gathering.count;

		if (writes && writer->step != STEP_GATHER)
			return STEP_GATHER;
		writer->in_flight = writer->waiting;
		writer->waiting = NULL;
		if (writes)
			return begin_batch(writer);
	}
}

static void proceed(struct writer *writer, struct io *io, enum step step)
{
	writer->io = step == STEP_NONE ? NULL : io;
	if (step != STEP_NONE)
		submit(writer, step);
}

static void step_done(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	struct writer *writer = container_of(op, struct writer, op);
	struct commit *answered = NULL;

	(void)flags;
	if (op->sqe.opcode == IORING_OP_WRITE &&
	    (result = transfer_advance(&writer->write, result)) > 0) {
		transfer_prepare(&writer->write, &op->sqe);
		io_submit(io, op);
		return;
	}
	pthread_mutex_lock(&writer->lock);
	enum step step = next_step(writer, result);

	proceed(writer, io, step == STEP_NONE ? answer_commits(writer, &answered) : step);
	pthread_mutex_unlock(&writer->lock);

	/* Any of these may free itself, and the last may free the writer. */
	for (struct commit *next; answered; answered = next) {
		next = answered->next;
		answered->done(answered, io);
	}
}

bool writer_commit(struct writer *writer, struct io *io, struct commit *commit)
{
	struct commit *answered = NULL;

	commit->next = writer->waiting;
	writer->waiting = commit;
	if (!writer->io)
		proceed(writer, io, answer_commits(writer, &answered));
	return !answered;
}
