/*
 * The journal's hooks in a run. Each asks the run's scope under the lock, and has its task wait
 * until what that recorded is durable. Nothing of the run is called with the lock held.
 */
#include "journal/journal.h"
#include "run/external.h"
#include "task/wait.h"
#include <string.h>

static void begin_run(struct dgr_journal *journal, struct dgr_run *run)
{
	struct writer *writer = &journal->writer;

	if (writer->ledger.identity) {
		run->flags |= DGR_RUN_RESUME;
	} else if (!(run->flags & DGR_RUN_DRY)) {
		journal->begun = writer->batches + 1;
		writer_keep_error(writer, ledger_set_identity(&writer->ledger, journal->identity,
							      strlen(journal->identity)));
		writer_keep_error(writer, format_add_run(&writer->gathering, &writer->ledger));
	}
}

static int open_state(struct dgr_journal *journal, struct dgr_run *run)
{
	struct writer *writer = &journal->writer;
	struct journal_state *state = calloc(1, sizeof(*state));

	if (!state)
		return -ENOMEM;
	state->scope = (struct scope){
		.ledger = &writer->ledger,
		.batch = run->flags & DGR_RUN_DRY ? NULL : &writer->gathering,
		.graph = run->graph,
		.parent = run->parent ? scope_of(run->parent) : NULL,
		.parent_action = run->parent ? run->child.action : 0,
		.partial = journal->flags & DGR_JOURNAL_PARTIAL,
	};
	if (scope_open(&state->scope, writer->file.header.voided)) {
		scope_close(&state->scope);
		free(state);
		return -ENOMEM;
	}
	run->detail->journal_data = state;
	if (!run->parent)
		begin_run(journal, run);
	return 0;
}

static void attach(struct runner *runner, struct dgr_run *run)
{
	struct writer *writer = lock_writer(run);
	int err = open_state(journal_of(run), run);

	pthread_mutex_unlock(&writer->lock);
	/* The other hooks need that state, so abort. Nothing has started that needs a cleanup. */
	if (err)
		run_stop(run, STOP_ABORT, err, &runner->worker);
}

static bool admit(struct dgr_task *task)
{
	struct writer *writer = lock_writer(task->run);
	struct scope *scope = scope_of(task->run);
	const struct entry *entry = scope->nodes[task->action].entry;
	bool restored = scope_judge(scope, task->action) == DGR_VERDICT_RESTORED;

	task->changed = scope_changed_earlier(scope, task->action);
	task->attempts = scope_earlier_failures(scope, task->action);
	if (restored)
		task->run->results[task->action] = entry->facts.result;
	pthread_mutex_unlock(&writer->lock);

	/*
	 * No lock: only the action itself changes its events. One that it no longer declares is
	 * ignored.
	 */
	for (size_t at = 0; restored && at < entry->events_size;
	     at += strlen(entry->events + at) + 1)
		run_emit(task->run, task->action, entry->events + at);
	return restored;
}

/* Cleanup actions may still run after a failed write, unless the journal could not be voided. */
static void stop_if_unwritten(const struct dgr_task *task, const struct commit *commit)
{
	if (commit->error)
		run_stop(task->run->root,
			 STOP_STARTS | (commit->cleanup && !commit->voided ? STOP_CLEANUPS : 0),
			 commit->error, NULL);
}

static void wake_task(struct commit *commit, struct io *io)
{
	stop_if_unwritten(task_of_state(commit), commit);
	task_wake(task_of_state(commit), 0, worker_of(io));
}

/*
 * End a hook. @recorded is what scope_start() or scope_end() returned. Returns whether the task
 * goes on at once.
 */
static bool commit_and_unlock(struct writer *writer, struct dgr_task *task, int recorded,
			      bool cleanup)
{
	static const struct wait_ops uninterruptible = { .label.kind = "journal" };
	struct commit *commit = task_state(task, struct commit);

	*commit = (struct commit){ .done = wake_task, .cleanup = cleanup };
	writer_keep_error(writer, recorded);

	bool waits = recorded && writer_commit(writer, task_io(task), commit);

	pthread_mutex_unlock(&writer->lock);
	if (waits) {
		task->attempt.wait = &uninterruptible;
		task_wait(task);
	} else {
		stop_if_unwritten(task, commit);
	}
	return !waits;
}

static bool begin(struct dgr_task *task)
{
	struct writer *writer = lock_writer(task->run);
	struct scope *scope = scope_of(task->run);
	int recorded = scope_start(scope, task->action, task->attempts);

	/* Even an action with no record waits until the file says that a run is unfinished. */
	if (!recorded)
		recorded = writer->batches < journal_of(task->run)->begun;
	return commit_and_unlock(writer, task, recorded,
				 scope->cleanup || scope_is_cleanup(scope, task->action));
}

static int list_emitted(const struct dgr_task *task, struct bytes *names)
{
	const struct dgr_graph *graph = task->run->graph;

	if (!task_traits(task)->may_emit)
		return 0;
	for_each_edge(edge, graph, task->action) {
		if (!run_emitted(task->run)[edge - graph->edges])
			continue;

		const char *name = graph_event_name(graph, edge_to(*edge));

		if (bytes_put(names, name, strlen(name) + 1))
			return -ENOMEM;
	}
	return 0;
}

static bool end(struct dgr_task *task)
{
	struct bytes events = { 0 };
	int recorded = list_emitted(task, &events);
	struct writer *writer = lock_writer(task->run);

	if (!recorded)
		recorded = scope_end(scope_of(task->run), task->action,
				     task->run->results[task->action], task->changed, &events);
	free(events.items);
	return commit_and_unlock(writer, task, recorded, false);
}

/* Whether the next run is to repeat a failure, although this one has succeeded. */
static bool has_failure_to_repeat(const struct dgr_run *run)
{
	const struct dgr_graph *graph = run->graph;

	for (uint32_t action = 0; graph->has_budget && action < graph_actions(graph); action++)
		if (dgr_run_state(run, (int)action) == DGR_STATE_FAILED &&
		    action_has_budget(run, action) && graph_traits(graph, action)->journaled &&
		    !scope_of(run)->cleanup)
			return true;
	return false;
}

static void end_run(struct dgr_journal *journal, const struct dgr_run *run, int status)
{
	struct ledger *ledger = &journal->writer.ledger;
	/* A caller who was told of orphans expects to resume, however well they have ended. */
	bool succeeded = status == 0 && !(load(&run->stop, relaxed) & STOP_FROZEN);

	if (succeeded && !(journal->flags & DGR_JOURNAL_PARTIAL) && !journal_state(run)->stays_open)
		ledger_clear(ledger);
	else
		ledger->run_ended = ++ledger->clock;
	writer_keep_error(&journal->writer, format_add_run(&journal->writer.gathering, ledger));
}

static void queue_conclusion(struct commit *commit, struct io *io)
{
	run_queue_step(worker_of(io), container_of(commit, struct journal_state, commit)->run,
		       STEP_CONCLUDE);
}

static bool finish(struct runner *runner, struct dgr_run *run, int status)
{
	struct journal_state *state = journal_state(run);
	bool waits = false;

	if (!state)
		return true;

	struct writer *writer = lock_writer(run);

	if (!status && has_failure_to_repeat(run))
		journal_state(run->root)->stays_open = true;
	scope_close(&state->scope);
	state->run = run;
	state->status = status;
	if (!run->parent && !(run->flags & DGR_RUN_DRY)) {
		end_run(journal_of(run), run, status);
		state->commit.done = queue_conclusion;
		waits = writer_commit(writer, &runner->worker.io, &state->commit);
	}
	pthread_mutex_unlock(&writer->lock);
	return !waits;
}

static int detach(struct dgr_run *run)
{
	struct journal_state *state = journal_state(run);
	int status = state ? state->status : run_status(run);
	bool stopped_first = status && load(&run->cause, relaxed);

	if (state && state->commit.error && !stopped_first)
		status = state->commit.error;
	free(state);
	run->detail->journal_data = NULL;
	/* Now, so that whoever hears of the end can use the journal, or open it, at once. */
	if (!run->parent)
		journal_unclaim(journal_of(run));
	return status;
}

const struct journal_hooks journal_hooks = { attach, admit, begin, end, finish, detach };
