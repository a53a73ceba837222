/*
 * The cursor rests at the view's first character, so erasing is "from here down". That stays right
 * when a resized terminal wraps the lines anew, which counting lines upwards would not. No mode is
 * changed, so a killed dagring leaves the terminal sound. The cost is bounded by the screen's size.
 */
#include "cli/show/view.h"

#include "cli/base/number.h"
#include "cli/base/text.h"
#include "cli/show/output.h"

#include <string.h>
#include <sys/ioctl.h>

#define MAX_ROWS 10
#define MAX_BAR 30
#define MIN_BAR 5

static void draw_progress(const struct console *console, GString *out, size_t columns)
{
	size_t ended = console->root->leaves_ended, total = console->root->family.leaves;
	LOCAL_STRING(counts);

	g_string_append_printf(counts, "%zu/%zu", ended, total);
	if (console->failures)
		g_string_append_printf(counts, ", %zu failed", console->failures);
	g_string_append_printf(counts, "  %s", format_duration(now_ns() - console->start_ns).text);
	if (console->phase)
		g_string_append_printf(counts, "  %s", console->phase);
	if (columns >= counts->len + MIN_BAR + 3) {
		size_t bar = MIN(MAX_BAR, columns - counts->len - 3);
		size_t filled = total ? bar * ended / total : bar;

		g_string_append(out, "[");
		add_repeated(out, '#', filled);
		add_repeated(out, '-', bar - filled);
		g_string_append(out, "] ");
	}
	add_bytes(out, counts->str, MIN(counts->len, columns));
}

static void draw_activity(const struct console *console, const struct activity *activity,
			  GString *out, size_t columns)
{
	const struct node *summary = activity->step->action->summary;
	LOCAL_STRING(line);
	LOCAL_STRING(note);
	LOCAL_STRING(fitted);

	if (columns >= 24)
		g_string_append_printf(line, "%7s  ",
				       format_duration(now_ns() - activity->attempt_start_ns).text);
	text_add_fitted(line, activity->output->name->str, columns - line->len);
	add_bytes(out, line->str, line->len);
	columns -= text_width(line->str);
	if (activity->attempt > 1)
		g_string_append_printf(note, "  attempt %u", activity->attempt);
	if (activity->output->partial->len) {
		output_add_preview(activity->output, g_string_append(note, "  "));
	} else if (summary) {
		g_string_append(note, "  ");
		text_add_visible(note, summary->text);
	}
	if (note->len && columns >= 12) {
		text_add_fitted(fitted, note->str, columns);
		console_paint(console, out, DIM, fitted->str);
	}
}

static void draw(const struct console *console, GString *out)
{
	struct winsize screen = { 0 };

	ioctl(console->sink.fd, TIOCGWINSZ, &screen);

	/* Terminals differ on what writing in the last column does. */
	size_t columns = (screen.ws_col ?: 80U) - 1;
	size_t room = MIN(MAX_ROWS, (screen.ws_row ?: 24U) / 2), rows = 0;
	size_t listed = console->running.length > room && room ? room - 1
							       : MIN(room, console->running.length);

	draw_progress(console, out, columns);
	for (const GList *link = console->running.head; rows < listed; link = link->next) {
		g_string_append(out, "\n");
		draw_activity(console, link->data, out, columns);
		rows++;
	}
	if (listed < console->running.length && room) {
		char more[48];

		snprintf(more, sizeof(more), "%*sand %zu more", columns >= 24 ? 9 : 0, "",
			 console->running.length - listed);
		g_string_append_printf(out, "\n%.*s", (int)columns, more);
		rows++;
	}
	if (rows)
		g_string_append_printf(out, "\033[%zuA", rows);
	g_string_append(out, "\r");
}

void view_print_running(struct console *console)
{
	GString *out = console_lines(console);
	uint64_t at_ns = now_ns();

	g_string_append_printf(out, "After %s, %u/%u ended and %u running\n",
			       format_duration(at_ns - console->start_ns).text,
			       console->root->leaves_ended, console->root->family.leaves,
			       console->running.length);
	for (const GList *link = console->running.head; link; link = link->next) {
		const struct activity *activity = link->data;

		g_string_append_printf(out, "%7s  %s",
				       format_duration(at_ns - activity->attempt_start_ns).text,
				       activity->output->name->str);
		g_string_append_printf(out, activity->attempt > 1 ? "  attempt %u\n" : "\n",
				       activity->attempt);
	}
}

void view_refresh(struct console *console)
{
	output_show_previews(console);
	logs_flush(&console->logs);
	if (console->borrower)
		return;
	/* A view behind a backlog would be out of date before it was seen. */
	if (console->live && !console_is_congested(console) &&
	    (!console->view_shown ||
	     (!sink_pending(&console->sink) && now_ns() >= console->view_due_ns))) {
		draw(console, console_lines(console));
		console->view_shown = true;
		console->view_due_ns = now_ns() + REFRESH_MS * DGR_MS;
	}
	sink_flush(&console->sink);
}

bool view_is_animated(const struct console *console)
{
	return console->live || console->unfinished.length;
}
