/* Which back end an executor gets, and what it says of that. Each case runs in a child. */
#include "support/seccomp.h"
#include "support/test.h"
#include "support/transfer.h"

struct scene {
	const char *variable;
	uint32_t flags;
	int call, error;	    /* what the host refuses, and how */
	const char *backend, *text; /* no back end: creation fails with -error, or else -EINVAL */
};

static void check_in_mode(const struct scene *scene, uint32_t mode)
{
	struct dgr_executor *executor = NULL;
	struct dgr_error error;
	int descriptors = count_descriptors();
	int err = dgr_executor_new(OPTS(executor, .flags = scene->flags | mode,
					.workers = mode ? 0 : 2, .error = &error),
				   &executor);

	if (scene->backend) {
		assert_string_equal(error.text, "");
		assert_string_equal(dgr_executor_backend(executor), scene->backend);
		assert_non_null(strstr(dgr_executor_backend_reason(executor), scene->text));
		assert_ok(run_action(executor, ring_nop, NULL));
	} else {
		assert_int_equal(err, -(scene->error ?: EINVAL));
		assert_non_null(strstr(error.text, scene->text));
	}
	dgr_executor_free(executor);
	assert_int_equal(count_descriptors(), descriptors);
}

static int play_scene(void *arg)
{
	const struct scene *scene = arg;

	if (scene->call)
		filter_system_calls(&scene->call, 1, SECCOMP_RET_ERRNO | scene->error,
				    SECCOMP_RET_ALLOW);
	assert_ok(scene->variable ? setenv("DAGRING_BACKEND", scene->variable, 1)
				  : unsetenv("DAGRING_BACKEND"));
	check_in_mode(scene, 0);
	check_in_mode(scene, DGR_EXECUTOR_EMBEDDED);
	return 0;
}

#define CHECK(...) assert_ok(in_child(play_scene, &(struct scene){ __VA_ARGS__ }))

static void test_epoll_can_be_demanded(void **state)
{
	(void)state;
	CHECK("epoll", .backend = "epoll", "DAGRING_BACKEND");
	CHECK("io_uring", DGR_EXECUTOR_EPOLL, .backend = "epoll", "the program");
	assert_null(dgr_executor_backend(NULL));
	assert_null(dgr_executor_backend_reason(NULL));
}

static void test_a_bad_demand_is_refused(void **state)
{
	(void)state;
	CHECK("uring", .text = "DAGRING_BACKEND is \"uring\"");
	CHECK(NULL, DGR_EXECUTOR_EPOLL | DGR_EXECUTOR_IO_URING, .text = "both back ends");
}

static void test_io_uring_is_the_first_choice(void **state)
{
	(void)state;
	need_io_uring();
	CHECK(NULL, .backend = "io_uring", "first choice");
	CHECK("", .backend = "io_uring", "first choice");
	CHECK("io_uring", .backend = "io_uring", "DAGRING_BACKEND");
	CHECK("epoll", DGR_EXECUTOR_IO_URING, .backend = "io_uring", "the program");
}

static void test_any_refused_call_brings_epoll_with_the_reason(void **state)
{
	const int calls[] = { SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register };

	(void)state;
	need_io_uring();
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		CHECK(NULL, 0, calls[i], EPERM, "epoll", "forbidden");
		CHECK(NULL, 0, calls[i], EACCES, "epoll", "forbidden");
		CHECK(NULL, 0, calls[i], ENOSYS, "epoll", "absent");
	}
	CHECK(NULL, 0, SYS_io_uring_setup, EINVAL, "epoll", "Linux 6.1");
}

static void test_a_demand_for_io_uring_gets_the_cure(void **state)
{
	(void)state;
	CHECK(NULL, DGR_EXECUTOR_IO_URING, SYS_io_uring_setup, EPERM, .text = "seccomp");
	CHECK("io_uring", 0, SYS_io_uring_setup, ENOSYS, .text = "seccomp");
}

static void test_a_shortage_stays_an_error(void **state)
{
	(void)state;
	need_io_uring();
	CHECK(NULL, 0, SYS_io_uring_setup, ENOMEM, .text = "ulimit -l");
	CHECK(NULL, 0, SYS_io_uring_setup, EMFILE, .text = "ulimit -n");
}

static int demand_epoll_where_io_uring_kills(void *arg)
{
	(void)arg;
	filter_system_calls(
		(int[]){ SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register }, 3,
		SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW);
	return play_scene(&(struct scene){ "epoll", .backend = "epoll", "DAGRING_BACKEND" });
}

static void test_a_demand_for_epoll_makes_no_io_uring_call(void **state)
{
	(void)state;
	assert_ok(in_child(demand_epoll_where_io_uring_kills, NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		GUARDED(test_epoll_can_be_demanded),
		GUARDED(test_a_bad_demand_is_refused),
		GUARDED(test_io_uring_is_the_first_choice),
		GUARDED(test_any_refused_call_brings_epoll_with_the_reason),
		GUARDED(test_a_demand_for_io_uring_gets_the_cure),
		GUARDED(test_a_shortage_stays_an_error),
		GUARDED(test_a_demand_for_epoll_makes_no_io_uring_call),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
