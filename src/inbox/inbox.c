/*
 * An inbox's public calls, and its life.
 *
 * Two runs that only wait tie an inbox to its executor. Canceling the life run stops the inbox,
 * whether dgr_inbox_free() or dgr_executor_free() does that. The end run is what a caller waits
 * for, so waiting also works for the owner of an embedded executor. In a shutdown, the life run
 * drains the inbox, and ends once that has closed.
 */
#include "inbox/inbox.h"

#include "base/opts.h"
#include "run/external.h"
#include <sys/random.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define DEFAULT_CAPACITY 65536
#define KNOWN_FLAGS (DGR_INBOX_COALESCE | DGR_INBOX_RECOVER | DGR_INBOX_ORDERED)

/* Release: see inbox_phase(). */
static void advance(struct dgr_inbox *inbox, enum phase to)
{
	enum phase from = inbox_phase(inbox);

	while (from < to && !compare_exchange(&inbox->phase, &from, to, release, relaxed))
		;
}

static void advance_and_wake(struct dgr_inbox *inbox, enum phase to)
{
	advance(inbox, to);
	for (uint32_t i = 0; i < inbox->shard_count; i++)
		shard_wake(&inbox->shards[i]);
}

static void life_done(struct dgr_run *run, int status, void *data)
{
	struct dgr_inbox *inbox = data;

	(void)run;
	(void)status;
	advance(inbox, PHASE_STOPPING);
	for (uint32_t i = 0; i < inbox->shard_count; i++)
		shard_wake_here(&inbox->shards[i]);
	inbox_unref(inbox);
}

/*
 * The executor is shutting down, so drain. An inbox in recovery stops instead: draining would
 * replay the held items, although the caller may not have declared every key yet.
 */
static int64_t shut_down(struct dgr_task *task, void *arg)
{
	struct dgr_inbox *inbox = dgr_task_data(task);

	(void)arg;
	if (inbox_phase(inbox) == PHASE_RECOVERING)
		dgr_run_cancel(dgr_task_run(task));
	else
		advance_and_wake(inbox, PHASE_DRAINING);
	return 0;
}

/* Add an action that first waits for @event, if there is one. */
static int add_action(struct dgr_graph *graph, const char *name, dgr_action_fn *fn,
		      const char *event)
{
	int action = dgr_graph_add(graph, name, fn, NULL);

	if (action < 0 || !event)
		return MIN(action, 0);
	return dgr_graph_set_external(graph, event) ?: dgr_graph_want(graph, action, event);
}

/* Make a sealed graph with one action, as add_action() does. With @drains, add shut_down() too. */
static int graph_of(const char *name, dgr_action_fn *fn, const char *event, bool drains,
		    struct dgr_graph **out)
{
	int err = dgr_graph_new(out);

	err = err ?: dgr_graph_set_name(*out, name);
	err = err ?: add_action(*out, name, fn, event);
	if (drains)
		err = err ?: add_action(*out, "shutdown", shut_down, SHUTDOWN_EVENT);
	return err ?: dgr_graph_seal(*out);
}

/* The life run starts last: from then on the inbox may be stopped. */
static int start_waiting(struct dgr_inbox *inbox)
{
	struct dgr_run_opts life = { .sz = sizeof(life), .data = inbox, .done = life_done };
	struct dgr_graph *end_graph = NULL, *life_graph = NULL;
	int err = graph_of("inbox", NULL, CLOSED_EVENT, false, &end_graph);

	err = err ?: graph_of("inbox", NULL, CLOSED_EVENT, true, &life_graph);
	err = err ?: dgr_run_start(inbox->executor, end_graph, NULL, &inbox->end);
	err = err ?: dgr_run_start(inbox->executor, life_graph, &life, &inbox->life);
	dgr_graph_free(end_graph);
	dgr_graph_free(life_graph);
	return err;
}

static int set_up(struct dgr_inbox *inbox)
{
	/* Keys come from outside, so nobody must be able to foresee which ones collide. */
	if (getrandom(inbox->secret, sizeof(inbox->secret), GRND_INSECURE) < 0)
		return -errno;
	for (uint32_t i = 0; i < inbox->shard_count; i++)
		shard_init(&inbox->shards[i], inbox);
	return graph_of("inbox step", item_step, NULL, false, &inbox->step_graph)
		       ?: start_waiting(inbox);
}

int dgr_inbox_new(struct dgr_executor *executor, const struct dgr_inbox_opts *given,
		  struct dgr_inbox **out)
{
	struct dgr_counters counters = { .sz = sizeof(counters) };
	struct dgr_inbox_opts opts;
	int err = opts_import(&opts, sizeof(opts), given);

	err = err ?: dgr_executor_counters(executor, &counters);
	if (err)
		return err;
	if (!out || !opts.start || (opts.flags & ~KNOWN_FLAGS))
		return -EINVAL;

	/* A pump keeps ahead of two workers unless their runs are too short to be worth sharing. */
	uint32_t shards = (uint32_t)(counters.workers + 1) / 2;
	struct dgr_inbox *inbox = calloc_aligned(sizeof(*inbox) + shards * sizeof(struct shard));

	if (!inbox)
		return -ENOMEM;
	opts.capacity = opts.capacity ?: DEFAULT_CAPACITY;
	inbox->opts = opts;
	inbox->executor = executor;
	inbox->shard_count = shards;
	atomic_init(&inbox->phase, opts.flags & DGR_INBOX_RECOVER ? PHASE_RECOVERING : PHASE_OPEN);
	atomic_init(&inbox->open_shards, shards);
	atomic_init(&inbox->refs, 3);
	err = set_up(inbox);
	if (err)
		inbox_destroy(inbox);
	else
		*out = inbox;
	return err;
}

void dgr_inbox_free(struct dgr_inbox *inbox)
{
	if (!inbox)
		return;
	advance(inbox, PHASE_STOPPING);
	dgr_run_cancel(inbox->life);
	dgr_run_wait(inbox->life);
	dgr_run_wait(inbox->end);
	inbox_unref(inbox);
}

/*
 * Take room for one item. The shards' counts are only read when the inbox seems full, so posters
 * and workers rarely share a cache line. Relaxed: counts publish nothing; a stale limit is lower.
 */
static bool reserve(struct dgr_inbox *inbox)
{
	uint64_t posted = load(&inbox->posted, relaxed);
	uint64_t limit = load(&inbox->post_limit, relaxed);

	do {
		if (posted < limit)
			continue;
		limit = inbox->opts.capacity;
		for (uint32_t i = 0; i < inbox->shard_count; i++)
			limit += load(&inbox->shards[i].released, relaxed);
		if (posted >= limit)
			return false;
		store(&inbox->post_limit, limit, relaxed);
	} while (!compare_exchange(&inbox->posted, &posted, posted + 1, relaxed, relaxed));
	return true;
}

static int send_item(struct dgr_inbox *inbox, enum request request, const struct dgr_item *view)
{
	struct item *item = malloc(sizeof(*item) + view->key_size + 1);

	if (!item)
		return -ENOMEM;

	uint64_t hash = XXH3_64bits_withSecret(view->key, view->key_size, inbox->secret,
					       sizeof(inbox->secret));
	struct shard *shard = &inbox->shards[((hash >> 32) * inbox->shard_count) >> 32];

	*item = (struct item){ .view = *view,
			       .shard = shard,
			       .node.hash = hash,
			       .request = (uint8_t)request,
			       .early = inbox_phase(inbox) == PHASE_RECOVERING };
	item->view.key = item->key;
	if (view->key_size)
		memcpy(item->key, view->key, view->key_size);
	item->key[view->key_size] = '\0';

	int err = shard_send(shard, item);

	if (err)
		free(item);
	return err;
}

/* Check the arguments of a call that is allowed in every phase up to and including @last. */
static int check(const struct dgr_inbox *inbox, const void *key, size_t key_size, enum phase last)
{
	if (!inbox || (!key && key_size))
		return -EINVAL;
	if (key_size > DGR_MAX_KEY_SIZE)
		return -E2BIG;
	if (dgr_run_poll(inbox->end) == -ECHILD)
		return -ECHILD;

	enum phase phase = inbox_phase(inbox);

	if (phase <= last)
		return 0;
	return phase == PHASE_OPEN ? -EINVAL : -ESHUTDOWN;
}

int dgr_inbox_post(struct dgr_inbox *inbox, const void *key, size_t key_size, uint64_t version,
		   enum dgr_item_kind kind, void *payload)
{
	struct dgr_item view = { key, key_size, version, payload, kind, 0 };
	int err = (unsigned)kind > DGR_ITEM_DELETE ? -EINVAL
						   : check(inbox, key, key_size, PHASE_OPEN);

	if (err)
		return err;
	if (!reserve(inbox))
		return -EAGAIN;
	err = send_item(inbox, REQUEST_POST, &view);
	if (err)
		fetch(sub, &inbox->posted, 1, relaxed);
	return err;
}

int dgr_inbox_cancel(struct dgr_inbox *inbox, const void *key, size_t key_size)
{
	struct dgr_item view = { .key = key, .key_size = key_size };

	return check(inbox, key, key_size, PHASE_DRAINING)
		       ?: send_item(inbox, REQUEST_CANCEL, &view);
}

int dgr_inbox_recover(struct dgr_inbox *inbox, const void *key, size_t key_size, uint64_t version,
		      void *payload)
{
	struct dgr_item view = { key, key_size, version, payload, DGR_ITEM_RESUME, 0 };

	return check(inbox, key, key_size, PHASE_RECOVERING)
		       ?: send_item(inbox, REQUEST_RECOVER, &view);
}

int dgr_inbox_terminate(struct dgr_inbox *inbox, const void *key, size_t key_size)
{
	struct dgr_item view = { .key = key, .key_size = key_size };

	return check(inbox, key, key_size, PHASE_RECOVERING)
		       ?: send_item(inbox, REQUEST_TERMINATE, &view);
}

static int enter_phase(struct dgr_inbox *inbox, enum phase phase)
{
	int err = check(inbox, NULL, 0, PHASE_STOPPING);

	if (!err)
		advance_and_wake(inbox, phase);
	return err;
}

int dgr_inbox_end_recovery(struct dgr_inbox *inbox)
{
	return enter_phase(inbox, PHASE_OPEN);
}

int dgr_inbox_drain(struct dgr_inbox *inbox)
{
	int err = enter_phase(inbox, PHASE_DRAINING) ?: dgr_run_wait(inbox->end);

	/* The end run's one action does nothing, so it does not matter if it failed for lack of
	 * memory. */
	if (err == DGR_FAILED)
		return 0;
	return err == -ECANCELED ? -ESHUTDOWN : err;
}
