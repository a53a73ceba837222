/* Playing a scene once for each call that can fail in it. */
#include "inject/sweep.h"
#include "support/transfer.h"

#include <sys/wait.h>

static struct failure current;

void bear_refusal(const char *call, int error, int refusals)
{
	if (!was_injected(error) || refusals > (current.onward ? 2 : 1))
		fail_msg("refusal %d of %s: %s", refusals, call, dgr_strerror(error));
	if (refusals == 2)
		stop_failing();
}

void assert_have_failed(const char *const *names)
{
	for (; *names; names++)
		if (!has_ever_failed(*names) && (uses_io_uring() || !strstr(*names, "io_uring")))
			fail_msg("no scene made %s fail", *names);
}

static void play_scene(const struct sweep *sweep)
{
	int descriptors = count_descriptors(), held = resources_held();
	struct dgr_executor *executor = NULL;

	guard_against_hangs();
	plan_failure(current);
	assert_ok(dgr_executor_new(OPTS(executor, .workers = sweep->workers, .ring_entries = 8,
					.flags = sweep->workers ? 0 : DGR_EXECUTOR_EMBEDDED),
				   &executor));
	sweep->scene(executor);
	stop_failing();
	assert_ok(run_action(executor, ring_nop, NULL));
	dgr_executor_free(executor);
	assert_int_equal(resources_held(), held);
	assert_int_equal(count_descriptors(), descriptors);
	assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
}

void run_sweep(void **state)
{
	int failures[2] = { 0 };

	for (int variant = 0; variant < 4; variant++) {
		current = (struct failure){ .kind = variant / 2, .onward = variant % 2 };
		do {
			current.nth++;
			play_scene(*state);
		} while (first_failure());
		failures[current.kind] = current.nth - 1;
	}
	current.nth = 0;
	print_message("%d allocations, %d system calls\n", failures[ALLOCATION],
		      failures[SYSTEM_CALL]);
	assert_true(failures[ALLOCATION] + failures[SYSTEM_CALL] > 0);
}

int name_the_failure(void **state)
{
	(void)state;
	stop_failing();
	if (current.nth)
		print_error("That was with %s %d (%s) failing %s\n",
			    current.kind == ALLOCATION ? "allocation" : "system call", current.nth,
			    first_failure() ?: "not reached", current.onward ? "onward" : "once");
	return 0;
}
