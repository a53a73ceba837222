// oneTBB's flow graph as an engine: a continue_node for each action, in an arena of a fixed size.
// And its task groups and pipeline.
#include <dagring.h>
#include <memory>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <optional>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <vector>
#include <zstd.h>

extern "C" {
#include "graphs/engine.h"
#include "rows/dynamic.h"
}

namespace flow = oneapi::tbb::flow;
using message = flow::continue_msg;

static std::optional<oneapi::tbb::task_arena> arena;

struct any_graph {
	flow::graph graph;
	std::vector<flow::receiver<message> *> roots;

	virtual ~any_graph() = default;
};

template <typename Node> struct graph_of : any_graph {
	std::vector<Node> nodes;
};

template <typename Node> static void *build(const graph_job *job)
{
	const dag *dag = job->dag;
	body_fn *body = job->body;
	auto *built = new graph_of<Node>;
	std::vector<Node> &nodes = built->nodes;

	nodes.reserve(static_cast<size_t>(dag->nodes));
	for (int id = job->first_node; id < job->first_node + dag->nodes; id++) {
		if (body)
			nodes.emplace_back(built->graph, [body, id](const message &) noexcept {
				body(id);
				return message();
			});
		else
			nodes.emplace_back(built->graph,
					   [](const message &) noexcept { return message(); });
	}
	for (int node = 0; node < dag->nodes; node++) {
		Node *child = nodes.data() + node;

		if (dag->parents.first[node] == dag->parents.first[node + 1])
			built->roots.push_back(child);
		for_each_edge(parent, dag->parents, node)
			flow::make_edge(*(nodes.data() + *parent), *child);
	}
	return static_cast<any_graph *>(built);
}

static void run(void *graph)
{
	auto *built = static_cast<any_graph *>(graph);

	for (auto *root : built->roots)
		root->try_put(message());
	built->graph.wait_for_all();
}

static void drop(void *graph)
{
	delete static_cast<any_graph *>(graph);
}

using plain = flow::continue_node<message>;
using light = flow::continue_node<message, flow::lightweight>;

static void host(int threads, void (*user)())
{
	arena.emplace(threads);
	arena->execute(user);
}

// A lightweight node calls its successors, so the stack grows with the depth of the graph.
static void host_on_deep_stack(int threads, void (*user)())
{
	auto enter = [&] { host(threads, user); };
	auto start = [](void *call) -> void * {
		(*static_cast<decltype(enter) *>(call))();
		return nullptr;
	};
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, size_t{ 1 } << 30);
	must(-pthread_create(&thread, &attributes, start, &enter));
	pthread_join(thread, nullptr);
	pthread_attr_destroy(&attributes);
}

struct submission {
	void *graph;
	sem_t *done;

	void operator()() const
	{
		run(graph);
		sem_post(done);
	}
};

// A node with a priority: a worker takes its tasks before any other, between two of its own.
static flow::function_node<submission> *urgent_entry;

// The arena keeps no slot for the caller, so its workers do all the work.
static void host_outside(int threads, void (*user)())
{
	// By default oneTBB starts one worker fewer than there are CPUs.
	oneapi::tbb::global_control limit(oneapi::tbb::global_control::max_allowed_parallelism,
					  static_cast<size_t>(threads) + 1);
	std::optional<flow::graph> graph;

	arena.emplace(threads, 0);
	arena->execute([&] { graph.emplace(); });
	flow::function_node<submission> entry(
		*graph, flow::unlimited, [](const submission &work) { work(); },
		flow::node_priority_t{ 1 });

	urgent_entry = &entry;
	user();
	graph->wait_for_all();
	urgent_entry = nullptr;
}

// A graph belongs to the arena that it is made in.
static void *build_inside(const graph_job *job)
{
	return arena->execute(
		[job] { return job->coarse ? build<plain>(job) : build<light>(job); });
}

static void submit(void *graph, sem_t *done, bool urgent)
{
	if (urgent)
		urgent_entry->try_put({ graph, done });
	else
		arena->enqueue(submission{ graph, done });
}

const engine tbb_engine = { host, build<plain>, run, drop };
const engine tbb_light_engine = { host_on_deep_stack, build<light>, run, drop };
const engine tbb_handoff_engine = { host_outside, build_inside, nullptr, drop, submit };

static int64_t count_tasks(const tree *shape, int level)
{
	if (level <= 0)
		return 1;

	oneapi::tbb::task_group group;
	int64_t counts[MOST_CHILDREN], sum = 1;

	for (int i = 0; i < shape->children; i++)
		group.run([=, count = &counts[i]] {
			*count = count_tasks(shape, child_level(shape, level, i));
		});
	group.wait();
	for (int i = 0; i < shape->children; i++)
		sum += counts[i];
	return sum;
}

void tbb_fan_out(const contender *self, const void *work)
{
	arena.emplace(self->n);
	arena->execute([work] {
		measure_fan_out(static_cast<const tree *>(work), [](const tree *shape) {
			return count_tasks(shape, shape->levels);
		});
	});
}

struct block {
	std::unique_ptr<char[]> plain, packed;
	size_t size;
};

struct context {
	std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> zstd{ ZSTD_createCCtx(),
								   ZSTD_freeCCtx };
};

// Like the example, it makes its buffers and contexts for each stream.
static void compress_in_pipeline(int input, int output, size_t block_size)
{
	using namespace oneapi::tbb;
	// Blocks leave in order, so the one that is this many before has always been written.
	std::vector<block> blocks(4UL * PIPELINE_WORKERS);
	enumerable_thread_specific<context> contexts;
	size_t count = 0, room = ZSTD_compressBound(block_size);

	for (block &each : blocks) {
		each.plain = std::make_unique_for_overwrite<char[]>(block_size);
		each.packed = std::make_unique_for_overwrite<char[]>(room);
	}

	auto read_block = [&](flow_control &control) {
		block *next = &blocks[count++ % blocks.size()];

		next->size = static_cast<size_t>(must(read(input, next->plain.get(), block_size)));
		if (!next->size)
			control.stop();
		return next;
	};
	auto compress = [&](block *full) {
		full->size = ZSTD_compressCCtx(contexts.local().zstd.get(), full->packed.get(),
					       room, full->plain.get(), full->size, PIPELINE_LEVEL);
		return full;
	};
	auto write_block = [&](block *done) {
		must(write(output, done->packed.get(), done->size));
	};

	parallel_pipeline(
		blocks.size(),
		make_filter<void, block *>(filter_mode::serial_in_order, read_block) &
			make_filter<block *, block *>(filter_mode::parallel, compress) &
			make_filter<block *, void>(filter_mode::serial_in_order, write_block));
}

void tbb_pipeline(const contender *self, const void *work)
{
	arena.emplace(self->n);
	arena->execute([work] {
		measure_pipeline(*static_cast<const size_t *>(work), compress_in_pipeline);
	});
}
