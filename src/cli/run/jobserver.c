/* Reads the descriptors from MAKEFLAGS. A named pipe, as in make 4.4, needs only its path there. */
#include "cli/run/jobserver.h"

#include "cli/base/common.h"
#include "cli/base/number.h"

#include <sys/stat.h>
#include <unistd.h>

static bool read_pipe(const char *text, int *fd)
{
	struct stat status;

	return text && parse_integer(text, STDERR_FILENO + 1, INT_MAX, fd) &&
	       fstat(*fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

size_t jobserver_find(int fds[2])
{
	g_auto(GStrv) words = g_strsplit(g_getenv("MAKEFLAGS") ?: "", " ", -1);
	size_t count = 0;

	/* The last option counts. Make names the descriptors even where it has closed them. */
	for (char **word = words; *word; word++) {
		if (!g_str_has_prefix(*word, "--jobserver-auth=") &&
		    !g_str_has_prefix(*word, "--jobserver-fds="))
			continue;

		g_auto(GStrv) parts = g_strsplit_set(*word, "=,", -1);

		count = read_pipe(parts[1], &fds[0]) && read_pipe(parts[2], &fds[1]) ? 2 : 0;
	}
	return count;
}
