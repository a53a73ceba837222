/*
 * Where a run is shown, and the state that its status lines, the commands' output and the live view
 * share. The executor is embedded, so all this is on one thread.
 */
#ifndef CLI_SHOW_CONSOLE_H
#define CLI_SHOW_CONSOLE_H

#include "cli/base/text.h"
#include "cli/plan/step.h"
#include "cli/show/logs.h"
#include "cli/show/sink.h"

enum color { PLAIN = 0, DIM = 2, RED = 31, GREEN = 32, YELLOW = 33, CYAN = 36 };

/* An attempt that is under way. */
struct activity {
	struct step *step;
	GList link; /* in the console's @running or @running_parents */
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
	GQueue running, running_parents; /* of struct activity, oldest first */
	size_t failures;
	GQueue unfinished; /* of the struct output that are due a preview, soonest first */
	const struct step *borrower; /* has the terminal, and all other output waits; or NULL */
	bool may_drop;		     /* the run must go on, although the reader is behind */
	uint64_t dropped_lines;
	uint64_t start_ns;
	bool view_shown;
	uint64_t view_due_ns;
	const char *phase; /* NULL, or how the run is being stopped */
};

/* @console must be zeroed, apart from its logs, which may be open. */
void console_init(struct console *console, int fd, const struct step *root);

/* Gives what is left to the reader, as sink_fini() does. */
void console_fini(struct console *console, int timeout_ms);

/* If this is a terminal, leaves it to @step until that attempt ends. */
void console_lend(struct console *console, const struct step *step);

/* Takes the live view off the screen, and writes what can be written. */
void console_clear(struct console *console);

/* Takes the live view off the screen, and returns where to append whole lines. */
GString *console_lines(struct console *console);

/* Appends @text, in @color if the console has colours. */
void console_paint(const struct console *console, GString *out, enum color color, const char *text);

/* Appends a line of a command's output, fit for where it goes, and a line end. */
void console_add_output(struct console *console, const char *line, size_t size);

/* Whether the reader is so far behind that the commands should wait for it. */
bool console_is_congested(const struct console *console);

/* Whether a running step has outlasted its timeout. */
bool console_has_overdue(const struct console *console);

#endif
