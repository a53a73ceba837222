/* Opening a journal's file. Nothing here changes it until it has been read whole and accepted. */
#include "journal/file.h"
#include "base/clock.h"
#include "base/error.h"
#include "io/signals.h"
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define LOCK_TRIES 200
#define LOCK_PAUSE_NS (5 * DGR_MS)

static int cannot(struct dgr_error *error, const char *verb, int err)
{
	return error_set(error, err, "cannot %s the journal: %s", verb, dgr_strerror(err));
}

static int in_use(struct dgr_error *error)
{
	return error_set(error, -EBUSY, "the journal is in use; wait for the run that holds it");
}

/* Find the file's real folder and name, which a rewrite must replace, and not a link to them. */
static int locate(struct file *file, const char *path)
{
	char real[PATH_MAX];

	if (!realpath(path, real))
		return -errno;

	char *name = strrchr(real, '/') + 1;
	size_t size = strlen(name) + sizeof(".rewrite");

	file->name = strdup(name);
	file->rewrite_name = malloc(size);
	if (!file->name || !file->rewrite_name)
		return -ENOMEM;
	snprintf(file->rewrite_name, size, "%s.rewrite", name);
	*name = '\0';
	file->folder_fd = open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (file->folder_fd >= 0)
		file->mark_fd = open(real, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return file->mark_fd < 0 ? -errno : 0;
}

/*
 * The mark, which file.h explains, is a lock on one byte of the folder, chosen by the file's name.
 * If two names collide, an opener may get -EBUSY where it would have waited for a dead holder.
 */
static struct flock mark_of(const struct file *file, short type)
{
	uint32_t hash = 0;

	for (const char *letter = file->name; *letter; letter++)
		hash = 31 * hash + (unsigned char)*letter;
	return (struct flock){ .l_type = type, .l_start = hash >> 1, .l_len = 1 };
}

static int take_lock(struct file *file)
{
	struct flock mark;

	for (int tries = 1; flock(file->fd, LOCK_EX | LOCK_NB) < 0; tries++) {
		if (errno != EWOULDBLOCK)
			return -errno;
		mark = mark_of(file, F_WRLCK);
		if (tries == LOCK_TRIES ||
		    (!fcntl(file->mark_fd, F_OFD_GETLK, &mark) && mark.l_type != F_UNLCK))
			return -EBUSY;
		nanosleep(&(struct timespec){ .tv_nsec = LOCK_PAUSE_NS }, NULL);
	}
	file->locker = getpid();
	/* Without the mark, others only take longer to give up. */
	mark = mark_of(file, F_RDLCK);
	fcntl(file->mark_fd, F_OFD_SETLK, &mark);
	return 0;
}

static int lock(struct file *file, const char *path, struct dgr_error *error)
{
	struct stat named;
	int err = locate(file, path);

	if (err)
		return cannot(error, "open the folder of", err);
	err = take_lock(file);
	if (err)
		return err == -EBUSY ? in_use(error) : cannot(error, "lock", err);
	if (fcntl(file->fd, F_SETFL, 0) < 0 || fstatat(file->folder_fd, file->name, &named, 0) < 0)
		return cannot(error, "open", -errno);
	/* Otherwise another writer has just rewritten it, and our lock is on the old file. */
	if (named.st_ino != file->status.st_ino || named.st_dev != file->status.st_dev)
		return in_use(error);
	file->status = named;
	return 0;
}

/* Decode the first @size bytes. They are read, as a mapping would turn a disk error into SIGBUS. */
static int read_prefix(struct file *file, size_t size, struct ledger *ledger)
{
	char *data = malloc(size + 1);
	size_t got = 0, good = 0;
	int err = data ? 0 : -ENOMEM;

	for (ssize_t count = 1; !err && got < size && count != 0;) {
		count = pread(file->fd, data + got, size - got, (off_t)got);
		if (count > 0)
			got += (size_t)count;
		else if (count < 0 && errno != EINTR)
			err = -errno;
	}
	if (!err)
		err = format_read(data, got, ledger, &file->header, &good);
	file->size = good;
	free(data);
	return err;
}

static int read_whole(struct file *file, struct ledger *ledger, struct dgr_error *error)
{
	size_t size = (size_t)file->status.st_size;
	/* The header first, so that a large file of some other kind is refused at once. */
	int err = read_prefix(file, MIN(size, sizeof(file->header) + 1), ledger);

	if (!err)
		err = read_prefix(file, size, ledger);
	if (err == -EMEDIUMTYPE)
		return error_set(error, err, "the file is not a dagring journal");
	if (err == -EPROTONOSUPPORT)
		return error_set(error, err,
				 "the journal has format version %" PRIu64
				 ", and this dagring reads version %d",
				 file->header.version, FORMAT_VERSION);
	if (err == -EBADMSG)
		return error_set(error, err,
				 "the journal is damaged after byte %" PRIu64
				 "; remove it to start afresh",
				 file->size);
	return err ? cannot(error, "read", err) : 0;
}

static int write_header(struct file *file)
{
	struct signal_guard guard;
	int err = 0;

	format_header(&file->header, clock_read(CLOCK_REALTIME), 0);
	signals_hold(&guard);
	while (!err && file->size < sizeof(file->header)) {
		ssize_t count = pwrite(file->fd, (char *)&file->header + file->size,
				       sizeof(file->header) - file->size, (off_t)file->size);

		if (count < 0 && errno != EINTR)
			err = -errno;
		file->size += (uint64_t)MAX(count, 0);
	}
	signals_release(&guard);
	return err;
}

/* Drop a torn tail, and make durable what was read: its writer may have died before its sync. */
static int repair(struct file *file)
{
	if (file->size < (uint64_t)file->status.st_size &&
	    ftruncate(file->fd, (off_t)file->size) < 0)
		return -errno;

	int err = file->size ? 0 : write_header(file);

	if (err)
		return err;
	/* Some file systems have no way, and no need, to sync a folder. */
	if (fdatasync(file->fd) < 0 || (fsync(file->folder_fd) < 0 && errno != EINVAL))
		return -errno;
	return 0;
}

void file_close_descriptor(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

int file_open(struct file *file, const char *path, const char *identity, bool read_only,
	      struct ledger *ledger, struct dgr_error *error)
{
	int mode = read_only ? O_RDONLY : O_RDWR | O_CREAT;

	*file = (struct file){ .folder_fd = -1, .mark_fd = -1 };
	file->fd = open(path, mode | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, 0666);
	if (file->fd < 0 && read_only && errno == ENOENT)
		return 0;
	if (file->fd < 0 || fstat(file->fd, &file->status) < 0)
		return cannot(error, "open", -errno);
	if (!S_ISREG(file->status.st_mode))
		return error_set(error, -EMEDIUMTYPE, "a journal must be a regular file");

	int err = read_only ? 0 : lock(file, path, error);

	if (!err)
		err = read_whole(file, ledger, error);
	if (err)
		return err;
	if (ledger->identity && strcmp(ledger->identity, identity) != 0)
		return error_set(
			error, -ESTALE,
			"the journal holds an unfinished run with identity \"%.160s\", not "
			"\"%.160s\"; finish that run, or remove the journal",
			ledger->identity, identity);
	if (read_only)
		file_close_descriptor(&file->fd);
	else
		err = repair(file);
	return err ? cannot(error, "write", err) : 0;
}

void file_close(struct file *file)
{
	/* Closing alone would leave the lock with any process that was forked meanwhile. */
	if (file->locker == getpid()) {
		fcntl(file->mark_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
		flock(file->fd, LOCK_UN);
	}
	file_close_descriptor(&file->mark_fd);
	file_close_descriptor(&file->fd);
	file_close_descriptor(&file->folder_fd);
	free(file->name);
	free(file->rewrite_name);
}
