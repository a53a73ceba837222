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
	struct dag *dag = dag_generate(shape, grain->nodes);
	struct graph_job job = { dag, busy_body, measure_reruns };
	char name[64];

	snprintf(name, sizeof(name), "%.*s-%s", (int)strcspn(dag->name, "-"), dag->name,
		 grain->name);
	set_busy_ns(grain->duration_ns);
	bench_case(&(struct bench_case){ name, "action", parallel_contenders, &job });
	dag_free(dag);
}

BENCH_ROW(grain, 40, "Actions that compute for 100 ns to 100 us, on two workers")
{
	static const enum shape shapes[] = { SHAPE_CHAIN, SHAPE_WAVEFRONT, SHAPE_FAN };

	for (size_t i = 0; i < COUNT_OF(grains); i++)
		for (size_t j = 0; j < COUNT_OF(shapes); j++)
			grain_case(shapes[j], &grains[i]);
}
