/*
 * Builds the tree from libyaml's events. Its own loader is not used, because that has no limits
 * and finds anchors by linear search.
 *
 * An anchor is known only once its node is complete, so the tree has no cycles. Every node knows
 * its expanded size, which bounds the work of whoever walks it.
 */
#include "cli/plan/document.h"

#include "cli/base/table.h"
#include "cli/plan/json_escapes.h"

#include <string.h>
#include <yaml.h>

#define STANDARD_TAG "tag:yaml.org,2002:"
#define NODE_OVERHEAD 4 /* roughly the punctuation that a node takes to write */

/* A list or map whose end has not come yet. */
struct open_node {
	struct node *node;
	const char *anchor;
	size_t first; /* where its items begin in the parser's stack */
};

struct parser {
	const struct source *source;
	GPtrArray *memory;
	GHashTable *anchors;
	GPtrArray *stack; /* the items of all the open nodes */
	struct open_node open[MAX_DOCUMENT_DEPTH];
	size_t depth;
	size_t expanded_size;
	const struct node *root;
};

bool node_is_null(const struct node *node)
{
	static const char *const spellings[] = { "", "~", "null", "Null", "NULL", NULL };

	return node->plain && g_strv_contains(spellings, node->text);
}

static struct place place_of(yaml_mark_t mark)
{
	return (struct place){ (uint32_t)mark.line + 1, (uint32_t)mark.column + 1 };
}

static const char *keep(struct parser *parser, const yaml_char_t *text)
{
	return text ? own(parser->memory, g_strdup((const char *)text)) : NULL;
}

/* Hands a complete node to the one that contains it. */
static bool attach(struct parser *parser, const struct node *node, const char *anchor)
{
	if (anchor)
		g_hash_table_insert(parser->anchors, (void *)anchor, (void *)node);
	if (parser->depth) {
		parser->open[parser->depth - 1].node->expanded_size += node->expanded_size;
		g_ptr_array_add(parser->stack, (void *)node);
	} else if (!node_is_null(node)) {
		if (parser->root)
			return source_error(
				parser->source, node->at,
				"a second document begins here, but a plan is only one");
		parser->root = node;
	}
	return true;
}

static bool count_size(struct parser *parser, size_t size, struct place at)
{
	parser->expanded_size += size;
	return parser->expanded_size <= MAX_EXPANDED_SIZE ||
	       source_error(parser->source, at,
			    "aliases expand this file past the limit of %zu MiB",
			    MAX_EXPANDED_SIZE / MIB);
}

/*
 * A tag is accepted only if it leaves the value as it is typed. In "run: ! grep x" YAML would
 * silently take the "!" for one.
 */
static bool check_tag(const struct source *source, const struct node *node, const char *tag)
{
	static const char *const harmless[][8] = {
		[NODE_SCALAR] = { "str", "int", "float", "bool", "null", "timestamp", "merge" },
		[NODE_LIST] = { "seq" },
		[NODE_MAP] = { "map" },
	};

	if (!g_str_has_prefix(tag, STANDARD_TAG)) {
		source_error(source, node->at, "YAML reads '%s' as a tag; plans have none", tag);
		source_hint(source, "put quotes around a value that starts with '!'");
		return false;
	}
	tag += strlen(STANDARD_TAG);
	return g_strv_contains(harmless[node->type], tag) ||
	       source_error(source, node->at, "a plan cannot have '!!%s' here; write the value out",
			    tag);
}

/* A scalar's text, of @size bytes, is to follow the node in the same allocation. */
static struct node *new_node(struct parser *parser, enum node_type type, const yaml_event_t *event,
			     const yaml_char_t *tag, size_t size)
{
	struct node *node = own(parser->memory, g_malloc0(sizeof(*node) + size + 1));

	node->type = type;
	node->at = place_of(event->start_mark);
	node->expanded_size = (uint32_t)size + NODE_OVERHEAD;
	if (tag && !check_tag(parser->source, node, (const char *)tag))
		return NULL;
	return count_size(parser, node->expanded_size, node->at) ? node : NULL;
}

static bool add_scalar(struct parser *parser, const yaml_event_t *event)
{
	size_t size = event->data.scalar.length;
	yaml_scalar_style_t style = event->data.scalar.style;
	const char *tag = (const char *)event->data.scalar.tag;
	struct node *node = new_node(parser, NODE_SCALAR, event, event->data.scalar.tag, size);

	if (!node)
		return false;
	node->text = memcpy(node + 1, event->data.scalar.value, size);
	node->plain = tag ? strcmp(tag, STANDARD_TAG "null") == 0 ||
				      strcmp(tag, STANDARD_TAG "merge") == 0
			  : style == YAML_PLAIN_SCALAR_STYLE;
	node->verbatim = parser->source->is_json || (style != YAML_PLAIN_SCALAR_STYLE &&
						     style != YAML_DOUBLE_QUOTED_SCALAR_STYLE);
	if (strlen(node->text) != size)
		return source_error(parser->source, node->at, "text cannot hold a NUL character");
	return attach(parser, node, keep(parser, event->data.scalar.anchor));
}

static bool add_alias(struct parser *parser, const yaml_event_t *event)
{
	const char *name = (const char *)event->data.alias.anchor;
	const struct node *node = g_hash_table_lookup(parser->anchors, name);
	struct place at = place_of(event->start_mark);

	if (node)
		return count_size(parser, node->expanded_size, at) && attach(parser, node, NULL);
	source_error(parser->source, at, "no anchor '&%s' ends before this alias", name);
	source_suggest(parser->source, table_nearest(parser->anchors, name));
	return false;
}

static bool open_node(struct parser *parser, enum node_type type, const yaml_event_t *event,
		      const yaml_char_t *tag, const yaml_char_t *anchor)
{
	struct node *node = new_node(parser, type, event, tag, 0);

	if (!node)
		return false;
	if (parser->depth == MAX_DOCUMENT_DEPTH)
		return source_error(parser->source, node->at,
				    "lists and maps nest deeper than the limit of %d",
				    MAX_DOCUMENT_DEPTH);
	node->block =
		type == NODE_LIST && event->data.sequence_start.style == YAML_BLOCK_SEQUENCE_STYLE;
	parser->open[parser->depth++] =
		(struct open_node){ node, keep(parser, anchor), parser->stack->len };
	return true;
}

static bool is_merge_key(const struct node *key)
{
	return key->plain && strcmp(key->text, "<<") == 0;
}

static void add_pair(GPtrArray *pairs, const struct node *map, size_t index)
{
	g_ptr_array_add(pairs, (void *)node_key(map, index));
	g_ptr_array_add(pairs, (void *)node_value(map, index));
}

/* Adds the pairs of a merge's maps whose keys are not yet @seen. */
static bool merge(const struct source *source, const struct node *value, GHashTable *seen,
		  GPtrArray *pairs)
{
	bool several = value->type == NODE_LIST;

	for (size_t m = 0; m < (several ? value->count : 1); m++) {
		const struct node *map = several ? value->items[m] : value;

		if (map->type != NODE_MAP)
			return source_error(source, map->at, "'<<' merges maps, and this is none");
		for (size_t i = 0; i < map->count; i++)
			if (!table_add(seen, node_key(map, i)->text, node_key(map, i)))
				add_pair(pairs, map, i);
	}
	return true;
}

static bool check_key(const struct source *source, const struct node *key, GHashTable *seen)
{
	if (key->type != NODE_SCALAR) {
		source_error(source, key->at, "a key must be text, not a list or a map");
		source_hint(source, "put quotes around text that starts with '{' or '['");
		return false;
	}

	const struct node *first = is_merge_key(key) ? NULL : table_add(seen, key->text, key);

	if (first) {
		source_error(source, key->at, "duplicate key '%s'", key->text);
		source_note(source, first->at, "it first appears here");
	}
	return !first;
}

/* Gives a map its final pairs. Its own keys beat merged ones, and an earlier merge a later one. */
static bool finish_map(struct parser *parser, struct node *map)
{
	g_autoptr(GHashTable) seen = table_new();
	GPtrArray *pairs = g_ptr_array_sized_new(2 * map->count);
	bool ok = true;

	for (size_t i = 0; ok && i < map->count; i++)
		ok = check_key(parser->source, node_key(map, i), seen);
	for (size_t i = 0; ok && i < map->count; i++) {
		if (is_merge_key(node_key(map, i)))
			ok = merge(parser->source, node_value(map, i), seen, pairs);
		else
			add_pair(pairs, map, i);
	}
	map->count = pairs->len / 2;
	map->items = own(parser->memory, g_ptr_array_free(pairs, false));
	/* What was overridden is gone, so a chain of merges does not add up. */
	map->expanded_size = NODE_OVERHEAD;
	for (size_t i = 0; i < map->count; i++)
		map->expanded_size +=
			node_key(map, i)->expanded_size + node_value(map, i)->expanded_size;
	return ok;
}

static bool close_node(struct parser *parser)
{
	g_assert(parser->depth);

	const struct open_node *open = &parser->open[--parser->depth];
	struct node *node = open->node;
	size_t count = parser->stack->len - open->first;

	node->items = count ? (const struct node **)&parser->stack->pdata[open->first] : NULL;
	node->count = (uint32_t)(node->type == NODE_MAP ? count / 2 : count);
	if (node->type == NODE_LIST)
		node->items =
			own(parser->memory, g_memdup2(node->items, count * sizeof(*node->items)));
	else if (!finish_map(parser, node))
		return false;
	g_ptr_array_set_size(parser->stack, (int)open->first);
	return attach(parser, node, open->anchor);
}

static bool handle(struct parser *parser, const yaml_event_t *event)
{
	switch (event->type) {
	case YAML_SCALAR_EVENT:
		return add_scalar(parser, event);
	case YAML_ALIAS_EVENT:
		return add_alias(parser, event);
	case YAML_SEQUENCE_START_EVENT:
		return open_node(parser, NODE_LIST, event, event->data.sequence_start.tag,
				 event->data.sequence_start.anchor);
	case YAML_MAPPING_START_EVENT:
		return open_node(parser, NODE_MAP, event, event->data.mapping_start.tag,
				 event->data.mapping_start.anchor);
	case YAML_SEQUENCE_END_EVENT:
	case YAML_MAPPING_END_EVENT:
		return close_node(parser);
	default:
		return true;
	}
}

/* Turns libyaml's account of the usual mistakes into what to do about them. */
static void hint_at_syntax(const struct source *source, const char *problem, struct place at)
{
	static const struct {
		const char *problem, *hint;
	} hints[] = {
		{ "mapping values are not allowed",
		  "check the indentation, and put quotes around text that contains ': '" },
		{ "escape", "within double quotes '\\' starts an escape; single quotes keep it" },
		{ "expected key", "check the indentation, and that quotes enclose a whole value" },
		{ "expected ','",
		  "within [ ] and { }, put quotes around text that has , [ ] { or }" },
		{ "cannot start any token", "put quotes around text that starts with it" },
		{ "alphabetic or numeric", "put quotes around text that starts with '*' or '&'" },
	};
	size_t size;
	const char *line = source_line(source, at.line, &size);

	if (line[strspn(line, " ")] == '\t') {
		source_hint(source, "indent with spaces, not tabs");
		return;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(hints); i++)
		if (strstr(problem, hints[i].problem))
			source_hint(source, "%s", hints[i].hint);
}

static bool report_syntax(const struct source *source, const yaml_parser_t *yaml)
{
	struct place at = place_of(yaml->problem_mark);

	if (yaml->error == YAML_MEMORY_ERROR)
		out_of_memory();
	if (yaml->error == YAML_READER_ERROR) {
		source_error(source, source_place_of(source, yaml->problem_offset), "%s",
			     yaml->problem);
		source_hint(source, "a plan is text: save it as UTF-8");
		return false;
	}
	source_error(source, at, "%s", yaml->problem);
	hint_at_syntax(source, yaml->problem, at);
	if (yaml->context && yaml->context_mark.line != yaml->problem_mark.line)
		source_note(source, place_of(yaml->context_mark), "%s that begins here",
			    yaml->context);
	return false;
}

const struct node *document_parse(struct source *source, GPtrArray *memory)
{
	g_autoptr(GHashTable) anchors = table_new();
	g_autoptr(GPtrArray) stack = g_ptr_array_new();
	struct parser parser = {
		.source = source, .memory = memory, .anchors = anchors, .stack = stack
	};
	yaml_parser_t yaml;
	bool ok = true;

	if (g_str_has_prefix(source->text->str, BYTE_ORDER_MARK))
		drop_front(source->text, strlen(BYTE_ORDER_MARK));
	source->is_json = json_respell_for_yaml(source->text);
	if (!yaml_parser_initialize(&yaml))
		out_of_memory();
	yaml_parser_set_input_string(&yaml, (yaml_char_t *)source->text->str, source->text->len);
	for (bool more = true; ok && more;) {
		yaml_event_t event;

		ok = yaml_parser_parse(&yaml, &event) ? handle(&parser, &event)
						      : report_syntax(source, &yaml);
		more = event.type != YAML_STREAM_END_EVENT;
		yaml_event_delete(&event);
	}
	yaml_parser_delete(&yaml);
	if (ok && !parser.root)
		source_error(source, (struct place){ 1, 1 },
			     "the plan is empty: it needs 'actions'");
	return ok ? parser.root : NULL;
}
