/* Reads an action's keys. Names of other actions, events, pools and files are checked later. */
#include "cli/plan/action.h"

#include "cli/base/number.h"
#include "cli/plan/kinds.h"
#include "cli/plan/pitfalls.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* An action, and what is needed only while it is read. */
struct draft {
	struct action action;
	struct retry retry;
	const struct node *kind;
};

static bool read_attempts(const struct pair *pair, void *out)
{
	int attempts;

	if (!pair_integer(pair, 1, INT_MAX, &attempts))
		return false;
	*(uint64_t *)out = (uint64_t)attempts;
	return true;
}

static bool read_factor(const struct pair *pair, void *out)
{
	return (parse_real(pair_text(pair), out) && *(double *)out >= 1) ||
	       pair_expected(pair, "a number from 1");
}

static bool read_jitter(const struct pair *pair, void *out)
{
	return (parse_real(pair_text(pair), out) && *(double *)out <= 1) ||
	       pair_expected(pair, "a number from 0 to 1");
}

static bool read_exit_code(const struct pair *pair, void *out)
{
	return pair_integer(pair, 0, 255, out);
}

static bool read_exit_codes(const struct pair *pair, void *out)
{
	for (size_t i = 0; i < list_size(pair->value); i++) {
		struct pair item = { pair->source, pair->key, list_item(pair->value, i) };
		int code;

		if (!read_exit_code(&item, &code))
			return false;
		((uint64_t *)out)[code / 64] |= 1ULL << code % 64;
	}
	return true;
}

bool action_exit_is_permanent(const struct action *action, int code)
{
	return action->retry && code >= 0 &&
	       (action->retry->permanent_exits[code / 64] >> code % 64 & 1);
}

uint64_t action_backoff_ns(const struct action *action, uint32_t attempts)
{
	const struct dgr_retry_opts *opts = &action->retry->opts;
	double delay =
		(double)opts->delay_ns * pow(opts->factor > 0 ? opts->factor : 2, attempts - 1);

	return (uint64_t)MIN(delay, (double)(opts->max_delay_ns ?: INT64_MAX));
}

static bool read_retry(const struct pair *pair, void *out)
{
	static const struct field fields[] = {
		{ "attempts", read_attempts, offsetof(struct retry, opts.attempts), false },
		{ "delay", read_duration, offsetof(struct retry, opts.delay_ns), false },
		{ "factor", read_factor, offsetof(struct retry, opts.factor), false },
		{ "max_delay", read_duration, offsetof(struct retry, opts.max_delay_ns), false },
		{ "jitter", read_jitter, offsetof(struct retry, opts.jitter), false },
		{ "permanent_exit", read_exit_codes, offsetof(struct retry, permanent_exits),
		  false },
		{ 0 },
	};
	struct retry *retry = out;

	retry->opts.sz = sizeof(retry->opts);
	if (pair->value->type != NODE_MAP)
		return pair_expected(pair, "a map such as {attempts: 3, delay: 1s}");
	return fields_read(pair, "'retry'", fields, retry) &&
	       (retry->opts.attempts || !pair->value->count ||
		source_error(pair->source, pair->key->at,
			     "'retry' needs 'attempts': how many to make in total"));
}

static bool read_wave(const struct pair *pair, void *out)
{
	return pair_integer(pair, 0, INT_MAX, out);
}

static bool read_kind(const struct pair *pair, void *out)
{
	return read_text(pair, out) &&
	       ((*pair->value->text && !strpbrk(pair->value->text, "/ ")) ||
		pair_expected(pair, "a resource such as Deployment or deployments.apps"));
}

static bool read_resume(const struct pair *pair, void *out)
{
	static const char *const words[] = {
		[RESUME_SKIP] = "skip", [RESUME_RERUN] = "rerun", [RESUME_ONLY] = "only"
	};

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (strcmp(pair_text(pair), words[i]) == 0) {
			*(enum resume_mode *)out = (enum resume_mode)i;
			return true;
		}
	}
	return pair_expected(pair, "skip, rerun or only");
}

/*
 * The keys that say what an action does may be null, as in generated JSON, but not left empty: that
 * is a mistake, and passing over it would drop work in silence.
 */
static bool read_work(const struct pair *pair, const char *wanted, field_reader *read, void *out)
{
	const struct node *value = pair->value;

	if (value->type == NODE_SCALAR && !*value->text)
		return pair_expected(pair, wanted);
	return node_is_null(value) || read(pair, out);
}

static bool check_sizes(const struct source *source, const struct node *list, size_t extra)
{
	for (size_t i = 0; i < list_size(list); i++)
		if (!check_string_size(source, list_item(list, i),
				       extra + strlen(list_item(list, i)->text)))
			return false;
	return true;
}

/* Text of any length can go to the shell in a file, but a program's arguments cannot. */
static bool check_arguments(const struct source *source, const struct node *words)
{
	size_t total = 0, most = (size_t)sysconf(_SC_ARG_MAX);

	for (size_t i = 0; i < words->count; i++)
		total += strlen(words->items[i]->text) + 1 + sizeof(char *);
	for (char **entry = environ; total > MAX_STRING && *entry; entry++)
		total += strlen(*entry) + 1 + sizeof(char *);
	if (total > most)
		return source_error(source, words->at,
				    "these arguments are too long: with the environment, this host "
				    "allows %zu KiB",
				    most / 1024);
	return check_sizes(source, words, 0) && check_word_list(source, words);
}

static bool read_run(const struct pair *pair, void *out)
{
	const struct node *value = pair->value;

	if (value->type == NODE_LIST && !value->count)
		return source_error(pair->source, value->at, "'run' is an empty list");
	if (!read_work(pair, "a command", read_list, out))
		return false;
	if (!*list_item(value, 0)->text)
		return source_error(pair->source, value->at, "the program's name is empty");
	return value->type != NODE_LIST || check_arguments(pair->source, value);
}

static bool read_sleep(const struct pair *pair, void *out)
{
	struct action *action = out;

	if (!node_is_null(pair->value))
		action->sleep = pair->value;
	return read_work(pair, "a duration", read_duration, &action->sleep_ns);
}

/* A bare ~ is null to YAML, but here it more likely stands for the home directory. */
static bool read_path(const struct pair *pair, void *out)
{
	if (pair->value->type == NODE_SCALAR && !check_path(pair->source, pair->value))
		return false;
	return node_is_null(pair->value) || read_text(pair, out);
}

static bool read_plan(const struct pair *pair, void *out)
{
	return read_work(pair, "a file's path", read_path, out);
}

static bool read_for_each(const struct pair *pair, void *out)
{
	return read_work(pair, "a list of items", read_names, out) &&
	       check_item_list(pair->source, pair->value) &&
	       check_sizes(pair->source, pair->value, strlen("ITEM="));
}

static bool read_for_each_line(const struct pair *pair, void *out)
{
	if (pair->value->type == NODE_LIST && !pair->value->count)
		return source_error(pair->source, pair->value->at,
				    "'for_each_line' is an empty list");
	return read_work(pair, "a variable's name", read_variables, out);
}

static bool read_output(const struct pair *pair, void *out)
{
	return read_work(pair, "a variable's name", read_variable, out);
}

static bool read_amount(const struct pair *pair, void *out)
{
	const char *text = pair_text(pair);
	g_autofree char *digits = g_strchomp(g_strndup(text, strcspn(text, "%")));
	struct amount *amount = out;
	int count = 0;

	if (*text && node_is_null(pair->value))
		return true;
	amount->percent = strcmp(text + strcspn(text, "%"), "%") == 0;
	if (amount->percent) {
		amount->given = parse_real(digits, &amount->number) && amount->number <= 100;
	} else {
		amount->given = parse_integer(text, 0, INT_MAX, &count);
		amount->number = count;
	}
	return amount->given || pair_expected(pair, "a whole number, or a percentage such as 10%");
}

static bool read_batch(const struct pair *pair, void *out)
{
	const struct amount *amount = out;

	return read_amount(pair, out) &&
	       (!amount->given || amount->number > 0 || pair_expected(pair, "more than 0 items"));
}

uint32_t amount_of(struct amount amount, size_t items)
{
	/* A decimal fraction is not exact: 9.2% of 750 must not come to just under 69. */
	return (uint32_t)(amount.percent ? amount.number * (double)items / 100 + 1e-7
					 : amount.number);
}

#define IN_ACTION(member) offsetof(struct draft, action.member)

static const struct field action_fields[] = {
	{ "run", read_run, IN_ACTION(run), true },
	{ "sleep", read_sleep, offsetof(struct draft, action), true },
	{ "plan", read_plan, IN_ACTION(plan), true },
	{ "for_each", read_for_each, IN_ACTION(for_each), true },
	{ "for_each_line", read_for_each_line, IN_ACTION(for_each_line), true },
	{ "batch", read_batch, IN_ACTION(batch), true },
	{ "max_failures", read_amount, IN_ACTION(max_failures), true },
	{ "allow_failure", read_flag, IN_ACTION(allow_failure), false },
	{ "output", read_output, IN_ACTION(output), true },
	{ "require", read_names, IN_ACTION(clauses[REQUIRE]), false },
	{ "require_any", read_some_names, IN_ACTION(clauses[REQUIRE_ANY]), true },
	{ "require_in", read_names, IN_ACTION(clauses[REQUIRE_IN]), false },
	{ "after", read_names, IN_ACTION(clauses[AFTER]), false },
	{ "on_change", read_some_names, IN_ACTION(clauses[ON_CHANGE]), true },
	{ "on_failure", read_some_names, IN_ACTION(clauses[ON_FAILURE]), true },
	{ "wants", read_names, IN_ACTION(wants), false },
	{ "emits", read_names, IN_ACTION(emits), false },
	{ "wave", read_wave, IN_ACTION(wave), false },
	{ "kind", read_kind, offsetof(struct draft, kind), false },
	{ "cleanup", read_flag, IN_ACTION(cleanup), false },
	{ "interactive", read_flag, IN_ACTION(interactive), false },
	{ "retry", read_retry, offsetof(struct draft, retry), false },
	{ "timeout", read_duration, IN_ACTION(timeout_ns), false },
	{ "unchanged_exit", read_exit_code, IN_ACTION(unchanged_exit), false },
	{ "resume", read_resume, IN_ACTION(resume), false },
	{ "pool", read_names, IN_ACTION(pool), false },
	{ "cost", read_duration, IN_ACTION(cost_ns), false },
	{ "env", read_env, IN_ACTION(env), false },
	{ "dir", read_path, IN_ACTION(dir), true },
	{ "summary", read_text, IN_ACTION(summary), false },
	{ 0 },
};

static bool check_name(const struct pair *pair)
{
	if (!*pair->key->text)
		return source_error(pair->source, pair->key->at, "an action's name is empty");
	/* "require: null" could not refer to an action named null: it requires nothing. */
	return !node_is_null(pair->key) ||
	       source_error(pair->source, pair->key->at,
			    "'%s' means 'no value'; to use it as a name, quote it everywhere",
			    pair->key->text);
}

static bool check_work(const struct source *source, const struct action *action)
{
	const char *problem = NULL;

	if (!!action->run + !!action->sleep + !!action->plan > 1)
		problem = "may have only one of 'run', 'sleep' and 'plan'";
	else if (action->for_each && action->for_each_line)
		problem = "may have only one of 'for_each' and 'for_each_line'";
	else if (action->output && action_has_items(action))
		problem = "has items, so it has no one 'output'";
	else if (action->output && !action->run)
		problem = "needs 'run' to have an 'output'";
	else if (action->batch.given && !action_has_items(action))
		problem = "needs 'for_each' or 'for_each_line' to have a 'batch'";
	else if (action->max_failures.given && !action_has_items(action))
		problem =
			"has no items for 'max_failures' to count; see 'allow_failure' and 'retry'";
	else if (action->interactive && !action->run)
		problem = "needs 'run' to be 'interactive'";
	return !problem ||
	       source_error(source, action->name->at, "'%s' %s", action->name->text, problem);
}

bool action_read(const struct pair *pair, GPtrArray *memory, struct action *action)
{
	struct draft draft = {
		.action = { .name = pair->key, .wave = UNSET, .unchanged_exit = UNSET },
	};
	bool ok = check_name(pair);

	if (!node_is_null(pair->value) && !fields_read(pair, "an action", action_fields, &draft)) {
		if (pair->value->type != NODE_MAP)
			source_hint(pair->source, "a command goes under the key 'run'");
		ok = false;
	}
	*action = draft.action;
	if (draft.retry.opts.attempts)
		action->retry = own(memory, g_memdup2(&draft.retry, sizeof(draft.retry)));
	if (draft.kind && action->wave == UNSET)
		ok &= kind_wave(pair->source, draft.kind, &action->wave);
	return ok && check_work(pair->source, action);
}

bool action_may_have_item(const struct action *action, const char *item)
{
	for (size_t i = 0; i < list_size(action->for_each); i++)
		if (strcmp(list_item(action->for_each, i)->text, item) == 0)
			return true;
	return action->for_each_line && *item;
}

void action_describe(const struct action *action, GString *out)
{
	if (action->sleep)
		g_string_append_printf(out, "sleep %s", action->sleep->text);
	for (size_t i = 0; i < list_size(action->run); i++) {
		const char *word = list_item(action->run, i)->text;
		bool quoted = action->run->type == NODE_LIST && (!*word || strchr(word, ' '));

		g_string_append_printf(out, quoted ? "%s'%s'" : "%s%s", i ? " " : "", word);
	}
}
