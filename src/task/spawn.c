/*
 * Spawning a subtask, and calling it. Like an action, one that never waits or spawns only borrows
 * its worker's first free task.
 */
#include "base/opts.h"
#include "base/probe.h"
#include "sched/wake.h"
#include "sched/worker.h"
#include "task/attempt.h"
#include "task/group.h"
#include "task/memory.h"
#include "task/wait.h"

static void go_on(struct dgr_task *task, int64_t result)
{
	struct batch batch = { .runner = task->runner, .run = task->run };

	task_returned(&batch, task, (uintptr_t)task->subtask->fn, result);
}

static void call_slowly(struct runner *runner, struct subtask *subtask)
{
	struct dgr_task *task = task_new(runner, subtask->group->run, subtask->group->action);
	const struct subtask_detail *detail = subtask->detail;

	if (!task) {
		group_leave(runner, subtask, -ENOMEM);
		return;
	}
	task->subtask = subtask;
	if (detail && detail->timeout_ns)
		task->attempt.deadline_ns = clock_after(detail->timeout_ns);
	if (probe_attached())
		stopwatch_start(task, detail && detail->ready_ns ? detail->ready_ns : clock_now());
	if (task->watched)
		stopwatch_enter_callback(task);
	go_on(task, subtask->fn(task, subtask->arg));
}

static void call(struct worker *worker, struct job *job, uint32_t arg)
{
	struct subtask *subtask = container_of(job, struct subtask, job);
	struct runner *runner = runner_of(worker);
	struct dgr_task *task = task_first_free(runner);

	(void)arg;
	worker_before_task_call(worker, subtask->fn);
	if (unlikely(!task || probe_attached() ||
		     (subtask->detail && subtask->detail->timeout_ns))) {
		call_slowly(runner, subtask);
		return;
	}
	task->run = subtask->group->run;
	task->action = subtask->group->action;
	task->subtask = subtask;

	int64_t result = subtask->fn(task, subtask->arg);

	if (result >= 0 && !task->attempt.touched) {
		task->subtask = NULL;
		group_leave(runner, subtask, result);
	} else {
		go_on(task_new(runner, task->run, task->action), result);
	}
}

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

static int add_detail(struct subtask *subtask, const struct dgr_spawn_opts *opts)
{
	if (!(subtask->detail = subtask_detail_new(opts->name)))
		return -ENOMEM;
	subtask->detail->timeout_ns = opts->timeout_ns;
	subtask->detail->ready_ns = probe_attached() ? clock_now() : 0;
	return 0;
}

/* It counts once group->spawned has been raised. Returns NULL if there is no memory. */
ALWAYS_INLINE struct subtask *subtask_new(struct dgr_task *task, dgr_action_fn *fn, void *arg,
					  const struct dgr_spawn_opts *opts)
{
	struct group *group = task->attempt.group ?: group_new(task);
	struct subtask *subtask =
		group ? spare_take(&task->runner->tasks.subtasks, sizeof(*subtask)) : NULL;

	if (likely(subtask))
		*subtask = (struct subtask){ .job.run = call,
					     .group = group,
					     .fn = fn,
					     .arg = arg,
					     .serial = group->spawned & INT64_MAX,
					     .kept = opts->flags & DGR_SPAWN_KEEP,
					     .reported = opts->result };
	return subtask;
}

static void arrive(struct worker *worker, struct job *job, uint32_t arg)
{
	const struct dgr_run *run = container_of(job, struct subtask, job)->group->run;

	if (arg == JOB_MAIL)
		worker_queue(worker, woken_queue(run_class(run)), job, 0);
	else
		call(worker, job, arg);
}

int task_spawn_from_wait(struct dgr_task *task, dgr_action_fn *fn, void *arg,
			 struct subtask_detail *detail, struct worker *worker)
{
	struct subtask *subtask = subtask_new(task, fn, arg, &(struct dgr_spawn_opts){ 0 });

	if (!subtask)
		return -ENOMEM;
	subtask->job.run = arrive;
	subtask->detail = detail;
	subtask->group->spawned++;
	worker_post(worker, &subtask->job);
	return 0;
}

int dgr_task_spawn(struct dgr_task *task, dgr_action_fn *fn, void *arg,
		   const struct dgr_spawn_opts *callers_opts)
{
	struct dgr_spawn_opts opts = { 0 };
	int err = callers_opts ? opts_import(&opts, sizeof(opts), callers_opts) : 0;

	if (unlikely(err || !fn || opts.flags & ~(uint64_t)DGR_SPAWN_KEEP || task->waiting))
		return err ?: -EINVAL;
	task->attempt.touched = true;
	if (unlikely(err = task_check_interrupt(task)))
		return err;

	struct runner *runner = task->runner;
	struct subtask *subtask = subtask_new(task, fn, arg, &opts);
	struct group *group = task->attempt.group;

	if (unlikely(!subtask))
		return -ENOMEM;
	/* Relaxed: the class only has to be about right. */
	run_raise_class(task->run,
			task->run->log_size + log2_of(group->spawned + 1 +
						      load(&group->pending, relaxed) - GROUP_BIAS));
	if (unlikely((opts.name || opts.timeout_ns || probe_attached()) &&
		     add_detail(subtask, &opts)) ||
	    unlikely(!worker_push(&runner->worker, released_queue(run_class(task->run)),
				  &subtask->job, 0))) {
		subtask_free(runner, subtask);
		return -ENOMEM;
	}
	group->spawned++;
	group->kept += opts.flags & DGR_SPAWN_KEEP;
	worker_share(&runner->worker);
	return 0;
}
