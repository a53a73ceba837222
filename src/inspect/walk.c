/*
 * A task that has waited is in a list: its run's or its parent's. One that has not is in a
 * callback, and its worker points to it. So the walk starts from each worker's runs and callback,
 * and goes down through subtasks and child runs. The exception is a parent that its worker keeps
 * while it calls a subtask (task/nest.c), which shows only in the paths of those below it.
 *
 * A task keeps alive all that describes it. So a description is sound if the task is the same after
 * it as before, and is otherwise made again.
 */
#include "inspect/walk.h"
#include "base/wait_label.h"
#include "inspect/naming.h"
#include "inspect/words.h"
#include "run/external.h"
#include <dagring/executor.h>
#include <dagring/graph.h>
#include <inttypes.h>
#include <liburing.h>
#include <string.h>

/* A task that changes its wait this often under the reader is shown as waiting for a worker. */
#define MOST_TRIES 4
/* How far to look up from a callback, through memory that may lead in a circle. */
#define DEEPEST_NEST 1024
/* A worker that stays this long on something that is no task's callback is worth a line. */
#define STALL_NS (100 * DGR_MS)

struct holding {
	uint32_t pool; /* its name */
	size_t task;   /* an index into the census */
};

struct walk {
	struct naming naming;
	struct peek *peek;
	uint64_t now_ns;
	struct addresses lists; /* of tasks, yet to be read */
	struct addresses links; /* of the one that is being read */
	struct names met; /* the groups and child runs whose lists have been queued, by address */
	ARRAY(struct holding) holdings;
};

/* Records are reused. The first line tells which task this is, and the second its wait. */
struct identity {
	uint64_t run, action, subtask, since_ns, listed, serial;
	uint64_t wait, waiting;
};

static struct identity identity_of(struct peek *peek, uint64_t task)
{
	peek_forget(peek, false);

	uint64_t listed = peek_field(peek, task, TASK_LISTED);
	/* Records and runs are reused at once. A task that is in no list lasts for one job. */
	uint64_t serial =
		listed ? peek_field(peek, task, TASK_SERIAL)
		       : peek_field(peek, peek_field(peek, task, TASK_WORKER), WORKER_PROGRESS);

	return (struct identity){
		peek_field(peek, task, TASK_RUN),
		peek_field(peek, task, TASK_ACTION),
		peek_field(peek, task, TASK_SUBTASK),
		peek_field(peek, task, TASK_SINCE),
		listed,
		serial,
		peek_field(peek, task, TASK_WAIT),
		peek_field(peek, task, TASK_WAITING),
	};
}

static uint32_t text(struct walk *walk, const char *words)
{
	return name_text(&walk->naming, words);
}

static uint64_t age_of(const struct walk *walk, uint64_t since_ns)
{
	return since_ns ? subtract_saturating(walk->now_ns, since_ns) : 0;
}

static bool add(struct walk *walk, struct sighting *sighting)
{
	struct census *census = walk->naming.census;

	if (!array_reserve(&census->tasks, 1)) {
		walk->peek->error = -ENOMEM;
		return false;
	}
	sighting->count = 1;
	*array_push(&census->tasks) = *sighting;
	return true;
}

static uint64_t pool_names(const struct peek *peek)
{
	return field_address(peek, peek->layout.engine, ENGINE_POOL_NAMES);
}

/* The address that a route of a struct wait_label leads to, or 0. */
static uint64_t follow(struct peek *peek, uint64_t task, const uint16_t route[static ROUTE_STEPS])
{
	uint64_t address = route[0] ? field_address(peek, task, TASK_WAIT_STATE) : 0;

	for (int i = 0; i < ROUTE_STEPS && route[i]; i++) {
		if (i && !(address = peek_number(peek, address, sizeof(void *), false)))
			break;
		address += route[i] - (uint64_t)STEP_START;
	}
	return address;
}

static void describe_operation(struct walk *walk, uint64_t address, struct sighting *sighting)
{
	struct io_uring_sqe sqe;

	peek_bytes(walk->peek, address, &sqe, sizeof(sqe), false);
	sighting->kind = text(walk, opcode_word(sqe.opcode).text);
	if (sqe.opcode == IORING_OP_OPENAT || sqe.opcode == IORING_OP_OPENAT2 ||
	    sqe.opcode == IORING_OP_STATX)
		sighting->name = name_at(&walk->naming, sqe.addr, false);
	if (sqe.fd >= 0)
		sighting->unit = text(walk, sqe.flags & IOSQE_FIXED_FILE ? "fixed_file" : "fd");
	sighting->number = sqe.fd;
}

static uint32_t name_or_address(struct walk *walk, uint64_t object)
{
	char address[24];

	snprintf(address, sizeof(address), "%#" PRIx64, object);
	return name_at(&walk->naming, object, false) ?: text(walk, address);
}

/* Returns the child run that the task waits for, or 0. */
static uint64_t describe_wait(struct walk *walk, uint64_t task, uint64_t wait,
			      struct sighting *sighting)
{
	struct peek *peek = walk->peek;
	struct wait_label label;

	peek_bytes(peek, field_address(peek, wait, WAIT_LABEL), &label, sizeof(label), true);

	uint64_t object = follow(peek, task, label.object),
		 number = follow(peek, task, label.number);

	sighting->kind = name_at(&walk->naming, field_address(peek, wait, WAIT_LABEL), true);
	if (number) {
		sighting->unit = name_at(&walk->naming,
					 field_address(peek, wait, WAIT_LABEL) +
						 offsetof(struct wait_label, unit),
					 true);
		sighting->number = (int)peek_number(peek, number, sizeof(int), false);
	}
	if (!object)
		return 0;
	if (label.form == WAIT_OPERATION)
		describe_operation(walk, object, sighting);
	else if (label.form == WAIT_POOL)
		sighting->name = name_among(&walk->naming, pool_names(peek),
					    peek_constant(peek, object, POOL_ORDER));
	else if (label.form == WAIT_RUN)
		sighting->name = name_at(
			&walk->naming,
			peek_field(peek, peek_field(peek, object, RUN_GRAPH), GRAPH_NAME), false);
	else
		sighting->name = name_or_address(walk, object);
	return label.form == WAIT_RUN ? object : 0;
}

static void describe_call(struct walk *walk, uint64_t worker, const char *kind,
			  struct sighting *sighting)
{
	sighting->kind = text(walk, kind);
	sighting->unit = text(walk, "worker");
	sighting->number = (int)peek_field(walk->peek, worker, WORKER_INDEX);
	sighting->is_calling = true;
	sighting->call_ns = age_of(walk, peek_field(walk->peek, worker, WORKER_STAMP));
}

/* Note the pools of the task that is going to be added next. */
static void note_holdings(struct walk *walk, struct identity task)
{
	struct peek *peek = walk->peek;
	uint64_t graph = peek_constant(peek, task.run, RUN_GRAPH);
	uint64_t names = field_address(peek, graph, GRAPH_POOL_NAMES);
	uint64_t index = peek_item(peek, field_address(peek, graph, GRAPH_TRAITS_OF), task.action,
				   sizeof(uint32_t));
	uint64_t traits = peek_constant(peek, graph, GRAPH_TRAITS) +
			  (index - 1) * field_size(peek, TRAITS_WHOLE);
	uint64_t numbers = peek_constant(peek, graph, GRAPH_POOL_NUMBERS) +
			   peek_constant(peek, traits, TRAITS_FIRST_POOL) * sizeof(uint32_t);
	uint64_t count = index ? peek_constant(peek, traits, TRAITS_POOL_COUNT) : 0;

	/* The graph has been freed, and these are any numbers. */
	if (count > peek_names_count(peek, pool_names(peek)))
		return;
	if (!array_reserve(&walk->holdings, count)) {
		peek->error = -ENOMEM;
		return;
	}
	for (uint64_t i = 0; i < count; i++) {
		uint64_t number =
			peek_number(peek, numbers + i * sizeof(uint32_t), sizeof(uint32_t), true);

		*array_push(&walk->holdings) =
			(struct holding){ name_among(&walk->naming, names, number),
					  walk->naming.census->tasks.count };
	}
}

/* Queue @owner's list of tasks, but only once: memory that has been reused may lead in a circle. */
static void descend(struct walk *walk, uint64_t owner, enum field list)
{
	uint32_t before = names_count(&walk->met);
	int number = owner ? names_add(&walk->met, count_word(owner).text) : 0;

	if (number < 0)
		walk->peek->error = number;
	else if (names_count(&walk->met) > before)
		peek_push(walk->peek, &walk->lists, field_address(walk->peek, owner, list));
}

/* Add a task, or return false if it changed meanwhile. With @ignore_wait, its wait may change. */
static bool try_task(struct walk *walk, uint64_t task, bool is_listed, bool ignore_wait)
{
	struct peek *peek = walk->peek;
	struct identity before = identity_of(peek, task);
	uint64_t worker = peek_field(peek, task, TASK_WORKER), child = 0;
	uint64_t group = peek_field(peek, task, TASK_GROUP);
	bool is_woken = peek_field(peek, task, TASK_DUE);
	bool is_called = !is_listed || peek_field(peek, worker, WORKER_CALLING) == task;
	bool holds_pools = peek_field(peek, task, TASK_POOLS_HELD);
	uint64_t since_ns = is_listed ? before.since_ns : peek_field(peek, worker, WORKER_STAMP);
	struct sighting sighting = { .address = task, .age_ns = age_of(walk, since_ns) };
	size_t holdings = walk->holdings.count;

	if (!before.run || before.listed != is_listed)
		return true;
	/* Its run and its graph may lie where freed ones were copied from. */
	peek_forget(peek, true);
	name_task(&walk->naming, task, &sighting);
	if (is_woken || ignore_wait)
		sighting.kind = text(walk, "worker");
	else if (before.wait && (before.waiting || !is_called))
		child = describe_wait(walk, task, before.wait, &sighting);
	else
		describe_call(walk, worker, "callback", &sighting);
	if (holds_pools)
		note_holdings(walk, before);

	struct identity after = identity_of(peek, task);

	if (memcmp(&before, &after,
		   ignore_wait ? offsetof(struct identity, wait) : sizeof(after)) != 0 ||
	    (is_listed && !peek_is_linked(peek, field_address(peek, task, TASK_LINK))) ||
	    !add(walk, &sighting)) {
		walk->holdings.count = holdings;
		return false;
	}
	descend(walk, group, GROUP_TASKS);
	descend(walk, child, RUN_TASKS);
	return true;
}

static void visit_task(struct walk *walk, uint64_t task, bool is_listed)
{
	for (int tries = 1; tries <= MOST_TRIES; tries++)
		if (try_task(walk, task, is_listed, is_listed && tries == MOST_TRIES))
			break;
}

/* Read the lists that have been met, and those that they lead to. */
static void visit_lists(struct walk *walk)
{
	struct peek *peek = walk->peek;

	while (walk->lists.count && !peek->error) {
		walk->links.count = 0;
		peek_list(peek, walk->lists.items[--walk->lists.count], &walk->links);
		for (size_t i = 0; i < walk->links.count; i++)
			visit_task(walk, walk->links.items[i] - field_address(peek, 0, TASK_LINK),
				   true);
	}
}

/* The name of an external event of @run that is still open, or 0. */
static uint32_t open_event_of(struct walk *walk, uint64_t run)
{
	struct peek *peek = walk->peek;
	uint64_t graph = peek_field(peek, run, RUN_GRAPH);
	uint64_t events = field_address(peek, graph, GRAPH_EXTERNALS);
	uint64_t pools = peek_names_count(peek, field_address(peek, graph, GRAPH_POOL_NAMES));
	uint64_t nodes = peek_constant(peek, graph, GRAPH_NODE_COUNT);
	uint64_t count = MIN(peek_constant(peek, events, ARRAY_COUNT), DGR_MAX_GRAPH_SIZE);
	/* As run_externals() finds them. */
	uint64_t external = field_address(peek, run, RUN_ARRAYS) +
			    round_up(nodes * field_size(peek, RUN_PER_NODE), sizeof(void *)) +
			    pools * sizeof(void *);
	uint32_t first = 0;

	for (uint64_t i = 0; i < count; i++, external += field_size(peek, EXTERNAL_WHOLE)) {
		uint32_t name =
			name_among(&walk->naming, field_address(peek, graph, GRAPH_EVENT_NAMES),
				   peek_item(peek, events, i, sizeof(uint32_t)));

		/* Leave out the library's own runs, such as an inbox's, which await shutdown. */
		if (!name || name == text(walk, SHUTDOWN_EVENT))
			return 0;
		if (!first && !peek_field(peek, external, EXTERNAL_FATE))
			first = name;
	}
	return first;
}

/* A run in which no task waits may hang on an external event. Such a run has a start time. */
static void visit_idle_run(struct walk *walk, uint64_t run)
{
	struct peek *peek = walk->peek;
	uint64_t start_ns = peek_field(peek, run, RUN_START);
	struct sighting sighting = { .address = run, .age_ns = age_of(walk, start_ns) };

	peek_forget(peek, start_ns && sighting.age_ns < COARSE_LAG_NS);
	if (!start_ns || !(sighting.name = open_event_of(walk, run)))
		return;
	sighting.kind = text(walk, "event");
	name_run(&walk->naming, run, &sighting);
	if (peek_is_linked(peek, field_address(peek, run, RUN_LINK)) &&
	    peek_field(peek, run, RUN_START) == start_ns)
		add(walk, &sighting);
}

static void visit_runs(struct walk *walk, uint64_t worker)
{
	struct peek *peek = walk->peek;
	struct addresses links = { 0 };

	peek_list(peek, field_address(peek, worker, WORKER_RUNS), &links);
	for (size_t i = 0; i < links.count; i++) {
		uint64_t run = links.items[i] - field_address(peek, 0, RUN_LINK);
		size_t seen = walk->naming.census->tasks.count;

		peek_push(peek, &walk->lists, field_address(peek, run, RUN_TASKS));
		visit_lists(walk);
		if (walk->naming.census->tasks.count == seen)
			visit_idle_run(walk, run);
	}
	free(links.items);
}

/* The worker is in no task's callback, but may be in another of the user's. */
static void visit_other_call(struct walk *walk, uint64_t worker)
{
	struct peek *peek = walk->peek;
	uint64_t progress = peek_field(peek, worker, WORKER_PROGRESS);
	uint64_t run = peek_field(peek, worker, WORKER_ANNOUNCING);
	struct sighting sighting = { .address = worker };

	describe_call(walk, worker, run ? "done callback" : "other callback", &sighting);
	if ((sighting.age_ns = sighting.call_ns) < STALL_NS)
		return;
	peek_forget(peek, true);
	if (run)
		name_run(&walk->naming, run, &sighting);
	else
		sighting.path = sighting.action = text(walk, "(worker)");
	peek_forget(peek, false);
	if (peek_field(peek, worker, WORKER_PROGRESS) == progress)
		add(walk, &sighting);
}

static void visit_call(struct walk *walk, uint64_t worker)
{
	struct peek *peek = walk->peek;

	peek_forget(peek, false);

	uint64_t task = peek_field(peek, worker, WORKER_CALLING)
				?: peek_field(peek, worker, WORKER_BORROWED);

	if (peek_field(peek, task, TASK_RUN))
		visit_task(walk, task, false);
	else
		visit_other_call(walk, worker);
	/* Other workers may have stolen subtasks of the parents that this one keeps. */
	for (int depth = 0; task && depth < DEEPEST_NEST; depth++) {
		uint64_t group =
			peek_field(peek, peek_field(peek, task, TASK_SUBTASK), SUBTASK_GROUP);

		descend(walk, group, GROUP_TASKS);
		task = peek_field(peek, group, GROUP_PARENT);
	}
	visit_lists(walk);
}

/* Fill in the holders of the pool that each task waits for, from sighting number @first on. */
static void match_holders(struct walk *walk, size_t first)
{
	struct census *census = walk->naming.census;
	uint32_t pool_kind = text(walk, "pool");
	struct holders *by_name = calloc(names_count(&census->texts) + 1, sizeof(*by_name));

	if (!by_name) {
		walk->peek->error = -ENOMEM;
		return;
	}
	for (size_t i = 0; i < walk->holdings.count; i++) {
		const struct sighting *task = &census->tasks.items[walk->holdings.items[i].task];
		struct holders *holders = &by_name[walk->holdings.items[i].pool];

		if (!holders->count++ || task->age_ns > holders->age_ns)
			*holders = (struct holders){ holders->count, task->age_ns, task->tag,
						     task->path };
	}
	for (size_t i = first; i < census->tasks.count; i++)
		if (census->tasks.items[i].kind == pool_kind)
			census->tasks.items[i].holders = by_name[census->tasks.items[i].name];
	free(by_name);
}

int walk_executor(struct census *census, struct peek *peek, uint64_t layout, uint64_t now_ns)
{
	struct walk walk = { .naming = { peek, census }, .peek = peek, .now_ns = now_ns };
	size_t first = census->tasks.count;
	int err = peek_layout(peek, layout);

	if (err)
		return err;

	uint64_t workers = peek_field(peek, peek->layout.engine, ENGINE_WORKERS);
	uint64_t count =
		MIN(peek_field(peek, peek->layout.engine, ENGINE_WORKER_COUNT), DGR_MAX_WORKERS);

	for (uint64_t i = 0; i < count; i++) {
		uint64_t worker =
			peek_number(peek, workers + i * sizeof(void *), sizeof(void *), true);

		visit_call(&walk, worker);
		visit_runs(&walk, worker);
	}
	if (!peek->error)
		match_holders(&walk, first);
	names_fini(&walk.met);
	free(walk.lists.items);
	free(walk.links.items);
	free(walk.holdings.items);
	return peek->error;
}
