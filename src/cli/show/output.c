/*
 * Every line is printed whole, once it has ended. A preview of it may come before that, and ends in
 * " ...". Memory per command is bounded.
 */
#include "cli/show/output.h"

#include "cli/base/number.h"

#include <string.h>

#define LONGEST_LINE MIB
#define TAIL_SIZE 2048
#define MAX_BACKLOG (16 * MIB)
#define PREVIEW_SIZE 200
#define PREVIEW_DELAY_NS (500 * DGR_MS)

struct output *output_new(const struct step *step)
{
	struct output *output = g_new(struct output, 1);
	g_autofree char *path = step_path(step);

	*output = (struct output){ .step = step,
				   .name = g_string_new(NULL),
				   .partial = g_string_new(NULL),
				   .tail = g_string_new(NULL) };
	text_add_visible(output->name, path);
	return output;
}

static void print_line(struct console *console, const struct output *output, const char *line,
		       size_t size)
{
	GString *out = console_lines(console);

	if (console->may_drop && sink_pending(&console->sink) > MAX_BACKLOG) {
		console->dropped_lines++;
		return;
	}
	add_bytes(out, "[", 1);
	console_paint(console, out, CYAN, output->name->str);
	add_bytes(out, "] ", 2);
	console_add_output(console, line, size);
}

static void cancel_preview(struct console *console, struct output *output)
{
	if (output->link.data)
		g_queue_unlink(&console->unfinished, &output->link);
	output->link.data = NULL;
}

static void take_line(struct console *console, struct output *output, const char *line, size_t size)
{
	cancel_preview(console, output);
	logs_add(&console->logs, output->step, "| ", line, size);
	if (console->borrower != output->step)
		print_line(console, output, line, size);
}

static void take_partial(struct console *console, struct output *output, size_t size)
{
	take_line(console, output, output->partial->str, size);
	drop_front(output->partial, size);
}

/* A line that is too long is printed in parts, which are cut between characters. */
static void add_to_partial(struct console *console, struct output *output, const char *bytes,
			   size_t size)
{
	add_bytes(output->partial, bytes, size);
	while (output->partial->len > LONGEST_LINE) {
		size_t cut = LONGEST_LINE;

		while (cut > LONGEST_LINE - 3 && !starts_character(output->partial->str[cut]))
			cut--;
		take_partial(console, output, cut);
	}
}

static void take_masked(struct console *console, struct output *output, const GString *text)
{
	const char *bytes = text->str, *end = bytes + text->len;
	size_t kept = MIN(text->len, TAIL_SIZE);

	add_bytes(output->tail, end - kept, kept);
	drop_front(output->tail, MAX(output->tail->len, TAIL_SIZE) - TAIL_SIZE);
	if (console->borrower == output->step)
		sink_write_ahead(&console->sink, bytes, text->len);
	for (const char *stop; (stop = memchr(bytes, '\n', (size_t)(end - bytes)));
	     bytes = stop + 1) {
		if (output->partial->len) {
			add_to_partial(console, output, bytes, (size_t)(stop - bytes));
			take_partial(console, output, output->partial->len);
		} else {
			take_line(console, output, bytes, (size_t)(stop - bytes));
		}
	}
	add_to_partial(console, output, bytes, (size_t)(end - bytes));
	/* The live view shows unfinished lines itself. */
	if (bytes < end && !output->link.data && !console->live &&
	    console->borrower != output->step) {
		output->link.data = output;
		output->preview_due_ns = now_ns() + PREVIEW_DELAY_NS;
		g_queue_push_tail_link(&console->unfinished, &output->link);
	}
}

void output_add(struct console *console, struct output *output, const char *bytes, size_t size)
{
	LOCAL_STRING(masked);

	mask_add(&output->mask, bytes, size, masked);
	take_masked(console, output, masked);
}

void output_end_line(struct console *console, struct output *output)
{
	if (output->partial->len)
		take_partial(console, output, output->partial->len);
}

struct output *output_detach(struct step *step)
{
	struct output *output = step->activity->output;

	step->activity->output = output_new(step);
	add_bytes(step->activity->output->tail, output->tail->str, output->tail->len);
	return output;
}

void output_free(struct output *output)
{
	string_clear(&output->name);
	string_clear(&output->partial);
	string_clear(&output->tail);
	string_clear(&output->mask.pending);
	g_free(output);
}

GString *output_close(struct console *console, struct output *output)
{
	LOCAL_STRING(masked);

	mask_end(&output->mask, masked);
	take_masked(console, output, masked);
	output_end_line(console, output);

	GString *tail = g_steal_pointer(&output->tail);

	output_free(output);
	return tail;
}

void output_add_preview(const struct output *output, GString *out)
{
	const GString *partial = output->partial;
	size_t from = partial->len - MIN(partial->len, PREVIEW_SIZE), start = out->len;

	while (from && !starts_character(partial->str[from]))
		from++;
	text_add_output(out, partial->str + from, partial->len - from, false);
	g_strdelimit(out->str + start, "\t", ' ');
}

void output_show_previews(struct console *console)
{
	for (struct output *output; (output = g_queue_peek_head(&console->unfinished)) &&
				    output->preview_due_ns <= now_ns();) {
		LOCAL_STRING(line);

		cancel_preview(console, output);
		output_add_preview(output, line);
		if (!line->len)
			continue;
		g_string_append(line, " ...");
		print_line(console, output, line->str, line->len);
	}
}
