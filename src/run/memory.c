/* A run's memory: up to three blocks, which its graph keeps for the next run. */
#include "run/memory.h"
#include "pool/permits.h"
#include "run/descriptor.h"
#include <string.h>

enum block { BLOCK_RUN, BLOCK_DETAIL, BLOCK_CHILDREN };

static size_t block_size(const struct dgr_graph *graph, enum block block)
{
	if (block == BLOCK_DETAIL)
		return sizeof(struct run_detail) + graph_actions(graph) * sizeof(struct times);
	if (block == BLOCK_CHILDREN)
		return graph_actions(graph) * sizeof(struct dgr_run *);
	return sizeof(struct dgr_run) + run_node_bytes(graph) +
	       names_count(&graph->pools) * sizeof(struct pool *) +
	       graph->externals.count * sizeof(struct external) +
	       (graph->has_optional_events ? graph->edge_count : 0);
}

static void *take_block(struct dgr_graph *graph, enum block block)
{
	return free_list_take(&graph->spare[block], block_size(graph, block));
}

static void put_block(struct dgr_graph *graph, enum block block, void *memory)
{
	if (memory)
		free_list_put(&graph->spare[block], memory, block_size(graph, block));
}

static struct dgr_run *allocate(struct engine *engine, const struct dgr_graph *shared, void *data,
				uint64_t flags, bool detailed)
{
	struct dgr_graph *graph = (struct dgr_graph *)shared;
	struct dgr_run *run = take_block(graph, BLOCK_RUN);
	struct run_detail *detail = detailed ? take_block(graph, BLOCK_DETAIL) : NULL;

	if (!run || (detailed && !detail)) {
		free(run);
		free(detail);
		return NULL;
	}
	zero_bytes(run, sizeof(*run));
	run->dispatch.run = engine->jobs.dispatch;
	run->notice.run = engine->jobs.notice;
	run->graph = graph_ref(graph);
	run->engine = engine;
	run->data = data;
	run->detail = detail;
	run->flags = (uint8_t)(flags | (graph->stop_on_error ? DGR_RUN_STOP_ON_ERROR : 0));
	run->log_size = (uint8_t)log2_of(graph_actions(graph));
	list_init(&run->tasks.members);
	/* The one more is for STEP_BEGIN. */
	atomic_init(&run->remaining, graph_actions(graph) + 1);
	atomic_init(&run->refs, 1);
	if (detail)
		*detail = (struct run_detail){ .run = run, .orphan_deadline_ns = DGR_FOREVER };
	if (graph->externals.count)
		memset(run_externals(run), 0, graph->externals.count * sizeof(struct external));
	return run;
}

static int bind_pools(struct dgr_run *run, const struct permits *permits)
{
	const struct names *names = &run->graph->pools;
	int err = names_count(names) ? pools_find(&run->engine->pools, names, run_pools(run)) : 0;

	for (uint32_t i = 0; !err && permits && i < names_count(names); i++)
		run_pools(run)[i] = permits_resolve(permits, run_pools(run)[i]);
	return err;
}

static int hand_over(struct dgr_run *run, int err, struct dgr_run **out)
{
	if (err)
		run_unref(run);
	else
		*out = run;
	return err;
}

int run_new(struct engine *engine, const struct dgr_graph *graph, const struct dgr_run_opts *opts,
	    struct journal_hooks *journal, struct dgr_run **out)
{
	bool slow =
		journal || opts->observer || opts->orphan_timeout_ns || opts->flags & DGR_RUN_DRY;
	struct dgr_run *run = allocate(engine, graph, opts->data, opts->flags,
				       slow || opts->flags & DGR_RUN_TIMED);

	if (!run)
		return -ENOMEM;
	run->root = run;
	run->slow = slow;
	if (opts->flags & DGR_RUN_BOUND)
		run->top.home = engine_runner(engine, (uint32_t)opts->worker);
	atomic_init(&run->class,
		    (uint8_t)((run_is_urgent(run) ? CLASS_URGENT : class_of_size(run->log_size)) |
			      (run->top.home ? CLASS_BOUND : 0)));
	run->top.done = opts->done;
	run->top.release = opts->release;
	run->top.context = opts->context ? opts->context : opts->data;
	run->top.tag = opts->tag;
	if (run->detail) {
		run->detail->journal = journal;
		run->detail->observer = opts->observer;
		run->detail->orphan_timeout_ns = opts->orphan_timeout_ns;
	}
	return hand_over(run, bind_pools(run, NULL), out);
}

/*
 * A task may run one child graph after another for ever. So that it cannot starve younger runs of
 * their pools, each after the first goes behind all that has started so far. Relaxed: it is a rank.
 */
static struct seniority seniority_of_child(const struct dgr_run *parent, uint32_t action,
					   bool of_subtask)
{
	struct engine *engine = parent->engine;

	if (!of_subtask && !run_child(parent, action))
		return run_seniority(parent);
	return (struct seniority){ (load(&engine->runs_started, relaxed) & ~ENGINE_CLOSING) - 1,
				   fetch(add, &engine->rounds, 1, relaxed) + 1 };
}

int run_new_child(struct dgr_run *parent, uint32_t action, bool of_subtask,
		  const struct dgr_graph *graph, void *data, struct dgr_run **out)
{
	bool cleanup = action_is_cleanup(parent, action);
	bool goes_on = cleanup || graph_traits(parent->graph, action)->allow_failure;
	struct run_child above = parent->parent ? parent->child : (struct run_child){ 0 };
	struct dgr_run *run =
		allocate(parent->engine, graph, data,
			 parent->flags & ~(goes_on ? DGR_RUN_STOP_ON_ERROR : 0), parent->detail);

	if (!run)
		return -ENOMEM;
	run->root = parent->root;
	run->slow = parent->slow;
	run->parent = parent;
	run->shielded = parent->shielded || cleanup;
	run->log_size = (uint8_t)MIN(run->log_size + parent->log_size, UINT8_MAX);
	run->child = (struct run_child){
		.action = action,
		.depth = above.depth + 1,
		.seniority = seniority_of_child(parent, action, of_subtask),
		.tail_ns = add_saturating(above.tail_ns,
					  parent->graph->tails ? parent->graph->tails[action] : 0),
	};
	if (run->detail && !of_subtask)
		run->detail->journal = parent->detail->journal;
	run_raise_class(run, run->log_size);

	int err = permits_new(run_pools_of(parent, action), above.permits, &run->child.own_permits);

	run->child.permits = run->child.own_permits ?: above.permits;
	return hand_over(run, err ?: bind_pools(run, run->child.permits), out);
}

int run_adopt(struct dgr_run *child)
{
	struct dgr_run *parent = child->parent, **children = load(&parent->children, acquire);

	if (!children) {
		struct dgr_run **made = take_block(parent->graph, BLOCK_CHILDREN);

		if (!made)
			return -ENOMEM;
		memset(made, 0, block_size(parent->graph, BLOCK_CHILDREN));
		/* Release: publishes the zeros, to the acquires here and in run_child(). */
		if (compare_exchange(&parent->children, &children, made, acq_rel, acquire))
			children = made;
		else
			put_block(parent->graph, BLOCK_CHILDREN, made);
	}
	run_unref(children[child->child.action]);
	children[child->child.action] = child;
	return 0;
}

static bool drop_last_ref(struct dgr_run *run)
{
	/* Acquire and release: the last to let go sees all that the others did. */
	return run && (load(&run->refs, acquire) == 1 || fetch(sub, &run->refs, 1, acq_rel) == 1);
}

/* Free @run, and add those of its children that die with it to the list @dead. */
static struct dgr_run *destroy(struct dgr_run *run, struct dgr_run *dead)
{
	struct dgr_graph *graph = run->graph;
	struct dgr_run **children = load(&run->children, relaxed);

	for (uint32_t action = 0; children && action < graph_actions(graph); action++) {
		if (drop_last_ref(children[action])) {
			children[action]->child.next_dead = dead;
			dead = children[action];
		}
	}
	if (run->parent)
		free(run->child.own_permits);
	else
		run_close_fd(run);
	put_block(graph, BLOCK_CHILDREN, children);
	put_block(graph, BLOCK_DETAIL, run->detail);
	put_block(graph, BLOCK_RUN, run);
	dgr_graph_free(graph);
	return dead;
}

void run_unref(struct dgr_run *run)
{
	/* A list and not recursion, since users choose the depth. */
	for (struct dgr_run *dead = drop_last_ref(run) ? destroy(run, NULL) : NULL; dead;)
		dead = destroy(dead, dead->child.next_dead);
}
