/*
 * Keyed items from several threads: the inbox, and a mutex, a map and a thread pool that keep the
 * same promises. The pool calls the handler directly, where the inbox starts a run for it.
 */
#include "bench.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { KEYS = 100000, POSTERS = 4, ITEMS = 400000, CAPACITY = 65536, KEY_SIZE = 16 };

/* A small part of the time that a full inbox takes to empty. */
enum { FULL_WAIT_US = 500 };

typedef int post_fn(const void *key, uint64_t version, void *payload);

/* Each poster has a share of the keys, so an item's version can be its place within its key. */
static uint32_t posted[KEYS], handled[KEYS];
static bool checking;
static post_fn *post;

static void handle(uint64_t version, void *payload)
{
	if (checking && (*(uint32_t *)payload)++ != version)
		bench_fail("an item came out of order");
}

static void *post_share(void *share)
{
	uint64_t random = (uintptr_t)share + 1;

	for (int i = 0; i < ITEMS / POSTERS; i++) {
		size_t key = (uintptr_t)share * (KEYS / POSTERS) +
			     next_random(&random) % (KEYS / POSTERS);
		uint32_t version = checking ? posted[key]++ : 0;
		uint64_t name[KEY_SIZE / sizeof(uint64_t)] = { key, ~key };
		int err;

		while ((err = post(name, version, &handled[key])) == -EAGAIN)
			usleep(FULL_WAIT_US);
		must(err);
	}
	return NULL;
}

static void post_all(post_fn *fn)
{
	pthread_t threads[POSTERS];

	post = fn;
	for (uintptr_t i = 0; i < POSTERS; i++)
		must(-pthread_create(&threads[i], NULL, post_share, (void *)i));
	for (int i = 0; i < POSTERS; i++)
		pthread_join(threads[i], NULL);
}

static void measure(void (*pass)(int threads), int threads)
{
	checking = true;
	pass(threads);
	checking = false;
	if (memcmp(posted, handled, sizeof(posted)) != 0)
		bench_fail("an item was lost");
	while (trial_next(ITEMS))
		pass(threads);
}

/* The inbox. */

static struct dgr_executor *executor;
static struct dgr_graph *graph;
static struct dgr_inbox *inbox;

static int64_t handle_item(struct dgr_task *task, void *arg)
{
	const struct dgr_item *item = dgr_task_data(task);

	(void)arg;
	handle(item->version, item->payload);
	return 0;
}

static int start(struct dgr_item *item, void *arg)
{
	(void)arg;
	return dgr_item_run(item, graph, NULL);
}

static int inbox_post(const void *key, uint64_t version, void *payload)
{
	return dgr_inbox_post(inbox, key, KEY_SIZE, version, DGR_ITEM_UPDATE, payload);
}

static void set_up(int workers)
{
	executor = bench_executor(workers);
	must(dgr_graph_new(&graph));
	must(dgr_graph_add(graph, NULL, handle_item, NULL));
}

static void inbox_pass(int workers)
{
	struct dgr_inbox_opts opts = { .sz = sizeof(opts), .capacity = CAPACITY, .start = start };

	(void)workers;
	must(dgr_inbox_new(executor, &opts, &inbox));
	post_all(inbox_post);
	must(dgr_inbox_drain(inbox));
	dgr_inbox_free(inbox);
}

static void with_inbox(const struct contender *self, const void *work)
{
	(void)work;
	set_up(self->n);
	must(dgr_graph_seal(graph));
	measure(inbox_pass, self->n);
}

/* The pool. As in the inbox, a key's first item stands for it in the map: one allocation each. */

struct entry {
	struct entry *next;	    /* among the ready, or behind its key's first */
	struct entry *chain;	    /* in a bucket */
	struct entry *first, *last; /* that wait behind it */
	uint64_t hash, version;
	void *payload;
	char key[KEY_SIZE];
};

static struct {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	struct entry *first, *last; /* ready */
	int count, sleepers;
	bool closing;
	struct entry *buckets[2 * CAPACITY];
} pool = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

static void append(struct entry **first, struct entry **last, struct entry *entry)
{
	entry->next = NULL;
	*(*first ? &(*last)->next : first) = entry;
	*last = entry;
}

static struct entry **place_of(const struct entry *entry)
{
	struct entry **link = &pool.buckets[entry->hash % COUNT_OF(pool.buckets)];

	while (*link &&
	       ((*link)->hash != entry->hash || memcmp((*link)->key, entry->key, KEY_SIZE) != 0))
		link = &(*link)->chain;
	return link;
}

static int pool_post(const void *key, uint64_t version, void *payload)
{
	struct entry *entry = malloc(sizeof(*entry));
	bool wake = false;

	if (!entry)
		return -ENOMEM;
	*entry = (struct entry){ .hash = XXH3_64bits_withSeed(key, KEY_SIZE, (uintptr_t)&pool),
				 .version = version,
				 .payload = payload };
	memcpy(entry->key, key, KEY_SIZE);
	pthread_mutex_lock(&pool.lock);
	if (pool.count == CAPACITY) {
		pthread_mutex_unlock(&pool.lock);
		free(entry);
		return -EAGAIN;
	}

	struct entry **place = place_of(entry);

	pool.count++;
	if (*place) {
		append(&(*place)->first, &(*place)->last, entry);
	} else {
		*place = entry;
		append(&pool.first, &pool.last, entry);
		wake = pool.sleepers > 0;
	}
	pthread_mutex_unlock(&pool.lock);
	if (wake)
		pthread_cond_signal(&pool.has_work);
	return 0;
}

static void pass_key_on(struct entry *done)
{
	struct entry *next = done->first;

	pool.count--;
	*place_of(done) = next ?: done->chain;
	if (next) {
		next->chain = done->chain;
		next->first = next->next;
		next->last = done->last;
		append(&pool.first, &pool.last, next);
	}
}

/* One turn at the lock ends an item and takes the next. */
static void *pool_thread(void *unused)
{
	for (struct entry *done = NULL, *entry;; done = entry) {
		pthread_mutex_lock(&pool.lock);
		if (done)
			pass_key_on(done);
		while (!pool.first && !pool.closing) {
			pool.sleepers++;
			pthread_cond_wait(&pool.has_work, &pool.lock);
			pool.sleepers--;
		}
		entry = pool.first;
		if (entry)
			pool.first = entry->next;
		pthread_mutex_unlock(&pool.lock);
		free(done);
		if (!entry)
			return unused;
		handle(entry->version, entry->payload);
	}
}

static void pool_pass(int count)
{
	pthread_t threads[count];

	pool.closing = false;
	for (int i = 0; i < count; i++)
		must(-pthread_create(&threads[i], NULL, pool_thread, NULL));
	post_all(pool_post);
	pthread_mutex_lock(&pool.lock);
	pool.closing = true;
	pthread_mutex_unlock(&pool.lock);
	pthread_cond_broadcast(&pool.has_work);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void with_pool(const struct contender *self, const void *work)
{
	(void)work;
	measure(pool_pass, self->n);
}

/* Memory: every key has a run that waits, and then none has. */

static atomic_int starts, releases;

static int start_and_count(struct dgr_item *item, void *arg)
{
	starts++;
	return start(item, arg);
}

static void count_release(struct dgr_item *item, void *arg)
{
	(void)item;
	(void)arg;
	releases++;
}

static void await_all_keys(atomic_int *count)
{
	while (*count < KEYS)
		usleep(FULL_WAIT_US);
	*count = 0;
}

static void burst(const struct contender *self, const void *work)
{
	struct dgr_inbox_opts opts = { .sz = sizeof(opts),
				       .capacity = KEYS,
				       .start = start_and_count,
				       .release = count_release };
	double before;

	(void)work;
	set_up(2);
	must(dgr_graph_set_external(graph, "never"));
	must(dgr_graph_want(graph, 0, "never"));
	must(dgr_graph_seal(graph));
	must(dgr_inbox_new(executor, &opts, &inbox));
	before = resident_bytes();
	while (trial_turn()) {
		for (int key = 0; key < KEYS; key++)
			must(dgr_inbox_post(inbox, &key, sizeof(key), 0, DGR_ITEM_ADD, NULL));
		await_all_keys(&starts);

		double busy = resident_bytes();

		for (int key = 0; key < KEYS; key++)
			must(dgr_inbox_cancel(inbox, &key, sizeof(key)));
		await_all_keys(&releases);
		trial_record(METRIC_MEMORY, ((self->n ? busy : resident_bytes()) - before) / KEYS);
	}
}

BENCH_ROW(inbox, 600, "Items for 100,000 keys from four threads, in order for each key")
{
	static const struct contender contenders[] = {
		{ "dagring/1", ROLE_DAGRING, with_inbox, 1 },
		{ "dagring/2", ROLE_DAGRING, with_inbox, 2 },
		{ "mutex and pool/1", ROLE_PEER, with_pool, 1 },
		{ "mutex and pool/2", ROLE_PEER, with_pool, 2 },
		{ 0 },
	};
	static const struct contender moments[] = {
		{ "dagring/busy", ROLE_DAGRING, burst, true },
		{ "dagring/idle", ROLE_DAGRING, burst, false },
		{ 0 },
	};

	bench_case(&(struct bench_case){ "rate", "item", contenders, NULL, PACE_LONG });
	bench_case(&(struct bench_case){ "memory", "key", moments, NULL, PACE_SLOW });
}
