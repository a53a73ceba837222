/* What the rows that run engines share: hosting, the order check, measures, graphs and names. */
#include "engine.h"

#include <stdlib.h>

const struct contender parallel_contenders[] = {
	ENGINE("dagring/2", ROLE_DAGRING, dagring_engine, 2),
	ENGINE("taskflow/2", ROLE_PEER, taskflow_engine, 2),
	ENGINE("taskflow/corun-2", ROLE_PEER, taskflow_corun_engine, 2),
	ENGINE("onetbb/2", ROLE_PEER, tbb_engine, 2),
	ENGINE("onetbb/lightweight", ROLE_PEER, tbb_light_engine, 1),
	ENGINE("serial", ROLE_LIMIT, serial_engine, 0),
	{ 0 },
};

static const struct engine *hosted;
static const struct graph_job *hosted_job;
static char **node_names;
/* On its own cache line, since a caller may spin on it. */
static _Alignas(64) sem_t run_done;

static void checking_body(int node)
{
	order_enter(node);
	if (hosted_job->body)
		hosted_job->body(node);
	order_leave(node);
}

/* The check comes second, so that the measured graph is not built in the holes that it leaves. */
static void measure_and_check(void)
{
	struct graph_job checked = *hosted_job;

	hosted_job->measure(hosted, hosted_job);
	order_begin(checked.dag);
	checked.body = checking_body;
	void *graph = hosted->build(&checked);

	/* Twice, since a graph that is run again may take another path. */
	for (int pass = 0; pass < 2; pass++) {
		hosted->run(graph);
		order_verify();
	}
	hosted->drop(graph);
}

/* With a run function, that takes the place of the engine's own. */
static void contend(const struct contender *self, const void *work, void (*run)(void *graph))
{
	static struct engine engine;

	if (!self->with)
		trial_missing("not in this build");
	engine = *(const struct engine *)self->with;
	if (run)
		engine.run = run;
	hosted = &engine;
	hosted_job = work;
	must_sys(sem_init(&run_done, 0, 0));
	hosted->host(self->n, measure_and_check);
}

void sleep_on(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		continue;
}

static void submit_and_sleep(void *graph)
{
	hosted->submit(graph, &run_done, false);
	sleep_on(&run_done);
}

static void submit_and_spin(void *graph)
{
	hosted->submit(graph, &run_done, false);
	while (sem_trywait(&run_done) != 0)
		continue;
}

void engine_contend(const struct contender *self, const void *work)
{
	contend(self, work, NULL);
}

void sleeping_contend(const struct contender *self, const void *work)
{
	contend(self, work, submit_and_sleep);
}

void spinning_contend(const struct contender *self, const void *work)
{
	contend(self, work, submit_and_spin);
}

void *build_and_pin(const struct engine *engine, const struct graph_job *job)
{
	void *graph = engine->build(job);

	engine->run(graph);
	pin_all_threads();
	return graph;
}

void measure_reruns(const struct engine *engine, const struct graph_job *job)
{
	void *graph = engine->build(job);

	while (trial_next(job->dag->nodes))
		engine->run(graph);
	engine->drop(graph);
}

void build_and_run(const struct engine *engine, const struct graph_job *job)
{
	void *graph = engine->build(job);

	engine->run(graph);
	engine->drop(graph);
}

void measure_builds(const struct engine *engine, const struct graph_job *job)
{
	while (trial_next(job->dag->nodes))
		build_and_run(engine, job);
}

void for_each_dag(void (*visit)(const struct dag *dag), enum shape first, const int *sizes)
{
	for (; *sizes; sizes++) {
		for (enum shape shape = first; shape < SHAPE_LOOSE; shape++) {
			struct dag *dag = dag_generate(shape, *sizes);

			visit(dag);
			dag_free(dag);
		}
	}
	for (int i = 0; dag_loaded(i); i++)
		if (dag_loaded(i)->order)
			visit(dag_loaded(i));
}

char *const *make_node_names(int count)
{
	char(*texts)[24] = bench_alloc((size_t)count, sizeof(*texts));

	node_names = bench_alloc((size_t)count, sizeof(*node_names));
	for (int node = 0; node < count; node++) {
		snprintf(texts[node], sizeof(*texts), "resource-%d", node);
		node_names[node] = texts[node];
	}
	return node_names;
}

const char *node_name(int node)
{
	return node_names[node];
}

void free_node_names(void)
{
	free(node_names[0]);
	free(node_names);
	node_names = NULL;
}
