/*
 * reconciler [--dry-run] [--dot FILE] DESCRIPTION FOLDER
 *
 * Makes FOLDER hold the resources that the file DESCRIPTION lists, and prints each change as it
 * ends. --dot draws the run for Graphviz. It exits with 1 if an action failed, and with 2 if it
 * could not begin. A real reconciler keeps the executor, and makes and runs a plan on each change.
 */
#include "files.h"
#include "plan.h"

#include <err.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static void usage(void)
{
	errx(2, "usage: reconciler [--dry-run] [--dot FILE] DESCRIPTION FOLDER");
}

/* An action's end is observed before its dependents start, so the lines are in a true order. */
static void print_change(enum dgr_moment moment, const struct dgr_record *record, void *data)
{
	const char *name = dgr_action_name(record->graph, record->action);

	(void)data;
	if (moment != DGR_MOMENT_ENDED)
		return;
	if (record->state == DGR_STATE_FAILED)
		printf("%s: failed: %s\n", name, dgr_strerror(record->result));
	else if (record->state != DGR_STATE_SUCCEEDED)
		printf("%s: %s\n", name, dgr_state_name(record->state));
	else if (record->changed)
		printf("%s\n", name);
}

static int draw(const struct dgr_run *run, FILE *file)
{
	struct dgr_report *report = NULL;
	int result = dgr_report_new(run, &report) ?: dgr_report_write_dot(report, file);

	dgr_report_free(report);
	if (fclose(file) != 0 && !result)
		result = -errno;
	if (result)
		warnx("the drawing: %s", dgr_strerror(result));
	return result;
}

static int carry_out(struct plan *plan, uint64_t flags, FILE *drawing)
{
	struct dgr_run_opts opts = {
		.sz = sizeof(opts), .data = plan, .flags = flags, .observer = print_change
	};
	struct dgr_executor *executor;
	struct dgr_error error;
	struct dgr_run *run;

	if (plan_executor_new(&executor, &error) < 0)
		errx(2, "%s", error.text);

	int status = dgr_run_start(executor, plan->graph, &opts, &run);

	if (status < 0)
		errx(2, "%s", dgr_strerror(status));
	status = dgr_run_wait(run);
	if (drawing && draw(run, drawing) < 0)
		status = DGR_FAILED;
	dgr_run_free(run);
	dgr_executor_free(executor);
	return status;
}

static int read_plan(struct plan *plan, const char *path, int folder)
{
	struct dgr_error error;
	char *text;
	int result = file_read(AT_FDCWD, path, &text);

	if (result)
		errx(2, "%s: %s", path,
		     result == -EILSEQ ? "not UTF-8 text" : dgr_strerror(result));

	size_t mark = strlen(BYTE_ORDER_MARK);

	result = plan_make(plan, folder,
			   text + (strncmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0), &error);
	free(text);
	if (result)
		warnx("%s", error.text);
	return result;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "dry-run", no_argument, NULL, 'n' },
		{ "dot", required_argument, NULL, 'd' },
		{ 0 },
	};
	static struct plan plan;
	const char *dot = NULL;
	uint64_t flags = 0;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
		if (option == 'n')
			flags = DGR_RUN_DRY;
		else if (option == 'd')
			dot = optarg;
		else
			usage();
	}
	if (argc - optind != 2)
		usage();

	int folder = open(argv[optind + 1], O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		err(2, "%s", argv[optind + 1]);
	if (read_plan(&plan, argv[optind], folder) < 0)
		return 2;

	FILE *drawing = dot ? fopen(dot, "we") : NULL;

	if (dot && !drawing)
		err(2, "%s", dot);

	int status = carry_out(&plan, flags, drawing);

	plan_clear(&plan);
	return status ? 1 : 0;
}
