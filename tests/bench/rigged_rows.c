/* Rows whose outcomes are known, linked beside the real ones to test dagring-bench itself. */
#include "rows/kernel.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Records n, 2n, 3n and so on, times $RIGGED_SCALE. */
static void count_up(const struct contender *self, const void *work)
{
	const char *scale = getenv("RIGGED_SCALE");

	(void)work;
	for (int turn = 1; trial_turn(); turn++)
		trial_record(METRIC_TIME, turn * self->n * (scale ? strtod(scale, NULL) : 1));
}

BENCH_ROW(fixed, 1000, "Figures that are <known> & fixed")
{
	static const struct contender contenders[] = {
		{ "ours", ROLE_DAGRING, count_up, 10 }, { "slow", ROLE_PEER, count_up, 90 },
		{ "fast", ROLE_PEER, count_up, 30 },	{ "absent", ROLE_PEER, NULL },
		{ "bound", ROLE_LIMIT, count_up, 1 },	{ 0 },
	};

	if (bench_case(&(struct bench_case){ "easy", "item", contenders }))
		target_at_least(lead_over_peers("ours", METRIC_TIME), 2, "lead");
	if (bench_case(&(struct bench_case){ "hard", "item", contenders }))
		target_at_least(lead_over_peers("ours", METRIC_TIME), 5, "lead");
}

BENCH_ROW(mean, 1004, "Leads of 2 and of 8")
{
	struct leads leads = { "ours" };

	for (int lead = 2; lead <= 8; lead *= 4) {
		const struct contender contenders[] = { { "ours", ROLE_DAGRING, count_up, 1 },
							{ "peer", ROLE_PEER, count_up, lead },
							{ 0 } };

		bench_case(
			&(struct bench_case){ lead == 2 ? "small" : "large", "item", contenders });
		target_lead(&leads, 1);
	}
	target_mean_lead(&leads, 5);
}

/* Takes the first of its two times at size 1, and the second at size 10. */
static void grow(const struct contender *self, const void *work)
{
	(void)work;
	while (trial_turn())
		trial_record(METRIC_TIME, ((const double *)self->with)[self->n > 1]);
}

BENCH_ROW(growing, 1005, "A time that triples, beside a serial loop that slows or speeds up")
{
	const struct contender ours = { "ours", ROLE_DAGRING, grow, 1, (double[]){ 10, 30 } };
	const struct contender slower = { "serial", ROLE_LIMIT, grow, 1, (double[]){ 5, 20 } };
	const struct contender faster = { "serial", ROLE_LIMIT, grow, 1, (double[]){ 5, 1 } };

	bench_scaling(&(struct bench_case){ "alone", "item", &ours }, NULL);
	bench_scaling(&(struct bench_case){ "slower", "item", &ours }, &slower);
	bench_scaling(&(struct bench_case){ "faster", "item", &ours }, &faster);
}

/* A kernel that copies its input, but whose actions leave the last output where it is. */
static int kernel_input, kernel_output;

static void allocate_nothing(void)
{
}

static void choose_input(int input)
{
	kernel_input = input;
}

static void copy_input(void)
{
	kernel_output = kernel_input;
}

static void leave_output(int node)
{
	(void)node;
}

static uint64_t read_output(void)
{
	return (uint64_t)kernel_output;
}

BENCH_ROW(stale, 1006, "A kernel whose graph does not do the work")
{
	static const struct kernel kernel = { allocate_nothing, choose_input, copy_input,
					      leave_output, read_output };

	kernel_case("copy", &kernel, SHAPE_CHAIN, 3);
}

/* An engine that runs the nodes which a string of digits lists. */
static const char *script;

static void host_script(int threads, void (*user)(void))
{
	(void)threads;
	user();
}

static void *build_script(const struct graph_job *job)
{
	return (void *)job;
}

static void run_script(void *graph)
{
	const struct graph_job *job = graph;

	for (const char *digit = script; *digit && job->body; digit++)
		job->body(*digit - '0');
}

static void drop_script(void *graph)
{
	(void)graph;
}

static void follow_script(const struct contender *self, const void *work)
{
	static const struct engine engine = { host_script, build_script, run_script, drop_script };

	script = self->with;
	engine_contend(&(struct contender){ .with = &engine }, work);
}

static void die(const struct contender *self, const void *work)
{
	(void)self, (void)work;
	trial_turn();
	raise(SIGKILL);
}

static void name_false_cycle(const struct contender *self, const void *work)
{
	(void)self;
	if (!dag_is_cycle(((const struct graph_job *)work)->dag, (int[]){ 0, 1, 2 }, 3))
		bench_fail("no cycle");
}

BENCH_ROW(faulty, 1001, "Contenders that go wrong")
{
	static const struct contender contenders[] = {
		{ "right", ROLE_PEER, follow_script, 0, "012" },
		{ "early", ROLE_PEER, follow_script, 0, "021" },
		{ "twice", ROLE_PEER, follow_script, 0, "0112" },
		{ "lazy", ROLE_PEER, follow_script, 0, "01" },
		{ "dying", ROLE_PEER, die },
		{ "cyclist", ROLE_PEER, name_false_cycle },
		{ 0 },
	};
	struct dag *dag = dag_generate(SHAPE_CHAIN, 3);

	bench_case(&(struct bench_case){ "chain", "action", contenders,
					 &(struct graph_job){ dag, NULL, measure_reruns } });
	dag_free(dag);
}

static void *count_for_ever(void *counter)
{
	for (;; usleep(10))
		atomic_fetch_add((atomic_long *)counter, 1);
	return NULL;
}

/* Each contender has a restless thread, and sees in its turns that only its own is running. */
static void watch_other(const struct contender *self, const void *work)
{
	atomic_long *own = (atomic_long *)work + self->n, *other = (atomic_long *)work + !self->n;
	pthread_t thread;

	must(-pthread_create(&thread, NULL, count_for_ever, own));
	pthread_detach(thread);
	while (trial_turn()) {
		long others = *other, goal = *own + 20;

		while (*own < goal)
			usleep(10);
		if (*other != others)
			bench_fail("another contender ran in this one's turn");
		trial_record(METRIC_TIME, 1);
	}
}

BENCH_ROW(restless, 1002, "Contenders whose threads never rest")
{
	static const struct contender contenders[] = { { "first", ROLE_PEER, watch_other, 0 },
						       { "second", ROLE_PEER, watch_other, 1 },
						       { 0 } };
	void *counters = mmap(NULL, 2 * sizeof(atomic_long), PROT_READ | PROT_WRITE,
			      MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	bench_case(&(struct bench_case){ "pair", "turn", contenders, counters });
}

static void stop_the_program(const struct contender *self, const void *work)
{
	(void)self, (void)work;
	bench_close(bench_create("litter"));
	kill(getppid(), SIGTERM);
	pause();
}

BENCH_ROW(stopping, 1003, "The program gets a signal in the middle of a case")
{
	static const struct contender contenders[] = { { "stopper", ROLE_PEER, stop_the_program },
						       { 0 } };

	bench_case(&(struct bench_case){ "signal", "turn", contenders });
}
