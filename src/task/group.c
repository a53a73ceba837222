/* Waiting for subtasks: for all of them, or for the next whose result is kept. */
#include "task/group.h"
#include "task/memory.h"
#include "task/nest.h"

struct group *group_allocate(void)
{
	struct group *group = malloc(sizeof(*group));

	if (!group)
		return NULL;
	*group = (struct group){ .pending = GROUP_BIAS,
				 .pending_at_end = GROUP_BIAS,
				 .last_ended = &group->first_ended };
	list_init(&group->tasks.members);
	return group;
}

/* The subtask's error, if it has one that counts. Relaxed: a cancel that it heeded came first. */
static int error_of(const struct subtask *subtask)
{
	if (likely(subtask->result >= 0) || (subtask->detail && subtask->detail->release) ||
	    subtask->serial < load(&subtask->group->ignored_below, relaxed))
		return 0;
	return (int)MAX(subtask->result, INT32_MIN);
}

COLD static void keep_result(struct runner *runner, struct group *group, struct subtask *subtask)
{
	subtask->job.link.next = NULL;
	lock_acquire(&group->tasks.lock);
	*group->last_ended = &subtask->job.link;
	group->last_ended = &subtask->job.link.next;

	bool awaited = group->awaits_next;

	group->awaits_next = false;
	lock_release(&group->tasks.lock);
	if (awaited)
		task_return_to(group->parent, &runner->worker);
}

void group_leave(struct runner *runner, struct subtask *subtask, int64_t result)
{
	struct group *group = subtask->group;

	subtask->result = result;
	if (subtask->reported)
		*subtask->reported = result;
	if (unlikely(subtask->kept)) {
		keep_result(runner, group, subtask);
	} else {
		/* Relaxed: the count publishes it. */
		if (unlikely(result < 0))
			compare_exchange(&group->error, &(int){ 0 }, error_of(subtask), relaxed,
					 relaxed);
		subtask_free(runner, subtask);
	}
	if (likely(group->parent == runner->tasks.nest.innermost)) {
		group->pending_at_end++;
		return;
	}
	/* Acquire and release: the parent sees all that each subtask did. */
	if (fetch(sub, &group->pending, 1, acq_rel) == 1)
		task_return_to(group->parent, &runner->worker);
}

static struct subtask *take_ended(struct group *group)
{
	struct stack_node *link = group->first_ended;

	if (!(group->first_ended = link->next))
		group->last_ended = &group->first_ended;
	group->kept--;
	return container_of(link, struct subtask, job.link);
}

/* Returns @error, or else the first among the results. */
COLD static int forget_kept(struct runner *runner, struct group *group, int error)
{
	while (group->first_ended) {
		struct subtask *subtask = take_ended(group);

		error = error ?: error_of(subtask);
		subtask_free(runner, subtask);
	}
	return error;
}

/* Every subtask has ended. Free the group, and return the first error. */
ALWAYS_INLINE int collect(struct dgr_task *task)
{
	struct group *group = task->attempt.group;
	int error = load(&group->error, relaxed);

	if (unlikely(group->first_ended))
		error = forget_kept(task->runner, group, error);
	store(&group->error, 0, relaxed);
	store(&group->pending, GROUP_BIAS, relaxed);
	group->pending_at_end = GROUP_BIAS;
	group->news_noticed = 0;
	task->attempt.group = NULL;
	spare_put(&task->runner->tasks.groups, group, sizeof(*group));
	return error;
}

static void count_join(struct dgr_task *task)
{
	if (likely(task->attempt.joins < MOST_NESTED_JOINS))
		task->attempt.joins++;
}

/* Subtasks may be using the parent's memory, so a stop must not let it go on before them. */
static bool always(const struct dgr_task *task)
{
	(void)task;
	return true;
}

static void await_all(struct dgr_task *task)
{
	struct group *group = task->attempt.group;
	uint64_t bias = group ? group->pending_at_end : 0;

	/* Pairs with the count in group_leave(). */
	if (!group || fetch(sub, &group->pending, bias, acq_rel) == bias)
		task_complete_at_start(task, 0);
}

static void give_up_on_all(struct dgr_task *task)
{
	struct group *group = task->attempt.group;
	int cutoff = task_wait_cutoff(task);

	if (!group || !cutoff)
		return;
	/* Relaxed: this only decides who wakes the task. */
	for (uint64_t pending = load(&group->pending, relaxed);
	     pending && pending < group->pending_at_end;)
		if (compare_exchange(&group->pending, &pending, pending + group->pending_at_end,
				     relaxed, relaxed)) {
			task_wake(task, cutoff, task_worker(task));
			return;
		}
}

static int64_t finish_all(struct dgr_task *task, int64_t result)
{
	if (likely(!result && task->attempt.group)) {
		count_join(task);
		result = collect(task);
	}
	return result ?: *task_state(task, int);
}

int64_t dgr_task_join(struct dgr_task *task)
{
	static const struct wait_ops ops = { await_all,		 give_up_on_all,
					     .persists = always, .finish = finish_all,
					     .nests = true,	 .label.kind = "subtasks" };

	if (!task_begin_wait(task, &ops))
		return -EINVAL;
	/* Or a loop of joins with nothing to wait for would never hear of an interrupt. */
	*task_state(task, int) = task_may_be_interrupted(task) ? task_check_interrupt(task) : 0;
	return DGR_PENDING;
}

static void await_next(struct dgr_task *task)
{
	struct group *group = task->attempt.group;

	lock_acquire(&group->tasks.lock);

	bool waits = group->awaits_next = !group->first_ended;

	lock_release(&group->tasks.lock);
	if (!waits)
		task_complete_at_start(task, 0);
}

static void give_up_on_next(struct dgr_task *task)
{
	struct group *group = task->attempt.group;
	int cutoff = task_wait_cutoff(task);

	if (!cutoff)
		return;
	lock_acquire(&group->tasks.lock);

	bool waits = group->awaits_next;

	group->awaits_next = false;
	lock_release(&group->tasks.lock);
	if (waits)
		task_wake(task, cutoff, task_worker(task));
}

static int64_t finish_next(struct dgr_task *task, int64_t result)
{
	struct group *group = task->attempt.group;
	void **reported = *task_state(task, void **), *arg = NULL;

	if (!result) {
		count_join(task);
		lock_acquire(&group->tasks.lock);

		struct subtask *subtask = take_ended(group);

		lock_release(&group->tasks.lock);
		result = subtask->result;
		arg = subtask->arg;
		subtask_free(task->runner, subtask);
	}
	if (reported)
		*reported = arg;
	return result;
}

int64_t dgr_task_join_next(struct dgr_task *task, void **arg)
{
	static const struct wait_ops ops = { await_next, give_up_on_next, .persists = always,
					     .finish = finish_next, .label.kind = "next subtask" };

	if (!dgr_task_kept(task))
		return -ENODATA;
	if (!task_begin_wait(task, &ops))
		return -EINVAL;
	*task_state(task, void **) = arg;
	return DGR_PENDING;
}

size_t dgr_task_kept(const struct dgr_task *task)
{
	return task->attempt.group ? task->attempt.group->kept : 0;
}

void dgr_task_cancel_subtasks(struct dgr_task *task)
{
	struct group *group = task->attempt.group;

	if (!group)
		return;
	store(&group->ignored_below, group->spawned, relaxed);
	task_notify_subtasks(task, true, NULL);
}

static int64_t finish_closing(struct dgr_task *task, int64_t result)
{
	int error = collect(task);

	(void)result;
	return task->verdict < 0 || !error ? task->verdict : error;
}

int64_t group_close(struct dgr_task *task, int64_t result)
{
	static const struct wait_ops ops = { await_all, .persists = always,
					     .finish = finish_closing, .nests = true,
					     .label.kind = "subtasks" };
	struct group *group = task->attempt.group;

	task->verdict = result;
	if (group_has_ended(group))
		return finish_closing(task, 0);
	if (result < 0)
		dgr_task_cancel_subtasks(task);
	task->attempt.wait = &ops;
	task->attempt.then = NULL;
	task->attempt.wait_deadline_ns = 0;
	task->attempt.until_shutdown = false;
	task_nest_or_wait(task);
	return DGR_PENDING;
}
