/* A status line is "word name (detail)". The step's log gets it too, without the name. */
#include "cli/show/status.h"

#include "cli/base/number.h"
#include "cli/show/outcome.h"
#include "cli/show/output.h"

#include <string.h>

static void add_detail(GString *out, const GString *detail)
{
	if (!detail->len)
		return;
	text_add_visible(g_string_append(out, " ("), detail->str);
	g_string_append(out, ")");
}

static void log_status(struct console *console, const char *word, const struct step *step,
		       const GString *detail)
{
	LOCAL_STRING(rest);

	add_detail(rest, detail);
	logs_add(&console->logs, step, word, rest->str, rest->len);
}

static void add_status(struct console *console, enum color color, const char *word,
		       const struct step *step, const GString *detail)
{
	GString *out = console_lines(console);
	g_autofree char *path = step_path(step);

	console_paint(console, out, color, word);
	add_repeated(out, ' ', strlen("succeeded ") - strlen(word));
	text_add_visible(out, path);
	add_detail(out, detail);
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
		g_string_append(
			detail,
			(verdict == DGR_VERDICT_EDITED ? step_of(record)->rerun_reason : NULL)
				?: reason);
}

static GQueue *queue_of(struct console *console, const struct step *step)
{
	return step_is_parent(step) ? &console->running_parents : &console->running;
}

static void begin_attempt(struct console *console, const struct dgr_record *record)
{
	struct step *step = step_of(record);
	struct activity *activity = g_new(struct activity, 1);
	LOCAL_STRING(detail);

	*activity = (struct activity){ .step = step,
				       .link.data = activity,
				       .attempt_start_ns = now_ns(),
				       .attempt = record->attempts,
				       .output = output_new(step) };
	g_queue_push_tail_link(queue_of(console, step), &activity->link);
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
	g_queue_unlink(queue_of(console, step), &activity->link);
	g_clear_pointer(&step->activity, g_free);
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
static void print_dry_run(struct console *console, const struct dgr_record *record)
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
		print_dry_run(console, record);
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

void status_observe(struct console *console, enum dgr_moment moment,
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

void status_end_orphans(struct console *console)
{
	for (struct activity *activity;
	     (activity = g_queue_peek_head(&console->running)
				 ?: g_queue_peek_head(&console->running_parents));)
		end_attempt(console, activity->step, false);
}
