/* Setting an action's options: all but its callback and edges. They are kept in side tables. */
#include "base/opts.h"
#include "graph/graph.h"
#include <math.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define SET_TRAIT(graph, action, field, value)                                                     \
	({                                                                                         \
		struct traits *edited;                                                             \
		int refusal = graph_edit_traits(graph, action, &edited);                           \
		if (!refusal)                                                                      \
			edited->field = (value);                                                   \
		refusal;                                                                           \
	})

int dgr_action_set_cleanup(struct dgr_graph *graph, int action)
{
	return SET_TRAIT(graph, action, cleanup, true);
}

int dgr_action_set_allow_failure(struct dgr_graph *graph, int action)
{
	return SET_TRAIT(graph, action, allow_failure, true);
}

int dgr_action_set_resume_only(struct dgr_graph *graph, int action)
{
	return SET_TRAIT(graph, action, resume_only, true);
}

int dgr_action_set_timeout(struct dgr_graph *graph, int action, uint64_t timeout_ns)
{
	return SET_TRAIT(graph, action, timeout_ns, timeout_ns);
}

int dgr_action_set_cost(struct dgr_graph *graph, int action, uint64_t cost_ns)
{
	/* 0 stands for no hint at all. */
	return SET_TRAIT(graph, action, cost_ns, MAX(cost_ns, 1));
}

int dgr_action_set_preview(struct dgr_graph *graph, int action, dgr_action_fn *preview)
{
	return SET_TRAIT(graph, action, preview, preview);
}

int dgr_action_set_type(struct dgr_graph *graph, int action, enum dgr_type type)
{
	if ((unsigned int)type > DGR_TYPE_META)
		return -EINVAL;
	return SET_TRAIT(graph, action, type, (uint8_t)type);
}

int dgr_action_set_summary(struct dgr_graph *graph, int action, const char *summary)
{
	struct traits *traits;
	int err = summary ? graph_edit_traits(graph, action, &traits) : -EINVAL;

	return err ? err : graph_store_text(graph, summary, &traits->summary);
}

int dgr_action_set_wave(struct dgr_graph *graph, int action, int wave)
{
	int err = wave >= 0 ? graph_check_open(graph, action) : -EINVAL;

	return err ? err : column_set(&graph->wave_of, (uint32_t)action, (uint32_t)wave + 1);
}

static bool is_same_policy(const struct dgr_retry_opts *a, const struct dgr_retry_opts *b)
{
	return a->attempts == b->attempts && a->delay_ns == b->delay_ns &&
	       a->max_delay_ns == b->max_delay_ns && a->factor == b->factor &&
	       a->jitter == b->jitter;
}

int dgr_action_set_retry(struct dgr_graph *graph, int action, const struct dgr_retry_opts *opts)
{
	struct dgr_retry_opts retry;
	struct traits *traits;
	int err = opts_import(&retry, sizeof(retry), opts);

	if (err)
		return err;
	if (retry.factor == 0)
		retry.factor = 2;
	if (!(isfinite(retry.factor) && retry.factor >= 1 && retry.jitter >= 0 &&
	      retry.jitter <= 1))
		return -EINVAL;
	retry.attempts = MIN(retry.attempts, UINT32_MAX);
	if (!retry.max_delay_ns)
		retry.max_delay_ns = DGR_FOREVER;
	if ((err = graph_edit_traits(graph, action, &traits)))
		return err;
	if (!array_reserve(&graph->retries, 1))
		return -ENOMEM;
	/* Most actions have the policy of the one before. */
	if (!graph->retries.count ||
	    !is_same_policy(&graph->retries.items[graph->retries.count - 1], &retry))
		*array_push(&graph->retries) = retry;
	traits->retry = (uint32_t)graph->retries.count;
	return 0;
}

int dgr_action_add_pool(struct dgr_graph *graph, int action, const char *name)
{
	struct traits *traits;
	int err = name ? graph_edit_traits(graph, action, &traits) : -EINVAL;

	if (err)
		return err;
	if (graph->pool_uses.count >= DGR_MAX_GRAPH_SIZE)
		return -E2BIG;
	if (!array_reserve(&graph->pool_uses, 1))
		return -ENOMEM;

	int pool = names_add(&graph->pools, name);

	if (pool < 0)
		return pool;
	*array_push(&graph->pool_uses) = (struct pool_use){ (uint32_t)action, (uint32_t)pool };
	return 0;
}

int dgr_action_set_journaled(struct dgr_graph *graph, int action, const void *fingerprint,
			     size_t size)
{
	struct traits *traits;

	if (!dgr_action_name(graph, action) || (size && !fingerprint))
		return -EINVAL;

	int err = graph_edit_traits(graph, action, &traits);

	if (err)
		return err;

	XXH128_hash_t hash = XXH3_128bits(size ? fingerprint : "", size);

	traits->journaled = true;
	traits->fingerprint[0] = hash.low64;
	traits->fingerprint[1] = hash.high64;
	return 0;
}
