/* The dagring command. Every subcommand that takes a plan first checks all of it. */
#include "cli/base/text.h"
#include "cli/plan/selection.h"
#include "cli/run/command.h"
#include "cli/run/doctor.h"
#include "cli/run/run.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Were one of these closed, a journal could get its number, and then our output. */
static void fill_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			_Exit(EXIT_FAILURE);
}

static struct step *build(struct plan *plan, const struct options *options)
{
	struct build_opts opts = { .journaled = options->journal != NULL,
				   .run_command = command_run };
	struct step *whole = steps_build(plan, &opts);

	if (!whole || !options->selection_size)
		return whole;
	steps_free(whole);
	opts.selected = selection_make(plan, options->selection, options->selection_size);
	return opts.selected ? steps_build(plan, &opts) : NULL;
}

static int print_verdict(const struct plan *plan)
{
	size_t actions = plan->root->total_actions;
	size_t files = plan->files->len;

	printf("The plan is valid: %zu action%s in %zu file%s.\n", actions, plural(actions), files,
	       plural(files));
	return EXIT_SUCCESS;
}

static int use_plan(const struct options *options)
{
	struct plan plan;
	struct step *root = plan_load(&plan, options->plan, stderr) ? build(&plan, options) : NULL;
	int status;

	if (!root)
		status = EXIT_USAGE;
	else if (options->subcommand == SUBCOMMAND_RUN)
		status = run_plan(options, &plan, root);
	else if (options->subcommand == SUBCOMMAND_GRAPH)
		status = dgr_graph_write_dot(root->graph, stdout) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
	else
		status = print_verdict(&plan);
	steps_free(root);
	plan_fini(&plan);
	return status;
}

int main(int argc, char **argv)
{
	struct options options;

	fill_standard_descriptors();

	int status = options_parse(argc, argv, &options);

	if (status == OPTIONS_PROCEED)
		status = options.subcommand == SUBCOMMAND_DOCTOR ? doctor() : use_plan(&options);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	if (errno == EPIPE)
		return status ?: EXIT_SIGNALED + SIGPIPE;
	complain("cannot write to standard output: %s", strerror(errno));
	return status ?: EXIT_FAILURE;
}
