/* On a real terminal: the live view, prompts, interactive commands and job control. */
#include "support/cli.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#define CTRL_C "\003"
#define CTRL_Z "\032"

struct terminal {
	int fd;
	pid_t pid;
	char seen[8 << 20];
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

static void type(const char *keys)
{
	assert_int_equal(write(terminal.fd, keys, strlen(keys)), strlen(keys));
}

/* Returns the exit code, or minus the signal. */
static int close_terminal(void)
{
	int status;

	while (read_terminal())
		;
	assert_int_equal(waitpid(terminal.pid, &status, 0), terminal.pid);
	close(terminal.fd);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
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
	type(CTRL_C);
	assert_int_equal(close_terminal(), -SIGINT);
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
	type(CTRL_C);
	assert_int_equal(close_terminal(), -SIGINT);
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

static void test_view_shows_an_unfinished_line(void **state)
{
	(void)state;
	cli_write("plan.yaml", "actions: {a: {run: 'printf \"1%%\\r2%%\"; await go'}}");
	open_terminal("exec dagring run plan.yaml");
	await_text("a\033[2m  2%\033[0m");
	cli_write("go", "");
	assert_ok(close_terminal());
}

static void test_a_prompt_fails_and_says_why(void **state)
{
	(void)state;
	cli_write("plan.yaml", "actions: {a: {run: read answer </dev/tty}}");
	open_terminal("exec dagring run plan.yaml");
	await_text("cannot prompt on the terminal unless it is 'interactive'");
	assert_int_equal(close_terminal(), 1);
}

static void test_interactive_commands_take_turns(void **state)
{
	(void)state;
	cli_write("plan.yaml",
		  "actions:\n"
		  "  ask:\n"
		  "    for_each: [x, y]\n"
		  "    interactive: true\n"
		  "    run: test -t 0 -a -t 1 -a -t 2; printf \"$ITEM? \"; touch asking; read a; "
		  "read b </dev/tty; echo \"$ITEM=$a$b\"\n"
		  "  noise: {run: await asking; yes loud | head -n 150000; touch done}\n");
	open_terminal("exec dagring run plan.yaml -q");
	await_text("x? ");
	assert_ok(system("await done"));
	type("1\n2\n");
	await_text("x? 1\r\n2\r\nx=12\r\n");
	await_text("y? ");
	type("3\n4\n");
	await_text("y=34");
	assert_ok(close_terminal());
}

static void test_interactive_output_and_secrets(void **state)
{
	(void)state;
	cli_write("plan.yaml",
		  "secrets: KEY\n"
		  "actions:\n"
		  "  ask: {interactive: true, output: V, run: 'printf \"$KEY? \" >&2; head -n 1'}\n"
		  "  use: {require: ask, run: 'echo \"<$V>\"'}\n");
	open_terminal("KEY=hunter2 exec dagring run plan.yaml");
	await_text("***? ");
	type("word\n");
	await_text("<word>");
	assert_ok(close_terminal());
	assert_null(strstr(terminal.seen, "hunter2"));
}

/* bash goes on with a script unless its command has died of the signal. */
static void test_ctrl_c_ends_the_script_after_cleanups(void **state)
{
	static const char *const keys[] = { "interactive: false", "interactive: true" };
	char plan[200];

	(void)state;
	if (system("command -v bash >/dev/null"))
		skip();
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		snprintf(plan, sizeof(plan),
			 "actions: {a: {run: echo up; exec sleep 600, retry: {attempts: 2}, %s}, "
			 "c: {run: echo cleaned, after: a, cleanup: true}}",
			 keys[i]);
		cli_write("plan.yaml", plan);
		open_terminal("exec bash -c 'dagring run plan.yaml; echo went on'");
		await_text("up\r\n");
		type(CTRL_C);
		assert_int_equal(close_terminal(), -SIGINT);
		assert_non_null(strstr(terminal.seen, "cleaned"));
		assert_null(strstr(terminal.seen, "went on"));
	}
}

#define JOB_CONTROL                                                                                \
	"set -m; dagring run plan.yaml; "                                                          \
	"await /proc/$(cat pid)/status '(stopped)' && echo suspended; fg"

static void test_ctrl_z_suspends_the_commands(void **state)
{
	(void)state;
	cli_write("plan.yaml",
		  "actions: {a: {run: mkfifo pipe; echo $$ >pid; echo up; read line <pipe}}");
	open_terminal(JOB_CONTROL);
	await_text("up\r\n");
	type(CTRL_Z);
	await_text("suspended");
	cli_write("pipe", "\n");
	assert_ok(close_terminal());
}

static void test_ctrl_z_in_an_interactive_command(void **state)
{
	(void)state;
	cli_write(
		"plan.yaml",
		"actions:\n"
		"  a: {run: mkfifo pipe; echo $$ >pid; read line <pipe}\n"
		"  b: {run: await pid; echo up; read line; echo $line >pipe, interactive: true}\n");
	open_terminal(JOB_CONTROL);
	await_text("up\r\n");
	type(CTRL_Z);
	await_text("suspended");
	type("word\n");
	assert_ok(close_terminal());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(test_view_follows_the_run_and_the_width),
		IN_FOLDER(test_view_lists_only_what_fits),
		IN_FOLDER(test_output_cannot_move_the_cursor),
		IN_FOLDER(test_view_shows_an_unfinished_line),
		IN_FOLDER(test_a_prompt_fails_and_says_why),
		IN_FOLDER(test_interactive_commands_take_turns),
		IN_FOLDER(test_interactive_output_and_secrets),
		IN_FOLDER(test_ctrl_c_ends_the_script_after_cleanups),
		IN_FOLDER(test_ctrl_z_suspends_the_commands),
		IN_FOLDER(test_ctrl_z_in_an_interactive_command),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
