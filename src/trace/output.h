/* The forms in which the figures leave the tracer. A failure to write a file ends it. */
#ifndef TRACE_OUTPUT_H
#define TRACE_OUTPUT_H

#include <jansson.h>
#include <stdio.h>

#include "snapshot.h"

struct room {
	size_t rows; /* for each table */
	size_t columns;
};

/* Tables for people. Names are shortened so that the main figures fit, but lines may not. */
void table_print(FILE *out, const struct snapshot *snapshot, const struct options *options,
		 struct room room);

void table_print_stuck(FILE *out, const struct tasks *tasks, const struct options *options);

/* Each prints one JSON object, on one line. */
void json_print_stuck(FILE *out, const struct tasks *tasks);
void json_print(FILE *out, const struct snapshot *snapshot, pid_t pid);

/* One task's or run's own figures, as a new object. */
json_t *sample_json(const struct sample *sample, const struct row_text *names);

/* Replace the file at @path, in one step, with Prometheus text. */
void metrics_replace(const char *path, const struct snapshot *snapshot);

/* A file of trace events, which grows while the tracer runs. */
struct timeline *timeline_open(const char *path, const struct trace_bpf *bpf, pid_t pid);
/* Write a bounded batch of what the kernel has gathered. Return: whether there may be more. */
bool timeline_drain(struct timeline *timeline);
/* Call it once the probes are detached. */
void timeline_close(struct timeline *timeline);

#endif
