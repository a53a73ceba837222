/* Waiting for a connection to be made. */
#include "net/stream.h"
#include "task/wait.h"
#include <stdlib.h>
#include <unistd.h>

struct connection {
	struct io_op op;
	struct dgr_address *address; /* a copy, or NULL if there was no memory */
	struct dgr_net_stream **out;
	struct dgr_stream_opts opts;
	int fd;
};

static void start(struct dgr_task *task)
{
	struct connection *connection = task_state(task, struct connection);
	const struct dgr_address *address = connection->address;

	if (address)
		connection->fd = socket(address->storage.ss_family,
					SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (!address || connection->fd < 0) {
		task_wake(task, address ? -errno : -ENOMEM, task_worker(task));
		return;
	}
	socket_set_no_delay(connection->fd);
	io_uring_prep_connect(&task->op.sqe, connection->fd,
			      (const struct sockaddr *)&address->storage, address->size);
	task_submit(task);
}

static bool drop(struct dgr_task *task)
{
	free(task_state(task, struct connection)->address);
	return true;
}

static int64_t finish(struct dgr_task *task, int64_t result)
{
	const struct connection *connection = task_state(task, struct connection);
	struct dgr_net_stream *stream =
		result ? NULL : stream_new(task->run->engine, connection->fd, &connection->opts);

	drop(task);
	if (stream) {
		*connection->out = stream;
		return 0;
	}
	if (connection->fd >= 0)
		close(connection->fd);
	return result ?: -ENOMEM;
}

int64_t dgr_task_connect(struct dgr_task *task, const struct dgr_address *address,
			 const struct dgr_stream_opts *opts, struct dgr_net_stream **out)
{
	static const struct wait_ops ops = { .start = start,
					     .interrupt = task_cancel_op,
					     .drop = drop,
					     .finish = finish,
					     .uses_io = true,
					     .label = LABEL_OF_OPERATION };
	struct connection connection = { .op.done = task_op_done, .out = out, .fd = -1 };
	int err = stream_import_opts(&connection.opts, opts);

	if (err)
		return err;
	if (!address || address->size > sizeof(address->storage) || !out ||
	    !task_begin_wait(task, &ops))
		return -EINVAL;
	if ((connection.address = malloc(sizeof(*address))))
		*connection.address = *address;
	*task_state(task, struct connection) = connection;
	return DGR_PENDING;
}
