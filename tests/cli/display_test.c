/* The live view on a real terminal, the timeline, memory under a flood, and a bare host. */
#include "support/cli.h"
#include "support/seccomp.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

struct terminal {
	int fd;
	pid_t pid;
	char seen[1 << 20];
	size_t size;
};

static struct terminal terminal;

static void resize(unsigned short columns)
{
	assert_ok(ioctl(terminal.fd, TIOCSWINSZ,
			&(struct winsize){ .ws_row = 24, .ws_col = columns }));
}

/* Runs @script with a new controlling terminal. */
static void open_terminal(const char *script)
{
	terminal.fd = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	terminal.size = 0;
	if (terminal.fd < 0)
		skip();
	assert_ok(unlockpt(terminal.fd));
	resize(80);

	int other_end = open(ptsname(terminal.fd), O_RDWR | O_NOCTTY | O_CLOEXEC);

	assert_true(other_end >= 0);
	terminal.pid = fork();
	if (terminal.pid == 0) {
		setsid();
		ioctl(other_end, TIOCSCTTY, 0);
		for (int fd = 0; fd < 3; fd++)
			dup2(other_end, fd);
		setenv("TERM", "xterm", 1);
		unsetenv("NO_COLOR");
		execl("/bin/sh", "sh", "-c", script, NULL);
		_exit(127);
	}
	close(other_end);
}

static bool read_terminal(void)
{
	ssize_t got = read(terminal.fd, terminal.seen + terminal.size,
			   sizeof(terminal.seen) - terminal.size - 1);

	terminal.size += got > 0 ? got : 0;
	terminal.seen[terminal.size] = '\0';
	return got > 0;
}

static void await_text(const char *text)
{
	terminal.seen[terminal.size] = '\0';
	while (!strstr(terminal.seen, text))
		if (!read_terminal())
			fail_msg("'%s' never came, in: %s", text, terminal.seen);
}

static int close_terminal(void)
{
	int status;

	while (read_terminal())
		;
	assert_int_equal(waitpid(terminal.pid, &status, 0), terminal.pid);
	close(terminal.fd);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static void test_view_follows_the_run_and_the_width(void **state)
{
	(void)state;
	cli_write("plan.yaml", "actions:\n"
			       "  first: {}\n"
			       "  a-name-that-is-rather-long: {sleep: 1h, summary: Take a nap}\n");
	open_terminal("exec dagring run plan.yaml");
	await_text("[###############---------------] 1/2");
	await_text("a-name-that-is-rather-long\033[2m  Take a nap\033[0m\033[1A\r");
	resize(16);
	await_text("\na-name...r-long\033[1A");
	assert_int_equal(write(terminal.fd, "\003", 1), 1);
	assert_int_equal(close_terminal(), 130);
	assert_non_null(strstr(terminal.seen, "\033[31mCanceled"));
	assert_null(strstr(strstr(terminal.seen, "Canceled"), "1/2"));
}

static void test_view_lists_only_what_fits(void **state)
{
	(void)state;
	cli_write("plan.yaml",
		  "actions: {a: {sleep: 1h, for_each: [a, b, c, d, e, f, g, h, i, j, k, l]}}");
	open_terminal("exec dagring run plan.yaml");
	await_text("and 3 more\033[10A");
	assert_int_equal(write(terminal.fd, "\003", 1), 1);
	assert_int_equal(close_terminal(), 130);
}

static void test_output_cannot_move_the_cursor(void **state)
{
	static const struct {
		const char *script, *shown, *hidden;
	} rows[] = {
		{ "dagring run plan.yaml", "] \033[1mbold\tx\\x07\033[0m\r\n", "\033[2J" },
		{ "NO_COLOR=1 dagring run plan.yaml", "[a] bold\tx\\x07\r\n", "\033[0m" },
		{ "TERM=dumb dagring run plan.yaml", "started   a", "\033" },
	};

	(void)state;
	cli_write("plan.yaml",
		  "actions: {a: {run: [printf, \"10%%\\r\\e[2J\\e[1mbold\\tx\\a\\r\\n\"]}}");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		open_terminal(rows[i].script);
		await_text(rows[i].shown);
		assert_ok(close_terminal());
		assert_null(strstr(terminal.seen, rows[i].hidden));
	}
}

static void test_timeline_has_every_attempt_in_lanes(void **state)
{
	json_int_t lane_ends[3][4] = { 0 };
	int spans = 0, most_lanes = 0;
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
		assert_true(start >= lane_ends[pid][tid] && duration > 0);
		lane_ends[pid][tid] = start + duration;
		most_lanes = tid > most_lanes ? tid : most_lanes;
		spans++;
	}
	assert_int_equal(spans, 6);
	assert_int_equal(most_lanes, 3);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(test_view_follows_the_run_and_the_width),
		IN_FOLDER(test_view_lists_only_what_fits),
		IN_FOLDER(test_output_cannot_move_the_cursor),
		IN_FOLDER(test_timeline_has_every_attempt_in_lanes),
		IN_FOLDER(test_memory_is_flat_under_a_flood),
		IN_FOLDER(test_doctor_explains_a_forbidden_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
