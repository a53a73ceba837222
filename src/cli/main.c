/* The dagring command. Every subcommand that takes a plan first checks all of it. */
#include "cli/base/text.h"
#include "cli/plan/build.h"
#include "cli/run/children.h"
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

/* Returns false after complaining. */
static bool select_actions(struct plan *plan, const struct options *options,
			   const struct selection **out)
{
	if (options->words[0])
		return (*out = selection_by_request(plan, options->words, options->only));
	if (options->subcommand == SUBCOMMAND_RUN)
		*out = selection_by_default(plan, plan->root, options->only);
	if (options->only && !*out)
		complain("--only needs the name of an action");
	return *out || !options->only;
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
	struct builder builder = { .plan = &plan,
				   .journaled = options->journal,
				   .run_command = command_run,
				   .run_children = children_run };
	const struct selection *selection = NULL;
	struct step *root = plan_load(&plan, options->plan, stderr) &&
					    select_actions(&plan, options, &selection)
				    ? build_plan(&builder, selection)
				    : NULL;
	int status;

	if (!root)
		status = EXIT_USAGE;
	else if (options->subcommand == SUBCOMMAND_RUN)
		status = run_plan(options, &plan, selection, root);
	else if (options->subcommand == SUBCOMMAND_GRAPH)
		status = dgr_graph_write_dot(root->family.graph, stdout) < 0 ? EXIT_FAILURE
									     : EXIT_SUCCESS;
	else
		status = print_verdict(&plan);
	if (root)
		family_fini(&root->family);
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
