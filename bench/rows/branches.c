/*
 * One request with a few parallel branches, on workers that have been idle long enough to park.
 * Latency runs from starting the request until its caller has the result.
 */
#include "graphs/engine.h"

#include <math.h>
#include <time.h>

enum { SLOW_RUNS = 15 }; /* in a turn */

static const long idle_ns = 400 * DGR_US;
/* How much slower than Taskflow still counts as level with it. */
static const double level = 1.05;

struct request {
	int branches, branch_us;
	int runs_per_slow; /* in the others, the branches are empty */
};

static const struct request requests[] = {
	{ 2, 50, 1 },  { 2, 150, 1 },  { 2, 1000, 1 },	{ 3, 300, 1 }, { 4, 50, 1 },
	{ 4, 500, 1 }, { 2, 150, 20 }, { 2, 1000, 20 }, { 4, 50, 20 },
};

static const struct request *request; /* of this case */
static bool slow = true;

/* The first node forks, and the last joins. */
static void work(int node)
{
	if (slow && node > 0 && node <= request->branches)
		busy_body(node);
}

static double time_run(const struct engine *engine, void *graph)
{
	uint64_t start_ns = now_ns();

	engine->run(graph);
	double latency_ns = (double)(now_ns() - start_ns);

	nanosleep(&(struct timespec){ .tv_nsec = idle_ns }, NULL);
	return latency_ns;
}

static void take_turn(const struct engine *engine, void *graph)
{
	int runs = SLOW_RUNS * request->runs_per_slow;
	uint64_t start_cpu_ns = process_cpu_ns();
	double slow_ns[SLOW_RUNS], total_ns = 0;

	for (int run = 0; run < runs; run++) {
		slow = (run + 1) % request->runs_per_slow == 0;
		double latency_ns = time_run(engine, graph);

		total_ns += latency_ns;
		if (slow)
			slow_ns[run / request->runs_per_slow] = latency_ns;
	}
	trial_record(METRIC_CPU, (double)(process_cpu_ns() - start_cpu_ns) / runs);
	trial_record(METRIC_TIME, total_ns / runs);
	trial_record(METRIC_P50, quantile(slow_ns, SLOW_RUNS, 0.5));
}

static void measure_latency(const struct engine *engine, const struct graph_job *job)
{
	void *graph = build_and_pin(engine, job);

	while (trial_turn()) {
		time_run(engine, graph); /* to warm up */
		take_turn(engine, graph);
	}
	engine->drop(graph);
}

static void judge(const char *contender)
{
	double taskflow_ns =
		fmin(figure("taskflow/2", METRIC_P50), figure("taskflow/callback", METRIC_P50));

	target_at_most(figure(contender, METRIC_P50) / taskflow_ns, level,
		       "%s's p50 for a slow run, over Taskflow's", contender);
}

BENCH_ROW(branches, 45, "A request with 2 to 4 parallel branches, on two idle workers")
{
	static const struct contender contenders[] = {
		ENGINE("dagring/2", ROLE_DAGRING, dagring_engine, 2),
		SLEEPING("dagring/callback", ROLE_DAGRING, dagring_engine, 2),
		ENGINE("taskflow/2", ROLE_PEER, taskflow_engine, 2),
		SLEEPING("taskflow/callback", ROLE_PEER, taskflow_engine, 2),
		ENGINE("onetbb/2", ROLE_PEER, tbb_engine, 2),
		{ 0 },
	};

	for (request = requests; request < requests + COUNT_OF(requests); request++) {
		struct dag *dag = dag_generate(SHAPE_FAN, request->branches + 2);
		struct graph_job job = { dag, work, measure_latency };
		char name[32];

		snprintf(name, sizeof(name), "%dx%dus%s", request->branches, request->branch_us,
			 request->runs_per_slow > 1 ? "-rare" : "");
		set_busy_ns((unsigned)request->branch_us * DGR_US);
		if (bench_case(&(struct bench_case){ name, "request", contenders, &job })) {
			judge("dagring/2");
			judge("dagring/callback");
		}
		dag_free(dag);
	}
}
