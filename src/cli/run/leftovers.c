/* One epoll descriptor stands for all the pipes in the event loop. */
#include "cli/run/leftovers.h"

#include "cli/show/view.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PIECE_SIZE (64 * 1024)
#define PIPES_PER_TURN 16

int leftovers_init(struct leftovers *leftovers, struct console *console)
{
	*leftovers =
		(struct leftovers){ .pipes = g_hash_table_new(NULL, NULL), .console = console };
	leftovers->fd = epoll_create1(EPOLL_CLOEXEC);
	return leftovers->fd < 0 ? -errno : 0;
}

void leftovers_add(struct leftovers *leftovers, int fd, struct output *output)
{
	if (epoll_ctl(leftovers->fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = EPOLLIN, .data.fd = fd }) < 0)
		out_of_memory();
	g_hash_table_insert(leftovers->pipes, GINT_TO_POINTER(fd), output);
}

/* Returns how much there was. A pipe is closed at its end. */
static ssize_t read_piece(struct leftovers *leftovers, int fd)
{
	struct output *output = g_hash_table_lookup(leftovers->pipes, GINT_TO_POINTER(fd));
	char piece[PIECE_SIZE];
	ssize_t size = read(fd, piece, sizeof(piece));

	if (size > 0 && output)
		output_add(leftovers->console, output, piece, (size_t)size);
	if (size != 0)
		return size;
	if (output)
		g_string_free(output_close(leftovers->console, output), true);
	g_hash_table_remove(leftovers->pipes, GINT_TO_POINTER(fd));
	/* A command that is being started may have a copy, so closing would not remove it. */
	epoll_ctl(leftovers->fd, EPOLL_CTL_DEL, fd, NULL);
	close(fd);
	return 0;
}

void leftovers_read(struct leftovers *leftovers)
{
	struct epoll_event events[PIPES_PER_TURN];
	int count = epoll_wait(leftovers->fd, events, PIPES_PER_TURN, 0);

	for (int i = 0; i < count; i++)
		read_piece(leftovers, events[i].data.fd);
}

void leftovers_catch_up(struct leftovers *leftovers)
{
	g_autoptr(GList) pipes = g_hash_table_get_keys(leftovers->pipes);

	for (GList *pipe = pipes; pipe; pipe = pipe->next) {
		int fd = GPOINTER_TO_INT(pipe->data), unread = 0;

		/* A fast writer never lets the pipe empty, so read only what it holds now, and
		 * once more to see whether it has ended. */
		ioctl(fd, FIONREAD, &unread);
		for (ssize_t size; unread >= 0 && (size = read_piece(leftovers, fd)) > 0;)
			unread -= (int)size;

		struct output *output = g_hash_table_lookup(leftovers->pipes, pipe->data);

		if (output)
			output_end_line(leftovers->console, output);
	}
}

/* Closes all but the pipes and @file, so that our reader gets end of file and no lock is kept. */
static void keep_only_pipes(const struct leftovers *leftovers, int file)
{
	g_autoptr(GList) pipes = g_hash_table_get_keys(leftovers->pipes);
	int last = leftovers->fd, null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (GList *pipe = pipes; pipe; pipe = pipe->next)
		last = MAX(last, GPOINTER_TO_INT(pipe->data));
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fd != file)
			dup2(null, fd);

	/* A seccomp profile may forbid the call. */
	g_autoptr(GDir) rest = syscall(SYS_close_range, last + 1, ~0U, 0)
				       ? g_dir_open("/proc/self/fd", 0, NULL)
				       : NULL;

	for (const char *name; rest && (name = g_dir_read_name(rest));)
		last = MAX(last, (int)strtol(name, NULL, 10));
	g_clear_pointer(&rest, g_dir_close);
	for (int fd = STDERR_FILENO + 1; fd <= last; fd++)
		if (fd != leftovers->fd &&
		    !g_hash_table_contains(leftovers->pipes, GINT_TO_POINTER(fd)))
			close(fd);
}

/* The output goes on to the logs, and to the console if that is a file. */
static _Noreturn void drain(struct leftovers *leftovers)
{
	struct console *console = leftovers->console;

	setsid();
	keep_only_pipes(leftovers, console->sink.can_stall ? -1 : console->sink.fd);
	sink_init(&console->sink, console->sink.fd);
	while (g_hash_table_size(leftovers->pipes)) {
		poll(&(struct pollfd){ .fd = leftovers->fd, .events = POLLIN }, 1, -1);
		leftovers_read(leftovers);
		view_refresh(console);
	}
	_exit(0);
}

static void forget_pipe(void *fd, void *output, void *unused)
{
	(void)unused;
	close(GPOINTER_TO_INT(fd));
	if (output)
		output_free(output);
}

void leftovers_fini(struct leftovers *leftovers)
{
	if (!leftovers->pipes)
		return;

	pid_t pid = g_hash_table_size(leftovers->pipes) ? fork() : 1;

	if (pid == 0)
		drain(leftovers);
	if (pid < 0)
		complain("cannot go on reading what was left running: %s", g_strerror(errno));
	g_hash_table_foreach(leftovers->pipes, forget_pipe, NULL);
	g_hash_table_unref(leftovers->pipes);
	close(leftovers->fd);
}
