/* Runs a step's children. */
#include "cli/run/children.h"

#include "cli/plan/step.h"

int64_t children_run(struct dgr_task *task, void *arg)
{
	const struct step *step = arg;

	return dgr_task_child(task, step->family.graph, dgr_task_data(task));
}
