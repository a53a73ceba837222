/* Translates a plan into the library's terms. The recursion is bounded by MAX_PLAN_DEPTH. */
#include "cli/plan/step.h"

#include "cli/plan/fingerprint.h"
#include "cli/plan/links.h"
#include "cli/plan/pools.h"

#include <stdlib.h>

/* What a step takes over from the steps above it. */
struct heritage {
	const char *directory; /* the default for a file's actions; NULL: the file's own */
	bool journaled;
	struct fingerprint environment;
};

struct builder {
	struct plan *plan;
	dgr_action_fn *run_command;
	int err; /* the library's first refusal */
};

static bool build_file(struct builder *builder, struct step *parent, const struct plan_file *file,
		       const bool *selected, struct heritage heritage);

static int check(struct builder *builder, int result)
{
	if (result == -ENOMEM)
		out_of_memory();
	if (result < 0 && !builder->err)
		builder->err = result;
	return result;
}

static int64_t run_children(struct dgr_task *task, void *arg)
{
	const struct step *step = arg;

	return dgr_task_child(task, step->graph, dgr_task_data(task));
}

static int64_t run_sleep(struct dgr_task *task, void *arg)
{
	const struct step *step = arg;

	return dgr_task_sleep(task, step->action->sleep_ns);
}

static dgr_action_fn *callback_of(const struct builder *builder, const struct step *step)
{
	if (!step_does_work(step) || step->action->nested)
		return run_children;
	if (step->action->run)
		return builder->run_command;
	return step->action->sleep ? run_sleep : NULL;
}

static void open_parent(struct builder *builder, struct step *step, size_t children)
{
	check(builder, dgr_graph_new(&step->graph));
	step->children = own(builder->plan->memory, g_malloc0(children * sizeof(*step->children)));
	step->child_count = (uint32_t)children;
}

static bool seal_parent(struct builder *builder, struct step *step, const struct plan_file *file)
{
	const int *cycle;

	if (!builder->err && check(builder, dgr_graph_seal(step->graph)) == 0)
		return true;

	int length = dgr_graph_cycle(step->graph, &cycle);

	/* The whole plan is built before any selection is, so these ids are the file's indexes. */
	if (length > 0)
		links_report_cycle(file, cycle, (size_t)length);
	else
		source_error(&file->source, (struct place){ 1, 1 }, "%s",
			     *dgr_graph_error(step->graph) ? dgr_graph_error(step->graph)
							   : dgr_strerror(builder->err));
	return false;
}

/* The keys that govern the work itself, and so apply to each child of a for_each. */
static void set_work_keys(struct builder *builder, const struct step *step)
{
	const struct action *action = step->action;
	struct dgr_graph *graph = step->parent->graph;

	for (size_t i = 0; i < list_size(action->pool); i++)
		check(builder,
		      dgr_action_add_pool(graph, step->id, list_item(action->pool, i)->text));
	if (action->run)
		check(builder, dgr_action_add_pool(graph, step->id, JOBS_POOL));
	if (action->retry)
		check(builder, dgr_action_set_retry(graph, step->id, &action->retry->opts));
	if (action->timeout_ns)
		check(builder, dgr_action_set_timeout(graph, step->id, action->timeout_ns));
}

/* The keys that place an action among its siblings. */
static void set_place_keys(struct builder *builder, const struct step *step)
{
	const struct action *action = step->action;
	struct dgr_graph *graph = step->parent->graph;

	if (action->wave != UNSET)
		check(builder, dgr_action_set_wave(graph, step->id, action->wave));
	if (action->cleanup)
		check(builder, dgr_action_set_cleanup(graph, step->id));
	if (action->resume == RESUME_ONLY)
		check(builder, dgr_action_set_resume_only(graph, step->id));
	if (action->summary)
		check(builder, dgr_action_set_summary(graph, step->id, action->summary->text));
	for (size_t i = 0; i < list_size(action->emits); i++)
		check(builder, dgr_graph_emit(graph, step->id, list_item(action->emits, i)->text));
}

static bool build_step(struct builder *builder, struct step *step, struct heritage heritage);

static bool build_items(struct builder *builder, struct step *step, struct heritage heritage)
{
	const struct node *items = step->action->for_each;

	open_parent(builder, step, list_size(items));
	for (size_t i = 0; i < step->child_count; i++) {
		step->children[i] = (struct step){ .action = step->action,
						   .file = step->file,
						   .item = list_item(items, i)->text,
						   .directory = step->directory,
						   .parent = step };
		if (!build_step(builder, &step->children[i], heritage))
			return false;
	}
	return seal_parent(builder, step, step->file);
}

/* Only leaves are journaled. A parent always runs, so that each child gets its own verdict. */
static bool build_step(struct builder *builder, struct step *step, struct heritage heritage)
{
	const struct action *action = step->action;
	struct dgr_graph *graph = step->parent->graph;
	dgr_action_fn *callback = callback_of(builder, step);
	bool ok = true;

	step->id = check(builder,
			 dgr_graph_add(graph, step->item ?: action->name->text, callback, step));
	step->exit.code = -1;
	if (!step->item)
		set_place_keys(builder, step);
	if (step_does_work(step))
		set_work_keys(builder, step);
	if (action->cost_ns || action->sleep_ns)
		check(builder,
		      dgr_action_set_cost(graph, step->id, action->cost_ns ?: action->sleep_ns));
	heritage.journaled &= action->resume == RESUME_SKIP;
	if (heritage.journaled)
		fingerprint_add_variables(&heritage.environment, step->item ? NULL : action->env,
					  step->item);
	if (callback == run_children) {
		check(builder, dgr_action_set_preview(graph, step->id, run_children));
		if (action->dir)
			heritage.directory = step->directory;
		ok = step_does_work(step)
			     ? build_file(builder, step, action->nested, NULL, heritage)
			     : build_items(builder, step, heritage);
	} else {
		step->leaves = 1;
		if (heritage.journaled) {
			fingerprint_add_work(&heritage.environment, action, step->directory);
			check(builder,
			      dgr_action_set_journaled(graph, step->id, &heritage.environment,
						       sizeof(heritage.environment)));
		}
	}
	step->parent->leaves += step->leaves;
	return ok;
}

/* "Any of" is an event that all the targets emit. Its name must be none of the file's own. */
static const char *any_event(struct builder *builder, const struct step *step)
{
	GPtrArray *memory = builder->plan->memory;
	const char *event =
		own(memory, g_strdup_printf("require_any of '%s'", step->action->name->text));

	while (g_hash_table_lookup(step->file->events, event))
		event = own(memory, g_strdup_printf("%s.", event));
	return event;
}

static void add_links(struct builder *builder, const struct step *parent,
		      const struct plan_file *file)
{
	static int (*const add[CLAUSE_COUNT])(struct dgr_graph *, int, int) = {
		[REQUIRE] = dgr_graph_require,
		[AFTER] = dgr_graph_after,
		[ON_CHANGE] = dgr_graph_on_change,
		[ON_FAILURE] = dgr_graph_on_failure,
	};
	const struct step *wanting = NULL;
	const char *event = NULL;

	for (size_t i = 0; i < file->links->len; i++) {
		const struct link *link = &g_array_index(file->links, struct link, i);
		const struct step *step = &parent->children[link->action];
		int target = parent->children[link->target].id;

		if (step->id == UNSET || target == UNSET)
			continue;
		if (link->clause != REQUIRE_ANY) {
			check(builder, add[link->clause](parent->graph, step->id, target));
			continue;
		}
		if (wanting != step) {
			wanting = step;
			event = any_event(builder, step);
			check(builder, dgr_graph_want(parent->graph, step->id, event));
		}
		check(builder, dgr_graph_emit(parent->graph, target, event));
	}
}

/* A selected cleanup action may want an event whose emitters were all left out. */
static void add_wants(struct builder *builder, const struct step *step)
{
	for (size_t i = 0; step->id != UNSET && i < list_size(step->action->wants); i++) {
		const char *event = list_item(step->action->wants, i)->text;
		const struct emitter *emitter = g_hash_table_lookup(step->file->events, event);

		while (emitter && step->parent->children[emitter->action].id == UNSET)
			emitter = emitter->next;
		if (emitter)
			check(builder, dgr_graph_want(step->parent->graph, step->id, event));
	}
}

static const char *directory_of(struct builder *builder, const struct plan_file *file,
				const struct node *dir, const char *inherited)
{
	if (!dir)
		return inherited ?: file->directory;
	if (dir->text[0] == '/')
		return dir->text;
	return own(builder->plan->memory, g_strdup_printf("%s/%s", file->directory, dir->text));
}

static bool build_file(struct builder *builder, struct step *parent, const struct plan_file *file,
		       const bool *selected, struct heritage heritage)
{
	open_parent(builder, parent, (size_t)file->action_count);
	check(builder, dgr_graph_set_name(parent->graph, file->source.path));
	if (heritage.journaled)
		fingerprint_add_variables(&heritage.environment, file->env, NULL);
	for (int i = 0; i < file->action_count; i++) {
		const struct action *action = &file->actions[i];

		parent->children[i] = (struct step){
			.action = action,
			.file = file,
			.directory = directory_of(builder, file, action->dir, heritage.directory),
			.parent = parent,
			.id = UNSET,
		};
		if ((!selected || selected[i]) &&
		    !build_step(builder, &parent->children[i], heritage))
			return false;
	}
	add_links(builder, parent, file);
	for (int i = 0; i < file->action_count; i++)
		add_wants(builder, &parent->children[i]);
	if (file->goal != UNSET && parent->children[file->goal].id != UNSET)
		check(builder, dgr_graph_set_goal(parent->graph, parent->children[file->goal].id));
	if (file->stop_on_error)
		check(builder, dgr_graph_set_stop_on_error(parent->graph));
	return seal_parent(builder, parent, file);
}

struct step *steps_build(struct plan *plan, const struct build_opts *opts)
{
	struct builder builder = { .plan = plan, .run_command = opts->run_command };
	struct step *root = own(plan->memory, g_malloc0(sizeof(*root)));

	if (build_file(&builder, root, plan->root, opts->selected,
		       (struct heritage){ .journaled = opts->journaled }))
		return root;
	steps_free(root);
	return NULL;
}

void steps_free(struct step *root)
{
	if (!root)
		return;
	for (size_t i = 0; i < root->child_count; i++)
		steps_free(&root->children[i]);
	dgr_graph_free(root->graph);
	free(root->cause);
	string_clear(&root->tail);
}
