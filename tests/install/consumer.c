/*
 * A user's program, which is both C and C++: it writes, syncs and renames a file as a graph on the
 * rings. It is built against an installed dagring, far from the checkout.
 */
#include <dagring.h>
#include <stdio.h>
#include <string.h>

enum { OPEN, WRITE, SYNC, CLOSE, RENAME, STEPS };

static int64_t step(struct dgr_task *task, void *arg)
{
	const char *text = (const char *)arg;
	int fd = (int)dgr_task_result(task, OPEN);

	switch (dgr_task_action(task)) {
	case OPEN:
		io_uring_prep_openat(dgr_task_sqe(task), AT_FDCWD, "greeting.new",
				     O_WRONLY | O_CREAT | O_EXCL, 0644);
		break;
	case WRITE:
		return dgr_task_write_all(task, fd, text, strlen(text), 0, NULL);
	case SYNC:
		io_uring_prep_fsync(dgr_task_sqe(task), fd, 0);
		break;
	case CLOSE:
		io_uring_prep_close(dgr_task_sqe(task), fd);
		break;
	default:
		io_uring_prep_renameat(dgr_task_sqe(task), AT_FDCWD, "greeting.new", AT_FDCWD,
				       "greeting", 0);
	}
	return DGR_PENDING;
}

int main(int argc, char **argv)
{
	struct dgr_executor *executor = NULL;
	struct dgr_graph *graph = NULL;
	struct dgr_run *run = NULL;
	int err = argc == 2 ? dgr_graph_new(&graph) : -EINVAL;

	for (int i = 0; err >= 0 && i < STEPS; i++) {
		err = dgr_graph_add(graph, NULL, step, argv[1]);
		if (err > 0)
			err = dgr_graph_require(graph, i, i - 1);
	}
	if (err >= 0)
		err = dgr_graph_seal(graph);
	if (err >= 0)
		err = dgr_executor_new(NULL, &executor);
	if (err >= 0)
		err = dgr_run_start(executor, graph, NULL, &run);
	if (err >= 0)
		err = dgr_run_wait(run);
	if (err < 0)
		fprintf(stderr, "consumer: %s\n", dgr_strerror(err));
	dgr_run_free(run);
	dgr_executor_free(executor);
	dgr_graph_free(graph);
	return err < 0;
}
