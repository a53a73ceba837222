/*
 * Seeded streams from several threads, checked against a plain model.
 *
 * Each poster owns its keys, so the order of a key's items is known. Timing decides which updates
 * are replaced and what a cancel hits, so the model says which fates are allowed; for recovery it
 * says exactly which items are dropped. DGR_TEST_SEED repeats one seed.
 */
#include "support/test.h"

#include <pthread.h>

#define SEEDS 6
#define POSTERS 3
#define KEYS 40 /* for each poster */
#define NOTES 1500
#define HELD 150 /* of those, in recovery */
#define VERSIONS 4

enum listing { UNLISTED, RECOVERED, RECOVERY_FAILS, TERMINATED };

struct note {
	struct key *key;
	struct note *next; /* for the same key */
	int number;	   /* within the key, from 1; a resume item's is 0 */
	enum dgr_item_kind kind;
	uint64_t version;
	uint32_t failures; /* before it succeeds */
	bool sleeps, retries, must_drop;
	int status, runs, releases;
	int outcomes_due;
};

/* Plain fields that callbacks write: under TSan they show that one item follows another. */
struct key {
	int id;
	enum listing listing;
	struct note resume, *first, *last;
	bool is_canceled;
	struct note *current;
	int last_started;
};

struct poster {
	struct world *world;
	unsigned seed;
	struct key keys[KEYS];
	struct note notes[NOTES];
};

struct world {
	struct dgr_inbox *inbox;
	struct dgr_graph *graph;
	uint32_t flags;
	atomic_int listed, finished, faults;
	struct poster posters[POSTERS];
};

#define expect(world, condition)                                                                   \
	do {                                                                                       \
		if (!(condition) && (world)->faults++ < 10)                                        \
			fprintf(stderr, "line %d: %s\n", __LINE__, #condition);                    \
	} while (0)

static int64_t work(struct dgr_task *task, void *arg)
{
	const struct dgr_item *item = dgr_task_data(task);
	struct note *note = item->payload;

	(void)arg;
	note->runs++;
	if (item->attempts <= note->failures)
		return -EIO;
	return note->sleeps ? dgr_task_sleep(task, 20 * DGR_US) : 0;
}

static int start(struct dgr_item *item, void *arg)
{
	struct world *world = arg;
	struct note *note = item->payload;
	struct key *key = note->key;

	expect(world, memcmp(item->key, &key->id, sizeof(key->id)) == 0);
	expect(world, item->kind == note->kind && item->version == note->version);
	if (key->current != note)
		expect(world, !key->current && note->number > key->last_started);
	key->current = note;
	key->last_started = note->number;
	return dgr_item_run(item, world->graph, NULL);
}

static int prepare(struct dgr_item *item, void *world)
{
	expect((struct world *)world, ((struct note *)item->payload)->outcomes_due == 1);
	return 0;
}

static void outcome(struct dgr_item *item, struct dgr_run *run, int status, void *arg)
{
	struct world *world = arg;
	struct note *note = item->payload;

	(void)run;
	expect(world, note->outcomes_due-- == 1 && !note->releases);
	note->status = status;
	if (status && note->retries && dgr_item_retry(item, 50 * DGR_US * note->sleeps) == 0)
		note->outcomes_due++;
}

static void release(struct dgr_item *item, void *arg)
{
	struct world *world = arg;
	struct note *note = item->payload;

	expect(world, note->outcomes_due == 0);
	note->releases++;
	if (item->attempts)
		note->key->current = NULL;
}

static bool one_in(struct poster *poster, int n)
{
	return rand_r(&poster->seed) % n == 0;
}

static void post(struct poster *poster, struct note *note)
{
	struct key *key = &poster->keys[rand_r(&poster->seed) % (one_in(poster, 2) ? KEYS : 3)];
	int err;

	*note = (struct note){ .key = key,
			       .number = key->last ? key->last->number + 1 : 1,
			       .outcomes_due = 1 };
	note->kind = one_in(poster, 2) ? DGR_ITEM_UPDATE : rand_r(&poster->seed) % 3;
	note->version = rand_r(&poster->seed) % VERSIONS;
	note->failures = one_in(poster, 6) ? 2 : 0;
	note->sleeps = one_in(poster, 8);
	note->retries = one_in(poster, 2);
	*(key->last ? &key->last->next : &key->first) = note;
	key->last = note;
	while ((err = dgr_inbox_post(poster->world->inbox, &key->id, sizeof(key->id), note->version,
				     note->kind, note)) == -EAGAIN)
		nap(20 * DGR_US);
	expect(poster->world, err == 0);
}

static void list(struct poster *poster, struct key *key)
{
	struct world *world = poster->world;

	key->listing = rand_r(&poster->seed) % 4;
	key->resume = (struct note){ .key = key, .kind = DGR_ITEM_RESUME, .outcomes_due = 1 };
	key->resume.version = rand_r(&poster->seed) % VERSIONS;
	key->resume.failures = key->listing == RECOVERY_FAILS;
	key->resume.sleeps = one_in(poster, 2);
	if (key->listing == TERMINATED)
		expect(world, dgr_inbox_terminate(world->inbox, &key->id, sizeof(key->id)) == 0);
	else if (key->listing != UNLISTED)
		expect(world, dgr_inbox_recover(world->inbox, &key->id, sizeof(key->id),
						key->resume.version, &key->resume) == 0);
}

/* The model of recovery, for a key whose notes so far are all held. */
static void foresee_drops(struct key *key)
{
	int through = 0;

	for (struct note *note = key->first; note; note = note->next)
		if (key->listing == TERMINATED ||
		    (key->listing == RECOVERED && note->kind != DGR_ITEM_DELETE &&
		     note->version == key->resume.version))
			through = note->number;
	for (struct note *note = key->first; note; note = note->next)
		note->must_drop = note->number <= through;
}

static void *run_poster(void *arg)
{
	struct poster *poster = arg;
	struct world *world = poster->world;
	int sent = 0;

	if (world->flags & DGR_INBOX_RECOVER) {
		for (; sent < HELD; sent++) {
			post(poster, &poster->notes[sent]);
			if (sent % 3 == 0 && sent / 3 < KEYS)
				list(poster, &poster->keys[sent / 3]);
		}
		for (int i = 0; i < KEYS; i++)
			foresee_drops(&poster->keys[i]);
		meet(&world->listed, POSTERS);
		expect(world, dgr_inbox_end_recovery(world->inbox) == 0);
	}
	for (; sent < NOTES; sent++) {
		struct key *key = &poster->keys[rand_r(&poster->seed) % KEYS];

		post(poster, &poster->notes[sent]);
		/* A canceled resume would make the drops a matter of timing. */
		if (key->id % 4 == 0 && key->listing != RECOVERED) {
			key->is_canceled = true;
			expect(world,
			       dgr_inbox_cancel(world->inbox, &key->id, sizeof(key->id)) == 0);
		}
		if (one_in(poster, 100))
			nap(200 * DGR_US); /* so that shards fall idle too */
	}
	world->finished++;
	return NULL;
}

static bool fate_is_allowed(const struct world *world, const struct note *note)
{
	if (note->must_drop || note->status == DGR_DROPPED)
		return note->must_drop && note->status == DGR_DROPPED && !note->runs;
	switch (note->status) {
	case 0:
		return note->runs == (int)note->failures + 1;
	case DGR_FAILED:
		return note->failures && (note->retries ? note->key->is_canceled : note->runs == 1);
	case -ECANCELED:
		return note->key->is_canceled;
	case DGR_SUPERSEDED:
		if (!note->next)
			return false;
		if (note->runs)
			return note->retries && note->failures;
		return (world->flags & DGR_INBOX_COALESCE) && note->kind == DGR_ITEM_UPDATE &&
		       note->next->kind == DGR_ITEM_UPDATE;
	default:
		return false;
	}
}

static void check_poster(struct world *world, const struct poster *poster)
{
	for (const struct note *note = poster->notes; note < poster->notes + NOTES; note++)
		expect(world, note->releases == 1 && fate_is_allowed(world, note));
	for (const struct key *key = poster->keys; key < poster->keys + KEYS; key++)
		if (key->listing == RECOVERED || key->listing == RECOVERY_FAILS)
			expect(world,
			       key->resume.releases == 1 && fate_is_allowed(world, &key->resume));
}

static void try_seed(struct dgr_executor *executor, unsigned seed)
{
	struct world *world = calloc(1, sizeof(*world));
	pthread_t threads[POSTERS];

	assert_non_null(world);
	world->flags = seed % 4;
	world->graph = graph_of(1, work, NULL);
	assert_ok(dgr_graph_seal(world->graph));
	assert_ok(dgr_inbox_new(
		executor,
		OPTS(inbox, .capacity = world->flags & DGR_INBOX_RECOVER ? POSTERS * HELD : 32,
		     .flags = world->flags, .prepare = seed % 3 ? NULL : prepare, .start = start,
		     .outcome = outcome, .release = release, .arg = world),
		&world->inbox));
	for (int i = 0; i < POSTERS; i++) {
		struct poster *poster = &world->posters[i];

		poster->world = world;
		poster->seed = seed * POSTERS + i;
		for (int k = 0; k < KEYS; k++)
			poster->keys[k] = (struct key){ .id = i * KEYS + k, .last_started = -1 };
		assert_ok(pthread_create(&threads[i], NULL, run_poster, poster));
	}
	pump_until(executor, world->finished == POSTERS);
	assert_ok(dgr_inbox_drain(world->inbox));
	for (int i = 0; i < POSTERS; i++) {
		assert_ok(pthread_join(threads[i], NULL));
		check_poster(world, &world->posters[i]);
	}

	int faults = world->faults;

	dgr_inbox_free(world->inbox);
	dgr_graph_free(world->graph);
	free(world);
	if (faults)
		fail_msg("seed %u: %d faults", seed, faults);
}

static void test_streams_match_the_model(void **state)
{
	const char *chosen = getenv("DGR_TEST_SEED");

	for (unsigned seed = 0; seed < (chosen ? 1 : SEEDS); seed++)
		try_seed(*state, chosen ? strtoul(chosen, NULL, 10) : seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = { IN_EACH_MODE(test_streams_match_the_model) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
