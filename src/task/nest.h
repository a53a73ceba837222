/* The job of a subtask that has yet to be called. */
#ifndef TASK_NEST_H
#define TASK_NEST_H

#include "sched/job.h"

job_fn subtask_run;

#endif
