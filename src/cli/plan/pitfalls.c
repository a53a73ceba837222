/* Nothing in a plan is expanded or split, so what looks as if it would be is refused. */
#include "cli/plan/pitfalls.h"

#include <string.h>

#define BLANKS " \t\n"

static bool would_expand(const char *text)
{
	for (const char *at = text; (at = strchr(at, '$')); at++)
		if (g_ascii_isalpha(at[1]) || (at[1] && strchr("_{(", at[1])))
			return true;
	return strcmp(text, "~") == 0 || g_str_has_prefix(text, "~/") ||
	       strchr(text, '`') != strrchr(text, '`');
}

static bool refuse_expansion(const struct source *source, const struct node *text, const char *cure)
{
	source_error(source, text->at,
		     "no shell reads this value, so '$', '`' and '~' would not be expanded");
	source_hint(source, "%s; to keep it as typed, put single quotes around it", cure);
	return false;
}

bool check_literal(const struct source *source, const struct node *text)
{
	return text->verbatim || !would_expand(text->text) ||
	       refuse_expansion(source, text,
				"work it out in a command, or in an action with 'output'");
}

bool check_path(const struct source *source, const struct node *path)
{
	return (path->verbatim && !source->is_json) || !would_expand(path->text) ||
	       refuse_expansion(source, path, "write the path out, or 'cd' in the command");
}

static bool check_lone_item(const struct source *source, const struct node *item)
{
	const char *text = item->text;
	bool quoted = item->verbatim && !source->is_json && !strchr(text, '\n');

	if (quoted || !(would_expand(text) || strpbrk(text, BLANKS ",;*?{") || strstr(text, "..")))
		return true;
	source_error(source, item->at, "'for_each' would take all of this for one item");
	source_hint(source, "write a list, [a, b], or use 'for_each_line' with a variable");
	return false;
}

bool check_item_list(const struct source *source, const struct node *items)
{
	if (items->type == NODE_SCALAR)
		return check_lone_item(source, items);
	for (size_t i = 0; i < items->count; i++)
		if (!items->items[i]->verbatim && would_expand(items->items[i]->text))
			return refuse_expansion(source, items->items[i],
						"use 'for_each_line' with a variable");
	return true;
}

static char *first_word(const char *text)
{
	return g_strndup(text, strcspn(text, BLANKS));
}

/*
 * Whether @text begins with a script's path. A path with no suffix counts only if @first has none
 * either: [./build, ./test] is two commands, but in [./lint.sh, ./src] the second is an argument.
 */
static bool is_script(const char *text, const char *first)
{
	static const char *const suffixes[] = { ".sh", ".bash", ".py", ".pl", ".rb", NULL };
	g_autofree char *word = first_word(text);
	const char *suffix = strrchr(word, '.');
	bool relative = g_str_has_prefix(word, "./") || g_str_has_prefix(word, "../");

	if (suffix && !strchr(suffix, '/'))
		return g_strv_contains(suffixes, suffix);
	return relative && !strchr(strrchr(first, '/') ?: first, '.');
}

/* Such as "make" and then "make test". */
static bool repeats_program(const char *before, const char *text)
{
	return *before && g_str_has_prefix(text, before) && text[strlen(before)] == ' ';
}

static bool is_list_of_commands(const struct node *words)
{
	const char *first = words->items[0]->text;
	bool scripts = words->count > 1, repeats = false;

	for (size_t i = 0; i < words->count; i++) {
		scripts = scripts && is_script(words->items[i]->text, first);
		repeats |=
			i > 0 && repeats_program(words->items[i - 1]->text, words->items[i]->text);
	}
	return scripts || repeats || strpbrk(first, BLANKS);
}

/* What has blanks, or follows an option such as -c, may be for a shell that the program starts. */
static bool is_for_a_shell(const struct node *words, size_t index)
{
	const char *before = index ? words->items[index - 1]->text : "";

	return strpbrk(words->items[index]->text, BLANKS) ||
	       (before[0] == '-' && g_str_has_suffix(before, "c"));
}

bool check_word_list(const struct source *source, const struct node *words)
{
	if (words->block && is_list_of_commands(words)) {
		source_error(source, words->at,
			     "a list under 'run' is one program and its arguments, not several "
			     "commands");
		source_hint(source, "write 'run: |' with a command on each line; for one program, "
				    "[program, argument]");
		return false;
	}
	for (size_t i = 0; i < words->count; i++)
		if (!words->items[i]->verbatim && would_expand(words->items[i]->text) &&
		    !is_for_a_shell(words, i))
			return refuse_expansion(source, words->items[i],
						"write the command as text, not as a list");
	return true;
}
