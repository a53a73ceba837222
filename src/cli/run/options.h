/* The command line. */
#ifndef CLI_RUN_OPTIONS_H
#define CLI_RUN_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Exit statuses, beside EXIT_SUCCESS and EXIT_FAILURE. */
#define EXIT_USAGE 2
#define EXIT_TIMEOUT 124
#define EXIT_SIGNALED 128

enum subcommand {
	SUBCOMMAND_RUN,
	SUBCOMMAND_CHECK,
	SUBCOMMAND_LIST,
	SUBCOMMAND_GRAPH,
	SUBCOMMAND_DOCTOR,
	SUBCOMMAND_COUNT
};
enum artifact_kind { ARTIFACT_REPORT, ARTIFACT_DOT, ARTIFACT_TIMELINE, ARTIFACT_COUNT };

struct options {
	enum subcommand subcommand;
	const char *plan;
	char **words; /* the other operands, then NULL */
	int jobs;
	bool dry_run, stop_on_error, quiet, only;
	uint64_t timeout_ns, orphan_timeout_ns, grace_ns;
	const char *journal, *journal_id, *log_dir;
	const char *artifacts[ARTIFACT_COUNT]; /* paths */
};

#define OPTIONS_PROCEED (-1)

/* Returns OPTIONS_PROCEED, or the status to exit with after help or a complaint. */
int options_parse(int argc, char **argv, struct options *options);

#endif
