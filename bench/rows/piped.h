/* A contender's children, with their output on a pipe. */
#ifndef BENCH_PIPED_H
#define BENCH_PIPED_H

#include "bench.h"

struct piped {
	pid_t pid;
	FILE *output;
	char line[256];
};

void piped_start(struct piped *program, const char *const argv[]);
/* The same for an example. Return: the address that it listens on, within @server. */
const char *piped_start_server(struct piped *server, const char *const argv[]);
/* Return: what follows @text in the next line that has it, or NULL. */
const char *piped_read_past(struct piped *program, const char *text);
/* Send @signal, which may be 0, and fail unless the program then exits with 0. */
void piped_finish(struct piped *program, int signal, const char *name);

/* Load an HTTP server for a second, and record time and latencies. Return: how many requests. */
double run_wrk(const char *address, int connections);

#endif
