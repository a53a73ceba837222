/* A command's output on its way to the console and its log, with the secrets masked. */
#ifndef CLI_SHOW_OUTPUT_H
#define CLI_SHOW_OUTPUT_H

#include "cli/base/secrets.h"
#include "cli/show/console.h"

struct output {
	const struct step *step;
	GString *name;	  /* escaped and masked */
	GString *partial; /* since the last line's end */
	GString *tail;	  /* the last of it, for the summary */
	struct mask mask;
	GList link; /* in the console's unfinished lines, while its data is set */
	uint64_t preview_due_ns;
};

struct output *output_new(const struct step *step);
void output_add(struct console *console, struct output *output, const char *bytes, size_t size);

/* Prints the unfinished line as if it had ended. */
void output_end_line(struct console *console, struct output *output);

/* Prints the rest and frees @output. Returns its tail, for the caller to free. */
GString *output_close(struct console *console, struct output *output);

/* Takes the output of a running step, for descendants that will go on writing to it. */
struct output *output_detach(struct step *step);

void output_free(struct output *output);

/* Appends the end of the unfinished line, as visible text. */
void output_add_preview(const struct output *output, GString *out);

/* Shows the lines that have stayed unfinished for a while, such as progress bars. */
void output_show_previews(struct console *console);

#endif
