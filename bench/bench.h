/*
 * All that a row of the benchmark needs. A row is one file in bench/rows/:
 *
 *	static void contend(const struct contender *self, const void *work)
 *	{
 *		...set up, and check the result in a pass of its own...
 *		while (trial_next(ITEMS))
 *			...do ITEMS items...
 *	}
 *
 *	BENCH_ROW(items, 500, "What the row measures")
 *	{
 *		static const struct contender contenders[] = {
 *			{ "dagring", ROLE_DAGRING, contend }, { "other", ROLE_PEER, other }, { 0 }
 *		};
 *
 *		if (bench_case(&(struct bench_case){ "small", "item", contenders }))
 *			target_at_least(lead_over_peers("dagring", METRIC_TIME), 2, "lead");
 *	}
 *
 * A row's body runs in the main process, which must start no thread. Each contender runs in a
 * forked process of its own, in an empty scratch folder, and is frozen between its turns. So it may
 * use globals freely, and neither its threads nor its heap can disturb another.
 */
#ifndef BENCH_H
#define BENCH_H

#include <dagring.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
/* Marks what a peer's adapter defines: its address is NULL in a build without that peer. */
#define OPTIONAL __attribute__((weak))

/* Rows and cases: for the main process. */

struct row {
	const char *name;
	int rank; /* rows run from the lowest to the highest */
	const char *title;
	void (*run)(void);
	struct row *next;
};

void row_register(struct row *row);

#define BENCH_ROW(name, rank, title)                                                               \
	static void name##_row(void);                                                              \
	__attribute__((constructor)) static void name##_register(void)                             \
	{                                                                                          \
		static struct row row = { #name, rank, title, name##_row, NULL };                  \
		row_register(&row);                                                                \
	}                                                                                          \
	static void name##_row(void)

enum role {
	ROLE_DAGRING,
	ROLE_PEER,     /* another library, as its best user would write it */
	ROLE_LIMIT,    /* a hand-written loop that shows how much room is left */
	ROLE_BASELINE, /* the naive way, shown for scale */
};

struct contender;
typedef void contender_fn(const struct contender *self, const void *work);

struct contender {
	const char *name; /* a family, then perhaps "/" and a variant */
	enum role role;
	contender_fn *run; /* NULL: shown as missing */
	int n;		   /* for run: a thread count or a size */
	const void *with;  /* for run */
};

enum pace {
	PACE_BRIEF, /* 7 turns of 5 ms or more; as few as 3 if they are long */
	PACE_LONG,  /* 7 turns of 100 ms or more, long enough to give CPU time too */
	PACE_SLOW,  /* 3 turns of one pass each, with CPU time and no warming up */
};

struct bench_case {
	const char *name;
	const char *unit;		    /* what time and memory are divided by, as "action" */
	const struct contender *contenders; /* up to one that has no name */
	const void *work;		    /* for each contender's run */
	enum pace pace;
};

/* Let the contenders take turns, and show their figures. False if the case was not chosen. */
bool bench_case(const struct bench_case *spec);

/*
 * Measure spec's one contender with its n and with ten times that, and judge the growth. A serial
 * loop, if given, gets the same sizes, and the time that it loses to the cache is forgiven.
 */
bool bench_scaling(const struct bench_case *spec, const struct contender *serial);

/* Less is better in each. */
enum metric {
	METRIC_TIME, /* ns a unit */
	METRIC_P50,  /* ns */
	METRIC_P99,
	METRIC_P999,
	METRIC_CPU,    /* ns a unit, over all threads and finished children */
	METRIC_LOAD,   /* percent of one CPU */
	METRIC_MEMORY, /* bytes a unit */
	METRIC_PEAK,   /* bytes */
	METRIC_COUNT,
};

/* Medians from the last case; NAN where there is none, which leaves a target unjudged. */
double figure(const char *contender, enum metric metric);
double best_figure(enum role role, enum metric metric);
/* The best peer's figure over the contender's: above 1, the contender is ahead. */
double lead_over_peers(const char *contender, enum metric metric);

/* Judge a value, under the last case or heading. The text says what the value is. */
void target_at_least(double value, double bound, const char *format, ...) PRINTF_LIKE(3, 4);
void target_at_most(double value, double bound, const char *format, ...) PRINTF_LIKE(3, 4);
/* Open a heading for targets that span the row's cases. */
void target_heading(const char *name);

/* One contender's leads in time, over the cases of a row. */
struct leads {
	const char *contender;
	double log_sum;
	int count;
};

/* Judge its lead in the last case, and count that towards the geometric mean. */
void target_lead(struct leads *leads, double bound);
void target_mean_lead(const struct leads *leads, double bound);

/* Trials: for a contender's process. Loop on either trial_next() or trial_turn(). */

/* Time the loop that this is the condition of; each pass does so many units of work. */
bool trial_next(double units);
/* Wait for the next turn, in which the contender measures for itself and records its figures. */
bool trial_turn(void);
void trial_record(enum metric metric, double value);
/* Record the percentiles of some latencies, which this sorts. */
void trial_record_latencies(double *latencies_ns, size_t count);
/* Say something to be shown beside the figures. */
void trial_note(const char *format, ...) PRINTF_LIKE(1, 2);
/* Give up because the host lacks something. */
void trial_missing(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((noreturn));

/* Pin a thread, or with 0 the caller, to the nth usable CPU, counting round from 0. */
void pin_thread(pid_t thread, int nth);
/*
 * Give each thread that is not yet pinned a CPU, and the caller too if one is left. Otherwise the
 * kernel can keep two busy threads on one CPU for a whole turn.
 */
void pin_all_threads(void);

/* For either process. */

/* Fail this contender or, in the main process, the program. */
void bench_fail(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((noreturn));
/* Fail on a negative errno, else pass the result on. must_sys() is for calls that set errno. */
int bench_must(int64_t result, const char *call);
#define must(call) bench_must(call, #call)
#define must_sys(call) bench_must((call) < 0 ? -errno : 0, #call)
/* Zeroed memory, or failure. */
void *bench_alloc(size_t count, size_t size);
FILE *bench_create(const char *path);
void bench_close(FILE *file);

uint64_t now_ns(void);
uint64_t thread_cpu_ns(void);
uint64_t process_cpu_ns(void);
/* The bytes of private memory that are resident, once the allocator has given back what it can. */
double resident_bytes(void);
/* A "Name: 12 kB" field of a file under /proc, in bytes; NAN if it is not there. */
double proc_bytes(const char *path, const char *field);
uint32_t next_random(uint64_t *state);
/* Sort values, and give the one that a fraction of them lie below. */
double quantile(double *values, size_t count, double fraction);

/* The path of a program that is built beside this one; it lasts until the next call. */
const char *sibling_program(const char *name);
/* Start a program from PATH, with its output to a descriptor, or with -1 thrown away. */
pid_t program_start(const char *const argv[], int output);
/* Wait for it, and fail unless it exits with 0. */
void program_finish(pid_t pid, const char *name);
void program_run(const char *const argv[]);

/* An executor with so many workers; with 0, an embedded one. */
struct dgr_executor *bench_executor(int workers);
struct dgr_executor *bench_executor_spinning(int workers, uint64_t spin_ns);
/* Run a graph to its end, and fail unless it succeeds. */
void bench_run(struct dgr_executor *executor, const struct dgr_graph *graph,
	       const struct dgr_run_opts *opts);

#endif
