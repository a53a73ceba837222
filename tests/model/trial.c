/* Acting a plan out, and writing down what happens. */
#include "model/trial.h"
#include "support/transfer.h"

#define TRIALS 3

static struct act *act_of(const struct dgr_task *task)
{
	return &((struct trace *)dgr_task_data(task))->acts[dgr_task_action(task)];
}

static int tick(struct trial *trial)
{
	return ++trial->clock;
}

/* A parent lends its turns to its children, and a bare one cannot say when it has ended. */
static void count_in_pools(struct trace *trace, const struct step *step, int change)
{
	for (int pool = 0; pool < POOLS; pool++) {
		struct act *lender = trace->lenders[pool];

		if (!has(step->pools, pool) || step->way == BARE_PARENT || (lender && step->child))
			continue;
		atomic_int *users = lender ? &lender->turns[pool] : &trace->trial->slots[pool];

		if (atomic_fetch_add(users, change) + change > (lender ? 1 : pool + 1))
			trace->trial->broken_rule = "every pool kept to its limit";
	}
}

static int64_t end_attempt(struct dgr_task *task, int64_t completion, void *arg)
{
	const struct step *step = arg;
	struct trace *trace = dgr_task_data(task);
	struct act *act = act_of(task);
	int64_t result = completion;

	if (completion >= 0 && !step->child)
		result = act->calls <= step->failures ? -act->calls : 100 + dgr_task_action(task);
	count_in_pools(trace, step, -1);
	act->ended = tick(trace->trial);
	return act->results[act->calls - 1] = result;
}

static void stop_from_inside(struct trial *trial, enum stopper stopper)
{
	(stopper == ABORTS ? dgr_run_abort : dgr_run_cancel)(trial->run);
	atomic_compare_exchange_strong(&trial->canceled, &(int){ 0 }, tick(trial));
	if (stopper == ABORTS)
		atomic_compare_exchange_strong(&trial->aborted, &(int){ 0 }, tick(trial));
}

static int64_t start_children(struct dgr_task *task, const struct step *step)
{
	struct trace *trace = dgr_task_data(task), *child = calloc(1, sizeof(*child));
	struct act *act = act_of(task);

	if (!child)
		abort();
	child->trial = trace->trial;
	child->plan = step->child;
	for (int pool = 0; pool < POOLS; pool++)
		child->lenders[pool] = trace->lenders[pool] ?: has(step->pools, pool) ? act : NULL;
	act->children[act->calls - 1] = child;
	return dgr_task_child(task, step->child->graph, child);
}

static int64_t spend_time(struct dgr_task *task, const struct step *step)
{
	switch (step->way) {
	case RING:
		return ring_nop(task, NULL);
	case SLEEP:
		return dgr_task_sleep(task, 5 * DGR_US * dgr_task_action(task));
	case SIDE_POOL:
		return succeed_aside(task, NULL);
	case TOKEN:
		dgr_token_complete(dgr_task_token(task), 0);
		return DGR_PENDING;
	case TIMES_OUT:
		return sleep_an_hour(task, NULL);
	default:
		return start_children(task, step);
	}
}

static int64_t begin_attempt(struct dgr_task *task, void *arg)
{
	const struct step *step = arg;
	struct trace *trace = dgr_task_data(task);
	struct act *act = act_of(task);

	if (act->calls == step->attempts || dgr_task_attempt(task) != act->calls + 1U) {
		trace->trial->broken_rule = "attempts were counted rightly";
		return -EPROTO;
	}
	act->last_began = tick(trace->trial);
	if (act->calls++ == 0)
		act->began = act->last_began;
	count_in_pools(trace, step, 1);

	/* An attempt that is going to fail says the opposite, which must count for nothing. */
	unsigned says = act->calls <= step->failures ? step->may_emit : step->does_emit;

	for (int event = 0; event < EVENTS; event++)
		if (has(says, event) && dgr_task_emit(task, event_names[event]) < 0)
			trace->trial->broken_rule = "every declared event was accepted";
	if (step->unchanged)
		dgr_task_unchanged(task);
	if (step->permanent)
		dgr_task_no_retry(task);
	if (step->stopper)
		stop_from_inside(trace->trial, step->stopper);
	if (step->way == AT_ONCE) {
		/* Now and then, be slow enough for other workers to steal. */
		spin_for(dgr_task_action(task) % 4 ? 0 : 30 * DGR_US);
		return end_attempt(task, 0, arg);
	}
	if (step->way != BARE_PARENT)
		dgr_task_then(task, end_attempt, arg);
	return spend_time(task, step);
}

static void observe(enum dgr_moment moment, const struct dgr_record *record, void *top)
{
	struct trace *trace = dgr_run_data(record->run);

	if (top != &trace->trial->top)
		trace->trial->broken_rule = "the observer got the top-level data";
	if (moment == DGR_MOMENT_ENDED)
		trace->acts[record->action].ends_observed++;
}

static struct dgr_run_opts random_opts(uint64_t *random)
{
	struct dgr_run_opts opts = { .sz = sizeof(opts) };

	opts.flags |= one_in(random, 3) ? DGR_RUN_STOP_ON_ERROR : 0;
	opts.flags |= one_in(random, 20) ? DGR_RUN_DRY : 0;
	opts.flags |= one_in(random, 4) ? DGR_RUN_URGENT : 0;
	opts.flags |= one_in(random, 6) ? DGR_RUN_TIMED : 0;
	opts.flags |= one_in(random, 2) ? DGR_RUN_RESUME : 0;
	opts.observer = one_in(random, 6) ? observe : NULL;
	if (one_in(random, 12))
		opts.timeout_ns = (1 + random_below(random, 300)) * DGR_US;
	if (one_in(random, 6))
		opts.orphan_timeout_ns = (1 + random_below(random, 100)) * DGR_US;
	return opts;
}

static void trial_start(struct trial *trial, uint64_t *random, struct dgr_executor *executor,
			atomic_int *slots)
{
	*trial = (struct trial){ .opts = random_opts(random), .slots = slots };
	trial->serial = counters_of(executor).workers == 1;
	trial->plan = plan_new(random, begin_attempt, !(trial->opts.flags & DGR_RUN_DRY));
	trial->top.trial = trial;
	trial->top.plan = trial->plan;
	trial->opts.data = &trial->top;
	assert_ok(dgr_run_start(executor, trial->plan->graph, &trial->opts, &trial->run));
}

static void let_it_run(uint64_t *random, struct dgr_executor *executor)
{
	int amount = 1 + random_below(random, 8);

	if (dgr_executor_step(executor, amount) < 0)
		spin_for(10 * DGR_US * amount);
}

/* Do the outside world's part: signal the external events, and perhaps stop the run. */
static void trial_meddle(struct trial *trial, uint64_t *random, struct dgr_executor *executor)
{
	int stop_at = one_in(random, 6) ? random_below(random, EVENTS) : -1;

	for (int event = 0; event < EVENTS; event++) {
		if (event == stop_at) {
			let_it_run(random, executor);
			trial->outside_stop = CANCELS + one_in(random, 3);
			(trial->outside_stop == ABORTS ? dgr_run_abort
						       : dgr_run_cancel)(trial->run);
		}
		if (!has(trial->plan->external, event))
			continue;
		let_it_run(random, executor);
		int moment = tick(trial), answer = dgr_run_signal(trial->run, event_names[event]);

		assert_true(answer == -ECANCELED || (answer == 0 && !trial->outside_stop));
		trial->signalled[event] = answer ? 0 : moment;
	}
}

static void free_children(struct trace *trace)
{
	for (struct act *act = trace->acts; act < trace->acts + MAX_STEPS; act++) {
		for (int i = 0; i < act->calls && act->children[i]; i++) {
			free_children(act->children[i]);
			free(act->children[i]);
		}
	}
}

static void trial_fini(struct trial *trial)
{
	dgr_run_free(trial->run);
	free_children(&trial->top);
	plan_free(trial->plan);
}

void trials_add_pools(struct dgr_executor *executor)
{
	for (int pool = 0; pool < POOLS; pool++)
		assert_ok(dgr_executor_add_pool(executor, pool_names[pool], pool + 1));
}

void trials_hold(struct dgr_executor *executor, uint64_t random,
		 void (*let_time_pass)(struct dgr_executor *executor), struct coverage *coverage)
{
	static struct trial trials[TRIALS];
	static atomic_int slots[POOLS];

	for (int i = 0; i < TRIALS; i++)
		trial_start(&trials[i], &random, executor, slots);
	for (int i = 0; i < TRIALS; i++)
		trial_meddle(&trials[i], &random, executor);
	for (int i = 0; i < TRIALS; i++)
		dgr_run_wait(trials[i].run);
	while (counters_of(executor).runs_finished != counters_of(executor).runs_started)
		let_time_pass(executor);
	for (int i = 0; i < TRIALS; i++) {
		trial_check(&trials[i], coverage);
		trial_fini(&trials[i]);
	}
}

void coverage_check(const struct coverage *coverage)
{
	for (int i = DGR_STATE_RUNNING; i <= DGR_STATE_CANCELED; i++) {
		print_message("%d %s\n", coverage->states[i], dgr_state_name(i));
		assert_true(coverage->states[i] > 0 || i == DGR_STATE_RUNNING);
	}
}
