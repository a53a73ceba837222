/*
 * The loop that runs actions. One that has no flag and simply succeeds is dealt with right here;
 * action.c does the same for all others, and this is only its short cut.
 */
#include "base/probe.h"
#include "run/task.h"

/* With no memory for the queue, the action's own result slot links it into a list. */
static void spill(struct runner *runner, struct dgr_run *run, uint32_t action)
{
	struct lane *lane = &run->lanes[runner->worker.index];

	run->results[action] = lane->spilled;
	lane->spilled = action + 1;
	lane_notify(run, runner->worker.index);
}

void run_push(struct runner *runner, struct dgr_run *run, uint32_t action)
{
	if (unlikely(!worker_push(&runner->worker, &run->actions, action)))
		spill(runner, run, action);
}

void run_unspill(struct runner *runner, struct lane *lane)
{
	while (lane->spilled) {
		uint32_t action = lane->spilled - 1, rest = (uint32_t)lane->run->results[action];

		if (!worker_push(&runner->worker, &lane->run->actions, action)) {
			lane_notify(lane->run, runner->worker.index);
			return;
		}
		lane->spilled = rest;
	}
}

/* Run one action. Returns the first that it released, or NO_NODE. */
static inline __attribute__((always_inline)) uint32_t step(struct batch *batch, uint32_t action)
{
	struct runner *runner = batch->runner;
	struct dgr_run *run = batch->run;
	struct dgr_task *task = runner->spare;

	if (unlikely((load(&run->words[action], relaxed) & ~WORD_COUNT) || run->careful || !task ||
		     probe_attached()))
		goto slow;

	/* Marked before the stop is read, so that a freeze never misses an action that starts. A
	 * freeze follows a stop by the whole orphan timeout, so the compiler's order is enough. */
	store(&run->states[action], DGR_STATE_RUNNING, relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(load(&run->stop, relaxed) | load(&run->root->stop, relaxed)))
		goto slow;

	const struct dgr_graph *graph = run->graph;
	const struct node *node = &graph->nodes.items[action];
	int64_t result;

	task->run = run;
	task->action = action;
	WORKER_CALL(&runner->worker, node->fn, result = node->fn(task, node->arg));
	if (unlikely(result < 0 || task->touched)) {
		batch->next = NO_NODE;
		task_returned(batch, task, result);
		return batch->next;
	}

	const uint8_t state = DGR_STATE_SUCCEEDED | STATE_CHANGED;
	struct queue *queue = &runner->worker.queues[run->actions.urgent];
	_Atomic uint32_t *words = run->words;
	bool shared = queue->shared;
	uint32_t next = NO_NODE;

	run->results[action] = result;
	/* Release: publishes the result. Pairs with the acquire in run_shown_state(). */
	store(&run->states[action], state, release);
	batch->ended++;
	for (const uint32_t *edge = graph->edges + node->first, *end = graph->edges + node->end;
	     edge < end; edge++) {
		uint32_t to = *edge;

		if (unlikely(edge_kind(to) != EDGE_REQUIRE)) {
			batch->next = next;
			batch_signal_edge(batch, action, edge, state);
			next = batch->next;
		} else if (!word_arrive(&words[to], shared)) {
			continue;
		} else if (next == NO_NODE) {
			next = to;
		} else if (unlikely(!queue_push(queue, (struct work){ &run->actions, to }))) {
			spill(runner, run, to);
		}
	}
	return next;

slow:
	batch->next = NO_NODE;
	action_advance(batch, action);
	return batch->next;
}

/* Let the graph remember its pace, so that its next run knows at once whether to share. */
static void remember_pace(struct dgr_graph *graph, uint32_t pace_ns)
{
	uint32_t known_ns = load(&graph->pace_ns, relaxed);

	if (pace_ns / 2 > known_ns || pace_ns < known_ns / 2 || !known_ns)
		store(&graph->pace_ns, pace_ns, relaxed);
}

/* Follow released actions, and with @drain this run's queued ones, while the worker allows. */
static void follow(struct batch *batch, bool drain)
{
	struct worker *worker = &batch->runner->worker;
	struct dgr_run *run = batch->run;
	struct queue *queue = &worker->queues[run->actions.urgent];
	uint64_t batch_units = worker->batch_units;
	const struct job *job = &run->actions;
	uint32_t action = batch->next;
	struct work work;

	for (;;) {
		action = step(batch, action);
		if (action == NO_NODE) {
			/* The run may be gone, if this batch has ended nothing; but then no item
			 * has its address. */
			if (!drain || !queue_size(queue) || !worker_spend(worker) ||
			    !queue_pop(queue, job, &work))
				break;
			action = work.arg;
		} else if (unlikely(!worker_spend(worker))) {
			run_push(batch->runner, run, action);
			break;
		}
	}
	if (worker->batch_units != batch_units && batch->ended)
		remember_pace(run->graph, worker->pace_ns);
}

static void account(struct batch *batch)
{
	uint32_t count = batch->ended + batch->holds;

	count_up(&batch->runner->actions, batch->ended);
	/* Acquire and release: whoever finishes the run sees all that its actions did. */
	if (count && fetch(sub, &batch->run->remaining, count, acq_rel) == count)
		run_finish(batch->runner, batch->run);
}

void batch_finish(struct batch *batch)
{
	if (batch->next != NO_NODE)
		follow(batch, batch->holds);
	account(batch);
}

void run_advance(struct worker *worker, struct job *job, uint32_t action)
{
	struct batch batch =
		batch_of(runner_of(worker), container_of(job, struct dgr_run, actions));

	batch.next = action;
	follow(&batch, true);
	account(&batch);
}
