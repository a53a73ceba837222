/* Spawning a subtask. */
#include "base/opts.h"
#include "base/probe.h"
#include "sched/wake.h"
#include "task/group.h"
#include "task/memory.h"
#include "task/nest.h"
#include "task/wait.h"

struct subtask_detail *subtask_detail_new(const char *name)
{
	size_t size = strlen(name ?: "") + 1;
	struct subtask_detail *detail = malloc(sizeof(*detail) + size);

	if (!detail)
		return NULL;
	*detail = (struct subtask_detail){ 0 };
	memcpy(detail->name, name ?: "", size);
	return detail;
}

COLD static int add_detail(struct subtask *subtask, const struct dgr_spawn_opts *opts)
{
	if (!(subtask->detail = subtask_detail_new(opts->name)))
		return -ENOMEM;
	subtask->detail->timeout_ns = opts->timeout_ns;
	subtask->detail->ready_ns = probe_attached() ? clock_now() : 0;
	return 0;
}

/* Returns NULL if there is no memory. */
ALWAYS_INLINE struct group *group_new(struct dgr_task *parent)
{
	struct group *group = spare_take(&parent->runner->tasks.groups) ?: group_allocate();

	if (unlikely(!group))
		return NULL;
	group->parent = parent;
	group->run = parent->run;
	group->action = parent->action;
	group->deadline_ns = task_inherited_deadline(parent);
	return parent->attempt.group = group;
}

static void count_spawn(struct group *group)
{
	group->spawned++;
	group->pending_at_end--;
}

/* It counts only after count_spawn(). Returns NULL if there is no memory. */
ALWAYS_INLINE struct subtask *subtask_new(struct dgr_task *task, dgr_action_fn *fn, void *arg,
					  const struct dgr_spawn_opts *opts)
{
	struct group *group = task->attempt.group ?: group_new(task);
	struct subtask *subtask = likely(group) ? spare_take(&task->runner->tasks.subtasks)
							  ?: malloc(sizeof(*subtask))
						: NULL;

	if (likely(subtask))
		*subtask = (struct subtask){ .job.run = subtask_run,
					     .group = group,
					     .fn = fn,
					     .arg = arg,
					     .serial = group->spawned & (UINT64_MAX >> 8),
					     .kept = opts->flags & DGR_SPAWN_KEEP,
					     .reported = opts->result };
	return subtask;
}

int task_spawn_from_wait(struct dgr_task *task, dgr_action_fn *fn, void *arg,
			 struct subtask_detail *detail, struct worker *worker)
{
	struct subtask *subtask = subtask_new(task, fn, arg, &(struct dgr_spawn_opts){ 0 });

	if (!subtask)
		return -ENOMEM;
	subtask->detail = detail;
	count_spawn(subtask->group);
	run_mail(task->run, worker, &subtask->job);
	return 0;
}

/*
 * Whether a spawn is a step of a recursion: by a subtask that has just begun, or whose own subtasks
 * have just returned to it. Those of any other task take their turn, so none is starved by a stream
 * of newer ones.
 */
static bool recurses(const struct dgr_task *task)
{
	return task->subtask && worker_runs_released(task_worker(task)) &&
	       task->attempt.joins < MOST_NESTED_JOINS;
}

/* Raise the class of the run for a new @subtask, and return it. Relaxed: it need not be exact. */
static uint32_t class_with(const struct dgr_task *task, struct subtask *subtask)
{
	const struct group *group = subtask->group;

	/* A constant, so that the push need not wait for the loads that find the class. */
	if (likely(run_class(task->run) == class_of_size(CLASSES)))
		return class_of_size(CLASSES);

	uint32_t log_size = (task->subtask ? (uint32_t)task->subtask->log_size : 0) +
			    log2_of(load(&group->pending, relaxed) - group->pending_at_end + 1);

	subtask->log_size = MIN(log_size, CLASSES) & 0x7f;
	run_raise_class(task->run, log_size >= RECURSION_LOG_SIZE && recurses(task)
					   ? CLASSES
					   : task->run->log_size + log_size);
	return run_class(task->run);
}

static int spawn(struct dgr_task *task, dgr_action_fn *fn, void *arg,
		 const struct dgr_spawn_opts *opts)
{
	if (unlikely(!fn || opts->flags & ~(uint64_t)DGR_SPAWN_KEEP || task->waiting))
		return -EINVAL;
	task->attempt.touched = true;
	if (unlikely(task_may_be_interrupted(task)) && task_check_interrupt(task))
		return task_interrupt(task);

	struct runner *runner = task->runner;
	struct subtask *subtask = subtask_new(task, fn, arg, opts);
	struct group *group = task->attempt.group;

	if (unlikely(!subtask))
		return -ENOMEM;
	if (unlikely(((uintptr_t)opts->name | opts->timeout_ns | probe_attached()) &&
		     add_detail(subtask, opts)) ||
	    unlikely(!worker_push(&runner->worker, released_queue(class_with(task, subtask)),
				  &subtask->job, recurses(task) ? JOB_NESTED : 0))) {
		subtask_free(runner, subtask);
		return -ENOMEM;
	}
	count_spawn(group);
	if (unlikely(opts->flags & DGR_SPAWN_KEEP))
		group->kept++;
	worker_share(&runner->worker);
	return 0;
}

int dgr_task_spawn(struct dgr_task *task, dgr_action_fn *fn, void *arg,
		   const struct dgr_spawn_opts *opts)
{
	static const struct dgr_spawn_opts defaults = { .sz = sizeof(defaults) };
	struct dgr_spawn_opts imported;

	/* A copy of what the caller has only just written would stall on those stores. */
	if (opts && unlikely(opts->sz != sizeof(*opts))) {
		int err = opts_import(&imported, sizeof(imported), opts);

		if (err)
			return err;
		opts = &imported;
	}
	return spawn(task, fn, arg, opts ?: &defaults);
}
