/* The timeline, memory under a flood, and a bare host. */
#include "support/cli.h"
#include "support/seccomp.h"

#include <jansson.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void test_timeline_has_every_attempt_in_tracks(void **state)
{
	json_int_t track_ends[3][4] = { 0 };
	int spans = 0, most_tracks = 0;
	size_t index;
	json_t *event;

	(void)state;
	cli_check(
		&(struct cli_case){ .plan = "actions:\n"
					    "  a: {for_each: [x, y, z], run: meet $ITEM x y z}\n"
					    "  b: {run: exit 1, retry: {attempts: 2}, require: a}\n"
					    "  c: {require: b}\n",
				    .script = RUN "--timeline trace.json",
				    .status = 1 });

	json_t *trace = json_load_file("trace.json", 0, NULL);

	json_array_foreach(json_object_get(trace, "traceEvents"), index, event)
	{
		const char *name, *phase;
		json_int_t start, duration;
		int pid, tid;

		assert_ok(json_unpack(event, "{ss ss si si}", "name", &name, "ph", &phase, "pid",
				      &pid, "tid", &tid));
		if (strcmp(phase, "M") == 0)
			continue;
		assert_string_equal(phase, "X");
		assert_ok(json_unpack(event, "{sI sI}", "ts", &start, "dur", &duration));
		assert_in_range(pid, 1, 2);
		assert_in_range(tid, 1, 3);
		assert_true(start >= track_ends[pid][tid] && duration > 0);
		track_ends[pid][tid] = start + duration;
		most_tracks = tid > most_tracks ? tid : most_tracks;
		spans++;
	}
	assert_int_equal(spans, 6);
	assert_int_equal(most_tracks, 3);
	json_decref(trace);
}

/* The peak memory, in KiB, of a run whose command prints @megabytes with few line ends. */
static long peak_under_flood(int megabytes)
{
	char plan[200];
	struct rusage usage;
	int status;

	snprintf(plan, sizeof(plan),
		 "actions: {a: {run: seq 99999; dd if=/dev/zero bs=1048576 count=%d}}", megabytes);
	cli_write("plan.yaml", plan);

	pid_t pid = fork();

	if (pid == 0) {
		/* AddressSanitizer would hold on to all that was freed. */
		setenv("ASAN_OPTIONS", "quarantine_size_mb=0", 1);
		execl("/bin/sh", "sh", "-c", "exec dagring run plan.yaml >/dev/null", NULL);
		_exit(127);
	}
	assert_int_equal(wait4(pid, &status, 0, &usage), pid);
	assert_ok(status);
	return usage.ru_maxrss;
}

static void test_memory_is_flat_under_a_flood(void **state)
{
	(void)state;
	assert_in_range(peak_under_flood(128), 0, peak_under_flood(8) + 16L * 1024);
}

static int without_io_uring(void *test)
{
	filter_system_calls(&(int){ SYS_io_uring_setup }, 1, SECCOMP_RET_ERRNO | EPERM,
			    SECCOMP_RET_ALLOW);
	cli_check(test);
	return 0;
}

static void test_doctor_explains_a_forbidden_ring(void **state)
{
	struct cli_case test = {
		.plan = "actions: {a: {run: note ran}}",
		.script = "dagring check plan.yaml; " RUN "|| note $?; dagring doctor",
		.status = 1,
		.log = "1",
		.shows = { "'dagring doctor' says more", "BROKEN   io_uring", "seccomp",
			   "cannot run here" },
	};

	(void)state;
	assert_ok(in_child(without_io_uring, &test));
}

static int forbidden_call;

static int without_the_call(void *test)
{
	filter_system_calls(&forbidden_call, 1, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
	cli_check(test);
	return 0;
}

static void test_doctor_agrees_with_a_run(void **state)
{
	static const int calls[] = { SYS_close_range, SYS_pidfd_open, SYS_setsid };
	struct cli_case test = {
		.plan = "actions: {a: {run: 'true'}}",
		.script = "if " RUN
			  "; then dagring doctor; else dagring doctor | grep 'BROKEN *proc'; fi",
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		forbidden_call = calls[i];
		assert_ok(in_child(without_the_call, &test));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(test_timeline_has_every_attempt_in_tracks),
		IN_FOLDER(test_memory_is_flat_under_a_flood),
		IN_FOLDER(test_doctor_explains_a_forbidden_ring),
		IN_FOLDER(test_doctor_agrees_with_a_run),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
