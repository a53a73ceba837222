/* Blocking workers on a semaphore. */
#include "support/workers.h"

#include <semaphore.h>

static sem_t unblocked;
static atomic_int blocked;

__attribute__((constructor)) static void init_semaphore(void)
{
	sem_init(&unblocked, 0, 0);
}

int workers_teardown(void **state)
{
	unblock_workers();
	return mode_teardown(state);
}

int count_workers(const struct dgr_executor *executor)
{
	return (int)counters_of(executor).workers;
}

static int64_t block(struct dgr_task *task, void *arg)
{
	(void)task, (void)arg;
	blocked++;
	return sem_wait(&unblocked);
}

void block_workers(struct dgr_executor *executor, int spared)
{
	struct dgr_graph *graph = graph_of(1, block, NULL);

	assert_ok(dgr_graph_seal(graph));
	/* One at a time, so that this does not itself depend on stealing. */
	for (int count = blocked + 1; count <= count_workers(executor) - spared; count++) {
		assert_ok(dgr_run_start(executor, graph, NULL, NULL));
		wait_for_count(&blocked, count);
	}
	dgr_graph_free(graph);
}

void unblock_workers(void)
{
	for (int count = atomic_exchange(&blocked, 0); count; count--)
		sem_post(&unblocked);
}

struct dgr_run *start_once(struct dgr_executor *executor, struct dgr_graph *graph,
			   const struct dgr_run_opts *opts)
{
	struct dgr_run *run = start_run(executor, graph, opts);

	dgr_graph_free(graph);
	return run;
}
