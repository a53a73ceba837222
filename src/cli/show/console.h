/*
 * What a person sees of a run: a line for each change of state, the commands' output, and on a
 * terminal the live view beneath them. The executor is embedded, so all this is on one thread.
 */
#ifndef CLI_SHOW_CONSOLE_H
#define CLI_SHOW_CONSOLE_H

#include "cli/base/text.h"
#include "cli/plan/step.h"
#include "cli/show/logs.h"
#include "cli/show/sink.h"

#define REFRESH_MS 100

/* An attempt that is under way. */
struct activity {
	struct step *step;
	struct activity *previous, *next;
	uint64_t attempt_start_ns;
	uint32_t attempt;
	struct output *output;
};

struct console {
	struct sink sink;
	struct logs logs;
	const struct step *root;
	bool terminal, live, color;
	bool quiet, dry_run, resuming;
	/* The heads of two rings, oldest first. The view lists only the leaves. */
	struct activity running, running_parents;
	size_t running_count; /* of leaves */
	size_t failures;
	GQueue unfinished; /* of the struct output that are due a preview, soonest first */
	const struct step *borrower; /* has the terminal, and all other output waits; or NULL */
	bool hurried; /* the run must go on, although the reader is behind: output may be dropped */
	uint64_t dropped_lines;
	uint64_t start_ns;
	bool view_shown;
	uint64_t view_due_ns;
	const char *phase; /* NULL, or how the run is being stopped */
};

/* @console is zero, but for its logs. */
void console_init(struct console *console, int fd, const struct step *root);

/* Gives what is left to the reader, as sink_fini() does. */
void console_fini(struct console *console, int patience_ms);

void console_observe(struct console *console, enum dgr_moment moment,
		     const struct dgr_record *record);
void console_output(struct console *console, struct step *step, const char *bytes, size_t size);

/* Takes the output of a running step, for descendants that will go on writing to it. */
struct output *console_detach_output(struct step *step);

/* If this is a terminal, leaves it to @step until that attempt ends. */
void console_lend(struct console *console, const struct step *step);

/* Takes the view off the screen, and writes what can be written. */
void console_clear(struct console *console);

/* Clears the view and returns where to append whole lines. */
GString *console_lines(struct console *console);
void console_paint(const struct console *console, GString *out, enum color color, const char *text);

/* Appends a line of a command's output, fit for where it goes, and a line end. */
void console_add_output(struct console *console, const char *line, size_t size);

/* Brings the view up to date, and writes what can be written. */
void console_refresh(struct console *console);

/* Whether console_refresh() has work to do as time passes. */
bool console_is_animated(const struct console *console);

/* Whether the reader is so far behind that the commands should wait for it. */
bool console_is_congested(const struct console *console);

/* Whether a running step has outlasted its timeout. */
bool console_has_overdue(const struct console *console);

#endif
