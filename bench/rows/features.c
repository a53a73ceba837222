/* The features of graphs, runs and tasks, each at two sizes. */
#include "feature.h"

#include <poll.h>
#include <sched.h>
#include <stdatomic.h>

enum { CHILDREN = 4, MAX_TOKENS = 10 * LARGE_GRAPH };

static const uint64_t hour_ns = 3600 * DGR_SECOND;

static int want_event(struct dgr_graph *graph, int node, int parent)
{
	return dgr_graph_want(graph, node, node_name(parent));
}

static int emit_event(struct dgr_graph *graph, int node)
{
	return dgr_graph_emit(graph, node, node_name(node));
}

static int want_external(struct dgr_graph *graph, int node)
{
	must(dgr_graph_set_external(graph, node_name(node)));
	return want_event(graph, node, node);
}

static void signal_all(struct dgr_run *run)
{
	for (int node = 0; node < feature_size; node++)
		must(dgr_run_signal(run, node_name(node)));
}

static int link_by_condition(struct dgr_graph *graph, int node, int parent)
{
	return (parent % 2 ? dgr_graph_on_change : dgr_graph_after)(graph, node, parent);
}

static int join_wave(struct dgr_graph *graph, int node)
{
	return dgr_action_set_wave(graph, node, node >= feature_size / 2);
}

/* The order check knows only edges, so the second wave's first and last look at the first wave. */
static int64_t visit_wave(struct dgr_task *task, void *arg)
{
	if (feature_checking &&
	    (NODE_OF(arg) == feature_size / 2 || NODE_OF(arg) == feature_size - 1))
		for (int earlier = 0; earlier < feature_size / 2; earlier++)
			must(dgr_task_result(task, earlier));
	return feature_visit(task, arg);
}

static int64_t visit_if_last_child(struct dgr_task *task, void *arg)
{
	return NODE_OF(arg) == CHILDREN - 1 ? feature_visit(task, dgr_task_data(task)) : 0;
}

static int64_t build_children(struct dgr_task *task, void *arg)
{
	struct dgr_graph *children;

	must(dgr_graph_new(&children));
	for (int child = 0; child < CHILDREN; child++) {
		must(dgr_graph_add(children, NULL, visit_if_last_child, ARG_OF(child)));
		if (child > 0)
			must(dgr_graph_require(children, child, child - 1));
	}
	must(dgr_graph_seal(children));
	int64_t result = dgr_task_child(task, children, arg);

	dgr_graph_free(children);
	return result;
}

static int join_pool(struct dgr_graph *graph, int node)
{
	must(dgr_action_set_cost(graph, node, (unsigned)(node % 97 + 1) * DGR_US));
	return dgr_action_add_pool(graph, node, FEATURE_POOL);
}

static int64_t visit_and_wait(struct dgr_task *task, void *arg)
{
	feature_visit(task, arg);
	io_uring_prep_nop(dgr_task_sqe(task));
	return DGR_PENDING;
}

static int allow_retry(struct dgr_graph *graph, int node)
{
	struct dgr_retry_opts opts = { .sz = sizeof(opts), .attempts = 2, .delay_ns = DGR_US };

	return dgr_action_set_retry(graph, node, &opts);
}

static int64_t fail_once(struct dgr_task *task, void *arg)
{
	return dgr_task_attempt(task) == 1 ? -EAGAIN : feature_visit(task, arg);
}

static int64_t sleep_briefly(struct dgr_task *task, void *arg)
{
	feature_visit(task, arg);
	return dgr_task_sleep(task, (unsigned)(NODE_OF(arg) * 37 % 100 + 1) * DGR_US);
}

static int allow_an_hour(struct dgr_graph *graph, int node)
{
	return dgr_action_set_timeout(graph, node, hour_ns);
}

static int allow_a_moment(struct dgr_graph *graph, int node)
{
	return dgr_action_set_timeout(graph, node, 100 * DGR_US);
}

static int64_t sleep_an_hour(struct dgr_task *task, void *arg)
{
	feature_visit(task, arg);
	return dgr_task_sleep(task, hour_ns);
}

/* The last action to fall asleep cancels them all. */
static int64_t sleep_until_canceled(struct dgr_task *task, void *arg)
{
	static atomic_uint asleep;

	if ((atomic_fetch_add(&asleep, 1) + 1) % (unsigned)feature_size == 0)
		dgr_run_cancel(dgr_task_run(task));
	return sleep_an_hour(task, arg);
}

static struct {
	struct dgr_token token;
	atomic_bool posted;
} mailboxes[MAX_TOKENS];

static int64_t post_token(struct dgr_task *task, void *arg)
{
	feature_visit(task, arg);
	mailboxes[NODE_OF(arg)].token = dgr_task_token(task);
	atomic_store_explicit(&mailboxes[NODE_OF(arg)].posted, true, memory_order_release);
	return DGR_PENDING;
}

static void complete_tokens(struct dgr_run *run)
{
	(void)run;
	for (int node = 0; node < feature_size; node++) {
		/* Acquire: pairs with the release in post_token(). */
		while (!atomic_exchange_explicit(&mailboxes[node].posted, false,
						 memory_order_acquire))
			sched_yield();
		must(dgr_token_complete(mailboxes[node].token, 0));
	}
}

static int64_t visit_on_the_side(struct dgr_task *task, void *arg)
{
	return dgr_task_blocking(task, feature_visit, arg);
}

static int64_t refuse(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	return -EPERM;
}

static int add_preview(struct dgr_graph *graph, int node)
{
	return dgr_action_set_preview(graph, node, feature_visit);
}

static void visit_at_end(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	(void)data;
	if (moment == DGR_MOMENT_ENDED)
		feature_visit(NULL, ARG_OF(record->action));
}

static int64_t succeed(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	return 0;
}

static void step_from_event_loop(struct dgr_run *run)
{
	struct pollfd wait = { must(dgr_executor_fd(feature_executor)), POLLIN, 0 };

	while (dgr_run_poll(run) == -EINPROGRESS) {
		must_sys(poll(&wait, 1, -1));
		must(dgr_executor_step(feature_executor, 0));
	}
}

static const struct feature features[] = {
	{ "unnamed", SHAPE_LAYERED },
	{ "named", SHAPE_LAYERED, .named = true },
	{ "events", SHAPE_LAYERED, .link = want_event, .decorate = emit_event },
	{ "signals", SHAPE_LOOSE, .decorate = want_external, .during = signal_all },
	{ "conditions", SHAPE_LAYERED, .link = link_by_condition },
	{ "waves", SHAPE_LOOSE, visit_wave, .decorate = join_wave },
	{ "children", SHAPE_LAYERED, build_children, .size = 2000 },
	{ "pools", SHAPE_LOOSE, visit_and_wait, .decorate = join_pool },
	{ "retries", SHAPE_LOOSE, fail_once, .decorate = allow_retry },
	{ "nops", SHAPE_LAYERED, visit_and_wait },
	{ "timers", SHAPE_LOOSE, sleep_briefly },
	{ "timeouts", SHAPE_LAYERED, visit_and_wait, .decorate = allow_an_hour },
	{ "expiry", SHAPE_LOOSE, sleep_an_hour, .decorate = allow_a_moment, .status = DGR_FAILED },
	{ "cancel", SHAPE_LOOSE, sleep_until_canceled, .status = -ECANCELED },
	{ "tokens", SHAPE_LOOSE, post_token, .during = complete_tokens },
	{ "side-pool", SHAPE_LOOSE, visit_on_the_side, .size = 2000 },
	{ "dry-run", SHAPE_LAYERED, refuse, .decorate = add_preview, .flags = DGR_RUN_DRY },
	{ "timed", SHAPE_LAYERED, .flags = DGR_RUN_TIMED },
	{ "observer", SHAPE_LAYERED, succeed, .observer = visit_at_end },
	{ "embedded", SHAPE_LAYERED, .embedded = true, .during = step_from_event_loop },
};

BENCH_ROW(features, 200, "Each feature at two sizes: built, run and freed, or only run again")
{
	for (size_t i = 0; i < COUNT_OF(features); i++)
		feature_cases(&features[i]);
}
