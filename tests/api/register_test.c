/* Registering and replacing files and buffers after start-up. */
#include "support/test.h"

#include <fcntl.h>
#include <sys/mman.h>

struct scene {
	uint32_t slot;
	int fd;
	char *buffer;
	bool fixed_buffer;
	atomic_int started;
};

static int64_t register_file(struct dgr_task *task, void *arg)
{
	const struct scene *scene = arg;

	return dgr_task_register_file(task, scene->slot, scene->fd);
}

static int64_t register_buffer(struct dgr_task *task, void *arg)
{
	const struct scene *scene = arg;

	return dgr_task_register_buffer(task, scene->slot, scene->buffer, scene->buffer ? 1 : 0);
}

static int64_t give_byte(struct dgr_task *task, int64_t size, void *byte)
{
	(void)task;
	return size == 1 ? *(char *)byte : size;
}

static int64_t read_slot(struct dgr_task *task, void *arg)
{
	struct scene *scene = arg;
	struct io_uring_sqe *sqe = dgr_task_sqe(task);
	char *byte = scene->fixed_buffer ? scene->buffer : dgr_task_alloc(task, 1);

	if (scene->fixed_buffer)
		io_uring_prep_read_fixed(sqe, 1, byte, 1, 0, 1);
	else
		io_uring_prep_read(sqe, 1, byte, 1, 0);
	sqe->flags |= IOSQE_FIXED_FILE;
	scene->started++;
	dgr_task_then(task, give_byte, byte);
	return DGR_PENDING;
}

static void assert_every_worker_reads(struct dgr_executor *executor, struct scene *scene,
				      int64_t expected)
{
	struct dgr_graph *graph = graph_of(1, read_slot, scene);

	for (uint64_t worker = 0; worker < counters_of(executor).workers; worker++)
		assert_int_equal(finish_action(start_run(
					 executor, graph,
					 OPTS(run, .flags = DGR_RUN_BOUND, .worker = worker))),
				 expected);
	dgr_graph_free(graph);
}

static struct dgr_executor *with_empty_slots(void **state)
{
	return executor_with(state,
			     OPTS(executor, .files = (const int[]){ -1, -1 }, .file_count = 2,
				  .buffers = (const struct iovec[2]){ { 0 } }, .buffer_count = 2));
}

static int file_of(char byte)
{
	int fd = memfd_create("slot", MFD_CLOEXEC);

	assert_int_equal(write(fd, &byte, 1), 1);
	return fd;
}

/* It gives up @fd, which the slot must not need. */
static int64_t set_file(struct dgr_executor *executor, uint32_t slot, int fd)
{
	int64_t result =
		run_action(executor, register_file, &(struct scene){ .slot = slot, .fd = fd });

	close(fd);
	return result;
}

static void test_a_file_is_replaced_on_every_worker(void **state)
{
	struct dgr_executor *executor = with_empty_slots(state);
	struct scene scene = { 0 };

	assert_every_worker_reads(executor, &scene, -EBADF);
	for (int byte = 'a'; byte <= 'b'; byte++) {
		assert_ok(set_file(executor, 1, file_of((char)byte)));
		assert_every_worker_reads(executor, &scene, byte);
	}
	assert_int_equal(set_file(executor, 2, file_of('c')), -EINVAL);
	assert_int_equal(set_file(executor, 1, -2), -EBADF);
	assert_every_worker_reads(executor, &scene, 'b');
	assert_ok(set_file(executor, 1, -1));
	assert_every_worker_reads(executor, &scene, -EBADF);
	assert_ok(set_file(executor, 1, file_of('d')));
	assert_int_equal(set_file(executor, 1, INT32_MAX), -EBADF);
	assert_every_worker_reads(executor, &scene, -EBADF);
}

static void test_a_buffer_is_replaced_on_every_worker(void **state)
{
	char bytes[2]; /* not static: Linux 6.1 refuses memory that a file backs */
	struct dgr_executor *executor = with_empty_slots(state);
	struct scene first = { .slot = 1, .buffer = &bytes[0], .fixed_buffer = true };
	struct scene second = { .slot = 1, .buffer = &bytes[1], .fixed_buffer = true };

	assert_ok(set_file(executor, 1, file_of('a')));
	assert_every_worker_reads(executor, &first, -EFAULT);
	assert_ok(run_action(executor, register_buffer, &first));
	assert_every_worker_reads(executor, &first, 'a');
	assert_ok(run_action(executor, register_buffer, &second));
	assert_every_worker_reads(executor, &first, -EFAULT);
	assert_every_worker_reads(executor, &second, 'a');
	assert_int_equal(run_action(executor, register_buffer, &(struct scene){ .slot = 2 }),
			 -EINVAL);
	assert_ok(run_action(executor, register_buffer, &(struct scene){ .slot = 1 }));
	assert_every_worker_reads(executor, &second, -EFAULT);
}

static void test_an_operation_in_flight_keeps_the_old_ones(void **state)
{
	char byte;
	struct dgr_executor *executor = with_empty_slots(state);
	struct scene scene = { .slot = 1, .buffer = &byte, .fixed_buffer = true };
	int ends[2];

	assert_ok(pipe2(ends, O_CLOEXEC));
	assert_ok(set_file(executor, 1, ends[0]));
	assert_ok(run_action(executor, register_buffer, &scene));

	struct dgr_run *reader = start_action(executor, read_slot, &scene);

	pump_until(executor, scene.started);
	assert_ok(set_file(executor, 1, file_of('n')));
	assert_ok(run_action(executor, register_buffer, &(struct scene){ .slot = 1 }));
	assert_int_equal(write(ends[1], "o", 1), 1);
	assert_int_equal(finish_action(reader), 'o');
	close(ends[1]);
}

static int64_t start_read_slowly(struct dgr_task *task, void *scene)
{
	int64_t result = read_slot(task, scene);

	nap(10 * DGR_MS);
	return result;
}

static void test_an_unsent_operation_gets_the_old_file(void **state)
{
	struct dgr_executor *executor = with_empty_slots(state);
	struct scene scene = { 0 };
	struct dgr_graph *graph = graph_of(1, start_read_slowly, &scene);

	assert_ok(set_file(executor, 1, file_of('o')));

	struct dgr_run *reader =
		start_run(executor, graph, OPTS(run, .flags = DGR_RUN_BOUND, .worker = 1));

	pump_until(executor, scene.started);
	assert_ok(set_file(executor, 1, file_of('n')));
	assert_int_equal(finish_action(reader), 'o');
	dgr_graph_free(graph);
}

static void test_changes_at_once_leave_the_workers_alike(void **state)
{
	struct dgr_executor *executor = with_empty_slots(state);
	struct scene scenes[8], reader = { 0 };
	struct dgr_run *runs[8];

	for (int i = 0; i < 8; i++) {
		scenes[i] = (struct scene){ .slot = 1, .fd = file_of((char)('a' + i)) };
		runs[i] = start_action(executor, register_file, &scenes[i]);
	}
	for (int i = 0; i < 8; i++) {
		assert_ok(finish_action(runs[i]));
		close(scenes[i].fd);
	}

	int64_t byte = run_action(executor, read_slot, &reader);

	assert_in_range(byte, 'a', 'h');
	assert_every_worker_reads(executor, &reader, byte);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_EACH_MODE(test_a_file_is_replaced_on_every_worker),
		IN_EACH_MODE(test_a_buffer_is_replaced_on_every_worker),
		IN_EACH_MODE(test_an_operation_in_flight_keeps_the_old_ones),
		WITH_TWO_WORKERS(test_an_unsent_operation_gets_the_old_file),
		IN_EACH_MODE(test_changes_at_once_leave_the_workers_alike),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
