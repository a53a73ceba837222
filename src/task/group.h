/*
 * A task's subtasks. The group is made by a spawn, and lasts until all have been waited for, by a
 * join or by the end of the attempt. So a subtask may use its group, and all the tasks above it,
 * until it has counted itself off.
 */
#ifndef TASK_GROUP_H
#define TASK_GROUP_H

#include "task/task.h"
#include <dagring/subtask.h>

/* All that a subtask takes until it starts, and after it has ended if its result is kept. */
struct subtask {
	struct job job; /* its link chains the kept results */
	struct group *group;
	void *arg;
	/* These three share a word, so none may be written once the subtask has been queued. */
	uint64_t kept : 1;
	uint64_t log_size : 7; /* of the siblings that it was spawned beside, times its parent's */
	uint64_t serial : 56;  /* how many the group had spawned before */
	struct subtask_detail *detail; /* or NULL */
	int64_t *reported;	       /* or NULL */
	union {
		dgr_action_fn *fn;     /* until it starts */
		struct dgr_run *child; /* the last graph that it ran, or NULL */
		int64_t result;	       /* once it has ended */
	};
};

/* What few subtasks need. */
struct subtask_detail {
	uint64_t timeout_ns;
	uint64_t ready_ns; /* 0 unless a tracer was attached */
	/* Set if the detail is a wait's, and shared by the subtasks that it spawns. This is called
	 * as each ends, and their errors are not their parent's. */
	void (*release)(void *owner, void *arg);
	void *owner;
	char name[];
};

/* Too large to be counted down to zero by subtasks alone. */
#define GROUP_BIAS (1ULL << 62)

/* One that is reused keeps counting its serials, and is given only a new parent: see collect(). */
struct group {
	struct dgr_task *parent;
	struct dgr_run *run;
	uint32_t action;
	_Atomic int error;    /* the first, of those whose results are not kept */
	uint64_t deadline_ns; /* the earliest of the parent's, and of the tasks above it in the run
			       */

	/* Subtasks with a lower serial are canceled; and their errors are ignored. */
	_Atomic uint64_t canceled_below, ignored_below;
	/* One less for each subtask that ends, unless in its parent's nest. A join makes it the
	 * number of those that have not. */
	_Atomic uint64_t pending;

	/* The parent's. */
	uint64_t spawned;
	uint64_t pending_at_end; /* what `pending` comes to, if no join changes it */
	size_t kept;
	uint8_t news_noticed;

	/* Under the lock of `tasks`. */
	bool awaits_next;
	struct stack_node *first_ended, **last_ended;
	struct wait_list tasks; /* those that have waited, and not ended */
};

/* For free(); or NULL if there is no memory. @name may be NULL. */
struct subtask_detail *subtask_detail_new(const char *name);
/*
 * Spawn from a wait's hooks, or while reaping on the worker that gets its news. The subtask begins
 * on @worker, unless it is stolen. If this returns 0, @detail's release will be called.
 */
int task_spawn_from_wait(struct dgr_task *task, dgr_action_fn *fn, void *arg,
			 struct subtask_detail *detail, struct worker *worker);

/* One that is like a free group; or NULL if there is no memory. */
COLD struct group *group_allocate(void);
/*
 * The task's callbacks are over, with @result. Returns the task's result; or DGR_PENDING if it now
 * waits for its subtasks, and comes back with that and no group.
 */
int64_t group_close(struct dgr_task *task, int64_t result);
/* @subtask has ended, and has no task. Its run may be gone by the time that this returns. */
void group_leave(struct runner *runner, struct subtask *subtask, int64_t result);

/* For the parent, unless it waits. Acquire: pairs with the count in group_leave(). */
static inline bool group_has_ended(const struct group *group)
{
	return load(&group->pending, acquire) == group->pending_at_end;
}

/* Acquire: pairs with task_notify_subtasks(), so that ignored_below is seen too. */
static inline bool subtask_is_canceled(const struct subtask *subtask)
{
	return subtask->serial < load(&subtask->group->canceled_below, acquire);
}

static inline const char *subtask_name(const struct subtask *subtask)
{
	return subtask->detail && subtask->detail->name[0] ? subtask->detail->name : "subtask";
}

/* The list that @task is in once it has waited. */
static inline struct wait_list *task_siblings(const struct dgr_task *task)
{
	return task->subtask ? &task->subtask->group->tasks : &task->run->tasks;
}

#endif
