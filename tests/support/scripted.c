/* Shell scripts as test steps. */
#include "support/scripted.h"
#include "support/test.h"

#include <fcntl.h>
#include <sys/mman.h>

struct script {
	const char *text;
	int trace_fd;
};

int scratch_enter(void **state)
{
	guard_against_hangs();
	*state = temp_folder_new();
	return chdir(*state);
}

int scratch_leave(void **state)
{
	assert_script("chmod -R u+rwX .");
	assert_ok(chdir("/"));
	temp_folder_free(*state);
	return 0;
}

static int exec_shell(void *arg)
{
	const struct script *script = arg;

	dup2(script->trace_fd, STDOUT_FILENO);
	dup2(script->trace_fd, STDERR_FILENO);
	unsetenv("CMOCKA_TEST_ABORT");
	execl("/bin/sh", "sh", "-exc", script->text, NULL);
	return 127;
}

/* Returns the exit status, and the end of the output in @tail. */
static int run_script(const char *text, char *tail, off_t size)
{
	struct script script = { text, memfd_create("trace", MFD_CLOEXEC) };

	assert_true(script.trace_fd >= 0);
	assert_ok(fcntl(script.trace_fd, F_SETFL, O_APPEND));

	int status = in_child(exec_shell, &script);
	off_t end = lseek(script.trace_fd, 0, SEEK_END);

	assert_true(pread(script.trace_fd, tail, size, end > size ? end - size : 0) >= 0);
	close(script.trace_fd);
	return status;
}

bool script_succeeds(const char *script)
{
	return run_script(script, (char[1]){ 0 }, 0) == 0;
}

void assert_script(const char *script)
{
	char tail[4096] = "";
	int status = run_script(script, tail, sizeof(tail) - 1);

	if (status == 0)
		return;
	fputs(tail, stderr);
	fail_msg("the script ended with status %d", status);
}

void need_programs(const char *programs)
{
	char script[256];

	snprintf(script, sizeof(script), "for p in %s; do command -v $p; done", programs);
	if (!script_succeeds(script))
		skip_because("a program that it needs is not installed");
}
