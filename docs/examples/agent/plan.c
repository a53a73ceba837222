/*
 * Planning. No action names another: each says which events it wants and which it emits, and
 * sealing the graph finds the order, or says why there is none.
 *
 *	action   wants                                 emits
 *	keep A                                         exists/A
 *	create A exists/X, gone/A if it is recreated   exists/A
 *	update A exists/X                              exists/A, dropref/A/X
 *	delete A dropref/R/A                           gone/A, dropref/A/X
 *
 * X is each resource that A will refer to or, in a dropref, stops referring to. R is each resource
 * that refers to A now.
 */
#include "plan.h"

#include "files.h"

#include <stdlib.h>
#include <string.h>

/* However wide a plan is, only so many files are open at once. */
#define FILE_POOL "files"
#define OPEN_FILES 64

struct referrer {
	struct change *change;
	struct referrer *next;
};

struct change {
	const char *name;
	const struct resource *before; /* NULL if it does not exist */
	const struct resource *after;  /* NULL if it is not wanted */
	struct referrer *referrers;    /* those that refer to it now */
	bool recreate;
	struct change *next_recreated;
};

static int64_t write_resource(struct dgr_task *task, void *arg)
{
	const struct plan *plan = dgr_task_data(task);
	const struct change *change = arg;

	return file_replace(task, plan->folder, change->after->file, change->after->content);
}

static int64_t remove_resource(struct dgr_task *task, void *arg)
{
	const struct plan *plan = dgr_task_data(task);
	const struct change *change = arg;

	return file_remove(task, plan->folder, change->before->file);
}

static int64_t keep_resource(struct dgr_task *task, void *arg)
{
	(void)arg;
	dgr_task_unchanged(task);
	return 0;
}

/* Pair the two sorted lists by name. */
static int pair_up(struct plan *plan)
{
	size_t i = 0;
	size_t j = 0;

	plan->changes =
		calloc(plan->existing.count + plan->wanted.count + 1, sizeof(struct change));
	if (!plan->changes)
		return -ENOMEM;
	while (i < plan->existing.count || j < plan->wanted.count) {
		struct change *change = &plan->changes[plan->change_count++];
		int order = i == plan->existing.count ? 1 : -1;

		if (i < plan->existing.count && j < plan->wanted.count)
			order = strcmp(plan->existing.all[i].name, plan->wanted.all[j].name);
		change->before = order <= 0 ? &plan->existing.all[i++] : NULL;
		change->after = order >= 0 ? &plan->wanted.all[j++] : NULL;
		change->name = (order <= 0 ? change->before : change->after)->name;
	}
	return 0;
}

static int by_name(const void *name, const void *change)
{
	return strcmp(name, ((const struct change *)change)->name);
}

static int find_referrers(struct plan *plan, struct change *change)
{
	for (size_t i = 0; change->before && i < change->before->reference_count; i++) {
		struct change *target = bsearch(change->before->references[i], plan->changes,
						plan->change_count, sizeof(*target), by_name);

		if (!target)
			continue;

		struct referrer *referrer = malloc(sizeof(*referrer));

		if (!referrer)
			return -ENOMEM;
		*referrer = (struct referrer){ change, target->referrers };
		target->referrers = referrer;
	}
	return 0;
}

/* Nothing can be deleted while it is referred to, so what keeps referring to it goes too. */
static void recreate(struct change *change)
{
	change->recreate = true;
	for (struct change *last = change; change; change = change->next_recreated) {
		for (struct referrer *at = change->referrers; at; at = at->next) {
			if (!at->change->recreate && refers_to(at->change->after, change->name)) {
				last = last->next_recreated = at->change;
				last->recreate = true;
			}
		}
	}
}

static void check(struct plan *plan, int result)
{
	if (result < 0 && !plan->err)
		plan->err = result;
}

/* Give @action a clause on the event "@what/@name", or "@what/@name/@other". */
static void on_event(struct plan *plan, int (*clause)(struct dgr_graph *, int, const char *),
		     int action, const char *what, const char *name, const char *other)
{
	char event[3 * MAX_NAME];

	snprintf(event, sizeof(event), "%s/%s%s%s", what, name, other ? "/" : "", other ?: "");
	check(plan, clause(plan->graph, action, event));
}

static int add_action(struct plan *plan, struct change *change, enum dgr_type type)
{
	static const struct {
		const char *verb;
		dgr_action_fn *fn;
	} actions[] = {
		[DGR_TYPE_CREATE] = { "create", write_resource },
		[DGR_TYPE_UPDATE] = { "update", write_resource },
		[DGR_TYPE_DELETE] = { "delete", remove_resource },
		[DGR_TYPE_META] = { "keep", keep_resource },
	};
	const char *content = (type == DGR_TYPE_DELETE ? change->before : change->after)->content;
	char text[256];

	snprintf(text, sizeof(text), "%s %s", actions[type].verb, change->name);

	int action = dgr_graph_add(plan->graph, text, actions[type].fn, change);

	check(plan, action);
	snprintf(text, sizeof(text), "%.*s%s", (int)strlen(content) - 1, content,
		 change->recreate ? " (to recreate it)" : "");
	check(plan, dgr_action_set_summary(plan->graph, action, text));
	check(plan, dgr_action_set_type(plan->graph, action, type));
	if (type == DGR_TYPE_META)
		check(plan, dgr_action_set_preview(plan->graph, action, keep_resource));
	else
		check(plan, dgr_action_add_pool(plan->graph, action, FILE_POOL));
	return action;
}

/* Emit a dropref for each reference that @before has and @after, which may be NULL, has not. */
static void drop_references(struct plan *plan, int action, const struct resource *before,
			    const struct resource *after)
{
	for (size_t i = 0; i < before->reference_count; i++)
		if (!refers_to(after, before->references[i]))
			on_event(plan, dgr_graph_emit, action, "dropref", before->name,
				 before->references[i]);
}

static void plan_delete(struct plan *plan, struct change *change)
{
	int action = add_action(plan, change, DGR_TYPE_DELETE);

	for (struct referrer *at = change->referrers; at; at = at->next)
		on_event(plan, dgr_graph_want, action, "dropref", at->change->name, change->name);
	drop_references(plan, action, change->before, NULL);
	on_event(plan, dgr_graph_emit, action, "gone", change->name, NULL);
}

static void plan_presence(struct plan *plan, struct change *change)
{
	enum dgr_type type = DGR_TYPE_CREATE;

	if (change->before && !change->recreate)
		type = strcmp(change->before->content, change->after->content) != 0
			       ? DGR_TYPE_UPDATE
			       : DGR_TYPE_META;

	int action = add_action(plan, change, type);

	for (size_t i = 0; type != DGR_TYPE_META && i < change->after->reference_count; i++)
		on_event(plan, dgr_graph_want, action, "exists", change->after->references[i],
			 NULL);
	if (change->recreate)
		on_event(plan, dgr_graph_want, action, "gone", change->name, NULL);
	if (type == DGR_TYPE_UPDATE)
		drop_references(plan, action, change->before, change->after);
	on_event(plan, dgr_graph_emit, action, "exists", change->name, NULL);
}

static int build_graph(struct plan *plan, struct dgr_error *error)
{
	struct change *end = plan->changes + plan->change_count;

	for (struct change *change = plan->changes; change < end; change++)
		check(plan, find_referrers(plan, change));
	for (struct change *change = plan->changes; change < end; change++)
		if (change->before && change->after && !change->recreate &&
		    strcmp(change->before->kind, change->after->kind) != 0)
			recreate(change);
	for (struct change *change = plan->changes; change < end; change++) {
		if (change->before && (!change->after || change->recreate))
			plan_delete(plan, change);
		if (change->after)
			plan_presence(plan, change);
	}
	check(plan, dgr_graph_set_name(plan->graph, "reconcile"));
	if (plan->err)
		return plan->err;

	int err = dgr_graph_seal(plan->graph);

	if (err == -ELOOP)
		return explain(error, -EINVAL, "%s", dgr_graph_error(plan->graph));
	return err;
}

int plan_make(struct plan *plan, int folder, const char *description, struct dgr_error *error)
{
	plan->folder = folder;
	error->text[0] = '\0';

	int err = resources_parse(&plan->wanted, description, error);

	if (folder >= 0)
		err = err ?: resources_load(&plan->existing, folder, error);
	err = err ?: pair_up(plan);
	err = err ?: dgr_graph_new(&plan->graph);
	err = err ?: build_graph(plan, error);
	return err && !error->text[0] ? explain(error, err, "%s", dgr_strerror(err)) : err;
}

void plan_clear(struct plan *plan)
{
	for (size_t i = 0; i < plan->change_count; i++) {
		for (struct referrer *at = plan->changes[i].referrers, *next; at; at = next) {
			next = at->next;
			free(at);
		}
	}
	free(plan->changes);
	dgr_graph_free(plan->graph);
	resources_clear(&plan->existing);
	resources_clear(&plan->wanted);
	*plan = (struct plan){ 0 };
}

int plan_executor_new(struct dgr_executor **out, struct dgr_error *error)
{
	struct dgr_executor_opts opts = { .sz = sizeof(opts), .error = error };
	int err = dgr_executor_new(&opts, out);

	if (err)
		return err;
	err = dgr_executor_add_pool(*out, FILE_POOL, OPEN_FILES);
	return err ? explain(error, err, "%s", dgr_strerror(err)) : 0;
}
