/* The live view: a progress bar and what is running, below all other output. */
#ifndef CLI_SHOW_VIEW_H
#define CLI_SHOW_VIEW_H

#include "cli/show/console.h"

void view_draw(const struct console *console, GString *out);
void view_erase(GString *out);

#endif
