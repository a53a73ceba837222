/* Follows a run through the library's observer. */
#include "cli/show/console.h"

#include "cli/base/number.h"
#include "cli/base/secrets.h"
#include "cli/base/text.h"
#include "cli/show/outcome.h"
#include "cli/show/output.h"
#include "cli/show/view.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONGESTED_BACKLOG MIB

void console_init(struct console *console, int fd, const struct step *root)
{
	const char *term = getenv("TERM"), *no_color = getenv("NO_COLOR");

	console->root = root;
	console->terminal = isatty(fd);
	console->start_ns = now_ns();
	console->live = console->terminal && !(term && strcmp(term, "dumb") == 0);
	console->color = console->live && !(no_color && *no_color);
	console->running.previous = console->running.next = &console->running;
	console->running_parents.previous = console->running_parents.next =
		&console->running_parents;
	sink_init(&console->sink, fd);
}

GString *console_lines(struct console *console)
{
	if (console->view_shown)
		view_erase(console->sink.backlog);
	console->view_shown = false;
	return console->sink.backlog;
}

void console_paint(const struct console *console, GString *out, enum color color, const char *text)
{
	text_add_painted(out, console->color ? color : PLAIN, text);
}

void console_add_output(struct console *console, const char *line, size_t size)
{
	GString *out = console_lines(console);

	if (console->terminal)
		text_add_output(out, line, size, console->color);
	else
		add_bytes(out, line, size);
	add_bytes(out, "\n", 1);
}

void console_output(struct console *console, struct step *step, const char *bytes, size_t size)
{
	output_add(console, step->activity->output, bytes, size);
}

struct output *console_detach_output(struct step *step)
{
	struct output *output = step->activity->output;

	step->activity->output = output_new(step);
	add_bytes(step->activity->output->tail, output->tail->str, output->tail->len);
	return output;
}

void console_clear(struct console *console)
{
	console_lines(console);
	if (!console->borrower)
		sink_flush(&console->sink);
}

void console_lend(struct console *console, const struct step *step)
{
	if (!console->terminal)
		return;
	console_lines(console);
	sink_drain(&console->sink);
	console->borrower = step;
}

static void log_status(struct console *console, const char *word, const struct step *step,
		       const GString *detail)
{
	LOCAL_STRING(rest);

	if (detail->len) {
		g_string_append(rest, " (");
		text_add_visible(rest, detail->str);
		g_string_append(rest, ")");
	}
	logs_add(&console->logs, step, word, rest->str, rest->len);
}

static void add_name(GString *out, const struct step *step)
{
	g_autofree char *path = step_path(step);

	text_add_visible(out, path);
}

/* Appends "word name (detail)". */
static void add_status(struct console *console, enum color color, const char *word,
		       const struct step *step, const GString *detail)
{
	GString *out = console_lines(console);

	console_paint(console, out, color, word);
	add_repeated(out, ' ', strlen("succeeded ") - strlen(word));
	add_name(out, step);
	if (detail->len) {
		g_string_append(out, " (");
		text_add_visible(out, detail->str);
		g_string_append(out, ")");
	}
}

static void print_status(struct console *console, enum color color, const char *word,
			 const struct step *step, GString *detail)
{
	log_status(console, word, step, detail);
	if (!console->quiet) {
		add_status(console, color, word, step, detail);
		g_string_append(console_lines(console), "\n");
	}
}

/* When a journal is resumed, says why the step was not restored. */
static void add_reason(const struct console *console, const struct dgr_record *record,
		       GString *detail)
{
	char reason[512];

	if (!console->resuming || step_is_parent(step_of(record)))
		return;

	int verdict = dgr_journal_explain(record->run, record->action, reason, sizeof(reason));

	if (verdict > DGR_VERDICT_NEW)
		g_string_append(detail,
				(verdict == DGR_VERDICT_EDITED ? step_of(record)->objection : NULL)
					?: reason);
}

static void begin_attempt(struct console *console, const struct dgr_record *record)
{
	struct step *step = step_of(record);
	struct activity *activity = g_new(struct activity, 1);
	struct activity *head =
		step_is_parent(step) ? &console->running_parents : &console->running;
	LOCAL_STRING(detail);

	*activity = (struct activity){ .step = step,
				       .previous = head->previous,
				       .next = head,
				       .attempt_start_ns = now_ns(),
				       .attempt = record->attempts,
				       .output = output_new(step) };
	head->previous->next = activity;
	head->previous = activity;
	console->running_count += !step_is_parent(step);
	step->activity = activity;
	if (console->dry_run || step_is_parent(step))
		return;
	add_reason(console, record, detail);
	if (!console->live || detail->len || step->action->interactive)
		print_status(console, PLAIN, "started", step, detail);
	else
		log_status(console, "started", step, detail);
}

static void end_attempt(struct console *console, struct step *step, bool failed)
{
	struct activity *activity = step->activity;

	if (!activity)
		return;
	string_clear(&step->tail);
	step->tail = output_close(console, activity->output);
	if (console->borrower == step) {
		if (step->tail->len && step->tail->str[step->tail->len - 1] != '\n')
			sink_write_ahead(&console->sink, "\n", 1);
		console->borrower = NULL;
	}
	if (!failed)
		string_clear(&step->tail);
	activity->previous->next = activity->next;
	activity->next->previous = activity->previous;
	console->running_count -= !step_is_parent(step);
	free(activity);
	step->activity = NULL;
}

static void print_retry(struct console *console, const struct dgr_record *record)
{
	const struct step *step = step_of(record);
	const struct dgr_retry_opts *retry = &step->action->retry->opts;
	LOCAL_STRING(detail);

	g_string_append_printf(detail, "attempt %u of %d: ", record->attempts,
			       (int)retry->attempts);
	outcome_add_error(detail, record);
	log_status(console, "retrying", step, detail);
	if (console->quiet)
		return;
	add_status(console, YELLOW, "retrying", step, detail);
	if (retry->delay_ns)
		g_string_append_printf(
			console_lines(console), " %s %s", retry->jitter > 0 ? "within" : "in",
			format_duration(action_backoff_ns(step->action, record->attempts)).text);
	g_string_append(console_lines(console), "\n");
}

/* A script's later lines are set beneath its first. */
static void print_preview(struct console *console, const struct dgr_record *record)
{
	GString *out = console_lines(console);
	LOCAL_STRING(reason);
	LOCAL_STRING(work);
	const char *lead = ": ";

	add_reason(console, record, reason);
	add_status(console, GREEN, "would run", step_of(record), reason);
	action_describe(step_of(record)->action, work);
	g_autofree char *masked = secrets_masked(work->str);

	for (const char *line = masked; *line; line += *line == '\n') {
		size_t size = strcspn(line, "\n");

		g_string_append(out, lead);
		text_add_visible_bytes(out, line, size);
		lead = "\n              ";
		line += size;
	}
	g_string_append(out, "\n");
}

static void print_success(struct console *console, const struct dgr_record *record)
{
	const struct step *step = step_of(record);
	LOCAL_STRING(detail);

	if (outcome_was_restored(record)) {
		print_status(console, DIM, "restored", step, detail);
	} else if (!console->dry_run) {
		g_string_append(
			detail,
			format_duration(record->start_ns ? record->end_ns - record->start_ns : 0)
				.text);
		g_string_append(detail, record->changed ? "" : ", unchanged");
		if (step->failures && !step_does_work(step))
			outcome_add_failed_children(g_string_append(detail, ", "), step);
		print_status(console, GREEN, "succeeded", step, detail);
	} else if (!step_is_parent(step) && !console->quiet) {
		print_preview(console, record);
	}
}

static void print_end(struct console *console, const struct dgr_record *record)
{
	struct step *step = step_of(record);
	LOCAL_STRING(detail);

	if (record->state == DGR_STATE_SUCCEEDED) {
		print_success(console, record);
	} else if (record->state == DGR_STATE_FAILED) {
		console->failures += !step_is_parent(step);
		outcome_add_error(detail, record);
		g_string_append(detail, outcome_is_allowed(record) ? ", allowed" : "");
		print_status(console, RED, "failed", step, detail);
	} else {
		print_status(console, record->state == DGR_STATE_SKIPPED ? DIM : YELLOW,
			     dgr_state_name(record->state), step, detail);
	}
}

void console_observe(struct console *console, enum dgr_moment moment,
		     const struct dgr_record *record)
{
	if (moment == DGR_MOMENT_STARTED) {
		begin_attempt(console, record);
	} else if (moment == DGR_MOMENT_RETRYING) {
		end_attempt(console, step_of(record), true);
		print_retry(console, record);
	} else if (moment == DGR_MOMENT_ENDED) {
		end_attempt(console, step_of(record), record->state == DGR_STATE_FAILED);
		print_end(console, record);
	}
}

void console_refresh(struct console *console)
{
	output_show_previews(console);
	logs_flush(&console->logs);
	if (console->borrower)
		return;
	/* A view behind a backlog would be out of date before it was seen. */
	if (console->live && !console_is_congested(console) &&
	    (!console->view_shown ||
	     (!sink_pending(&console->sink) && now_ns() >= console->view_due_ns))) {
		view_draw(console, console_lines(console));
		console->view_shown = true;
		console->view_due_ns = now_ns() + REFRESH_MS * DGR_MS;
	}
	sink_flush(&console->sink);
}

bool console_is_animated(const struct console *console)
{
	return console->live || console->unfinished.length;
}

bool console_is_congested(const struct console *console)
{
	return sink_pending(&console->sink) > CONGESTED_BACKLOG;
}

static bool has_overdue(const struct activity *head)
{
	uint64_t now = now_ns();

	for (const struct activity *activity = head->next; activity != head;
	     activity = activity->next) {
		uint64_t timeout_ns = activity->step->action->timeout_ns;

		if (timeout_ns && step_does_work(activity->step) &&
		    now - activity->attempt_start_ns >= timeout_ns)
			return true;
	}
	return false;
}

bool console_has_overdue(const struct console *console)
{
	return has_overdue(&console->running) || has_overdue(&console->running_parents);
}

static void end_orphans(struct console *console, struct activity *head)
{
	for (struct activity *activity = head->next, *next; activity != head; activity = next) {
		next = activity->next;
		end_attempt(console, activity->step, false);
	}
}

void console_fini(struct console *console, int patience_ms)
{
	end_orphans(console, &console->running);
	end_orphans(console, &console->running_parents);
	console_lines(console);
	sink_fini(&console->sink, patience_ms);
}
