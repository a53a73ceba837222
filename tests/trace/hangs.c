/* Scenes that leave tasks hanging. Each answers once they all do. */
#include "scene.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct dgr_executor *hung;
static struct dgr_channel *jobs;
static atomic_int arrived;

static int64_t stay(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	for (arrived++;;)
		pause();
	return 0;
}

static int64_t receive(struct dgr_task *task, void *arg)
{
	static char byte;
	int ends[2];

	(void)arg;
	must(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), "make sockets");
	io_uring_prep_recv(dgr_task_sqe(task), ends[0], &byte, 1, 0);
	return DGR_PENDING;
}

static int64_t read_pipe(struct dgr_task *task, void *arg)
{
	static char byte;

	(void)arg;
	return dgr_task_read_all(task, pipes[1][0], &byte, 1, -1, NULL);
}

static int64_t sleep_on(struct dgr_task *task, void *arg)
{
	(void)arg;
	return dgr_task_sleep(task, DGR_FOREVER);
}

static int64_t lose_token(struct dgr_task *task, void *arg)
{
	(void)arg;
	dgr_task_token(task);
	return DGR_PENDING;
}

static int64_t stay_aside(struct dgr_task *task, void *arg)
{
	return dgr_task_blocking(task, stay, arg);
}

static int64_t take_job(struct dgr_task *task, void *arg)
{
	static char job;

	(void)arg;
	return dgr_task_channel_receive(task, jobs, &job, 1);
}

static int64_t give_job(struct dgr_task *task, void *channel)
{
	return dgr_task_channel_send(task, channel, "");
}

static int64_t await_bytes(struct dgr_task *task, void *stream)
{
	return dgr_task_receive(task, stream, 1);
}

static int64_t serve(struct dgr_task *task, void *fd)
{
	return dgr_task_serve(task, *(int *)fd, await_bytes, NULL);
}

static int64_t flood(struct dgr_task *task, void *owner)
{
	static char bytes[1 << 22];
	struct dgr_net_stream *stream;
	int ends[2];

	must(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) &&
		     !dgr_stream_new(owner, ends[0], NULL, &stream),
	     "make a stream");
	return dgr_task_send(task, stream, bytes, sizeof(bytes));
}

static int64_t await_events(struct dgr_task *task, void *arg)
{
	static struct pollfd event;
	struct dgr_poller *poller;

	(void)arg;
	must(!dgr_poller_new(&poller), "make a poller");
	return dgr_task_poll(task, poller, &event, 1);
}

static int64_t run_process(struct dgr_task *task, void *arg)
{
	struct dgr_process_opts opts = { .sz = sizeof(opts),
					 .argv = (const char *[]){ "sleep", "600", NULL } };

	(void)arg;
	return dgr_task_process(task, &opts);
}

static int64_t spawn_two(struct dgr_task *task, void *fn)
{
	struct dgr_spawn_opts opts = { .sz = sizeof(opts), .name = "shard" };

	for (int i = 0; i < 2; i++)
		must(!dgr_task_spawn(task, (dgr_action_fn *)fn, NULL, &opts), "spawn");
	return dgr_task_join(task);
}

static int64_t run_child(struct dgr_task *task, void *graph)
{
	return dgr_task_child(task, graph, NULL);
}

static int64_t stay_later(struct dgr_task *task, int64_t result, void *arg)
{
	(void)result;
	return stay(task, arg);
}

static int64_t doze(struct dgr_task *task, void *then)
{
	if (then)
		dgr_task_then(task, (dgr_then_fn *)then, NULL);
	return dgr_task_sleep(task, 1);
}

static int64_t fail(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	return -EIO;
}

static void stay_when_done(struct dgr_run *run, int status, void *data)
{
	(void)run, (void)status;
	stay(NULL, data);
}

static struct dgr_graph *graph_with(const char *graph_name, const char *name, dgr_action_fn *fn,
				    void *arg)
{
	struct dgr_graph *graph;

	must(!dgr_graph_new(&graph) && !dgr_graph_set_name(graph, graph_name) &&
		     !dgr_graph_add(graph, name, fn, arg),
	     "make a graph");
	return graph;
}

static void launch(struct dgr_graph *graph, uint64_t tag, dgr_done_fn *done)
{
	struct dgr_run_opts opts = { .sz = sizeof(opts), .tag = tag, .done = done };

	must(!dgr_graph_seal(graph) && !dgr_run_start(hung, graph, &opts, NULL), "start a run");
	dgr_graph_free(graph);
}

static void make_executor(uint32_t workers)
{
	struct dgr_executor_opts opts = { .sz = sizeof(opts), .workers = workers };

	must(!dgr_executor_new(&opts, &hung), "make an executor");
}

static int count_if_settled(const struct dgr_task_info *info, void *settled)
{
	*(int *)settled += info->age_ns > 100 * DGR_MS && strcmp(info->wait, "worker") != 0 &&
			   strcmp(info->wait, "start of process") != 0;
	return 0;
}

static void await_settled(int wanted)
{
	for (int settled = 0; settled < wanted; usleep(1000))
		must(!dgr_executor_walk_tasks(hung, count_if_settled, (settled = 0, &settled)),
		     "list tasks");
}

static void hang_in_waits(void)
{
	struct dgr_retry_opts retry = { .sz = sizeof(retry),
					.attempts = 2,
					.delay_ns = 3600 * DGR_SECOND,
					.max_delay_ns = 3600 * DGR_SECOND };
	struct dgr_graph *graph = graph_with("order", "fetch", receive, NULL);
	struct dgr_graph *child = graph_with("child", NULL, lose_token, NULL);

	make_executor(2);
	must(!dgr_executor_add_pool(hung, "other", 1) && !dgr_executor_add_pool(hung, "db", 1),
	     "add pools");
	must(!dgr_channel_new(hung, 1, 1, &jobs) && !dgr_channel_set_name(jobs, "jobs"),
	     "make a channel");
	launch(graph, 1, NULL);
	graph = graph_with("order", "save", sleep_on, NULL);
	dgr_action_add_pool(graph, 0, "db");
	launch(graph, 2, NULL);
	await_settled(2);

	for (int i = 1; i < HUNG_ALIKE; i++)
		launch(graph_with("order", "fetch", receive, NULL), 100, NULL);
	graph = graph_with("order", "load", count, NULL);
	dgr_action_add_pool(graph, 0, "db");
	dgr_graph_add(graph, "read", read_pipe, NULL);
	dgr_graph_add(graph, "aside", stay_aside, NULL);
	dgr_graph_add(graph, "take", take_job, NULL);
	dgr_graph_add(graph, "build", run_process, NULL);
	dgr_graph_add(graph, "fan", spawn_two, sleep_on);
	dgr_graph_add(graph, "nest", run_child, child);
	dgr_action_set_retry(graph, dgr_graph_add(graph, "again", fail, NULL), &retry);
	must(!dgr_graph_seal(child), "seal a graph");
	launch(graph, 3, NULL);

	graph = graph_with("gate", "open", count, NULL);
	dgr_graph_set_external(graph, "approval");
	dgr_graph_want(graph, 0, "approval");
	launch(graph, 4, NULL);
	await_settled(HUNG_ALIKE + 13);
}

static void hang_in_the_network(void)
{
	static int listener;
	struct dgr_address address;
	struct dgr_graph *graph = graph_with("net", "serve", serve, &listener);
	struct dgr_channel *full;

	make_executor(1);
	must(!dgr_address_parse("0", &address) && !dgr_channel_new(hung, 1, 0, &full), "set up");
	listener = dgr_address_listen(&address);
	dgr_graph_add(graph, "flood", flood, hung);
	dgr_graph_add(graph, "poll", await_events, NULL);
	dgr_graph_add(graph, "give", give_job, full);
	launch(graph, 10, NULL);
	await_settled(4);
	must(!connect(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0),
		      (struct sockaddr *)&address.storage, address.size),
	     "connect");
	await_settled(5);
}

/* One at a time, so that each finds a worker that is free. */
static void wedge(struct dgr_graph *graph, uint64_t tag, dgr_done_fn *done, int workers)
{
	int before = arrived;

	launch(graph, tag, done);
	while (arrived < before + workers)
		usleep(100);
}

/* Every worker of this executor ends up in a callback. */
static void hang_in_callbacks(void)
{
	struct dgr_graph *graph = graph_with("wedge", "before", count, NULL);

	make_executor(6);
	/* The second action finds a record to borrow, and so takes the fast branch. */
	dgr_graph_require(graph, dgr_graph_add(graph, "fast", stay, NULL), 0);
	wedge(graph, 5, NULL, 1);
	graph = graph_with("wedge", "slow", stay, NULL);
	must(!dgr_executor_add_pool(hung, "any", 1) && !dgr_action_add_pool(graph, 0, "any"),
	     "add a pool");
	wedge(graph, 6, NULL, 1);
	wedge(graph_with("wedge", "then", doze, stay_later), 7, NULL, 1);
	wedge(graph_with("wedge", "fan", spawn_two, stay), 8, NULL, 2);
	wedge(graph_with("wedge", "quick", count, NULL), 9, stay_when_done, 1);
	await_settled(7);
}

static void play_hangs(struct scene *scene)
{
	(void)scene;
	hang_in_waits();
	hang_in_the_network();
	hang_in_callbacks();
}

static void start_another(struct dgr_run *run, int status, void *data)
{
	(void)run, (void)status, (void)data;
	launch(graph_with("churn", "quick", spawn_two, doze), 0, start_another);
}

static void play_churn(struct scene *scene)
{
	(void)scene;
	make_executor(2);
	for (uint64_t tag = 1; tag <= CHURN_RUNS; tag++) {
		if (tag % 20)
			launch(graph_with("churn", "quick", doze, NULL), 0,
			       tag < 100 ? start_another : NULL);
		else
			launch(graph_with("churn", "hung", lose_token, NULL), tag, NULL);
	}
	await_settled(CHURN_RUNS / 20);
}

struct scene hangs[] = {
	{ "hangs", .play = play_hangs },
	{ "churn", .play = play_churn },
	{ 0 },
};
