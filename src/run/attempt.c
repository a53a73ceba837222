/* What a callback may ask of its attempt, or say about it. */
#include "run/task.h"
#include <string.h>

#define LEAST_MEMORY 256
/* A record keeps this much for its next attempt. */
#define MOST_MEMORY_KEPT 8192

struct task_memory {
	struct task_memory *older;
	size_t size, used;
	alignas(max_align_t) unsigned char bytes[];
};

void *dgr_task_alloc(struct dgr_task *task, size_t size)
{
	struct task_memory *memory = task->memory;

	if (size > PTRDIFF_MAX / 2)
		return NULL;
	size = round_up(size, alignof(max_align_t));
	if (!memory || memory->size - memory->used < size) {
		size_t grown = memory ? MIN(2 * memory->size, MOST_MEMORY_KEPT) : LEAST_MEMORY;

		memory = malloc(sizeof(*memory) + MAX(size, grown));
		if (!memory)
			return NULL;
		*memory = (struct task_memory){ .older = task->memory, .size = MAX(size, grown) };
		task->memory = memory;
	}
	task->touched = true;
	memory->used += size;
	return memset(memory->bytes + memory->used - size, 0, size);
}

void task_free_memory(struct dgr_task *task, bool keep_some)
{
	struct task_memory **link = &task->memory;

	if (keep_some && task->memory->size <= MOST_MEMORY_KEPT) {
		task->memory->used = 0;
		link = &task->memory->older;
	}
	while (*link) {
		struct task_memory *memory = *link;

		*link = memory->older;
		free(memory);
	}
}

void *dgr_task_data(const struct dgr_task *task)
{
	return task->run->opts.data;
}

int dgr_task_action(const struct dgr_task *task)
{
	return (int)task->action;
}

struct dgr_run *dgr_task_run(const struct dgr_task *task)
{
	return task->run;
}

int64_t dgr_task_result(const struct dgr_task *task, int action)
{
	return dgr_run_result(task->run, action);
}

uint32_t dgr_task_attempt(const struct dgr_task *task)
{
	return task->progress ? load(&task->progress->attempts, relaxed) : 1;
}

/* The caller may be what keeps a worker from its timers and its mail, so this relies on neither. */
bool dgr_task_canceled(const struct dgr_task *task)
{
	if (task->run->root->deadline_ns != DGR_FOREVER)
		run_check_timeout(task->run->root, clock_now());
	for (; task; task = task->run->parent_task) {
		if (task_interrupt(task) ||
		    action_stop(task->run, task->action) & STOP_INTERRUPTS || task_is_overdue(task))
			return true;
		if (load(&task->run->words[task->action], relaxed) & WORD_CLEANUP)
			break;
	}
	return false;
}

void dgr_task_unchanged(struct dgr_task *task)
{
	task->touched = task->unchanged = true;
}

void dgr_task_no_retry(struct dgr_task *task)
{
	task->touched = task->no_retry = true;
}

void dgr_task_retry_after(struct dgr_task *task, uint64_t delay_ns)
{
	task->touched = task->has_delay = true;
	task->delay_ns = MIN(delay_ns, DGR_FOREVER - 1);
}

void dgr_task_then(struct dgr_task *task, dgr_then_fn *fn, void *arg)
{
	task->touched = true;
	task->then = fn;
	task->then_arg = arg;
}

int run_emit(struct dgr_run *run, uint32_t action, const char *name)
{
	const struct dgr_graph *graph = run->graph;
	int event = name ? names_find(&graph->events, name) : -EINVAL;
	int err = -ENOENT;

	if (event < 0)
		return event;
	for_each_edge(edge, graph, action) {
		if (*edge == edge_make(EDGE_MAY_EMIT, graph_event_node(graph, (uint32_t)event))) {
			run->emitted[edge - graph->edges] = true;
			err = 0;
		}
	}
	return err;
}

int dgr_task_emit(struct dgr_task *task, const char *name)
{
	return run_emit(task->run, task->action, name);
}
