/*
 * An embedded executor inside libuv's loop. libuv keeps a clock and the signals, and dagring tells
 * each client the uptime. All of it runs on one thread, so they share state with no lock.
 */
#include <dagring.h>
#include <err.h>
#include <string.h>
#include <unistd.h>
#include <uv.h>

static struct dgr_executor *executor;
static char uptime[32];

static int64_t tell(struct dgr_task *task, void *stream)
{
	int err = dgr_stream_write(stream, uptime, strlen(uptime));

	return err ? err : dgr_task_send(task, stream, NULL, 0);
}

static int64_t serve(struct dgr_task *task, void *fd)
{
	return dgr_task_serve(task, *(int *)fd, tell, NULL);
}

/* This is all that the embedding takes: step whenever the executor's descriptor is readable. */
static void on_work(uv_poll_t *handle, int status, int events)
{
	(void)handle, (void)status, (void)events;
	dgr_executor_step(executor, 0);
}

static void on_tick(uv_timer_t *timer)
{
	static int seconds;

	(void)timer;
	snprintf(uptime, sizeof(uptime), "up %d s\n", seconds++);
}

static void close_handle(uv_handle_t *handle, void *arg)
{
	(void)arg;
	uv_close(handle, NULL);
}

static void on_signal(uv_signal_t *handle, int number)
{
	(void)number;
	uv_walk(handle->loop, close_handle, NULL);
}

int main(int argc, char **argv)
{
	const struct dgr_executor_opts opts = { .sz = sizeof(opts),
						.flags = DGR_EXECUTOR_EMBEDDED };
	uv_loop_t *loop = uv_default_loop();
	char text[DGR_ADDRESS_SIZE];
	struct dgr_address address;
	struct dgr_graph *graph;
	uv_signal_t term;
	uv_timer_t tick;
	uv_poll_t work;
	int fd;

	if (argc != 2 || dgr_address_parse(argv[1], &address))
		errx(2, "usage: in_libuv ADDRESS");
	if ((fd = dgr_address_listen(&address)) < 0)
		errx(1, "%s: %s", argv[1], dgr_strerror(fd));
	if (dgr_executor_new(&opts, &executor) || dgr_graph_new(&graph) ||
	    dgr_graph_add(graph, "serve", serve, &fd) || dgr_graph_seal(graph) ||
	    dgr_run_start(executor, graph, NULL, NULL) ||
	    uv_poll_init(loop, &work, dgr_executor_fd(executor)) ||
	    uv_poll_start(&work, UV_READABLE, on_work) || uv_timer_init(loop, &tick) ||
	    uv_timer_start(&tick, on_tick, 0, 1000) || uv_signal_init(loop, &term) ||
	    uv_signal_start(&term, on_signal, SIGTERM))
		errx(1, "cannot start");
	dgr_address_format(&address, text, sizeof(text));
	printf("listening on %s\n", text);
	fflush(stdout);

	uv_run(loop, UV_RUN_DEFAULT);

	dgr_executor_shutdown(executor, DGR_SECOND);
	dgr_executor_free(executor);
	dgr_graph_free(graph);
	close(fd);
	return uv_loop_close(loop) != 0;
}
