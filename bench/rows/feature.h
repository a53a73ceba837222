/* A feature's cost at two sizes: a generated graph, every action of which uses the feature. */
#ifndef BENCH_FEATURE_H
#define BENCH_FEATURE_H

#include "graphs/engine.h"

/* A field that is left out means the plain thing. */
struct feature {
	const char *name;
	enum shape shape;
	dgr_action_fn *action; /* must call feature_visit() once for its node */
	int size;	       /* the smaller of the two; 0: 10,000 */
	bool named, embedded;
	int (*link)(struct dgr_graph *graph, int node, int parent);
	int (*decorate)(struct dgr_graph *graph, int node);
	uint64_t flags;
	dgr_observer_fn *observer;
	void (*during)(struct dgr_run *run); /* what the caller does before it waits */
	void (*after)(const struct dgr_graph *graph, struct dgr_run *run);
	int status; /* the run's */
};

/* Of the feature that this process measures. */
extern struct dgr_executor *feature_executor;
extern int feature_size;
extern bool feature_checking;

#define FEATURE_POOL "pool"

/* The plain action. In the pass that checks the order, it notes that its node ran. */
dgr_action_fn feature_visit;

/* Two cases: NAME builds, runs and frees the graph, and NAME-again only runs it. */
void feature_cases(const struct feature *feature);

#endif
