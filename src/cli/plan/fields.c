/* The types of value that plans have. Reading goes on after an error, to report the next too. */
#include "cli/plan/fields.h"

#include "cli/base/number.h"
#include "cli/base/spelling.h"
#include "cli/plan/pitfalls.h"

#include <string.h>

bool pair_expected(const struct pair *pair, const char *wanted)
{
	const struct node *value = pair->value;
	const char *key = pair->key->text;

	if (value->type != NODE_SCALAR)
		return source_error(pair->source, value->at, "'%s' takes %s, not a %s", key, wanted,
				    value->type == NODE_MAP ? "map" : "list");
	if (!*value->text)
		return source_error(pair->source, value->at, "'%s' takes %s, not an empty value",
				    key, wanted);
	return source_error(pair->source, value->at, "'%s' takes %s, not '%s'", key, wanted,
			    value->text);
}

/* The key of @fields that means what @key does in other tools, or NULL. */
static const char *our_word_for(const char *key, const struct field *fields)
{
	static const struct {
		const char *ours, *theirs[8];
	} words[] = {
		{ "require",
		  { "needs", "depends_on", "deps", "depends", "dependsOn", "dependencies" } },
		{ "run", { "cmd", "cmds", "command", "script" } },
		{ "batch", { "serial", "batch_size" } },
		{ "max_failures", { "max_fail_percentage" } },
		{ "allow_failure",
		  { "ignore_error", "ignore_errors", "continue-on-error", "continueOn" } },
		{ "params", { "vars", "variables", "parameters", "inputs" } },
		{ "actions", { "tasks", "steps", "jobs" } },
	};

	for (; fields->key; fields++)
		for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
			if (strcmp(fields->key, words[i].ours) == 0 &&
			    g_strv_contains(words[i].theirs, key))
				return words[i].ours;
	return NULL;
}

static bool unknown_key(const struct pair *pair, const char *what, const struct field *fields)
{
	const char *key = pair->key->text, *ours = our_word_for(key, fields);
	struct guess guess = { .word = key };
	LOCAL_STRING(known);

	source_error(pair->source, pair->key->at, "unknown key '%s' in %s", key, what);
	if (source_gave_up(pair->source))
		return false;
	for (const struct field *field = fields; field->key; field++) {
		guess_consider(&guess, field->key);
		g_string_append_printf(known, "%s%s", known->len ? ", " : "", field->key);
	}
	if (ours || guess.best)
		source_suggest(pair->source, ours ?: guess.best);
	else if (strchr(key, ':'))
		source_hint(pair->source, "put a space after the ':'");
	else
		source_hint(pair->source, "the keys are %s", known->str);
	return false;
}

bool fields_read(const struct pair *pair, const char *what, const struct field *fields, void *out)
{
	const struct node *map = pair->value;
	bool ok = true;

	if (map->type != NODE_MAP)
		return pair_expected(pair, "a map of keys and values");
	for (size_t i = 0; i < map->count; i++) {
		struct pair inner = { pair->source, node_key(map, i), node_value(map, i) };
		const struct field *field = fields;

		while (field->key && strcmp(field->key, inner.key->text) != 0)
			field++;
		if (!field->key)
			ok &= strncmp(inner.key->text, "x-", 2) == 0 ||
			      unknown_key(&inner, what, fields);
		else if (field->reads_null || !node_is_null(inner.value))
			ok &= field->read(&inner, (char *)out + field->offset);
	}
	return ok;
}

bool pair_integer(const struct pair *pair, int least, int most, int *out)
{
	char wanted[64];

	if (parse_integer(pair_text(pair), least, most, out))
		return true;
	snprintf(wanted, sizeof(wanted), "a whole number from %d to %d", least, most);
	return pair_expected(pair, wanted);
}

bool check_string_size(const struct source *source, const struct node *node, size_t size)
{
	return size <= MAX_STRING ||
	       source_error(source, node->at,
			    "this is too long: Linux limits an argument or a variable to 128 KiB");
}

bool read_flag(const struct pair *pair, void *out)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (strcasecmp(pair_text(pair), words[i]) == 0) {
			*(bool *)out = i % 2;
			return true;
		}
	}
	return pair_expected(pair, "true or false");
}

bool read_duration(const struct pair *pair, void *out)
{
	return parse_duration(pair_text(pair), out) ||
	       pair_expected(pair, "a duration such as " DURATION_EXAMPLES);
}

static bool store(const struct pair *pair, void *out)
{
	*(const struct node **)out = pair->value;
	return true;
}

static bool expect_text(const struct pair *pair, const struct node *node, const char *wanted)
{
	if (node->type == NODE_SCALAR)
		return true;
	pair_expected(&(struct pair){ pair->source, pair->key, node }, wanted);
	source_hint(pair->source,
		    "put quotes around text that starts with '{' or '[', or has ': '");
	return false;
}

bool read_text(const struct pair *pair, void *out)
{
	return expect_text(pair, pair->value, "text") && store(pair, out);
}

bool read_list(const struct pair *pair, void *out)
{
	for (size_t i = 0; i < list_size(pair->value); i++)
		if (!expect_text(pair, list_item(pair->value, i), "text or a list of text"))
			return false;
	return store(pair, out);
}

bool read_names(const struct pair *pair, void *out)
{
	const struct node *list = pair->value;

	if (!read_list(pair, &list))
		return false;
	for (size_t i = 0; i < list_size(list); i++)
		if (!*list_item(list, i)->text)
			return source_error(pair->source, list_item(list, i)->at,
					    "'%s' has an empty item", pair->key->text);
	return store(pair, out);
}

bool read_some_names(const struct pair *pair, void *out)
{
	if (!node_is_null(pair->value) && list_size(pair->value))
		return read_names(pair, out);
	source_error(pair->source, pair->key->at, "'%s' is empty", pair->key->text);
	source_hint(pair->source, "name an action, or remove the key if it is not to count");
	return false;
}

size_t name_length(const char *text)
{
	size_t length = 0;

	while (text[length] == '_' || g_ascii_isalpha(text[length]) ||
	       (length && g_ascii_isdigit(text[length])))
		length++;
	return length;
}

bool read_variable(const struct pair *pair, void *out)
{
	const char *name = pair_text(pair);

	if (*name && !name[name_length(name)])
		return store(pair, out);
	pair_expected(pair, "a variable's name");
	source_hint(pair->source, "a name has letters, digits and '_', and no '$'");
	return false;
}

bool read_variables(const struct pair *pair, void *out)
{
	const struct node *name;

	for (size_t i = 0; i < list_size(pair->value); i++)
		if (!read_variable(
			    &(struct pair){ pair->source, pair->key, list_item(pair->value, i) },
			    &name))
			return false;
	return store(pair, out);
}

bool read_map(const struct pair *pair, void *out)
{
	/* Some JSON writers cannot tell an empty map from an empty list. */
	if (pair->value->type == NODE_MAP ||
	    (pair->value->type == NODE_LIST && !pair->value->count))
		return store(pair, out);
	return pair_expected(pair, "a map of 'name: value' pairs");
}

bool read_env(const struct pair *pair, void *out)
{
	const struct node *map = pair->value;

	if (!read_map(pair, &map))
		return false;
	for (size_t i = 0; i < map->count; i++) {
		struct pair variable = { pair->source, node_key(map, i), node_value(map, i) };

		if (!*variable.key->text || strchr(variable.key->text, '='))
			return source_error(pair->source, variable.key->at,
					    "'%s' cannot name a variable; write NAME: value",
					    variable.key->text);
		if (!expect_text(&variable, variable.value, "text") ||
		    !check_literal(pair->source, variable.value) ||
		    !check_string_size(pair->source, variable.value,
				       strlen(variable.key->text) + 1 +
					       strlen(variable.value->text)))
			return false;
	}
	return store(pair, out);
}
