/*
 * Once its command has exited, a filter's standard input is a pipe with no writer left. That of a
 * service is /dev/null, which a shell gives to what it starts with "&".
 */
#include "cli/run/filters.h"

#include "cli/base/common.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

static bool writes_to(const char *pid, ino_t inode)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/fd/1", pid);
	g_autofree char *target = g_file_read_link(path, NULL);
	g_autofree char *wanted = g_strdup_printf("pipe:[%ju]", (uintmax_t)inode);

	return g_strcmp0(target, wanted) == 0;
}

static bool reads_closed_pipe(const char *pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%s/fd/0", pid);
	g_autofree char *target = g_file_read_link(path, NULL);

	if (!target || !g_str_has_prefix(target, "pipe:"))
		return false;

	struct pollfd input = { .fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) };

	if (input.fd < 0)
		return false;
	poll(&input, 1, 0);
	close(input.fd);
	return input.revents & POLLHUP;
}

bool filter_is_finishing(ino_t inode)
{
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);

	for (const char *name; processes && (name = g_dir_read_name(processes));)
		if (g_ascii_isdigit(*name) && writes_to(name, inode) && reads_closed_pipe(name))
			return true;
	return false;
}
