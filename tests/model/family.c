/*
 * Each member follows a script. It checks what it is told about its own children as it goes, and
 * the test's thread checks the rest at the end.
 */
#include "model/family.h"
#include "model/plan.h"

#define MEMBERS 48
#define STEPS 10
#define UNWRITTEN INT64_MAX

enum move { END, SPAWN, JOIN, NEXT, CANCEL, NAP, HANG, SEND, RECEIVE, CLOSE, STOP };

/* Whether a child's error must still reach its parent. */
enum debt { OWED, MAY_BE_OWED, SETTLED };

struct member {
	/* The plan. */
	struct member *parent, *children[STEPS]; /* by step */
	enum move steps[STEPS + 1];
	uint64_t limits_ns[STEPS], timeout_ns;
	int64_t verdict;
	bool kept;

	/* What it did. */
	int id, at, calls, items[3];
	int64_t returned, result;
	bool was_interrupted, sent[STEPS];
	void *ended_child;

	/* Written by its parent. */
	bool spawned, canceled, collected;
	enum debt debt;
};

struct family {
	struct member members[MEMBERS];
	int count;
	uint64_t random;
	bool lacks_memory;
	struct dgr_channel *channel;
	atomic_bool stopped, closed;
	atomic_int received[MEMBERS * STEPS], deliveries, refusals;
	_Atomic(const char *) broken_rule;
};

#define require(family, rule) ((rule) ? (void)0 : (void)((family)->broken_rule = #rule))

static uint32_t roll(struct family *family, uint32_t sides)
{
	return (uint32_t)random_below(&family->random, (int)sides);
}

/* One that is @doomed will surely be canceled or time out, and so may wait for ever. */
static struct member *plan(struct family *family, struct member *parent, int depth, bool doomed)
{
	static const enum move menu[] = { SPAWN,  SPAWN, SPAWN, SPAWN, JOIN, NEXT,    NEXT,
					  CANCEL, NAP,	 HANG,	SEND,  SEND, RECEIVE, RECEIVE };
	struct member *self = &family->members[family->count];
	int steps = depth ? (int)roll(family, STEPS) : STEPS - 1;

	*self = (struct member){ .parent = parent,
				 .id = family->count++,
				 .kept = roll(family, 2),
				 .returned = UNWRITTEN,
				 .result = UNWRITTEN };
	self->verdict = roll(family, 8) ? self->id : -1000 - self->id;
	self->timeout_ns = roll(family, 12) ? 0 : (1 + roll(family, 300)) * DGR_US;
	doomed |= self->timeout_ns != 0;
	for (int at = 0; at < steps; at++) {
		enum move step = roll(family, 300) ? menu[roll(family, ARRAY_SIZE(menu))]
				 : roll(family, 2) ? CLOSE
						   : STOP;
		bool may_last = step == HANG || step == SEND || step == RECEIVE;

		self->limits_ns[at] = (may_last && !doomed) || !roll(family, 4)
					      ? 20 * DGR_US * roll(family, 4)
					      : DGR_FOREVER;
		self->steps[at] =
			step == SPAWN && (family->count == MEMBERS || depth == 4) ? NAP : step;
		if (self->steps[at] != SPAWN)
			continue;

		bool cancels = !roll(family, 6);

		self->children[at] = plan(family, self, depth + 1, doomed || cancels);
		if (cancels)
			self->steps[++at] = CANCEL;
	}
	return self;
}

#define for_each_child(child, self)                                                                \
	for (struct member **slot = (self)->children, *(child); slot < (self)->children + STEPS;   \
	     slot++)                                                                               \
		if (((child) = *slot) && (child)->spawned)

/* Whether @result is right for a join that covers all of @self's children, which have ended. */
static bool is_first_error(const struct member *self, int64_t result)
{
	bool found = false, owed = false;

	for (int at = 0; at < STEPS; at++) {
		const struct member *child = self->children[at];

		if (!child || !child->spawned || child->debt == SETTLED)
			continue;
		if (child->result == UNWRITTEN)
			return false;
		owed |= child->result < 0 && child->debt == OWED;
		/* A timeout of the parent's own turns a cancel into that. */
		found |= child->result < 0 &&
			 (child->result == result ||
			  (child->result == -ECANCELED && result == -ETIMEDOUT));
	}
	return result ? found : !owed;
}

static void note_cancel(struct member *self)
{
	for_each_child(child, self) {
		child->canceled = true;
		if (child->debt == OWED)
			child->debt = child->kept ? SETTLED : MAY_BE_OWED;
	}
}

static void check_join(struct dgr_task *task, struct member *self, int64_t result)
{
	struct family *family = dgr_task_data(task);
	bool may_be_cut_off = result == -ETIMEDOUT && self->limits_ns[self->at] != DGR_FOREVER;

	/* A join that an interrupted task starts gives that error in the place of 0. After one that
	 * was cut off, the children may still be writing their results. */
	if ((result == -ECANCELED || result == -ETIMEDOUT) && dgr_task_canceled(task) &&
	    (may_be_cut_off || is_first_error(self, 0))) {
		self->was_interrupted = true;
		result = 0;
	}
	require(family, may_be_cut_off || (is_first_error(self, result) && !dgr_task_kept(task)));
	for_each_child(child, self) {
		require(family, may_be_cut_off || child->result != UNWRITTEN);
		child->collected |= !dgr_task_kept(task);
		child->debt = !may_be_cut_off	    ? SETTLED
			      : child->debt == OWED ? MAY_BE_OWED
						    : child->debt;
	}
}

static void check_next(struct family *family, struct member *self, int64_t result)
{
	struct member *child = self->ended_child;

	if (!child) {
		require(family, result == -ETIMEDOUT && self->limits_ns[self->at] != DGR_FOREVER);
		return;
	}
	require(family, child->parent == self && child->kept && !child->collected);
	require(family,
		result == child->result || (child->result == -ECANCELED && result == -ETIMEDOUT));
	child->collected = true;
	child->debt = SETTLED;
	family->deliveries++;
}

static void check_wait(struct family *family, struct member *self, int64_t result)
{
	enum move step = self->steps[self->at];

	self->sent[self->at] = step == SEND && !result;
	for (int i = 0; step == RECEIVE && i < result; i++)
		family->received[self->items[i]]++;
	if (result == -EPIPE || (step == RECEIVE && !result))
		require(family, family->closed);
	else if (result == -ECANCELED ||
		 (result == -ETIMEDOUT && self->limits_ns[self->at] == DGR_FOREVER))
		self->was_interrupted = true;
	else
		require(family, result == -ETIMEDOUT || (result >= 0 && step != HANG));
}

static int64_t begin(struct dgr_task *task, void *arg);
static int64_t play(struct dgr_task *task, struct member *self);

static int64_t go_on(struct dgr_task *task, int64_t result, void *arg)
{
	struct member *self = arg;

	if (self->steps[self->at] == JOIN)
		check_join(task, self, result);
	else if (self->steps[self->at] == NEXT)
		check_next(dgr_task_data(task), self, result);
	else
		check_wait(dgr_task_data(task), self, result);
	self->at++;
	return play(task, self);
}

static void spawn(struct dgr_task *task, struct member *self, struct member *child)
{
	struct family *family = dgr_task_data(task);
	int err = dgr_task_spawn(task, begin, child,
				 OPTS(spawn, .flags = child->kept ? DGR_SPAWN_KEEP : 0,
				      .name = child->id % 4 ? NULL : "named",
				      .timeout_ns = child->timeout_ns, .result = &child->result));

	child->spawned = !err;
	family->refusals += err != 0;
	if (err == -ECANCELED || err == -ETIMEDOUT)
		self->was_interrupted = true;
	else
		require(family, !err || (err == -ENOMEM && family->lacks_memory));
}

static size_t count_kept(struct member *self)
{
	size_t count = 0;

	for_each_child(child, self)
		count += child->kept && !child->collected;
	return count;
}

/* Returns 0 if the step is no wait. */
static int64_t take_step(struct dgr_task *task, struct member *self)
{
	struct family *family = dgr_task_data(task);

	switch (self->steps[self->at]) {
	case SPAWN:
		spawn(task, self, self->children[self->at]);
		return 0;
	case JOIN:
		return dgr_task_join(task);
	case NEXT:
		require(family, dgr_task_kept(task) == count_kept(self));
		return dgr_task_kept(task) ? dgr_task_join_next(task, &self->ended_child) : 0;
	case CANCEL:
		note_cancel(self);
		dgr_task_cancel_subtasks(task);
		return 0;
	case NAP:
		return dgr_task_sleep(task, (uint64_t)self->id * DGR_US);
	case HANG:
		return dgr_task_sleep(task, HOUR_NS);
	case SEND:
		return dgr_task_channel_send(task, family->channel,
					     &(int){ self->id * STEPS + self->at });
	case RECEIVE:
		return dgr_task_channel_receive(task, family->channel, self->items,
						1 + (size_t)self->at % 3);
	case CLOSE:
		family->closed = true;
		dgr_channel_close(family->channel);
		return 0;
	default:
		family->stopped = true;
		dgr_run_cancel(dgr_task_run(task));
		return 0;
	}
}

static int64_t play(struct dgr_task *task, struct member *self)
{
	for (; self->steps[self->at]; self->at++) {
		if (take_step(task, self)) {
			dgr_task_timeout(task, self->limits_ns[self->at]);
			dgr_task_then(task, go_on, self);
			return DGR_PENDING;
		}
	}
	if (self->verdict < 0)
		note_cancel(self);
	return self->returned = self->verdict;
}

static int64_t begin(struct dgr_task *task, void *arg)
{
	struct member *self = arg;

	self->calls++;
	return play(task, self);
}

static bool may_be_interrupted(const struct family *family, const struct member *self)
{
	while (self && !self->canceled && !self->timeout_ns)
		self = self->parent;
	return self || family->stopped;
}

static void check_member(struct family *family, struct member *self,
			 struct family_coverage *coverage)
{
	if (!self->calls && (!self->spawned || (family->lacks_memory && self->result == -ENOMEM)))
		return;
	assert_true(self->spawned);
	assert_int_equal(self->calls, 1);
	assert_int_equal(self->returned, self->verdict);
	assert_int_not_equal(self->result, UNWRITTEN);
	assert_true(!self->was_interrupted || may_be_interrupted(family, self));
	if (self->verdict < 0 || self->result >= 0)
		assert_int_equal(self->result, self->verdict);
	if (self->verdict >= 0)
		assert_true(is_first_error(self, self->result < 0 ? self->result : 0));
	coverage->succeeded += self->result >= 0;
	coverage->failed += self->result < 0 && self->verdict >= 0;
	coverage->canceled += self->was_interrupted && self->canceled;
	coverage->timed_out += self->was_interrupted && self->timeout_ns;
}

static void check(struct family *family, struct family_coverage *coverage)
{
	if (family->broken_rule)
		fail_msg("broken: %s", family->broken_rule);
	for (int item; dgr_channel_receive(family->channel, &item, 1, 0) > 0;)
		family->received[item]++;
	for (int id = 0; id < family->count; id++) {
		check_member(family, &family->members[id], coverage);
		for (int at = 0; at < STEPS; at++) {
			assert_int_equal(family->received[id * STEPS + at],
					 family->members[id].sent[at]);
			coverage->received += family->members[id].sent[at];
		}
	}
	coverage->delivered += family->deliveries;
	coverage->refused += family->refusals;
}

static void run_root(struct dgr_executor *executor, struct family *family, struct dgr_graph *graph,
		     bool stops)
{
	struct member *root = family->members;
	struct dgr_run *run;
	int err = dgr_run_start(
		executor, graph,
		OPTS(run, .data = family, .flags = roll(family, 4) ? 0 : DGR_RUN_URGENT), &run);

	if (err) {
		assert_true(err == -ENOMEM && family->lacks_memory);
		return;
	}
	if (stops) {
		for (uint32_t turns = roll(family, 4); turns; turns--)
			pump(executor);
		family->stopped = true;
		(roll(family, 2) ? dgr_run_cancel : dgr_run_abort)(run);
	}
	dgr_run_wait(run);
	root->spawned = dgr_run_state(run, 0) != DGR_STATE_CANCELED;
	root->result = dgr_run_result(run, 0);
	dgr_run_free(run);
}

void family_hold(struct dgr_executor *executor, uint64_t seed, void (*before_start)(void),
		 struct family_coverage *coverage)
{
	static struct family family;

	family = (struct family){ .random = seed << 32, .lacks_memory = before_start };

	bool stops = !roll(&family, 3);
	struct member *root = plan(&family, NULL, 0, stops);
	struct dgr_graph *graph = graph_of(1, begin, root);

	assert_ok(dgr_action_set_timeout(graph, 0, root->timeout_ns));
	assert_ok(dgr_graph_seal(graph));
	assert_ok(dgr_channel_new(executor, sizeof(int), roll(&family, 3), &family.channel));
	if (before_start)
		before_start();
	run_root(executor, &family, graph, stops);
	check(&family, coverage);
	dgr_channel_free(family.channel);
	dgr_graph_free(graph);
}
