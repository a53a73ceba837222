/*
 * Each attempt has a stream of its own, so what the library tells it can be compared with what the
 * kernel did. All is on one thread, so callbacks assert as they go.
 */
#include "inject/race.h"
#include "inject/stream.h"

#define RACES 4
#define MOST_LEGS 8
/* Far longer than any cancel can keep missing, and far shorter than a silent stream's timeout. */
#define LONGEST_STOP_NS (600 * DGR_SECOND)

/* One action. */
struct leg {
	unsigned needs;
	bool reads, whole, closes;
	int most_attempts;
	uint64_t timeout_ns;

	int attempts, ends;
	bool under_way, succeeded;
	struct stream *stream;
	char *buffer;
	size_t *moved;
	uint64_t began_ns;
	int64_t result;
};

struct race {
	struct dgr_run *run; /* NULL once it is freed */
	struct leg legs[MOST_LEGS];
	int count, dones, releases;
	bool observed;
	uint64_t deadline_ns, stopped_ns; /* 0: none */
};

int finishes[FINISHES];

static bool may_have_stopped(const struct race *race)
{
	return race->stopped_ns || (race->deadline_ns && kernel_now_ns() >= race->deadline_ns);
}

static int64_t end_attempt(struct leg *leg)
{
	assert_true(leg->under_way);
	assert_int_equal(leg->stream->in_flight, 0);
	leg->under_way = false;
	leg->succeeded = leg->result >= 0;
	return leg->result;
}

static int64_t closed(struct dgr_task *task, int64_t result, void *arg)
{
	struct leg *leg = arg;

	(void)task;
	assert_ok(result);
	assert_int_equal(leg->stream->closes, 1);
	return end_attempt(leg);
}

/* An interrupt needs a cause, and must not hide a success. All else is the kernel's own word. */
static enum finish judge(const struct race *race, const struct leg *leg, int64_t result)
{
	const struct stream *stream = leg->stream;

	if (leg->whole ? stream->moved == STREAM_SIZE : stream->moved > 0)
		assert_int_equal(result, stream->moved);
	if (result >= 0) {
		assert_int_equal(result, leg->whole ? stream->end : stream->last_result);
		return race->stopped_ns ? BEAT_A_STOP : COMPLETED;
	}
	if (result == -ECANCELED) {
		assert_true(may_have_stopped(race));
		return CANCELED;
	}
	if (result == -ETIMEDOUT) {
		/* The library reads its clock, which takes time, a little before the callback. */
		assert_true(leg->timeout_ns &&
			    kernel_now_ns() + 200 * DGR_US >= leg->began_ns + leg->timeout_ns);
		return TIMED_OUT;
	}
	assert_int_equal(result, stream->last_result);
	assert_true(result == -EIO || !leg->whole);
	return BROKEN;
}

static int64_t transferred(struct dgr_task *task, int64_t result, void *arg)
{
	struct leg *leg = arg;

	assert_int_equal(leg->stream->in_flight, 0);
	assert_ok(memcmp(leg->buffer, stream_text, leg->stream->moved));
	if (leg->whole)
		assert_int_equal(*leg->moved, leg->stream->moved);
	finishes[judge(dgr_task_data(task), leg, result)]++;
	leg->result = result;
	if (!leg->closes)
		return end_attempt(leg);
	dgr_task_then(task, closed, leg);
	io_uring_prep_close(dgr_task_sqe(task), leg->stream->fd);
	return DGR_PENDING;
}

static int64_t transfer(struct dgr_task *task, struct leg *leg)
{
	int fd = leg->stream->fd, offset = -choose(2);

	if (!leg->reads)
		memcpy(leg->buffer, stream_text, STREAM_SIZE);
	if (leg->whole && leg->reads)
		return dgr_task_read_all(task, fd, leg->buffer, STREAM_SIZE, offset, leg->moved);
	if (leg->whole)
		return dgr_task_write_all(task, fd, leg->buffer, STREAM_SIZE, offset, leg->moved);
	io_uring_prep_rw(leg->reads ? IORING_OP_READ : IORING_OP_WRITE, dgr_task_sqe(task), fd,
			 leg->buffer, STREAM_SIZE, offset);
	return DGR_PENDING;
}

static int64_t begin_attempt(struct dgr_task *task, void *arg)
{
	const struct race *race = dgr_task_data(task);
	struct leg *leg = arg;

	assert_false(race->stopped_ns || race->dones);
	assert_false(leg->under_way || leg->succeeded || leg->ends);
	assert_int_equal(dgr_task_attempt(task), ++leg->attempts);
	assert_true(leg->attempts <= leg->most_attempts);
	for (int id = 0; id < race->count; id++)
		assert_true(!has(leg->needs, id) || race->legs[id].succeeded);
	finishes[RETRIED] += leg->attempts > 1;

	leg->under_way = true;
	leg->began_ns = kernel_now_ns();
	leg->stream = stream_make();
	leg->stream->breakable = true;
	leg->stream->silent = leg->timeout_ns && !choose(3);
	if (leg->reads && !choose(4))
		leg->stream->end = choose(STREAM_SIZE);
	/* Too large for the library to keep, so that a sanitizer sees it go. */
	leg->buffer = dgr_task_alloc(task, 10000);
	leg->moved = dgr_task_alloc(task, sizeof(*leg->moved));
	dgr_task_then(task, transferred, leg);
	return transfer(task, leg);
}

static void observe(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	struct leg *leg = &((struct race *)data)->legs[record->action];

	assert_false(leg->under_way || leg->ends);
	leg->ends += moment == DGR_MOMENT_ENDED;
}

static void check_end(struct dgr_run *run, int status, void *data)
{
	struct race *race = data;
	bool all_succeeded = true;

	assert_int_equal(race->dones++, 0);
	assert_true(!race->stopped_ns || kernel_now_ns() < race->stopped_ns + LONGEST_STOP_NS);
	for (int id = 0; id < race->count; id++) {
		const struct leg *leg = &race->legs[id];
		int state = dgr_run_state(run, id);

		assert_false(leg->under_way);
		assert_int_equal(leg->ends, race->observed);
		assert_int_equal(state == DGR_STATE_SUCCEEDED, leg->succeeded);
		assert_int_equal(state == DGR_STATE_FAILED, leg->attempts && !leg->succeeded);
		if (!may_have_stopped(race) && state == DGR_STATE_FAILED)
			assert_int_equal(leg->attempts, leg->most_attempts);
		all_succeeded &= leg->succeeded;
	}
	if (!may_have_stopped(race))
		assert_int_equal(status, all_succeeded ? 0 : DGR_FAILED);
}

static void check_release(void *data)
{
	struct race *race = data;

	assert_true(race->dones && !race->run);
	race->releases++;
}

static void add_leg(struct race *race, struct dgr_graph *graph, int id)
{
	static const uint64_t timeouts_ns[] = { 0, 0, DGR_US, 20 * DGR_US, 5 * DGR_MS, HOUR_NS };
	struct leg *leg = &race->legs[id];

	leg->reads = choose(2);
	leg->whole = choose(2);
	leg->closes = !choose(3);
	leg->most_attempts = 1 + choose(3);
	leg->timeout_ns = timeouts_ns[choose(ARRAY_SIZE(timeouts_ns))];
	assert_int_equal(dgr_graph_add(graph, NULL, begin_attempt, leg), id);
	assert_ok(dgr_action_set_timeout(graph, id, leg->timeout_ns));
	if (leg->most_attempts > 1)
		assert_ok(dgr_action_set_retry(graph, id,
					       OPTS(retry, .attempts = leg->most_attempts,
						    .delay_ns = id % 2 ? 10 * DGR_US : 0)));
	for (int earlier = 0; earlier < id; earlier++) {
		if (choose(4))
			continue;
		leg->needs |= 1U << earlier;
		assert_ok(dgr_graph_require(graph, id, earlier));
	}
}

static void start(struct race *race, struct dgr_executor *executor)
{
	struct dgr_graph *graph = new_graph();
	uint64_t timeout_ns = choose(5) ? 0 : (1 + choose(500)) * DGR_US;

	race->count = 1 + choose(MOST_LEGS);
	race->observed = choose(2);
	race->deadline_ns = timeout_ns ? kernel_now_ns() + timeout_ns : 0;
	for (int id = 0; id < race->count; id++)
		add_leg(race, graph, id);
	race->run = start_run(executor, graph,
			      OPTS(run, .data = race, .timeout_ns = timeout_ns, .done = check_end,
				   .release = check_release,
				   .observer = race->observed ? observe : NULL));
	dgr_graph_free(graph);
}

static void note_stop(struct race *race)
{
	race->stopped_ns = race->stopped_ns ?: kernel_now_ns();
}

static void give_up(struct race *race)
{
	struct dgr_run *run = race->run;

	note_stop(race);
	race->run = NULL;
	dgr_run_free(run);
}

static void meddle(struct race *race, struct dgr_executor *executor)
{
	int move = choose(16);

	if (!race->count) {
		start(race, executor);
	} else if (move == 0) {
		give_up(race);
	} else if (move <= 2) {
		note_stop(race);
		(move == 1 ? dgr_run_cancel : dgr_run_abort)(race->run);
	} else if (move <= 5) {
		kernel_pass_time(choose(20000));
	} else if (move <= 8 && !race->dones) {
		kernel_pump(executor);
	} else {
		assert_true(dgr_executor_step(executor, 1 + choose(4)) >= 0);
	}
}

/* Wait for @race in either way, or leave it for the executor's end to stop. */
static void see_out(struct race *race, struct dgr_executor *executor)
{
	int way = choose(3);

	if (way == 0 && race->run)
		dgr_run_wait(race->run);
	while (way == 1 && race->count && !race->dones)
		kernel_pump(executor);
}

void races_hold(struct dgr_executor *executor)
{
	struct race races[RACES] = { 0 };

	for (int moves = choose(80); moves; moves--)
		meddle(&races[choose(RACES)], executor);
	for (int i = 0; i < RACES; i++)
		see_out(&races[i], executor);
	/* Freeing stops a run only once its worker has heard, so an action may yet start. */
	for (int i = 0; i < RACES; i++)
		races[i].deadline_ns = 1;

	uint64_t freed_ns = kernel_now_ns();

	dgr_executor_free(executor);
	assert_true(kernel_now_ns() < freed_ns + LONGEST_STOP_NS);
	for (int i = 0; i < RACES; i++) {
		give_up(&races[i]);
		assert_int_equal(races[i].releases, races[i].count > 0);
	}
}
