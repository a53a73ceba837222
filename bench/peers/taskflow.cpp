// Taskflow as an engine: static tasks in a tf::Taskflow that is built once and run many times.
// And its task groups.
#include <dagring.h>
#include <optional>
#include <semaphore.h>
#include <string>
#include <taskflow/taskflow.hpp>
#include <vector>

extern "C" {
#include "graphs/engine.h"
#include "rows/dynamic.h"
}

static std::optional<tf::Executor> executor;

static void host(int threads, void (*user)())
{
	executor.emplace(threads);
	user();
	executor.reset();
}

// Taskflow cannot borrow the caller's thread, but a caller can live on a worker and use corun().
static void host_on_worker(int threads, void (*user)())
{
	executor.emplace(threads);
	executor->async(user).get();
	executor.reset();
}

// Taskflow takes names as std::string. They are converted once, in a pass that is not timed.
static const std::string *names_of(const graph_job *job)
{
	static std::vector<std::string> names;

	if (job->names && names.empty())
		names.assign(job->names, job->names + job->dag->nodes);
	return job->names ? names.data() : nullptr;
}

static void *build(const graph_job *job)
{
	const dag *dag = job->dag;
	const std::string *names = names_of(job);
	body_fn *body = job->body;
	auto *flow = new tf::Taskflow;
	std::vector<tf::Task> tasks;

	tasks.reserve(static_cast<size_t>(dag->nodes));
	for (int node = 0; node < dag->nodes; node++) {
		int id = job->first_node + node;

		tasks.push_back(body ? flow->emplace([body, id] { body(id); })
				     : flow->emplace([] {}));
		if (names)
			tasks.back().name(names[node]);
	}
	for (int node = 0; node < dag->nodes; node++)
		for_each_edge(parent, dag->parents, node)
			tasks[static_cast<size_t>(*parent)].precede(
				tasks[static_cast<size_t>(node)]);
	return flow;
}

static void run(void *flow)
{
	executor->run(*static_cast<tf::Taskflow *>(flow)).wait();
}

static void corun(void *flow)
{
	executor->corun(*static_cast<tf::Taskflow *>(flow));
}

static void drop(void *flow)
{
	delete static_cast<tf::Taskflow *>(flow);
}

// A worker still uses a graph after the callback that posts the semaphore.
static void drain_and_drop(void *flow)
{
	executor->wait_for_all();
	drop(flow);
}

// Taskflow has no priorities.
static void submit(void *flow, sem_t *done, bool)
{
	executor->run(*static_cast<tf::Taskflow *>(flow), [done] { sem_post(done); });
}

const engine taskflow_engine = { host, build, run, drain_and_drop, submit };
const engine taskflow_corun_engine = { host_on_worker, build, corun, drop };

static int64_t count_tasks(const tree *shape, int level)
{
	if (level <= 0)
		return 1;

	tf::TaskGroup group = executor->task_group();
	int64_t counts[MOST_CHILDREN], sum = 1;

	for (int i = 0; i < shape->children; i++)
		group.silent_async([=, count = &counts[i]] {
			*count = count_tasks(shape, child_level(shape, level, i));
		});
	group.corun();
	for (int i = 0; i < shape->children; i++)
		sum += counts[i];
	return sum;
}

void taskflow_fan_out(const contender *self, const void *work)
{
	executor.emplace(self->n);
	measure_fan_out(static_cast<const tree *>(work), [](const tree *shape) {
		return executor->async([shape] { return count_tasks(shape, shape->levels); }).get();
	});
	executor.reset();
}
