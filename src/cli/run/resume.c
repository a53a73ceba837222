/*
 * The notes are "plan" and "selection", and for each step "KIND of PATH":
 *
 *   inputs       a digest of each variable that its command was last given
 *   output NAME  the value of its output
 *   success      it succeeded, with no failed item; only for a step that can be selected
 *   change       it may have changed something, and no handler has succeeded since
 *
 * A success that has no note of its inputs is judged by its fingerprint alone.
 */
#include "cli/run/resume.h"

#include "cli/base/secrets.h"
#include "cli/base/text.h"
#include "cli/plan/file.h"
#include "cli/plan/variables.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DIGEST_LENGTH 16

static char *note_of(const struct resume *resume, const char *key)
{
	int length = dgr_journal_note(resume->journal, key, NULL, 0);
	char *text = length < 0 ? NULL : g_malloc((size_t)length + 1);

	if (length == -ENOMEM)
		out_of_memory();
	if (text)
		dgr_journal_note(resume->journal, key, text, (size_t)length + 1);
	return text;
}

static char *key_of(const char *kind, const struct step *step)
{
	g_autofree char *path = step_path(step);

	if (strcmp(kind, "output") == 0)
		return g_strconcat("output ", step->action->output->text, " of ", path, NULL);
	return g_strconcat(kind, " of ", path, NULL);
}

static char *step_note(const struct resume *resume, const char *kind, const struct step *step)
{
	g_autofree char *key = key_of(kind, step);

	return note_of(resume, key);
}

/* A NULL @text removes the note. One that cannot be kept stops the run, as a failed write does. */
static void set_step_note(const struct dgr_run *run, const char *kind, const struct step *step,
			  const char *text)
{
	g_autofree char *key = key_of(kind, step);

	dgr_journal_set_note(run, key, text);
}

/* A plan from a pipe has no name, so its text stands for one, unless --journal-id does. */
static char *name_plan(const struct options *options, const struct plan *plan)
{
	char real[PATH_MAX];

	if (strcmp(options->plan, "-") != 0 && !file_is_stream(options->plan) &&
	    realpath(options->plan, real))
		return g_strdup(real);
	return g_strdup_printf("a pipe (%016" PRIx64 ")",
			       options->journal_id ? 0 : plan->root->text_hash);
}

/* The steps that were asked for by name: actions, or some of their items. */
static GPtrArray *named_steps(const struct step *root)
{
	GPtrArray *named = g_ptr_array_new();

	for (size_t i = 0; i < root->family.count; i++) {
		struct step *step = &root->family.children[i];

		for (size_t c = 0; step->named_items && c < step->family.count; c++)
			if (step->family.children[c].id != UNSET)
				g_ptr_array_add(named, &step->family.children[c]);
		if (step->role == ROLE_NAMED && !step->named_items)
			g_ptr_array_add(named, step);
	}
	return named;
}

/* Their paths, one to a line. It is empty if the whole plan runs. */
static char *name_selection(const GPtrArray *named)
{
	GString *lines = g_string_new(NULL);

	for (size_t i = 0; i < named->len; i++) {
		step_add_path(named->pdata[i], lines);
		g_string_append_c(lines, '\n');
	}
	return g_string_free(lines, false);
}

/* Whether @path is that of a top-level action which is selected whole, or of one of its items. */
static bool is_selected_whole(const struct step *root, const char *path)
{
	for (size_t i = 0; i < root->family.count; i++) {
		const struct step *step = &root->family.children[i];

		if (!step->role || step->named_items || !g_str_has_prefix(path, step->label))
			continue;

		char next = path[strlen(step->label)];

		if (!next || (next == '/' && step_is_parent(step)))
			return true;
	}
	return false;
}

/* Whether this run does all that the unfinished one set out to do. */
static bool covers(const struct resume *resume, const struct step *root)
{
	g_autofree char *earlier = note_of(resume, "selection");
	g_auto(GStrv) asked = g_strsplit(resume->selection_name, "\n", -1);
	char *rest;

	if (!*resume->selection_name)
		return true;
	if (!earlier || !*earlier)
		return false;
	for (char *name = strtok_r(earlier, "\n", &rest); name; name = strtok_r(NULL, "\n", &rest))
		if (!g_strv_contains((const char *const *)asked, name) &&
		    !is_selected_whole(root, name))
			return false;
	return true;
}

static bool have_all_succeeded(const struct resume *resume, const GPtrArray *named)
{
	for (size_t i = 0; i < named->len; i++) {
		g_autofree char *success = step_note(resume, "success", named->pdata[i]);

		if (!success)
			return false;
	}
	return named->len;
}

static bool open_file(struct resume *resume, const struct options *options, uint64_t flags)
{
	struct dgr_error error = { "" };
	struct dgr_journal_opts opts = {
		.sz = sizeof(opts),
		.flags = flags | (options->dry_run ? DGR_JOURNAL_READ_ONLY : 0),
		.identity = options->journal_id,
		.error = &error,
	};

	g_clear_pointer(&resume->journal, dgr_journal_free);
	if (dgr_journal_open(options->journal, &opts, &resume->journal) < 0) {
		complain("cannot use the journal '%s': %s", options->journal, error.text);
		return false;
	}
	resume->continuing = dgr_journal_unfinished(resume->journal);

	g_autofree char *owner = note_of(resume, "plan");

	if (!owner || strcmp(owner, resume->plan_name) == 0)
		return true;
	complain("cannot use the journal '%s': it holds an unfinished run of another plan, from "
		 "%s; finish that run, or remove the journal",
		 options->journal, owner);
	return false;
}

bool resume_open(struct resume *resume, const struct options *options, const struct plan *plan,
		 struct step *root)
{
	if (!options->journal)
		return true;

	g_autoptr(GPtrArray) named = named_steps(root);

	*resume = (struct resume){ .plan = plan,
				   .plan_name = name_plan(options, plan),
				   .selection_name = name_selection(named) };
	if (!open_file(resume, options, 0))
		return false;
	/* The success of a part must not close the journal on the rest of an unfinished run. */
	if (resume->continuing && !covers(resume, root)) {
		if (!open_file(resume, options, DGR_JOURNAL_PARTIAL))
			return false;
		g_clear_pointer(&resume->selection_name, g_free);
		resume->afresh = have_all_succeeded(resume, named);
	}
	for (size_t i = 0; i < root->family.count; i++) {
		struct step *step = &root->family.children[i];

		if (step->id == UNSET && step->action->output)
			step->output = step_note(resume, "output", step);
	}
	return true;
}

void resume_close(struct resume *resume)
{
	dgr_journal_free(resume->journal);
	g_free(resume->plan_name);
	g_free(resume->selection_name);
}

/*
 * Whether a new value makes the step run again. A script may read any parameter or output, so those
 * count even if the command does not name them. Two kinds do not: the list that items come from, so
 * that a new line does not repeat the other items, and secrets, which are often renewed.
 */
static bool is_input(const struct plan *plan, const struct variable *variable)
{
	if (!variable->value || variable->origin == FROM_PLAN || strcmp(variable->name, "_") == 0)
		return false;
	return variable->named || (variable->origin != FROM_ENVIRONMENT && !variable->iterated &&
				   !g_hash_table_contains(plan->secrets, variable->name));
}

/* A line "NAME digest" for each input, in order. The journal gets no value. */
static char *describe_inputs(const struct resume *resume, const struct step *step)
{
	g_autoptr(GHashTable) variables = variables_of(resume->plan, step);
	g_autoptr(GList) names =
		g_list_sort(g_hash_table_get_keys(variables), (GCompareFunc)strcmp);
	GString *lines = g_string_new(NULL);

	for (GList *name = names; name; name = name->next) {
		const struct variable *variable = g_hash_table_lookup(variables, name->data);

		if (!is_input(resume->plan, variable))
			continue;

		g_autofree char *digest = g_compute_hmac_for_string(
			G_CHECKSUM_SHA256, (const guchar *)resume->plan_name,
			strlen(resume->plan_name), variable->value, -1);

		g_string_append_printf(lines, "%s %.*s\n", variable->name, DIGEST_LENGTH, digest);
	}
	return g_string_free(lines, false);
}

/* Names the first variable in which two descriptions differ, or returns NULL. */
static char *compare_inputs(const char *before, const char *now)
{
	for (size_t length = strcspn(now, "\n") + 1; *now && strncmp(before, now, length) == 0;
	     length = strcspn(now, "\n") + 1) {
		before += length;
		now += length;
	}
	if (!*before && !*now)
		return NULL;

	const char *line = !*now || (*before && strcmp(before, now) < 0) ? before : now;

	return g_strdup_printf("%.*s has changed", (int)strcspn(line, " "), line);
}

/* Why the notes forbid restoring a step's earlier success, or NULL. */
static char *rerun_reason(const struct resume *resume, const struct step *step)
{
	if (resume->afresh)
		return g_strdup("it was asked for again");
	if (!step->action->run)
		return NULL;

	g_autofree char *before = step_note(resume, "inputs", step);
	g_autofree char *now = before ? describe_inputs(resume, step) : NULL;
	g_autofree char *output = step->action->output ? step_note(resume, "output", step) : NULL;

	if (step->action->output && !output)
		return g_strdup("its output was not kept");
	return before ? compare_inputs(before, now) : NULL;
}

/* Whether a selection could name it. */
static bool is_selectable(const struct step *step)
{
	return !(step->item ? step->parent : step)->parent->action;
}

static void note_start(const struct resume *resume, const struct dgr_run *run,
		       const struct step *step)
{
	if (is_selectable(step))
		set_step_note(run, "success", step, NULL);
	if (step_is_parent(step))
		return;
	set_step_note(run, "change", step, "");
	if (!step->action->run)
		return;

	g_autofree char *inputs = describe_inputs(resume, step);

	set_step_note(run, "inputs", step, inputs);
	if (step->action->output)
		set_step_note(run, "output", step, NULL);
}

/* A step that this run never reached may have changed something in an earlier one. */
static bool recall_changes(const struct resume *resume, struct step *step)
{
	g_autofree char *note = step_note(resume, "change", step);

	step->changed = note;
	for (size_t i = 0; i < step->family.count; i++)
		step->changed |= recall_changes(resume, &step->family.children[i]);
	return step->changed;
}

static void forget_changes(const struct dgr_run *run, const struct step *step)
{
	if (step->changed || step->state == DGR_STATE_FAILED)
		set_step_note(run, "change", step, NULL);
	for (size_t i = 0; i < step->family.count; i++)
		forget_changes(run, &step->family.children[i]);
}

static void note_success(const struct resume *resume, const struct dgr_record *record)
{
	struct step *step = step_of(record);
	const struct node *undone = step->item ? NULL : step->action->clauses[ON_FAILURE];

	if (is_selectable(step) && !step->failures)
		set_step_note(record->run, "success", step, "");
	if (!record->changed)
		set_step_note(record->run, "change", step, NULL);
	if (record->resumed && step->action->output)
		step->output = step_note(resume, "output", step);
	for (size_t i = 0; i < list_size(undone); i++)
		forget_changes(record->run, step_sibling(step, list_item(undone, i)->text));
}

void resume_observe(struct resume *resume, enum dgr_moment moment, const struct dgr_record *record)
{
	struct step *step = step_of(record);

	if (!resume->journal)
		return;
	if (!resume->begun) {
		resume->begun = true;
		dgr_journal_set_note(record->run, "plan", resume->plan_name);
		if (resume->selection_name)
			dgr_journal_set_note(record->run, "selection", resume->selection_name);
	}
	if (moment == DGR_MOMENT_READY && resume->continuing && !step_is_parent(step)) {
		g_free(step->rerun_reason);
		step->rerun_reason = rerun_reason(resume, step);
		if (step->rerun_reason)
			dgr_journal_invalidate(record->run, record->action);
	} else if (moment == DGR_MOMENT_STARTED) {
		note_start(resume, record->run, step);
	} else if (moment == DGR_MOMENT_ENDED && record->state == DGR_STATE_SUCCEEDED) {
		note_success(resume, record);
	} else if (moment == DGR_MOMENT_ENDED && resume->continuing && !resume->afresh &&
		   (record->state == DGR_STATE_BLOCKED || record->state == DGR_STATE_CANCELED)) {
		recall_changes(resume, step);
	}
}

bool resume_is_left_open(const struct resume *resume)
{
	return resume->selection_name && dgr_journal_unfinished(resume->journal);
}

void resume_keep_output(const struct resume *resume, const struct dgr_run *run,
			const struct step *step)
{
	if (resume->journal && !secrets_occur_in(step->output))
		set_step_note(run, "output", step, step->output);
}
