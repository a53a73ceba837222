/* What a worker does with the jobs of runs and tasks. */
#ifndef TASK_DISPATCH_H
#define TASK_DISPATCH_H

#include "run/engine.h"

extern const struct engine_jobs dispatch_jobs;

#endif
