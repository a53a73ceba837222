/*
 * Clauses that only order actions select nothing. No failure handler runs without its condition,
 * unless it was named or a named action requires it.
 */
#include "cli/plan/selection.h"

#include "cli/base/text.h"
#include "cli/plan/waits.h"

#include <string.h>

/* A bit of condition_of(), above those of the clauses: a requirement whose target is a handler. */
#define ON_HANDLER (1U << (BY_WAVE + 1))

struct selector {
	const struct plan_file *file;
	const struct waits *waits;
	GPtrArray *memory;
	struct selection *selection;
	int *queue; /* every node that has a role */
	size_t queued;
};

static struct selector selector_new(struct plan *plan, struct plan_file *file)
{
	const struct waits *waits = waits_of(file, plan->memory);
	struct selection *selection = own(plan->memory, g_new0(struct selection, 1));
	size_t count = (size_t)waits->count;

	selection->roles = own(plan->memory, g_new0(enum role, count));
	selection->items = own(plan->memory, g_new0(const char **, count));
	return (struct selector){
		file, waits, plan->memory, selection, own(plan->memory, g_new(int, count)), 0
	};
}

static void select_node(struct selector *selector, int node, enum role role)
{
	if (selector->selection->roles[node])
		return;
	selector->selection->roles[node] = role;
	selector->queue[selector->queued++] = node;
}

static bool is_action(const struct selector *selector, int node)
{
	return node < selector->file->action_count;
}

static bool is_handler(const struct selector *selector, int node)
{
	return is_action(selector, node) && selector->file->actions[node].handler;
}

static bool is_cleanup(const struct selector *selector, int node)
{
	return is_handler(selector, node) ||
	       (is_action(selector, node) && selector->file->actions[node].cleanup);
}

static bool selects_target(const struct selector *selector, const struct wait *wait)
{
	if (wait->clause == AFTER || wait->clause == ON_FAILURE ||
	    (wait->clause == BY_WAVE && is_cleanup(selector, wait->waiter)))
		return false;
	return wait_is_strict(wait) || !is_handler(selector, wait->target);
}

static void select_requirements(struct selector *selector)
{
	for (size_t i = 0; i < selector->queued; i++)
		for (const struct wait *wait = selector->waits->in [selector->queue[i]]; wait;
		     wait = wait->in)
			if (selects_target(selector, wait))
				select_node(selector, wait->target, ROLE_REQUIRED);
}

/* The kind of condition that an edge is a part of, as a bit; 0 if it only orders. */
static unsigned int condition_of(const struct selector *selector, const struct wait *wait)
{
	if (wait->clause == AFTER || wait->clause >= CLAUSE_COUNT)
		return 0;
	return 1U << wait->clause |
	       (wait_is_strict(wait) && is_handler(selector, wait->target) ? ON_HANDLER : 0);
}

/* A cleanup action comes along if it names a selected action, and keeps each of its conditions. */
static void select_cleanups(struct selector *selector)
{
	const struct waits *waits = selector->waits;
	g_autofree unsigned int *lacks = g_new0(unsigned int, (size_t)waits->count);

	for (int node = 0; node < waits->count; node++)
		for (const struct wait *wait = waits->in[node]; wait; wait = wait->in)
			lacks[node] |= condition_of(selector, wait);
	for (size_t i = 0; i < selector->queued; i++) {
		for (const struct wait *wait = waits->out[selector->queue[i]]; wait;
		     wait = wait->out) {
			lacks[wait->waiter] &= ~condition_of(selector, wait);
			if (wait->clause != BY_WAVE && !lacks[wait->waiter] &&
			    (is_cleanup(selector, wait->waiter) ||
			     !is_action(selector, wait->waiter)))
				select_node(selector, wait->waiter, ROLE_CLEANUP);
		}
	}
}

/* A link's clause in a selection, where a named or required action may lose its condition. */
static enum clause clause_within(const struct selection *selection, const struct link *link)
{
	enum role role = selection->roles[link->action];

	if (link->clause == ON_FAILURE && role != ROLE_CLEANUP)
		return AFTER;
	return link->clause == ON_CHANGE && role == ROLE_NAMED && selection->by_request
		       ? REQUIRE
		       : link->clause;
}

/* A walk from one selected action up through those that are left out. */
struct bypass {
	int *seen; /* by node: the last walk that came there, from 1 */
	int walk;
	int *stack;
	GArray *links;
};

static void link_around(const struct selector *selector, struct bypass *bypass, int action,
			enum clause clause)
{
	size_t depth = 0;

	bypass->walk++;
	for (bypass->stack[depth++] = action; depth;) {
		int node = bypass->stack[--depth];

		for (const struct wait *wait = selector->waits->in[node]; wait; wait = wait->in) {
			bool selected = is_action(selector, wait->target) &&
					selector->selection->roles[wait->target];
			struct link link = { .action = action,
					     .target = wait->target,
					     .clause = clause };

			/* The builder adds these edges of the action itself, so they need no
			 * bypass. */
			if (node == action && (selected || wait->clause == REQUIRE_ANY ||
					       wait->clause >= CLAUSE_COUNT))
				continue;
			if (bypass->seen[wait->target] == bypass->walk ||
			    (clause == REQUIRE && !wait_is_strict(wait)))
				continue;
			bypass->seen[wait->target] = bypass->walk;
			if (selected)
				g_array_append_val(bypass->links, link);
			else
				bypass->stack[depth++] = wait->target;
		}
	}
}

/* Two selected actions keep their order, although what lay between them is left out. */
static void link_selection(const struct selector *selector)
{
	struct selection *selection = selector->selection;
	g_autofree int *seen = g_new0(int, (size_t)selector->waits->count);
	g_autofree int *stack = g_new(int, (size_t)selector->waits->count + 1);
	struct bypass bypass = { seen, 0, stack, g_array_new(false, false, sizeof(struct link)) };

	for (size_t i = 0; i < selector->file->links->len; i++) {
		struct link link = g_array_index(selector->file->links, struct link, i);

		link.clause = clause_within(selection, &link);
		if (selection->roles[link.action] && selection->roles[link.target])
			g_array_append_val(bypass.links, link);
	}
	for (int action = 0; action < selector->file->action_count; action++) {
		if (selection->roles[action] && !is_cleanup(selector, action))
			link_around(selector, &bypass, action, REQUIRE);
		if (selection->roles[action])
			link_around(selector, &bypass, action, AFTER);
	}
	selection->link_count = bypass.links->len;
	selection->links = own(selector->memory, g_array_free(bypass.links, false));
}

static const struct selection *complete(struct selector *selector, bool only)
{
	struct selection *selection = selector->selection;
	int goal = selector->file->goal;
	/* The goal's end would interrupt any other action that was asked for. */
	bool may_stop =
		!selection->by_request || (selector->queued == 1 && selector->queue[0] == goal);

	if (!only)
		select_requirements(selector);
	selection->has_goal = may_stop && goal != UNSET && selection->roles[goal];
	select_cleanups(selector);
	link_selection(selector);
	return selection;
}

/* The action that has @item, if @name is "action/item". */
static const struct action *find_item(const struct plan_file *file, const char *name,
				      const char **item)
{
	for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
		g_autofree char *prefix = g_strndup(name, (size_t)(slash - name));
		const struct action *action = g_hash_table_lookup(file->names, prefix);

		if (action && action_may_have_item(action, slash + 1)) {
			*item = slash + 1;
			return action;
		}
	}
	return NULL;
}

/* Names are as reports give them, where one that could be taken for an item is in quotes. */
static const struct action *find_action(const struct plan_file *file, const char *name)
{
	g_autofree char *unquoted = name[0] == '"' ? g_shell_unquote(name, NULL) : NULL;

	return g_hash_table_lookup(file->names, name)
		       ?: unquoted ? g_hash_table_lookup(file->names, unquoted)
				   : NULL;
}

static void report_unknown(const struct plan_file *file, const char *name)
{
	g_autofree char *prefix = g_strndup(name, strcspn(name, "/"));
	const struct action *parent = g_hash_table_lookup(file->names, prefix);
	const char *nearest = table_nearest(file->names, name);

	if (parent && parent->for_each)
		complain("'%s' has no item '%s'", prefix, name + strlen(prefix) + 1);
	else if (parent)
		complain("only a top-level action or its items can be selected: '%s', not '%s'",
			 prefix, name);
	else if (nearest)
		complain("the plan has no action named '%s'; did you mean '%s'?", name, nearest);
	else
		complain("the plan has no action named '%s'", name);
}

/* An action that is named whole runs all its items. At most @room items can be named. */
static void select_named(struct selector *selector, int action, const char *item, size_t room)
{
	const char ***items = &selector->selection->items[action];

	if (!item)
		*items = NULL;
	else if (!selector->selection->roles[action])
		*items = own(selector->memory, g_new0(const char *, room + 1));
	if (*items && !g_strv_contains(*items, item))
		(*items)[g_strv_length((char **)*items)] = item;
	select_node(selector, action, ROLE_NAMED);
}

const struct selection *selection_by_request(struct plan *plan, char *const *names, bool only)
{
	struct selector selector = selector_new(plan, plan->root);
	size_t count = g_strv_length((char **)names);

	selector.selection->by_request = true;
	for (size_t i = 0; i < count; i++) {
		const char *item = NULL;
		const struct action *action =
			find_item(plan->root, names[i], &item) ?: find_action(plan->root, names[i]);

		if (!action) {
			report_unknown(plan->root, names[i]);
			return NULL;
		}
		select_named(&selector, (int)(action - plan->root->actions), item, count);
	}
	return complete(&selector, only);
}

const struct selection *selection_by_default(struct plan *plan, struct plan_file *file, bool only)
{
	if (!file->defaults || (file->default_selection && !only))
		return file->default_selection;

	struct selector selector = selector_new(plan, file);

	for (size_t i = 0; i < list_size(file->defaults); i++) {
		const struct action *action =
			g_hash_table_lookup(file->names, list_item(file->defaults, i)->text);

		select_node(&selector, (int)(action - file->actions), ROLE_NAMED);
	}
	return file->default_selection = complete(&selector, only);
}
