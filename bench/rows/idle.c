/*
 * The memory of idle connections: the growth in resident private memory, without the kernel's. Each
 * has had one byte echoed, and its task waits for another under a timeout.
 */
#include "bench.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The first few use each of the worker's buffers once, which is no cost of a connection's. */
enum { FIRST = 500, MEASURED = 10000 };

static int64_t echo(struct dgr_task *task, int64_t size, void *stream)
{
	const void *data;

	if (size <= 0)
		return size;
	if ((size = dgr_stream_peek(stream, &data)) > 0) {
		must(dgr_stream_write(stream, data, (size_t)size));
		must(dgr_stream_consume(stream, (size_t)size));
	}
	dgr_task_timeout(task, 600 * DGR_SECOND);
	dgr_task_then(task, echo, stream);
	return dgr_task_receive(task, stream, 1);
}

static int64_t connected(struct dgr_task *task, void *stream)
{
	return echo(task, 1, stream);
}

static int64_t serve(struct dgr_task *task, void *fd)
{
	return dgr_task_serve(task, *(int *)fd, connected, NULL);
}

static void make_calls(const struct dgr_address *address, int count)
{
	for (char byte = 0; count--;) {
		int fd = socket(AF_INET, SOCK_STREAM, 0);

		must_sys(fd);
		must_sys(connect(fd, (const struct sockaddr *)&address->storage, address->size));
		if (write(fd, &byte, 1) != 1 || read(fd, &byte, 1) != 1)
			bench_fail("a byte was not echoed");
	}
}

/* In a child, so that no process needs a descriptor for both ends. It dies with this one. */
static void add_clients(const struct dgr_address *address, int count)
{
	pid_t child = fork();
	int status;

	must_sys(child);
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		make_calls(address, count);
		raise(SIGSTOP);
		_exit(0);
	}
	must_sys(waitpid(child, &status, WUNTRACED));
	if (!WIFSTOPPED(status))
		bench_fail("the clients failed");
}

static void contend(const struct contender *self, const void *work)
{
	struct dgr_address address;
	struct dgr_graph *graph;
	struct rlimit files;

	(void)work;
	must_sys(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = FIRST + MEASURED + 100;
	if (setrlimit(RLIMIT_NOFILE, &files))
		trial_missing("the hard limit on open files is too low");
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	must(dgr_address_parse("127.0.0.1:0", &address));

	int fd = must(dgr_address_listen(&address));

	must(dgr_graph_new(&graph));
	must(dgr_graph_add(graph, NULL, serve, &fd));
	must(dgr_graph_seal(graph));
	must(dgr_run_start(bench_executor(self->n), graph, NULL, NULL));
	add_clients(&address, FIRST);

	double before = resident_bytes();

	add_clients(&address, MEASURED);
	trial_record(METRIC_MEMORY, (resident_bytes() - before) / MEASURED);
}

BENCH_ROW(idle, 116, "Memory for idle connections, each with a task")
{
	static const struct contender contenders[] = {
		{ "dagring/1", ROLE_DAGRING, contend, 1 },
		{ 0 },
	};

	if (bench_case(&(struct bench_case){ "10000", "connection", contenders }))
		target_at_most(figure("dagring/1", METRIC_MEMORY), 600, "bytes a connection");
}
