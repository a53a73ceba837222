/*
 * What the parts of the harness share, and rows do not see. Each file calls only those before it:
 * clock, trial, support, pin, choice, document, print, chart, results, case, judge, main.
 */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "bench.h"

#include <jansson.h>

enum { FORMAT_VERSION = 1, MAX_SAMPLES = 99, EXIT_USAGE = 2 };

struct settings {
	const char *only;    /* a pattern for contenders, or NULL */
	const char *scratch; /* where to make the scratch folder */
	int samples;	     /* 0: as each case's pace says */
};

extern struct settings settings;

/* choice.c: which rows and cases the command line names. */
const struct row *first_row(void);
void choose(char **patterns, int count);
bool row_chosen(const char *row);
bool case_chosen(const char *row, const char *name);
/* A pattern that has matched no row or, with cases set, no case; else NULL. */
const char *unmatched_pattern(bool cases);

/* trial.c: one contender's process. This is in memory that it shares with the main process. */
enum outcome { OUTCOME_MEASURED, OUTCOME_MISSING, OUTCOME_FAILED };

struct trial {
	enum pace pace;
	int turns;
	enum outcome outcome;
	char note[400];
	int counts[METRIC_COUNT];
	double samples[METRIC_COUNT][MAX_SAMPLES];
};

void trial_begin(struct trial *shared);

/* document.c: reading results, which are held as the JSON document that is saved. */
struct metric_info {
	const char *key, *label;
	enum { IN_NS, IN_PERCENT, IN_BYTES } scale;
	bool per_unit;
};

extern const struct metric_info metrics[METRIC_COUNT];

/* A JSON string, with "?" for each byte that JSON or a terminal cannot take. */
json_t *printable(const char *text);
json_t *results_load(const char *path);
/* Drop the rows and cases that were not chosen. */
void results_keep_chosen(json_t *results);

/* Readers that give "", NAN or NULL for whatever a document lacks. */
const char *text_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);
json_t *find_named(const json_t *object, const char *list, const char *name);
json_t *figure_at(const json_t *contender, enum metric metric);
bool case_has_metric(const json_t *a_case, enum metric metric);

#define for_each_in(item, object, list)                                                            \
	for (size_t item##_index = 0;                                                              \
	     ((item) = json_array_get(json_object_get(object, list), item##_index));               \
	     item##_index++)

/* print.c: the tables. */
struct amount {
	char text[32];
};

struct amount format_amount(double value, enum metric metric);
void print_against(const json_t *saved);
void print_host(const json_t *results);
void print_row_title(const json_t *row);
void print_case(const json_t *row, const json_t *a_case);
void print_target(const json_t *target);
void print_results(const json_t *results);
/* Show how far a case has come, on a terminal. With no row, clear that. */
void print_progress(const char *row, int turn, int turns);

struct tally {
	int met, missed, unjudged;
	int contenders, failed;
};

struct tally print_summary(const json_t *results);

/* chart.c */
void write_chart(const json_t *results, FILE *svg);

/* results.c: adding to the document of a live run. */
json_t *results_begin(void);
void results_begin_row(const struct row *row);
const char *results_row_name(void);
void results_add_case(const struct bench_case *spec);
void results_add_contender(const struct contender *contender, struct trial *trial);
void results_show_case(void);

#endif
