/* Which back end the tests are running on. */
#include "support/test.h"

bool uses_io_uring(void)
{
	struct dgr_executor *executor = NULL;

	assert_ok(dgr_executor_new(OPTS(executor, .flags = DGR_EXECUTOR_EMBEDDED), &executor));

	bool uses = !strcmp(dgr_executor_backend(executor), "io_uring");

	dgr_executor_free(executor);
	return uses;
}

void need_io_uring(void)
{
	if (!uses_io_uring())
		skip_because("it needs the io_uring back end");
}
