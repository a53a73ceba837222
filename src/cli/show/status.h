/* Follows a run: keeps the console's list of what is running, and prints each change of state. */
#ifndef CLI_SHOW_STATUS_H
#define CLI_SHOW_STATUS_H

#include "cli/show/console.h"

void status_observe(struct console *console, enum dgr_moment moment,
		    const struct dgr_record *record);

/* Closes the output of the attempts that outlasted the run. */
void status_end_orphans(struct console *console);

#endif
