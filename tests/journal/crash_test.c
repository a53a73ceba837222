/*
 * Random graphs, run in child processes that SIGKILL ends at random points, with edits, failures
 * and losses of power in between. A model in shared memory, which knows the rules by brute force,
 * checks each action as it starts or is restored. The seed is DAGRING_SEED, if that is set.
 *
 * The link wraps the journal's writes and syncs, to learn how much of the file is durable.
 */
#include "io/io.h"
#include "support/journals.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define KILLS 200
#define TOP_JOBS 14
#define CHILDREN 3
#define MAX_JOBS (TOP_JOBS * (1 + CHILDREN))
#define BIT(job) (1ULL << (job))

struct job {
	/* The plan. Sets of jobs are bit masks. */
	int parent; /* or -1 */
	bool journaled, cleanup, is_parent;
	int wave;		  /* or -1 */
	int clause[MAX_JOBS];	  /* on each earlier job */
	uint64_t waits, spoilers; /* directly; and whatever makes it repeat by starting */
	uint64_t above;		  /* all that it waits for */
	int version;
	bool fails;

	/* What has happened, by the model's clock. */
	atomic_int done_version; /* of the last call, if that succeeded; else 0 */
	atomic_int began;	 /* its last call */
	atomic_int ready;	 /* its turn came, and it is yet to end */
	atomic_int last_tried;	 /* the end of the last turn that may have left a record */
	/* When the turn of its last call came, if that was seen to succeed. */
	atomic_int acknowledged;
	atomic_int acknowledged_at;
	atomic_int ended_in_life;
	struct dgr_graph *children;
};

enum { NONE, REQUIRE, AFTER, EVENT };

static struct world {
	struct job jobs[MAX_JOBS];
	int count, life;
	const char *path;
	atomic_int clock, steps_left, restored, repeated;
	int life_began;
	atomic_size_t durable;
	atomic_bool folder_synced;
} * world;

static unsigned int seed;

static int pick(int choices)
{
	return rand_r(&seed) % choices;
}

static void step(void)
{
	if (--world->steps_left == 0)
		kill(getpid(), SIGKILL);
}

static void check(bool holds, const struct job *job, const char *fault)
{
	if (holds)
		return;
	fprintf(stderr, "job %d, life %d: %s\n", (int)(job - world->jobs), world->life, fault);
	_exit(1);
}

int __real_fdatasync(int fd);
int __real_fsync(int fd);

static void (*writers_done)(struct io *io, struct io_op *op, int result, uint32_t flags);

static void note_written(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	step(); /* as if written, but not yet synced */
	if (op->sqe.rw_flags & RWF_DSYNC && op->sqe.off == world->durable && result > 0)
		world->durable += (size_t)result;
	step();
	writers_done(io, op, result, flags);
}

static void on_submit(struct io_op *op)
{
	if (!writers_done)
		writers_done = op->done;
	op->done = note_written;
}

WATCH_SUBMISSIONS(on_submit)

int __wrap_fdatasync(int fd)
{
	step();
	world->durable = size_of(world->path);
	return __real_fdatasync(fd);
}

int __wrap_fsync(int fd)
{
	struct stat status;

	step();
	world->folder_synced = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
	return __real_fsync(fd);
}

/* What was not synced is cut short, and has holes. */
static void lose_power(void)
{
	struct contents file = contents_of(world->path);
	size_t durable = world->durable, size = durable + pick((int)(file.size - durable + 1));

	for (size_t at = durable; durable && at < size; at += 32)
		if (pick(3) == 0)
			memset(file.data + at, 0, MIN(32, size - at));
	write_contents(world->path, file.data, size);
	if (!world->folder_synced)
		assert_ok(unlink(world->path));
	free(file.data);
}

static void check_start(const struct job *job)
{
	bool excused = !job->journaled || job->cleanup || !job->acknowledged ||
		       job->last_tried > job->acknowledged_at || job->done_version != job->version;

	for (int i = 0; i < world->count; i++) {
		const struct job *other = &world->jobs[i];

		if (job->waits & BIT(i))
			check(other->ended_in_life == world->life, job, "started out of order");
		if (job->spoilers & BIT(i) &&
		    (other->ready || other->last_tried > job->acknowledged))
			excused = true;
	}
	check(excused, job, "repeated for no reason");
	world->repeated += job->journaled && job->acknowledged;
}

static void check_restored(const struct job *job, int64_t result)
{
	check(job->journaled && !job->cleanup, job, "restored against its kind");
	check(job->done_version == job->version && result == job->version, job,
	      "restored, but not done");
	for (int i = 0; i < world->count; i++) {
		int began = world->jobs[i].began;
		/* A cleanup action that it does not wait for may be starting just now. */
		bool racing = !(job->above & BIT(i)) && began > world->life_began;

		if (job->spoilers & BIT(i) && !racing)
			check(began < job->began, job, "restored, but spoilt since");
	}
	world->restored++;
}

static int64_t finish(struct dgr_task *task, int64_t result, void *arg)
{
	struct job *job = arg;

	(void)task;
	step();
	if (result < 0 || job->fails)
		return -EIO;
	job->done_version = job->version;
	step();
	return job->version;
}

static int64_t work(struct dgr_task *task, void *arg)
{
	struct job *job = arg;

	check_start(job);
	job->acknowledged = job->done_version = 0;
	job->began = ++world->clock;
	if (!job->is_parent)
		return finish(task, 0, job);
	dgr_task_then(task, finish, job);
	return dgr_task_child(task, job->children, NULL);
}

static void observe(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	struct job *job = dgr_action_arg(record->graph, record->action);

	(void)data;
	if (moment == DGR_MOMENT_READY)
		job->ready = ++world->clock;
	if (moment == DGR_MOMENT_ENDED) {
		if (record->resumed)
			check_restored(job, record->result);
		else if (job->began > world->life_began)
			job->acknowledged_at = job->last_tried = ++world->clock;
		if (!record->resumed && record->state == DGR_STATE_SUCCEEDED)
			job->acknowledged = job->ready;
		job->ready = 0;
		job->ended_in_life = world->life;
	}
	step();
}

static struct dgr_graph *build(int parent)
{
	struct dgr_graph *graph = new_graph();
	int ids[MAX_JOBS] = { 0 };

	for (int i = 0; i < world->count; i++) {
		struct job *job = &world->jobs[i];
		char name[16];

		if (job->parent != parent)
			continue;
		snprintf(name, sizeof(name), "job%d", i);
		ids[i] = dgr_graph_add(graph, job->journaled || i % 2 ? name : NULL, work, job);
		assert_ok(dgr_graph_emit(graph, ids[i], name));
		if (job->journaled)
			assert_ok(dgr_action_set_journaled(graph, ids[i], &job->version,
							   sizeof(int)));
		if (job->cleanup)
			assert_ok(dgr_action_set_cleanup(graph, ids[i]));
		if (job->wave >= 0)
			assert_ok(dgr_action_set_wave(graph, ids[i], job->wave));
		for (int target = 0; target < i; target++) {
			snprintf(name, sizeof(name), "job%d", target);
			if (job->clause[target] == REQUIRE)
				assert_ok(dgr_graph_require(graph, ids[i], ids[target]));
			else if (job->clause[target] == AFTER)
				assert_ok(dgr_graph_after(graph, ids[i], ids[target]));
			else if (job->clause[target] == EVENT)
				assert_ok(dgr_graph_want(graph, ids[i], name));
		}
	}
	assert_ok(dgr_graph_seal(graph));
	return graph;
}

/* Return: 0 if the run succeeded, 2 if it did not. */
static int live(void *arg)
{
	struct dgr_executor *executor;
	uint32_t workers = (uint32_t)world->life % 3;

	(void)arg;
	for (int i = 0; i < world->count; i++)
		if (world->jobs[i].is_parent)
			world->jobs[i].children = build(i);
	assert_ok(dgr_executor_new(
		OPTS(executor, .workers = workers, .flags = workers ? 0 : DGR_EXECUTOR_EMBEDDED),
		&executor));

	struct dgr_journal *journal = open_journal(world->path, NULL);
	int status = dgr_run_wait(
		start_run(executor, build(-1), OPTS(run, .journal = journal, .observer = observe)));

	return status == 0 ? 0 : status == DGR_FAILED ? 2 : 1;
}

static void add_job(int parent)
{
	int self = world->count++;
	struct job *job = &world->jobs[self];

	job->parent = parent;
	job->version = 1;
	job->journaled = pick(4) > 0;
	job->is_parent = parent < 0 && pick(5) == 0;
	job->cleanup = !job->is_parent && pick(12) == 0;
	job->wave = pick(4) ? -1 : self;
	job->above = parent < 0 ? 0 : world->jobs[parent].above;
	for (int i = 0; i < self; i++) {
		const struct job *other = &world->jobs[i];

		if (other->parent != parent)
			continue;
		job->clause[i] = pick(parent < 0 ? 6 : 2) ? NONE : REQUIRE + pick(3);
		if (job->clause[i] || (job->wave >= 0 && other->wave >= 0)) {
			job->waits |= BIT(i);
			job->above |= BIT(i) | other->above;
			/* Its children follow it. */
			job->above |= other->is_parent ? (BIT(CHILDREN) - 1) << (i + 1) : 0;
		}
	}
}

static void find_spoilers(int self)
{
	struct job *job = &world->jobs[self];
	uint64_t exposed = job->above | BIT(self) | (job->parent < 0 ? 0 : BIT(job->parent));

	for (int i = 0; i < world->count; i++) {
		const struct job *other = &world->jobs[i];

		if (job->above & BIT(i) && (other->journaled || other->cleanup))
			job->spoilers |= BIT(i);
		for (int target = 0; target < i && other->cleanup; target++)
			if (other->clause[target] && exposed & BIT(target))
				job->spoilers |= BIT(i);
	}
}

static void create_world(const char *path)
{
	memset(world, 0, sizeof(*world));
	world->path = path;
	for (int top = 0; top < TOP_JOBS; top++) {
		int parent = world->count;

		add_job(-1);
		for (int child = 0; child < CHILDREN && world->jobs[parent].is_parent; child++)
			add_job(parent);
	}
	for (int i = 0; i < world->count; i++)
		find_spoilers(i);
}

static bool all_have_ended(void)
{
	for (int i = 0; i < world->count; i++)
		if (world->jobs[i].parent < 0 && world->jobs[i].ended_in_life != world->life)
			return false;
	return true;
}

static bool is_closed(void)
{
	struct dgr_journal *journal =
		open_journal(world->path, OPTS(journal, .flags = DGR_JOURNAL_READ_ONLY));
	bool unfinished = dgr_journal_unfinished(journal);

	dgr_journal_free(journal);
	return !unfinished;
}

static void prepare_life(bool last)
{
	world->life++;
	world->life_began = ++world->clock;
	world->steps_left = last ? -1 : 1 + pick(7 * world->count);
	for (int i = 0; i < world->count; i++) {
		struct job *job = &world->jobs[i];

		if (job->ready)
			job->last_tried = ++world->clock;
		job->ready = 0;
		job->fails = !last && pick(40) == 0;
		if (pick(40) > 0)
			continue;
		job->version++;
		/* A parent's fingerprint covers its children's. */
		if (job->parent >= 0)
			world->jobs[job->parent].version++;
	}
}

/* Return: how many lives were killed. */
static int live_until_done(bool with_power_loss)
{
	int kills = 0;

	for (int status = -1; status != 0;) {
		prepare_life(world->life >= 8);
		status = in_child(live, NULL);
		if (status != 128 + SIGKILL) {
			assert_true(status == 0 || status == 2);
			continue;
		}
		kills++;
		if (with_power_loss && pick(3))
			lose_power();
		/* A kill may come after the journal was closed, and then the work must be done. */
		if (all_have_ended() && is_closed())
			break;
	}
	assert_true(is_closed());
	for (int i = 0; i < world->count; i++)
		assert_int_equal(world->jobs[i].done_version, world->jobs[i].version);
	return kills;
}

static void kill_and_resume(bool with_power_loss)
{
	const char *given = getenv("DAGRING_SEED");
	int restored = 0, repeated = 0;

	seed = given ? (unsigned int)strtoul(given, NULL, 10) : 1;
	print_message("DAGRING_SEED=%u\n", seed);
	seed += with_power_loss;
	world = mmap(NULL, sizeof(*world), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	assert_true(world != MAP_FAILED);
	for (int kills = 0; kills < KILLS;) {
		char *path = journal_path_new();

		guard_against_hangs();
		create_world(path);
		kills += live_until_done(with_power_loss);
		restored += world->restored;
		repeated += world->repeated;
		journal_path_free(path);
	}
	print_message("%d restored, %d repeated\n", restored, repeated);
	/* Both sides of the rules were put to the test. */
	assert_true(restored > KILLS && repeated > KILLS / 4);
	assert_ok(munmap(world, sizeof(*world)));
}

static void test_killed_at_random_points(void **state)
{
	(void)state;
	kill_and_resume(false);
}

static void test_power_lost_at_random_points(void **state)
{
	(void)state;
	kill_and_resume(true);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_killed_at_random_points),
		GUARDED(test_power_lost_at_random_points),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
