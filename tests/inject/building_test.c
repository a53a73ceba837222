/* Whatever fails while a graph, an executor, a report or a journal is made, no harm is done. */
#include "inject/sweep.h"
#include "support/journals.h"
#include "support/transfer.h"

/* Enough for every array and table of a graph to grow more than once. */
#define ACTIONS 70

static char *text_of(const struct dgr_graph *graph, const struct dgr_report *report)
{
	char *text = NULL;
	size_t size = 0;
	FILE *file = open_memstream(&text, &size);

	/* What a refused call wrote would show, as the text's start twice over. */
	INSIST(report ? dgr_report_write_dot(report, file) : dgr_graph_write_dot(graph, file));
	assert_ok(fclose(file));
	return text;
}

static void assert_same_and_free(char *got, char *want)
{
	assert_string_equal(got, want);
	free(got);
	free(want);
}

static const char *numbered(const char *stem, int number)
{
	static char name[32];

	snprintf(name, sizeof(name), "%s-%d", stem, number);
	return name;
}

enum { CLAUSES = 20 };

/* Each clause is harmless to leave out, but for the emitter of an event that is wanted. */
static int add_clause(struct dgr_graph *graph, int id, int clause)
{
	switch (clause) {
	case 0:
		return dgr_graph_require(graph, id, id / 2);
	case 1:
		return dgr_graph_after(graph, id, id - 1);
	case 2:
		return id % 5 ? 0 : dgr_graph_on_change(graph, id, id - 1);
	case 3:
		return id % 34 ? 0 : dgr_graph_on_failure(graph, id, 0);
	case 4:
		return dgr_graph_emit(graph, id, numbered("done", id));
	case 5:
		return dgr_graph_may_emit(graph, id, numbered("maybe", id));
	case 6:
		return dgr_graph_want(graph, id, "begun");
	case 7:
		return dgr_graph_set_external(graph, numbered("outside", id));
	case 8:
		return dgr_action_set_wave(graph, id, id);
	case 9:
		return dgr_action_add_pool(graph, id, numbered("pool", id));
	case 10:
		return dgr_action_set_retry(graph, id, OPTS(retry, .attempts = 2));
	case 11:
		return dgr_action_set_timeout(graph, id, HOUR_NS);
	case 12:
		return dgr_action_set_cost(graph, id, id);
	case 13:
		return dgr_action_set_preview(graph, id, succeed);
	case 14:
		return dgr_action_set_type(graph, id, DGR_TYPE_UPDATE);
	case 15:
		return dgr_action_set_summary(graph, id, numbered("summary", id));
	case 16:
		return dgr_action_set_journaled(graph, id, "print", 5);
	case 17:
		return id % 7 ? 0 : dgr_action_set_cleanup(graph, id);
	case 18:
		return id % 9 ? 0 : dgr_action_set_resume_only(graph, id);
	default:
		return id == ACTIONS - 1 ? dgr_graph_set_goal(graph, id) : 0;
	}
}

/* A clause that is refused is given up, and marked in @omitted; one that is marked is not tried. */
static struct dgr_graph *build(bool omitted[ACTIONS][CLAUSES])
{
	struct dgr_graph *graph = NULL;

	INSIST(dgr_graph_new(&graph));
	INSIST(dgr_graph_set_name(graph, "everything"));
	INSIST(dgr_graph_set_stop_on_error(graph));
	for (int id = 0; id < ACTIONS; id++) {
		assert_int_equal(
			INSIST(dgr_graph_add(graph, numbered("action", id), succeed, NULL)), id);
		if (id == 0)
			INSIST(dgr_graph_emit(graph, id, "begun"));
		for (int turn = 0; id && turn < CLAUSES; turn++) {
			/* Each clause gets its turn to be the first said of an action. */
			int clause = (id + turn) % CLAUSES;
			int err = omitted[id][clause] ? 0 : add_clause(graph, id, clause);

			assert_true(!err || was_injected(err));
			omitted[id][clause] |= err < 0;
		}
	}
	/* The goal's end cancels all that is left, which must not depend on the workers' timing. */
	for (int id = 0; id < ACTIONS - 1; id++)
		INSIST(dgr_graph_after(graph, ACTIONS - 1, id));
	INSIST(dgr_graph_seal(graph));
	assert_string_equal(dgr_graph_error(graph), "");
	return graph;
}

static char *dry_states(struct dgr_executor *executor, struct dgr_graph *graph)
{
	struct dgr_run *run = start_run(executor, graph, OPTS(run, .flags = DGR_RUN_DRY));
	char states[ACTIONS + 1] = "";

	assert_ok(dgr_run_wait(run));
	for (int id = 0; id < ACTIONS; id++)
		states[id] = (char)('0' + dgr_run_state(run, id));
	dgr_run_free(run);
	return strdup(states);
}

static void a_refused_clause_leaves_no_trace(struct dgr_executor *executor)
{
	bool omitted[ACTIONS][CLAUSES] = { 0 };

	start_failing();

	struct dgr_graph *graph = build(omitted);
	char *picture = text_of(graph, NULL);

	stop_failing();

	struct dgr_graph *twin = build(omitted);

	assert_same_and_free(picture, text_of(twin, NULL));
	for (int id = 1; id < ACTIONS; id++)
		if (!omitted[id][9])
			assert_ok(dgr_executor_add_pool(executor, numbered("pool", id), 1));
	assert_same_and_free(dry_states(executor, graph), dry_states(executor, twin));
	dgr_graph_free(graph);
	dgr_graph_free(twin);
}

/* A seal gives the whole of the refusal, or says that memory was short and gives none of it. */
static void check_refusal(struct dgr_graph *graph, int refusal, const char *words)
{
	const int *cycle = NULL;

	start_failing();
	for (int refusals = 0, err; (err = dgr_graph_seal(graph)) != refusal;) {
		bear_refusal("the seal", err, ++refusals);
		assert_string_equal(dgr_graph_error(graph), dgr_strerror(-ENOMEM));
		assert_int_equal(dgr_graph_cycle(graph, &cycle), 0);
	}
	stop_failing();
	assert_non_null(strstr(dgr_graph_error(graph), words));
	assert_int_equal(dgr_graph_cycle(graph, &cycle), refusal == -ELOOP ? 3 : 0);
}

static void a_seal_refuses_clearly(struct dgr_executor *executor)
{
	struct play *loop = play_new("A>B|C~A"), *twins = journaled_play("A>B");
	struct play *wanting = play_new("A>B");

	check_refusal(loop->graph, -ELOOP, "A -> B");
	add_journaled(twins->graph, "B", succeed, NULL);
	check_refusal(twins->graph, -EEXIST, "\"B\"");
	assert_ok(dgr_graph_want(wanting->graph, 1, "lost"));
	check_refusal(wanting->graph, -ENOENT, "\"lost\"");
	assert_ok(dgr_graph_emit(wanting->graph, 0, "lost"));
	assert_ok(play_run(wanting, executor, NULL));
	play_free(loop);
	play_free(twins);
	play_free(wanting);
}

static int explained(int err, const struct dgr_error *error)
{
	if (err)
		assert_non_null(strstr(error->text, err == -ENOMEM ? "memory" : dgr_strerror(err)));
	return err;
}

static void make_executor(struct dgr_executor_opts opts)
{
	/* Not static: that may lie in a page of the program's file, which Linux 6.1 refuses. */
	char memory[64];
	struct dgr_executor *executor = NULL;
	struct dgr_error error;

	opts.sz = sizeof(opts);
	opts.files = &(int){ STDERR_FILENO };
	opts.buffers = &(struct iovec){ memory, sizeof(memory) };
	opts.file_count = opts.buffer_count = 1;
	opts.ring_entries = 8;
	opts.error = &error;
	start_failing();
	INSIST(explained(dgr_executor_new(&opts, &executor), &error));
	if (opts.flags & DGR_EXECUTOR_EMBEDDED)
		INSIST(dgr_executor_fd(executor));
	INSIST(dgr_executor_add_pool(executor, "pool", 1));
	stop_failing();
	assert_int_equal(dgr_executor_add_pool(executor, "pool", 1), -EEXIST);

	struct dgr_run *run = start_action(executor, ring_nop, NULL);

	pump_until(executor, dgr_run_poll(run) != -EINPROGRESS);
	assert_ok(finish_run(run));
	start_failing();
	dgr_executor_free(executor);
}

static void an_embedded_executor_is_made_or_refused(struct dgr_executor *unused)
{
	(void)unused;
	make_executor((struct dgr_executor_opts){ .flags = DGR_EXECUTOR_EMBEDDED });
}

static void pinned_workers_are_made_or_refused(struct dgr_executor *unused)
{
	(void)unused;
	make_executor((struct dgr_executor_opts){
		.workers = 3, .cpus = &(int){ sched_getcpu() }, .cpu_count = 1 });
}

static void cpus_are_counted_or_refused(struct dgr_executor *unused)
{
	(void)unused;
	start_failing();
	assert_true(INSIST(dgr_usable_cpus()) > 0);
}

static void a_report_is_whole_or_refused(struct dgr_executor *executor)
{
	struct play *play = play_new("A>!B>C B?D A|E =F^G");
	struct dgr_report *report = NULL, *twin = NULL;
	const int *path = NULL;

	play_nest(play, "parent", play_new("x>!y>z"));
	assert_int_equal(play_run(play, executor, OPTS(run, .flags = DGR_RUN_TIMED)), DGR_FAILED);
	assert_ok(dgr_report_new(play->run, &twin));

	char *want = text_of(NULL, twin);

	start_failing();
	INSIST(dgr_report_new(play->run, &report));
	assert_same_and_free(text_of(NULL, report), want);
	assert_int_equal(dgr_report_critical_path(report, &path),
			 dgr_report_critical_path(twin, &path));
	dgr_report_free(report);
	dgr_report_free(twin);
	play_free(play);
}

static void open_and_free(const char *path, uint64_t flags, bool unfinished)
{
	struct dgr_journal *journal = NULL;
	struct dgr_error error = { "" };
	const struct dgr_journal_opts *opts = OPTS(journal, .flags = flags, .error = &error);

	start_failing();
	INSIST(explained(dgr_journal_open(path, opts, &journal), &error));
	assert_int_equal(dgr_journal_unfinished(journal), unfinished);
	dgr_journal_free(journal);
	stop_failing();
}

static void a_journal_opens_or_loses_nothing(struct dgr_executor *executor)
{
	struct play *play = journaled_play("A>B>!C");
	char *path = journal_path_new();

	open_and_free(path, 0, false);
	assert_int_equal(run_journaled(executor, play->graph, path), DGR_FAILED);
	/* A torn tail, for the opening to cut off. */
	assert_ok(truncate(path, (off_t)size_of(path) + 3));
	open_and_free(path, DGR_JOURNAL_READ_ONLY, true);
	open_and_free(path, 0, true);
	assert_int_equal(run_journaled(executor, play->graph, path), DGR_FAILED);
	assert_int_equal(play_part(play, "B")->calls, 1);
	assert_int_equal(play_part(play, "C")->calls, 2);
	play_free(play);
	journal_path_free(path);
}

/* Those that _FORTIFY_SOURCE may rename are left out. */
static void test_the_scenes_reached_each_call(void **state)
{
	(void)state;
	assert_have_failed((const char *[]){ "malloc",
					     "calloc",
					     "realloc",
					     "aligned_alloc",
					     "strdup",
					     "open_memstream",
					     "mmap",
					     "madvise",
					     "pthread_create",
					     "eventfd",
					     "timerfd_create",
					     "epoll_create1",
					     "epoll_ctl",
					     "sched_getaffinity",
					     "sched_setaffinity",
					     "open",
					     "flock",
					     "pwrite",
					     "ftruncate",
					     "fdatasync",
					     "fsync",
					     "io_uring_queue_init_params",
					     "io_uring_register",
					     "io_uring_register_files",
					     "io_uring_register_buffers",
					     "io_uring_register_iowq_aff",
					     "io_uring_submit",
					     NULL });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SWEEP_ONCE(a_refused_clause_leaves_no_trace),
		SWEEP_ONCE(a_seal_refuses_clearly),
		SWEEP_ONCE(an_embedded_executor_is_made_or_refused),
		SWEEP_ONCE(pinned_workers_are_made_or_refused),
		SWEEP_ONCE(cpus_are_counted_or_refused),
		SWEEP_ONCE(a_report_is_whole_or_refused),
		SWEEP_ONCE(a_journal_opens_or_loses_nothing),
		cmocka_unit_test(test_the_scenes_reached_each_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
