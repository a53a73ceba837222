/* What the caller may see of a run's actions: states, results, names, and records for observers. */
#include "run/record.h"
#include "run/stop.h"
#include "sched/worker.h"
#include <string.h>

static uint8_t frozen_or_live_state(const struct dgr_run *run, uint32_t node)
{
	/* Acquire, all: each pairs with the release that follows the data which it vouches for. */
	if (unlikely(load(&run->frozen, acquire)))
		return run_snapshot(run)[node];
	return load(&run->begun, acquire) ? load(&run_states(run)[node], acquire)
					  : DGR_STATE_WAITING;
}

uint8_t run_shown_state(const struct dgr_run *run, uint32_t node)
{
	uint8_t state = frozen_or_live_state(run, node);

	return (state & STATE_MASK) == DGR_STATE_WAITING && load(&run->frozen, relaxed)
		       ? DGR_STATE_CANCELED
		       : state;
}

static bool has_result(uint8_t state)
{
	return (state & STATE_MASK) == DGR_STATE_SUCCEEDED ||
	       (state & STATE_MASK) == DGR_STATE_FAILED;
}

static struct dgr_record record_by_state(const struct dgr_run *run, uint32_t action, uint8_t state)
{
	bool started = has_result(state) || (state & STATE_MASK) == DGR_STATE_RUNNING;

	return (struct dgr_record){
		.run = run,
		.graph = run->graph,
		.action = (int)action,
		.state = (enum dgr_state)(state & STATE_MASK),
		.result = has_result(state) ? run->results[action] : -ENODATA,
		.attempts =
			state & STATE_COUNTED ? load(&run_attempts(run)[action], relaxed) : started,
		.changed = state & STATE_CHANGED,
		.resumed = state & STATE_RESUMED,
		.released_by = -1,
	};
}

static void add_times(struct dgr_record *record)
{
	const struct times *times = &record->run->detail->times[record->action];

	record->released_by = (int)times->released_by;
	record->ready_ns = times->ready_ns;
	record->start_ns = load(&times->start_ns, relaxed);
	if (record->state > DGR_STATE_RUNNING)
		record->end_ns = times->end_ns;
}

void run_fill_record(const struct dgr_run *run, uint32_t action, struct dgr_record *record)
{
	*record = record_by_state(run, action, run_shown_state(run, action));
	/* Of an action that had not started when the run froze, the times may still be changing. */
	if (run_is_timed(run) &&
	    (frozen_or_live_state(run, action) & STATE_MASK) != DGR_STATE_WAITING)
		add_times(record);
}

void run_call_observer(struct worker *worker, struct dgr_run *run, uint32_t action,
		       enum dgr_moment moment)
{
	dgr_observer_fn *observer = run->root->detail->observer;

	if (!run_begin_record(run))
		return;

	struct dgr_record record =
		record_by_state(run, action, load(&run_states(run)[action], relaxed));

	add_times(&record);
	if (moment == DGR_MOMENT_RETRYING)
		record.result = run->results[action];
	worker_before_call(worker, observer);
	observer(moment, &record, run->root->data);
	run_end_record(run);
}

void *dgr_run_data(const struct dgr_run *run)
{
	return run ? run->data : NULL;
}

int dgr_run_state(const struct dgr_run *run, int action)
{
	if (!run || !graph_has_action(run->graph, action))
		return -EINVAL;
	return run_shown_state(run, (uint32_t)action) & STATE_MASK;
}

int64_t dgr_run_result(const struct dgr_run *run, int action)
{
	if (!run || !graph_has_action(run->graph, action))
		return -EINVAL;
	return has_result(frozen_or_live_state(run, (uint32_t)action)) ? run->results[action]
								       : -ENODATA;
}

/* Measure a full name and, given its @length, write as much as fits. It is built from the end. */
static size_t write_path(const struct dgr_run *run, uint32_t action, char *buffer, size_t size,
			 size_t length)
{
	size_t written = 0;

	for (; run; action = run->parent ? run->child.action : 0, run = run->parent) {
		struct label_room room;
		const char *name = graph_label(run->graph, action, &room);
		size_t part = strlen(name), at = length - written - part;

		if (at < size)
			memcpy(buffer + at, name, MIN(part, size - at));
		if (run->parent && at - 1 < size)
			buffer[at - 1] = '/';
		written += part + !!run->parent;
	}
	return written;
}

int dgr_run_path(const struct dgr_run *run, int action, char *buffer, size_t size)
{
	if (!run || !graph_has_action(run->graph, action) || (size && !buffer))
		return -EINVAL;

	size_t length = write_path(run, (uint32_t)action, buffer, 0, 0);

	if (length > INT32_MAX)
		return -E2BIG;
	if (size) {
		write_path(run, (uint32_t)action, buffer, size, length);
		buffer[MIN(length, size - 1)] = '\0';
	}
	return (int)length;
}

const char *dgr_state_name(enum dgr_state state)
{
	static const char *const names[] = { "waiting", "running", "succeeded", "failed",
					     "skipped", "blocked", "canceled" };

	return (size_t)state < ARRAY_SIZE(names) ? names[state] : "unknown";
}
