/*
 * The order of one key's items: one is current and the rest wait behind it.
 *
 * A current item goes through stages: its preparation, its work and, if it asks for a retry, a
 * delay. Each is a run, and ends with one message to the shard, which key_continue() takes up. Work
 * with no run sends that message too, so nothing recurses on the length of a key's queue.
 *
 * All of this is called by the pump, but for the callbacks of the runs and dgr_item_retry().
 */
#include "base/opts.h"
#include "executor/executor.h"
#include "inbox/inbox.h"
#include "run/memory.h"
#include <dagring/overload.h>

static struct item *item_of(struct dgr_item *view)
{
	return container_of(view, struct item, view);
}

static void tell_outcome(struct item *item, struct dgr_run *run, int status)
{
	const struct dgr_inbox_opts *opts = &item->shard->inbox->opts;

	item->succeeded |= status == 0;
	if (opts->outcome)
		opts->outcome(&item->view, run, status, opts->arg);
}

static void release(struct item *item)
{
	struct shard *shard = item->shard;
	const struct dgr_inbox_opts *opts = &shard->inbox->opts;

	if (item->request == REQUEST_POST)
		count_up(&shard->released, 1);
	if (opts->release)
		opts->release(&item->view, opts->arg);
}

/* Be done with an item that never had its turn. */
void item_give_up(struct item *item, int status)
{
	tell_outcome(item, NULL, status);
	release(item);
	free(item);
}

void item_interrupt(struct item *item)
{
	dgr_run_cancel(item->run);
}

static void work_done(struct dgr_run *run, int status, void *item)
{
	tell_outcome(item, run, status);
}

static void step_done(struct dgr_run *run, int status, void *context)
{
	struct item *item = context;

	/* If the step was canceled, obstacle() or a waiting item says why. */
	item->step_error = status ? (int)dgr_run_result(run, 0) : 0;
}

/* The key goes on from here, not from work_done(), when orphans may still hold its journal. */
static void run_released(void *item)
{
	shard_send_ended(item);
}

static int start_run(struct item *item, const struct dgr_graph *graph, struct dgr_run_opts *opts)
{
	struct shard *shard = item->shard;

	opts->sz = sizeof(*opts);
	opts->context = item;
	opts->release = run_released;
	return executor_start_kept(shard->inbox->executor, graph, opts, &item->run);
}

int dgr_item_run(struct dgr_item *view, const struct dgr_graph *graph,
		 const struct dgr_run_opts *given)
{
	struct dgr_run_opts opts;
	int err = opts_import(&opts, sizeof(opts), given);

	if (err)
		return err;
	if (!view || opts.done || opts.release || opts.context)
		return -EINVAL;

	struct item *item = item_of(view);

	if (!item->starting || item->run)
		return -EINVAL;
	if (!opts.data)
		opts.data = view;
	if (view->kind == DGR_ITEM_RESUME)
		opts.flags |= DGR_RUN_RESUME;
	opts.done = work_done;
	return start_run(item, graph, &opts);
}

/* Why an item may not start, or 0. Relaxed: the pump looks again before it acts on a retry. */
static int obstacle(const struct item *item)
{
	const struct dgr_inbox *inbox = item->shard->inbox;

	/* A closing executor may cancel an item's run before it cancels the inbox's life. */
	if (inbox_phase(inbox) == PHASE_STOPPING || engine_is_closing(inbox->executor->engine))
		return -ESHUTDOWN;
	return load(&item->canceled, relaxed) ? -ECANCELED : 0;
}

int dgr_item_retry(struct dgr_item *view, uint64_t delay_ns)
{
	if (!view)
		return -EINVAL;

	struct item *item = item_of(view);

	if (item->stage != STAGE_WORK || obstacle(item))
		return -ECANCELED;
	item->retry = true;
	item->delay_ns = delay_ns;
	return 0;
}

static int64_t prepare(struct dgr_task *task, void *arg)
{
	struct item *item = arg;
	const struct dgr_inbox_opts *opts = &item->shard->inbox->opts;

	(void)task;
	return opts->prepare(&item->view, opts->arg);
}

int64_t item_step(struct dgr_task *task, void *arg)
{
	struct item *item = dgr_task_data(task);

	(void)arg;
	if (item->stage != STAGE_DELAY)
		return dgr_task_blocking(task, prepare, item);
	dgr_task_until_shutdown(task);
	return dgr_task_sleep(task, item->delay_ns);
}

static int start_step(struct item *item, enum stage stage)
{
	item->stage = (uint8_t)stage;
	return start_run(item, item->shard->inbox->step_graph,
			 &(struct dgr_run_opts){ .data = item, .done = step_done });
}

/* Call the start callback, unless @status is already an error. */
static void start_work(struct item *item, int status)
{
	const struct dgr_inbox_opts *opts = &item->shard->inbox->opts;

	item->stage = STAGE_WORK;
	item->starting = true;
	status = obstacle(item) ?: status ?: opts->start(&item->view, opts->arg);
	item->starting = false;
	if (!item->run) {
		tell_outcome(item, NULL, status);
		shard_send_ended(item);
	}
}

static void attempt(struct item *item)
{
	int err = obstacle(item);

	item->retry = false;
	item->view.attempts += !err;
	if (!err && item->shard->inbox->opts.prepare) {
		err = start_step(item, STAGE_PREPARE);
		if (!err)
			return;
	}
	start_work(item, err);
}

/* The current item of @item's key, or NULL. */
struct item *key_current(const struct item *item)
{
	for_each_match(node, &item->shard->table, item->node.hash) {
		struct item *current = container_of(node, struct item, node);

		if (current->view.key_size == item->view.key_size &&
		    memcmp(current->key, item->key, item->view.key_size) == 0)
			return current;
	}
	return NULL;
}

/* Make @item current for a key that has none. */
void key_begin(struct item *item)
{
	hash_add(&item->shard->table, &item->node);
	attempt(item);
}

static bool replaces(const struct item *item, const struct item *last)
{
	return (item->shard->inbox->opts.flags & DGR_INBOX_COALESCE) && last && !last->covered &&
	       last->view.kind == DGR_ITEM_UPDATE && item->view.kind == DGR_ITEM_UPDATE;
}

void key_queue(struct item *current, struct item *item)
{
	struct item *last = current->waiting;

	if (replaces(item, last)) {
		/* The caller has seen neither, so they can trade contents rather than places. */
		struct dgr_item old = last->view;

		last->view.version = item->view.version;
		last->view.payload = item->view.payload;
		item->view.version = old.version;
		item->view.payload = old.payload;
		item_give_up(item, DGR_SUPERSEDED);
		return;
	}
	item->next = item;
	if (last)
		item_push(&last->next, item);
	current->waiting = item;
	if (current->stage == STAGE_DELAY)
		item_interrupt(current);
}

/* Take the first item out of the circular list whose last is *@waiting. */
static struct item *dequeue(struct item **waiting)
{
	struct item *last = *waiting;

	if (last && last->next != last)
		return item_pop(&last->next);
	*waiting = NULL;
	return last;
}

void key_admit(struct item *item)
{
	struct item *current = key_current(item);

	if (current)
		key_queue(current, item);
	else
		key_begin(item);
}

void key_cancel(struct item *request)
{
	struct item *current = key_current(request);

	if (current) {
		store(&current->canceled, true, relaxed);
		item_interrupt(current);
	}
	free(request);
}

/* Release a current item, and give the next one its turn. */
static void retire(struct item *item)
{
	struct shard *shard = item->shard;

	release(item);
	if (shard->recovering) {
		item->settled = true;
		item_push(&shard->settled, item);
		return;
	}

	struct item *next = dequeue(&item->waiting);

	while (next && next->covered && item->request == REQUEST_RECOVER && item->succeeded) {
		item_give_up(next, DGR_DROPPED);
		next = dequeue(&item->waiting);
	}
	hash_remove(&shard->table, &item->node);
	if (next) {
		next->waiting = item->waiting;
		key_begin(next);
	}
	free(item);
}

/* Begin the delay before a retry or, after it, the attempt. Return: 0, or why not. */
static int pursue_retry(struct item *item)
{
	int err = obstacle(item);

	if (err)
		return err;
	if (item->waiting)
		return DGR_SUPERSEDED;
	if (item->stage == STAGE_WORK)
		return start_step(item, STAGE_DELAY);
	err = item->step_error;
	if (!err)
		attempt(item);
	return err;
}

/* A current item's stage is over. */
void key_continue(struct item *item)
{
	run_unref(item->run);
	item->run = NULL;
	if (item->stage == STAGE_PREPARE) {
		start_work(item, item->step_error);
		return;
	}

	int err = 0;

	if (item->retry && !(err = pursue_retry(item)))
		return;
	/* From here on, dgr_item_retry() refuses. */
	item->stage = STAGE_NONE;
	if (err)
		tell_outcome(item, NULL, err);
	retire(item);
}
