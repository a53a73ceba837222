// Taskflow as an engine: static tasks in a tf::Taskflow that is built once and run many times.
#include <dagring.h>
#include <optional>
#include <taskflow/taskflow.hpp>
#include <vector>

extern "C" {
#include "graphs/engine.h"
}

static std::optional<tf::Executor> executor;
static std::optional<tf::Taskflow> flow;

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

static void build(const dag *dag, body_fn *body)
{
	std::vector<tf::Task> tasks;

	flow.emplace();
	tasks.reserve(static_cast<size_t>(dag->nodes));
	for (int node = 0; node < dag->nodes; node++)
		tasks.push_back(body ? flow->emplace([body, node] { body(node); })
				     : flow->emplace([] {}));
	for (int node = 0; node < dag->nodes; node++)
		for_each_edge(parent, dag->parents, node)
			tasks[static_cast<size_t>(*parent)].precede(
				tasks[static_cast<size_t>(node)]);
}

static void run()
{
	executor->run(*flow).wait();
}

static void corun()
{
	executor->corun(*flow);
}

static void drop()
{
	flow.reset();
}

const engine taskflow_engine = { host, build, run, drop };
const engine taskflow_corun_engine = { host_on_worker, build, corun, drop };
