/*
 * The cursor rests at the view's first character, so erasing is "from here down". That stays right
 * when a resized terminal wraps the lines anew, which counting lines upwards would not. No mode is
 * changed, so a killed dagring leaves the terminal sound. The cost is bounded by the screen's size.
 */
#include "cli/show/view.h"

#include "cli/base/number.h"
#include "cli/base/text.h"

#include <string.h>
#include <sys/ioctl.h>

#define MAX_ROWS 10
#define MAX_BAR 30
#define MIN_BAR 5

void view_erase(struct buffer *out)
{
	/* Not ESC [ J from the first column: at the top of the screen, some terminals take that for
	 * clearing it, and push the view into their history. */
	buffer_puts(out, "\r \033[J\r\033[K");
}

static void draw_progress(const struct console *console, struct buffer *out, size_t columns)
{
	size_t ended = console->root->leaves_ended, total = console->root->leaves;
	struct buffer counts = { 0 };

	buffer_printf(&counts, "%zu/%zu", ended, total);
	if (console->failures)
		buffer_printf(&counts, ", %zu failed", console->failures);
	buffer_printf(&counts, "  %s", format_duration(now_ns() - console->start_ns).text);
	if (console->phase)
		buffer_printf(&counts, "  %s", console->phase);
	if (columns >= counts.size + MIN_BAR + 3) {
		size_t bar = MIN(MAX_BAR, columns - counts.size - 3);
		size_t filled = total ? bar * ended / total : bar;

		buffer_puts(out, "[");
		buffer_repeat(out, '#', filled);
		buffer_repeat(out, '-', bar - filled);
		buffer_puts(out, "] ");
	}
	buffer_add(out, counts.data, MIN(counts.size, columns));
	buffer_fini(&counts);
}

static void draw_activity(const struct console *console, const struct activity *activity,
			  struct buffer *out, size_t columns)
{
	const struct node *summary = activity->step->action->summary;
	struct buffer line = { 0 }, note = { 0 }, fitted = { 0 };

	if (columns >= 24)
		buffer_printf(&line, "%7s  ",
			      format_duration(now_ns() - activity->attempt_start_ns).text);
	text_add_fitted(&line, activity->name.data, columns - line.size);
	buffer_add(out, line.data, line.size);
	columns -= text_width(line.data);
	if (activity->attempt > 1)
		buffer_printf(&note, "  attempt %u", activity->attempt);
	if (summary) {
		buffer_puts(&note, "  ");
		text_add_visible(&note, summary->text);
	}
	if (note.size && columns >= 12) {
		text_add_fitted(&fitted, note.data, columns);
		text_add_painted(out, console->color ? DIM : PLAIN, fitted.data);
	}
	buffer_fini(&line);
	buffer_fini(&note);
	buffer_fini(&fitted);
}

void view_draw(const struct console *console, struct buffer *out)
{
	struct winsize screen = { 0 };

	ioctl(console->sink.fd, TIOCGWINSZ, &screen);

	/* Terminals differ on what writing in the last column does. */
	size_t columns = (screen.ws_col ?: 80U) - 1;
	size_t room = MIN(MAX_ROWS, (screen.ws_row ?: 24U) / 2), rows = 0;
	size_t listed = console->running_count > room && room ? room - 1
							      : MIN(room, console->running_count);

	draw_progress(console, out, columns);
	for (const struct activity *activity = console->running.next; rows < listed;
	     activity = activity->next) {
		buffer_puts(out, "\n");
		draw_activity(console, activity, out, columns);
		rows++;
	}
	if (listed < console->running_count && room) {
		char more[48];

		snprintf(more, sizeof(more), "%*sand %zu more", columns >= 24 ? 9 : 0, "",
			 console->running_count - listed);
		buffer_printf(out, "\n%.*s", (int)columns, more);
		rows++;
	}
	if (rows)
		buffer_printf(out, "\033[%zuA", rows);
	buffer_puts(out, "\r");
}
