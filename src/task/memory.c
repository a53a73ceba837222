/* Each worker keeps SPARE_BYTES of records for reuse, whichever worker made them. */
#include "task/memory.h"

/* A first allocation of up to this size stays with the record, for the next task that has it. */
#define SMALL_SIZE 104

/* What lies before each allocation. A task's are in a list, newest first. */
struct task_memory {
	alignas(max_align_t) struct task_memory *older;
	struct task_memory **link; /* what points to this */
	struct dgr_task *owner;	   /* NULL while it only stays with the record */
	void *block;		   /* for free(); NULL if it is small, and begins here */
};

static void release(struct task_memory *memory)
{
	*memory->link = memory->older;
	if (memory->older)
		memory->older->link = memory->link;
	free(memory->block ?: memory);
}

static struct task_memory *add_memory(struct dgr_task *task, size_t alignment, size_t size,
				      bool small)
{
	char *block = malloc(sizeof(struct task_memory) +
			     (small ? SMALL_SIZE : size + alignment - alignof(max_align_t)));

	if (!block)
		return NULL;

	size_t padding = -(uintptr_t)(block + sizeof(struct task_memory)) & (alignment - 1);
	struct task_memory *memory = (void *)(block + padding);

	*memory = (struct task_memory){ task->memory, &task->memory, task, small ? NULL : block };
	if (memory->older)
		memory->older->link = &memory->older;
	return task->memory = memory;
}

ALWAYS_INLINE void *allocate(struct dgr_task *task, size_t alignment, size_t size)
{
	struct task_memory *memory = task->memory;
	bool small = size <= SMALL_SIZE && alignment == alignof(max_align_t);

	if (memory && !memory->owner && small) {
		memory->owner = task;
	} else {
		if (memory && !memory->owner)
			release(memory);
		if (size > PTRDIFF_MAX / 2 ||
		    !(memory = add_memory(task, alignment, size, small && !task->memory)))
			return NULL;
	}
	task->attempt.touched = true;
	return __builtin_memset(memory + 1, 0, size);
}

void *dgr_task_alloc(struct dgr_task *task, size_t size)
{
	return allocate(task, alignof(max_align_t), size);
}

void *dgr_task_alloc_aligned(struct dgr_task *task, size_t alignment, size_t size)
{
	if (!alignment || alignment & (alignment - 1) || alignment > PTRDIFF_MAX / 2)
		return NULL;
	return allocate(task, MAX(alignment, alignof(max_align_t)), size);
}

int dgr_task_free(struct dgr_task *task, void *allocation)
{
	if (!allocation)
		return 0;

	struct task_memory *memory = (struct task_memory *)allocation - 1;

	if (memory->owner != task)
		return -EINVAL;
	release(memory);
	return 0;
}

void task_clear_attempt(struct dgr_task *task)
{
	struct task_memory *memory;

	task->attempt = (struct attempt){ 0 };
	/* Only the oldest can be small. */
	while ((memory = task->memory) && memory->block) {
		task->memory = memory->older;
		free(memory->block);
	}
	if (memory)
		*memory = (struct task_memory){ .link = &task->memory };
}

static void make_first_attempt(struct dgr_task *task)
{
	task->subtask = NULL;
	task->attempts = 1;
	task->stage = STAGE_CONTINUE;
	task->completion = 0; /* which it takes if it is queued without a wait */
	task->started = true;
	task->retried = task->changed = task->listed = task->watched = false;
}

static struct dgr_task *take_free(struct task_cache *cache)
{
	struct dgr_task *task = cache->free;

	/* A free record is in no mailbox, and so has a link to spare. */
	cache->free = (void *)task->job.link.next;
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
	bool is_spare = cache->free_count < SPARE_BYTES / sizeof(*task);

	invariant(!task->pools_held && !task->timers && !(load(&task->state, relaxed) & WOKEN));
	if (task->subtask || !is_spare)
		task_unlink(task, task_siblings(task));
	task_clear_attempt(task);
	if (!is_spare) {
		destroy(task);
		return;
	}
	/* Only the first free record may stay linked, and if it is, then in this task's run. */
	if (cache->free)
		task_unlink(cache->free, &task->run->tasks);
	make_first_attempt(task);
	task->run = NULL;
	task->job.link.next = (void *)cache->free;
	cache->free = task;
	cache->free_count++;
}

void task_cache_fini(struct task_cache *cache)
{
	while (cache->free)
		destroy(take_free(cache));
	spares_fini(&cache->groups);
	spares_fini(&cache->subtasks);
}
