/* Tasks' records, and the memory that an attempt asks for. */
#ifndef TASK_MEMORY_H
#define TASK_MEMORY_H

#include "task/task.h"

/* The record that task_new() would take next, or NULL. */
static inline struct dgr_task *task_first_free(const struct runner *runner)
{
	return runner->tasks.free;
}

/* Returns NULL if there is no memory. */
struct dgr_task *task_new(struct runner *runner, struct dgr_run *run, uint32_t action);
/* Forget all that the attempt has said, and free its memory. */
void task_clear_attempt(struct dgr_task *task);
void task_free(struct dgr_task *task);
/* The worker has stopped. */
void task_cache_fini(struct task_cache *cache);

#endif
