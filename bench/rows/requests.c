/*
 * A small graph as a request, on a fixed schedule. Latency counts from the intended start, so a
 * stall shows in every request that it delays.
 */
#include "graphs/engine.h"

#include <math.h>

enum { ACTIONS = 16, WARM_UP = 100, REQUESTS = 1000 };

static const uint64_t period_ns = 100 * DGR_US;
static const uint64_t last_stretch_ns = 5 * DGR_US;

/*
 * Spin until an instant, since waking from a sleep takes longer than a request. Return the CPU
 * time that this took. Reading that is a system call, which must be over before the instant.
 */
static uint64_t spin_until(uint64_t instant_ns)
{
	uint64_t cpu_ns = 0, time_ns = now_ns();

	if (time_ns + last_stretch_ns < instant_ns) {
		uint64_t before_ns = thread_cpu_ns();

		while (now_ns() + last_stretch_ns < instant_ns)
			continue;
		cpu_ns = thread_cpu_ns() - before_ns;
		time_ns = now_ns();
	}
	while (now_ns() < instant_ns)
		continue;
	return cpu_ns + (time_ns < instant_ns ? instant_ns - time_ns : 0);
}

/* Return the percentage of a CPU that the process used, apart from keeping the schedule. */
static double make_requests(const struct engine *engine, void *graph, double *latencies_ns,
			    int count)
{
	uint64_t start_cpu_ns = process_cpu_ns(), start_ns = now_ns(), pacing_ns = 0;

	for (int i = 0; i < count; i++) {
		uint64_t intended_ns = start_ns + (uint64_t)(i + 1) * period_ns;

		pacing_ns += spin_until(intended_ns);
		engine->run(graph);
		latencies_ns[i] = (double)(now_ns() - intended_ns);
	}
	double used_ns = (double)(process_cpu_ns() - start_cpu_ns) - (double)pacing_ns;

	return used_ns > 0 ? 100 * used_ns / (double)(now_ns() - start_ns) : 0;
}

static void measure_requests(const struct engine *engine, const struct graph_job *job)
{
	static double latencies_ns[REQUESTS];
	void *graph = build_and_pin(engine, job);

	while (trial_turn()) {
		make_requests(engine, graph, latencies_ns, WARM_UP);
		trial_record(METRIC_LOAD, make_requests(engine, graph, latencies_ns, REQUESTS));
		trial_record_latencies(latencies_ns, REQUESTS);
	}
	engine->drop(graph);
}

static bool request_case(const char *name, const struct contender *contenders)
{
	struct dag *dag = dag_generate(SHAPE_WAVEFRONT, ACTIONS);
	struct graph_job job = { dag, NULL, measure_requests };
	bool ran = bench_case(&(struct bench_case){ name, "request", contenders, &job, PACE_LONG });

	dag_free(dag);
	return ran;
}

BENCH_ROW(request, 50, "A 16-action request every 100 us, on the caller's thread")
{
	static const struct contender contenders[] = {
		ENGINE("dagring/embedded", ROLE_DAGRING, dagring_engine, 0),
		ENGINE("dagring/deadline", ROLE_DAGRING, dagring_deadline_engine, 0),
		ENGINE("dagring/pooled", ROLE_DAGRING, dagring_pooled_engine, 0),
		ENGINE("dagring/timed", ROLE_DAGRING, dagring_timed_engine, 0),
		ENGINE("taskflow/corun", ROLE_PEER, taskflow_corun_engine, 1),
		ENGINE("onetbb/1", ROLE_PEER, tbb_engine, 1),
		ENGINE("onetbb/lightweight", ROLE_PEER, tbb_light_engine, 1),
		ENGINE("serial", ROLE_LIMIT, serial_engine, 0),
		{ 0 },
	};

	if (!request_case("wavefront-16", contenders))
		return;
	double bare_ns = figure("dagring/embedded", METRIC_P50);
	double onetbb_ns =
		fmin(figure("onetbb/1", METRIC_P50), figure("onetbb/lightweight", METRIC_P50));

	target_at_least(onetbb_ns / bare_ns, 1, "dagring/embedded's lead over oneTBB at p50");
	target_at_most(figure("dagring/deadline", METRIC_P50) / bare_ns, 1.25,
		       "dagring/deadline's p50 over dagring/embedded's");
	/* Beside a peer, so that a slower bare request cannot make these two easier to meet. */
	target_at_most(figure("dagring/pooled", METRIC_P50) / onetbb_ns, 1.9,
		       "dagring/pooled's p50 over oneTBB's");
	target_at_most(figure("dagring/timed", METRIC_P50) / onetbb_ns, 1.75,
		       "dagring/timed's p50 over oneTBB's");
}

BENCH_ROW(handoff, 60, "A 16-action request every 100 us, handed to a worker and back")
{
	static const struct contender sleepers[] = {
		SLEEPING("dagring/1", ROLE_DAGRING, dagring_engine, 1),
		SLEEPING("dagring/2", ROLE_DAGRING, dagring_engine, 2),
		SLEEPING("taskflow/1", ROLE_PEER, taskflow_engine, 1),
		SLEEPING("taskflow/2", ROLE_PEER, taskflow_engine, 2),
		SLEEPING("onetbb/1", ROLE_PEER, tbb_handoff_engine, 1),
		ENGINE("libuv/1", ROLE_PEER, libuv_engine, 1),
		{ 0 },
	};
	/* One worker each, so that it and the caller can have a CPU apiece. */
	static const struct contender spinners[] = {
		SPINNING("dagring/1", ROLE_DAGRING, dagring_engine, 1),
		ENGINE("dagring/wait", ROLE_DAGRING, dagring_engine, 1),
		ENGINE("dagring/spinning", ROLE_DAGRING, dagring_spinning_engine, 1),
		SPINNING("taskflow/1", ROLE_PEER, taskflow_engine, 1),
		SPINNING("onetbb/1", ROLE_PEER, tbb_handoff_engine, 1),
		ENGINE("flag", ROLE_LIMIT, flag_engine, 1),
		{ 0 },
	};

	request_case("caller-sleeps", sleepers);
	request_case("caller-spins", spinners);
}
