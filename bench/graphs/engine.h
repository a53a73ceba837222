/*
 * An engine is one library's way to build and run a graph of callbacks. A process uses one engine,
 * so engines keep their threads in globals. Only an engine that can submit holds several graphs at
 * once, and those must have the same body.
 */
#ifndef BENCH_ENGINE_H
#define BENCH_ENGINE_H

#include "bench.h"
#include "dag.h"

#include <semaphore.h>

typedef void body_fn(int node);

struct engine;

/* The work of a case whose contenders are engines. */
struct graph_job {
	const struct dag *dag;
	/* With no body the actions are empty, in the cheapest way that still calls something. */
	body_fn *body;
	void (*measure)(const struct engine *engine, const struct graph_job *job);
	char *const *names; /* for the actions; NULL: none */
	int first_node;	    /* added to each node that the body is given */
	bool coarse;	    /* the actions are slow enough to be worth a task each */
};

struct engine {
	/* Start so many threads, call the user on the thread that is to start runs, and stop. */
	void (*host)(int threads, void (*user)(void));
	void *(*build)(const struct graph_job *job);
	/* Run a graph, and wait for it in the library's own way. */
	void (*run)(void *graph);
	void (*drop)(void *graph);
	/* Hand a graph to the workers, one of which posts done at its end. May be NULL. */
	void (*submit)(void *graph, sem_t *done, bool urgent);
};

/* dagring_engine is embedded when it has no threads. */
extern const struct engine dagring_engine, dagring_spinning_engine, serial_engine, flag_engine;
/* With a deadline, and timeouts and retries for each action; with a pool for each; timing each. */
extern const struct engine dagring_deadline_engine, dagring_pooled_engine, dagring_timed_engine;
/* Runs are handed to workers, or begun on a worker. */
extern const struct engine taskflow_engine OPTIONAL, taskflow_corun_engine OPTIONAL;
/* The caller works too; the same with lightweight nodes; runs can only be submitted. */
extern const struct engine tbb_engine OPTIONAL, tbb_light_engine OPTIONAL,
	tbb_handoff_engine OPTIONAL;
extern const struct engine libuv_engine OPTIONAL;

/* Host the contender's engine, measure it, and check its order on the job's graph. */
contender_fn engine_contend;
/* The same, but each run is submitted, and the caller sleeps or spins on the semaphore. */
contender_fn sleeping_contend, spinning_contend;

#define ENGINE(name, role, engine, threads)                                                        \
	{                                                                                          \
		name, role, engine_contend, threads, &(engine)                                     \
	}
#define SLEEPING(name, role, engine, threads)                                                      \
	{                                                                                          \
		name, role, sleeping_contend, threads, &(engine)                                   \
	}
#define SPINNING(name, role, engine, threads)                                                      \
	{                                                                                          \
		name, role, spinning_contend, threads, &(engine)                                   \
	}

/* sem_wait(), again whenever it is interrupted. */
void sleep_on(sem_t *semaphore);

/* Run the program that the contender names, a build of bench/linked.c, for each turn. */
contender_fn linked_contend;

/* The engines on two threads, and some on one, for actions that do work. */
extern const struct contender parallel_contenders[];

/* Build the job's graph and run it, so that every thread has started; then pin them all. */
void *build_and_pin(const struct engine *engine, const struct graph_job *job);

/* A measure: build once, and time runs. */
void measure_reruns(const struct engine *engine, const struct graph_job *job);

/* A measure: time building a graph, running it once and freeing it. */
void measure_builds(const struct engine *engine, const struct graph_job *job);

/* Build the job's graph, run it once and free it. */
void build_and_run(const struct engine *engine, const struct graph_job *job);

/* Visit the shapes from the first given, at each size up to a 0; then each acyclic graph read. */
void for_each_dag(void (*visit)(const struct dag *dag), enum shape first, const int *sizes);
/* The targets apply to graphs of this size or more. */
enum { LARGE_GRAPH = 10000 };
/* Too large for a CPU's own caches. */
enum { HUGE_GRAPH = 250000 };

void compute(uint64_t rounds);
/* The rounds that take about so long. Only the main process asks, so all contenders do the same. */
uint64_t rounds_for(double duration_ns);
/* A body that computes for about the time last set, which the main process does before a case. */
void set_busy_ns(uint64_t duration_ns);
body_fn busy_body;

/* An open dagring graph with the dag's edges. Each action gets its id as its argument. */
struct dgr_graph *graph_from_dag(const struct dag *dag, dgr_action_fn *fn);

/* Distinct names for nodes, made beforehand so that formatting them is not measured. */
char *const *make_node_names(int count);
const char *node_name(int node);
void free_node_names(void);

#define NODE_OF(arg) ((int)(intptr_t)(arg))
#define ARG_OF(node) ((void *)(intptr_t)(node))

#endif
