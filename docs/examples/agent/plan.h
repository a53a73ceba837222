/* A plan: the graph that turns the resources that exist into the ones that are wanted. */
#ifndef AGENT_PLAN_H
#define AGENT_PLAN_H

#include "resources.h"

/* Start with all zeros, and call plan_clear() even after an error. */
struct plan {
	struct dgr_graph *graph; /* to be run with the plan as its data */
	int folder;
	struct resources existing;
	struct resources wanted;
	struct change *changes; /* one for each name, sorted */
	size_t change_count;
	int err; /* the first from building the graph */
};

/* Create an executor that has the pool which plans name. */
int plan_executor_new(struct dgr_executor **out, struct dgr_error *error);

/*
 * Plan to make @folder hold what @description lists. It blocks, to read the folder. With a folder
 * of -1 nothing exists, which serves to check a description.
 */
int plan_make(struct plan *plan, int folder, const char *description, struct dgr_error *error);

void plan_clear(struct plan *plan);

#endif
