/* Making up plans. Every clause points back along one hidden order, so none has a cycle. */
#include "model/plan.h"

#define MAX_NESTING 2

const char *const event_names[EVENTS] = { "e0", "e1", "e2", "e3" };
const char *const pool_names[POOLS] = { "p0", "p1", "p2" };

int random_below(uint64_t *random, int count)
{
	uint64_t bits = *random += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (int)((bits >> 33) % count);
}

static unsigned some_of(uint64_t *random, unsigned set, int rarity)
{
	for (int member = 0; set >> member; member++)
		if (!one_in(random, rarity))
			set &= ~(1U << member);
	return set;
}

static void choose_clauses(uint64_t *random, struct plan *plan)
{
	int rarity = 2 + random_below(random, 6), wave = 0;
	bool has_waves = one_in(random, 3);
	unsigned earlier = 0;

	for (int i = 0; i < plan->count; i++) {
		struct step *step = &plan->steps[plan->order[i]];

		step->require = some_of(random, earlier, rarity);
		step->after = some_of(random, earlier, 2 * rarity);
		step->on_change = some_of(random, earlier, 4 * rarity);
		step->on_failure = one_in(random, 6) ? some_of(random, earlier, 2) : 0;
		wave += one_in(random, 3) ? 1 + random_below(random, 9) : 0;
		step->wave = has_waves && !one_in(random, 3) ? wave : -1;
		earlier |= 1U << plan->order[i];
	}
}

/* Its emitters come before some point in the order, and those that want it after. */
static void choose_event(uint64_t *random, struct plan *plan, unsigned event)
{
	int cut = random_below(random, plan->count + 1);
	bool possible = plan->external & event;

	for (int i = 0; i < plan->count; i++) {
		struct step *step = &plan->steps[plan->order[i]];

		if (!one_in(random, 3))
			continue;
		if (i >= cut) {
			step->wants |= possible ? event : 0;
			continue;
		}
		*(one_in(random, 2) ? &step->emits : &step->may_emit) |= event;
		possible = true;
	}
}

static void choose_behaviour(uint64_t *random, struct step *step, int nesting)
{
	/* Plain actions are common, since they take a path of their own. */
	if (one_in(random, 3)) {
		step->way = AT_ONCE;
		step->attempts = 1;
		step->failures = one_in(random, 8);
		return;
	}
	step->way = random_below(random, 1 + (nesting < MAX_NESTING ? BARE_PARENT : TIMES_OUT));
	step->does_emit = step->way == NO_CALLBACK ? 0 : some_of(random, step->may_emit, 2);
	step->pools = one_in(random, 3) ? some_of(random, (1U << POOLS) - 1, 2) : 0;
	step->cleanup = one_in(random, 5);
	step->resume_only = one_in(random, 12);
	step->attempts = one_in(random, 3) ? 1 + random_below(random, MAX_ATTEMPTS) : 1;
	if (step->way == NO_CALLBACK)
		return;
	step->permanent = one_in(random, 8);
	step->stopper = one_in(random, 60) ? CANCELS + one_in(random, 3) : STOPS_NOTHING;
	if (step->way >= TIMES_OUT)
		return;
	step->unchanged = one_in(random, 3);
	step->failures = one_in(random, 4) ? 1 + random_below(random, step->attempts) : 0;
}

static void add_edges(struct dgr_graph *graph, int id, unsigned targets,
		      int (*add)(struct dgr_graph *graph, int action, int target))
{
	for (int target = 0; targets >> target; target++)
		if (has(targets, target))
			assert_ok(add(graph, id, target));
}

static void add_names(struct dgr_graph *graph, int id, unsigned set, const char *const *names,
		      int count, int (*add)(struct dgr_graph *graph, int action, const char *name))
{
	for (int member = 0; member < count; member++)
		if (has(set, member))
			assert_ok(add(graph, id, names[member]));
}

static void describe_step(struct dgr_graph *graph, int id, const struct step *step)
{
	add_edges(graph, id, step->require, dgr_graph_require);
	add_edges(graph, id, step->after, dgr_graph_after);
	add_edges(graph, id, step->on_change, dgr_graph_on_change);
	add_edges(graph, id, step->on_failure, dgr_graph_on_failure);
	add_names(graph, id, step->wants, event_names, EVENTS, dgr_graph_want);
	add_names(graph, id, step->emits, event_names, EVENTS, dgr_graph_emit);
	add_names(graph, id, step->may_emit, event_names, EVENTS, dgr_graph_may_emit);
	add_names(graph, id, step->pools, pool_names, POOLS, dgr_action_add_pool);
	if (step->wave >= 0)
		assert_ok(dgr_action_set_wave(graph, id, step->wave));
	if (step->cleanup)
		assert_ok(dgr_action_set_cleanup(graph, id));
	if (step->resume_only)
		assert_ok(dgr_action_set_resume_only(graph, id));
	if (step->way == TIMES_OUT)
		assert_ok(dgr_action_set_timeout(graph, id, 10 * DGR_US));
	if (step->attempts > 1)
		assert_ok(dgr_action_set_retry(graph, id,
					       OPTS(retry, .attempts = step->attempts,
						    .delay_ns = id % 2 ? 10 * DGR_US : 0)));
}

static void build(struct plan *plan, dgr_action_fn *fn)
{
	struct dgr_graph *graph = plan->graph = new_graph();

	for (struct step *step = plan->steps; step < plan->steps + plan->count; step++)
		assert_true(dgr_graph_add(graph, NULL, step->way == NO_CALLBACK ? NULL : fn,
					  step) >= 0);
	for (int id = 0; id < plan->count; id++)
		describe_step(graph, id, &plan->steps[id]);
	for (int event = 0; event < EVENTS; event++)
		if (has(plan->external, event))
			assert_ok(dgr_graph_set_external(graph, event_names[event]));
	if (plan->goal >= 0)
		assert_ok(dgr_graph_set_goal(graph, plan->goal));
	assert_ok(dgr_graph_seal(graph));
}

static struct plan *new_nested(uint64_t *random, dgr_action_fn *fn, unsigned external, int nesting)
{
	struct plan *plan = calloc(1, sizeof(*plan));

	if (!plan)
		abort();
	plan->count = 1 + random_below(random, nesting ? 4 : MAX_STEPS);
	for (int i = 0; i < plan->count; i++) {
		int other = random_below(random, i + 1);

		plan->order[i] = plan->order[other];
		plan->order[other] = i;
	}
	plan->external = external;
	plan->goal = one_in(random, 8) ? random_below(random, plan->count) : -1;
	choose_clauses(random, plan);
	for (int event = 0; event < EVENTS; event++)
		if (has(external, event) || one_in(random, 2))
			choose_event(random, plan, 1U << event);
	for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
		choose_behaviour(random, step, nesting);
		if (step->way >= PARENT)
			step->child = new_nested(random, fn, 0, nesting + 1);
	}
	build(plan, fn);
	return plan;
}

struct plan *plan_new(uint64_t *random, dgr_action_fn *fn, bool with_external_events)
{
	return new_nested(random, fn,
			  with_external_events ? some_of(random, (1U << EVENTS) - 1, 6) : 0, 0);
}

void plan_free(struct plan *plan)
{
	for (int id = 0; id < plan->count; id++)
		if (plan->steps[id].child)
			plan_free(plan->steps[id].child);
	dgr_graph_free(plan->graph);
	free(plan);
}

void plan_print(const struct plan *plan, int indent)
{
	print_error("%*sgoal %d, external %#x\n", indent, "", plan->goal, plan->external);
	for (int id = 0; id < plan->count; id++) {
		const struct step *s = &plan->steps[id];

		print_error(
			"%*s#%d: require %#x after %#x change %#x failure %#x wave %d; wants %#x "
			"emits %#x may %#x does %#x; pools %#x; way %d stopper %d fails %d of %d"
			"%s%s%s%s\n",
			indent, "", id, s->require, s->after, s->on_change, s->on_failure, s->wave,
			s->wants, s->emits, s->may_emit, s->does_emit, s->pools, s->way, s->stopper,
			s->failures, s->attempts, s->cleanup ? " cleanup" : "",
			s->resume_only ? " resume-only" : "", s->unchanged ? " unchanged" : "",
			s->permanent ? " permanent" : "");
		if (s->child)
			plan_print(s->child, indent + 4);
	}
}
