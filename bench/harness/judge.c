/* Targets that several rows have: leads with their geometric mean, and growth with size. */
#include "harness.h"

#include <math.h>

void target_lead(struct leads *leads, double bound)
{
	double lead = lead_over_peers(leads->contender, METRIC_TIME);

	target_at_least(lead, bound, "%s's lead over the best peer", leads->contender);
	leads->log_sum += log(lead);
	leads->count++;
}

void target_mean_lead(const struct leads *leads, double bound)
{
	target_at_least(exp(leads->log_sum / leads->count), bound,
			"geometric mean of %s's lead in %d cases", leads->contender, leads->count);
}

bool bench_scaling(const struct bench_case *spec, const struct contender *serial)
{
	enum { SMALL, LARGE, SERIAL_SMALL, SERIAL_LARGE, SIZES };
	struct contender sizes[SIZES + 1] = { 0 };
	struct bench_case all = *spec;
	char names[SIZES][64];

	for (int i = 0; i < (serial ? SIZES : SERIAL_SMALL); i++) {
		sizes[i] = i < SERIAL_SMALL ? *spec->contenders : *serial;
		sizes[i].n = spec->contenders->n * (i % 2 ? 10 : 1);
		snprintf(names[i], sizeof(names[i]), "%s/%d", sizes[i].name, sizes[i].n);
		sizes[i].name = names[i];
	}
	all.contenders = sizes;
	if (!bench_case(&all))
		return false;

	double small_ns = figure(names[SMALL], METRIC_TIME);
	double cache_loss_ns = serial ? figure(names[SERIAL_LARGE], METRIC_TIME) -
						figure(names[SERIAL_SMALL], METRIC_TIME)
				      : 0;
	double memory_growth =
		figure(names[LARGE], METRIC_MEMORY) / figure(names[SMALL], METRIC_MEMORY);

	target_at_most(figure(names[LARGE], METRIC_TIME) / small_ns,
		       2 + fmax(cache_loss_ns / small_ns, 0),
		       "growth in time per %s at ten times the size", spec->unit);
	if (memory_growth >= 0)
		target_at_most(memory_growth, 2, "growth in memory per %s at ten times the size",
			       spec->unit);
	return true;
}
