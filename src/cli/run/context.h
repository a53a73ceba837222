/* What the callbacks of a run's steps share. It is the run's data. */
#ifndef CLI_RUN_CONTEXT_H
#define CLI_RUN_CONTEXT_H

#include "cli/plan/build.h"
#include "cli/run/leftovers.h"
#include "cli/run/resume.h"
#include "cli/run/terminal.h"

struct context {
	struct builder *builder; /* and through it, the plan */
	struct dgr_executor *executor;
	struct dgr_run *run; /* the top-level one */
	struct console *console;
	struct resume resume;
	struct terminal terminal;
	struct leftovers leftovers;
	int jobserver[2];
	size_t jobserver_count;
	uint64_t grace_ns;
};

#endif
