/* The inbox when any allocation fails, and the memory that is left when its keys go idle. */
#include "base/tuning.h"
#include "support/desk.h"
#include "support/test.h"

#include <limits.h>
#include <malloc.h>

/* The linker sends the allocations of the library, and of the tests, through these. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *memory);

static atomic_long live_bytes, allocations;
static atomic_long first_to_fail = LONG_MAX, last_to_fail;

static bool must_fail(void)
{
	long number = allocations++;

	return number >= first_to_fail && number <= last_to_fail;
}

static void *counted(void *memory)
{
	live_bytes += malloc_usable_size(memory);
	return memory;
}

void *__wrap_malloc(size_t size)
{
	return must_fail() ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
	return must_fail() ? NULL : counted(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
	return must_fail() ? NULL : counted(__real_aligned_alloc(alignment, size));
}

void *__wrap_realloc(void *memory, size_t size)
{
	if (must_fail())
		return NULL;
	live_bytes -= malloc_usable_size(memory);
	return counted(__real_realloc(memory, size));
}

char *__wrap_strdup(const char *text)
{
	return must_fail() ? NULL : counted(__real_strdup(text));
}

void __wrap_free(void *memory)
{
	live_bytes -= malloc_usable_size(memory);
	__real_free(memory);
}

struct tally {
	struct dgr_graph *graph;
	atomic_int started, outcomes_due, released, odd_outcomes;
};

static int prepare(struct dgr_item *item, void *arg)
{
	(void)item;
	(void)arg;
	return 0;
}

static int start(struct dgr_item *item, void *arg)
{
	struct tally *tally = arg;

	tally->started++;
	return dgr_item_run(item, tally->graph, NULL);
}

static void retry_once(struct dgr_item *item, struct dgr_run *run, int status, void *arg)
{
	struct tally *tally = arg;

	(void)run;
	tally->odd_outcomes += status && status != DGR_FAILED && status != -ENOMEM &&
			       status != DGR_SUPERSEDED && status != DGR_DROPPED &&
			       status != -ECANCELED && status != -ESHUTDOWN;
	if (item->attempts > 1 || dgr_item_retry(item, DGR_US) < 0)
		tally->outcomes_due--;
}

static void count_release(struct dgr_item *item, void *tally)
{
	(void)item;
	((struct tally *)tally)->released++;
}

static int accepted(int answer)
{
	if (answer)
		assert_int_equal(answer, -ENOMEM);
	return answer == 0;
}

/* Return: how many items were accepted. */
static int use_everything(struct dgr_inbox *inbox, bool drain)
{
	int count = 0;

	for (int i = 0; i < 8; i++)
		count += accepted(
			dgr_inbox_post(inbox, &"aaabbcdd"[i], 1, i, DGR_ITEM_UPDATE, NULL));
	count += accepted(dgr_inbox_recover(inbox, "b", 1, 3, NULL));
	accepted(dgr_inbox_terminate(inbox, "c", 1));
	accepted(dgr_inbox_end_recovery(inbox));
	accepted(dgr_inbox_cancel(inbox, "d", 1));
	if (drain)
		accepted(dgr_inbox_drain(inbox));
	return count;
}

/* Return: whether the allocation to fail was reached. */
static bool try_failing(void **state, struct dgr_graph *graph, long number, int manner)
{
	struct dgr_executor *executor = executor_with(state, OPTS(executor));
	struct tally tally = { .graph = graph };
	struct dgr_inbox *inbox = NULL;
	int count = 0;

	allocations = 0;
	last_to_fail = manner & 1 ? LONG_MAX : number;
	first_to_fail = number;
	if (accepted(dgr_inbox_new(executor,
				   OPTS(inbox, .flags = DGR_INBOX_RECOVER | DGR_INBOX_COALESCE,
					.prepare = prepare, .start = start, .outcome = retry_once,
					.release = count_release, .arg = &tally),
				   &inbox)))
		count = use_everything(inbox, manner & 2);
	dgr_inbox_free(inbox);
	first_to_fail = LONG_MAX;
	assert_int_equal(tally.released, count);
	assert_int_equal(tally.outcomes_due + count, 0);
	assert_int_equal(tally.odd_outcomes, 0);
	return allocations > number;
}

/* One allocation fails, or all from it on; the inbox is drained, or only freed. */
static void test_any_allocation_may_fail(void **state)
{
	dgr_executor_free(*state);
	*state = NULL;

	long before = live_bytes;
	struct dgr_graph *graph = graph_of(1, succeed, NULL);

	assert_ok(dgr_graph_seal(graph));
	for (int manner = 0; manner < 4; manner++) {
		long number = 0;

		while (try_failing(state, graph, number, manner))
			number++;
		assert_true(number > 20);
	}
	dgr_graph_free(graph);
	dgr_executor_free(*state);
	*state = NULL;
	assert_int_equal(live_bytes, before);
}

#define KEYS 20000

/* Make every key busy at once, and then idle. Return: the most bytes that were in use. */
static long burst(struct dgr_executor *executor, struct dgr_inbox *inbox, struct tally *tally)
{
	for (int key = 0; key < KEYS; key++)
		assert_ok(dgr_inbox_post(inbox, &key, sizeof(key), 0, DGR_ITEM_ADD, NULL));
	pump_until(executor, tally->started == KEYS);

	long peak = live_bytes;

	for (int key = 0; key < KEYS; key++)
		assert_ok(dgr_inbox_cancel(inbox, &key, sizeof(key)));
	pump_until(executor, tally->released == KEYS);
	return peak;
}

static void test_memory_returns_when_keys_go_idle(void **state)
{
	struct dgr_executor *executor = *state;
	struct tally tally = { .graph = graph_of(1, succeed, NULL) };
	struct dgr_inbox *inbox;

	assert_ok(dgr_graph_set_external(tally.graph, "never")
			  ?: dgr_graph_want(tally.graph, 0, "never"));
	assert_ok(dgr_graph_seal(tally.graph));
	assert_ok(dgr_inbox_new(
		executor, OPTS(inbox, .start = start, .release = count_release, .arg = &tally),
		&inbox));

	long before = live_bytes;
	long peak = burst(executor, inbox, &tally);

	assert_true(peak - before > KEYS * 100L);
	/* The inbox and the graph are still there. Its free list and a ready queue stay full. */
	pump_until(executor, live_bytes - before < KEYS * 2L + 2 * (long)SPARE_BYTES);
	dgr_inbox_free(inbox);
	dgr_graph_free(tally.graph);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		EMBEDDED(test_any_allocation_may_fail),
		WITH_TWO_WORKERS(test_any_allocation_may_fail),
		EMBEDDED(test_memory_returns_when_keys_go_idle),
		WITH_TWO_WORKERS(test_memory_returns_when_keys_go_idle),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
