/* Each worker keeps SPARE_BYTES of records for reuse, whichever worker made them. */
#include "task/memory.h"

#define LEAST_MEMORY 256
#define MOST_GROWTH 8192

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
		size_t grown = memory ? MIN(2 * memory->size, MOST_GROWTH) : LEAST_MEMORY;

		memory = malloc(sizeof(*memory) + MAX(size, grown));
		if (!memory)
			return NULL;
		*memory = (struct task_memory){ .older = task->memory, .size = MAX(size, grown) };
		task->memory = memory;
	}
	task->attempt.touched = true;
	memory->used += size;
	return __builtin_memset(memory->bytes + memory->used - size, 0, size);
}

void task_clear_attempt(struct dgr_task *task)
{
	task->attempt = (struct attempt){ 0 };
	/* A first block of the least size stays with the record. */
	for (struct task_memory *memory; (memory = task->memory); free(memory)) {
		memory->used = 0;
		if (!memory->older && memory->size == LEAST_MEMORY)
			break;
		task->memory = memory->older;
	}
}

static void make_first_attempt(struct dgr_task *task)
{
	task->subtask = NULL;
	task->attempts = 1;
	task->stage = STAGE_CONTINUE;
	task->started = true;
	task->retried = task->changed = task->listed = task->watched = false;
}

static struct dgr_task *take_free(struct task_cache *cache)
{
	struct dgr_task *task = cache->free;

	/* A free record is in no run, and so has a link to spare. */
	cache->free = (void *)task->link.next;
	cache->free_count--;
	return task;
}

struct dgr_task *task_new(struct runner *runner, struct dgr_run *run, uint32_t action)
{
	struct dgr_task *task;

	if (likely(runner->tasks.free)) {
		task = take_free(&runner->tasks);
	} else if ((task = malloc(sizeof(*task)))) {
		zero_bytes(task, offsetof(struct dgr_task, wait_state));
		task->runner = runner;
		task->job.run = runner->engine->jobs.resume;
		make_first_attempt(task);
	} else {
		return NULL;
	}
	task->run = run;
	task->action = action;
	return task;
}

static void destroy(struct dgr_task *task)
{
	free(task->memory);
	free(task->stopwatch);
	free(task);
}

void task_free(struct dgr_task *task)
{
	struct task_cache *cache = &task->runner->tasks;

	invariant(!task->pools_held && !task->timers);
	if (task->listed)
		wait_list_remove(task_siblings(task), &task->link);
	task_clear_attempt(task);
	if (cache->free_count >= SPARE_BYTES / sizeof(*task)) {
		destroy(task);
		return;
	}
	make_first_attempt(task);
	/* Relaxed: off the list, and with no wait, nobody else can reach it. */
	store(&task->state, 0, relaxed);
	task->link.next = (void *)cache->free;
	cache->free = task;
	cache->free_count++;
}

void task_cache_fini(struct task_cache *cache)
{
	while (cache->free)
		destroy(take_free(cache));
	while (cache->groups.first)
		free(spare_take(&cache->groups, sizeof(struct group)));
	while (cache->subtasks.first)
		free(spare_take(&cache->subtasks, sizeof(struct subtask)));
}
