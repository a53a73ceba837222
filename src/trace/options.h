/* The command line. */
#ifndef TRACE_OPTIONS_H
#define TRACE_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct options {
	pid_t pid;
	uint64_t duration_ns; /* 0: until a signal, or the target's exit */
	uint64_t interval_ns; /* 0: none was asked for */
	uint64_t stuck_ns;    /* the least age of the tasks in flight that are shown */
	const char *action;
	const char *timeline;
	const char *openmetrics;
	uint32_t slowest;
	uint32_t memory_mib;
	bool stuck; /* list the tasks in flight, and attach nothing */
	bool json;
	bool wait;
	bool verbose;
};

/* Exits after --help and --version, and with status 2 for a mistake. */
struct options options_parse(int argc, char **argv);

#endif
