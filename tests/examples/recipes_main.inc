/* Follows the fragments of docs/recipes.md in one program, and checks what each of them does. */
#include <assert.h>
#include <fcntl.h>
#include <sys/stat.h>

static struct dgr_executor *executor;

static struct dgr_run *start(int actions, dgr_action_fn *fn, void *arg)
{
	struct dgr_graph *graph;
	struct dgr_run *run;

	assert(!dgr_graph_new(&graph));
	for (int i = 0; i < actions; i++)
		assert(dgr_graph_add(graph, NULL, fn, arg) == i);
	assert(!dgr_graph_seal(graph));
	assert(!dgr_run_start(executor, graph, &(struct dgr_run_opts){ sizeof(struct dgr_run_opts), arg }, &run));
	dgr_graph_free(graph);
	return run;
}

static int64_t finish(struct dgr_run *run)
{
	assert(!dgr_run_wait(run));

	int64_t result = dgr_run_result(run, 0);

	dgr_run_free(run);
	return result;
}

static void check_pool(void)
{
	struct dgr_channel *pool;
	char text[200];
	int ends[2], left[3];

	assert(!pipe(ends) && !dgr_channel_new(executor, sizeof(int), 2, &pool));
	assert(!dgr_channel_send(pool, &ends[1], 0) && !dgr_channel_send(pool, &(int){ dup(ends[1]) }, 0));
	assert(finish(start(20, borrow, pool)) == 5);
	assert(read(ends[0], text, sizeof(text)) == 100);
	assert(dgr_channel_receive(pool, left, 3, 0) == 2);
	dgr_channel_free(pool);
}

static void check_group_commit(void)
{
	struct log log = { .fd = open("log", O_RDWR | O_CREAT | O_APPEND | O_DSYNC, 0600) };
	int64_t records[201], sum = 0;

	assert(log.fd >= 0 && !dgr_channel_new(executor, sizeof(struct request), 200, &log.requests));

	struct dgr_run *committing = start(1, committer, &log);

	finish(start(200, append, &log));
	assert(pread(log.fd, records, sizeof(records), 0) == 200 * sizeof(int64_t));
	for (int i = 0; i < 200; i++)
		sum += records[i];
	assert(sum == 199 * 200 / 2);
	dgr_channel_close(log.requests);
	finish(committing);
	dgr_channel_free(log.requests);
}

int main(void)
{
	_Atomic int ticks = 0;

	assert(!dgr_executor_new(NULL, &executor));

	struct dgr_run *ticking = start(1, periodic, &ticks);

	assert(finish(start(1, fan_out, NULL)) == 6);
	assert(finish(start(1, race, NULL)) == 2);
	assert(finish(start(1, quorum, NULL)) == 0);
	check_pool();
	check_group_commit();
	while (ticks < 3)
		usleep(1000);
	assert(!dgr_executor_shutdown(executor, DGR_FOREVER));
	finish(ticking);
	dgr_executor_free(executor);
}
