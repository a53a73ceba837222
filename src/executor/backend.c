/* Telling a program which back end its executor uses. */
#include "executor/executor.h"

static enum backend_choice choice_of(const struct dgr_executor *executor)
{
	return executor->engine->sched.workers[0]->io.choice;
}

const char *dgr_executor_backend(const struct dgr_executor *executor)
{
	return executor ? backend_name(choice_of(executor)) : NULL;
}

const char *dgr_executor_backend_reason(const struct dgr_executor *executor)
{
	return executor ? backend_reason(choice_of(executor)) : NULL;
}
