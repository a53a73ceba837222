/* The public calls that look into an executor. */
#include "base/error.h"
#include "executor/executor.h"
#include "inspect/metrics.h"
#include "inspect/walk.h"
#include "inspect/words.h"
#include <dagring/inspect.h>
#include <inttypes.h>
#include <unistd.h>

/* The caller ends @census, whatever is returned. */
static int take_census(const struct dgr_executor *executor, struct census *census)
{
	struct peek peek;
	int err = executor_check(executor) ?: peek_init(&peek, gettid());

	if (err)
		return err;
	err = walk_executor(census, &peek, (uintptr_t)executor->engine->alive, clock_coarse());
	peek_fini(&peek);
	census_merge(census, SAME_TASK);
	return err;
}

int dgr_executor_walk_tasks(struct dgr_executor *executor, dgr_task_info_fn *fn, void *arg)
{
	struct census census = { 0 };
	int err = fn ? take_census(executor, &census) : -EINVAL;

	for (size_t i = 0; !err && i < census.tasks.count; i++) {
		const struct sighting *task = &census.tasks.items[i];
		struct phrase phrase;

		phrase_init(&phrase, &census, task);
		err = fn(&(struct dgr_task_info){ .path = census_text(&census, task->path),
						  .tag = task->tag,
						  .age_ns = task->age_ns,
						  .wait = census_text(&census, task->kind),
						  .waits_for = phrase.text },
			 arg);
	}
	census_fini(&census);
	return err;
}

static int write_task(const struct dgr_task_info *info, void *file)
{
	int written =
		fprintf(file, "%s %s tag %" PRIu64 " waits for %s\n",
			duration_word(info->age_ns).text, info->path, info->tag, info->waits_for);

	return written < 0 ? -(errno ?: EIO) : 0;
}

int dgr_executor_write_tasks(struct dgr_executor *executor, FILE *file)
{
	int err = file ? dgr_executor_walk_tasks(executor, write_task, file) : -EINVAL;

	errno = 0;
	return err ?: error_flush(file);
}

int dgr_executor_write_metrics(struct dgr_executor *executor, FILE *file)
{
	struct census census = { 0 };
	int err = file ? take_census(executor, &census) : -EINVAL;

	errno = 0;
	if (!err && !(err = metrics_write(executor->engine, file))) {
		census_merge(&census, SAME_ACTION);
		census_write_metrics(&census, file);
		err = error_flush(file);
	}
	census_fini(&census);
	return err;
}
