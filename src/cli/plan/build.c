/* Translates a plan into the library's terms. The recursion is bounded by MAX_PLAN_DEPTH. */
#include "cli/plan/build.h"

#include "cli/base/secrets.h"
#include "cli/plan/links.h"
#include "cli/plan/pools.h"

#include <string.h>

static bool build_file(struct builder *builder, struct step *parent, struct plan_file *file,
		       const struct selection *selection);

/* Returns @result, a library call's, and keeps the first error for seal_parent() to report. */
static int check(struct builder *builder, int result)
{
	if (result == -ENOMEM)
		out_of_memory();
	if (result < 0 && !builder->err)
		builder->err = result;
	return result;
}

static int64_t run_sleep(struct dgr_task *task, void *arg)
{
	const struct step *step = arg;

	return dgr_task_sleep(task, step->action->sleep_ns);
}

static dgr_action_fn *callback_of(const struct builder *builder, const struct step *step)
{
	if (step_is_parent(step))
		return builder->run_children;
	if (step->action->run)
		return builder->run_command;
	return step->action->sleep ? run_sleep : NULL;
}

static void open_parent(struct builder *builder, struct step *step, size_t children,
			struct plan_file *file)
{
	step->family = (struct family){
		.children = own(builder->plan->memory, g_new0(struct step, children)),
		.count = (uint32_t)children,
		.file = file,
	};
	check(builder, dgr_graph_new(&step->family.graph));
}

/*
 * A name is quoted if its path could also be that of a sibling's child. @siblings maps names to
 * their actions.
 */
static const char *label_of(struct builder *builder, const char *name, GHashTable *siblings,
			    bool item)
{
	bool ambiguous = name[0] == '"';

	for (const char *slash = name; !ambiguous && (slash = strchr(slash, '/')); slash++) {
		g_autofree char *prefix = g_strndup(name, (size_t)(slash - name));
		const struct action *sibling = g_hash_table_lookup(siblings, prefix);

		ambiguous = sibling && (item ? sibling->plan != NULL : action_is_parent(sibling));
	}
	if (!ambiguous)
		return name;

	GString *label = g_string_new(name);

	g_string_replace(label, "\\", "\\\\", 0);
	g_string_replace(label, "\"", "\\\"", 0);
	g_string_append_c(g_string_prepend_c(label, '"'), '"');
	return own(builder->plan->memory, g_string_free(label, false));
}

static bool seal_parent(struct builder *builder, struct step *step, const struct plan_file *file)
{
	const int *cycle;

	if (!builder->err && check(builder, dgr_graph_seal(step->family.graph)) == 0)
		return true;

	int length = dgr_graph_cycle(step->family.graph, &cycle);

	/* The whole file is built before any selection is, so these ids are the file's indexes. */
	if (length > 0)
		links_report_cycle(file, cycle, (size_t)length);
	else
		source_error(&file->source, (struct place){ 1, 1 }, "%s",
			     *dgr_graph_error(step->family.graph)
				     ? dgr_graph_error(step->family.graph)
				     : dgr_strerror(builder->err));
	return false;
}

/* The keys that govern the work itself, and so apply to each child of a for_each. */
static void set_work_keys(struct builder *builder, const struct step *step)
{
	const struct action *action = step->action;
	struct dgr_graph *graph = step->parent->family.graph;

	for (size_t i = 0; i < list_size(action->pool); i++)
		check(builder,
		      dgr_action_add_pool(graph, step->id, list_item(action->pool, i)->text));
	if (action->run)
		check(builder, dgr_action_add_pool(graph, step->id, JOBS_POOL));
	if (action->interactive)
		check(builder, dgr_action_add_pool(graph, step->id, TERMINAL_POOL));
	if (action->retry)
		check(builder, dgr_action_set_retry(graph, step->id, &action->retry->opts));
	if (action->timeout_ns)
		check(builder, dgr_action_set_timeout(graph, step->id, action->timeout_ns));
}

/* The keys that concern an action as a whole, and so are not repeated for its items. */
static void set_action_keys(struct builder *builder, const struct step *step, bool requested)
{
	const struct action *action = step->action;
	struct dgr_graph *graph = step->parent->family.graph;

	if (action->wave != UNSET)
		check(builder, dgr_action_set_wave(graph, step->id, action->wave));
	/* "on_failure" makes a cleanup action by itself, but a selection may drop that clause. */
	if (action->cleanup || action->handler)
		check(builder, dgr_action_set_cleanup(graph, step->id));
	if (action->allow_failure)
		check(builder, dgr_action_set_allow_failure(graph, step->id));
	if (action->resume == RESUME_ONLY && !requested)
		check(builder, dgr_action_set_resume_only(graph, step->id));
	if (action->summary) {
		g_autofree char *summary = secrets_masked(action->summary->text);

		check(builder, dgr_action_set_summary(graph, step->id, summary));
	}
	for (size_t i = 0; i < list_size(action->emits); i++)
		check(builder, dgr_graph_emit(graph, step->id, list_item(action->emits, i)->text));
}

/* The keys that govern the items together. A percentage is of those that are selected. */
static void set_rollout_keys(struct builder *builder, const struct step *step)
{
	const struct action *action = step->action;
	struct dgr_graph *graph = step->family.graph;
	size_t items = (size_t)dgr_graph_size(graph);

	if (action->batch.given)
		check(builder,
		      dgr_graph_set_batch_size(graph, amount_of(action->batch, items) ?: 1));
	if (action->max_failures.given)
		check(builder,
		      dgr_graph_set_max_failures(graph, amount_of(action->max_failures, items)));
}

static bool build_step(struct builder *builder, struct step *step, struct inherited inherited);

static bool build_items(struct builder *builder, struct step *step, const GPtrArray *items)
{
	g_autoptr(GHashTable) siblings = table_new();

	open_parent(builder, step, items->len, NULL);
	for (size_t i = 0; step->action->plan && i < items->len; i++)
		table_add(siblings, items->pdata[i], step->action);
	for (size_t i = 0; i < items->len; i++) {
		struct step *child = &step->family.children[i];

		*child = (struct step){ .action = step->action,
					.file = step->file,
					.item = items->pdata[i],
					.label = label_of(builder, items->pdata[i], siblings, true),
					.directory = step->directory,
					.parent = step,
					.id = UNSET };
		if ((!step->named_items || g_strv_contains(step->named_items, child->item)) &&
		    !build_step(builder, child, step->inherited))
			return false;
	}
	set_rollout_keys(builder, step);
	return seal_parent(builder, step, step->file);
}

static bool build_children(struct builder *builder, struct step *step)
{
	const struct action *action = step->action;

	if (step_does_work(step))
		return build_file(builder, step, action->nested,
				  selection_by_default(builder->plan, action->nested, false));

	g_autoptr(GPtrArray) items = g_ptr_array_new();

	for (size_t i = 0; i < list_size(action->for_each); i++)
		g_ptr_array_add(items, (void *)list_item(action->for_each, i)->text);
	/* Until the lines are known, placeholders let the work be checked and previewed. */
	for (size_t i = 0; action->for_each_line && step->named_items && step->named_items[i]; i++)
		g_ptr_array_add(items, (void *)step->named_items[i]);
	if (action->for_each_line && !step->named_items)
		g_ptr_array_add(
			items,
			own(builder->plan->memory,
			    g_strconcat("$", list_item(action->for_each_line, 0)->text, NULL)));
	return build_items(builder, step, items);
}

/* Only leaves are journaled. A parent always runs, so that each child is restored on its own. */
static bool build_step(struct builder *builder, struct step *step, struct inherited inherited)
{
	const struct action *action = step->action;
	struct dgr_graph *graph = step->parent->family.graph;
	dgr_action_fn *callback = callback_of(builder, step);
	bool ok = true;

	step->id = check(builder,
			 dgr_graph_add(graph, step->item ?: action->name->text, callback, step));
	step->exit.code = -1;
	if (step_does_work(step))
		set_work_keys(builder, step);
	if (action->cost_ns || action->sleep_ns)
		check(builder,
		      dgr_action_set_cost(graph, step->id, action->cost_ns ?: action->sleep_ns));
	/* The journal must not hold a secret output, so a resume runs its command again. */
	inherited.journaled &=
		action->resume == RESUME_SKIP && !has_secret_output(builder->plan, action);
	if (inherited.journaled)
		fingerprint_add_variables(&inherited.environment, step->item ? NULL : action->env,
					  step->item);
	if (step_is_parent(step)) {
		check(builder, dgr_action_set_preview(graph, step->id, callback));
		if (action->dir)
			inherited.directory = step->directory;
		step->inherited = inherited;
		ok = build_children(builder, step);
	} else {
		step->family.leaves = 1;
		if (inherited.journaled) {
			fingerprint_add_work(&inherited.environment, action, step->directory);
			check(builder,
			      dgr_action_set_journaled(graph, step->id, &inherited.environment,
						       sizeof(inherited.environment)));
		}
	}
	step->parent->family.leaves += step->family.leaves;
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

static void add_links(struct builder *builder, const struct step *parent, const struct link *links,
		      size_t count)
{
	static int (*const add[CLAUSE_COUNT])(struct dgr_graph *, int, int) = {
		[REQUIRE] = dgr_graph_require,
		[AFTER] = dgr_graph_after,
		[ON_CHANGE] = dgr_graph_on_change,
		[ON_FAILURE] = dgr_graph_on_failure,
	};
	const struct step *wanting = NULL;
	const char *event = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct link *link = &links[i];
		const struct step *step = &parent->family.children[link->action];
		int target = parent->family.children[link->target].id;

		if (link->clause != REQUIRE_ANY) {
			check(builder, add[link->clause](parent->family.graph, step->id, target));
			continue;
		}
		if (wanting != step) {
			wanting = step;
			event = any_event(builder, step);
			check(builder, dgr_graph_want(parent->family.graph, step->id, event));
		}
		check(builder, dgr_graph_emit(parent->family.graph, target, event));
	}
}

/* A selected action may want an event whose emitters were all left out. */
static void add_wants(struct builder *builder, const struct step *step)
{
	for (size_t i = 0; step->id != UNSET && i < list_size(step->action->wants); i++) {
		const char *event = list_item(step->action->wants, i)->text;
		const struct emitter *emitter = g_hash_table_lookup(step->file->events, event);

		while (emitter && step->parent->family.children[emitter->action].id == UNSET)
			emitter = emitter->next;
		if (emitter)
			check(builder, dgr_graph_want(step->parent->family.graph, step->id, event));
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

static bool build_actions(struct builder *builder, struct step *parent,
			  const struct selection *selection)
{
	const struct plan_file *file = parent->family.file;
	struct inherited inherited = parent->inherited;

	if (inherited.journaled)
		fingerprint_add_variables(&inherited.environment, file->env, NULL);
	for (int i = 0; i < file->action_count; i++) {
		const struct action *action = &file->actions[i];
		struct step *step = &parent->family.children[i];

		*step = (struct step){
			.action = action,
			.file = file,
			.label = label_of(builder, action->name->text, file->names, false),
			.directory = directory_of(builder, file, action->dir, inherited.directory),
			.parent = parent,
			.id = UNSET,
			.role = selection ? selection->roles[i] : ROLE_NONE,
			.named_items = selection ? selection->items[i] : NULL,
		};
		if (selection && !step->role)
			continue;
		if (!build_step(builder, step, inherited))
			return false;
		set_action_keys(builder, step,
				selection && selection->by_request && step->role == ROLE_NAMED);
	}
	return true;
}

static bool build_file(struct builder *builder, struct step *parent, struct plan_file *file,
		       const struct selection *selection)
{
	/* Build all of it once, to find a cycle among the actions that are left out too. */
	if (selection && !file->checked) {
		if (!build_file(builder, parent, file, NULL))
			return false;
		family_fini(&parent->family);
	}
	open_parent(builder, parent, (size_t)file->action_count, file);

	struct family *family = &parent->family;

	check(builder, dgr_graph_set_name(family->graph, file->source.path));
	if (!build_actions(builder, parent, selection))
		return false;
	if (selection)
		add_links(builder, parent, selection->links, selection->link_count);
	else
		add_links(builder, parent, (struct link *)file->links->data, file->links->len);
	for (int i = 0; i < file->action_count; i++)
		add_wants(builder, &family->children[i]);
	if (selection ? selection->has_goal : file->goal != UNSET)
		check(builder, dgr_graph_set_goal(family->graph, family->children[file->goal].id));
	if (file->stop_on_error)
		check(builder, dgr_graph_set_stop_on_error(family->graph));
	file->checked = seal_parent(builder, parent, file);
	return file->checked;
}

struct step *build_plan(struct builder *builder, const struct selection *selection)
{
	struct step *root = own(builder->plan->memory, g_new0(struct step, 1));

	root->inherited.journaled = builder->journaled;
	if (build_file(builder, root, builder->plan->root, selection))
		return root;
	family_fini(&root->family);
	return NULL;
}

/* Keeps the children that were just built if they are @valid, and otherwise restores the @old. */
static bool commit_family(struct builder *builder, struct step *parent, struct family old,
			  bool valid)
{
	for (struct step *above = parent->parent; valid && above; above = above->parent)
		above->family.leaves += parent->family.leaves - old.leaves;
	family_fini(valid ? &old : &parent->family);
	if (!valid)
		parent->family = old;
	builder->err = 0;
	return valid;
}

static bool has_room(const struct step *parent, size_t leaves)
{
	const struct step *root = parent;

	while (root->parent)
		root = root->parent;
	return root->family.leaves - parent->family.leaves + leaves <= MAX_ACTIONS ||
	       source_error(&parent->file->source, parent->action->name->at,
			    "here the plan passes the limit of %d actions", MAX_ACTIONS);
}

bool rebuild_with_items(struct builder *builder, struct step *parent, const GPtrArray *items)
{
	const struct plan_file *nested = parent->action->nested;
	struct family old = parent->family;

	return has_room(parent, items->len * (nested ? nested->total_actions : 1)) &&
	       commit_family(builder, parent, old, build_items(builder, parent, items));
}

bool rebuild_with_file(struct builder *builder, struct step *parent, struct plan_file *file)
{
	struct family old = parent->family;

	return has_room(parent, file->total_actions) &&
	       commit_family(builder, parent, old,
			     build_file(builder, parent, file,
					selection_by_default(builder->plan, file, false)));
}
