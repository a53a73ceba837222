/* How small an action can be and still gain from a second worker. */
#include "graphs/engine.h"

#include <string.h>

static const struct grain {
	const char *name;
	uint64_t duration_ns;
	int nodes;
} grains[] = {
	{ "100ns", 100, 10000 },
	{ "1us", DGR_US, 4096 },
	{ "10us", 10 * DGR_US, 1024 },
	{ "100us", 100 * DGR_US, 196 },
};

static void grain_case(enum shape shape, const struct grain *grain)
{
	static const struct contender contenders[] = {
		ENGINE("dagring/1", ROLE_DAGRING, dagring_engine, 1),
		ENGINE("dagring/2", ROLE_DAGRING, dagring_engine, 2),
		ENGINE("taskflow/1", ROLE_PEER, taskflow_engine, 1),
		ENGINE("taskflow/2", ROLE_PEER, taskflow_engine, 2),
		ENGINE("onetbb/2", ROLE_PEER, tbb_engine, 2),
		ENGINE("onetbb/lightweight", ROLE_PEER, tbb_light_engine, 1),
		ENGINE("serial", ROLE_LIMIT, serial_engine, 0),
		{ 0 },
	};
	struct dag *dag = dag_generate(shape, grain->nodes);
	struct graph_job job = { dag, busy_body, measure_reruns };
	char name[64];

	snprintf(name, sizeof(name), "%.*s-%s", (int)strcspn(dag->name, "-"), dag->name,
		 grain->name);
	set_busy_ns(grain->duration_ns);
	bench_case(&(struct bench_case){ name, "action", contenders, &job });
	dag_free(dag);
}

BENCH_ROW(grain, 40, "Actions that compute for 100 ns to 100 us, on two workers")
{
	for (size_t i = 0; i < COUNT_OF(grains); i++)
		for (enum shape shape = 0; shape < SHAPE_LOOSE; shape++)
			grain_case(shape, &grains[i]);
}
