/*
 * Small requests that share their workers with a backlog of slow actions.
 *
 * Each request has a graph of its own and none waits for another, so a stall shows in every request
 * that it delays. Latency ends in a request's last action: with every CPU busy, waking the caller
 * would time the kernel's scheduler.
 */
#include "graphs/engine.h"

#include <stdatomic.h>
#include <time.h>

/* Nodes are numbered through all the requests, and then through the backlog. */
enum { ACTIONS = 16, REQUESTS = 48, FIRST_OF_BACKLOG = REQUESTS * ACTIONS, BACKLOG = 400 };
enum { SAMPLES = 300 }; /* the least in a turn */

static const uint64_t action_ns = 100 * DGR_US;
static const uint32_t least_gap_ns = 100 * DGR_US, gap_range_ns = 300 * DGR_US;

static struct request {
	_Alignas(64) void *graph;
	uint64_t start_ns, end_ns;
} requests[REQUESTS];

static _Alignas(64) atomic_int backlog_left;
static sem_t done;
static bool urgent;

static void work(int node)
{
	if (node >= FIRST_OF_BACKLOG) {
		busy_body(node);
		/* Relaxed: a rough count is enough until the semaphore orders the last reading. */
		atomic_fetch_sub_explicit(&backlog_left, 1, memory_order_relaxed);
	} else if (node % ACTIONS == ACTIONS - 1) {
		requests[node / ACTIONS].end_ns = now_ns();
	}
}

/* Submit requests at random gaps while a quarter of the backlog is left. Return how many. */
static int run_backlog(const struct engine *engine, void *backlog, double *latencies_ns)
{
	static uint64_t seed = 1;
	int count = 0;

	backlog_left = BACKLOG;
	engine->submit(backlog, &done, false);
	for (; count < REQUESTS; count++) {
		nanosleep(&(struct timespec){ .tv_nsec = least_gap_ns +
							 next_random(&seed) % gap_range_ns },
			  NULL);
		if (backlog_left < BACKLOG / 4)
			break;
		requests[count].start_ns = now_ns();
		engine->submit(requests[count].graph, &done, urgent);
	}
	for (int runs = 0; runs < count + 1; runs++)
		sleep_on(&done);
	if (backlog_left != 0)
		bench_fail("the backlog ended with %d actions left", backlog_left);
	for (int i = 0; i < count; i++) {
		if (requests[i].end_ns < requests[i].start_ns)
			bench_fail("a request ended without its last action");
		latencies_ns[i] = (double)(requests[i].end_ns - requests[i].start_ns);
	}
	return count;
}

static void take_turn(const struct engine *engine, void *backlog)
{
	static double latencies_ns[SAMPLES + REQUESTS];
	uint64_t start_cpu_ns = process_cpu_ns(), start_ns = now_ns();
	int count = 0;

	while (count < SAMPLES)
		count += run_backlog(engine, backlog, latencies_ns + count);
	trial_record(METRIC_LOAD, 100 * (double)(process_cpu_ns() - start_cpu_ns) /
					  (double)(now_ns() - start_ns));
	trial_record(METRIC_P50, quantile(latencies_ns, (size_t)count, 0.5));
	trial_record(METRIC_P99, quantile(latencies_ns, (size_t)count, 0.99));
}

static void measure_beside_backlog(const struct engine *engine, const struct graph_job *job)
{
	struct dag *fan = dag_generate(SHAPE_FAN, BACKLOG);
	void *backlog = build_and_pin(
		engine,
		&(struct graph_job){ fan, work, .first_node = FIRST_OF_BACKLOG, .coarse = true });

	must_sys(sem_init(&done, 0, 0));
	for (int i = 0; i < REQUESTS; i++)
		requests[i].graph = engine->build(
			&(struct graph_job){ job->dag, work, .first_node = i * ACTIONS });
	while (trial_turn())
		take_turn(engine, backlog);
	for (int i = 0; i < REQUESTS; i++)
		engine->drop(requests[i].graph);
	engine->drop(backlog);
	dag_free(fan);
}

static void backlog_case(const char *name, int workers, bool with_urgency)
{
	const struct contender contenders[] = {
		SLEEPING("dagring", ROLE_DAGRING, dagring_engine, workers),
		SLEEPING("taskflow", ROLE_PEER, taskflow_engine, workers),
		SLEEPING("onetbb", ROLE_PEER, tbb_handoff_engine, workers),
		{ 0 },
	};
	struct dag *dag = dag_generate(SHAPE_WAVEFRONT, ACTIONS);
	struct graph_job job = { dag, NULL, measure_beside_backlog };

	urgent = with_urgency;
	if (bench_case(&(struct bench_case){ name, "request", contenders, &job })) {
		target_at_most(figure("dagring", METRIC_P99) / (double)action_ns, 3,
			       "dagring's p99, in actions of the backlog");
		target_at_least(lead_over_peers("dagring", METRIC_P99), 1,
				"dagring's lead over the best peer at p99");
	}
	dag_free(dag);
}

BENCH_ROW(backlog, 65, "A 16-action request beside a backlog of 100 us actions")
{
	set_busy_ns(action_ns);
	backlog_case("1-worker", 1, false);
	backlog_case("2-workers", 2, false);
	backlog_case("2-workers-urgent", 2, true);
}
