/* The dagring command. */
#include "cli/base/streams.h"
#include "cli/base/text.h"
#include "cli/run/doctor.h"
#include "cli/run/init.h"
#include "cli/run/signals.h"
#include "cli/run/subcommands.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* If one of these were closed, the journal could get its number, and output would corrupt it. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			_Exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
	struct options options;

	fill_standard_descriptors();
	init_fork_if_pid1();

	int status = options_parse(argc, argv, &options);

	if (status == OPTIONS_PROCEED)
		status = options.subcommand == SUBCOMMAND_DOCTOR ? doctor()
								 : plan_subcommand(&options);

	int error = standard_output_error();

	if (status > EXIT_SIGNALED && status != EXIT_SIGNALED + SIGPIPE)
		signals_die_of(status - EXIT_SIGNALED);
	if (error == EPIPE)
		return status ?: EXIT_SIGNALED + SIGPIPE;
	if (error)
		complain("cannot write to standard output: %s", strerror(error));
	return status ?: error ? EXIT_FAILURE : EXIT_SUCCESS;
}
