/* One ring that fails for good, driven by hand so that it fails at a chosen moment. */
#include "io/ring.h"
#include "support/executors.h"
#include "support/host.h"
#include "support/sync.h"
#include "support/test.h"

#include <fcntl.h>
#include <poll.h>

struct scene {
	struct io io;
	cpu_set_t cpus;
	struct io_op op;
	int pipe[2], result;
};

static int wake_ups_to_miss;

int __real_io_uring_register(unsigned int fd, unsigned int opcode, const void *arg,
			     unsigned int count);

/* A cancel that has missed its wake-up sleeps until its timeout, if it has one. */
int __wrap_io_uring_register(unsigned int fd, unsigned int opcode, const void *arg,
			     unsigned int count)
{
	const struct io_uring_sync_cancel_reg *cancel = arg;

	if (opcode != IORING_REGISTER_SYNC_CANCEL || !wake_ups_to_miss)
		return __real_io_uring_register(fd, opcode, arg, count);
	if (cancel->timeout.tv_sec < 0)
		fail_msg("the cancel would sleep for ever");
	wake_ups_to_miss--;
	return -ETIME;
}

static void keep_result(struct io *io, struct io_op *op, int result, uint32_t flags)
{
	(void)op;
	(void)flags;
	container_of(io, struct scene, io)->result = result;
}

/* Make a ring, and have it poll a pipe that stays empty. */
static void start(struct scene *scene)
{
	need_io_uring();
	assert_ok(pipe2(scene->pipe, O_CLOEXEC));
	assert_ok(sched_getaffinity(0, sizeof(scene->cpus), &scene->cpus));
	assert_ok(io_init(&scene->io, &ring_backend, NULL,
			  OPTS(executor, .ring_entries = 4, .flags = DGR_EXECUTOR_EMBEDDED),
			  &scene->cpus, sizeof(scene->cpus)));
	io_uring_prep_poll_add(&scene->op.sqe, scene->pipe[0], POLLIN);
	scene->op.done = keep_result;
	io_submit(&scene->io, &scene->op);
	io_flush(&scene->io);
}

static void finish(struct scene *scene)
{
	io_fini(&scene->io);
	close(scene->pipe[0]);
	close(scene->pipe[1]);
}

static void fail_the_ring(struct scene *scene)
{
	assert_false(ring_entered(&scene->io, -EPERM));
	while (io_is_busy(&scene->io))
		io_reap(&scene->io);
	assert_int_equal(scene->result, -EPERM);
}

static void test_a_missed_wake_up_does_not_hang_the_cancel(void **state)
{
	struct scene scene = { 0 };

	(void)state;
	start(&scene);
	wake_ups_to_miss = 2;
	fail_the_ring(&scene);
	assert_int_equal(wake_ups_to_miss, 0);
	assert_false(ring_of(&scene.io)->has_uncanceled);
	finish(&scene);
}

static void test_an_abandoned_ring_is_not_polled(void **state)
{
	struct scene scene = { 0 };

	(void)state;
	start(&scene);
	ring_of(&scene.io)->posts_unflagged = true; /* as on Linux 6.1 */
	fail_the_ring(&scene);
	assert_false(io_may_have_completions(&scene.io));
	finish(&scene);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(test_an_abandoned_ring_is_not_polled, guard_setup),
		cmocka_unit_test_setup(test_a_missed_wake_up_does_not_hang_the_cancel, guard_setup),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
