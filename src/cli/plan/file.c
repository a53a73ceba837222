/* Reading plan files. */
#include "cli/plan/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_SIZE ((size_t)64 << 10)

bool file_is_stream(const char *path)
{
	struct stat status;

	return strcmp(path, "/dev/stdin") == 0 ||
	       (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

const char *file_directory(GPtrArray *memory, const char *path)
{
	char resolved[PATH_MAX];

	if (file_is_stream(path))
		path = "-";
	if (!realpath(dirname(own(memory, g_strdup(path))), resolved))
		return NULL;
	return own(memory, g_strdup(resolved));
}

static int read_to_end(int fd, GString *out)
{
	char piece[READ_SIZE];

	while (out->len <= MAX_FILE_SIZE) {
		ssize_t got = read(fd, piece, sizeof(piece));

		if (got <= 0)
			return got < 0 ? -errno : 0;
		add_bytes(out, piece, (size_t)got);
	}
	return -EFBIG;
}

int file_read(const char *path, GString *out)
{
	if (strcmp(path, "-") == 0)
		return read_to_end(STDIN_FILENO, out);

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return -errno;

	int err = read_to_end(fd, out);

	close(fd);
	return err;
}
