/* The real queue, stack, free list and lock, under more threads than cores. Best under TSan. */
#include "base/free_list.h"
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
	struct stack mailbox;
	struct free_list free_list;
	struct lock lock;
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
		queue_init(&crowd->queues[i], &crowd->arena, true);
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
			if (!queue_push(own, (struct work){ &crowd->jobs[item],
							    item % 3 ? JOB_NESTED : item }))
				abort();
		}
		sched_yield();
		/* The pushers leave their queues alone until some theft has been seen to work. */
		for (int i = 0; i < 500 && load(&crowd->moved, relaxed) &&
				(queue_pop_nested(own, &work) || queue_pop(own, NULL, &work));
		     i++)
			take(crowd, work.job - crowd->jobs == work.arg || work.arg == JOB_NESTED
					    ? work.job - crowd->jobs
					    : 0);
		if (queue_is_empty(own))
			queue_trim(own);
		if (queue_is_empty(own) && turn % THREADS != me)
			fetch(add, &crowd->moved, queue_steal(own, &crowd->queues[turn % THREADS]),
			      relaxed);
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

static void take_mail(struct crowd *crowd)
{
	for (struct stack_node *link = stack_take(&crowd->mailbox); link; link = link->next)
		take(crowd, container_of(link, struct job, link) - crowd->jobs);
}

static void *post_and_take(void *arg)
{
	struct crowd *crowd = arg;

	for (uint32_t item;
	     (item = fetch(add, &crowd->next_index, 1, relaxed)) < ITEMS + THREADS;) {
		if (item < ITEMS) {
			crowd->payloads[item] = 1;
			stack_push(&crowd->mailbox, &crowd->jobs[item].link);
		}
		if (item % 7 == 0)
			take_mail(crowd);
	}
	return NULL;
}

static void test_every_posted_job_is_taken_once(void **state)
{
	struct crowd *crowd = gather(post_and_take, prepare_nothing);

	(void)state;
	take_mail(crowd);
	assert_each_taken_once(crowd);
	free(crowd);
}

/* Each thread signs two blocks, gives others time to take them too, and reads them back. */
static void *take_and_put(void *arg)
{
	struct crowd *crowd = arg;

	for (uint32_t item; (item = fetch(add, &crowd->next_index, 2, relaxed)) < ITEMS;) {
		uint32_t *blocks[2];

		for (uint32_t i = 0; i < 2; i++) {
			blocks[i] = free_list_take(&crowd->free_list, CACHE_LINE);
			*blocks[i] = item + i;
		}
		if (item % 64 == 0)
			sched_yield();
		for (uint32_t i = 0; i < 2; i++) {
			crowd->takings[item + i] = *blocks[i] == item + i;
			free_list_put(&crowd->free_list, blocks[i], CACHE_LINE);
		}
	}
	return NULL;
}

static void test_a_block_has_one_user_at_a_time(void **state)
{
	struct crowd *crowd = gather(take_and_put, prepare_nothing);

	(void)state;
	assert_each_taken_once(crowd);
	free_list_fini(&crowd->free_list);
	free(crowd);
}

/* Now and then the holder gives up its CPU, so that others go to sleep on the lock. */
static void *count_under_lock(void *arg)
{
	struct crowd *crowd = arg;

	for (int i = 0; i < ITEMS / THREADS; i++) {
		lock_acquire(&crowd->lock);

		uint32_t count = crowd->takings[0];

		if (i % 1024 == 0)
			sched_yield();
		crowd->takings[0] = count + 1;
		lock_release(&crowd->lock);
	}
	return NULL;
}

static void test_a_lock_has_one_holder_at_a_time(void **state)
{
	struct crowd *crowd = gather(count_under_lock, prepare_nothing);

	(void)state;
	assert_int_equal(crowd->takings[0], ITEMS / THREADS * THREADS);
	free(crowd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_every_queued_item_is_taken_once),
		GUARDED(test_every_posted_job_is_taken_once),
		GUARDED(test_a_block_has_one_user_at_a_time),
		GUARDED(test_a_lock_has_one_holder_at_a_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
