// oneTBB's flow graph as an engine: a continue_node for each action, in an arena of a fixed size.
#include <dagring.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/task_arena.h>
#include <optional>
#include <pthread.h>
#include <semaphore.h>
#include <vector>

extern "C" {
#include "graphs/engine.h"
}

namespace flow = oneapi::tbb::flow;
using message = flow::continue_msg;

static std::optional<oneapi::tbb::task_arena> arena;
static sem_t done;

template <typename Node> struct flow_engine {
	static inline std::optional<flow::graph> graph;
	static inline std::vector<Node> nodes;
	static inline std::vector<Node *> roots;

	static void build(const dag *dag, body_fn *body)
	{
		graph.emplace();
		nodes.reserve(static_cast<size_t>(dag->nodes));
		for (int node = 0; node < dag->nodes; node++) {
			if (body)
				nodes.emplace_back(*graph, [body, node](const message &) noexcept {
					body(node);
					return message();
				});
			else
				nodes.emplace_back(
					*graph, [](const message &) noexcept { return message(); });
		}
		for (int node = 0; node < dag->nodes; node++) {
			Node *child = nodes.data() + node;

			if (dag->parents.first[node] == dag->parents.first[node + 1])
				roots.push_back(child);
			for_each_edge(parent, dag->parents, node)
				flow::make_edge(*(nodes.data() + *parent), *child);
		}
	}

	static void run()
	{
		for (Node *root : roots)
			root->try_put(message());
		graph->wait_for_all();
	}

	static void drop()
	{
		roots = std::vector<Node *>();
		nodes = std::vector<Node>();
		graph.reset();
	}
};

using plain = flow_engine<flow::continue_node<message>>;
using light = flow_engine<flow::continue_node<message, flow::lightweight>>;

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

// The arena keeps no slot for the caller, so its worker does all the work.
static void host_outside(int threads, void (*user)())
{
	sem_init(&done, 0, 0);
	arena.emplace(threads, 0);
	user();
}

// A graph belongs to the arena that it is made in.
static void build_inside(const dag *dag, body_fn *body)
{
	arena->execute([=] { light::build(dag, body); });
}

static void hand_off()
{

	arena->enqueue([] {
		light::run();
		sem_post(&done);
	});
	while (sem_wait(&done) != 0)
		continue;
}

const engine tbb_engine = { host, plain::build, plain::run, plain::drop };
const engine tbb_light_engine = { host_on_deep_stack, light::build, light::run, light::drop };
const engine tbb_handoff_engine = { host_outside, build_inside, hand_off, light::drop };
