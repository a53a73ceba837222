/* Lines are appended to a sink's backlog, after the live view has been erased. */
#include "cli/show/console.h"

#include "cli/base/number.h"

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
	sink_init(&console->sink, fd);
}

GString *console_lines(struct console *console)
{
	/*
	 * The cursor is at the view's first character. Erase down from the second column, and then
	 * the line. Some terminals take ESC [ J in the top left corner for clearing the screen, and
	 * push the view into their scrollback.
	 */
	if (console->view_shown)
		g_string_append(console->sink.backlog, "\r \033[J\r\033[K");
	console->view_shown = false;
	return console->sink.backlog;
}

void console_paint(const struct console *console, GString *out, enum color color, const char *text)
{
	if (console->color && color != PLAIN)
		g_string_append_printf(out, "\033[%dm%s\033[0m", color, text);
	else
		g_string_append(out, text);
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

bool console_is_congested(const struct console *console)
{
	return sink_pending(&console->sink) > CONGESTED_BACKLOG;
}

static bool has_overdue(const GQueue *activities)
{
	uint64_t now = now_ns();

	for (const GList *link = activities->head; link; link = link->next) {
		const struct activity *activity = link->data;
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

void console_fini(struct console *console, int timeout_ms)
{
	console_lines(console);
	sink_fini(&console->sink, timeout_ms);
}
