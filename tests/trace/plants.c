/* Each scene plants its delay by order and not by timing, so a busy machine only adds to it. */
#include "scene.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static struct dgr_token token;
static bool timer_pending;
static int sockets[2];

static int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * (int64_t)DGR_SECOND + now.tv_nsec;
}

struct sleeper {
	int stat_fd;
	int64_t duration_ns;
};

static bool is_asleep(const struct sleeper *sleeper)
{
	char text[128] = "";

	must(pread(sleeper->stat_fd, text, sizeof(text) - 1, 0) > 0, "read a thread's state");
	return strstr(text, ") S ");
}

/* This inherits the worker's one CPU. So while it runs, the switch away from that is complete. */
static void *outwait(void *arg)
{
	const struct sleeper *sleeper = arg;

	while (!is_asleep(sleeper))
		sched_yield();

	int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + sleeper->duration_ns;

	for (int64_t left_ns; (left_ns = end_ns - clock_ns(CLOCK_MONOTONIC)) > 0;)
		nanosleep(&(struct timespec){ .tv_nsec = left_ns }, NULL);
	return NULL;
}

/* A thread cannot time its own absence: a virtual CPU may stall just before the switch. */
static void block_for(int64_t duration_ns)
{
	struct sleeper sleeper = { open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC),
				   duration_ns };
	pthread_t waker;

	must(!pthread_create(&waker, NULL, outwait, &sleeper), "start a thread");
	pthread_join(waker, NULL);
	close(sleeper.stat_fd);
}

static void *burn(void *done)
{
	int64_t end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + DELAY_NS;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		continue;
	if (done)
		*(atomic_bool *)done = true;
	return NULL;
}

/* Starts the other of the scene's two graphs. */
static void start_second(const struct scene *scene)
{
	must(!dgr_run_start(executor, scene->culprit_first ? scene->victims : scene->culprits, NULL,
			    &second_run),
	     "start the second run");
}

int64_t count(struct dgr_task *task, void *scene)
{
	(void)task, (void)scene;
	ran++;
	planted++;
	return 0;
}

int64_t count_completion(struct dgr_task *task, int64_t result, void *scene)
{
	must(result >= 0 || result == -ETIME, "complete an operation");
	return count(task, scene);
}

static int64_t compute(struct dgr_task *task, void *scene)
{
	burn(NULL);
	return count(task, scene);
}

int64_t block(struct dgr_task *task, void *scene)
{
	block_for(DELAY_NS);
	return count(task, scene);
}

/* The rival inherits the worker's one CPU, so all of its time is taken from this callback. */
static int64_t be_preempted(struct dgr_task *task, void *scene)
{
	atomic_bool done = false;
	pthread_t rival;

	must(!pthread_create(&rival, NULL, burn, &done), "start a thread");
	while (!done)
		continue;
	pthread_join(rival, NULL);
	return count(task, scene);
}

int64_t sleep_by_tag(struct dgr_task *task, void *scene)
{
	uint64_t tag = (uintptr_t)dgr_task_data(task);

	dgr_task_then(task, count_completion, scene);
	return dgr_task_sleep(task, tag ? tag * DGR_MS : DELAY_NS);
}

static int64_t fail_once(struct dgr_task *task, void *scene)
{
	return dgr_task_attempt(task) == 1 ? -EIO : count(task, scene);
}

static int64_t kernel_timeout(struct dgr_task *task, int64_t duration_ns, dgr_then_fn *then,
			      void *scene)
{
	struct __kernel_timespec *duration = dgr_task_alloc(task, sizeof(*duration));

	must(duration, "allocate");
	duration->tv_nsec = duration_ns;
	io_uring_prep_timeout(dgr_task_sqe(task), duration, 0, 0);
	dgr_task_then(task, then, scene);
	return DGR_PENDING;
}

static int64_t second_half(struct dgr_task *task, int64_t result, void *scene)
{
	(void)result;
	return kernel_timeout(task, DELAY_NS / 2, count_completion, scene);
}

static int64_t wait_in_kernel_twice(struct dgr_task *task, void *scene)
{
	return kernel_timeout(task, DELAY_NS / 2, second_half, scene);
}

static int64_t block_then_wait(struct dgr_task *task, void *scene)
{
	block_for(DELAY_NS);
	return kernel_timeout(task, 1, count_completion, scene);
}

static int64_t end_attempt(struct dgr_task *task, int64_t result, void *scene)
{
	(void)result;
	return fail_once(task, scene);
}

static int64_t block_in_first_attempt(struct dgr_task *task, void *scene)
{
	if (dgr_task_attempt(task) == 1)
		block_for(DELAY_NS);
	return kernel_timeout(task, 1, end_attempt, scene);
}

static int64_t hold_worker(struct dgr_task *task, void *scene)
{
	(void)task;
	start_second(scene);
	block_for(DELAY_NS);
	return 0;
}

/* The victim reaches the pool while this sleeps, and a nop later it is surely waiting there. */
static int64_t sleep_on(struct dgr_task *task, int64_t result, void *scene)
{
	struct dgr_counters counters = { .sz = sizeof(counters) };

	(void)result;
	dgr_executor_counters(executor, &counters);
	if (dgr_run_state(second_run, 0) != DGR_STATE_WAITING || !counters.queued)
		return dgr_task_sleep(task, DELAY_NS);
	return kernel_timeout(task, DGR_MS, sleep_on, scene);
}

static int64_t hold_pool(struct dgr_task *task, void *scene)
{
	start_second(scene);
	return kernel_timeout(task, DGR_MS, sleep_on, scene);
}

static int64_t read_pipe(struct dgr_task *task, void *scene)
{
	static char byte;

	start_second(scene);
	io_uring_prep_read(dgr_task_sqe(task), pipes[0][0], &byte, 1, -1);
	dgr_task_then(task, count_completion, scene);
	return DGR_PENDING;
}

/* One wait, of two operations. Linux 6.1 would read a pipe on another thread, in its own time. */
static int64_t read_socket_in_pieces(struct dgr_task *task, void *scene)
{
	static char bytes[2];

	must(sockets[1] || !socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), "make sockets");
	must(write(sockets[1], bytes, 1) == 1, "write to a socket");
	start_second(scene);
	dgr_task_then(task, count_completion, scene);
	return dgr_task_read_all(task, sockets[0], bytes, sizeof(bytes), -1, NULL);
}

static int64_t await_token(struct dgr_task *task, void *scene)
{
	start_second(scene);
	token = dgr_task_token(task);
	dgr_task_then(task, count_completion, scene);
	return DGR_PENDING;
}

static int64_t complete_then_block(struct dgr_task *task, void *scene)
{
	(void)task, (void)scene;
	must(!dgr_token_complete(token, 0), "complete a token");
	block_for(DELAY_NS);
	return 0;
}

static int64_t close_fifo(struct dgr_task *task, int64_t fd, void *scene)
{
	must(!close((int)fd) && !unlink("fifo"), "remove the FIFO");
	return count(task, scene);
}

/* Like most operations on files, this open is carried out by one of the kernel's threads. */
static int64_t open_fifo(struct dgr_task *task, void *scene)
{
	struct io_uring_sqe *sqe = dgr_task_sqe(task);

	must(!mkfifo("fifo", 0600), "make a FIFO");
	start_second(scene);
	io_uring_prep_openat(sqe, AT_FDCWD, "fifo", O_RDONLY | O_CLOEXEC, 0);
	sqe->flags = IOSQE_ASYNC;
	dgr_task_then(task, close_fifo, scene);
	return DGR_PENDING;
}

static int64_t feed_then_block(struct dgr_task *task, int64_t result, void *arg)
{
	const struct scene *scene = arg;

	(void)task, (void)result;
	if (scene->victim == open_fifo) {
		must(!close(open("fifo", O_WRONLY | O_CLOEXEC)), "open the FIFO");
		block_for(DELAY_NS); /* for the kernel's thread to finish */
	} else {
		must(write(scene->victim == read_pipe ? pipes[0][1] : sockets[1], "", 1) == 1,
		     "feed the victim");
	}
	block_for(DELAY_NS);
	return 0;
}

/* Once this timeout is over, the victim's earlier entry is in the kernel too. */
static int64_t feed_and_hold_worker(struct dgr_task *task, void *scene)
{
	return kernel_timeout(task, 1, feed_then_block, scene);
}

static int64_t timer_over(struct dgr_task *task, int64_t result, void *scene)
{
	(void)task, (void)result, (void)scene;
	timer_pending = false;
	ran++;
	return 0;
}

static int64_t set_kernel_timer(struct dgr_task *task, void *scene)
{
	start_second(scene);
	timer_pending = true;
	return kernel_timeout(task, DELAY_NS, timer_over, scene);
}

static int64_t set_own_timer(struct dgr_task *task, void *scene)
{
	start_second(scene);
	timer_pending = true;
	dgr_task_then(task, timer_over, scene);
	return dgr_task_sleep(task, DELAY_NS);
}

/* A round in which the timer was quicker than this does not count. */
static int64_t outlast_timer(struct dgr_task *task, int64_t result, void *scene)
{
	(void)task, (void)result, (void)scene;
	planted += timer_pending;
	block_for(3 * DELAY_NS);
	return 0;
}

static int64_t hold_worker_past_timer(struct dgr_task *task, void *scene)
{
	return kernel_timeout(task, 1, outlast_timer, scene);
}

static void with_pool(struct dgr_graph *graph)
{
	dgr_action_add_pool(graph, 0, "single");
}

static void with_retry(struct dgr_graph *graph)
{
	struct dgr_retry_opts retry = { .sz = sizeof(retry), .attempts = 2, .delay_ns = DELAY_NS };

	dgr_action_set_retry(graph, 0, &retry);
}

struct scene plants[] = {
	{ "queue", .victim = count, .culprit = hold_worker, .culprit_first = true },
	{ "pool", .victim = count, .culprit = hold_pool, .culprit_first = true,
	  .shape = with_pool },
	{ "backoff", .victim = fail_once, .shape = with_retry },
	{ "cpu", .victim = compute },
	{ "preempted", .victim = be_preempted },
	{ "blocked", .victim = block },
	{ "blocked-early", .victim = block_then_wait },
	{ "blocked-retry", .victim = block_in_first_attempt, .shape = with_retry },
	{ "io", .victim = wait_in_kernel_twice },
	{ "late-pipe", .victim = read_pipe, .culprit = feed_and_hold_worker },
	{ "late-pieces", .victim = read_socket_in_pieces, .culprit = feed_and_hold_worker },
	{ "late-token", .victim = await_token, .culprit = complete_then_block },
	{ "late-file", .victim = open_fifo, .culprit = feed_and_hold_worker },
	{ "late-timeout", .victim = set_kernel_timer, .culprit = hold_worker_past_timer },
	{ "late-sleep", .victim = set_own_timer, .culprit = hold_worker_past_timer },
	{ "wait", .victim = sleep_by_tag },
	{ 0 },
};
