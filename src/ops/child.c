/* Waiting for a child graph. Its run stays with the parent's, for the report. */
#include "run/task.h"

struct child {
	struct dgr_run *run;
	bool started, lent_turns, regaining;
	int64_t status;
};

static struct child *child_of(struct dgr_task *task)
{
	return task_state(task, struct child);
}

static int make_room_for_children(struct dgr_run *run)
{
	struct dgr_run **none = NULL;

	if (load(&run->children, acquire))
		return 0;

	struct dgr_run **children = calloc(graph_actions(run->graph), sizeof(*children));

	if (!children)
		return -ENOMEM;
	/* Release: publishes the zeros, to the acquires here and in run_child(). */
	if (!compare_exchange(&run->children, &none, children, acq_rel, acquire))
		free(children);
	return 0;
}

/* Give the child to the parent's run, in place of any that the action ran before. */
static int adopt(struct dgr_task *task, struct dgr_run *child)
{
	if (!run_begin_record(task->run))
		return -ECANCELED;

	int err = make_room_for_children(task->run);

	if (!err) {
		struct dgr_run **slot = &load(&task->run->children, relaxed)[task->action];

		if (*slot)
			run_release(*slot);
		*slot = child;
	}
	run_end_record(task->run);
	return err;
}

static void start(struct dgr_task *task)
{
	struct child *child = child_of(task);
	struct dgr_run *run = child->run;
	int err = adopt(task, run);

	if (err) {
		run_release(run);
		task_post(task, err);
		return;
	}
	child->started = true;
	run->dooms_parent =
		!task->then && !retry_is_left(task->progress) && run->graph->goal == NO_NODE;
	child->lent_turns = task->progress->holds & HOLDS_TURNS;
	if (pools_release(task->progress, HOLDS_TURNS))
		pools_dispatch(task->runner, task->run);
	worker_push_job(&task->runner->worker, &run->start);
}

static void pass_stop_on(struct dgr_task *task)
{
	uint32_t stop = action_stop(task->run, task->action) & STOP_ABORT;

	if (child_of(task)->started)
		run_stop(child_of(task)->run, task_interrupt(task) ? stop | STOP_CANCEL : stop,
			 -ECANCELED);
}

static bool drop(struct dgr_task *task)
{
	run_release(child_of(task)->run);
	return true;
}

static bool changed_anything(const struct dgr_run *run)
{
	for (uint32_t action = 0; action < graph_actions(run->graph); action++)
		if (load(&run->states[action], relaxed) & STATE_CHANGED)
			return true;
	return false;
}

static int64_t finish(struct dgr_task *task, int64_t status)
{
	struct child *child = child_of(task);

	if (child->regaining)
		return child->status;
	if (status < 0 || changed_anything(child->run))
		task->progress->changed = true;
	task->unchanged = true;
	if (!child->lent_turns || !task->then)
		return status;
	/* The continuation is the parent's own work again, and needs its turn like any other. */
	child->regaining = true;
	child->status = status;
	pools_claim(task->runner, task->progress, task);
	return DGR_PENDING;
}

static int new_child_run(struct dgr_task *task, const struct dgr_graph *graph, void *data,
			 struct dgr_run **out)
{
	struct dgr_run *parent = task->run, *run;
	struct dgr_run_opts opts = { .data = data, .flags = parent->opts.flags };
	bool cleanup = load(&parent->words[task->action], relaxed) & WORD_CLEANUP;

	if (cleanup)
		opts.flags &= ~(uint64_t)DGR_RUN_STOP_ON_ERROR;

	int err = run_new(parent->engine, graph, &opts, parent->gate, &run);

	if (err)
		return err;
	run->root = parent->root;
	run->parent = parent;
	run->parent_task = task;
	run->parent_action = task->action;
	run->depth = parent->depth + 1;
	run->careful = parent->careful;
	run->shielded = parent->shielded || cleanup;
	err = pools_bind(run);
	if (err)
		run_release(run);
	else
		*out = run;
	return err;
}

int64_t dgr_task_child(struct dgr_task *task, const struct dgr_graph *graph, void *data)
{
	static const struct wait_ops ops = {
		start, pass_stop_on, .halt = pass_stop_on, .drop = drop, .finish = finish,
	};
	struct dgr_run *run;

	if (!graph || !graph->sealed)
		return -EINVAL;
	if (task->run->depth >= DGR_MAX_DEPTH)
		return -E2BIG;

	int err = new_child_run(task, graph, data, &run);

	if (err)
		return err;
	if (!task_begin_wait(task, &ops)) {
		run_release(run);
		return -EINVAL;
	}
	*child_of(task) = (struct child){ .run = run };
	return DGR_PENDING;
}
