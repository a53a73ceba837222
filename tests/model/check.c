/*
 * The model: the documented rules, applied to one action at a time.
 *
 * Timing decides what a stop catches, so there is no single right report. Instead each action's
 * outcome must follow from the outcomes of those that it waits for, and anything but its scripted
 * outcome needs a stop to excuse it. With no stop that leaves exactly one report.
 */
#include "model/trial.h"

#include <limits.h>
#include <sys/param.h>

/* One run, or child run, under examination. */
struct scope {
	const struct trial *trial;
	const struct trace *trace;
	const struct plan *plan;
	const struct dgr_report *report;
	struct coverage *coverage;
	bool stop_on_error;
	bool shielded;	    /* it is under a cleanup action */
	bool stopped_above; /* a stop may have reached it from outside */
	bool stopped;	    /* from there, or by one of its own actions */

	int indexes[MAX_STEPS]; /* in the report */
	unsigned handlers;	/* on-failure actions, and those that require them */
	unsigned after_stop;	/* actions that are known to have ended after a stop */
	int over[MAX_STEPS];	/* the last moment known to precede each action's end */
};

/* What an action's clauses come to. */
struct verdict {
	bool blocked, skipped, canceled;
	int cause;	 /* the first failed entry behind it */
	int ready;	 /* the last moment known to precede its becoming ready */
	bool after_stop; /* it became ready after a stop */
};

static const struct dgr_entry *entry_of(const struct scope *scope, int id)
{
	return dgr_report_entry(scope->report, scope->indexes[id]);
}

static _Noreturn void explain(const struct scope *scope, int id, const char *rule)
{
	const struct dgr_entry *entry;

	plan_print(scope->trial->plan, 0);
	for (int i = 0; (entry = dgr_report_entry(scope->report, i)); i++)
		print_error("%s: %s, result %lld, %u attempts\n", entry->path,
			    dgr_state_name(entry->record.state), (long long)entry->record.result,
			    entry->record.attempts);
	fail_msg("with flags %#llx and status %d, at %s it is not so that %s",
		 (unsigned long long)scope->trial->opts.flags, dgr_run_poll(scope->trial->run),
		 id < 0 ? "the end" : entry_of(scope, id)->path, rule);
	abort(); /* cmocka does not declare that a failure never returns */
}

#define expect(scope, id, rule) ((rule) ? (void)0 : explain(scope, id, #rule))

static enum dgr_state state_of(const struct scope *scope, int id)
{
	return entry_of(scope, id)->record.state;
}

static bool went_well(const struct scope *scope, int id)
{
	return state_of(scope, id) == DGR_STATE_SUCCEEDED ||
	       state_of(scope, id) == DGR_STATE_SKIPPED;
}

static unsigned in_state(const struct scope *scope, enum dgr_state state)
{
	unsigned set = 0;

	for (int id = 0; id < scope->plan->count; id++)
		set |= (unsigned)(state_of(scope, id) == state) << id;
	return set;
}

static bool is_dry(const struct scope *scope)
{
	return scope->trial->opts.flags & DGR_RUN_DRY;
}

static bool is_cleanup(const struct scope *scope, int id)
{
	return scope->plan->steps[id].cleanup || has(scope->handlers, id);
}

static bool may_be_stopped(const struct scope *scope, int id)
{
	return scope->trial->aborted || scope->trial->outside_stop == ABORTS ||
	       (scope->stopped && !is_cleanup(scope, id));
}

static void await(const struct scope *scope, int target, struct verdict *verdict)
{
	verdict->ready = MAX(verdict->ready, scope->over[target]);
	verdict->after_stop |= has(scope->after_stop, target);
}

static void need(const struct scope *scope, int target, struct verdict *verdict)
{
	await(scope, target, verdict);
	verdict->canceled |= state_of(scope, target) == DGR_STATE_CANCELED;
	if (state_of(scope, target) == DGR_STATE_FAILED)
		verdict->cause = MIN(verdict->cause, scope->indexes[target]);
	else if (state_of(scope, target) == DGR_STATE_BLOCKED)
		verdict->cause = MIN(verdict->cause, entry_of(scope, target)->cause);
	verdict->blocked = verdict->cause != INT_MAX;
}

static void want(const struct scope *scope, int event, struct verdict *verdict)
{
	bool external = has(scope->plan->external, event), all_went_well = !external;
	int first = external && scope->trial->signalled[event] ? scope->trial->signalled[event]
							       : INT_MAX;
	struct verdict unsignalled = *verdict;

	for (int id = 0; id < scope->plan->count; id++) {
		const struct step *step = &scope->plan->steps[id];

		if (!has(step->emits | step->may_emit, event))
			continue;
		if (has(step->emits, event) ? went_well(scope, id)
					    : has(step->does_emit, event) && !is_dry(scope) &&
						      state_of(scope, id) == DGR_STATE_SUCCEEDED)
			first = MIN(first, scope->over[id]);
		need(scope, id, &unsignalled);
		all_went_well &= went_well(scope, id);
	}
	if (first != INT_MAX) {
		verdict->ready = MAX(verdict->ready, first);
		return;
	}
	*verdict = unsignalled;
	verdict->skipped |= all_went_well;
	verdict->canceled |= external;
}

static struct verdict weigh_clauses(const struct scope *scope, int id)
{
	const struct step *step = &scope->plan->steps[id];
	struct verdict verdict = { .cause = INT_MAX };
	unsigned changed = 0;

	for (int target = 0; target < scope->plan->count; target++) {
		int wave = scope->plan->steps[target].wave;

		if (has(step->require | step->on_change, target))
			need(scope, target, &verdict);
		if (has(step->after | step->on_failure, target) || (wave >= 0 && wave < step->wave))
			await(scope, target, &verdict);
		changed |= (unsigned)entry_of(scope, target)->record.changed << target;
	}
	for (int event = 0; event < EVENTS; event++)
		if (has(step->wants, event))
			want(scope, event, &verdict);

	verdict.skipped |= step->on_change &&
			   !(step->on_change & (changed | in_state(scope, DGR_STATE_CANCELED)));
	verdict.skipped |= step->on_failure &&
			   !(step->on_failure & in_state(scope, DGR_STATE_FAILED)) &&
			   !(step->on_failure & changed &&
			     step->on_failure & (in_state(scope, DGR_STATE_BLOCKED) |
						 in_state(scope, DGR_STATE_CANCELED)));
	verdict.skipped |= step->require & scope->handlers & in_state(scope, DGR_STATE_SKIPPED);
	verdict.skipped |= step->resume_only && !(scope->trial->opts.flags & DGR_RUN_RESUME);
	return verdict;
}

/* Whether it names a pool that is not lent to it, and is older than one that is. */
static bool risks_deadlock(const struct scope *scope, int id)
{
	bool older = false;

	for (int pool = 0; pool < POOLS; pool++) {
		if (scope->trace->lenders[pool] && older)
			return true;
		older |= !scope->trace->lenders[pool] && has(scope->plan->steps[id].pools, pool);
	}
	return false;
}

/* Nothing starts once a callback's cancel has returned, as far as ticks can show. */
static void check_start(const struct scope *scope, int id, const struct verdict *verdict)
{
	const struct act *act = &scope->trace->acts[id];
	bool spared = is_cleanup(scope, id) || scope->shielded;
	int stop = spared ? scope->trial->aborted : scope->trial->canceled;

	expect(scope, id, !verdict->after_stop || is_cleanup(scope, id));
	expect(scope, id, !stop || verdict->ready < stop);
	expect(scope, id, !stop || !scope->trial->serial || act->last_began < stop);
	expect(scope, id, !act->calls || act->began > verdict->ready);
}

static void check_attempts(const struct scope *scope, int id)
{
	const struct step *step = &scope->plan->steps[id];
	const struct dgr_record *record = &entry_of(scope, id)->record;
	const struct act *act = &scope->trace->acts[id];
	int64_t result = -ENODATA;

	expect(scope, id, act->calls > 0 && record->attempts == (uint32_t)act->calls);
	expect(scope, id, act->calls == 1 || !step->permanent);
	expect(scope, id,
	       record->result >= 0 || step->permanent || act->calls == step->attempts ||
		       may_be_stopped(scope, id));
	if (step->way == BARE_PARENT)
		return;
	for (int i = 0; i < act->calls; i++) {
		int64_t scripted = step->way == TIMES_OUT ? -ETIMEDOUT
				   : i < step->failures	  ? -1 - i
							  : 100 + id;
		bool interrupted = act->results[i] == -ECANCELED && may_be_stopped(scope, id);

		expect(scope, id, result < 0);
		expect(scope, id, step->child || interrupted || act->results[i] == scripted);
		if (!interrupted || i == 0)
			result = act->results[i];
	}
	expect(scope, id, record->result == result);
	if (!step->child)
		expect(scope, id,
		       record->changed == (result >= 0 && (act->calls > 1 || !step->unchanged)));
}

static void check_scope(struct scope *scope, int parent);
static bool allows_status(const struct scope *scope, int64_t status);

static void check_children(struct scope *scope, int id)
{
	const struct dgr_entry *first = dgr_report_entry(scope->report, scope->indexes[id] + 1);
	const struct dgr_record *record = &entry_of(scope, id)->record;
	const struct act *act = &scope->trace->acts[id];
	bool excused = record->result < 0 && may_be_stopped(scope, id), changed = act->calls > 1;

	if (!first || first->parent != scope->indexes[id]) {
		expect(scope, id, excused);
		return;
	}
	struct scope child = {
		scope->trial,
		dgr_run_data(first->record.run),
		scope->plan->steps[id].child,
		scope->report,
		scope->coverage,
		.stop_on_error = scope->stop_on_error && !is_cleanup(scope, id),
		.shielded = scope->shielded || is_cleanup(scope, id),
		.stopped_above = may_be_stopped(scope, id),
	};

	expect(scope, id, excused || child.trace == act->children[act->calls - 1]);
	check_scope(&child, scope->indexes[id]);
	expect(scope, id, excused || allows_status(&child, record->result));
	for (int i = 0; i < child.plan->count; i++) {
		changed |= entry_of(&child, i)->record.changed;
		scope->over[id] = MAX(scope->over[id], child.over[i]);
	}
	expect(scope, id, record->changed == (record->result >= 0 && changed));
}

static void check_action(struct scope *scope, int id)
{
	const struct step *step = &scope->plan->steps[id];
	const struct dgr_entry *entry = entry_of(scope, id);
	const struct dgr_record *record = &entry->record;
	const struct act *act = &scope->trace->acts[id];
	struct verdict verdict = weigh_clauses(scope, id);
	enum dgr_state state = record->state;

	scope->coverage->states[state]++;
	scope->over[id] = MAX(verdict.ready, MAX(act->ended, act->last_began));
	expect(scope, id, act->ends_observed == !!scope->trial->opts.observer);
	expect(scope, id, entry->cause == (verdict.blocked ? verdict.cause : -1));
	if (verdict.blocked || verdict.skipped || verdict.canceled || state == DGR_STATE_CANCELED) {
		expect(scope, id,
		       state == (verdict.blocked   ? DGR_STATE_BLOCKED
				 : verdict.skipped ? DGR_STATE_SKIPPED
						   : DGR_STATE_CANCELED));
		expect(scope, id,
		       state != DGR_STATE_CANCELED || verdict.canceled ||
			       may_be_stopped(scope, id));
		expect(scope, id, !act->calls && !record->attempts && !record->changed);
		expect(scope, id, record->result == -ENODATA);
	} else {
		expect(scope, id,
		       state == (record->result < 0 ? DGR_STATE_FAILED : DGR_STATE_SUCCEEDED));
		check_start(scope, id, &verdict);
		if (risks_deadlock(scope, id))
			expect(scope, id, !act->calls && record->result == -EDEADLK);
		else if (step->way == NO_CALLBACK || is_dry(scope))
			expect(scope, id, !act->calls && record->result == 0 && record->changed);
		else
			check_attempts(scope, id);
		if (act->calls && step->child)
			check_children(scope, id);
	}
	if (verdict.after_stop || (id == scope->plan->goal && state != DGR_STATE_CANCELED) ||
	    (scope->stop_on_error && state == DGR_STATE_FAILED))
		scope->after_stop |= 1U << id;
}

static bool reached_goal(const struct scope *scope)
{
	return scope->plan->goal >= 0 && state_of(scope, scope->plan->goal) != DGR_STATE_CANCELED;
}

static bool stopped_on_error(const struct scope *scope)
{
	return scope->stop_on_error && in_state(scope, DGR_STATE_FAILED);
}

/* The first cause wins, and any of those that there were may have been first. */
static bool allows_status(const struct scope *scope, int64_t status)
{
	const struct trial *trial = scope->trial;
	bool top = scope->trace == &trial->top, all_well = true, decisive_well = true;

	for (int id = 0; id < scope->plan->count; id++) {
		all_well &= went_well(scope, id);
		if (id == scope->plan->goal || is_cleanup(scope, id))
			decisive_well &= went_well(scope, id);
	}
	if ((status == DGR_FAILED && stopped_on_error(scope)) ||
	    (status == (decisive_well ? 0 : DGR_FAILED) && reached_goal(scope)) ||
	    (status == -ECANCELED && top && (trial->canceled || trial->outside_stop)) ||
	    (status == -ETIMEDOUT && top && trial->opts.timeout_ns))
		return true;
	if (stopped_on_error(scope) || reached_goal(scope) || (top && trial->canceled) ||
	    in_state(scope, DGR_STATE_CANCELED))
		return false;
	return status == (all_well ? 0 : DGR_FAILED);
}

/* The entries under @parent are the plan's actions, in order of declaration. */
static void find_entries(struct scope *scope, int parent)
{
	const struct dgr_entry *entry;
	int count = 0;

	for (int i = parent + 1; (entry = dgr_report_entry(scope->report, i)); i++) {
		if (entry->parent != parent)
			continue;
		expect(scope, -1, count < scope->plan->count && entry->record.action == count);
		scope->indexes[count++] = i;
	}
	expect(scope, -1, count == scope->plan->count);
}

static void check_scope(struct scope *scope, int parent)
{
	const struct plan *plan = scope->plan;

	find_entries(scope, parent);
	scope->stopped = scope->stopped_above || reached_goal(scope) || stopped_on_error(scope);
	for (int i = 0; i < plan->count; i++) {
		const struct step *step = &plan->steps[plan->order[i]];

		if (step->on_failure || step->require & scope->handlers)
			scope->handlers |= 1U << plan->order[i];
		check_action(scope, plan->order[i]);
	}
}

/* A frozen report was taken in mid-air, but what it says never ran must never have run. */
static void check_frozen(const struct scope *scope)
{
	const struct dgr_entry *entry;

	expect(scope, -1, scope->trial->opts.orphan_timeout_ns);
	for (int i = 0; (entry = dgr_report_entry(scope->report, i)); i++) {
		const struct trace *trace = dgr_run_data(entry->record.run);
		enum dgr_state state = entry->record.state;

		scope->coverage->states[DGR_STATE_RUNNING] += state == DGR_STATE_RUNNING;
		expect(scope, -1, state != DGR_STATE_WAITING);
		expect(scope, -1,
		       state <= DGR_STATE_FAILED || !trace->acts[entry->record.action].calls);
	}
}

void trial_check(const struct trial *trial, struct coverage *coverage)
{
	struct dgr_report *report = NULL;
	int status = dgr_run_poll(trial->run);

	assert_ok(dgr_report_new(trial->run, &report));
	struct scope scope = {
		trial,
		&trial->top,
		trial->plan,
		report,
		coverage,
		.stop_on_error = trial->opts.flags & DGR_RUN_STOP_ON_ERROR,
		.stopped_above = trial->canceled || trial->outside_stop || trial->opts.timeout_ns,
	};

	if (trial->broken_rule)
		explain(&scope, -1, trial->broken_rule);
	expect(&scope, -1, dgr_report_totals(report)->status == status);
	if (status == DGR_ORPHANED) {
		check_frozen(&scope);
	} else {
		check_scope(&scope, -1);
		expect(&scope, -1, allows_status(&scope, status));
	}
	dgr_report_free(report);
}
