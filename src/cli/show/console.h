/*
 * What a person sees of a run: a line for each change of state, the commands' output, and on a
 * terminal the live view beneath them. The executor is embedded, so all this is on one thread.
 */
#ifndef CLI_SHOW_CONSOLE_H
#define CLI_SHOW_CONSOLE_H

#include "cli/base/text.h"
#include "cli/plan/step.h"
#include "cli/show/sink.h"

#define REFRESH_MS 100

/* An attempt that is under way. */
struct activity {
	struct step *step;
	struct activity *previous, *next;
	GString *name; /* visible */
	uint64_t attempt_start_ns;
	uint32_t attempt;
	GString *partial; /* the output since the last line's end */
	GString *tail;
};

struct console {
	struct sink sink;
	const struct step *root;
	bool terminal, live, color;
	bool quiet, dry_run, resuming;
	/* The heads of two rings, oldest first. The view lists only the leaves. */
	struct activity running, running_parents;
	size_t running_count; /* of leaves */
	size_t failures;
	bool hurried; /* the run must go on, although the reader is behind: output may be dropped */
	uint64_t dropped_lines;
	uint64_t start_ns;
	bool view_shown;
	uint64_t view_due_ns;
	const char *phase; /* NULL, or how the run is being stopped */
};

void console_init(struct console *console, int fd, const struct step *root);

/* Gives what is left to the reader, as sink_fini() does. */
void console_fini(struct console *console, int patience_ms);

void console_observe(struct console *console, enum dgr_moment moment,
		     const struct dgr_record *record);
void console_output(struct console *console, struct step *step, const char *bytes, size_t size);

/* Clears the view and returns where to append whole lines. */
GString *console_lines(struct console *console);
void console_paint(const struct console *console, GString *out, enum color color, const char *text);

/* Appends a line of a command's output, fit for where it goes, and a line end. */
void console_add_output(struct console *console, const char *line, size_t size);

/* Brings the view up to date, and writes what can be written. */
void console_refresh(struct console *console);

/* Whether the reader is so far behind that the commands should wait for it. */
bool console_is_congested(const struct console *console);

/* Whether a running step has outlasted its timeout. */
bool console_has_overdue(const struct console *console);

#endif
