/* Loads the plan, applies the command line's words to it, builds it, and hands it on. */
#include "cli/run/subcommands.h"

#include "cli/base/streams.h"
#include "cli/base/text.h"
#include "cli/plan/inputs.h"
#include "cli/plan/params.h"
#include "cli/run/children.h"
#include "cli/run/command.h"
#include "cli/run/run.h"
#include "cli/show/list.h"

#include <stdlib.h>

/* Each word is NAME=value or names an action. Returns false after complaining. */
static bool take_words(struct plan *plan, const struct options *options,
		       const struct selection **selection)
{
	g_autofree char **names = g_new0(char *, g_strv_length(options->words) + 1);
	size_t count = 0;

	for (char **word = options->words; *word; word++) {
		if (is_assignment(*word) && !g_hash_table_contains(plan->root->names, *word))
			params_assign(plan, *word);
		else
			names[count++] = *word;
	}
	params_hide_secrets(plan);
	if (count)
		return (*selection = selection_by_request(plan, names, options->only));
	if (options->subcommand == SUBCOMMAND_RUN)
		*selection = selection_by_default(plan, plan->root, options->only);
	if (options->only && !*selection)
		complain("--only needs the name of an action");
	return *selection || !options->only;
}

static void print_verdict(const struct plan *plan)
{
	size_t actions = plan->root->total_actions, files = plan->files->len;

	fprintf(standard_output(), "The plan is valid: %zu action%s in %zu file%s.\n", actions,
		plural(actions), files, plural(files));
}

static int dispatch(const struct options *options, struct builder *builder, struct step *root)
{
	const struct plan *plan = builder->plan;

	if (!inputs_check_assignments(plan, root) || !params_check_secrets(plan))
		return EXIT_USAGE;
	if (options->subcommand == SUBCOMMAND_RUN)
		return run_plan(options, builder, root);
	if (!inputs_check(plan, root, false))
		return EXIT_USAGE;
	if (options->subcommand == SUBCOMMAND_GRAPH)
		return dgr_graph_write_dot(root->family.graph, standard_output()) < 0
			       ? EXIT_FAILURE
			       : EXIT_SUCCESS;
	if (options->subcommand == SUBCOMMAND_LIST)
		list_print(plan, standard_output());
	else
		print_verdict(plan);
	return EXIT_SUCCESS;
}

int plan_subcommand(const struct options *options)
{
	struct plan plan;
	struct builder builder = { .plan = &plan,
				   .journaled = options->journal,
				   .run_command = command_run,
				   .run_children = children_run };
	const struct selection *selection = NULL;
	struct step *root = NULL;
	int status = EXIT_USAGE;

	if (plan_load(&plan, options->plan, standard_error()) &&
	    take_words(&plan, options, &selection))
		root = build_plan(&builder, selection);
	if (root) {
		status = dispatch(options, &builder, root);
		family_fini(&root->family);
	}
	plan_fini(&plan);
	return status;
}
