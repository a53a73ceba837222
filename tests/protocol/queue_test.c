/* The real queues, mailbox and shelf, under more threads than there are cores. Best under TSan. */
#include "base/shelf.h"
#include "sched/mailbox.h"
#include "sched/queue.h"
#include "support/test.h"
#include <dagring.h>
#include <pthread.h>
#include <sched.h>

#define ITEMS 200000
#define THREADS 12

struct crowd {
	struct arena arena;
	struct queue queues[THREADS];
	struct mailbox mailbox;
	struct shelf shelf;
	struct job jobs[ITEMS];
	/* Plain memory: only the structure under test orders the accesses to it. */
	uint32_t payloads[ITEMS], takings[ITEMS];
	_Atomic uint32_t next_index, taken, moved;
};

static struct crowd *gather(void *(*main)(void *), void (*prepare)(struct crowd *))
{
	struct crowd *crowd = calloc_aligned(sizeof(*crowd));
	pthread_t threads[THREADS];

	prepare(crowd);
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, main, crowd), 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return crowd;
}

static void take(struct crowd *crowd, uint32_t item)
{
	crowd->takings[item] += crowd->payloads[item];
	fetch(add, &crowd->taken, 1, relaxed);
}

static void assert_each_taken_once(const struct crowd *crowd)
{
	for (uint32_t item = 0; item < ITEMS; item++)
		assert_int_equal(crowd->takings[item], 1);
}

static void make_queues(struct crowd *crowd)
{
	for (int i = 0; i < THREADS; i++)
		assert_int_equal(queue_init(&crowd->queues[i], &crowd->arena, true), 0);
}

/* Two threads push, in bursts that make their queues grow, and all steal from each other. */
static void *push_and_steal(void *arg)
{
	struct crowd *crowd = arg;
	uint32_t me = fetch(add, &crowd->next_index, 1, relaxed), item = me < 2 ? me : ITEMS;
	struct queue *own = &crowd->queues[me];
	struct work work;

	for (uint32_t turn = 1; load(&crowd->taken, relaxed) < ITEMS; turn++) {
		for (uint32_t burst = 0; burst < 64 * turn && item < ITEMS; burst++, item += 2) {
			crowd->payloads[item] = 1;
			if (!queue_push(own, (struct work){ &crowd->jobs[item], item }))
				abort();
		}
		sched_yield();
		/* The pushers leave their queues alone until some theft has been seen to work. */
		for (int i = 0;
		     i < 500 && load(&crowd->moved, relaxed) && queue_pop(own, NULL, &work); i++)
			take(crowd, work.job == &crowd->jobs[work.arg] ? work.arg : 0);
		if (!queue_size(own) && turn % THREADS != me)
			fetch(add, &crowd->moved,
			      queue_steal(own, &crowd->queues[turn % THREADS], false), relaxed);
	}
	return NULL;
}

static void test_every_queued_item_is_taken_once(void **state)
{
	struct crowd *crowd = gather(push_and_steal, make_queues);

	(void)state;
	assert_each_taken_once(crowd);
	for (int i = 0; i < THREADS; i++)
		queue_fini(&crowd->queues[i]);
	free(crowd);
}

static void prepare_nothing(struct crowd *crowd)
{
	(void)crowd;
}

static void *post_and_take(void *arg)
{
	struct crowd *crowd = arg;

	for (uint32_t item;
	     (item = fetch(add, &crowd->next_index, 1, relaxed)) < ITEMS + THREADS;) {
		if (item < ITEMS) {
			crowd->payloads[item] = 1;
			mailbox_post(&crowd->mailbox, &crowd->jobs[item]);
		}
		if (item % 7 == 0)
			for (struct job *job = mailbox_take(&crowd->mailbox); job; job = job->next)
				take(crowd, job - crowd->jobs);
	}
	return NULL;
}

static void test_every_posted_job_is_taken_once(void **state)
{
	struct crowd *crowd = gather(post_and_take, prepare_nothing);

	(void)state;
	for (struct job *job = mailbox_take(&crowd->mailbox); job; job = job->next)
		take(crowd, job - crowd->jobs);
	assert_each_taken_once(crowd);
	free(crowd);
}

struct counted {
	alignas(CACHE_LINE) struct spare spare;
	uint32_t uses;
};

static void *take_and_put(void *arg)
{
	struct crowd *crowd = arg;

	for (int i = 0; i < ITEMS / THREADS; i++) {
		struct spare *spares[2];

		for (int j = 0; j < 2; j++) {
			spares[j] =
				shelf_take(&crowd->shelf) ?: calloc_aligned(sizeof(struct counted));
			((struct counted *)spares[j])->uses++;
		}
		for (int j = 0; j < 2; j++)
			shelf_put(&crowd->shelf, spares[j]);
	}
	return NULL;
}

static void test_a_spare_has_one_user_at_a_time(void **state)
{
	struct crowd *crowd = gather(take_and_put, prepare_nothing);
	uint32_t uses = 0, made = 0;

	(void)state;
	for (struct spare *spare; (spare = shelf_take(&crowd->shelf)); made++) {
		uses += ((struct counted *)spare)->uses;
		free(spare);
	}
	assert_int_equal(uses, ITEMS / THREADS * THREADS * 2);
	assert_in_range(made, 2, 2 * THREADS);
	free(crowd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_queued_item_is_taken_once),
		cmocka_unit_test(test_every_posted_job_is_taken_once),
		cmocka_unit_test(test_a_spare_has_one_user_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
