/* The live view: a progress bar and what is running, below all other output. */
#ifndef CLI_SHOW_VIEW_H
#define CLI_SHOW_VIEW_H

#include "cli/show/console.h"

#define REFRESH_MS 100

/* Brings the view and the previews of unfinished lines up to date, and writes what it can. */
void view_refresh(struct console *console);

/* Whether view_refresh() has work to do as time passes. */
bool view_is_animated(const struct console *console);

/* Prints all that is running and for how long, as lines that stay. */
void view_print_running(struct console *console);

#endif
