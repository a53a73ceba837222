/*
 * Loads plan files, each once however often it is included, and measures what they expand to before
 * anything is expanded. The recursion is bounded by MAX_PLAN_DEPTH.
 */
#include "cli/plan/plan.h"

#include "cli/base/text.h"
#include "cli/plan/file.h"
#include "cli/plan/links.h"
#include "cli/plan/outputs.h"
#include "cli/plan/params.h"
#include "cli/plan/pools.h"

#include <string.h>
#include <xxhash.h>

/* The keys of a file. */
struct top_level {
	const struct node *actions, *pools, *env, *goal, *defaults, *params, *secrets;
	bool stop_on_error;
};

/* The "plan" key through which a file is reached. */
struct inclusion {
	struct plan_file *file;
	const struct node *path;
	const struct inclusion *outer;
	size_t depth;
};

static struct plan_file *load_file(struct plan *plan, const char *path,
				   const struct inclusion *from);

static bool too_deep(const struct source *source, struct place at)
{
	return source_error(source, at, "plans nest deeper than the limit of %d", MAX_PLAN_DEPTH);
}

static void load_nested(struct plan *plan, struct plan_file *file, struct action *action,
			const struct inclusion *outer)
{
	struct inclusion from = { file, action->plan, outer, outer ? outer->depth + 1 : 1 };
	const char *name = action->plan->text, *path = file->source.path;
	const char *slash = strrchr(path, '/');

	if (from.depth == MAX_PLAN_DEPTH) {
		too_deep(&file->source, action->plan->at);
		return;
	}
	if (name[0] == '/')
		path = name;
	else if (slash && !file_is_stream(path))
		path = own(plan->memory,
			   g_strdup_printf("%.*s/%s", (int)(slash - path), path, name));
	else
		path = strcmp(name, "-") == 0 ? "./-" : name;
	action->nested = load_file(plan, path, &from);
	if (action->nested && from.depth + action->nested->depth > MAX_PLAN_DEPTH)
		too_deep(&file->source, action->plan->at);
}

static void check_items(const struct source *source, const struct node *items)
{
	g_autoptr(GHashTable) seen = table_new();

	for (size_t i = 0; i < list_size(items); i++) {
		const struct node *item = list_item(items, i);

		if (table_add(seen, item->text, item))
			source_error(source, item->at, "duplicate item '%s'", item->text);
	}
}

static bool too_many(const struct plan_file *file, const struct node *name, int limit,
		     const char *things)
{
	return source_error(&file->source, name->at, "here the plan passes the limit of %d %s",
			    limit, things);
}

/* Adds an action to its file's totals. Those of a nested file are within the limits already. */
static bool measure(struct plan_file *file, const struct action *action)
{
	const struct plan_file *nested = action->nested;
	size_t items = list_size(action->for_each), copies = action->for_each ? items : 1;

	file->total_actions += 1 + items + (nested ? copies * nested->total_actions : 0);
	file->total_outputs += action_has_items(action) ? 0
			       : nested			? nested->total_outputs
							: !!action->output;
	file->total_links +=
		list_size(action->wants) + list_size(action->emits) +
		copies * (list_size(action->pool) + (nested ? nested->total_links : 0));
	for (int clause = 0; clause < CLAUSE_COUNT; clause++)
		file->total_links += list_size(action->clauses[clause]);
	if (file->total_outputs > MAX_OUTPUTS)
		return too_many(file, action->name, MAX_OUTPUTS, "outputs");
	if (file->total_actions > MAX_ACTIONS)
		return too_many(file, action->name, MAX_ACTIONS, "actions");
	return file->total_links <= MAX_LINKS ||
	       too_many(file, action->name, MAX_LINKS, "dependencies");
}

/* Returns false if the file is over a limit, and was not read to its end. */
static bool read_actions(struct plan *plan, struct plan_file *file, const struct node *map,
			 const struct inclusion *from)
{
	size_t depth = 0;

	if (map->count > MAX_ACTIONS)
		return too_many(file, node_key(map, MAX_ACTIONS), MAX_ACTIONS, "actions");
	file->actions = own(plan->memory, g_malloc0(map->count * sizeof(*file->actions)));
	for (size_t i = 0; i < map->count; i++) {
		struct pair pair = { &file->source, node_key(map, i), node_value(map, i) };
		struct action *action = &file->actions[file->action_count++];

		if (action_read(&pair, plan->memory, action) && action->plan)
			load_nested(plan, file, action, from);
		if (!measure(file, action))
			return false;
		if (action->nested)
			depth = MAX(depth, action->nested->depth);
		if (action->for_each)
			check_items(&file->source, action->for_each);
		table_add(file->names, pair.key->text, action);
	}
	file->depth = depth + 1;
	return true;
}

static bool read_action_map(const struct pair *pair, void *out)
{
	if (!node_is_null(pair->value))
		return read_map(pair, out);

	static const struct node none = { .type = NODE_MAP };

	*(const struct node **)out = &none;
	return true;
}

static bool read_file(struct plan *plan, struct plan_file *file, const struct inclusion *from)
{
	static const struct field fields[] = {
		{ "actions", read_action_map, offsetof(struct top_level, actions), true },
		{ "pools", read_map, offsetof(struct top_level, pools), false },
		{ "env", read_env, offsetof(struct top_level, env), false },
		{ "params", read_params, offsetof(struct top_level, params), false },
		{ "secrets", read_variables, offsetof(struct top_level, secrets), false },
		{ "stop_on_error", read_flag, offsetof(struct top_level, stop_on_error), false },
		{ "goal", read_text, offsetof(struct top_level, goal), false },
		{ "default", read_some_names, offsetof(struct top_level, defaults), true },
		{ 0 },
	};
	const struct source *source = &file->source;
	const struct node *root = document_parse(&file->source, plan->memory);
	struct top_level top = { 0 };

	if (!root)
		return false;
	if (root->type != NODE_MAP)
		return source_error(source, root->at, "a plan is a map with the key 'actions'");
	params_find_secrets(plan, root);
	if (fields_read(&(struct pair){ source, NULL, root }, "a plan", fields, &top) &&
	    !top.actions)
		source_error(source, root->at, "the plan has no 'actions'");
	file->env = top.env;
	file->defaults = top.defaults;
	file->params = top.params;
	file->secrets = top.secrets;
	file->stop_on_error = top.stop_on_error;
	pools_declare(plan, source, top.pools);
	if (!top.actions || !read_actions(plan, file, top.actions, from))
		return false;
	links_resolve(file, top.goal, plan->memory);
	params_check_names(file);
	if (!plan->diagnostics.errors)
		outputs_trace(file, plan->memory);
	return true;
}

static struct plan_file *unreadable(struct plan *plan, const char *path, int err,
				    const struct inclusion *from)
{
	LOCAL_STRING(message);

	g_string_append(message, "cannot read the plan '");
	text_add_visible(message, path);
	if (err == -EFBIG)
		g_string_append_printf(message, "': it is over the limit of %zu MiB",
				       MAX_FILE_SIZE / MIB);
	else
		g_string_append_printf(message, "': %s", strerror(-err));
	if (from) {
		source_error(&from->file->source, from->path->at, "%s", message->str);
	} else {
		fprintf(plan->diagnostics.out, "dagring: %s\n", message->str);
		plan->diagnostics.errors++;
	}
	return NULL;
}

/* A file that has no depth is either still being read, or was given up with an error. */
static struct plan_file *load_again(struct plan_file *file, const struct inclusion *from)
{
	const struct inclusion *start = from;

	if (file->depth)
		return file;
	while (start && start->file != file)
		start = start->outer;
	if (!start)
		return NULL;
	source_error(&from->file->source, from->path->at, "the plan '%s' includes itself",
		     file->source.path);
	while (from != start) {
		from = from->outer;
		source_note(&from->file->source, from->path->at, "by way of this");
	}
	return NULL;
}

static uint64_t hash_of(const GString *text)
{
	return XXH3_64bits(text->str, text->len);
}

static struct plan_file *file_new(struct plan *plan, const char *path, const char *directory)
{
	struct plan_file *file = g_new(struct plan_file, 1);

	*file = (struct plan_file){
		.source = { path, g_string_new(NULL), &plan->diagnostics, false },
		.directory = directory,
		.names = table_new(),
		.events = table_new(),
		.links = g_array_new(false, false, sizeof(struct link)),
	};
	return file;
}

static void file_free(void *memory)
{
	struct plan_file *file = memory;

	g_string_free(file->source.text, true);
	g_hash_table_unref(file->names);
	g_hash_table_unref(file->events);
	g_array_unref(file->links);
	g_free(file);
}

static struct plan_file *load_file(struct plan *plan, const char *path,
				   const struct inclusion *from)
{
	const char *directory = file_directory(plan->memory, path);

	if (!directory)
		return unreadable(plan, path, -errno, from);

	g_autofree char *name = g_path_get_basename(path);
	const char *identity = own(plan->memory, g_build_filename(directory, name, NULL));
	struct plan_file *file = g_hash_table_lookup(plan->files_by_path, identity);

	if (file)
		return load_again(file, from);
	file = file_new(plan, path, directory);
	g_ptr_array_add(plan->files, file);
	table_add(plan->files_by_path, identity, file);

	int err = file_read(path, file->source.text);

	if (err < 0)
		return unreadable(plan, path, err, from);
	file->text_hash = hash_of(file->source.text);
	return read_file(plan, file, from) ? file : NULL;
}

bool plan_load(struct plan *plan, const char *path, FILE *errors)
{
	*plan = (struct plan){
		.memory = g_ptr_array_new_with_free_func(g_free),
		.diagnostics.out = errors,
		.files = g_ptr_array_new_with_free_func(file_free),
		.files_by_path = table_new(),
		.pools = g_ptr_array_new(),
		.pools_by_name = table_new(),
		.secrets = table_new(),
		.assignments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
	plan->root = load_file(plan, path, NULL);
	if (plan->root)
		pools_check_uses(plan, 0);
	return !plan->diagnostics.errors && pools_sort(plan);
}

struct plan_file *plan_reload(struct plan *plan, struct plan_file *file, size_t depth)
{
	const char *path = file->source.path;
	size_t first = plan->files->len;
	struct plan_file *latest = file->newer ?: file;
	LOCAL_STRING(text);

	if (file_is_stream(path) ||
	    (file_read(path, text) == 0 && hash_of(text) == latest->text_hash))
		return latest;
	/* What it includes may have been rewritten with it. */
	g_hash_table_remove_all(plan->files_by_path);
	latest = load_file(plan, path, NULL);
	if (latest)
		pools_check_uses(plan, first);
	if (latest && depth + latest->depth > MAX_PLAN_DEPTH)
		too_deep(&latest->source, (struct place){ 1, 1 });
	if (plan->diagnostics.errors)
		return NULL;
	return file->newer = latest;
}

void plan_fini(struct plan *plan)
{
	g_ptr_array_unref(plan->files);
	g_hash_table_unref(plan->files_by_path);
	g_ptr_array_unref(plan->pools);
	g_hash_table_unref(plan->pools_by_name);
	g_hash_table_unref(plan->secrets);
	g_hash_table_unref(plan->assignments);
	g_ptr_array_unref(plan->memory);
}
